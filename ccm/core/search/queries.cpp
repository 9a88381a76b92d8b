#include "search/queries.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "base/costs.hpp"
#include "decoders/masses.hpp"

namespace ccm {
namespace {

// The scores that no choice can change: constants, and all that reads only fixed variables.
double fixed_part(const FactorGraph& graph, Choice choice) {
    double total = graph.constant();
    for (const int variable : graph.variables) {
        if (graph.domains->size[variable] == 1)
            total += graph.domains->of(variable, graph.unary)[0];
    }
    for (const Factors* part : graph.parts) {
        for (const auto& factor : part->wide) {
            if (factor->variables.empty()) total += factor->score(*graph.domains, choice);
        }
    }
    return total;
}

std::span<Decoder* const> fitting_whole(Solver& solver, const FactorGraph& graph, Query query,
                                        Watch& watch) {
    solver.components().reset(graph);
    solver.components().add_all_factors();
    return solver.selection().fitting(solver.components().whole(), query, watch);
}

void append(const FactorGraph& graph, Choice choice, std::vector<int>& options) {
    for (const int variable : graph.variables) options.push_back(choice[variable]);
}

}  // namespace

std::optional<Assignments> best_k(Solver& solver, const FactorGraph& graph, std::size_t k,
                                  std::span<int> choice, Watch& watch) {
    const std::span<Decoder* const> decoders = fitting_whole(solver, graph, Query::ranking, watch);
    if (decoders.empty()) return std::nullopt;
    const Domains& domains = *graph.domains;
    const Plan& plan = decoders[0]->plan();
    double most_left_out = 0;
    for (const Table* table : plan.tables_left) most_left_out += table->ceiling(domains);
    for (const Factor* factor : plan.factors_left) most_left_out += factor->ceiling;
    const double fixed = fixed_part(graph, choice);
    if (fixed + most_left_out == -infinity) return Assignments{};

    std::multimap<double, std::vector<int>, std::greater<>> best;
    std::size_t listed = 0;
    bool has_given_up = false;
    const auto visit = [&](double relaxed) {
        double objective = relaxed;
        for (const Table* table : plan.tables_left) objective += table->score(domains, choice);
        watch.spend(costs::table_lookup * static_cast<double>(plan.tables_left.size()));
        for (const Factor* factor : plan.factors_left) {
            objective += factor->score(domains, choice);
            watch.spend(factor->cost);
        }
        if (objective > -infinity) {
            append(graph, choice, best.emplace(objective, std::vector<int>())->second);
            if (best.size() > k) best.erase(std::prev(best.end()));
        }
        if (best.size() == k && best.rbegin()->first >= relaxed + most_left_out) return false;
        const double bytes = 32.0 * static_cast<double>(++listed * (graph.variables.size() + 2));
        has_given_up =
            listed / costs::listed_for_a_rank >= k || bytes > 4 * costs::most_search_bytes;
        return !has_given_up;
    };
    if (!decoders[0]->rank(choice, visit, watch) || has_given_up) return std::nullopt;
    Assignments found;
    for (const auto& [_, options] : best) {
        for (std::size_t place = 0; place < options.size(); ++place)
            choice[graph.variables[place]] = options[place];
        found.numbers.push_back(graph.objective(choice));
        found.options.insert(found.options.end(), options.begin(), options.end());
    }
    return found;
}

std::optional<double> marginals(Solver& solver, const FactorGraph& graph,
                                std::span<const Probe> probes, std::span<double> options,
                                Choice choice, Watch& watch, double most_work) {
    const Domains& domains = *graph.domains;
    Components& components = solver.components();
    components.reset(graph, true);
    components.add_all_factors();
    for (const Probe& probe : probes) {
        if (probe.scope.arity > 1) components.add(probe);
    }
    double log_z = fixed_part(graph, choice);
    for (const int variable : graph.variables) {
        const std::span<double> own = domains.of(variable, options);
        if (own.size() == 1) own[0] = 1;
        if (own.size() == 1 || components.is_read(variable)) continue;
        log_z += softmax(domains.of(variable, graph.unary), own);
    }
    for (const Component& component : components.changed()) {
        if (log_z == -infinity) break;
        const std::span<Decoder* const> decoders =
            solver.selection().fitting(component, Query::marginals, watch);
        if (decoders.empty() || decoders[0]->plan().left_out() > 0) return std::nullopt;
        if (decoders[0]->plan().cost > most_work) return std::nullopt;
        log_z += decoders[0]->marginals(options, watch);
    }
    for (const Probe& probe : probes) {
        if (probe.scope.arity == 0) probe.probabilities[0] += 1;
        if (probe.scope.arity != 1) continue;
        const std::span<const double> own = domains.of(probe.scope[0], options);
        std::ranges::transform(own, probe.probabilities, probe.probabilities.begin(),
                               std::plus<>());
    }
    return log_z < infinity ? std::optional(log_z) : std::nullopt;
}

std::optional<Assignments> draw(Solver& solver, const FactorGraph& graph, std::size_t count,
                                std::uint64_t seed, std::span<int> choice, Watch& watch) {
    Assignments draws;
    const auto visit = [&](double log_probability) {
        append(graph, choice, draws.options);
        draws.numbers.push_back(log_probability);
        return draws.numbers.size() < count;
    };
    for (Decoder* decoder : fitting_whole(solver, graph, Query::marginals, watch)) {
        if (decoder->plan().cost > costs::most_sampled_elimination) continue;
        if (decoder->sample(choice, seed, visit, watch)) return draws;
    }
    return std::nullopt;
}

}  // namespace ccm
