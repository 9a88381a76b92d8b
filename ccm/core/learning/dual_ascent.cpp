#include "learning/dual_ascent.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>

namespace ccm::learning {
namespace {

// Indices are checked as they are used: the arrays are the caller's, and may overlap or change.
std::size_t below(std::int64_t index, std::size_t size) {
    if (static_cast<std::uint64_t>(index) >= size) {
        throw std::invalid_argument("an index is out of range");
    }
    return static_cast<std::size_t>(index);
}

}  // namespace

double ascend(const DualProblem& problem, std::span<const std::int64_t> order, DualState state) {
    const auto [starts, columns, values, margins, groups, softness, curvature] = problem;
    const auto [duals, totals, weights] = state;
    const std::size_t rows = duals.size();
    if (starts.size() != rows + 1 || margins.size() != rows || groups.size() != rows ||
        curvature.size() != rows || columns.size() != values.size() ||
        softness.size() != totals.size()) {
        throw std::invalid_argument("the lengths of the arrays do not fit each other");
    }
    double steepest = 0;
    for (const std::int64_t number : order) {
        const std::size_t row = below(number, rows);
        const std::size_t group = below(groups[row], totals.size());
        const std::size_t end = below(starts[row + 1], values.size() + 1);
        const std::size_t start = below(starts[row], end + 1);
        double slope = margins[row] - (softness[group] * totals[group]);
        for (std::size_t cell = start; cell < end; ++cell) {
            slope -= values[cell] * weights[below(columns[cell], weights.size())];
        }
        const double change = std::max(slope / curvature[row], -duals[row]);
        if (change == 0) {
            continue;
        }
        steepest = std::max(steepest, std::abs(change) * curvature[row]);
        duals[row] += change;
        totals[group] += change;
        for (std::size_t cell = start; cell < end; ++cell) {
            weights[below(columns[cell], weights.size())] += change * values[cell];
        }
    }
    return steepest;
}

}  // namespace ccm::learning
