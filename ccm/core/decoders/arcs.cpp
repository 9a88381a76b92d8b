#include "decoders/arcs.hpp"

#include <algorithm>

#include "base/costs.hpp"

namespace ccm {

bool ArcDecoder::find_tree() {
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
        if (take_leaf(*table)) {
            plan_.cost += costs::cell * static_cast<double>(table->scope.cells(domains()));
        } else {
            plan_.tables_left.push_back(table);
        }
    }
    return true;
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

bool ArcDecoder::take_leaf(const Table& table) {
    if (table.scope.arity != 2) return false;
    for (const int side : {0, 1}) {
        const int node = node_of_[component().place[table.scope[side]]];
        const int variable = table.scope[1 - side];
        if (node < 0 || node_of_[component().place[variable]] >= 0) continue;
        int& leaf = leaf_of_[component().place[variable]];
        if (leaf < 0) {
            leaf = static_cast<int>(leaves_.size());
            leaves_.push_back({variable, node, {}});
        }
        if (leaves_[leaf].node != node) return false;
        leaves_[leaf].tables.push_back(&table);
        return true;
    }
    return false;
}

std::pair<int, double> ArcDecoder::best_of(const Leaf& leaf, int head_option) const {
    const std::span<const double> unary = component().unary_of(leaf.variable);
    const std::size_t heads = tree_->meanings(leaf.node).size();
    std::pair<int, double> best{0, -infinity};
    for (std::size_t option = 0; option < unary.size(); ++option) {
        double score = unary[option];
        for (const Table* table : leaf.tables) {
            const bool is_first = table->scope[0] == leaf.variable;
            score += table->scores[is_first ? option * heads + head_option
                                            : head_option * unary.size() + option];
        }
        if (score > best.second) best = {static_cast<int>(option), score};
    }
    return best;
}

std::optional<double> ArcDecoder::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    const int words = tree_->size();
    arcs_.assign(words + 1, -infinity);
    option_of_.assign(words + 1, 0);
    for (int node = 0; node < words; ++node) {
        // A word with one option is no variable of the component, so its score is not counted here.
        const std::span<const std::int64_t> heads = tree_->meanings(node);
        scores_.assign(1, 0.0);
        if (heads.size() > 1) scores_.assign(scores_of(node).begin(), scores_of(node).end());
        for (const Leaf& leaf : leaves_) {
            for (int option = 0; leaf.node == node && option < std::ssize(heads); ++option) {
                scores_[option] += best_of(leaf, option).second;
            }
        }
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
        choice[leaf.variable] = best_of(leaf, choice[tree_->nodes.variables[leaf.node]]).first;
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
