// The linear relaxation over cuts, solved by the proximal method of multipliers.
//
// Any prices λ ≥ 0 on the cuts A x ≤ b give reduced weights r = w − Aᵀλ, and then a clustering
// weighs at most λ·b + Σ max(r, 0), less |r| for each edge that goes against the sign of its r. So
// the bound is valid however far the prices are from the best.
//
// Hildreth's coordinate ascent finds the prices at which x = clip(x₀ + τ r) is best for a
// quadratic pull towards x₀, and x₀ then moves to x. A step costs only the length of its cut.
#pragma once

#include <span>
#include <vector>

#include "clustering/cuts.hpp"

namespace ccm::clustering {

class Relaxation {
  public:
    Relaxation(const Graph& graph, const Adjacency& adjacency);

    // Renews the cuts, improves their prices, and gives the bound.
    double tighten(Watch& watch);

    [[nodiscard]] std::span<const double> x() const { return x_; }
    [[nodiscard]] std::span<const double> reduced() const { return reduced_; }
    [[nodiscard]] Cuts& cuts() { return cuts_; }

  private:
    struct Point {
        double y;  // x₀ + τ r
        double tau;
    };

    void sweep();
    double price();

    const Graph* graph_;
    Cuts cuts_;
    std::vector<Point> points_;
    std::vector<double> x_;
    std::vector<double> reduced_;
    std::vector<double> steps_;  // for each cut
    int rounds_ = 0;
};

}  // namespace ccm::clustering
