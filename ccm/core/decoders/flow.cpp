#include "decoders/flow.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// Scores may be as low as the lowest float, and the lengths of paths must not overflow.
constexpr double largest_cost = 1e200;

}  // namespace

bool Flow::prepare(Query query, Watch& watch) {
    LinearRows* linear = query == Query::best ? component().linear_rows(watch) : nullptr;
    if (linear == nullptr) return false;
    const std::span<const LinearRows::Row> rows = linear->rows();
    const auto counts = std::ranges::count_if(rows, &LinearRows::Row::is_count);
    if (counts == 0 || rows.size() - counts > component().most_left_out()) return false;
    items_.clear();
    for (const LinearRows::Row& row : rows) {
        if (row.is_count) add_row(*linear, row);
    }
    items_.finish(component(), watch);
    if (!take_rows(static_cast<int>(counts), watch)) return false;
    std::vector<std::uint8_t> is_taken;
    is_taken.reserve(rows.size());
    for (int own = 0; const LinearRows::Row& row : rows) {
        is_taken.push_back(row.is_count ? is_taken_[own++] : 0);
    }
    linear->leave_out(is_taken, plan_.tables_left, plan_.factors_left);
    if (plan_.left_out() > component().most_left_out()) return false;
    connect();
    plan_.cost = 3 * costs::entry * static_cast<double>(ends_.size());
    plan_.is_final = true;
    return true;
}

// A literal or its negation, whichever has fewer options, so that a rule gives the same items
// however it is turned.
void Flow::add_row(LinearRows& linear, const LinearRows::Row& row) {
    std::int64_t negations = 0;
    for (const LinearRows::Entry& entry : linear.entries(row)) {
        const Weights& own = linear.weights(entry);
        const bool is_negated = 2 * own.support.size() + (own.of[0] != 0 ? 1 : 0) > own.of.size();
        items_.add(
            {entry.variable, is_negated ? -1 : 1, linear.weights(entry, is_negated).support});
        negations += is_negated ? 1 : 0;
    }
    items_.close_row({row.low - negations, row.high - negations});
}

bool Flow::take_rows(int added, Watch& watch) {
    const int rows = items_.rows.size();
    bool may_nest = false;
    for (int item = 0; item < items_.size(); ++item) may_nest |= items_.columns[item].size() > 2;
    // The variables' own rows come first, as none of them may be left out.
    std::vector<int> order(rows);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + added, order.end());
    if (may_nest) {
        std::sort(order.end() - added, order.end(), [&](int a, int b) {
            return std::pair(items_.rows[a].size(), a) < std::pair(items_.rows[b].size(), b);
        });
        tops_.assign(items_.size(), {});
        shared_.assign(rows, 0);
        nested_.assign(items_.size(), -1);
    }
    is_taken_.assign(rows, 0);
    ends_.assign(rows + items_.size(), {});
    wanted_.assign(rows, 0);
    signs_.reset(rows);
    std::size_t left_out = 0;
    for (const int row : order) {
        watch.spend(costs::entry * static_cast<double>(items_.rows[row].size()));
        is_taken_[row] = take(row, may_nest) ? 1 : 0;
        if (is_taken_[row] == 0 && ++left_out > component().most_left_out()) return false;
    }
    return true;
}

// Finds rows that lie inside this one and share no item with each other, the earliest first.
void Flow::find_nested(int row) {
    std::vector<int> others;
    for (const auto [item, sign] : items_.rows[row]) {
        nested_[item] = -1;
        for (const Items::Cell top : std::span(tops_[item].rows).first(tops_[item].size)) {
            if (shared_[top.at] == 0) others.push_back(top.at);
            shared_[top.at] += sign * top.sign;
        }
    }
    std::sort(others.begin(), others.end());
    for (const int other : others) {
        const int shared = std::exchange(shared_[other], 0);
        const std::span<const Items::Cell> items = items_.rows[other];
        const auto is_free = [&](Items::Cell item) { return nested_[item.at] < 0; };
        if (std::abs(shared) != std::ssize(items) || !std::ranges::all_of(items, is_free)) continue;
        for (const Items::Cell item : items) {
            nested_[item.at] = tops_[item.at].rows[0].at == other ? 0 : 1;
        }
        arcs_.push_back({other, shared > 0 ? 1 : -1});
    }
}

bool Flow::take(int row, bool may_nest) {
    arcs_.clear();
    if (may_nest) find_nested(row);
    for (const auto [item, sign] : items_.rows[row]) {
        if (may_nest && nested_[item] >= 0) continue;
        if (ends_[arc_of(item)].size == 2) return false;
        arcs_.push_back({arc_of(item), sign});
    }
    // An arc's two ends must come to have opposite signs.
    bool agrees = true;
    for (const auto [arc, sign] : arcs_) {
        if (ends_[arc].size == 0) continue;
        const Items::Cell other = ends_[arc].rows[0];
        const SignedSets::Root root = signs_.find(other.at);
        const int product = -sign * other.sign * root.sign;
        agrees = agrees && wanted_[root.member] != -product;
        wanted_[root.member] = product;
    }
    for (const auto [arc, sign] : arcs_) {
        if (ends_[arc].size > 0) wanted_[signs_.find(ends_[arc].rows[0].at).member] = 0;
    }
    if (!agrees) return false;
    for (const auto [arc, sign] : arcs_) {
        Ends& ends = ends_[arc];
        if (ends.size > 0) signs_.join(row, ends.rows[0].at, -sign * ends.rows[0].sign);
        ends.rows[ends.size++] = {row, sign};
    }
    ends_[row] = {.rows = {{{row, -1}}}, .size = 1};
    for (const auto [item, sign] : may_nest ? items_.rows[row] : std::span<Items::Cell>()) {
        Ends& tops = tops_[item];
        tops.rows[nested_[item] >= 0 ? nested_[item] : tops.size++] = {row, sign};
    }
    return true;
}

void Flow::connect() {
    // The variables' own rows become the first nodes, which the network prefers as choosers.
    const int rows = items_.rows.size();
    const auto node_of = [&](int row) { return rows - 1 - row; };
    std::vector<MinCostFlow::Arc> arcs;
    arcs.reserve(ends_.size());
    for (const Ends& ends : ends_) {
        MinCostFlow::Arc& arc = arcs.emplace_back(MinCostFlow::Arc{rows, rows});
        for (const auto [row, sign] : std::span(ends.rows).first(ends.size)) {
            (sign * signs_.find(row).sign > 0 ? arc.tail : arc.head) = node_of(row);
        }
    }
    network_.connect(rows, arcs);
}

std::optional<double> Flow::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    network_.start();
    for (int row = 0; const auto [low, high] : items_.bounds) {
        network_.set(row++, static_cast<int>(low), static_cast<int>(high), 0);
    }
    is_on_.resize(items_.size());
    for (int item = 0; item < items_.size(); ++item) {
        const auto [on, off] = items_.scores(item, component().unary);
        if (on == -infinity && off == -infinity) return -infinity;
        const int low = off == -infinity ? 1 : 0;
        const int high = on == -infinity ? 0 : 1;
        const double cost = low == high ? 0 : std::clamp(off - on, -largest_cost, largest_cost);
        network_.set(arc_of(item), low, high, cost);
        is_on_[item] = static_cast<std::uint8_t>(low);
    }
    if (!network_.solve(watch)) return -infinity;
    for (int item = 0; item < items_.size(); ++item) is_on_[item] += network_.flow(arc_of(item));
    const double objective = items_.write(is_on_, component(), choice);
    if (std::isfinite(objective) && objective < -largest_cost / 2) return std::nullopt;
    return is_precise(objective, network_.magnitude()) ? std::optional(objective) : std::nullopt;
}

}  // namespace ccm
