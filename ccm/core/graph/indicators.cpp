#include "graph/indicators.hpp"

#include <algorithm>
#include <map>

#include "base/costs.hpp"
#include "constraints/global.hpp"
#include "graph/linear_rows.hpp"

namespace ccm {
namespace {

// The rules that could be part of "exactly one". There are none unless some rule over two-valued
// variables needs one of them on, and none beside a global constraint, which reads declared values.
bool gather(const Factors& rules, const Domains& domains, std::vector<const Table*>& tables,
            std::vector<const Factor*>& factors) {
    const auto is_binary = [&](int variable) { return domains.size[variable] == 2; };
    const std::vector<int> all_off(domains.size.size(), 0);
    bool needs_one = false;
    for (const Table& table : rules.tables) {
        if (!table.is_rule || !std::ranges::all_of(table.scope, is_binary)) continue;
        tables.push_back(&table);
        needs_one = needs_one || table.scores[0] == -infinity;
    }
    for (const auto& factor : rules.wide) {
        if (is_global(*factor)) return false;
        if (!std::ranges::all_of(factor->variables, is_binary)) continue;
        factors.push_back(factor.get());
        needs_one = needs_one || factor->score(domains, all_off) == -infinity;
    }
    return needs_one;
}

bool is_exactly_one(LinearRows& linear, const LinearRows::Row& row) {
    const std::span<const LinearRows::Entry> entries = linear.entries(row);
    const auto counts_on = [&](const auto& entry) { return linear.weights(entry).of[0] == 0; };
    return row.is_count && row.low == 1 && row.high == 1 && entries.size() >= 3 &&
           entries.size() <= costs::most_indicators && std::ranges::all_of(entries, counts_on);
}

}  // namespace

std::optional<Indicators> Indicators::find(const Factors& rules, const Domains& declared,
                                           Callback<void(Callback<void(int)>)> for_each_pinned,
                                           Watch& watch) {
    std::vector<const Table*> tables;
    std::vector<const Factor*> factors;
    if (!gather(rules, declared, tables, factors)) return std::nullopt;
    LinearRows linear;
    linear.read(tables, factors, declared, tables.size() + factors.size(), watch);
    std::vector<std::uint8_t> is_taken(declared.size.size(), 0);
    for_each_pinned([&](int variable) { is_taken[variable] = 1; });
    Indicators found;
    found.members_.resize(declared.size.size());
    std::vector<int> sizes = declared.size;
    std::map<int, int> first_kind;
    for (const LinearRows::Row& row : linear.rows()) {
        const std::span<const LinearRows::Entry> entries = linear.entries(row);
        const auto is_free = [&](const auto& entry) { return is_taken[entry.variable] == 0; };
        if (!is_exactly_one(linear, row) || !std::ranges::all_of(entries, is_free)) continue;
        const auto size = static_cast<int>(entries.size());
        if (first_kind.try_emplace(size, found.kinds_).second) found.kinds_ += size;
        for (int rank = 0; rank < size; ++rank) {
            const int variable = entries[rank].variable;
            found.members_[variable] = {entries[0].variable, rank, first_kind[size] + rank};
            found.groups_.add(variable);
            is_taken[variable] = 1;
            sizes[variable] = rank == 0 ? size : 1;
        }
        found.groups_.close();
    }
    if (found.groups_.size() == 0) return std::nullopt;
    for (int variable = 0; variable < std::ssize(sizes); ++variable) {
        found.domains_.add(sizes[variable]);
        if (found.members_[variable].leader < 0) found.others_.push_back(variable);
    }
    return found;
}

void Indicators::project(const Domains& declared, std::span<const double> scores,
                         std::vector<double>& projected) const {
    projected.assign(domains_.first.back(), 0.0);
    for (const int variable : others_) {
        std::ranges::copy(declared.of(variable, scores), &projected[domains_.first[variable]]);
    }
    // Sums from both ends, since a subtraction would lose small scores beside -inf or a huge one.
    for (int number = 0; number < groups_.size(); ++number) {
        const std::span<const int> group = groups_[number];
        double* own = &projected[domains_.first[group[0]]];
        double off = 0;
        for (std::size_t k = 0; k < group.size(); ++k) {
            own[k] = off + scores[declared.first[group[k]] + 1];
            off += scores[declared.first[group[k]]];
        }
        off = 0;
        for (std::size_t k = group.size(); k-- > 0;) {
            own[k] += off;
            off += scores[declared.first[group[k]]];
        }
    }
}

void Indicators::expand(std::span<int> choice) const {
    for (int number = 0; number < groups_.size(); ++number) {
        const std::span<const int> group = groups_[number];
        const int on = std::exchange(choice[group[0]], 0);
        choice[group[on]] = 1;
    }
}

std::vector<double> Indicators::expand(const Domains& declared,
                                       std::span<const double> probabilities) const {
    std::vector<double> expanded;
    for (int variable = 0; variable < std::ssize(declared.size); ++variable) {
        const auto [leader, rank, _] = members_[variable];
        const std::span<const double> own =
            domains_.of(leader < 0 ? variable : leader, probabilities);
        leader < 0 ? expanded.insert(expanded.end(), own.begin(), own.end())
                   : expanded.insert(expanded.end(), {1 - own[rank], own[rank]});
    }
    return expanded;
}

}  // namespace ccm
