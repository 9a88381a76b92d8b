#include "decoders/eisner.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"

namespace ccm {
namespace {

// The chart is filled for so many right ends at a time, whose rows then stay in the cache.
constexpr int right_ends = 24;

// A shorter row is not worth the call of a kernel.
constexpr int long_row = 32;

// The largest a[k] + b[k] for k in [first, end). Four running maxima hide each other's latency.
double best_sum(const double* a, const double* b, int first, int end) {
    std::array tops{-infinity, -infinity, -infinity, -infinity};
    int k = first;
    if (end - first >= long_row) {
        const std::size_t size = (end - first) / lanes * lanes;
        tops[0] = kernels().max_plus_dot(a + first, b + first, size);
        k += static_cast<int>(size);
    }
    for (; k + 4 <= end; k += 4) {
        for (int lane = 0; lane < 4; ++lane) {
            tops[lane] = std::max(tops[lane], a[k + lane] + b[k + lane]);
        }
    }
    for (; k < end; ++k) tops[0] = std::max(tops[0], a[k] + b[k]);
    return *std::max_element(tops.begin(), tops.end());
}

// The first k at which that is reached.
int best_split(const double* a, const double* b, int first, int end) {
    const double top = best_sum(a, b, first, end);
    while (first + 1 < end && a[first] + b[first] < top) ++first;
    return first;
}

// The chart holds scores, which add up, or weights, which multiply.
struct Logs {
    static constexpr double zero = -infinity;
    static constexpr double one = 0;
    static double times(double a, double b) { return a + b; }
};

struct Products {
    static constexpr double zero = 0;
    static constexpr double one = 1;
    static double times(double a, double b) { return a * b; }
};

// With no arc's weight over 1, the trees over n words weigh under 7^n. Up to this size, what
// underflows in the chart is then too little to show in a total of at least `least_sum_of_trees`.
constexpr int most_weighed_words = 150;
constexpr double least_sum_of_trees = 1e-150;

}  // namespace

// Whether it is over the tree's words, in ascending order, with one root place before them all.
bool Eisner::lines_up(const Projective& projective) const {
    const std::vector<std::int64_t>& places = projective.nodes.places;
    if (projective.nodes.variables != tree_->nodes.variables || places.empty()) return false;
    if (std::adjacent_find(places.begin(), places.end(), std::greater_equal<>()) != places.end()) {
        return false;
    }
    std::optional<std::int64_t> root;
    for (std::size_t k = 0; k < projective.nodes.meanings.size(); ++k) {
        if (tree_->nodes.meanings[k] >= 0) continue;
        const std::int64_t place = projective.nodes.meanings[k];
        if (place >= places[0] || place != root.value_or(place)) return false;
        root = place;
    }
    return true;
}

bool Eisner::prepare(Query query, Watch& /*watch*/) {
    const auto is_projective = [](const Factor* factor) {
        return dynamic_cast<const Projective*>(factor) != nullptr;
    };
    const auto& factors = component().factors;
    if (std::ranges::none_of(factors, is_projective) || !find_tree(query)) return false;
    const double words = tree_->size();
    plan_.cost += words * words * (costs::formula_node + costs::cell * words / 8);
    return std::erase_if(plan_.factors_left, [&](const Factor* factor) {
               return is_projective(factor) && lines_up(dynamic_cast<const Projective&>(*factor));
           }) > 0;
}

template <class Kind, class Reduce>
void Eisner::fill_chart(const Square<double>& arcs, const Reduce& reduce, Watch& watch) {
    const int size = arcs_.size();
    for (Square<double>* chart : {&closed_, &ending_, &opened_}) chart->assign(size, Kind::zero);
    for (int word = 0; word < size; ++word) closed_[word][word] = ending_[word][word] = Kind::one;
    for (int first = 1; first < size; first += right_ends) {
        const int last = std::min(first + right_ends, size) - 1;
        for (int left = last - 1; left >= 0; --left) {
            for (int right = std::max(first, left + 1); right <= last; ++right) {
                watch.spend(2 * costs::formula_node + 0.75 * costs::cell * (right - left));
                // With a single root, nothing else hangs on it before the word at `right`.
                const int end = left == 0 && has_single_root_ ? 1 : right;
                const double between = reduce(closed_[left], closed_[right] + 1, left, end);
                opened_[left][right] = Kind::times(between, arcs[right][left]);
                opened_[right][left] = Kind::times(between, arcs[left][right]);
                closed_[left][right] = ending_[right][left] =
                    reduce(opened_[left], ending_[right], left + 1, right + 1);
                closed_[right][left] = ending_[left][right] =
                    reduce(opened_[right], ending_[left], left, right);
            }
        }
    }
}

bool Eisner::find_heads(std::vector<int>& heads, Watch& watch) {
    fill_chart<Logs>(arcs_, [](auto... row) { return best_sum(row...); }, watch);
    if (!(closed_[0][arcs_.size() - 1] > -infinity)) return false;
    std::vector<std::pair<int, int>> pending{{0, arcs_.size() - 1}};
    while (!pending.empty()) {
        const auto [head, edge] = pending.back();
        pending.pop_back();
        if (head == edge) continue;
        const int child = head < edge ? best_split(opened_[head], ending_[edge], head + 1, edge + 1)
                                      : best_split(opened_[head], ending_[edge], edge, head);
        heads[child] = head;
        const int left = std::min(head, child);
        const int right = std::max(head, child);
        const int end = left == 0 && has_single_root_ ? 1 : right;
        const int middle = best_split(closed_[left], closed_[right] + 1, left, end);
        pending.insert(pending.end(), {{child, edge}, {left, middle}, {right, middle + 1}});
    }
    return true;
}

// exp(a[k] + b[k] - shift) for k in [first, end).
std::span<const double> Eisner::weigh(const double* a, const double* b, int first, int end,
                                      double shift) {
    const auto size = static_cast<std::size_t>(end - first);
    std::transform(a + first, a + end, b + first, weights_.begin(), std::plus<>());
    kernels().exponentiate(weights_.data(), padded(size), shift);
    return std::span(weights_).first(size);
}

double Eisner::sum_trees(Square<double>& arcs, Watch& watch) {
    if (const std::optional<double> log_z = sum_weights(arcs, watch)) return *log_z;
    const int size = arcs_.size();
    weights_.resize(padded(size));
    const auto log_sum = [&](const double* a, const double* b, int first, int end) {
        const double top = best_sum(a, b, first, end);
        const std::span<const double> weights = weigh(a, b, first, end, top);
        return top + std::log(std::reduce(weights.begin(), weights.end()));
    };
    const auto spread = [&](double chance, double whole, const double* a, const double* b,
                            double* of_a, double* of_b, int first, int end) {
        if (chance == 0) return;
        for (int k = first; const double weight : weigh(a, b, first, end, whole)) {
            of_a[k] += chance * weight;
            of_b[k++] += chance * weight;
        }
    };
    fill_chart<Logs>(arcs_, log_sum, watch);
    share_out(arcs, log_sum, spread, watch);
    return closed_[0][size - 1];
}

// The same with no exp or log in the loops, where the weights stay in range.
std::optional<double> Eisner::sum_weights(Square<double>& arcs, Watch& watch) {
    const int size = arcs_.size();
    if (size > most_weighed_words) return std::nullopt;
    Square<double> weights;
    weights.assign(size, 0.0);
    double shift = 0;
    for (int word = 1; word < size; ++word) {
        const double top = *std::max_element(arcs_[word], arcs_[word] + size);
        if (!std::isfinite(top)) return std::nullopt;
        std::transform(arcs_[word], arcs_[word] + size, weights[word],
                       [top](double score) { return std::exp(score - top); });
        shift += top;
    }
    const auto sum = [](const double* a, const double* b, int first, int end) {
        return std::transform_reduce(a + first, a + end, b + first, 0.0);
    };
    const auto spread = [](double chance, double whole, const double* a, const double* b,
                           double* of_a, double* of_b, int first, int end) {
        if (chance == 0 || whole == 0) return;
        const double scale = chance / whole;
        for (int k = first; k < end; ++k) {
            const double share = a[k] * b[k] * scale;
            of_a[k] += share;
            of_b[k] += share;
        }
    };
    fill_chart<Products>(weights, sum, watch);
    if (closed_[0][size - 1] < least_sum_of_trees) return std::nullopt;
    share_out(arcs, sum, spread, watch);
    return shift + std::log(closed_[0][size - 1]);
}

// The outside pass. From the widest down, each item shares its probability among its splits.
template <class Reduce, class Spread>
void Eisner::share_out(Square<double>& arcs, const Reduce& reduce, const Spread& spread,
                       Watch& watch) {
    const int size = arcs_.size();
    Square<double> closed;
    Square<double> ending;
    Square<double> opened;
    for (Square<double>* chart : {&closed, &ending, &opened}) chart->assign(size, 0.0);
    closed[0][size - 1] = 1;
    for (int width = size - 1; width > 0; --width) {
        watch.spend((size - width) * (costs::bucket + 2 * costs::table_lookup * width));
        for (int left = 0, right = width; right < size; ++left, ++right) {
            spread(closed[left][right] + ending[right][left], closed_[left][right], opened_[left],
                   ending_[right], opened[left], ending[right], left + 1, right + 1);
            spread(closed[right][left] + ending[left][right], closed_[right][left], opened_[right],
                   ending_[left], opened[right], ending[left], left, right);
            arcs[right][left] = opened[left][right];
            arcs[left][right] = opened[right][left];
            const int end = left == 0 && has_single_root_ ? 1 : right;
            const double between = reduce(closed_[left], closed_[right] + 1, left, end);
            spread(opened[left][right] + opened[right][left], between, closed_[left],
                   closed_[right] + 1, closed[left], closed[right] + 1, left, end);
        }
    }
}

}  // namespace ccm
