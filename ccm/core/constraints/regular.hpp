// `pattern(tag, "...")`: an automaton accepts the labels in index order.
#pragma once

#include <utility>

#include "constraints/global.hpp"

namespace ccm {

class Regular final : public Global {
  public:
    static constexpr Meaning meaning = Meaning::letter;

    Regular(Nodes nodes, const Domains& domains) : Global(std::move(nodes), meaning, domains) {}

    [[nodiscard]] const Automaton& automaton() const { return *nodes.automaton; }

    [[nodiscard]] double score(const Domains& /*domains*/, Choice choice) const override {
        int state = 0;
        for (int node = 0; node < size() && state >= 0; ++node) {
            state = automaton().next(state, chosen(node, choice));
        }
        return state >= 0 && automaton().accepts[state] != 0 ? 0 : -infinity;
    }

    // Any labels that take the same path through the automaton, or leave it, are rejected too.
    void explain(Nogood& nogood) const override {
        int state = 0;
        for (int node = 0; node < size() && state >= 0; ++node) {
            const int next = automaton().next(state, chosen(node, nogood.choice));
            restrict(node, nogood, [&](std::int64_t letter) {
                const int other = automaton().next(state, letter);
                return other == next || other < 0;
            });
            state = next;
        }
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override;
};

}  // namespace ccm
