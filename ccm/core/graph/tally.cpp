#include "graph/tally.hpp"

#include <algorithm>

#include "base/costs.hpp"

namespace ccm {
namespace {

bool depends_only_on(const Term& term, const Formula* sum) {
    if (term.formula == nullptr) return term.is_constant();
    return term.formula == sum || std::ranges::all_of(term.formula->operands, [&](const Term& t) {
               return depends_only_on(t, sum);
           });
}

// The innermost sum through which the term reads all its variables, or null.
const Term* sum_in(const Term& whole) {
    const Term* found = nullptr;
    for (const Term* term = &whole; term->formula != nullptr;) {
        if (term->formula->op == Op::add && depends_only_on(whole, term->formula)) found = term;
        const std::vector<Term>& operands = term->formula->operands;
        const auto inner = std::ranges::find_if_not(operands, &Term::is_constant);
        if (inner == operands.end()) break;
        term = &*inner;
    }
    return found;
}

Value value_at(const Term& term, const Formula* sum, Value total) {
    if (term.formula == nullptr) return term.constant;
    if (term.formula == sum) return total;
    const std::vector<Term>& operands = term.formula->operands;
    if (term.formula->op == Op::select) {
        const std::int64_t index = value_at(operands[0], sum, total).bits;
        if (index < 0 || index + 1 >= std::ssize(operands)) faulty();
        return value_at(operands[index + 1], sum, total);
    }
    std::vector<Value> values;
    values.reserve(operands.size());
    for (const Term& operand : operands) values.push_back(value_at(operand, sum, total));
    return compute(term.formula->op, values);
}

std::optional<Tally> tally_of(const FormulaFactor& factor, const Domains& domains) {
    const Term* sum = sum_in(factor.term);
    const auto count = sum != nullptr ? Count::around_zero(*sum, false, domains) : nullptr;
    if (count == nullptr || static_cast<double>(count->most) > costs::most_cases) return {};
    Tally tally{count->steps, {}};
    for (std::int64_t total = 0; total <= count->most; ++total) {
        const Value value = Value::integer(total - count->high);
        tally.scores.push_back(factor.scaled(value_at(factor.term, sum->formula, value).number()));
    }
    while (tally.top() > 0 && tally.scores.back() == tally.scores.end()[-2])
        tally.scores.pop_back();
    return tally;
}

}  // namespace

std::optional<Tally> Tally::of(const Factor& factor, const Domains& domains, double most_totals) {
    if (const auto* formula = dynamic_cast<const FormulaFactor*>(&factor)) {
        const std::optional<Tally> tally = tally_of(*formula, domains);
        return tally && static_cast<double>(tally->top()) <= most_totals ? tally : std::nullopt;
    }
    const auto* count = dynamic_cast<const Count*>(&factor);
    if (count == nullptr) return {};
    const std::int64_t top = count->high < count->most ? count->high + 1 : count->low;
    if (static_cast<double>(top) > most_totals) return {};
    Tally tally{count->steps, {}};
    for (std::int64_t total = 0; total <= top; ++total) {
        tally.scores.push_back(count->low <= total && total <= count->high ? 0 : -count->penalty);
    }
    return tally;
}

}  // namespace ccm
