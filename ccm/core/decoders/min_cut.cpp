#include "decoders/min_cut.hpp"

#include <algorithm>
#include <cmath>

#include "base/costs.hpp"

namespace ccm {

bool MinCut::prepare(Query query, Watch& watch) {
    const Component& own = component();
    const auto is_binary = [&](int variable) { return domains().size[variable] == 2; };
    const auto is_rule = [](const Table* table) { return table->is_rule; };
    if (query != Query::best || own.tables.empty() || own.factors.size() > own.most_left_out() ||
        !std::all_of(own.variables.begin(), own.variables.end(), is_binary)) {
        return false;
    }
    // Elimination takes a chain or a tree of scores in one pass, where flow may go to and fro.
    if (own.tables.size() < own.variables.size() && !std::ranges::all_of(own.tables, is_rule)) {
        return false;
    }
    watch.spend(3 * costs::entry * static_cast<double>(own.tables.size()));
    plan_.factors_left = own.factors;
    taken_.clear();
    signs_.reset(own.variables.size());
    for (const Table* table : own.tables) {
        const Scope& scope = table->scope;
        bool fits = scope.arity == 2 && scope[0] != scope[1];
        if (fits) {
            const double agree = table->scores[0] + table->scores[3];
            const double differ = table->scores[1] + table->scores[2];
            fits = agree == differ ? agree > -infinity
                                   : signs_.join(own.place[scope[0]], own.place[scope[1]],
                                                 agree > differ ? 1 : -1);
        }
        (fits ? taken_ : plan_.tables_left).push_back(table);
        if (plan_.left_out() > own.most_left_out()) return false;
    }
    connect();
    plan_.cost = 2 * costs::entry * static_cast<double>(own.variables.size() + taken_.size());
    plan_.is_final = true;
    return true;
}

void MinCut::connect() {
    const Component& own = component();
    const std::size_t nodes = own.variables.size();
    on_.resize(nodes);
    for (int node = 0; std::uint8_t& option : on_) option = signs_.find(node++).sign > 0 ? 1 : 0;
    // At first `twin` is twice the table's number, plus 1 at its second variable.
    edges_.assign(nodes, [&](const auto& add) {
        for (int number = 0; const Table* table : taken_) {
            add(own.place[table->scope[0]], {own.place[table->scope[1]], number++});
            add(own.place[table->scope[1]], {own.place[table->scope[0]], number++});
        }
    });
    std::vector<int> edge_of(edges_.all().size());
    for (int number = 0; const Edge& edge : edges_.all()) edge_of[edge.twin] = number++;
    for (Edge& edge : edges_.all()) edge.twin = edge_of[edge.twin ^ 1];
    capacities_.resize(edge_of.size());
    shifts_.assign(nodes, 0.0);
    magnitude_ = 0;
    for (std::size_t number = 0; const Table* table : taken_) {
        const int a = own.place[table->scope[0]];
        const int b = own.place[table->scope[1]];
        const auto score = [&](bool is_a_on, bool is_b_on) {
            return table
                ->scores[2 * (is_a_on ? on_[a] : 1 - on_[a]) + (is_b_on ? on_[b] : 1 - on_[b])];
        };
        // Node a gains the difference on the diagonal. A negative capacity moves to the nodes too.
        const double diagonal = score(true, true) - score(false, false);
        const double forward = score(true, true) - score(true, false);
        const double backward = score(false, false) - score(false, true);
        const double moved = std::min(forward, 0.0) - std::min(backward, 0.0);
        capacities_[edge_of[number++]] = std::max(forward - moved, 0.0);
        capacities_[edge_of[number++]] = std::max(backward + moved, 0.0);
        shifts_[a] += diagonal - moved;
        shifts_[b] += moved;
        magnitude_ += std::abs(diagonal) + std::abs(moved);
    }
}

// Each label becomes the distance to a deficit, or the number of nodes if there is no way to one.
void MinCut::relabel_all() {
    const int nodes = edges_.size();
    next_.clear();
    for (int node = 0; node < nodes; ++node) {
        labels_[node] = excess_[node] < 0 ? 0 : nodes;
        if (excess_[node] < 0) next_.push_back(node);
    }
    for (std::size_t k = 0; k < next_.size(); ++k) {
        const int node = next_[k];
        for (const Edge edge : edges_[node]) {
            if (labels_[edge.to] < nodes || room_[edge.twin] == 0) continue;
            labels_[edge.to] = labels_[node] + 1;
            next_.push_back(edge.to);
        }
    }
}

// Pushes the node's excess downhill, and raises the node if some is left. Gives the work.
double MinCut::discharge(int node) {
    const std::span<const Edge> own = edges_[node];
    double* room = room_.data() + edges_.first(node);
    int lowest = edges_.size();
    for (std::size_t k = 0; k < own.size(); ++k) {
        if (room[k] == 0) continue;
        const int other = own[k].to;
        if (labels_[other] >= labels_[node]) {
            lowest = std::min(lowest, labels_[other] + 1);
            continue;
        }
        const double amount = std::min(excess_[node], room[k]);
        room[k] -= amount;
        room_[own[k].twin] += amount;
        if (excess_[other] <= 0 && excess_[other] + amount > 0) next_.push_back(other);
        excess_[other] += amount;
        excess_[node] -= amount;
        if (excess_[node] == 0) return static_cast<double>(k + 1);
    }
    labels_[node] = lowest;
    next_.push_back(node);
    return static_cast<double>(own.size() + 1);
}

void MinCut::push_and_relabel(Watch& watch) {
    const int nodes = edges_.size();
    const auto size = static_cast<double>(nodes + room_.size());
    labels_.assign(nodes, 0);
    active_.clear();
    for (int node = 0; node < nodes; ++node) {
        if (excess_[node] > 0) active_.push_back(node);
        labels_[node] = excess_[node] < 0 ? 0 : 1;
    }
    for (double work = 0; !active_.empty();) {
        // Excess that has nowhere to go would climb one label at a time.
        if (work > size / 4) {
            watch.spend(costs::table_lookup * size);
            relabel_all();
            work = 0;
        }
        next_.clear();
        for (const int node : active_) {
            if (labels_[node] >= nodes) continue;
            const double own = discharge(node);
            watch.spend(costs::table_lookup * own);
            work += own;
        }
        std::swap(active_, next_);
    }
}

std::optional<double> MinCut::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    const Component& own = component();
    const int nodes = edges_.size();
    watch.spend(plan_.cost / 2);
    room_ = capacities_;
    excess_.resize(nodes);
    bool is_any_forced = false;
    for (int node = 0; node < nodes; ++node) {
        const std::span<const double> scores = own.unary_of(own.variables[node]);
        if (scores[0] == -infinity && scores[1] == -infinity) return -infinity;
        excess_[node] = scores[on_[node]] - scores[1 - on_[node]] + shifts_[node];
        is_any_forced = is_any_forced || excess_[node] == infinity;
    }
    if (is_any_forced) {
        // More than all finite deficits and edges can take is as good as infinite.
        double plenty = 1;
        for (const double excess : excess_)
            plenty -= excess > -infinity ? std::min(excess, 0.0) : 0;
        for (const double capacity : capacities_) plenty += capacity < infinity ? capacity : 0;
        std::replace(excess_.begin(), excess_.end(), infinity, plenty);
    }
    double magnitude = magnitude_;
    for (const double excess : excess_) magnitude += std::max(excess, 0.0);
    push_and_relabel(watch);

    // On are the nodes that the excess left over can reach.
    for (int node = 0; node < nodes; ++node) {
        labels_[node] = excess_[node] > 0 ? 1 : 0;
        if (labels_[node] != 0) active_.push_back(node);
    }
    for (std::size_t k = 0; k < active_.size(); ++k) {
        const double* room = room_.data() + edges_.first(active_[k]);
        for (const Edge edge : edges_[active_[k]]) {
            if (*room++ == 0 || labels_[edge.to] != 0) continue;
            labels_[edge.to] = 1;
            active_.push_back(edge.to);
        }
    }
    double objective = 0;
    for (int node = 0; const int variable : own.variables) {
        choice[variable] = labels_[node] != 0 ? on_[node] : 1 - on_[node];
        objective += own.unary_of(variable)[choice[variable]];
        ++node;
    }
    for (const Table* table : taken_) {
        objective += table->scores[2 * choice[table->scope[0]] + choice[table->scope[1]]];
    }
    // Where rounding has hidden a requirement, -inf proves nothing.
    const bool is_proved = is_precise(objective > -infinity ? objective : 0, magnitude);
    return is_proved ? std::optional(objective) : std::nullopt;
}

}  // namespace ccm
