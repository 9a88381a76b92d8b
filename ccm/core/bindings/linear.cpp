// `LinearSolver` as calls of `ccm.ilp.solvers.for_core`.
#include "base/linear.hpp"

#include <nanobind/ndarray.h>

#include <exception>
#include <string_view>

#include "base/costs.hpp"
#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"

namespace ccm {
namespace {

class Highs final : public LinearSolver {
  public:
    Highs(std::span<const double> cost, std::span<const double> lower,
          std::span<const double> upper, Watch& watch)
        : watch_(&watch) {
        // The caller's first poll lets go of the GIL, which must not happen inside a call.
        watch.poll();
        const WithGil gil;
        program_ = nb::module_::import_("ccm.ilp.solvers.for_core")
                       .attr("Program")(to_numpy(cost), to_numpy(lower), to_numpy(upper),
                                        nb::cpp_function([this] { return must_stop(); }));
    }

    ~Highs() override {
        const WithGil gil;
        program_.reset();
    }

    void add_rows(const SparseRows& rows) override {
        if (rows.upper.empty()) return;
        const WithGil gil;
        program_.attr("add_rows")(to_numpy(rows.starts), to_numpy(rows.columns),
                                  to_numpy(rows.coefficients), to_numpy(rows.lower),
                                  to_numpy(rows.upper));
    }

    LinearAnswer solve(bool in_integers) override {
        using Status = LinearAnswer::Status;
        watch_->spend(costs::linear_solve);
        const double seconds = costs::share_of_time_limit * watch_->seconds() - watch_->elapsed();
        const WithGil gil;
        const nb::object found = program_.attr("solve")(in_integers, seconds);
        if (interruption_) std::rethrow_exception(interruption_);
        const nb::str status(found.attr("status"));
        const std::string_view name = status.c_str();
        LinearAnswer answer{.status = name == "optimal"      ? Status::optimal
                                      : name == "infeasible" ? Status::infeasible
                                                             : Status::stopped,
                            .x = {},
                            .gap = nb::cast<double>(found.attr("gap"))};
        if (const nb::object solution = found.attr("solution"); !solution.is_none()) {
            const auto x = nb::cast<nb::ndarray<const double, nb::c_contig>>(solution);
            answer.x.assign(x.data(), x.data() + x.size());
        }
        return answer;
    }

  private:
    // Only the main thread sees Ctrl-C. Any other hears of it through its watch.
    bool must_stop() {
        try {
            watch_->poll();
        } catch (...) {
            interruption_ = std::current_exception();
        }
        return interruption_ != nullptr;
    }

    Watch* watch_;
    nb::object program_;
    std::exception_ptr interruption_;
};

}  // namespace

std::unique_ptr<LinearSolver> make_linear_solver(std::span<const double> cost,
                                                 std::span<const double> lower,
                                                 std::span<const double> upper, Watch& watch) {
    return std::make_unique<Highs>(cost, lower, upper, watch);
}

}  // namespace ccm
