#include "decoders/partitioning.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/costs.hpp"
#include "clustering/search.hpp"

namespace ccm {

bool Partitioning::prepare(Query query, Watch& watch) {
    // Elimination is quicker on the tables of a few variables.
    constexpr std::size_t fewest_variables = 5;
    const Component& own = component();
    if (query != Query::best) return false;
    if (own.factors.empty() && own.variables.size() < fewest_variables) return false;
    if (labelling_order(own.variables, domains(), own.unary).empty()) return false;
    pairs_.clear();
    for (const Factor* factor : own.factors) {
        const auto* agreements = dynamic_cast<const Agreements*>(factor);
        if (agreements == nullptr) return false;
        pairs_.insert(pairs_.end(), agreements->pairs.begin(), agreements->pairs.end());
    }
    for (const Table* table : own.tables) {
        watch.spend(costs::cell * static_cast<double>(table->scope.cells(domains())));
        const std::optional<Agreement> pair = Agreement::of(*table, domains());
        if (!pair) return false;
        pairs_.push_back(*pair);
    }
    std::ranges::sort(pairs_, {},
                      [](const Agreement& p) { return std::tuple(p.a, p.b, p.apart, p.together); });
    plan_.cost = costs::search_node + costs::edge * static_cast<double>(pairs_.size());
    return plan_.is_final = true;
}

std::optional<double> Partitioning::best(std::span<int> choice, Watch& watch, double limit) {
    const Component& own = component();
    gap_ = infinity;
    const std::vector<int> order = labelling_order(own.variables, domains(), own.unary);
    if (order.empty()) return std::nullopt;
    clustering::Problem problem(static_cast<int>(order.size()), false);
    for (const Agreement& pair : pairs_) {
        if (std::max(pair.apart, pair.together) == -infinity) return -infinity;
        problem.score(problem.edge(own.place[pair.a], own.place[pair.b]), pair.apart,
                      pair.together);
    }
    clustering::Search search(watch, limit);
    const clustering::Partition found = search.run(std::move(problem.graph), problem.fixed);
    if (found.weight == -infinity) return -infinity;

    std::vector<int> option_of(order.size(), -1);  // by cluster
    std::vector<bool> is_taken(domains().size[order[0]]);
    double objective = 0;
    for (const int variable : order) {
        const std::span<const double> scores = own.unary_of(variable);
        int& option = option_of[found.labels[own.place[variable]]];
        for (int free = 0; option < 0; ++free) {
            if (!is_taken[free] && scores[free] > -infinity) is_taken[option = free] = true;
        }
        objective += scores[choice[variable] = option];
    }
    for (const Agreement& pair : pairs_) objective += pair.score(choice);
    if (!is_precise(objective, problem.magnitude)) return std::nullopt;
    if (!search.has_given_up()) return objective;
    gap_ = std::max(found.bound - found.weight, 0.0);
    return std::nullopt;
}

}  // namespace ccm
