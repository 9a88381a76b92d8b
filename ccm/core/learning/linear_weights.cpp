#include "learning/linear_weights.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "base/hashing.hpp"

namespace ccm::learning {
namespace {

// The gradient for the weights of just the features that occur.
struct Gathered {
    Gathered(const Design& design, std::span<const double> gradient, std::size_t classes,
             bool skips_zeros) {
        HashIndex index;
        for (std::size_t row = 0; row < design.rows(); ++row) {
            const std::span<const double> own = gradient.subspan(row * classes, classes);
            if (skips_zeros && std::ranges::all_of(own, [](double x) { return x == 0; })) continue;
            for (std::int64_t k = design.starts[row]; k < design.starts[row + 1]; ++k) {
                const std::int32_t feature = design.features[k];
                const std::uint64_t hash = mix(1, feature);
                int place = index.find(hash, [&](int known) { return features[known] == feature; });
                if (place < 0) {
                    place = index.insert(hash);
                    features.push_back(feature);
                    rows.push_back(0);
                    sums.resize(sums.size() + classes, 0.0);
                }
                ++rows[place];
                double* sum = sums.data() + place * classes;
                for (std::size_t c = 0; c < classes; ++c) sum[c] += design.amounts[k] * own[c];
            }
        }
    }

    std::vector<std::int32_t> features;
    std::vector<int> rows;     // how many have each
    std::vector<double> sums;  // features × classes
};

void move(const Weights& weights, std::size_t cell, double change) {
    weights.values[cell] += change;
    weights.lag[cell] += weights.steps * change;
}

}  // namespace

Design::Design(std::span<const std::int64_t> starts, std::span<const std::int32_t> features,
               std::span<const float> amounts, std::size_t width)
    : starts(starts), features(features), amounts(amounts) {
    const auto is_known = [&](std::int32_t k) { return static_cast<std::size_t>(k) < width; };
    if (starts.empty() || starts[0] < 0 || !std::ranges::is_sorted(starts) ||
        starts.back() > std::ssize(features) || amounts.size() != features.size() ||
        !std::all_of(features.begin() + starts[0], features.begin() + starts.back(), is_known)) {
        throw std::invalid_argument("the features do not fit the weights");
    }
}

void apply(const Design& design, std::span<const double> weights, std::size_t classes,
           std::span<double> scores) {
    for (std::size_t row = 0; row < design.rows(); ++row) {
        double* __restrict own = scores.data() + row * classes;
        std::fill_n(own, classes, 0.0);
        for (std::int64_t k = design.starts[row]; k < design.starts[row + 1]; ++k) {
            const double* theirs = weights.data() + design.features[k] * classes;
            const double amount = design.amounts[k];
            for (std::size_t c = 0; c < classes; ++c) own[c] += amount * theirs[c];
        }
    }
}

void perceptron_step(const Design& design, std::span<const double> gradient, const Weights& weights,
                     bool is_damped) {
    const Gathered gathered(design, gradient, weights.classes, true);
    const double* sum = gathered.sums.data();
    for (std::size_t k = 0; k < gathered.features.size(); ++k) {
        const double rate = is_damped ? 1 / std::sqrt(gathered.rows[k]) : 1;
        for (std::size_t c = 0; c < weights.classes; ++c, ++sum) {
            if (*sum != 0) move(weights, gathered.features[k] * weights.classes + c, -rate * *sum);
        }
    }
}

void adagrad_step(const Design& design, std::span<const double> gradient, const Weights& weights,
                  std::span<double> squares, std::span<const double> decay, double rate) {
    const Gathered gathered(design, gradient, weights.classes, false);
    const double* sum = gathered.sums.data();
    for (const std::int32_t feature : gathered.features) {
        for (std::size_t c = 0; c < weights.classes; ++c) {
            const std::size_t cell = feature * weights.classes + c;
            const double slope = *sum++ + decay[feature] * weights.values[cell];
            squares[cell] += slope * slope;
            move(weights, cell, -rate * slope / std::sqrt(squares[cell] + 0.01));
        }
    }
}

}  // namespace ccm::learning
