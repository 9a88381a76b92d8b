#include "decoders/clustering.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/costs.hpp"
#include "clustering/search.hpp"

namespace ccm {

bool Clustering::prepare(Query query, Watch& /*watch*/) {
    if (query != Query::best) return false;
    clusters_ = nullptr;
    for (const Factor* factor : component().factors) {
        if (clusters_ == nullptr) clusters_ = dynamic_cast<const Clusters*>(factor);
        if (factor != clusters_) plan_.factors_left.push_back(factor);
    }
    if (clusters_ == nullptr) return false;
    plan_.tables_left = component().tables;
    plan_.cost = costs::search_node + costs::edge * clusters_->size();
    plan_.is_final = plan_.left_out() == 0;
    others_.clear();
    std::ranges::set_difference(component().variables, clusters_->variables,
                                std::back_inserter(others_));
    return true;
}

Clustering::Sides Clustering::sides(int node) const {
    const std::span<const std::int64_t> meanings = clusters_->meanings(node);
    const std::span<const double> scores = component().unary_of(clusters_->nodes.variables[node]);
    Sides sides;
    for (int option = 0; option < std::ssize(scores); ++option) {
        // A variable with one option is no part of the component, and nor is its score.
        const double score = scores.size() == 1 ? 0 : scores[option];
        if (score <= sides.score[meanings[option]]) continue;
        sides.score[meanings[option]] = score;
        sides.option[meanings[option]] = option;
    }
    return sides;
}

// Each takes a best option, and among those one that mends a table. An unscored `link[i, i]` that
// follows from `link[i, j]` then costs the search nothing.
void Clustering::choose_others(std::span<int> choice) const {
    for (const int variable : others_) choice[variable] = argmax(component().unary_of(variable));
    for (const Table* table : plan_.tables_left) {
        for (const int variable : table->scope) {
            if (table->score(domains(), choice) > -infinity) break;
            if (!std::ranges::binary_search(others_, variable)) continue;
            const std::span<const double> scores = component().unary_of(variable);
            const int own = choice[variable];
            for (int option = own + 1; option < std::ssize(scores); ++option) {
                if (scores[option] < scores[own]) continue;
                choice[variable] = option;
                if (table->score(domains(), choice) > -infinity) break;
                choice[variable] = own;
            }
        }
    }
}

std::optional<double> Clustering::best(std::span<int> choice, Watch& watch, double limit) {
    gap_ = infinity;
    watch.spend(plan_.cost);
    clustering::Problem problem(clusters_->members, clusters_->needs_cliques);
    for (const auto [a, b] : clusters_->pairs) problem.edge(a, b);
    for (int node = 0; node < clusters_->size(); ++node) {
        const auto [apart, together] = sides(node).score;
        const int pair = clusters_->pair_of[node];
        if (together == -infinity && (pair < 0 || apart == -infinity)) return -infinity;
        if (pair >= 0) problem.score(pair, apart, together);
    }
    clustering::Search search(watch, limit);
    const clustering::Partition found = search.run(std::move(problem.graph), problem.fixed);
    if (found.weight == -infinity) return -infinity;
    for (int node = 0; node < clusters_->size(); ++node) {
        const auto [a, b] = clusters_->ends(node);
        choice[clusters_->nodes.variables[node]] =
            sides(node).option[found.labels[a] == found.labels[b] ? 1 : 0];
    }
    choose_others(choice);
    double objective = 0;
    for (const int variable : component().variables) {
        objective += component().unary_of(variable)[choice[variable]];
    }
    if (!is_precise(objective, problem.magnitude)) return std::nullopt;
    if (!search.has_given_up()) return objective;
    gap_ = std::max(found.bound - found.weight, 0.0);
    return std::nullopt;
}

}  // namespace ccm
