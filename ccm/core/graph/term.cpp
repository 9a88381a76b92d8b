#include "graph/term.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ccm {
namespace {

constexpr Range truth_values{.low = 0, .high = 1, .kind = Kind::boolean};

Range numbers(const Term& term) {
    Range range = term.range();
    if (!range.is_numeric()) faulty();
    range.kind = std::max(range.kind, Kind::integer);
    return range;
}

Range corners(const Range& a, double b_low, double b_high, Kind kind) {
    const auto [low, high] = std::minmax(
        {times(a.low, b_low), times(a.low, b_high), times(a.high, b_low), times(a.high, b_high)});
    return {low, high, kind};
}

Range quotient(Op op, const Range& a, const Range& b) {
    const double divisor = b.low;
    if (divisor != b.high || divisor == 0 || !std::isfinite(divisor)) faulty();
    const Kind kind = op == Op::divide ? Kind::real : std::max(a.kind, b.kind);
    const auto [low, high] = std::minmax({a.low / divisor, a.high / divisor});
    if (op == Op::divide) return {low, high, kind};
    if (!std::isfinite(low) || !std::isfinite(high)) faulty();
    if (op == Op::modulo) return {std::min(divisor, 0.0), std::max(divisor, 0.0), kind};
    // A real quotient may round up to the next whole number.
    return {std::floor(low) - (kind == Kind::real ? 1 : 0), std::floor(high), kind};
}

// Interval arithmetic.
Range arithmetic_range(Op op, const std::vector<Term>& operands) {
    Range a = numbers(operands.front());
    if (op == Op::negative) return {-a.high, -a.low, a.kind};
    if (op == Op::abs) return {std::max({a.low, -a.high, 0.0}), std::max(a.high, -a.low), a.kind};
    if (op == Op::log) return {std::log(a.low), std::log(a.high), Kind::real};
    if (op == Op::exp) return {std::exp(a.low), std::exp(a.high), Kind::real};
    for (const Term& operand : std::span(operands).subspan(1)) {
        const Range b = numbers(operand);
        const Kind kind = std::max(a.kind, b.kind);
        if (op == Op::add) {
            if (std::isnan(a.low + b.high) || std::isnan(a.high + b.low)) faulty();
            a = {a.low + b.low, a.high + b.high, kind};
        } else if (op == Op::min) {
            a = {std::min(a.low, b.low), std::min(a.high, b.high), kind};
        } else if (op == Op::max) {
            a = {std::max(a.low, b.low), std::max(a.high, b.high), kind};
        } else {
            a = op == Op::multiply ? corners(a, b.low, b.high, kind) : quotient(op, a, b);
        }
        // Bounds on integers must be exact.
        if (a.is_whole() && std::max(-a.low, a.high) >= 0x1p52) too_large();
    }
    return a;
}

bool takes(Op op, std::size_t operands) {
    if (op <= Op::alldifferent) return operands >= 1;
    if (op <= Op::exp) return operands == 1;
    return op == Op::select ? operands >= 2 : op <= Op::modulo && operands == 2;
}

Range range_of(Op op, const std::vector<Term>& operands) {
    if (!takes(op, operands.size())) faulty();
    switch (op) {
        case Op::all:
        case Op::any:
        case Op::negation:
        case Op::iff:
            for (const Term& operand : operands) {
                if (operand.range().kind != Kind::boolean) faulty();
            }
            return truth_values;
        case Op::at_most:
            for (const Term& operand : operands) numbers(operand);
            return truth_values;
        case Op::equal:
        case Op::same:
        case Op::alldifferent:
            return truth_values;
        case Op::select: {
            if (!operands[0].range().is_whole()) faulty();
            Range range;
            for (const Term& branch : std::span(operands).subspan(1)) range.include(branch.range());
            return range;
        }
        default:
            const Range range = arithmetic_range(op, operands);
            if (std::isnan(range.low) || std::isnan(range.high)) faulty();
            return range;
    }
}

const Term& selected(const Formula& formula, const Domains& domains, Choice choice) {
    const std::int64_t index = formula.operands[0].value(domains, choice).bits;
    if (index < 0 || index + 1 >= std::ssize(formula.operands)) faulty();
    return formula.operands[static_cast<std::size_t>(index) + 1];
}

Value value_of(const Formula& formula, const Domains& domains, Choice choice) {
    const Op op = formula.op;
    const std::vector<Term>& operands = formula.operands;
    if (op == Op::select) return selected(formula, domains, choice).value(domains, choice);
    if (op == Op::all || op == Op::any) {
        for (const Term& operand : operands) {
            const Value value = operand.value(domains, choice);
            if (value.truth() == (op == Op::any)) return value;
        }
        return Value::boolean(op == Op::all);
    }
    if (op == Op::alldifferent) {
        std::vector<Value> values;
        values.reserve(operands.size());
        for (const Term& operand : operands) values.push_back(operand.value(domains, choice));
        return compute(op, values);
    }
    Value result = operands[0].value(domains, choice);
    if (operands.size() == 1) return compute(op, std::span(&result, 1));
    for (const Term& operand : std::span(operands).subspan(1)) {
        result = compute(op, result, operand.value(domains, choice));
    }
    return result;
}

Stays opposite(Stays stays) {
    return static_cast<Stays>(-static_cast<int>(stays));
}

bool is_less(Value a, Value b) {
    return a.is_whole() && b.is_whole() ? a.bits < b.bits : a.number() < b.number();
}

// `lesser` does not rise, and `greater` does not fall.
void explain_order(const Term& lesser, const Term& greater, Nogood& nogood) {
    explain(lesser, Stays::at_most, nogood);
    explain(greater, Stays::at_least, nogood);
}

// Gives false if nothing short of fixing every operand is known to do.
bool explain_formula(const Formula& formula, Value now, Stays stays, Nogood& nogood) {
    const std::vector<Term>& operands = formula.operands;
    const auto value = [&](const Term& term) { return term.value(nogood.domains, nogood.choice); };
    switch (formula.op) {
        case Op::all:
        case Op::min:
        case Op::any:
        case Op::max: {
            // One operand is enough to hold a minimum down, or a maximum up.
            const bool is_minimum = formula.op == Op::all || formula.op == Op::min;
            if (stays == (is_minimum ? Stays::at_most : Stays::at_least)) {
                const auto decisive = std::find_if(operands.begin(), operands.end(),
                                                   [&](auto& t) { return same(value(t), now); });
                if (decisive == operands.end()) return false;
                explain(*decisive, stays, nogood);
                return true;
            }
            [[fallthrough]];
        }
        case Op::add:
            for (const Term& operand : operands) explain(operand, stays, nogood);
            return true;
        case Op::negation:
        case Op::negative:
            explain(operands[0], opposite(stays), nogood);
            return true;
        case Op::multiply: {
            const std::size_t factor = operands[0].is_constant() ? 0 : 1;
            if (!operands[factor].is_constant()) return false;
            const bool is_negative = operands[factor].constant.number() < 0;
            explain(operands[1 - factor], is_negative ? opposite(stays) : stays, nogood);
            return true;
        }
        case Op::at_most:
            explain_order(operands[now.truth() ? 0 : 1], operands[now.truth() ? 1 : 0], nogood);
            return true;
        case Op::equal:
        case Op::same: {
            const bool are_numbers =
                operands[0].range().is_numeric() && operands[1].range().is_numeric();
            if (now.truth() || !are_numbers) return false;
            const std::size_t lesser = is_less(value(operands[0]), value(operands[1])) ? 0 : 1;
            explain_order(operands[lesser], operands[1 - lesser], nogood);
            return true;
        }
        case Op::alldifferent: {
            std::vector<Value> seen;
            HashIndex index;
            for (const Term& operand : operands) {
                const Value own = value(operand);
                const int twin =
                    index.find(hash_of(own), [&](int k) { return same(seen[k], own); });
                if (twin >= 0) {
                    explain(operands[twin], Stays::equal, nogood);
                    explain(operand, Stays::equal, nogood);
                    return true;
                }
                seen.push_back(own);
                index.insert(hash_of(own));
            }
            return false;
        }
        case Op::select:
            explain(operands[0], Stays::equal, nogood);
            explain(selected(formula, nogood.domains, nogood.choice), stays, nogood);
            return true;
        default:
            return false;
    }
}

}  // namespace

Range Range::of(Value value) {
    if (!value.is_number()) return {.kind = value.kind};
    return {value.number(), value.number(), value.kind};
}

void Range::include(const Range& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    kind = std::max(kind, other.kind);
}

Function Function::of(std::span<const Value> values, std::vector<int> codes) {
    Function function{.values = {}, .codes = std::move(codes), .range = {}};
    std::vector<int> renumbered(values.size(), -1);
    HashIndex index;
    for (int& code : function.codes) {
        int& number = renumbered[code];
        if (number < 0) {
            const Value value = values[code];
            number = index.find(hash_of(value), [&](int k) { return function.values[k] == value; });
            if (number < 0) {
                number = index.insert(hash_of(value));
                function.values.push_back(value);
                function.range.include(Range::of(value));
            }
        }
        code = number;
    }
    return function;
}

Range Term::range() const {
    if (function != nullptr) return function->range;
    return formula != nullptr ? formula->range : Range::of(constant);
}

Value Term::value(const Domains& domains, Choice choice) const {
    if (function != nullptr) return function->at(scope.cell(domains, choice));
    return formula != nullptr ? value_of(*formula, domains, choice) : constant;
}

std::size_t Term::collect(std::vector<int>& variables) const {
    variables.insert(variables.end(), scope.begin(), scope.end());
    std::size_t nodes = 1;
    if (formula != nullptr) {
        for (const Term& operand : formula->operands) nodes += operand.collect(variables);
    }
    return nodes;
}

Term make_formula(Op op, std::vector<Term> operands, Formulas& owner) {
    const Range range = range_of(op, operands);
    owner.push_back(std::make_unique<Formula>(Formula{op, std::move(operands), range}));
    return {.constant = {}, .formula = owner.back().get(), .scope = {}};
}

void explain(const Term& term, Stays stays, Nogood& nogood) {
    if (term.is_constant()) return;
    const Value now = term.value(nogood.domains, nogood.choice);
    const Range range = term.range();
    if (range.kind == Kind::boolean && stays == Stays::equal) {
        stays = now.truth() ? Stays::at_least : Stays::at_most;
    }
    if (stays != Stays::equal && std::abs(now.number()) < 0x1p52) {
        // At its own bound, it has nowhere to go.
        if (now.number() == (stays == Stays::at_most ? range.high : range.low)) return;
    }
    if (term.function != nullptr) {
        nogood.restrict(term.scope, [&](std::size_t cell) {
            const Value other = term.function->at(cell);
            if (stays == Stays::equal) return same(other, now);
            return stays == Stays::at_most ? !is_less(now, other) : !is_less(other, now);
        });
    } else if (!explain_formula(*term.formula, now, stays, nogood)) {
        for (const Term& operand : term.formula->operands) explain(operand, Stays::equal, nogood);
    }
}

}  // namespace ccm
