// Any `tree`: the best by Chu-Liu-Edmonds, and marginals by the matrix-tree theorem.
#pragma once

#include <vector>

#include "decoders/arcs.hpp"

namespace ccm {

class SpanningTree final : public ArcDecoder {
  public:
    [[nodiscard]] const char* name() const override { return "edmonds"; }

  private:
    bool prepare(Query query, Watch& watch) override;
    bool find_heads(std::vector<int>& heads, Watch& watch) override;
    double sum_trees(Square<double>& arcs, Watch& watch) override;
    [[nodiscard]] int best_source(int group) const;
    void contract(int member, int cycle);

    // A group is a word, or a cycle of groups. Each has a row with an entry for each head.
    std::vector<double> weight_;
    std::vector<int> dependent_;  // the word inside the group that this arc enters
    std::vector<int> outermost_;  // the group of each word
    std::vector<int> enclosing_;
    std::vector<int> source_;  // the head of each group's chosen arc
};

}  // namespace ccm
