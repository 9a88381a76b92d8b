// Rows of "at most one" and "exactly one" that form a tree, as those of spans that may not overlap
// form a path. Their exclusions are a chordal graph, whose best independent set Frank's algorithm
// finds in two passes. The tree is found by Tarjan and Yannakakis's maximum cardinality search, so
// the rows may come in any order.
#pragma once

#include <cstdint>
#include <vector>

#include "decoders/decoder.hpp"
#include "decoders/gain.hpp"
#include "decoders/items.hpp"

namespace ccm {

class Intervals final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "intervals"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;
    double marginals(std::span<double> options, Watch& watch) override;

  private:
    struct Contender {
        int top;
        int item;
        Gain gain;
    };

    bool prepare(Query query, Watch& watch) override;
    bool order_rows(int added, Watch& watch);
    [[nodiscard]] bool has_parent(int row) const;

    Items items_;
    std::vector<std::uint8_t> is_taken_;  // for each row
    std::vector<int> order_;              // the rows that are taken, each after its parent
    std::vector<int> top_;                // for each item, the place in that order of its first row
    std::vector<int> required_;           // for each item, how many rows need an item and have it
    std::vector<Contender> contenders_;
    std::vector<Gain> prices_;  // of the rows
    std::vector<int> winners_;  // for each place in the order, an item or -1
    std::vector<std::uint8_t> is_full_;
    std::vector<std::uint8_t> is_on_;
};

}  // namespace ccm
