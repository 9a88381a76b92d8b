// The exact search with local search beside it, so that a solve which is not finished has an
// answer.
#pragma once

#include <span>

#include "search/solver.hpp"

namespace ccm {

struct Aim {
    // An answer will do once it is within this share of the bound.
    double gap = 0;
    // Whether the caller has another use for half of the time, if no answer has turned up by then.
    bool has_fallback = false;
    // Empty, or an option to start from for each variable, or -1.
    Choice hint;
};

// As `Solver::solve`. It is `open` only if the LP is worth trying in the time that is left, and
// else `feasible` or `unknown`. It returns in time, and lifts the watch's deadline.
Answer solve_in_time(Solver& solver, const FactorGraph& graph, std::span<int> choice,
                     const Aim& aim, Watch& watch, DirectPool* pool = nullptr);

// Local search alone, from the hint. `work` is in about what the LP would cost, and `bound` is what
// the caller knows.
Answer search_locally(const FactorGraph& graph, std::span<int> choice, bool anneals, double work,
                      double bound, const Aim& aim, Watch& watch);

}  // namespace ccm
