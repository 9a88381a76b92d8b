#include "decoders/flow.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>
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
    const std::vector<int> slacks = find_slacks(*linear);
    const auto is_count = [&](std::size_t k) { return rows[k].is_count || slacks[k] >= 0; };
    std::size_t counts = 0;
    for (std::size_t k = 0; k < rows.size(); ++k) counts += is_count(k) ? 1 : 0;
    const std::size_t added = counts + linear->soft_rows().size();
    if (added == 0 || rows.size() - counts > component().most_left_out()) return false;
    items_.clear();
    slacks_.clear();
    for (std::size_t k = 0; k < rows.size(); ++k) {
        if (is_count(k)) add_row(*linear, rows[k], slacks[k]);
    }
    soft_rows_.clear();
    for (const LinearRows::SoftRow& row : linear->soft_rows()) add_soft_row(*linear, row);
    items_.finish(component(), watch);
    if (!take_rows(static_cast<int>(added), watch)) return false;
    std::erase_if(soft_rows_, [&](const SoftRow& own) { return is_taken_[own.row] == 0; });
    std::erase_if(slacks_, [&](const SlackRow& own) { return is_taken_[own.row] == 0; });
    std::vector<std::uint8_t> is_taken;
    is_taken.reserve(rows.size());
    for (std::size_t k = 0, own = 0; k < rows.size(); ++k) {
        is_taken.push_back(is_count(k) ? is_taken_[own++] : 0);
    }
    linear->leave_out(is_taken, plan_.tables_left, plan_.factors_left);
    std::unordered_set<const Factor*> soft;
    for (const SoftRow& own : soft_rows_) soft.insert(own.factor);
    std::erase_if(plan_.factors_left, [&](const Factor* factor) { return soft.contains(factor); });
    if (plan_.left_out() > component().most_left_out()) return false;
    connect();
    plan_.cost = 3 * costs::entry * static_cast<double>(ends_.size());
    plan_.is_final = true;
    return true;
}

// For each row, a variable that no other row has, and without which it is a count; or else -1.
std::vector<int> Flow::find_slacks(LinearRows& linear) const {
    const std::span<const LinearRows::Row> rows = linear.rows();
    std::vector<int> slacks(rows.size(), -1);
    if (std::ranges::all_of(rows, &LinearRows::Row::is_count)) return slacks;
    std::vector<int> uses(component().variables.size(), 0);
    for (const LinearRows::Row& row : rows) {
        for (const auto& entry : linear.entries(row)) ++uses[component().place[entry.variable]];
    }
    const auto is_wide = [&](const auto& entry) { return linear.weights(entry).most > 1; };
    for (std::size_t k = 0; k < rows.size(); ++k) {
        const std::span<const LinearRows::Entry> entries = linear.entries(rows[k]);
        if (rows[k].is_count || std::ranges::count_if(entries, is_wide) != 1) continue;
        const LinearRows::Entry& entry = *std::ranges::find_if(entries, is_wide);
        // With gaps between its weights, its score would seldom be concave.
        const bool is_dense = linear.weights(entry).most < std::ssize(linear.weights(entry).of);
        if (is_dense && uses[component().place[entry.variable]] == 1) slacks[k] = entry.variable;
    }
    return slacks;
}

// A literal or its negation, whichever has fewer options, so that a rule gives the same items
// however it is turned. Gives the number of negations.
std::int64_t Flow::add_literals(LinearRows& linear, std::span<const LinearRows::Entry> entries,
                                int slack) {
    std::int64_t negations = 0;
    for (const LinearRows::Entry& entry : entries) {
        if (entry.variable == slack) continue;
        const Weights& own = linear.weights(entry);
        const bool is_negated = 2 * own.support.size() + (own.of[0] != 0 ? 1 : 0) > own.of.size();
        items_.add(
            {entry.variable, is_negated ? -1 : 1, linear.weights(entry, is_negated).support});
        negations += is_negated ? 1 : 0;
    }
    return negations;
}

void Flow::add_soft_row(LinearRows& linear, const LinearRows::SoftRow& row) {
    const auto least = static_cast<int>(-add_literals(linear, row.entries, -1));
    const auto size = static_cast<int>(row.entries.size());
    const auto low = static_cast<int>(std::clamp<std::int64_t>(row.low, 0, size));
    const auto high = static_cast<int>(std::clamp<std::int64_t>(row.high, 0, size));
    soft_rows_.push_back({row.factor,
                          static_cast<int>(items_.bounds.size()),
                          least,
                          {{{low, row.slope}, {high - low, 0}, {size - high, -row.slope}}}});
    items_.close_row({least, least});
}

void Flow::add_row(LinearRows& linear, const LinearRows::Row& row, int slack) {
    const std::span<const LinearRows::Entry> entries = linear.entries(row);
    const std::int64_t negations = add_literals(linear, entries, slack);
    Items::Bounds bounds{row.low - negations, row.high - negations};
    if (slack >= 0) {
        const Weights* of_slack =
            &linear.weights(*std::ranges::find(entries, slack, &LinearRows::Entry::variable));
        const std::int64_t first = std::max<std::int64_t>(row.low - of_slack->most, 0) - negations;
        const std::int64_t last = std::min(row.high, row.most - of_slack->most) - negations;
        slacks_.push_back({Slack(slack, of_slack->of, bounds.low, bounds.high,
                                 static_cast<int>(first), static_cast<int>(last)),
                           static_cast<int>(items_.bounds.size())});
        bounds = {0, 0};
    }
    items_.close_row(bounds);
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
    for (SlackRow& own : slacks_) {
        own.first_arc = static_cast<int>(arcs.size());
        const MinCostFlow::Arc sum = arcs[own.row];
        arcs.insert(arcs.end(), own.slack.last - own.slack.first, sum);
    }
    for (SoftRow& own : soft_rows_) {
        own.first_arc = static_cast<int>(arcs.size());
        const MinCostFlow::Arc sum = arcs[own.row];
        arcs.insert(arcs.end(), own.pieces.size(), sum);
    }
    network_.connect(rows, arcs);
}

bool Flow::price(SlackRow& own, Watch& watch) {
    Slack& slack = own.slack;
    const std::span<const double> scores = component().unary_of(slack.variable);
    const int arcs = slack.last - slack.first;
    watch.spend(costs::cell * static_cast<double>(scores.size()) * (1 + arcs));
    if (!slack.price(scores)) return false;
    items_.bounds[own.row] = {slack.least, slack.least};
    slack.pieces.resize(arcs, {0, 0});
    for (int arc = own.first_arc; const auto [length, slope] : slack.pieces) {
        network_.set(arc++, 0, length, -slope);
    }
    return true;
}

// Gives the objective.
double Flow::write_slacks(std::span<int> choice) const {
    for (const SlackRow& own : slacks_) {
        int total = 0;
        for (const auto [item, sign] : items_.rows[own.row]) total += sign * is_on_[item];
        choice[own.slack.variable] = own.slack.option(total);
    }
    double objective = 0;
    for (const int variable : component().variables) {
        objective += component().unary_of(variable)[choice[variable]];
    }
    return objective;
}

std::optional<double> Flow::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    network_.start();
    for (SlackRow& own : slacks_) {
        if (!price(own, watch)) return std::nullopt;
    }
    for (const SoftRow& own : soft_rows_) {
        for (int arc = own.first_arc; const auto [length, slope] : own.pieces)
            network_.set(arc++, 0, length, -slope);
    }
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
    double objective = items_.write(is_on_, component(), choice);
    if (!slacks_.empty()) objective = write_slacks(choice);
    for (const SoftRow& own : soft_rows_) objective += own.factor->score(domains(), choice);
    if (std::isfinite(objective) && objective < -largest_cost / 2) return std::nullopt;
    return is_precise(objective, network_.magnitude()) ? std::optional(objective) : std::nullopt;
}

}  // namespace ccm
