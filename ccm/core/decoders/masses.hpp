// Sums of exponentials, kept as logarithms.
#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "base/watch.hpp"

namespace ccm {

inline double log_add(double a, double b) {
    const auto [low, high] = std::minmax(a, b);
    return low == -infinity ? high : high + std::log1p(std::exp(low - high));
}

// exp(part) / exp(whole)
inline double share(double part, double whole) {
    return part == -infinity ? 0 : std::exp(std::min(part - whole, 0.0));
}

// The largest, or 0 if all are -inf. Subtracting it keeps small differences from rounding away.
inline double peak(std::span<const double> scores) {
    const double top = *std::ranges::max_element(scores);
    return top > -infinity ? top : 0;
}

// Over some options of a variable: log Σ exp(score - shift).
template <class Options>
double log_sum(std::span<const double> scores, Options&& options, double shift) {
    double total = -infinity;
    for (const int option : options) total = log_add(total, scores[option] - shift);
    return total;
}

// Shares a probability out among those options, by their scores.
template <class Options>
void spread(double probability, std::span<const double> scores, Options&& options,
            std::span<double> probabilities) {
    const double shift = peak(scores);
    const double total = log_sum(scores, options, shift);
    for (const int option : options) {
        probabilities[option] += probability * share(scores[option] - shift, total);
    }
}

// Adds the distribution of a variable that no factor reads, and gives its share of log Z.
inline double softmax(std::span<const double> scores, std::span<double> probabilities) {
    const double top = peak(scores);
    double mass = 0;
    for (const double score : scores) mass += std::exp(score - top);
    for (std::size_t k = 0; mass > 0 && k < scores.size(); ++k) {
        probabilities[k] += std::exp(scores[k] - top) / mass;
    }
    return top + std::log(mass);
}

// ε^order · exp(log), for a vanishing ε that stands for a forbidden option. So it can be divided
// by, and a forced choice has finite odds.
struct Mass {
    int order = 0;
    double log = 0;

    static Mass of(double score) { return score > -infinity ? Mass{0, score} : Mass{1, 0}; }

    [[nodiscard]] double score() const { return order > 0 ? -infinity : log; }

    friend Mass operator*(Mass a, Mass b) { return {a.order + b.order, a.log + b.log}; }
    friend Mass operator/(Mass a, Mass b) { return {a.order - b.order, a.log - b.log}; }
    friend Mass operator+(Mass a, Mass b) {
        if (a.order != b.order) return a.order < b.order ? a : b;
        return {a.order, log_add(a.log, b.log)};
    }
    friend double share(Mass part, Mass whole) { return share((part / whole).score(), 0); }
};

// Odds are differences of scores, and larger ones would round the other scores away.
constexpr double largest_odds = 1e6;

}  // namespace ccm
