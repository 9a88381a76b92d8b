// Viterbi, for variables that scores tie in a row. Elimination does the same, but planning its
// order takes longer than solving a short chain.
#pragma once

#include <cstddef>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class Chain final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "dp"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    // The sum of the tables between two neighbours, with padded rows.
    struct Moves {
        std::size_t first;  // in `cells_`
        std::size_t rows;
        std::size_t columns;
        double range;  // from its least cell to its largest
    };

    bool prepare(Query query, Watch& watch) override;
    Moves sum_tables(std::size_t place, Watch& watch);
    void advance(const double* before, const Moves& moves, double* after);

    Lists<const double*> tables_;  // after each place
    std::vector<Moves> moves_;
    std::vector<double> cells_;
    std::vector<double> paths_;    // the best score up to each option, in padded rows
    std::vector<int> contenders_;  // the options that may lead on, at each place in turn
    std::vector<std::size_t> ends_;
};

}  // namespace ccm
