#include "decoders/spanning_tree.hpp"

#include <algorithm>
#include <numeric>

#include "base/costs.hpp"
#include "decoders/matrix_tree.hpp"

namespace ccm {

bool SpanningTree::prepare(Query query, Watch& /*watch*/) {
    if (!find_tree(query)) return false;
    const double words = tree_->size();
    plan_.cost +=
        words * words * (2 * costs::table_lookup + (query == Query::best ? 0 : words / 4));
    return true;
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

double SpanningTree::sum_trees(Square<double>& arcs, Watch& watch) {
    return matrix_tree(arcs, has_single_root_, watch);
}

}  // namespace ccm
