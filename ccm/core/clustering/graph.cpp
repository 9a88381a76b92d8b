#include "clustering/graph.hpp"

#include <algorithm>
#include <numeric>

namespace ccm::clustering {
namespace {

// A stable counting sort.
template <class Key>
void sort_by(std::vector<Edge>& edges, int keys, const Key& key) {
    std::vector<std::size_t> next(keys + 1, 0);
    for (const Edge& edge : edges) ++next[key(edge) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::vector<Edge> sorted(edges.size());
    for (const Edge& edge : edges) sorted[next[key(edge)]++] = edge;
    edges.swap(sorted);
}

}  // namespace

double Graph::weight_of(const Labels& labels) const {
    double weight = 0;
    for (const Edge& edge : edges) weight += labels[edge.a] == labels[edge.b] ? edge.weight : 0;
    return weight;
}

Adjacency::Adjacency(const Graph& graph)
    : first_(graph.nodes + 2, 0), arcs_(2 * graph.edges.size()) {
    for (const Edge& edge : graph.edges) {
        ++first_[edge.a + 2];
        ++first_[edge.b + 2];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (int number = 0; const Edge& edge : graph.edges) {
        arcs_[first_[edge.a + 1]++] = {edge.b, number};
        arcs_[first_[edge.b + 1]++] = {edge.a, number++};
    }
}

Labels singletons(int nodes) {
    Labels labels(nodes);
    std::iota(labels.begin(), labels.end(), 0);
    return labels;
}

int renumber(Labels& labels) {
    std::vector<int> number(labels.size(), -1);
    int count = 0;
    for (int& label : labels) {
        if (number[label] < 0) number[label] = count++;
        label = number[label];
    }
    return count;
}

Contraction::Contraction(const Graph& original, Labels& labels)
    : graph{renumber(labels), original.needs_cliques, {}} {
    std::vector<std::int64_t> size(graph.nodes, 0);
    std::int64_t pairs_without_edge = 0;  // inside the clusters
    for (const int label : labels) pairs_without_edge += size[label]++;
    std::vector<Edge>& edges = graph.edges;
    edges.reserve(original.edges.size());
    for (const Edge& edge : original.edges) {
        const auto [a, b] = std::minmax(labels[edge.a], labels[edge.b]);
        if (a == b) {
            inside += edge.weight;
            --pairs_without_edge;
        } else if (!graph.needs_cliques || edge.weight > -infinity) {
            edges.push_back({a, b, edge.weight});
        }
    }
    if (graph.needs_cliques && pairs_without_edge > 0) inside = -infinity;
    if (graph.nodes == original.nodes) return;
    sort_by(edges, graph.nodes, [](const Edge& edge) { return edge.b; });
    sort_by(edges, graph.nodes, [](const Edge& edge) { return edge.a; });
    std::size_t kept = 0;
    for (std::size_t first = 0, end = 0; first < edges.size(); first = end) {
        Edge sum = edges[end++];
        while (end < edges.size() && edges[end].a == sum.a && edges[end].b == sum.b) {
            sum.weight += edges[end++].weight;
        }
        const bool has_all = static_cast<std::int64_t>(end - first) == size[sum.a] * size[sum.b];
        if (has_all || !graph.needs_cliques) edges[kept++] = sum;
    }
    edges.resize(kept);
}

std::vector<Part> attracting_parts(const Graph& graph) {
    const Labels root = components(graph, [&](auto edge) { return graph.edges[edge].weight > 0; });
    std::vector<Part> parts;
    std::vector<int> part_of(graph.nodes, -1);  // by root
    for (int node = 0; node < graph.nodes; ++node) {
        if (root[node] == node || part_of[root[node]] >= 0) continue;
        part_of[root[node]] = static_cast<int>(parts.size());
        parts.emplace_back();
    }
    std::vector<int> place(graph.nodes);
    for (int node = 0; node < graph.nodes; ++node) {
        if (part_of[root[node]] < 0) continue;
        Part& part = parts[part_of[root[node]]];
        place[node] = part.graph.nodes++;
        part.nodes.push_back(node);
    }
    for (const Edge& edge : graph.edges) {
        if (root[edge.a] != root[edge.b]) continue;
        parts[part_of[root[edge.a]]].graph.edges.push_back(
            {place[edge.a], place[edge.b], edge.weight});
    }
    for (Part& part : parts) {
        // Where no pair lacks an edge the two kinds of graph agree, and this one is the sparser.
        part.graph.needs_cliques = graph.needs_cliques || part.graph.is_complete();
        if (!part.graph.needs_cliques) continue;
        std::erase_if(part.graph.edges, [](const Edge& edge) { return edge.weight == -infinity; });
    }
    return parts;
}

}  // namespace ccm::clustering
