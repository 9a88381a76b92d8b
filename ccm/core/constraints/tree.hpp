// `tree(head)`: following the heads reaches a root from every node, so there is no cycle.
#pragma once

#include <utility>

#include "constraints/global.hpp"

namespace ccm {

class Tree final : public Global {
  public:
    static constexpr Meaning meaning = Meaning::node;

    Tree(Nodes nodes, const Domains& domains) : Global(std::move(nodes), meaning, domains) {}

    [[nodiscard]] double score(const Domains& /*domains*/, Choice choice) const override {
        return cycles(choice).empty() ? 0 : -infinity;
    }

    void explain(Nogood& nogood) const override {
        fix_cycle(cycles(nogood.choice).front(), nogood);
    }

    [[nodiscard]] std::unique_ptr<Moves> moves() const override;
};

}  // namespace ccm
