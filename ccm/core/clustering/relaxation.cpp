#include "clustering/relaxation.hpp"

#include <algorithm>
#include <cmath>

#include "base/costs.hpp"
#include "base/operations.hpp"

namespace ccm::clustering {
namespace {

constexpr int rounds_without_stars = 3;
constexpr int most_pulls = 10;  // moves of x₀ in a round
constexpr double over_relaxation = 1.3;

double clip(double y) {
    return std::min(std::max(y, 0.0), 1.0);
}

}  // namespace

Relaxation::Relaxation(const Graph& graph, const Adjacency& adjacency)
    : graph_(&graph), cuts_(graph, adjacency) {
    double sum = 0;
    double count = 0;
    for (const Edge& edge : graph.edges) {
        sum += std::max(edge.weight, 0.0);
        count += edge.weight > 0 ? 1 : 0;
    }
    for (const Edge& edge : graph.edges) {
        // Contraction leaves weights of very different sizes, so each edge has its own scale.
        const double tau = 2 / (std::abs(edge.weight) + 0.3 * sum / count);
        x_.push_back(edge.weight > 0 ? 1 : 0);
        points_.push_back({0, tau});
    }
    price();
}

void Relaxation::sweep() {
    const double* step = steps_.data();
    for (Cut& cut : cuts_.all) {
        const std::span<const int> plus = cuts_.terms(cut).first(cut.plus);
        const std::span<const int> minus = cuts_.terms(cut).subspan(cut.plus);
        double excess = -cut.most;
        for (const int edge : plus) excess += clip(points_[edge].y);
        for (const int edge : minus) excess -= clip(points_[edge].y);
        const double change = std::max(excess * *step++, -cut.price);
        if (change == 0) continue;
        cut.price += change;
        for (const int edge : plus) points_[edge].y -= points_[edge].tau * change;
        for (const int edge : minus) points_[edge].y += points_[edge].tau * change;
    }
}

// From the prices alone, so that the rounding of the steps does not add up in the bound.
double Relaxation::price() {
    reduced_.clear();
    for (const Edge& edge : graph_->edges) reduced_.push_back(edge.weight);
    double bound = 0;
    for (const Cut& cut : cuts_.all) {
        bound += cut.price * cut.most;
        for (int k = 0; const int edge : cuts_.terms(cut)) {
            reduced_[edge] += k++ < cut.plus ? -cut.price : cut.price;
        }
    }
    for (std::size_t edge = 0; edge < x_.size(); ++edge) {
        bound += std::max(reduced_[edge], 0.0);
        points_[edge].y = x_[edge] + times(points_[edge].tau, reduced_[edge]);
    }
    return bound;
}

double Relaxation::tighten(Watch& watch) {
    cuts_.drop_unpriced();
    cuts_.add_triangles(x_, watch);
    cuts_.add_cycles(x_, watch);
    if (++rounds_ > rounds_without_stars) cuts_.add_stars(x_, watch);
    steps_.clear();
    for (const Cut& cut : cuts_.all) {
        double curvature = 0;
        for (const int edge : cuts_.terms(cut)) curvature += points_[edge].tau;
        steps_.push_back(over_relaxation / curvature);
    }
    // The first rounds are short, since they still lack most cuts.
    for (int pull = 0; pull < std::min(2 + rounds_, most_pulls); ++pull) {
        watch.spend(2 * costs::table_lookup * static_cast<double>(cuts_.term_count()));
        sweep();
        sweep();
        watch.spend(costs::cell * static_cast<double>(x_.size()));
        for (std::size_t edge = 0; edge < x_.size(); ++edge) {
            const double next = clip(points_[edge].y);
            points_[edge].y += next - x_[edge];
            x_[edge] = next;
        }
    }
    return price();
}

}  // namespace ccm::clustering
