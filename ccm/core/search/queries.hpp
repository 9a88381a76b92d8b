// More than the best assignment: the k best, marginals and samples, from the same decoders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search/solver.hpp"

namespace ccm {

// Assignments to the graph's variables, in their order, with a number for each.
struct Assignments {
    std::vector<int> options;
    std::vector<double> numbers;
};

// The k best and their objectives, or all if there are fewer. A decoder lists its relaxation's
// assignments until the k-th best that is allowed beats all that is left; failing that, nothing.
std::optional<Assignments> best_k(Solver& solver, const FactorGraph& graph, std::size_t k,
                                  std::span<int> choice, Watch& watch);

// log Z, where an assignment weighs exp(objective); nothing unless all is exact. Each option's
// probability is added to `options`, which starts at 0, and each cell's to its probe. A component
// that would cost more than `most_work` gives nothing either.
std::optional<double> marginals(Solver& solver, const FactorGraph& graph,
                                std::span<const Probe> probes, std::span<double> options,
                                Choice choice, Watch& watch, double most_work = infinity);

// Draws from a relaxation of the graph, and their log-probabilities, for importance sampling.
std::optional<Assignments> draw(Solver& solver, const FactorGraph& graph, std::size_t count,
                                std::uint64_t seed, std::span<int> choice, Watch& watch);

}  // namespace ccm
