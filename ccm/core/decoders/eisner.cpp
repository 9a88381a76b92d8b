#include "decoders/eisner.hpp"

#include <algorithm>
#include <array>
#include <functional>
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
    if (query != Query::best || std::none_of(factors.begin(), factors.end(), is_projective)) {
        return false;
    }
    if (!find_tree()) return false;
    const double words = tree_->size();
    plan_.cost += words * words * (costs::formula_node + costs::cell * words / 8);
    return std::erase_if(plan_.factors_left, [&](const Factor* factor) {
               return is_projective(factor) && lines_up(dynamic_cast<const Projective&>(*factor));
           }) > 0;
}

void Eisner::fill_chart(Watch& watch) {
    const int size = arcs_.size();
    for (Square<double>* chart : {&closed_, &ending_, &opened_}) chart->assign(size, -infinity);
    for (int word = 0; word < size; ++word) closed_[word][word] = ending_[word][word] = 0;
    for (int first = 1; first < size; first += right_ends) {
        const int last = std::min(first + right_ends, size) - 1;
        for (int left = last - 1; left >= 0; --left) {
            for (int right = std::max(first, left + 1); right <= last; ++right) {
                watch.spend(2 * costs::formula_node + 0.75 * costs::cell * (right - left));
                // With a single root, nothing else hangs on it before the word at `right`.
                const int end = left == 0 && has_single_root_ ? 1 : right;
                const double between = best_sum(closed_[left], closed_[right] + 1, left, end);
                opened_[left][right] = between + arcs_[right][left];
                opened_[right][left] = between + arcs_[left][right];
                closed_[left][right] = ending_[right][left] =
                    best_sum(opened_[left], ending_[right], left + 1, right + 1);
                closed_[right][left] = ending_[left][right] =
                    best_sum(opened_[right], ending_[left], left, right);
            }
        }
    }
}

bool Eisner::find_heads(std::vector<int>& heads, Watch& watch) {
    fill_chart(watch);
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

}  // namespace ccm
