#include "constraints/global.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/costs.hpp"

namespace ccm {

Global::Global(Nodes nodes_, Meaning meaning, const Domains& domains) : nodes(std::move(nodes_)) {
    for (const int variable : nodes.variables) {
        first_.push_back(first_.back() + domains.size[variable]);
    }
    const auto within = [](const std::vector<std::int64_t>& all, int least, int end) {
        return std::ranges::all_of(all, [&](auto each) { return least <= each && each < end; });
    };
    const bool fits = [&] {
        switch (meaning) {
            case Meaning::node:
                return within(nodes.meanings, -1, size());
            case Meaning::place:
                return std::ssize(nodes.places) == size();
            case Meaning::letter:
                return nodes.automaton && within(nodes.meanings, 0, nodes.automaton->letters);
            case Meaning::link:
                return within(nodes.meanings, 0, 2) && std::ssize(nodes.places) == 2 * size() &&
                       within(nodes.places, 0, 2 * size());
        }
        return false;
    }();
    if (!fits || nodes.meanings.size() != first_.back()) {
        throw std::invalid_argument("the parts of a global constraint do not fit together");
    }
    variables = nodes.variables;
    tidy_variables(domains);
    cost = costs::formula_node * (size() + 1);
}

void Global::fix(int node, Nogood& nogood) const {
    const std::int64_t own = chosen(node, nogood.choice);
    restrict(node, nogood, [&](std::int64_t other) { return other == own; });
}

std::vector<int> Global::cycles(Choice choice) const {
    std::vector<int> found;
    std::vector<int> walk_of(nodes.variables.size(), -1);
    for (int start = 0; start < size(); ++start) {
        int node = start;
        while (node >= 0 && walk_of[node] < 0) {
            walk_of[node] = start;
            node = static_cast<int>(chosen(node, choice));
        }
        if (node >= 0 && walk_of[node] == start) found.push_back(node);
    }
    return found;
}

void Global::fix_cycle(int node, Nogood& nogood) const {
    fix(node, nogood);
    for (auto next = chosen(node, nogood.choice); next != node;) {
        fix(static_cast<int>(next), nogood);
        next = chosen(static_cast<int>(next), nogood.choice);
    }
}

}  // namespace ccm
