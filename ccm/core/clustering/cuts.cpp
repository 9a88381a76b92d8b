#include "clustering/cuts.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/costs.hpp"

namespace ccm::clustering {
namespace {

using Arc = Adjacency::Arc;

// Stars are sought among so many edges of a node, which bounds the time and the size of a cut.
constexpr std::size_t most_rays = 48;

// Of two paths that are as long, the one with fewer edges gives the better cut.
constexpr double hop = 1e-7;

}  // namespace

Cuts::Cuts(const Graph& graph, const Adjacency& adjacency)
    : graph_(&graph), adjacency_(&adjacency), mark_(graph.nodes, -1) {}

void Cuts::add(std::span<const int> plus, std::span<const int> minus, int most) {
    Cut cut{terms_.size(), static_cast<int>(plus.size()), 0, most, 0};
    terms_.insert(terms_.end(), plus.begin(), plus.end());
    std::sort(terms_.end() - cut.plus, terms_.end());
    for (const int edge : minus) {
        if (edge < 0 || graph_->edges[edge].weight == -infinity) continue;
        terms_.push_back(edge);
        ++cut.minus;
    }
    std::sort(terms_.end() - cut.minus, terms_.end());
    for (const int edge : terms(cut))
        cut.hash = static_cast<std::uint32_t>(mix(cut.hash + 1, edge));
    const auto is_same = [&](int k) {
        return all[k].plus == cut.plus && all[k].most == most &&
               std::ranges::equal(terms(all[k]), terms(cut));
    };
    if (index_.find(cut.hash, is_same) >= 0) {
        terms_.resize(cut.first);
    } else {
        index_.insert(cut.hash);
        all.push_back(cut);
    }
}

void Cuts::drop_unpriced() {
    std::erase_if(all, [](const Cut& cut) { return cut.price == 0; });
    index_.clear();
    std::size_t end = 0;
    for (Cut& cut : all) {
        const std::span<const int> own = terms(cut);
        cut.first = end;
        for (const int edge : own) terms_[end++] = edge;
        index_.insert(cut.hash);
    }
    terms_.resize(end);
}

// For each pair (u, v) near enough, the path u - middle - v could be tried with every middle. To
// keep the cuts few, each arc u - middle gets only its most violated one.
void Cuts::add_triangles(std::span<const double> x, Watch& watch) {
    std::vector<Arc> support;
    std::vector<std::size_t> first{0};
    for (int node = 0; node < graph_->nodes; ++node) {
        for (const Arc arc : (*adjacency_)[node]) {
            if (x[arc.edge] > least_violation) support.push_back(arc);
        }
        first.push_back(support.size());
    }
    const auto support_of = [&](int node) {
        return std::span(support).subspan(first[node], first[node + 1] - first[node]);
    };
    // The x of u and each other node. It is 1 where there is no such cut.
    const double absent = graph_->needs_cliques ? 0 : 1;
    std::vector<double> direct(graph_->nodes, absent);
    for (int u = 0; u < graph_->nodes; ++u) {
        for (const auto [v, edge] : (*adjacency_)[u]) {
            direct[v] = x[mark_[v] = edge];
        }
        direct[u] = 1;
        for (const auto [middle, edge] : support_of(u)) {
            const std::span<const Arc> onward = support_of(middle);
            watch.spend(2 * costs::cell * static_cast<double>(onward.size()));
            const Arc* best = nullptr;
            double most = 1 + least_violation - x[edge];
            // Ties are common, and a start that varies spreads the cuts over them.
            const std::size_t start = mix(1, ++draws_) % onward.size();
            for (const auto half : {onward.subspan(start), onward.first(start)}) {
                for (const Arc& arc : half) {
                    if (const double excess = x[arc.edge] - direct[arc.node]; excess > most) {
                        most = excess;
                        best = &arc;
                    }
                }
            }
            if (best != nullptr) add(std::array{edge, best->edge}, {&mark_[best->node], 1}, 1);
        }
        direct[u] = absent;
        for (const auto [v, edge] : (*adjacency_)[u]) {
            direct[v] = absent;
            mark_[v] = -1;
        }
    }
}

// Dijkstra's algorithm from each node, over lengths 1 - x.
void Cuts::add_cycles(std::span<const double> x, Watch& watch) {
    if (graph_->needs_cliques) return;  // Triangles imply them.
    const Labels part = components(*graph_, [&](auto edge) { return x[edge] > least_violation; });
    std::vector<double> distance(graph_->nodes, infinity);
    std::vector<Arc> back(graph_->nodes);
    std::vector<std::pair<double, int>> heap;
    std::vector<int> reached;
    std::vector<int> path;
    for (int u = 0; u < graph_->nodes; ++u) {
        int targets = 0;
        double radius = 0;
        for (const auto [v, edge] : (*adjacency_)[u]) {
            if (v < u || part[v] != part[u] || x[edge] >= 1 - least_violation) continue;
            mark_[v] = edge;
            radius = std::max(radius, 1 - least_violation - x[edge]);
            ++targets;
        }
        heap.assign(1, {distance[u] = 0, u});
        reached.assign(1, u);
        while (targets > 0 && !heap.empty()) {
            std::ranges::pop_heap(heap, std::greater());
            const auto [length, node] = heap.back();
            heap.pop_back();
            if (length > distance[node]) continue;
            targets -= mark_[node] >= 0 ? 1 : 0;
            if (mark_[node] >= 0 && length < 1 - least_violation - x[mark_[node]]) {
                path.clear();
                for (int at = node; at != u; at = back[at].node) path.push_back(back[at].edge);
                add(path, {&mark_[node], 1}, static_cast<int>(path.size()) - 1);
            }
            watch.spend(costs::table_lookup * static_cast<double>((*adjacency_)[node].size() + 10));
            for (const auto [next, edge] : (*adjacency_)[node]) {
                const double longer = length + 1 - x[edge] + hop;
                if (longer >= std::min(radius, distance[next])) continue;
                reached.push_back(next);
                back[next] = {node, edge};
                heap.emplace_back(distance[next] = longer, next);
                std::ranges::push_heap(heap, std::greater());
            }
        }
        for (const int node : reached) distance[node] = infinity;
        for (const Arc arc : (*adjacency_)[u]) mark_[arc.node] = -1;
    }
}

// A star that triangles do not imply has only fractional rays.
void Cuts::add_stars(std::span<const double> x, Watch& watch) {
    std::vector<Arc> rays;
    for (int centre = 0; centre < graph_->nodes; ++centre) {
        rays.clear();
        for (const Arc arc : (*adjacency_)[centre]) {
            if (x[arc.edge] > 0.05 && x[arc.edge] < 0.95) rays.push_back(arc);
        }
        if (rays.size() < 3) continue;
        for (std::size_t k = 0; k < std::min(rays.size(), most_rays); ++k) {
            std::swap(rays[k], rays[k + mix(1, ++draws_) % (rays.size() - k)]);
        }
        add_stars_at(std::span(rays).first(std::min(rays.size(), most_rays)), x, watch);
    }
}

// From each ray that is in no star yet, one grows by the ray that adds most to its violation.
void Cuts::add_stars_at(std::span<const Arc> rays, std::span<const double> x, Watch& watch) {
    const std::size_t size = rays.size();
    std::vector<int> between(size * size, -1);
    for (int k = 0; const Arc ray : rays) mark_[ray.node] = k++;
    for (std::size_t k = 0; k < size; ++k) {
        watch.spend(2 * costs::cell * static_cast<double>((*adjacency_)[rays[k].node].size()));
        for (const auto [other, edge] : (*adjacency_)[rays[k].node]) {
            if (mark_[other] >= 0) between[k * size + mark_[other]] = edge;
        }
    }
    for (const Arc ray : rays) mark_[ray.node] = -1;
    const double absent = graph_->needs_cliques ? 0 : infinity;
    std::array<double, most_rays> gain{};
    std::array<bool, most_rays> is_used{};
    std::vector<std::size_t> star;
    std::vector<int> plus;
    std::vector<int> minus;
    for (std::size_t seed = 0; seed < size; ++seed) {
        if (is_used[seed]) continue;
        for (std::size_t k = 0; k < size; ++k) gain[k] = x[rays[k].edge];
        star.clear();
        double total = 0;
        for (std::size_t next = seed; gain[next] > 0.02;) {
            watch.spend(costs::table_lookup * static_cast<double>(size));
            star.push_back(next);
            total += std::exchange(gain[next], 0);
            for (std::size_t k = 0; k < size; ++k) {
                const int edge = between[next * size + k];
                gain[k] -= edge < 0 ? absent : x[edge];
            }
            next = std::max_element(gain.begin(), gain.begin() + size) - gain.begin();
        }
        if (star.size() < 3 || total < 1.05) continue;
        plus.clear();
        minus.clear();
        for (const std::size_t k : star) {
            is_used[k] = true;
            plus.push_back(rays[k].edge);
            for (const std::size_t other : star) {
                if (other < k) minus.push_back(between[k * size + other]);
            }
        }
        add(plus, minus, 1);
    }
}

}  // namespace ccm::clustering
