// Scores that are linear in sparse features, and the rules by which their weights move.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ccm::learning {

// Rows of features, as in SciPy's CSR format. The constructor checks them.
struct Design {
    Design(std::span<const std::int64_t> starts, std::span<const std::int32_t> features,
           std::span<const float> amounts, std::size_t width);

    [[nodiscard]] std::size_t rows() const { return starts.size() - 1; }

    std::span<const std::int64_t> starts;
    std::span<const std::int32_t> features;
    std::span<const float> amounts;
};

// Each is features × classes.
struct Weights {
    std::size_t classes;
    std::span<double> values;
    // The sum of each change times the steps before it, from which the mean of all steps follows.
    std::span<double> lag;
    double steps;
};

// `scores` is rows × classes, as are the gradients below.
void apply(const Design& design, std::span<const double> weights, std::size_t classes,
           std::span<double> scores);

// Subtracts the gradient. Wrong rows that share a feature all correct the same fault, and together
// they would overshoot. So with `is_damped`, its step is divided by the root of their number.
void perceptron_step(const Design& design, std::span<const double> gradient, const Weights& weights,
                     bool is_damped);

// AdaGrad, where each feature that occurs has `decay` times its weights added to its gradient.
void adagrad_step(const Design& design, std::span<const double> gradient, const Weights& weights,
                  std::span<double> squares, std::span<const double> decay, double rate);

}  // namespace ccm::learning
