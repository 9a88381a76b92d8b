// Grounds lowered statements to factors. It meets every fault that any assignment could meet.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/agreements.hpp"
#include "graph/factors.hpp"
#include "graph/indicators.hpp"
#include "graph/terms.hpp"
#include "interpreter/evaluator.hpp"

namespace ccm {

class Grounder {
  public:
    // One grounding of a score.
    struct ScoreLookup {
        std::span<const Term> axes;
        // The cell of the table that these values of the axes select, or -1.
        Callback<std::int64_t(std::span<const Value>)> cell;
        double weight;
    };

    explicit Grounder(Evaluator& evaluator) : evaluator_(&evaluator) {}

    // Begin the evaluator's instance, with the declared domains.
    void attach();

    // Each variable that has some keeps only those positions in its declared set.
    void shrink(std::vector<std::vector<int>> positions);

    // From now on, each of these groups is one variable. It does not go with `shrink`.
    void merge(const Indicators& indicators);

    [[nodiscard]] const Domains& domains() const { return *domains_; }

    // The position in its declared set of a variable's option.
    [[nodiscard]] int position(int variable, int option) const {
        return positions_.empty() || positions_[variable].empty() ? option
                                                                  : positions_[variable][option];
    }

    // What is added between these two calls goes to `factors`. For an instance's own statements,
    // give its `unary` scores: they take those on one variable, and agreements are held back.
    void open(Factors& factors, std::span<double> unary = {});
    void close();

    // Adds those that were held back, once the rest of the graph is known.
    void add_agreements(const FactorGraph& graph);

    void add(const Rule& rule);
    void add(const Objective& objective);
    void add(const Score& score);
    void add(const GlobalStatement& global);

    void for_each_row(const Score& score, Callback<void(const ScoreLookup&)> visit);

    // weight * term
    void add_term(const Term& term, double weight);

    Term term(const Expr& expr);

    [[nodiscard]] Evaluator& evaluator() const { return *evaluator_; }
    [[nodiscard]] Terms& terms() { return terms_; }

  private:
    // All that is said of one scope, so that it becomes one table of rules and one of scores.
    struct Merged {
        Scope scope;
        const Function* rules = nullptr;
        int scores = -1;  // in the factors' `owned`
    };

    Term variable(int array, std::int64_t slot);
    Term indicator(int array, const Indicators::Member& member);
    Term required(const Expr& expr, bool truth);
    Term junction(const Expr& expr, std::optional<bool> required_truth = {});
    Term conditional(const Expr& expr);
    Term mapped(const Expr& expr, std::span<const Term> operands);
    void add_rule(const Term& formula, bool truth, double penalty);
    void add_rule_table(Term scores);
    void add_distance(const Term& distance, double penalty);
    void add_lookup(std::span<const Term> indices, Callback<double(std::span<const Value>)> score);
    void add_summands(const Expr& expr, double weight);
    void add_scores(const Term& table, std::span<const double> by_code);
    Merged& merged(const Scope& scope);

    Evaluator* evaluator_;
    Terms terms_;
    const Domains* domains_ = nullptr;
    Domains shrunk_;
    std::vector<std::vector<int>> positions_;
    std::vector<const Function*> array_values_;     // by item
    std::vector<const Function*> variable_values_;  // by variable, where it is shrunk
    const Indicators* indicators_ = nullptr;
    std::vector<const Function*> indicator_values_;  // by item and kind of member
    Factors* factors_ = nullptr;
    std::span<double> unary_;
    PendingAgreements agreements_;
    std::vector<Merged> merged_;
    HashIndex merged_index_;
    std::vector<Term> stack_;  // the operands of the expressions that are being ground
    std::vector<Value> values_;
    std::vector<double> by_code_;
};

}  // namespace ccm
