#include "decoders/totals.hpp"

#include <algorithm>
#include <map>

#include "base/costs.hpp"
#include "decoders/masses.hpp"

namespace ccm {

bool Totals::prepare(Query query, Watch& watch) {
    const Component& own = component();
    if (query != Query::marginals || own.factors.size() != 1 || !own.tables.empty() ||
        !own.probes.empty()) {
        return false;
    }
    const double most = costs::most_message_cells / static_cast<double>(own.variables.size() + 1);
    const std::optional<Tally> tally = Tally::of(*own.factors[0], domains(), most);
    const auto is_unary = [](const Count::Step& step) { return step.scope.arity == 1; };
    if (!tally || !std::ranges::all_of(tally->steps, is_unary)) return false;
    std::vector<std::vector<std::int64_t>> amounts;
    amounts.reserve(own.variables.size());
    for (const int variable : own.variables) amounts.emplace_back(domains().size[variable], 0);
    for (const Count::Step& step : tally->steps) {
        for (std::size_t option = 0; std::int64_t& amount : amounts[own.place[step.scope[0]]]) {
            amount = std::min(amount + step.at(option++), tally->top());
        }
    }
    scores_ = tally->scores;
    groups_.clear();
    plan_.cost = 0;
    for (const std::vector<std::int64_t>& of_variable : amounts) {
        watch.spend(costs::entry * static_cast<double>(of_variable.size()));
        std::map<std::int64_t, std::vector<int>> alike;
        for (int option = 0; const auto amount : of_variable) alike[amount].push_back(option++);
        groups_.emplace_back();
        for (auto& [amount, options] : alike)
            groups_.back().push_back({amount, std::move(options)});
        plan_.cost += 3 * costs::log_addition * static_cast<double>(alike.size() * scores_.size());
    }
    return plan_.is_final = plan_.cost <= costs::most_elimination;
}

double Totals::marginals(std::span<double> options, Watch& watch) {
    const std::vector<int>& variables = component().variables;
    const std::size_t totals = scores_.size();
    // Visits each way on from a total, with the log-weight of the group that leads there.
    const auto for_each_move = [&](std::size_t place, const auto& visit) {
        const std::span<const double> scores = component().unary_of(variables[place]);
        const double shift = peak(scores);
        for (std::size_t k = 0; const Group& group : groups_[place]) {
            watch.spend(costs::log_addition * static_cast<double>(totals));
            const double weight = log_sum(scores, group.options, shift);
            for (std::size_t total = 0; total < totals; ++total) {
                visit(k, total, std::min<std::size_t>(total + group.amount, totals - 1), weight);
            }
            ++k;
        }
    };
    // `rest[k]` weighs all that can follow from each total before the k-th variable.
    std::vector rest(variables.size(), std::vector(totals, -infinity));
    rest.push_back(scores_);
    for (std::size_t place = variables.size(); place-- > 0;) {
        for_each_move(place, [&](auto, auto total, auto next, double weight) {
            rest[place][total] = log_add(rest[place][total], weight + rest[place + 1][next]);
        });
    }
    double log_z = rest[0][0];
    std::vector<double> chances(totals, 0.0);
    chances[0] = 1;
    for (std::size_t place = 0; place < variables.size() && log_z > -infinity; ++place) {
        std::vector<double> later(totals, 0.0);
        std::vector<double> of_group(groups_[place].size(), 0.0);
        for_each_move(place, [&](auto group, auto total, auto next, double weight) {
            if (chances[total] == 0) return;
            const double chance =
                chances[total] * share(weight + rest[place + 1][next], rest[place][total]);
            later[next] += chance;
            of_group[group] += chance;
        });
        chances = std::move(later);
        const std::span<const double> scores = component().unary_of(variables[place]);
        for (std::size_t k = 0; const Group& group : groups_[place]) {
            spread(of_group[k++], scores, group.options, domains().of(variables[place], options));
        }
        log_z += peak(scores);
    }
    return log_z;
}

}  // namespace ccm
