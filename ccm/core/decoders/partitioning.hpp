// Clustering where each variable names its cluster, and all factors are agreements.
#pragma once

#include <vector>

#include "decoders/decoder.hpp"
#include "graph/agreements.hpp"

namespace ccm {

class Partitioning final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "clustering"; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

    [[nodiscard]] double gap() const override { return gap_; }

  private:
    bool prepare(Query query, Watch& watch) override;

    std::vector<Agreement> pairs_;  // in the order of their ends
    double gap_ = infinity;
};

}  // namespace ccm
