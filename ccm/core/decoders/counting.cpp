#include "decoders/counting.hpp"

#include <algorithm>

#include "base/costs.hpp"
#include "decoders/masses.hpp"

namespace ccm {

bool Counting::prepare(Query query, Watch& watch) {
    const Component& own = component();
    // Scores over several variables rule nothing out, so they make a search no shorter.
    const auto rules = std::ranges::count_if(own.tables, &Table::is_rule);
    const bool has_rules = rules > 0 || !own.factors.empty();
    if (query != Query::marginals || !has_rules || rival_cost() < costs::worth_compiling ||
        own.variables.size() > costs::most_counted_variables || !theory_.read(own, watch)) {
        return false;
    }
    circuit_ = counting::compile(theory_, std::min(costs::compiling(rival_cost()), limit_), watch);
    if (circuit_ != nullptr) plan_.cost = circuit_->cost();
    return circuit_ != nullptr;
}

double Counting::marginals(std::span<double> options, Watch& watch) {
    std::vector<double> leaves(theory_.leaves, 0.0);
    double shifts = 0;
    for (auto leaf = leaves.begin(); const int variable : component().variables) {
        const double shift = peak(component().unary_of(variable));
        for (const double score : component().unary_of(variable)) *leaf++ = score - shift;
        shifts += shift;
    }
    for (const auto& [scope, scores, _, first] : theory_.weighings) {
        if (scores != nullptr) std::copy_n(scores, scope.cells(theory_.domains), &leaves[first]);
    }
    const double log_z = circuit_->evaluate(leaves, watch);
    for (auto leaf = leaves.begin(); const int variable : component().variables) {
        for (double& probability : domains().of(variable, options)) probability += *leaf++;
    }
    for (const auto& [scope, _, probabilities, first] : theory_.weighings) {
        const std::size_t cells = probabilities != nullptr ? scope.cells(theory_.domains) : 0;
        for (std::size_t cell = 0; cell < cells; ++cell)
            probabilities[cell] += leaves[first + cell];
    }
    return log_z + shifts;
}

}  // namespace ccm
