// Coordinate ascent on the dual of a support vector machine whose rows share slacks in groups:
//
//   maximise    Σ duals[r] × margins[r] - |weights|² / 2 - Σ softness[g] × totals[g]² / 2
//   over        duals ≥ 0
//   where       weights = Σ duals[r] × row r,  and totals[g] sums the duals of group g.
#pragma once

#include <cstdint>
#include <span>

namespace ccm::learning {

struct DualProblem {
    // The rows, as a compressed sparse matrix.
    std::span<const std::int64_t> starts;
    std::span<const std::int64_t> columns;
    std::span<const double> values;

    std::span<const double> margins;       // For each row.
    std::span<const std::int64_t> groups;  // For each row.
    std::span<const double> softness;      // For each group.
    std::span<const double> curvature;     // For each row: |row|² + the softness of its group.
};

struct DualState {
    std::span<double> duals;
    std::span<double> totals;
    std::span<double> weights;
};

// Maximises over the dual of each row in `order`, and gives the steepest slope that it followed.
// Throws std::invalid_argument for lengths that do not fit, or on reaching an index out of range.
double ascend(const DualProblem& problem, std::span<const std::int64_t> order, DualState state);

}  // namespace ccm::learning
