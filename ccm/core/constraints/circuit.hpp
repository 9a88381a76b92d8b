// `circuit(next)`: the nodes that are not their own successors form one cycle, or there are none.
#pragma once

#include <utility>
#include <vector>

#include "constraints/global.hpp"

namespace ccm {

class Circuit final : public Global {
  public:
    static constexpr Meaning meaning = Meaning::node;

    Circuit(Nodes nodes, const Domains& domains) : Global(std::move(nodes), meaning, domains) {}

    [[nodiscard]] double score(const Domains& /*domains*/, Choice choice) const override {
        return clash(choice).first < 0 && tours(choice).size() <= 1 ? 0 : -infinity;
    }

    void explain(Nogood& nogood) const override {
        if (const auto [node, other] = clash(nogood.choice); node >= 0) {
            fix(node, nogood);
            fix(other, nogood);
            return;
        }
        // One tour is closed, and a node outside it does not stay put.
        const std::vector<int> starts = tours(nogood.choice);
        fix_cycle(starts[0], nogood);
        restrict(starts[1], nogood, [&](std::int64_t next) { return next != starts[1]; });
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override;

  private:
    // Two nodes with one successor, or twice a node that has none; -1 for a permutation.
    [[nodiscard]] std::pair<int, int> clash(Choice choice) const {
        std::vector<int> predecessor(nodes.variables.size(), -1);
        for (int node = 0; node < size(); ++node) {
            const auto next = static_cast<int>(chosen(node, choice));
            if (next < 0) return {node, node};
            if (predecessor[next] >= 0) return {node, predecessor[next]};
            predecessor[next] = node;
        }
        return {-1, -1};
    }

    [[nodiscard]] std::vector<int> tours(Choice choice) const {
        std::vector<int> starts = cycles(choice);
        std::erase_if(starts, [&](int node) { return chosen(node, choice) == node; });
        return starts;
    }
};

}  // namespace ccm
