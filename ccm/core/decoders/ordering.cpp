// The half of `Buckets` that chooses the order, and works out each bucket's inputs and separator.
#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include "base/costs.hpp"
#include "decoders/buckets.hpp"

namespace ccm {

void Buckets::clear() {
    variables_.clear();
    tables_.clear();
    scopes_.clear();
}

int Buckets::add_variable(int size, const double* unary) {
    variables_.push_back({size, unary, nullptr});
    return this->size() - 1;
}

void Buckets::add_table(std::span<const int> scope, const double* scores, double* beliefs) {
    tables_.push_back({scopes_.size(), scope.size(), scores, beliefs});
    for (const int variable : scope) scopes_.push_back(variable);
}

std::span<const Buckets::Axis> Buckets::separator(int position) const {
    const Bucket& bucket = buckets_[position];
    return std::span(axes_).subspan(bucket.first, static_cast<std::size_t>(bucket.width));
}

double Buckets::plan(Watch& watch) {
    double reading = costs::bucket * size();
    for (const Raw& table : tables_) {
        double cells = 1;
        for (std::size_t k = 0; k < table.arity; ++k) {
            cells *= variables_[scopes_[table.first + k]].size;
        }
        reading += costs::cell * cells;
    }
    const auto plan_index_order = [&] {
        order_.resize(variables_.size());
        // The first variable is then eliminated first, which reads a chain's tables row by row.
        std::iota(order_.rbegin(), order_.rend(), 0);
        return plan_order(costs::most_elimination, watch);
    };
    // Index order is as good as any for a chain or a band, and needs no search.
    const double in_index_order = plan_index_order();
    if (in_index_order <= 2 * reading) return in_index_order;
    order_by_cardinality(watch);
    const double cost = plan_order(std::min(in_index_order, costs::most_elimination), watch);
    return cost < infinity || in_index_order == infinity ? cost : plan_index_order();
}

// Maximum cardinality search: next is the variable with the most neighbours already placed, and
// among those the first one met. It adds no edge to a tree, or to any other chordal graph.
void Buckets::order_by_cardinality(Watch& watch) {
    std::vector<std::vector<int>> neighbours(variables_.size());
    for (const Raw& table : tables_) {
        const auto scope = std::span(scopes_).subspan(table.first, table.arity);
        for (const int variable : scope) {
            neighbours[variable].insert(neighbours[variable].end(), scope.begin(), scope.end());
        }
        watch.spend(costs::bucket * static_cast<double>(table.arity));
    }
    std::vector<int> placed_neighbours(variables_.size(), 0);  // -1 once it is placed itself
    std::vector<int> met(variables_.size(), 0);
    std::vector<int> counted_for(variables_.size(), -1);
    std::priority_queue<std::tuple<int, int, int>> waiting;
    int clock = 0;
    order_.clear();
    for (int seed = 0; seed < size(); ++seed) {
        for (waiting.emplace(0, 0, seed); !waiting.empty();) {
            const int variable = std::get<2>(waiting.top());
            waiting.pop();
            if (placed_neighbours[variable] < 0) continue;
            placed_neighbours[variable] = -1;
            order_.push_back(variable);
            for (const int other : neighbours[variable]) {
                if (placed_neighbours[other] < 0 || counted_for[other] == variable) continue;
                counted_for[other] = variable;
                if (placed_neighbours[other]++ == 0) met[other] = --clock;
                waiting.emplace(placed_neighbours[other], met[other], other);
            }
        }
    }
}

// Puts a table over `own_axes_` into the bucket of the last one.
int Buckets::link(const double* scores, double* beliefs, bool is_message) {
    int last = 0;
    for (const Axis axis : own_axes_) last = std::max(last, axis.position);
    const std::size_t first = axes_.size();
    std::size_t step = 0;
    for (const Axis axis : own_axes_) {
        if (axis.position == last) {
            step += axis.stride;
        } else {
            axes_.push_back(axis);
        }
    }
    Input& input = inputs_.emplace_back();
    input.scores = scores;
    input.beliefs = beliefs;
    input.step = step;
    input.first = first;
    input.axes = static_cast<int>(axes_.size() - first);
    input.is_message = is_message;
    int& head = input.axes == 0 ? buckets_[last].unary_inputs : buckets_[last].joint_inputs;
    input.next = std::exchange(head, static_cast<int>(inputs_.size()) - 1);
    return head;
}

double Buckets::plan_order(double limit, Watch& watch) {
    watch.spend(costs::bucket * static_cast<double>(variables_.size() + tables_.size()));
    is_allocated_ = false;
    inputs_.clear();
    axes_.clear();
    position_.resize(variables_.size());
    buckets_.assign(variables_.size(), {});
    for (int position = 0; position < size(); ++position) {
        position_[order_[position]] = position;
        buckets_[position].size = variables_[order_[position]].size;
    }
    for (const Raw& table : tables_) {
        own_axes_.clear();
        std::uint32_t stride = 1;
        for (std::size_t k = table.arity; k-- > 0;) {
            const int variable = scopes_[table.first + k];
            own_axes_.push_back({position_[variable], stride});
            stride *= variables_[variable].size;
        }
        link(table.scores, table.beliefs, false);
    }
    double cost = 0;
    double message_cells = 0;
    for (int position = size() - 1; position >= 0; --position) {
        Bucket& bucket = buckets_[position];
        own_axes_.clear();
        double cells = 1;
        int inputs = 0;
        for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next, ++inputs) {
            for (const Axis axis : axes_of(inputs_[k])) {
                const auto is_it = [&](Axis known) { return known.position == axis.position; };
                if (std::any_of(own_axes_.begin(), own_axes_.end(), is_it)) continue;
                if (own_axes_.size() == costs::widest_separator) return infinity;
                own_axes_.push_back(axis);
                cells *= buckets_[axis.position].size;
            }
        }
        cost += costs::bucket + costs::cell * cells * bucket.size * inputs;
        message_cells += cells;
        if (cost > limit || message_cells > costs::most_message_cells) return infinity;
        for (std::size_t k = own_axes_.size(); k-- > 0;) {
            own_axes_[k] = {own_axes_[k].position, static_cast<std::uint32_t>(bucket.cells)};
            bucket.cells *= buckets_[own_axes_[k].position].size;
        }
        bucket.first = axes_.size();
        bucket.width = static_cast<int>(own_axes_.size());
        for (const Axis axis : own_axes_) axes_.push_back(axis);
        if (bucket.width > 0) bucket.message = link(nullptr, nullptr, true);
    }
    return cost;
}

}  // namespace ccm
