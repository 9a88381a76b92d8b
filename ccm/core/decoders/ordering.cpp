// The half of `Buckets` that chooses the order, and works out each bucket's inputs and separator.
#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include "base/costs.hpp"
#include "base/hashing.hpp"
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
    std::size_t cells = 1;
    for (const int variable : scope) cells *= variables_[variable].size;
    tables_.push_back({scopes_.size(), scope.size(), cells, scores, beliefs});
    for (const int variable : scope) scopes_.push_back(variable);
}

std::span<const Buckets::Axis> Buckets::separator(int position) const {
    const Bucket& bucket = buckets_[position];
    return std::span(axes_).subspan(bucket.first, static_cast<std::size_t>(bucket.width));
}

double Buckets::plan(Watch& watch, double limit, int tries) {
    reading_ = costs::bucket * size();
    for (const Raw& table : tables_) reading_ += costs::cell * static_cast<double>(table.cells);
    order_.resize(variables_.size());
    // The first variable is then eliminated first, which reads a chain's tables row by row.
    std::iota(order_.rbegin(), order_.rend(), 0);
    // Index order is as good as any for a chain or a band, and needs no search.
    double least = plan_order(limit, watch);
    if (least <= 2 * reading_) return least;
    std::vector<int> best = order_;
    bool is_best_planned = true;
    const auto try_order = [&] {
        const double cost = plan_order(std::min(least, limit), watch);
        is_best_planned = cost < infinity;
        if (is_best_planned) std::tie(least, best) = std::tie(cost, order_);
    };
    const std::vector<std::vector<int>> graph = neighbours(watch);
    order_by_cardinality(graph);
    try_order();
    const double start = watch.spent();
    for (int round = 0; round < tries; ++round) {
        const double to_beat = std::min(least, limit);
        if (to_beat <= costs::worth_ordering + 10 * reading_) break;
        if (watch.spent() - start > std::min(to_beat, costs::most_ordering)) break;
        if (order_by_fill(graph, round, to_beat, watch)) try_order();
    }
    order_ = std::move(best);
    return is_best_planned || least == infinity ? least : plan_order(least, watch);
}

std::vector<std::vector<int>> Buckets::neighbours(Watch& watch) const {
    std::vector<std::vector<int>> neighbours(variables_.size());
    for (const Raw& table : tables_) {
        const auto scope = std::span(scopes_).subspan(table.first, table.arity);
        for (const int variable : scope) {
            neighbours[variable].insert(neighbours[variable].end(), scope.begin(), scope.end());
        }
        watch.spend(costs::bucket * static_cast<double>(table.arity));
    }
    std::vector<int> seen_by(variables_.size(), -1);
    for (int variable = 0; variable < size(); ++variable) {
        seen_by[variable] = variable;
        std::size_t kept = 0;
        for (const int other : neighbours[variable]) {
            if (std::exchange(seen_by[other], variable) == variable) continue;
            neighbours[variable][kept++] = other;
        }
        neighbours[variable].resize(kept);
    }
    return neighbours;
}

// Greedy minimum fill: the variable to eliminate next is the one that ties the fewest new pairs of
// its neighbours. Each round breaks ties in another way, which can change the cost a hundredfold.
// Gives false once the order costs more than the limit, or is too dear to find.
bool Buckets::order_by_fill(std::vector<std::vector<int>> neighbours, int round, double limit,
                            Watch& watch) {
    const double last_work = watch.spent() + std::min(limit / 2, 100 * costs::bucket * size());
    std::vector<std::size_t> marks(variables_.size(), 0);
    std::size_t mark = 0;
    // New pairs, the bucket's cells, what breaks a tie, and the variable.
    using Key = std::tuple<int, double, std::uint64_t, int>;
    std::vector<Key> keys(variables_.size());
    std::priority_queue<Key, std::vector<Key>, std::greater<>> waiting;
    const auto update = [&](int variable) {
        const std::vector<int>& own = neighbours[variable];
        keys[variable] = {0, 0, 0, -1};
        if (own.size() > costs::widest_separator) return;
        double cells = variables_[variable].size;
        ++mark;
        for (const int other : own) {
            marks[other] = mark;
            cells *= variables_[other].size;
        }
        if (costs::cell * cells > limit || cells > costs::most_message_cells) return;
        auto fill = static_cast<int>(own.size() * own.size() - own.size());
        for (const int other : own) {
            watch.spend(costs::cell * static_cast<double>(neighbours[other].size()));
            for (const int third : neighbours[other]) fill -= marks[third] == mark ? 1 : 0;
        }
        waiting.push(
            keys[variable] = {fill, cells, round == 0 ? 0 : mix(round, variable), variable});
    };
    for (int variable = 0; variable < size() && watch.spent() < last_work; ++variable) {
        update(variable);
    }
    order_.clear();
    for (double cost = 0; !waiting.empty() && cost <= limit && watch.spent() < last_work;) {
        const Key key = waiting.top();
        waiting.pop();
        const int variable = std::get<3>(key);
        if (keys[variable] != key) continue;
        keys[variable] = {0, 0, 0, -1};
        order_.push_back(variable);
        cost += costs::cell * std::get<1>(key);
        for (const int other : neighbours[variable]) {
            std::vector<int>& theirs = neighbours[other];
            watch.spend(costs::bucket + costs::cell * static_cast<double>(theirs.size()));
            std::erase(theirs, variable);
            marks[other] = ++mark;
            for (const int third : theirs) marks[third] = mark;
            for (const int third : neighbours[variable]) {
                if (marks[third] != mark) theirs.push_back(third);
            }
        }
        for (const int other : neighbours[variable]) update(other);
    }
    std::ranges::reverse(order_);
    return order_.size() == variables_.size();
}

// Maximum cardinality search: next is the variable with the most neighbours already placed, and
// among those the first one met. It adds no edge to a tree, or to any other chordal graph.
void Buckets::order_by_cardinality(const std::vector<std::vector<int>>& neighbours) {
    std::vector<int> placed_neighbours(variables_.size(), 0);  // -1 once it is placed itself
    std::vector<int> met(variables_.size(), 0);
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
                if (placed_neighbours[other] < 0) continue;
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
        // With the axes of all messages in one order, a block of one is mostly a run of another.
        std::ranges::sort(own_axes_, std::greater<>(), &Axis::position);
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
