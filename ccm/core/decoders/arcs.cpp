#include "decoders/arcs.hpp"

#include <algorithm>

#include "base/costs.hpp"
#include "decoders/masses.hpp"

namespace ccm {

bool ArcDecoder::find_tree(Query query) {
    if (query == Query::ranking) return false;
    tree_ = nullptr;
    for (const Factor* factor : component().factors) {
        if (tree_ == nullptr) tree_ = dynamic_cast<const Tree*>(factor);
    }
    if (tree_ == nullptr || tree_->nodes.variables.size() > costs::most_tree_nodes) return false;
    node_of_.assign(component().variables.size(), -1);
    leaf_of_.assign(component().variables.size(), -1);
    for (int node = 0; const int variable : tree_->nodes.variables) {
        if (domains().size[variable] > 1) node_of_[component().place[variable]] = node;
        ++node;
    }
    has_single_root_ = false;
    for (const Factor* factor : component().factors) {
        if (asks_for_single_root(*factor)) {
            has_single_root_ = true;
        } else if (factor != tree_) {
            plan_.factors_left.push_back(factor);
        }
    }
    leaves_.clear();
    plan_.cost = 0;
    for (const Table* table : component().tables) {
        if (Leaf* leaf = leaf_on(table->scope)) {
            leaf->tables.push_back(table);
            plan_.cost += costs::cell * static_cast<double>(table->scope.cells(domains()));
        } else {
            plan_.tables_left.push_back(table);
        }
    }
    return std::ranges::all_of(component().probes, [&](const Probe& probe) {
        Leaf* leaf = leaf_on(probe.scope);
        if (leaf != nullptr) leaf->probes.push_back(&probe);
        return leaf != nullptr;
    });
}

// Whether the count is, up to a constant, the number of words on a root, and allows just one.
// A tree has at least one, so "at most one" is the same.
bool ArcDecoder::asks_for_single_root(const Factor& factor) const {
    const auto* count = dynamic_cast<const Count*>(&factor);
    if (count == nullptr || count->penalty < infinity || tree_->size() == 0) return false;
    std::vector<const Count::Step*> step_of(tree_->nodes.variables.size(), nullptr);
    for (const Count::Step& step : count->steps) {
        const int node = step.scope.arity == 1 ? node_of_[component().place[step.scope[0]]] : -1;
        if (node < 0 || step_of[node] != nullptr) return false;
        step_of[node] = &step;
    }
    std::int64_t excess = 0;
    for (int node = 0; node < tree_->size(); ++node) {
        const std::span<const std::int64_t> heads = tree_->meanings(node);
        const auto excess_at = [&](std::size_t option) {
            return (step_of[node] != nullptr ? step_of[node]->at(option) : 0) - (heads[option] < 0);
        };
        for (std::size_t option = 1; option < heads.size(); ++option) {
            if (excess_at(option) != excess_at(0)) return false;
        }
        excess += excess_at(0);
    }
    return count->low - excess <= 1 && count->high - excess == 1;
}

// Null unless the scope is a word and a variable that hangs on it alone.
ArcDecoder::Leaf* ArcDecoder::leaf_on(const Scope& scope) {
    if (scope.arity != 2) return nullptr;
    for (const int side : {0, 1}) {
        const int node = node_of_[component().place[scope[side]]];
        const int variable = scope[1 - side];
        if (node < 0 || node_of_[component().place[variable]] >= 0) continue;
        int& leaf = leaf_of_[component().place[variable]];
        if (leaf < 0) {
            leaf = static_cast<int>(leaves_.size());
            leaves_.push_back({variable, node, {}, {}});
        }
        return leaves_[leaf].node == node ? &leaves_[leaf] : nullptr;
    }
    return nullptr;
}

std::size_t ArcDecoder::cell(const Scope& scope, const Leaf& leaf, int head_option,
                             int option) const {
    const std::size_t width = domains().size[scope[1]];
    return scope[0] == leaf.variable ? option * width + head_option : head_option * width + option;
}

// Of the leaf's options, given its word's.
std::span<const double> ArcDecoder::scores_of(const Leaf& leaf, int head_option) {
    const std::span<const double> unary = component().unary_of(leaf.variable);
    leaf_scores_.assign(unary.begin(), unary.end());
    for (const Table* table : leaf.tables) {
        for (int option = 0; double& score : leaf_scores_) {
            score += table->scores[cell(table->scope, leaf, head_option, option++)];
        }
    }
    return leaf_scores_;
}

// Of a word's options, with its leaves reduced to one number each. A word with one option is no
// variable of the component, so its score is not counted here.
std::span<double> ArcDecoder::scores_of(int node,
                                        Callback<double(std::span<const double>)> reduce) {
    const std::span<const double> unary = component().unary_of(tree_->nodes.variables[node]);
    scores_.assign(unary.begin(), unary.end());
    if (unary.size() == 1) scores_[0] = 0;
    for (const Leaf& leaf : leaves_) {
        for (int option = 0; leaf.node == node && option < std::ssize(scores_); ++option) {
            scores_[option] += reduce(scores_of(leaf, option));
        }
    }
    return scores_;
}

void ArcDecoder::spread(const Leaf& leaf, int head_option, double chance,
                        std::span<double> options) {
    std::vector<double> shares(domains().size[leaf.variable], 0.0);
    softmax(scores_of(leaf, head_option), shares);
    for (int option = 0; option < std::ssize(shares); ++option) {
        domains().of(leaf.variable, options)[option] += chance * shares[option];
        for (const Probe* probe : leaf.probes) {
            probe->probabilities[cell(probe->scope, leaf, head_option, option)] +=
                chance * shares[option];
        }
    }
}

double ArcDecoder::marginals(std::span<double> options, Watch& watch) {
    const int words = tree_->size();
    // Visits the options of a word, each with its head and its score less the word's best.
    const auto for_each_option = [&](int node, const auto& visit) {
        const std::span<const double> scores = scores_of(node, [](std::span<const double> own) {
            return log_sum(own, std::views::iota(0, static_cast<int>(own.size())), 0);
        });
        watch.spend(costs::table_lookup * static_cast<double>(scores.size()));
        const double top = peak(scores);
        for (int option = 0; const std::int64_t head : tree_->meanings(node)) {
            if (head != node) visit(option, head + 1, scores[option] - top);
            ++option;
        }
        return top;
    };
    double log_z = 0;
    arcs_.assign(words + 1, -infinity);
    for (int node = 0; node < words; ++node) {
        double* arcs = arcs_[node + 1];
        log_z += for_each_option(
            node, [&](int, auto head, double score) { arcs[head] = log_add(arcs[head], score); });
    }
    Square<double> chances = arcs_;
    log_z += sum_trees(chances, watch);
    for (int node = 0; node < words && log_z > -infinity; ++node) {
        const std::span<double> own = domains().of(tree_->nodes.variables[node], options);
        if (own.size() == 1) continue;
        for_each_option(node, [&](int option, auto head, double score) {
            const double arc = arcs_[node + 1][head];
            own[option] += chances[node + 1][head] * (score == arc ? 1 : share(score, arc));
        });
    }
    for (const Leaf& leaf : leaves_) {
        const std::span<const double> heads =
            domains().of(tree_->nodes.variables[leaf.node], options);
        for (int option = 0; const double chance : heads) spread(leaf, option++, chance, options);
    }
    return log_z;
}

std::optional<double> ArcDecoder::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    const int words = tree_->size();
    arcs_.assign(words + 1, -infinity);
    option_of_.assign(words + 1, 0);
    for (int node = 0; node < words; ++node) {
        const std::span<const std::int64_t> heads = tree_->meanings(node);
        scores_of(node, [](std::span<const double> own) { return own[argmax(own)]; });
        for (int option = 0; option < std::ssize(heads); ++option) {
            const std::int64_t head = heads[option] + 1;
            if (head != node + 1 && scores_[option] > arcs_[node + 1][head]) {
                arcs_[node + 1][head] = scores_[option];
                option_of_[node + 1][head] = option;
            }
        }
        watch.spend(costs::table_lookup * static_cast<double>(heads.size()));
    }
    heads_.assign(words + 1, 0);
    if (!find_heads(heads_, watch)) return -infinity;
    double total = 0;
    double most = 0;  // that the arcs could add up to
    for (int word = 1; word <= words; ++word) {
        const int variable = tree_->nodes.variables[word - 1];
        if (domains().size[variable] > 1) choice[variable] = option_of_[word][heads_[word]];
        total += arcs_[word][heads_[word]];
        most += std::max(0.0, *std::max_element(arcs_[word], arcs_[word] + words + 1));
    }
    if (!is_precise(total, most)) return std::nullopt;
    for (const Leaf& leaf : leaves_) {
        choice[leaf.variable] = argmax(scores_of(leaf, choice[tree_->nodes.variables[leaf.node]]));
    }
    for (int place = 0; const int variable : component().variables) {
        if (node_of_[place] < 0 && leaf_of_[place] < 0) {
            choice[variable] = argmax(component().unary_of(variable));
            total += component().unary_of(variable)[choice[variable]];
        }
        ++place;
    }
    return total;
}

}  // namespace ccm
