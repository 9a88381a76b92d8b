#include "decoders/spanning_tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/costs.hpp"

namespace ccm {
namespace {

double log_add(double a, double b) {
    const auto [low, high] = std::minmax(a, b);
    return low == -infinity ? high : high + std::log1p(std::exp(low - high));
}

// exp(part) / exp(whole)
double share(double part, double whole) {
    return part == -infinity ? 0 : std::exp(std::min(part - whole, 0.0));
}

void swap_words(Square<double>& weights, int a, int b) {
    for (int k = 0; k < weights.size(); ++k) std::swap(weights[a][k], weights[b][k]);
    for (int k = 0; k < weights.size(); ++k) std::swap(weights[k][a], weights[k][b]);
}

// Gives log Z, and turns each arc's score into its probability.
//
// Z is the determinant of the Laplacian, the product of its pivots. Each pivot is taken as the sum
// of the arcs that still leave its word, so nothing is subtracted, all can be done in logarithms,
// and scores of any size are safe. The probabilities are the derivatives, taken backwards through
// the same steps. A single root is the limit of very light root arcs, which count only at the end.
double matrix_tree(Square<double>& arcs, bool has_single_root, Watch& watch) {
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

bool SpanningTree::prepare(Query query, Watch& /*watch*/) {
    if (query == Query::ranking || !find_tree()) return false;
    const double words = tree_->size();
    plan_.cost += 2 * costs::table_lookup * words * words;
    if (query == Query::best) return true;
    plan_.cost *= words;
    return leaves_.empty() && component().probes.empty() &&
           component().variables == tree_->variables;
}

// A single root comes from treating root arcs as infinitely dear: the tree then has the fewest.
int SpanningTree::best_source(int group) const {
    const int size = arcs_.size();
    const double* row = &weight_[static_cast<std::size_t>(group) * size];
    int source = -1;
    double top = -infinity;
    for (int head = has_single_root_ ? 1 : 0; head < size; ++head) {
        if (row[head] > top && outermost_[head] != group) {
            top = row[head];
            source = head;
        }
    }
    return source < 0 && row[0] > -infinity ? 0 : source;
}

// Entering a cycle through a member replaces that member's arc.
void SpanningTree::contract(int member, int cycle) {
    const auto size = static_cast<std::size_t>(arcs_.size());
    const double chosen = weight_[member * size + source_[member]];
    enclosing_[member] = cycle;
    for (std::size_t head = 0; head < size; ++head) {
        const double gain = weight_[member * size + head] - chosen;
        if (gain > weight_[cycle * size + head]) {
            weight_[cycle * size + head] = gain;
            dependent_[cycle * size + head] = dependent_[member * size + head];
        }
    }
}

// Follows the best arcs from each word, and contracts each cycle that it walks into: O(n^2).
bool SpanningTree::find_heads(std::vector<int>& heads, Watch& watch) {
    const int size = arcs_.size();
    const auto width = static_cast<std::size_t>(size);
    weight_.assign(arcs_[0], arcs_[0] + width * width);
    weight_.resize(2 * width * width, -infinity);
    dependent_.resize(weight_.size());
    for (int word = 0; word < size; ++word) std::fill_n(&dependent_[word * width], size, word);
    outermost_.resize(width);
    std::iota(outermost_.begin(), outermost_.end(), 0);
    enclosing_.assign(2 * width, -1);
    source_.assign(2 * width, 0);
    std::vector<int> walk_of(2 * width, 0);
    std::vector<int> path;
    walk_of[0] = -1;
    int groups = size;
    for (int start = 1; start < size; ++start) {
        path.clear();
        for (int group = outermost_[start]; walk_of[group] == 0;) {
            watch.spend(costs::table_lookup * size);
            source_[group] = best_source(group);
            if (source_[group] < 0) return false;
            walk_of[group] = start;
            path.push_back(group);
            group = outermost_[source_[group]];
            if (walk_of[group] != start) continue;
            for (; enclosing_[group] < 0; path.pop_back()) contract(path.back(), groups);
            for (int& outer : outermost_) outer = enclosing_[outer] == groups ? groups : outer;
            group = groups++;
        }
    }
    // Each group's arc enters one word, and overrules the arcs of the groups around that word.
    std::vector<bool> is_entered(2 * width, false);
    for (int group = groups - 1; group > 0; --group) {
        if (is_entered[group]) continue;
        int inside = dependent_[group * width + source_[group]];
        heads[inside] = source_[group];
        for (; inside != group; inside = enclosing_[inside]) is_entered[inside] = true;
    }
    return !has_single_root_ || std::count(heads.begin() + 1, heads.end(), 0) == 1;
}

double SpanningTree::marginals(std::span<double> options, Watch& watch) {
    // Each word's best score is taken out, so that the rest are small.
    const int words = tree_->size();
    std::vector<double> tops(words, 0.0);
    const auto score = [&](int node, std::size_t option) {
        return tree_->meanings(node).size() > 1 ? scores_of(node)[option] - tops[node] : 0;
    };
    arcs_.assign(words + 1, -infinity);
    for (int node = 0; node < words; ++node) {
        const std::span<const std::int64_t> heads = tree_->meanings(node);
        if (heads.size() > 1) tops[node] = scores_of(node)[argmax(scores_of(node))];
        if (tops[node] == -infinity) return -infinity;
        for (std::size_t option = 0; option < heads.size(); ++option) {
            double& arc = arcs_[node + 1][heads[option] + 1];
            if (heads[option] != node) arc = log_add(arc, score(node, option));
        }
    }
    Square<double> probabilities = arcs_;
    const double log_z = matrix_tree(probabilities, has_single_root_, watch);
    for (int node = 0; node < words && log_z > -infinity; ++node) {
        const std::span<const std::int64_t> heads = tree_->meanings(node);
        const std::span<double> own = domains().of(tree_->nodes.variables[node], options);
        for (std::size_t option = 0; heads.size() > 1 && option < heads.size(); ++option) {
            if (heads[option] == node) continue;
            own[option] += probabilities[node + 1][heads[option] + 1] *
                           share(score(node, option), arcs_[node + 1][heads[option] + 1]);
        }
    }
    return log_z + std::accumulate(tops.begin(), tops.end(), 0.0);
}

}  // namespace ccm
