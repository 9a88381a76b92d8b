#include "decoders/forest.hpp"

#include <algorithm>

#include "base/costs.hpp"
#include "base/lists.hpp"

namespace ccm {

bool Forest::prepare(Query query, Watch& watch) {
    const Component& own = component();
    const auto is_binary = [&](int variable) { return domains().size[variable] == 2; };
    const auto is_link = [](const Table* table) {
        return table->is_rule && table->scope.arity == 2 && table->scope[0] != table->scope[1];
    };
    if (query != Query::best || own.tables.empty() || !own.factors.empty() ||
        own.tables.size() >= own.variables.size() || !std::ranges::all_of(own.tables, is_link) ||
        !std::ranges::all_of(own.variables, is_binary)) {
        return false;
    }
    watch.spend(costs::entry * static_cast<double>(own.tables.size()));
    Lists<const Table*> links;
    links.assign(own.variables.size(), [&](const auto& add) {
        for (const Table* table : own.tables) {
            for (const int variable : table->scope) add(own.place[variable], table);
        }
    });
    nodes_.clear();
    std::vector<int> node_of(own.variables.size(), -1);
    const auto add_node = [&](int variable, int parent) {
        node_of[own.place[variable]] = static_cast<int>(nodes_.size());
        nodes_.push_back({variable, parent, {}});
    };
    for (int next = 0; const int root : own.variables) {
        if (node_of[own.place[root]] < 0) add_node(root, -1);
        for (; next < std::ssize(nodes_); ++next) {
            const int variable = nodes_[next].variable;
            for (const Table* table : links[own.place[variable]]) {
                const bool is_first = table->scope[0] == variable;
                const int other = table->scope[is_first ? 1 : 0];
                if (node_of[own.place[other]] < 0) add_node(other, next);
                if (node_of[own.place[other]] == nodes_[next].parent) continue;
                Node& child = nodes_[node_of[own.place[other]]];
                if (child.parent != next) return false;
                for (int cell = 0; cell < 4; ++cell) {
                    child.link[cell] += table->scores[is_first ? cell : cell % 2 * 2 + cell / 2];
                }
            }
        }
    }
    plan_.cost = 2 * costs::table_lookup * static_cast<double>(nodes_.size());
    plan_.is_final = plan_.is_one_pass = true;
    return true;
}

std::optional<double> Forest::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    watch.spend(plan_.cost);
    const double* unary = component().unary.data();
    const std::size_t* first = domains().first.data();
    // A root's parent is one spare node, whose option is 0 and whose links score nothing.
    below_.resize(nodes_.size() + 1);
    options_.resize(nodes_.size() + 1);
    std::ranges::fill(below_, std::array{0.0, 0.0});
    for (std::size_t k = nodes_.size(); k-- > 0;) {
        const auto& [variable, parent, link] = nodes_[k];
        const double no = below_[k + 1][0] += unary[first[variable]];
        const double yes = below_[k + 1][1] += unary[first[variable] + 1];
        below_[parent + 1][0] += std::max(link[0] + no, link[1] + yes);
        below_[parent + 1][1] += std::max(link[2] + no, link[3] + yes);
    }
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
        const auto& [variable, parent, link] = nodes_[k];
        const std::size_t row = 2 * static_cast<std::size_t>(options_[parent + 1]);
        const bool is_true = link[row + 1] + below_[k + 1][1] > link[row] + below_[k + 1][0];
        choice[variable] = options_[k + 1] = static_cast<int>(is_true);
    }
    return below_[0][0];
}

}  // namespace ccm
