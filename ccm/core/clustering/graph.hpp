// Correlation clustering: partition the nodes so that the edges inside clusters weigh most.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/disjoint_sets.hpp"
#include "base/watch.hpp"

namespace ccm::clustering {

struct Edge {
    int a;  // less than b
    int b;
    double weight;  // -inf keeps its ends apart
};

// Each node's cluster, a number below that of the nodes.
using Labels = std::vector<int>;

struct Graph {
    int nodes = 0;
    // Whether two nodes with no edge must be apart, as if by an edge of -inf. Otherwise they may
    // share a cluster, as if by an edge of 0.
    bool needs_cliques = false;
    std::vector<Edge> edges;  // in the order of their ends, and no two with the same

    [[nodiscard]] bool is_complete() const {
        return std::ssize(edges) == std::int64_t{nodes} * (nodes - 1) / 2;
    }

    // Of the edges inside the clusters.
    [[nodiscard]] double weight_of(const Labels& labels) const;
};

class Adjacency {
  public:
    struct Arc {
        int node;
        int edge;
    };

    explicit Adjacency(const Graph& graph);

    // In the order of their other ends.
    [[nodiscard]] std::span<const Arc> operator[](int node) const {
        return std::span(arcs_).subspan(first_[node], first_[node + 1] - first_[node]);
    }

  private:
    std::vector<std::size_t> first_;
    std::vector<Arc> arcs_;
};

Labels singletons(int nodes);

// Numbers the clusters from 0 in the order of their first nodes, and gives how many there are.
int renumber(Labels& labels);

// The connected components of the edges whose number `is_joined` accepts.
template <class IsJoined>
Labels components(const Graph& graph, const IsJoined& is_joined) {
    DisjointSets sets(graph.nodes);
    for (std::size_t edge = 0; edge < graph.edges.size(); ++edge) {
        if (is_joined(edge)) sets.join(graph.edges[edge].a, graph.edges[edge].b);
    }
    return sets.roots();
}

// The graph with a node for each cluster.
struct Contraction {
    // Renumbers the labels to be the new nodes.
    Contraction(const Graph& original, Labels& labels);

    Graph graph;
    double inside = 0;  // the weight of the clusters themselves; -inf if one is not allowed
};

// Some nodes of a graph, with the edges among them.
struct Part {
    std::vector<int> nodes;
    Graph graph;
};

// Splitting a cluster where no edge attracts loses nothing, so the components of the attracting
// edges are independent problems. Gives those that have several nodes.
std::vector<Part> attracting_parts(const Graph& graph);

}  // namespace ccm::clustering
