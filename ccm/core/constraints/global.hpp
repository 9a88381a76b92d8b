// Global constraints: each is a file in this folder, and a line in `list.cpp`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/factors.hpp"

namespace ccm {

// Deterministic, and starts in state 0.
struct Automaton {
    int letters = 0;
    std::vector<int> moves;  // states by letters; -1 rejects
    std::vector<std::uint8_t> accepts;

    [[nodiscard]] int states() const { return static_cast<int>(accepts.size()); }
    [[nodiscard]] int next(int state, std::int64_t letter) const {
        return moves[static_cast<std::size_t>(std::int64_t{state} * letters + letter)];
    }
};

// How a constraint reads its variables' values.
enum class Meaning : std::uint8_t {
    node,    // the node whose index is that value, or -1
    place,   // an integer on the line on which the nodes stand
    letter,  // of its automaton
    link,    // 1 if the node's two places are linked, and else 0
};

// A variable array in index order. Node k is the variable `variables[k]`.
struct Nodes {
    std::vector<int> variables;
    std::vector<std::int64_t> meanings;  // of each option of each node
    std::vector<std::int64_t> places;    // of the nodes, for `Meaning::place`; two each for `link`
    std::shared_ptr<const Automaton> automaton;
};

class Global : public Factor {
  public:
    // Checks that the parts fit together, since they may come from Python.
    Global(Nodes nodes, Meaning meaning, const Domains& domains);

    [[nodiscard]] int size() const { return static_cast<int>(nodes.variables.size()); }

    [[nodiscard]] std::span<const std::int64_t> meanings(int node) const {
        return std::span(nodes.meanings).subspan(first_[node], first_[node + 1] - first_[node]);
    }

    [[nodiscard]] std::int64_t chosen(int node, Choice choice) const {
        return nodes.meanings[first_[node] + choice[nodes.variables[node]]];
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override = 0;

    // It needs the nodes' variables to ascend.
    [[nodiscard]] int node_of(int variable) const {
        const auto found = std::ranges::lower_bound(nodes.variables, variable);
        return static_cast<int>(found - nodes.variables.begin());
    }

    // Or -1 if the node has none.
    [[nodiscard]] int option_meaning(int node, std::int64_t meaning) const {
        const std::span<const std::int64_t> own = meanings(node);
        // Meanings mostly count up to the last one.
        const std::int64_t guess = std::ssize(own) - 1 - (own.back() - meaning);
        if (0 <= guess && guess < std::ssize(own) && own[guess] == meaning)
            return static_cast<int>(guess);
        const auto found = std::ranges::find(own, meaning);
        return found == own.end() ? -1 : static_cast<int>(found - own.begin());
    }

    // Restricts the node to the options whose meaning `keeps` accepts.
    template <class Keeps>
    void restrict(int node, Nogood& nogood, const Keeps& keeps) const {
        nogood.restrict(nodes.variables[node], [&](int o) { return keeps(meanings(node)[o]); });
    }

    // Restricts the node to the options that mean what its own does.
    void fix(int node, Nogood& nogood) const;

    // Follows each node's successor. Gives one node of each cycle, loops included.
    [[nodiscard]] std::vector<int> cycles(Choice choice) const;

    // Fixes each node of the cycle through this one.
    void fix_cycle(int node, Nogood& nogood) const;

    Nodes nodes;

  private:
    std::vector<std::size_t> first_{0};
};

inline bool is_global(const Factor& factor) {
    return dynamic_cast<const Global*>(&factor) != nullptr;
}

struct GlobalKind {
    std::string_view name;
    Meaning meaning;
    std::unique_ptr<Global> (*make)(Nodes nodes, const Domains& domains);
};

// Throws `std::invalid_argument` for a name that is not in the list.
const GlobalKind& global_named(std::string_view name);

}  // namespace ccm
