// Z is the determinant of the Laplacian, the product of its pivots. Each pivot is taken as the sum
// of the arcs that still leave its word, so nothing is subtracted. The probabilities are the
// derivatives, taken backwards through the same steps. A single root is the limit of very light
// root arcs, which count only at the end.
#include "decoders/matrix_tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"
#include "decoders/masses.hpp"

namespace ccm {
namespace {

// If each word's weights sum to 1, a Z that is this large has lost nothing to underflow.
constexpr double least_z = 1e-200;
constexpr double least_total = 1e-50;  // of a word's weights before that

// With the weights themselves, which is thirty times as quick. Gives nothing if Z is too small.
std::optional<double> sum_weights(Square<double>& arcs, bool has_single_root, Watch& watch) {
    const int size = arcs.size();
    const std::size_t stride = padded(size);
    const auto lowest = [&](int k) { return has_single_root && k > 1 ? 1 : 0; };
    Square<double> given;
    given.assign(static_cast<int>(stride), -infinity);
    double log_z = 0;
    for (int m = 1; m < size; ++m) {
        std::copy_n(arcs[m], size, given[m]);
        kernels().exponentiate(given[m], stride, 0);
        const double sum = std::reduce(given[m], given[m] + size);
        if (sum < least_total) return std::nullopt;
        for (int h = 0; h < size; ++h) given[m][h] *= 1 / sum;
        log_z += std::log(sum);
    }
    Square<double> weights = given;
    std::vector<double> pivots(size, 1.0);
    std::vector<double> column(stride);
    std::vector<double> row(stride);
    // The arcs into word k from those before it, and the shares of the arcs out of it.
    const auto take_word = [&](int k) {
        watch.spend(costs::cell * k * k);
        for (int m = 1; m < k; ++m) column[m] = weights[m][k];
        std::transform(weights[k], weights[k] + k, row.begin(),
                       [inverse = 1 / pivots[k]](double weight) { return weight * inverse; });
        std::fill(row.begin() + k, row.end(), 0.0);
    };
    double z = 1;
    for (int k = size - 1; k > 0; --k) {
        z *= pivots[k] = std::reduce(weights[k] + lowest(k), weights[k] + k);
        if (z < least_z) return std::nullopt;
        take_word(k);
        kernels().add_outer(&column[1], k - 1, weights[1], stride, padded(k), row.data());
    }
    Square<double> slopes;  // of log Z
    slopes.assign(static_cast<int>(stride), 0.0);
    std::vector<double> inwards(stride);
    for (int k = 1; k < size; ++k) {
        take_word(k);
        kernels().mix_rows(&column[1], k - 1, slopes[1], stride, padded(k), slopes[k]);
        kernels().dot_rows(row.data(), k - 1, slopes[1], stride, padded(k), &inwards[1]);
        double direct = 1;
        for (int m = 1; m < k; ++m) direct -= column[m] * (slopes[m][k] = inwards[m]);
        const double inverse = 1 / pivots[k];
        slopes[k][0] *= lowest(k) > 0 ? inverse : 1;
        std::for_each(slopes[k] + lowest(k), slopes[k] + k,
                      [=](double& slope) { slope = (slope + direct) * inverse; });
    }
    for (int m = 1; m < size; ++m) {
        std::transform(slopes[m], slopes[m] + size, given[m], arcs[m],
                       [](double slope, double weight) { return std::max(slope * weight, 0.0); });
    }
    return log_z + std::log(z);
}

void swap_words(Square<double>& weights, int a, int b) {
    for (int k = 0; k < weights.size(); ++k) std::swap(weights[a][k], weights[b][k]);
    for (int k = 0; k < weights.size(); ++k) std::swap(weights[k][a], weights[k][b]);
}

// In logarithms, where scores of any size are safe.
double sum_in_logs(Square<double>& arcs, bool has_single_root, Watch& watch) {
    const int size = arcs.size();
    const auto lowest = [&](int k) { return has_single_root && k > 1 ? 1 : 0; };
    Square<double> weights = arcs;
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> pivots(size, 0.0);
    for (int k = size - 1; k > 0; --k) {
        watch.spend(2 * costs::formula_node * k * k);
        const auto mass_of = [&](int word) {
            double mass = -infinity;
            for (int head = lowest(k); head <= k; ++head) {
                if (head != word) mass = log_add(mass, weights[word][head]);
            }
            return mass;
        };
        // A word that can only hang on the root has to come last.
        int word = k;
        while (word > 0 && mass_of(word) == -infinity) --word;
        if (word == 0) return -infinity;
        swap_words(weights, word, k);
        std::swap(order[word], order[k]);
        pivots[k] = mass_of(k);
        for (int m = 1; m < k; ++m) {
            for (int h = 0; h < k; ++h) {
                weights[m][h] = log_add(weights[m][h], weights[m][k] + (weights[k][h] - pivots[k]));
            }
        }
    }
    Square<double> slopes;
    slopes.assign(size, 0.0);
    for (int k = 1; k < size; ++k) {
        watch.spend(costs::formula_node * k * k);
        double detoured = 0;
        for (int m = 1; m < k; ++m) {
            for (int h = 0; h < k; ++h) {
                const double detour = weights[m][k] + (weights[k][h] - pivots[k]);
                const double flow = slopes[m][h] * share(detour, weights[m][h]);
                slopes[m][k] += flow;
                slopes[k][h] += flow;
                detoured += flow;
            }
        }
        for (int h = lowest(k); h < k; ++h) {
            slopes[k][h] += (1 - detoured) * share(weights[k][h], pivots[k]);
        }
    }
    for (int m = 1; m < size; ++m) {
        for (int h = 0; h < size; ++h) {
            double& arc = arcs[order[m]][order[h]];
            arc = std::clamp(slopes[m][h] * share(arc, weights[m][h]), 0.0, 1.0);
        }
    }
    return std::accumulate(pivots.begin(), pivots.end(), 0.0);
}

}  // namespace

double matrix_tree(Square<double>& arcs, bool has_single_root, Watch& watch) {
    const std::optional<double> log_z = sum_weights(arcs, has_single_root, watch);
    return log_z ? *log_z : sum_in_logs(arcs, has_single_root, watch);
}

}  // namespace ccm
