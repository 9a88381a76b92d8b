#include "local/sums.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/costs.hpp"
#include "base/set.hpp"

namespace ccm {
namespace {

// A shorter sum is quicker to add up again.
constexpr std::size_t long_sum = 4;

}  // namespace

void Sums::Linear::add(const Term& term, double coefficient) {
    if (term.formula == nullptr) {
        if (term.is_constant()) constant += times(coefficient, term.constant.number());
        if (!term.is_constant()) tables.push_back({term, coefficient});
        return;
    }
    const Op op = term.formula->op;
    const std::vector<Term>& operands = term.formula->operands;
    if (op == Op::add || op == Op::negative || op == Op::negation) {
        constant += op == Op::negation ? coefficient : 0;
        for (const Term& each : operands) add(each, op == Op::add ? coefficient : -coefficient);
    } else if (op == Op::multiply && (operands[0].is_constant() || operands[1].is_constant())) {
        const std::size_t side = operands[0].is_constant() ? 0 : 1;
        add(operands[1 - side], times(coefficient, operands[side].constant.number()));
    } else if (op == Op::divide && operands[1].is_constant()) {
        add(operands[0], coefficient / operands[1].constant.number());
    } else {
        formulas.push_back({term, coefficient});
    }
}

const Sums::Sparse& Sums::sparse(const Function& function) {
    const auto [known, is_new] = sparse_.try_emplace(&function);
    Sparse& own = known->second;
    if (!is_new) return own;
    watch_->spend(costs::table_lookup * static_cast<double>(function.codes.size()));
    std::vector<int> counts(function.values.size(), 0);
    for (const int code : function.codes) counts[code] += 2;
    ++counts[function.codes[0]];
    own.commonest = function.values[std::ranges::max_element(counts) - counts.begin()].number();
    for (int cell = 0; cell < std::ssize(function.codes); ++cell) {
        const double value = function.at(cell).number();
        if (value != own.commonest) own.others.emplace_back(cell, value);
    }
    return own;
}

// Gives its number, or -1 if it can be infinite.
int Sums::add_sum(const Linear& linear, Sum sum) {
    double reach = std::abs(linear.constant);
    double swing = 0;
    for (const auto* summands : {&linear.tables, &linear.formulas}) {
        for (const auto& [term, coefficient] : *summands) {
            const Range range = term.range();
            reach += std::abs(coefficient) * std::max(-range.low, range.high);
            // A formula may range far more widely than one change moves it.
            swing += std::abs(coefficient) * (term.formula != nullptr ? 1 : range.high - range.low);
        }
    }
    if (!(reach < largest_score)) return -1;
    const auto summands = static_cast<double>(linear.tables.size() + linear.formulas.size());
    watch_->spend(2 * costs::entry * summands);
    sum.rounder = std::ldexp(1.5, std::ilogb(std::max(reach, tolerance)) + 3);
    sum.unit = swing > 0 ? swing / summands : 1;
    sum.base = sum.rounded(linear.constant);
    sum.has_leaves = !linear.formulas.empty();
    const auto number = static_cast<int>(sums.size());
    for (const auto& [term, coefficient] : linear.tables) {
        const Scope scope = term.scope.free(*domains_);
        if (scope.arity != 1) {
            leaves.push_back({number, scope, term.function, coefficient});
            sum.has_leaves = true;
            continue;
        }
        const Sparse& own = sparse(*term.function);
        const double usual = sum.rounded(coefficient * own.commonest);
        sum.base += usual;
        watch_->spend(costs::table_lookup * static_cast<double>(own.others.size()));
        for (const auto& [option, value] : own.others) {
            entries.push_back({number, scope[0], option, sum.rounded(coefficient * value) - usual});
            (entries.back().amount > 0 ? sum.can_rise : sum.can_fall) = true;
        }
    }
    sums.push_back(std::move(sum));
    for (const auto& [term, coefficient] : linear.formulas) {
        const int residue = add_residue(term, {.sum = number, .coefficient = coefficient});
        sums[number].summands.push_back(residue);
    }
    return number;
}

// Each value is taken at most once.
bool Sums::add_alldifferent(const Formula& formula) {
    const auto is_wide = [&](const Term& term) {
        return term.formula != nullptr || term.scope.free(*domains_).arity > 1;
    };
    if (std::ranges::any_of(formula.operands, is_wide)) return false;
    const std::size_t first_entry = entries.size();
    const auto first = static_cast<int>(sums.size());
    Set values;
    values.clear();
    const auto row_of = [&](Value value) {
        if (values.insert(value))
            sums.push_back({.high = 1, .penalty = infinity, .can_rise = true});
        return first + static_cast<int>(values.position(value));
    };
    for (const Term& term : formula.operands) {
        const Scope scope = term.scope.free(*domains_);
        if (scope.arity == 0) {
            const int row = row_of(term.is_constant() ? term.constant : term.function->at(0));
            ++sums[row].base;
            continue;
        }
        watch_->spend(2 * costs::entry * domains_->size[scope[0]]);
        for (int option = 0; option < domains_->size[scope[0]]; ++option) {
            entries.push_back({row_of(term.function->at(option)), scope[0], option, 1});
        }
    }
    std::ranges::sort(std::span(entries).subspan(first_entry), {}, [](const Entry& entry) {
        return std::tuple(entry.sum, entry.variable, entry.option);
    });
    return true;
}

// A comparison of reals, or a cost on how far a sum is above 0 or away from it.
bool Sums::add_row(const FormulaFactor& factor) {
    const Formula* formula = factor.term.formula;
    if (formula == nullptr || factor.weight >= 0) return false;
    const Op op = formula->op;
    const std::vector<Term>& operands = formula->operands;
    if (factor.required() != nullptr && op == Op::alldifferent) return add_alldifferent(*formula);
    if (!std::ranges::all_of(operands, [](const Term& t) { return t.range().is_numeric(); })) {
        return false;
    }
    Linear linear;
    Sum row;
    if (op == Op::at_most || (op == Op::equal && factor.is_negated)) {
        linear.add(operands[0], 1);
        linear.add(operands[1], -1);
        row.penalty = -factor.weight;
        (factor.is_negated ? row.high : row.low) = (factor.is_negated ? 1 : 2) * tolerance;
        if (op == Op::equal) row.low = -tolerance;
    } else if (const Term* inner = factor.distance_of()) {
        linear.add(*inner, 1);
        row = {.low = op == Op::abs ? 0 : -infinity, .high = 0, .slope = -factor.weight};
    } else {
        return false;
    }
    return add_sum(linear, row) >= 0;
}

Term Sums::residue_of(const Term& term, int residue) {
    residues[residue].cost += costs::formula_node;
    watch_->spend(4 * costs::formula_node);
    if (term.formula == nullptr) {
        for (const int variable : term.scope) residues[residue].variables.push_back(variable);
        return term;
    }
    const Formula& formula = *term.formula;
    Formula& copy =
        *formulas_.emplace_back(std::make_unique<Formula>(Formula{formula.op, {}, formula.range}));
    if (formula.op == Op::add && formula.operands.size() >= long_sum) {
        Linear linear;
        linear.add(term, 1);
        Value* operand = &copy.operands.emplace_back(Term::of(Value::integer(0))).constant;
        const int sum = add_sum(
            linear, {.residue = residue, .operand = operand, .is_whole = formula.range.is_whole()});
        if (sum >= 0) residues[residue].sums.push_back(sum);
        if (sum < 0) copy.operands.clear();
    }
    if (copy.operands.empty()) {
        for (const Term& operand : formula.operands)
            copy.operands.push_back(residue_of(operand, residue));
    }
    return {.constant = {}, .formula = &copy, .scope = {}};
}

// Those inside it get higher numbers.
int Sums::add_residue(const Term& term, Residue residue) {
    const auto number = static_cast<int>(residues.size());
    residues.push_back(std::move(residue));
    const Term rest = residue_of(term, number);
    residues[number].term = rest;
    std::vector<int>& variables = residues[number].variables;
    std::ranges::sort(variables);
    variables.erase(std::ranges::unique(variables).begin(), variables.end());
    return number;
}

bool Sums::add(const Factor& factor, const Domains& domains, Watch& watch) {
    domains_ = &domains;
    watch_ = &watch;
    if (const auto* count = dynamic_cast<const Count*>(&factor)) {
        Linear linear;
        linear.tables.reserve(count->steps.size());
        for (const Count::Step& step : count->steps) {
            linear.add(Term::of(step.function, step.scope), static_cast<double>(step.coefficient));
            linear.constant += static_cast<double>(step.shift);
        }
        const auto side = [](bool binds, std::int64_t bound, double otherwise) {
            return binds ? static_cast<double>(bound) : otherwise;
        };
        add_sum(linear, {.low = side(count->low > 0, count->low, -infinity),
                         .high = side(count->high < count->most, count->high, infinity),
                         .penalty = count->penalty});
        return true;
    }
    const auto* formula = dynamic_cast<const FormulaFactor*>(&factor);
    if (formula != nullptr && !add_row(*formula)) add_residue(formula->term, {.factor = formula});
    return formula != nullptr;
}

}  // namespace ccm
