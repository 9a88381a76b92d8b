// The best clustering under `Clusters`. The algorithms are in `clustering/`.
#pragma once

#include "constraints/clusters.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class Clustering final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "clustering"; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

    [[nodiscard]] double gap() const override { return gap_; }

  private:
    // A node's best option that means false and its best that means true, with their scores.
    struct Sides {
        std::array<int, 2> option{};
        std::array<double, 2> score{-infinity, -infinity};
    };

    bool prepare(Query query, Watch& watch) override;
    [[nodiscard]] Sides sides(int node) const;
    void choose_others(std::span<int> choice) const;

    const Clusters* clusters_ = nullptr;
    std::vector<int> others_;  // the variables that are no entries, ascending
    double gap_ = infinity;
};

}  // namespace ccm
