// Booleans under rules that form a forest, such as a hierarchy of labels: a pass up, and one down.
#pragma once

#include <array>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Forest final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "dp"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    struct Node {
        int variable;
        int parent;  // among the nodes, or -1
        // The rules between the two, by the parent's option and then its own.
        std::array<double, 4> link;
    };

    bool prepare(Query query, Watch& watch) override;

    std::vector<Node> nodes_;                   // each after its parent
    std::vector<std::array<double, 2>> below_;  // the best of a node's subtree, by its option
    std::vector<int> options_;
};

}  // namespace ccm
