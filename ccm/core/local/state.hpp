// An assignment whose score and violated rules are kept up to date as its variables change.
//
// A check is anything that can be violated: a variable's own scores, a table, a row or a residue.
// Its degree says how badly, so that a search sees progress. Factors with `Moves` are no checks.
// They hold at all times.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "graph/factors.hpp"
#include "local/sums.hpp"

namespace ccm {

class State {
  public:
    // Scores below this stand for "never", and would swamp the others in a running total.
    static constexpr double never = -1e15;

    struct Totals {
        double score = 0;      // of all that is not violated, soft rows aside
        double fines = 0;      // of the soft rows
        double charge = 0;     // Σ price × value, over the rows
        double violation = 0;  // Σ weight × degree; only its differences mean anything

        [[nodiscard]] double objective() const { return score - fines; }
        // What the objective would be if the rows were paid for at their prices.
        [[nodiscard]] double lagrangian() const { return score - charge; }
    };

    // `unary` has the scores of the graph's variables, one after another.
    State(const FactorGraph& graph, std::span<const double> unary, Watch& watch);

    void load(Choice choice);
    void set(int variable, int option);

    [[nodiscard]] Choice choice() const { return choice_; }
    [[nodiscard]] std::span<const int> violated() const { return violated_; }
    [[nodiscard]] double degree(int check) const { return checks_[check].degree; }
    [[nodiscard]] double& weight(int check) { return checks_[check].weight; }
    void reset_weights(double weight);

    // Whether the check is a row with summands that read several variables.
    [[nodiscard]] bool counts_tuples(int check) const {
        return first_sum_ <= check && check < first_residue_ &&
               sums.sums[check - first_sum_].has_leaves &&
               sums.sums[check - first_sum_].summands.empty();
    }

    // Appends some changes that may lower the degree. The option -1 stands for all of them.
    void suspects(int check, Random& random, Changes& changes) const;

    // Visits each variable that shares a table or a summand with this one, and perhaps itself.
    void for_each_neighbour(int variable, Callback<void(int)> visit) const;

    // Whether the variable is in a soft table or residue, and whether in a soft row.
    [[nodiscard]] bool is_coupled(int variable) const { return is_coupled_[variable] != 0; }
    [[nodiscard]] bool is_fined(int variable) const { return is_fined_[variable] != 0; }

    // Where an option is in arrays like `unary`.
    [[nodiscard]] std::span<const std::size_t> first() const { return first_; }
    template <class Number>
    [[nodiscard]] std::span<Number> of(int variable, std::span<Number> all) const {
        return all.subspan(first_[variable], graph.domains->size[variable]);
    }

    struct Amount {
        int sum;
        int place;  // among the sum's active entries
        double amount;
    };

    // What the option at this place in `unary` adds to sums.
    [[nodiscard]] std::span<const Amount> amounts(std::size_t place) const {
        return amounts_.size() > 0 ? amounts_[place] : std::span<const Amount>();
    }

    const FactorGraph& graph;
    const std::span<const double> unary;
    std::vector<int> free;  // the variables with several options
    std::vector<const Table*> tables;
    std::vector<const Factor*> whole;  // the wide factors that are no sums and no residues
    Sums sums;
    std::vector<double> prices;  // for each sum; `load` after changing them
    Totals totals;
    int last_fined = -1;  // the check of the soft row whose fine rose last

  private:
    struct Check {
        double degree = 0;
        double weight = 1;
        int place = -1;  // in `violated_`
    };

    // A variable's axis in a table or a leaf.
    struct Axis {
        int owner;
        int stride;
    };

    struct Active {
        int variable;
        Amount* amount;
    };

    template <class Scoped>
    void index_axes(Lists<Axis>& axes, const Scoped& scope_of, std::size_t count);
    void mark_soft();
    void judge(int check, double degree);
    void rescore(int check, double before, double after);
    void add_to(int sum, double amount);
    void activate(int variable, int option);
    void deactivate(int variable, int option);
    void touch(int residue);
    void evaluate_residues();
    [[nodiscard]] double degree_of(const Term& formula, bool truth) const;
    void residue_suspects(int number, Random& random, Changes& changes) const;
    void sum_suspects(int sum, double direction, Random& random, Changes& changes) const;

    Watch* watch_;
    std::vector<int> choice_;
    std::vector<std::size_t> first_;
    std::vector<Check> checks_;  // of the variables, tables, sums and residues, in that order
    int first_table_ = 0;
    int first_sum_ = 0;
    int first_residue_ = 0;
    std::vector<int> violated_;
    Lists<Axis> table_axes_;
    Lists<Axis> leaf_axes_;
    Lists<int> residues_of_;
    Lists<Amount> amounts_;
    std::vector<const double*> table_cells_;
    std::vector<std::size_t> leaf_cells_;
    std::vector<double> values_;               // of the sums
    std::vector<std::vector<Active>> active_;  // for each sum, the chosen options that add to it
    std::vector<double> residue_values_;       // its score, or what it adds to its sum
    std::priority_queue<int> touched_;         // residues
    std::vector<std::array<int, 2>> last_summands_;    // of each sum: that rose, and that fell
    std::vector<std::pair<int, double>> last_shifts_;  // of each residue: a sum, and by how much
    std::vector<std::uint8_t> is_coupled_;
    std::vector<std::uint8_t> is_fined_;
};

}  // namespace ccm
