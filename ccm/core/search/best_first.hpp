// Best-first search over the factors that a decoder leaves out.
//
// A node forbids some options, and its bound is the decoder's best under that, plus the most that
// the left-out factors could add. Where the decoder's answer falls short of the bound, some factor
// explains why by a nogood. Child k keeps the nogood's first k literals and breaks the next. A soft
// factor has one more child, which keeps them all and accepts the factor's score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

// `feasible` and `unknown` end a solve with no proof, and `open` is for the LP to go on with.
enum class Status : std::uint8_t { optimal, infeasible, feasible, unknown, open };

class BestFirst {
  public:
    // The decoder has fitted the component. It gives up once the watch has spent `limit`.
    Status run(const Component& component, Decoder& decoder, std::span<int> choice, Watch& watch,
               double limit);

    [[nodiscard]] bool has_branched() const { return !branchings_.empty(); }

  private:
    struct Branching {
        int node;
        std::size_t factor;  // among those left out
        double score;
        std::vector<Nogood::Literal> literals;
    };

    struct Node {
        int branching;  // that it is a child of, or -1
        std::size_t child;
        double relaxed;  // the decoder's best
    };

    Status explore(Watch& watch, double limit);
    void enter(Node node, Watch& watch);
    bool add(Node node, Watch& watch, double limit);
    bool expand(int number, Watch& watch, double limit);
    [[nodiscard]] double score(std::size_t factor) const;
    [[nodiscard]] std::vector<Nogood::Literal> explain(std::size_t factor) const;
    void load(int number);
    void restore_unary();

    const Component* component_ = nullptr;
    Decoder* decoder_ = nullptr;
    std::span<int> choice_;
    double overhead_ = 0;  // of a node, beside the decoder's own cost
    std::vector<double> unary_;
    std::vector<double> root_ceilings_;
    std::vector<double> ceilings_;  // in the node that was last entered
    std::vector<Branching> branchings_;
    std::vector<Node> nodes_;
    std::vector<int> choices_;  // the component's options, for each node
    std::vector<std::pair<double, int>> heap_;
    int incumbent_ = -1;
    double incumbent_objective_ = 0;
};

}  // namespace ccm
