// The core's one way to a solver of linear and integer programs: HiGHS, through Python.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/watch.hpp"

namespace ccm {

// lower[r] <= Σ coefficients[k] * x[columns[k]] <= upper[r], for k from starts[r] to starts[r + 1]
struct SparseRows {
    std::vector<int> starts{0};
    std::vector<int> columns;
    std::vector<double> coefficients;
    std::vector<double> lower;
    std::vector<double> upper;

    // No column may occur twice in a row.
    void add_term(int column, double coefficient) {
        columns.push_back(column);
        coefficients.push_back(coefficient);
    }

    // Of the terms since the last row.
    void end_row(double least, double most) {
        starts.push_back(static_cast<int>(columns.size()));
        lower.push_back(least);
        upper.push_back(most);
    }
};

struct LinearAnswer {
    // `stopped` is by the time limit or a failure of the solver.
    enum class Status : std::uint8_t { optimal, infeasible, stopped };

    Status status = Status::stopped;
    std::vector<double> x;  // empty if none was found
    double gap = infinity;  // how much better than x any solution can be
};

// A program that keeps its basis as rows are added. Any thread may use one, with or without the
// GIL. A call costs some hundred microseconds, and the first of a process also loads HiGHS.
class LinearSolver {
  public:
    LinearSolver() = default;
    LinearSolver(const LinearSolver&) = delete;
    LinearSolver& operator=(const LinearSolver&) = delete;
    virtual ~LinearSolver() = default;

    virtual void add_rows(const SparseRows& rows) = 0;

    // Once it has been solved in integers, its columns stay integers. It returns shortly before
    // the watch's deadline, and throws whatever the watch does, as for Ctrl-C.
    virtual LinearAnswer solve(bool in_integers) = 0;
};

// Maximises cost · x, between finite bounds. The watch must outlive it.
std::unique_ptr<LinearSolver> make_linear_solver(std::span<const double> cost,
                                                 std::span<const double> lower,
                                                 std::span<const double> upper, Watch& watch);

}  // namespace ccm
