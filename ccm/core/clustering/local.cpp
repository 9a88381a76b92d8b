#include "clustering/local.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/costs.hpp"

namespace ccm::clustering {
namespace {

// A comparison of sums must hold by this share, so that rounding never passes a tie.
constexpr double clearly = 1 - 1e-9;

// Suppose that the edge's ends u and v were apart. Four moves bring them together: u joins v, v
// joins u, either of those by the toss of a coin, or both leave to form a pair. Each gains the
// edge's weight, and loses a bounded amount for each other node, wherever that node is.
bool is_always_joined(const Graph& graph, const Adjacency& adjacency, const Edge& edge,
                      Watch& watch) {
    const double absent = graph.needs_cliques ? -infinity : 0;
    const auto of_u = adjacency[edge.a];
    const auto of_v = adjacency[edge.b];
    std::array<double, 4> loss{};
    std::size_t i = 0;
    std::size_t j = 0;
    bool is_gain = true;
    while (is_gain && (i < of_u.size() || j < of_v.size())) {
        const int next_u = i < of_u.size() ? of_u[i].node : graph.nodes;
        const int next_v = j < of_v.size() ? of_v[j].node : graph.nodes;
        const int node = std::min(next_u, next_v);
        const double u = next_u == node ? graph.edges[of_u[i++].edge].weight : absent;
        const double v = next_v == node ? graph.edges[of_v[j++].edge].weight : absent;
        if (node == edge.a || node == edge.b || (u == -infinity && v == -infinity)) continue;
        // A node is never in the cluster of an end that it must be apart from.
        loss[0] += v == -infinity ? std::max(u, 0.0) : std::abs(u);
        loss[1] += u == -infinity ? std::max(v, 0.0) : std::abs(v);
        loss[2] += std::abs(u - v) / 2;
        loss[3] += std::max({u, v, 0.0});
        is_gain = std::min({loss[0], loss[1], loss[2], loss[3]}) < clearly * edge.weight;
    }
    watch.spend(costs::table_lookup * static_cast<double>(i + j));
    return is_gain;
}

// Each node in turn goes to the cluster that suits it best, or to a new one, until none moves.
void move_nodes(const Graph& graph, const Adjacency& adjacency, Labels& labels, Watch& watch) {
    struct Cluster {
        int size = 0;
        int neighbours = 0;  // of the node at hand
        double pull = 0;     // on it
    };
    std::vector<Cluster> clusters(graph.nodes);
    for (const int label : labels) ++clusters[label].size;
    std::vector<int> unused;
    for (int label = 0; label < graph.nodes; ++label) {
        if (clusters[label].size == 0) unused.push_back(label);
    }
    std::vector<int> queue = singletons(graph.nodes);
    std::vector<std::uint8_t> is_queued(graph.nodes, 1);
    std::vector<int> near;
    for (std::size_t at = 0; at < queue.size(); ++at) {
        const int node = queue[at];
        const int own = labels[node];
        is_queued[node] = 0;
        watch.spend(costs::table_lookup * static_cast<double>(adjacency[node].size() + 4));
        double noise = 0;
        near.clear();
        for (const auto [other, edge] : adjacency[node]) {
            const double weight = graph.edges[edge].weight;
            if (clusters[labels[other]].neighbours++ == 0) near.push_back(labels[other]);
            clusters[labels[other]].pull += weight;
            noise += (1 - clearly) * std::max(weight, 0.0);
        }
        const double now = clusters[own].pull;
        int best = -1;
        double most = 0;
        for (const int label : near) {
            Cluster& cluster = clusters[label];
            const bool may_join = !graph.needs_cliques || cluster.neighbours == cluster.size;
            if (may_join && cluster.pull > most) {
                most = cluster.pull;
                best = label;
            }
            cluster = {.size = cluster.size};
        }
        if (most <= now + noise) continue;
        if (--clusters[own].size == 0) unused.push_back(own);
        if (best < 0) {
            best = unused.back();
            unused.pop_back();
        }
        ++clusters[labels[node] = best].size;
        for (const auto [other, edge] : adjacency[node]) {
            if (is_queued[other] == 0) queue.push_back(other);
            is_queued[other] = 1;
        }
    }
}

}  // namespace

std::vector<Fixed> persistent_edges(const Graph& graph, const Adjacency& adjacency, Watch& watch) {
    std::vector<double> attraction(graph.nodes, 0.0);
    for (const Edge& edge : graph.edges) {
        attraction[edge.a] += std::max(edge.weight, 0.0);
        attraction[edge.b] += std::max(edge.weight, 0.0);
    }
    std::vector<Fixed> fixed(graph.edges.size(), Fixed::no);
    for (std::size_t number = 0; const Edge& edge : graph.edges) {
        if (edge.weight > 0) {
            if (is_always_joined(graph, adjacency, edge, watch)) fixed[number] = Fixed::together;
        } else if (edge.weight > -infinity &&
                   std::min(attraction[edge.a], attraction[edge.b]) < clearly * -edge.weight) {
            fixed[number] = Fixed::apart;  // One end would do better alone.
        }
        ++number;
    }
    return fixed;
}

void improve(const Graph& graph, const Adjacency& adjacency, Labels& labels, Watch& watch) {
    while (true) {
        move_nodes(graph, adjacency, labels, watch);
        watch.spend(costs::edge * static_cast<double>(graph.edges.size()));
        const Graph coarse = Contraction(graph, labels).graph;
        const auto attracts = [](const Edge& edge) { return edge.weight > 0; };
        if (std::ranges::none_of(coarse.edges, attracts)) return;
        Labels merged = singletons(coarse.nodes);
        move_nodes(coarse, Adjacency(coarse), merged, watch);
        for (int& label : labels) label = merged[label];
        if (renumber(merged) == coarse.nodes) return;
    }
}

Labels rounded(const Graph& graph, const Adjacency& adjacency, std::span<const double> x,
               Watch& watch) {
    Graph near = graph;
    for (std::size_t number = 0; Edge& edge : near.edges) {
        const double weight = x[number++] - 0.5;
        if (edge.weight > -infinity) edge.weight = weight;
    }
    Labels labels = singletons(graph.nodes);
    improve(near, adjacency, labels, watch);
    improve(graph, adjacency, labels, watch);
    return labels;
}

}  // namespace ccm::clustering
