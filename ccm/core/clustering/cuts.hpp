// Inequalities that every clustering meets, with x = 1 for an edge inside a cluster and else 0.
//
//   cycle  Σ x along a path P from u to v  −  x[u, v]  ≤  |P| − 1
//   star   Σ x[s, t] over t in T  −  Σ x[t, t'] over the pairs in T  ≤  1
//
// A pair that must be apart has x = 0, and is left out. A triangle is both a cycle and a star.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/hashing.hpp"
#include "clustering/graph.hpp"

namespace ccm::clustering {

// Σ x over `plus` − Σ x over `minus` ≤ `most`
struct Cut {
    std::size_t first;  // of its terms
    int plus;
    int minus;
    int most;
    std::uint32_t hash;
    double price = 0;  // its Lagrange multiplier
};

class Cuts {
  public:
    Cuts(const Graph& graph, const Adjacency& adjacency);

    // Each adds some that x violates, unless they are known. If x is whole, and neither triangles
    // nor cycles are violated, then x is a clustering.
    void add_triangles(std::span<const double> x, Watch& watch);
    void add_cycles(std::span<const double> x, Watch& watch);
    void add_stars(std::span<const double> x, Watch& watch);

    void drop_unpriced();

    // The edges of `plus`, and then those of `minus`.
    [[nodiscard]] std::span<const int> terms(const Cut& cut) const {
        return std::span(terms_).subspan(cut.first, cut.plus + cut.minus);
    }

    [[nodiscard]] std::size_t term_count() const { return terms_.size(); }

    std::vector<Cut> all;
    double least_violation = 1e-3;

  private:
    void add(std::span<const int> plus, std::span<const int> minus, int most);
    void add_stars_at(std::span<const Adjacency::Arc> rays, std::span<const double> x,
                      Watch& watch);

    const Graph* graph_;
    const Adjacency* adjacency_;
    std::vector<int> terms_;
    HashIndex index_;
    std::vector<int> mark_;  // for each node; -1 between calls
    std::uint64_t draws_ = 0;
};

}  // namespace ccm::clustering
