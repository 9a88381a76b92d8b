// A `tree` that is also `projective`: the best, and marginals, by Eisner's algorithm: O(n^3).
#pragma once

#include <optional>
#include <vector>

#include "constraints/projective.hpp"
#include "decoders/arcs.hpp"

namespace ccm {

class Eisner final : public ArcDecoder {
  public:
    [[nodiscard]] const char* name() const override { return "eisner"; }

  private:
    bool prepare(Query query, Watch& watch) override;
    bool find_heads(std::vector<int>& heads, Watch& watch) override;
    double sum_trees(Square<double>& arcs, Watch& watch) override;
    [[nodiscard]] bool lines_up(const Projective& projective) const;
    std::optional<double> sum_weights(Square<double>& arcs, Watch& watch);
    template <class Kind, class Reduce>
    void fill_chart(const Square<double>& arcs, const Reduce& reduce, Watch& watch);
    template <class Reduce, class Spread>
    void share_out(Square<double>& arcs, const Reduce& reduce, const Spread& spread, Watch& watch);
    std::span<const double> weigh(const double* a, const double* b, int first, int end,
                                  double shift);

    // `closed_[h][e]` is the word h with all its descendants as far as e, and `opened_[h][m]` is
    // the arc from h to m with all between them. `ending_` is `closed_` transposed.
    Square<double> closed_;
    Square<double> ending_;
    Square<double> opened_;
    std::vector<double> weights_;
};

}  // namespace ccm
