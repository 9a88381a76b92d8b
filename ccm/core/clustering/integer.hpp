// Clustering as an integer program, for HiGHS.
#pragma once

#include <span>

#include "clustering/cuts.hpp"
#include "clustering/search.hpp"

namespace ccm::clustering {

// Starts from these cuts, and adds those that each solution violates. It improves `best` and its
// bound, until nothing better weighs `wanted` or more. Gives false if it stopped short of that.
bool solve_integers(const Graph& graph, Cuts& cuts, std::span<const Fixed> fixed, double wanted,
                    Partition& best, Watch& watch);

}  // namespace ccm::clustering
