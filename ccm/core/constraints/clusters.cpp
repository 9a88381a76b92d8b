#include "constraints/clusters.hpp"

#include <algorithm>
#include <utility>

#include "base/disjoint_sets.hpp"

namespace ccm {

Clusters::Clusters(Nodes nodes_, const Domains& domains, bool needs_cliques)
    : Global(std::move(nodes_), meaning, domains),
      needs_cliques(needs_cliques),
      pair_of(size(), -1) {
    std::vector<std::pair<Ends, int>> sorted;
    sorted.reserve(size());
    for (int node = 0; node < size(); ++node) {
        const auto [a, b] = ends(node);
        members = std::max({members, a + 1, b + 1});
        if (a != b) sorted.emplace_back(Ends{std::min(a, b), std::max(a, b)}, node);
    }
    if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
    for (const auto& [pair, node] : sorted) {
        if (pairs.empty() || pairs.back() != pair) pairs.push_back(pair);
        pair_of[node] = static_cast<int>(pairs.size()) - 1;
    }
}

Clusters::Breach Clusters::breach(Choice choice) const {
    DisjointSets sets(members);
    for (int node = 0; node < size(); ++node) {
        if (chosen(node, choice) != 0) sets.join(ends(node)[0], ends(node)[1]);
    }
    const std::vector<int> root = sets.roots();
    for (int node = 0; node < size(); ++node) {
        const auto [a, b] = ends(node);
        if (root[a] == root[b] && chosen(node, choice) == 0) return {{a, b}, node};
    }
    if (!needs_cliques) return {};
    std::vector<int> sizes(members, 0);
    std::vector<int> degrees(members, 0);
    for (const int own : root) ++sizes[own];
    for (const auto [a, b] : pairs) {
        degrees[a] += root[a] == root[b] ? 1 : 0;
        degrees[b] += root[a] == root[b] ? 1 : 0;
    }
    for (int a = 0; a < members; ++a) {
        if (degrees[a] + 1 == sizes[root[a]]) continue;
        for (int b = a + 1; b < members; ++b) {
            if (root[b] == root[a] && !std::ranges::binary_search(pairs, Ends{a, b})) {
                return {{a, b}, -1};
            }
        }
    }
    return {};
}

double Clusters::score(const Domains& /*domains*/, Choice choice) const {
    return breach(choice).ends[0] < 0 ? 0 : -infinity;
}

// The false entry, and a shortest path of true ones between its ends.
void Clusters::explain(Nogood& nogood) const {
    const Breach found = breach(nogood.choice);
    if (found.node >= 0) fix(found.node, nogood);
    std::vector<std::vector<int>> links(members);
    for (int node = 0; node < size(); ++node) {
        if (chosen(node, nogood.choice) == 0) continue;
        for (const int end : ends(node)) links[end].push_back(node);
    }
    const auto across = [&](int node, int end) { return ends(node)[0] + ends(node)[1] - end; };
    const auto [start, goal] = found.ends;
    std::vector<int> reached_by(members, -1);
    std::vector<int> queue{start};
    for (std::size_t at = 0; at < queue.size(); ++at) {
        const int member = queue[at];
        for (const int node : links[member]) {
            const int other = across(node, member);
            if (other == start || reached_by[other] >= 0) continue;
            reached_by[other] = node;
            queue.push_back(other);
        }
    }
    for (int member = goal; member != start; member = across(reached_by[member], member)) {
        fix(reached_by[member], nogood);
    }
}

}  // namespace ccm
