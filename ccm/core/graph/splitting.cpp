#include "graph/splitting.hpp"

#include <algorithm>
#include <vector>

#include "graph/factors.hpp"

namespace ccm {
namespace {

class Splitter {
  public:
    Splitter(Terms& terms, const Domains& domains, Callback<void(const Term&, bool)> add)
        : terms_(&terms), domains_(&domains), add_(add) {}

    // The rule holds if the excuse does, which is false or a table over one variable.
    void split(const Term& term, bool truth, const Term& excuse) {
        if (!take_apart(term, truth, excuse)) emit(tabulated(term), truth, excuse);
    }

  private:
    bool take_apart(const Term& term, bool truth, const Term& excuse) {
        if (term.formula == nullptr) return false;
        const Op op = term.formula->op;
        const std::vector<Term>& operands = term.formula->operands;
        if (op == Op::negation) return take_apart(operands[0], !truth, excuse);
        if (op == (truth ? Op::all : Op::any)) {
            for (const Term& operand : operands) split(operand, truth, excuse);
            return true;
        }
        if (op == Op::all || op == Op::any) return take_disjunction(operands, truth, excuse);
        return take_sum(term, truth, excuse);
    }

    // If all operands but one are about a single variable, they excuse the other.
    bool take_disjunction(std::span<const Term> operands, bool truth, Term excuse) {
        const auto is_wide = [](const Term& each) { return each.formula != nullptr; };
        if (std::ranges::count_if(operands, is_wide) != 1) return false;
        for (const Term& operand : operands) {
            if (is_wide(operand)) continue;
            if (operand.scope.arity != 1) return false;
            if (!excuse.is_constant() && excuse.scope != operand.scope) return false;
            excuse = either(excuse, literal(operand, truth));
        }
        return take_apart(*std::ranges::find_if(operands, is_wide), truth, excuse);
    }

    // A sum that must be at its least or at its most. As in `x + y + z <= 3 * on`, one summand
    // may decide between that and no rule at all.
    bool take_sum(const Term& term, bool truth, Term excuse) {
        const std::unique_ptr<Count> count = Count::of(term, truth, infinity, *domains_);
        if (count == nullptr || count->low > count->high) return false;
        if (count->low > 0 && count->high < count->most) return false;
        const bool is_upper = count->low == 0;
        const std::int64_t slack = is_upper ? count->high : count->most - count->low;
        const Count::Step* decisive = nullptr;
        if (slack > 0) {
            decisive = &*std::ranges::max_element(count->steps, {}, &Count::Step::most);
            if (decisive->most != slack || count->most > 2 * slack || !excuse.is_constant() ||
                decisive->scope.arity != 1 || decisive->function->values.size() != 2) {
                return false;
            }
            excuse = is_idle(*decisive, is_upper);
        }
        for (const Count::Step& step : count->steps) {
            if (&step != decisive) emit(is_idle(step, is_upper), true, excuse);
        }
        return true;
    }

    // Whether the step uses up none of the slack.
    Term is_idle(const Count::Step& step, bool is_upper) {
        const Range& range = step.function->range;
        const double end = is_upper == (step.coefficient > 0) ? range.low : range.high;
        const Term number = Term::of(Value::integer(std::llround(end)));
        const Term own = Term::of(step.function, step.scope);
        return end == range.low ? terms_->apply(Op::at_most, {own, number})
                                : terms_->apply(Op::at_most, {number, own});
    }

    // The grounder leaves quantifiers as formulas for our sake, however small they are.
    Term tabulated(const Term& term) {
        if (term.formula == nullptr) return term;
        const Op op = term.formula->op;
        if (op != Op::all && op != Op::any && op != Op::negation) return term;
        std::vector<Term> operands = term.formula->operands;
        bool has_changed = term.formula->is_deferred;
        for (Term& operand : operands) {
            const Formula* before = operand.formula;
            operand = tabulated(operand);
            has_changed = has_changed || operand.formula != before;
        }
        return has_changed ? terms_->apply(op, operands) : term;
    }

    Term literal(const Term& term, bool truth) {
        return truth ? term : terms_->apply(Op::negation, {term});
    }

    Term either(const Term& excuse, const Term& term) {
        return excuse.is_constant() ? term : terms_->apply(Op::any, {excuse, term});
    }

    void emit(const Term& term, bool truth, const Term& excuse) {
        if (excuse.is_constant()) {
            add_(term, truth);
        } else {
            add_(either(excuse, literal(term, truth)), true);
        }
    }

    Terms* terms_;
    const Domains* domains_;
    Callback<void(const Term&, bool)> add_;
};

}  // namespace

void split_rule(const Term& formula, bool truth, Terms& terms, const Domains& domains,
                Callback<void(const Term&, bool)> add) {
    Splitter(terms, domains, add).split(formula, truth, Term::of(Value::boolean(false)));
}

}  // namespace ccm
