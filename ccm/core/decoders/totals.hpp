// Marginals under one count or one budget, by a pass forwards and one backwards over its totals.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "decoders/decoder.hpp"
#include "graph/tally.hpp"

namespace ccm {

class Totals final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "totals"; }

    double marginals(std::span<double> options, Watch& watch) override;

  private:
    // The options of one variable that add the same amount.
    struct Group {
        std::int64_t amount;
        std::vector<int> options;
    };

    bool prepare(Query query, Watch& watch) override;

    std::vector<double> scores_;              // of each total
    std::vector<std::vector<Group>> groups_;  // by place
};

}  // namespace ccm
