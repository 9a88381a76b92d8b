#include "decoders/intervals.hpp"

#include <algorithm>
#include <utility>

#include "base/costs.hpp"

namespace ccm {

bool Intervals::prepare(Query query, Watch& watch) {
    LinearRows* linear = takes_unary(query) ? component().linear_rows(watch) : nullptr;
    if (linear == nullptr) return false;
    const auto is_exclusive = [](const LinearRows::Row& row) {
        return row.is_count && (row.high == 1 || row.most - row.low == 1);
    };
    const std::span<const LinearRows::Row> rows = linear->rows();
    const auto exclusive = std::count_if(rows.begin(), rows.end(), is_exclusive);
    if (exclusive == 0 || rows.size() - exclusive > component().most_left_out()) return false;
    items_.clear();
    for (const LinearRows::Row& row : rows) {
        if (!is_exclusive(row)) continue;
        const bool is_negated = row.high != 1;
        for (const LinearRows::Entry& entry : linear->entries(row)) {
            items_.add({entry.variable, 1, linear->weights(entry, is_negated).support});
        }
        items_.close_row({is_negated ? row.most - row.high : row.low, 1});
    }
    items_.finish(component(), watch);
    if (!order_rows(static_cast<int>(exclusive), watch)) return false;
    required_.assign(items_.size(), 0);
    for (const int row : order_) {
        for (const Items::Cell cell : items_.rows[row]) {
            required_[cell.at] += static_cast<int>(items_.bounds[row].low);
        }
    }
    std::vector<std::uint8_t> is_taken;
    is_taken.reserve(rows.size());
    for (int own = 0; const LinearRows::Row& row : rows) {
        is_taken.push_back(is_exclusive(row) ? is_taken_[own++] : 0);
    }
    linear->leave_out(is_taken, plan_.tables_left, plan_.factors_left);
    plan_.cost = costs::entry * items_.size() + static_cast<double>(items_.rows.all().size());
    plan_.is_final = true;
    return plan_.left_out() <= component().most_left_out();
}

// Whether one earlier row has all that this one shares with the earlier rows. If any does, so does
// the last one to bring in such an item.
bool Intervals::has_parent(int row) const {
    int last = -1;
    for (const Items::Cell cell : items_.rows[row]) last = std::max(last, top_[cell.at]);
    return std::ranges::all_of(items_.rows[row], [&](Items::Cell cell) {
        return top_[cell.at] < 0 || std::ranges::binary_search(items_.columns[cell.at],
                                                               order_[last], {}, &Items::Cell::at);
    });
}

// Next comes the row that shares most items with those before it.
bool Intervals::order_rows(int added, Watch& watch) {
    const int rows = items_.rows.size();
    is_taken_.assign(rows, 0);
    order_.clear();
    top_.assign(items_.size(), -1);
    std::vector<int> shared(rows, 0);  // -1 once a row is dealt with
    std::vector<std::vector<int>> by_shared(1);
    for (int row = rows - 1; row >= 0; --row) by_shared[0].push_back(row);
    std::size_t left_out = 0;
    for (int most = 0; most >= 0;) {
        if (by_shared[most].empty()) {
            --most;
            continue;
        }
        const int row = by_shared[most].back();
        by_shared[most].pop_back();
        if (shared[row] != most) continue;
        shared[row] = -1;
        watch.spend(costs::entry * static_cast<double>(items_.rows[row].size()));
        if (!has_parent(row)) {
            if (row >= added || ++left_out > component().most_left_out()) return false;
            continue;
        }
        for (const Items::Cell item : items_.rows[row]) {
            if (top_[item.at] >= 0) continue;
            top_[item.at] = static_cast<int>(order_.size());
            for (const Items::Cell other : items_.columns[item.at]) {
                if (shared[other.at] < 0) continue;
                most = std::max(most, ++shared[other.at]);
                if (most == std::ssize(by_shared)) by_shared.emplace_back();
                by_shared[shared[other.at]].push_back(other.at);
            }
        }
        order_.push_back(row);
        is_taken_[row] = 1;
    }
    return true;
}

std::optional<double> Intervals::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    watch.spend(plan_.cost);
    // Only items that gain anything can win a row. They queue by their first row, the last first.
    contenders_.clear();
    is_on_.assign(items_.size(), 0);
    for (int item = 0; item < items_.size(); ++item) {
        const auto [on, off] = items_.scores(item, component().unary);
        if (on == -infinity || (on <= off && required_[item] == 0)) continue;
        is_on_[item] = top_[item] < 0 ? 1 : 0;
        if (top_[item] < 0) continue;
        contenders_.push_back({top_[item], item, Gain::of(on, off) + Gain{required_[item], 0}});
    }
    std::sort(contenders_.begin(), contenders_.end(), [](const Contender& a, const Contender& b) {
        return a.top != b.top ? a.top > b.top : a.item < b.item;
    });
    // A row's price is the most that one of its own items gains after paying for its other rows.
    prices_.assign(items_.rows.size(), Gain{});
    winners_.assign(order_.size(), -1);
    double magnitude = 0;
    for (const auto& [top, item, gain] : contenders_) {
        Gain rest = gain;
        for (const Items::Cell cell : items_.columns[item]) {
            if (cell.at != order_[top]) rest = rest - prices_[cell.at];
        }
        if (!(rest > prices_[order_[top]])) continue;
        prices_[order_[top]] = rest;
        winners_[top] = item;
    }
    is_full_.assign(items_.rows.size(), 0);
    for (std::size_t place = 0; const int row : order_) {
        const int item = winners_[place++];
        magnitude += std::abs(prices_[row].score);
        if (is_full_[row] != 0 || item < 0) continue;
        is_on_[item] = 1;
        for (const Items::Cell cell : items_.columns[item]) is_full_[cell.at] = 1;
    }
    for (const int row : order_) {
        if (is_full_[row] < items_.bounds[row].low) return -infinity;
    }
    const double objective = items_.write(is_on_, component(), choice);
    return is_precise(objective, magnitude) ? std::optional(objective) : std::nullopt;
}

// The same two passes with sums. A row's own items are summed out together, which divides the odds
// of those that it shares with its parent.
double Intervals::marginals(std::span<double> options, Watch& watch) {
    watch.spend(costs::table_lookup * plan_.cost);
    std::vector<Mass> odds;
    std::optional<Mass> whole = items_.weigh(component(), odds);
    if (!whole) return std::nan("");
    std::vector<Mass> sums(order_.size());
    for (int place = static_cast<int>(order_.size()); place-- > 0;) {
        const std::span<const Items::Cell> row = std::as_const(items_).rows[order_[place]];
        Mass& sum = sums[place] = Mass::of(items_.bounds[order_[place]].low > 0 ? -infinity : 0);
        for (const auto [item, _] : row) {
            if (top_[item] == place) sum = sum + odds[item];
        }
        for (const auto [item, _] : row) {
            if (top_[item] != place) odds[item] = odds[item] / sum;
        }
        if (sum.log < -largest_odds) return std::nan("");
        whole = *whole * sum;
    }
    std::vector<double> chances(odds.size(), 0.0);
    for (int place = 0; const int row : order_) {
        double is_free = 1;
        for (const auto [item, _] : items_.rows[row]) is_free -= chances[item];
        for (const auto [item, _] : items_.rows[row]) {
            if (top_[item] != place) continue;
            chances[item] = std::max(is_free, 0.0) * share(odds[item], sums[place]);
        }
        ++place;
    }
    items_.spread(chances, component(), options);
    return whole->score();
}

}  // namespace ccm
