#include "decoders/min_cost_flow.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/costs.hpp"

namespace ccm {

void MinCostFlow::connect(int nodes, std::span<const Arc> arcs) {
    root_ = nodes;
    // At first `twin` is twice the arc's number, plus 1 at its head.
    edges_.assign(nodes + 1, [&](const auto& add) {
        for (int number = 0; const Arc arc : arcs) {
            add(arc.tail, {0, arc.head, number++, {}});
            add(arc.head, {0, arc.tail, number++, {}});
        }
    });
    const auto way_of = [](const Edge& edge) { return edge.twin % 2; };
    choosers_.clear();
    std::vector<std::uint8_t> is_beside_chooser(nodes + 1, 0);
    for (int node = 0; node < nodes; ++node) {
        const std::span<const Edge> own = edges_[node];
        if (is_beside_chooser[node] != 0 || own.size() < 2) continue;
        const auto is_opposite = [&](const Edge& edge) { return way_of(edge) != way_of(own[0]); };
        if (own[0].to != root_ || !std::all_of(own.begin() + 1, own.end(), is_opposite)) continue;
        choosers_.push_back({node, way_of(own[1])});
        for (const Edge& edge : own) is_beside_chooser[edge.to] = 1;
    }
    edges_of_.resize(arcs.size());
    for (int number = 0; const Edge& edge : edges_.all()) {
        auto& [forward, backward] = edges_of_[edge.twin / 2];
        (way_of(edge) == 0 ? forward : backward) = number++;
    }
    for (const auto& [forward, backward] : edges_of_) {
        edges_.all()[forward].twin = backward;
        edges_.all()[backward].twin = forward;
    }
}

void MinCostFlow::start() {
    nodes_.assign(root_ + 1, Node{});
}

// Away from the edge's node if `way` is 0, and else towards it.
void MinCostFlow::send(int edge, int way, int amount) {
    Edge& own = edges_.all()[edge];
    Edge& twin = edges_.all()[own.twin];
    const int signed_amount = way == 0 ? amount : -amount;
    own.room = {own.room[0] - signed_amount, own.room[1] + signed_amount};
    twin.room = {own.room[1], own.room[0]};
    nodes_[own.to].excess += signed_amount;
    nodes_[twin.to].excess -= signed_amount;
}

// The node takes its cheapest arcs, as many as pay and as its arc to the root allows, and gets the
// potential at which that is optimal. Otherwise each arc that pays would start full, and most would
// have to be emptied again one by one.
void MinCostFlow::choose_greedily(Chooser chooser) {
    const auto [node, way] = chooser;
    const int sign = 1 - 2 * way;
    const std::span<const Edge> own = edges_[node];
    const auto first = static_cast<int>(edges_.first(node));
    heap_.clear();
    std::int64_t paying = 0;
    for (int k = 1; k < std::ssize(own); ++k) {
        if (own[k].room[way] > 1) return;
        if (own[k].room[way] == 0) continue;
        heap_.emplace_back(sign * own[k].cost, first + k);
        paying += sign * own[k].cost < 0 ? 1 : 0;
    }
    const std::int64_t least = sign * nodes_[node].excess;
    const std::int64_t wanted = std::clamp(paying, least, least + own[0].room[1 - way]);
    if (wanted < 0 || wanted > std::ssize(heap_) || heap_.empty()) return;
    const auto last = heap_.begin() + std::max<std::int64_t>(wanted - 1, 0);
    if (wanted <= 1) {
        std::iter_swap(last, std::min_element(heap_.begin(), heap_.end()));
    } else {
        std::nth_element(heap_.begin(), last, heap_.end());
    }
    if (wanted != paying) nodes_[node].potential = -sign * last->first;
    for (std::int64_t k = 0; k < wanted; ++k) send(heap_[k].second, way, 1);
    send(first, 1 - way, static_cast<int>(wanted - least));
}

bool MinCostFlow::solve(Watch& watch) {
    watch.spend(costs::table_lookup * static_cast<double>(edges_.all().size()));
    for (const Chooser chooser : choosers_) choose_greedily(chooser);
    // From here on, no edge with room has a negative reduced cost.
    for (const auto& [forward, backward] : edges_of_) {
        const Edge& edge = edges_.all()[forward];
        const int tail = edges_.all()[backward].to;
        const double reduced = edge.cost + nodes_[tail].potential - nodes_[edge.to].potential;
        if (reduced < 0 && edge.room[0] > 0) send(forward, 0, edge.room[0]);
    }
    // An arc to the root that costs nothing needs no search.
    for (int node = 0; node < root_; ++node) {
        const Node& own = nodes_[node];
        if (own.excess == 0 || own.potential != 0) continue;
        const Edge& edge = edges_[node][0];
        const int way = own.excess > 0 ? 0 : 1;
        if (edge.to != root_ || edge.cost != 0) continue;
        const auto amount = std::min<std::int64_t>(std::abs(own.excess), edge.room[way]);
        send(static_cast<int>(edges_.first(node)), way, static_cast<int>(amount));
    }
    for (int node = 0; node < root_; ++node) {
        while (nodes_[node].excess != 0) {
            if (!augment(node, watch)) return false;
        }
    }
    return true;
}

// Dijkstra's search from an excess, or against the arcs from a deficit, to the nearest node that
// can even it out.
bool MinCostFlow::augment(int start, Watch& watch) {
    const int way = nodes_[start].excess > 0 ? 0 : 1;
    const double sign = 1 - 2 * way;
    int end = -1;
    double shortest = infinity;
    nodes_[start].distance = 0;
    reached_.assign(1, start);
    heap_.assign(1, {0.0, start});
    while (!heap_.empty() && heap_.front().first < shortest) {
        std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
        const auto [distance, node] = heap_.back();
        heap_.pop_back();
        if (distance > nodes_[node].distance) continue;
        const double potential = nodes_[node].potential;
        const std::span<const Edge> own = edges_[node];
        watch.spend(costs::grounding + costs::cell * static_cast<double>(own.size()));
        for (const Edge& edge : own) {
            if (edge.room[way] == 0) continue;
            Node& next = nodes_[edge.to];
            const double reduced = sign * (edge.cost + potential - next.potential);
            const double further = distance + std::max(reduced, 0.0);
            if (further >= std::min(next.distance, shortest)) continue;
            if (next.distance == infinity) reached_.push_back(edge.to);
            next.distance = further;
            next.via = static_cast<int>(&edge - edges_.all().data());
            if (edge.to == root_ || sign * static_cast<double>(next.excess) < 0) {
                end = edge.to;
                shortest = further;
                if (shortest == distance) break;
            } else {
                heap_.emplace_back(further, edge.to);
                std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
            }
        }
    }
    if (end < 0) return false;
    const auto before = [&](int node) {
        return edges_.all()[edges_.all()[nodes_[node].via].twin].to;
    };
    std::int64_t amount = std::abs(nodes_[start].excess);
    if (end != root_) amount = std::min(amount, std::abs(nodes_[end].excess));
    for (int node = end; node != start; node = before(node)) {
        amount = std::min<std::int64_t>(amount, edges_.all()[nodes_[node].via].room[way]);
    }
    for (int node = end; node != start; node = before(node)) {
        send(nodes_[node].via, way, static_cast<int>(amount));
    }
    for (const int node : reached_) {
        Node& own = nodes_[node];
        own.potential += sign * std::min(own.distance - shortest, 0.0);
        own.distance = infinity;
    }
    return true;
}

double MinCostFlow::magnitude() const {
    double sum = 0;
    for (const Node& node : nodes_) sum += std::abs(node.potential);
    return sum;
}

}  // namespace ccm
