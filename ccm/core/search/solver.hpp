// The best assignment of a factor graph.
//
// It starts from each variable's best option, and takes up only the rules that the answer so far
// breaks. Each connected component of those goes to the decoders that fit it. When no other rule
// is broken, the answer is optimal.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "decoders/decoder.hpp"
#include "search/best_first.hpp"
#include "search/components.hpp"
#include "search/direct.hpp"
#include "search/presolve.hpp"
#include "search/selection.hpp"

namespace ccm {

struct Answer {
    Status status = Status::open;
    double objective = -infinity;  // of the choice, which an open answer has too
    double bound = infinity;
    const char* method = "argmax";
};

class Solver {
  public:
    // `choice` has 0 for every variable that has one option. All graphs that are given one `pool`
    // must have the same factors, unary ones aside.
    Answer solve(const FactorGraph& graph, std::span<int> choice, Watch& watch,
                 DirectPool* pool = nullptr);

    // Only by decoders that leave nothing out, however long they take.
    Answer solve_directly(const FactorGraph& graph, std::span<int> choice, Watch& watch);

    // The cost of that: inf if some component has no such decoder. `obstacle` is then a factor
    // that the nearest one leaves out, or null if the graph is just too wide.
    double direct_cost(const FactorGraph& graph, const Factor*& obstacle, Watch& watch);

    Selection& selection() { return selection_; }
    Components& components() { return components_; }

  private:
    Answer solve_in_rounds(const FactorGraph& graph, std::span<int> choice, Watch& watch);
    bool take_up(const FactorGraph& graph, Choice choice, int round, Watch& watch);
    void take_tables(const FactorGraph& graph, Callback<bool(const Table&)> is_wanted);
    void take_soft_pairs(const FactorGraph& graph);
    bool are_tables_narrow(const FactorGraph& graph, Watch& watch);
    Status settle(const Component& component, std::span<int> choice, Answer& answer, Watch& watch);
    std::optional<Status> settle_presolved(const Component& component, std::span<int> choice,
                                           Answer& answer, Watch& watch);
    [[nodiscard]] double bound_before(const FactorGraph& graph, Choice choice, int round) const;
    void recall_candidates(const FactorGraph& graph, std::span<int> choice, Answer& answer);
    double hastened(double turn, const Plan& plan, const Watch& watch);
    Decoder* overdraw(const Component& component, const Watch& watch);
    void allow(const FactorGraph& graph, Watch& watch);

    Selection selection_;
    Components components_;
    Components trial_;
    Direct direct_;
    BestFirst search_;
    Presolve presolve_;
    // For each table and then each wide factor of each part: the round that took it up, or 0.
    std::vector<int> taken_in_;
    int round_ = 0;
    std::vector<int> partner_;   // for each variable, the first of a pairwise score that it ends
    bool has_scores_ = false;    // over several variables
    std::vector<int> previous_;  // the choice before this round
    double limit_ = 0;           // of the watch
    double withheld_ = 0;        // of the allowance, for lack of time
    double gap_ = infinity;      // of a component that was settled as `feasible`
    int overdrawn_in_ = 0;       // the round, or 0
    bool is_in_presolved_ = false;
};

}  // namespace ccm
