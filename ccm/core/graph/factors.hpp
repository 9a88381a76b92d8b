// The factor graph. An assignment's objective is its unary scores plus all factors' scores, and a
// hard rule that it breaks scores -inf.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "graph/domains.hpp"
#include "graph/moves.hpp"
#include "graph/nogood.hpp"
#include "graph/term.hpp"

namespace ccm {

// Sums of larger scores could overflow. No such bound is needed below, where -inf is legal.
constexpr double largest_score = 1e150;

// A factor over a few variables, with a score for each cell.
struct Table {
    Scope scope;
    // A rule is mostly kept, so it is taken up only once it is broken. Other tables always are.
    bool is_rule = false;
    const double* scores = nullptr;
    double rule_ceiling = 0;  // the largest of a rule's scores

    [[nodiscard]] double score(const Domains& domains, Choice choice) const {
        return scores[scope.cell(domains, choice)];
    }

    [[nodiscard]] double ceiling(const Domains& domains) const;
};

// A factor over too many variables for a table.
class Factor {
  public:
    Factor() = default;
    Factor(const Factor&) = delete;
    Factor& operator=(const Factor&) = delete;
    virtual ~Factor() = default;

    [[nodiscard]] virtual double score(const Domains& domains, Choice choice) const = 0;

    // Restricts the nogood until the factor scores no more than it does now.
    virtual void explain(Nogood& nogood) const = 0;

    // The formula that must be true, if that is all the factor says.
    [[nodiscard]] virtual const Formula* required() const { return nullptr; }

    // Null if changes of single variables serve local search well enough.
    [[nodiscard]] virtual std::unique_ptr<Moves> moves() const { return nullptr; }

    std::vector<int> variables;  // ascending, distinct, and each with several options
    double ceiling = 0;          // no score is higher
    double cost = 0;             // of one call of `score`

  protected:
    // Brings `variables` to that form.
    void tidy_variables(const Domains& domains);
};

// Any ground expression: `weight * term`, or if it is negated, `weight` where the term is false.
class FormulaFactor final : public Factor {
  public:
    FormulaFactor(const Term& term, double weight, bool is_negated, const Domains& domains);

    [[nodiscard]] double score(const Domains& domains, Choice choice) const override {
        return scaled(term.value(domains, choice).number());
    }

    void explain(Nogood& nogood) const override;

    [[nodiscard]] const Formula* required() const override {
        return is_negated && weight == -infinity ? term.formula : nullptr;
    }

    // The x of a term `max(0, x)` or `abs(x)`, as a penalty per unit has; or else null.
    [[nodiscard]] const Term* distance_of() const;

    [[nodiscard]] double scaled(double value) const {
        return times(weight, is_negated ? 1 - value : value);
    }

    const Term term;
    const double weight;
    const bool is_negated;
};

// low <= the sum of the steps <= high, or else the penalty, which is inf for a hard rule.
class Count final : public Factor {
  public:
    // A table of whole numbers whose least is 0.
    struct Step {
        Scope scope;
        const Function* function;
        std::int64_t coefficient;
        std::int64_t shift;
        std::int64_t most;

        [[nodiscard]] std::int64_t at(std::size_t cell) const {
            return coefficient * function->at(cell).bits + shift;
        }
    };

    // The formula as a count, or null: a clause, or a comparison of sums of whole numbers.
    static std::unique_ptr<Count> of(const Term& formula, bool truth, double penalty,
                                     const Domains& domains);

    // Whether a sum of whole numbers is 0, or with `may_fall_short`, at most 0. Null if it is no
    // such sum. Its bounds may lie outside what the steps can add up to.
    static std::unique_ptr<Count> around_zero(const Term& sum, bool may_fall_short,
                                              const Domains& domains);

    static std::unique_ptr<Count> between(std::vector<Step> steps, std::int64_t low,
                                          std::int64_t high, double penalty,
                                          const Domains& domains);

    [[nodiscard]] double score(const Domains& domains, Choice choice) const override;
    void explain(Nogood& nogood) const override;

    std::vector<Step> steps;
    std::int64_t low = 0;
    std::int64_t high = 0;
    std::int64_t most = 0;  // what the steps can add up to
    double penalty = infinity;

  private:
    // A step that is 1 at these options of a variable, and else 0.
    struct Mask {
        int variable;
        std::uint32_t options;
    };

    [[nodiscard]] std::int64_t total(const Domains& domains, Choice choice) const;
    void finish(const Domains& domains);
    bool add(const Term& term, std::int64_t coefficient, std::int64_t& constant,
             const Domains& domains);

    std::vector<Mask> masks_;  // the steps again, in far less memory, if all have this form
};

// The factors of some statements, with the memory that they point to.
struct Factors {
    double constant = 0;
    std::vector<Table> unary;
    std::vector<Table> tables;
    std::vector<std::unique_ptr<Factor>> wide;
    Formulas formulas;
    std::vector<std::vector<double>> owned;
    std::vector<std::unique_ptr<Function>> functions;

    void clear();

    // Files the table under `constant`, `unary` or `tables`, by its number of free variables.
    void add(Table table, const Domains& domains);

    // A formula that costs the penalty when it does not have this truth value. A hard conjunction
    // is taken apart. The parts that are tables go to `add_table`, each with its truth value.
    void add_rule(const Term& formula, bool truth, double penalty, const Domains& domains,
                  Callback<void(const Term&, bool)> add_table);

    // weight * term
    void add_wide_term(const Term& term, double weight, const Domains& domains);
};

// One instance. `unary` and the domains may cover other instances' variables too.
struct FactorGraph {
    const Domains* domains = nullptr;
    std::span<const int> variables;
    std::span<double> unary;  // for every option
    std::vector<const Factors*> parts;

    // Adds the parts' unary tables to `unary`. Call it once, before any decoder.
    void fold_unary() const;

    [[nodiscard]] double constant() const;
    [[nodiscard]] double objective(Choice choice) const;
};

}  // namespace ccm
