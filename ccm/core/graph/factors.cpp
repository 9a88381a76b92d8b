#include "graph/factors.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// Sums of steps stay exact as floats, and far from overflow.
constexpr double largest_count = 0x1p52;

}  // namespace

FormulaFactor::FormulaFactor(const Term& term, double weight, bool is_negated,
                             const Domains& domains)
    : term(term), weight(weight), is_negated(is_negated) {
    cost = costs::formula_node * static_cast<double>(term.collect(variables));
    tidy_variables(domains);
    const Range range = term.range();
    if (!range.is_numeric()) faulty();
    ceiling = std::max(scaled(range.low), scaled(range.high));
    if (ceiling == infinity) faulty();
}

const Term* FormulaFactor::distance_of() const {
    if (term.formula == nullptr) return nullptr;
    const std::vector<Term>& operands = term.formula->operands;
    if (term.formula->op == Op::abs) return operands.data();
    if (term.formula->op != Op::max || operands.size() != 2) return nullptr;
    const auto is_zero = [](const Term& each) {
        return each.is_constant() && each.constant.number() == 0;
    };
    return is_zero(operands[0]) ? &operands[1] : is_zero(operands[1]) ? operands.data() : nullptr;
}

void FormulaFactor::explain(Nogood& nogood) const {
    ccm::explain(term, (weight > 0) != is_negated ? Stays::at_most : Stays::at_least, nogood);
}

double Table::ceiling(const Domains& domains) const {
    return is_rule ? rule_ceiling : *std::max_element(scores, scores + scope.cells(domains));
}

void Factor::tidy_variables(const Domains& domains) {
    std::erase_if(variables, [&](int variable) { return domains.size[variable] == 1; });
    if (!std::is_sorted(variables.begin(), variables.end())) {
        std::sort(variables.begin(), variables.end());
    }
    variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
}

bool Count::add(const Term& term, std::int64_t coefficient, std::int64_t& constant,
                const Domains& domains) {
    const Range range = term.range();
    const double scale = std::abs(static_cast<double>(coefficient));
    const double used = static_cast<double>(most) + std::abs(static_cast<double>(constant));
    if (!range.is_whole() ||
        used + scale * std::max({-range.low, range.high, 1.0}) > largest_count) {
        return false;
    }
    if (term.formula == nullptr) {
        const auto [least, greatest] = std::minmax(
            {coefficient * std::llround(range.low), coefficient * std::llround(range.high)});
        constant += least;
        most += greatest - least;
        if (least < greatest) {
            steps.push_back(
                {term.scope.free(domains), term.function, coefficient, -least, greatest - least});
        }
        return true;
    }
    const std::vector<Term>& operands = term.formula->operands;
    const auto add_all = [&](std::int64_t factor) {
        return std::all_of(operands.begin(), operands.end(),
                           [&](const Term& each) { return add(each, factor, constant, domains); });
    };
    switch (term.formula->op) {
        case Op::add:
            return add_all(coefficient);
        case Op::negation:
            constant += coefficient;
            return add_all(-coefficient);
        case Op::negative:
            return add_all(-coefficient);
        case Op::multiply: {
            const std::size_t side = operands[0].is_constant() ? 0 : 1;
            const Value factor = operands[side].constant;
            return factor.is_whole() && scale * std::abs(factor.number()) < largest_count &&
                   add(operands[1 - side], coefficient * factor.bits, constant, domains);
        }
        default:
            return false;
    }
}

std::unique_ptr<Count> Count::of(const Term& formula, bool truth, double penalty,
                                 const Domains& domains) {
    if (formula.formula == nullptr || penalty < 0) return nullptr;
    const Op op = formula.formula->op;
    const std::vector<Term>& operands = formula.formula->operands;
    auto count = std::make_unique<Count>();
    std::int64_t constant = 0;
    double low = -infinity;
    double high = infinity;
    if (op == Op::any || op == Op::all) {
        for (const Term& operand : operands) {
            if (!count->add(operand, 1, constant, domains)) return nullptr;
        }
        const double needed = op == Op::any ? 1 : static_cast<double>(operands.size());
        (truth ? low : high) = truth ? needed : needed - 1;
    } else if (op == Op::at_most || (truth && (op == Op::equal || op == Op::same))) {
        // left - right is compared with the limit, which takes in a real side.
        double limit = 0;
        for (const int side : {0, 1}) {
            const Term& term = operands[side];
            if (op == Op::at_most && term.constant.kind == Kind::real && limit == 0) {
                limit = (2 * side - 1) * term.constant.number();
            } else if (!count->add(term, 1 - 2 * side, constant, domains)) {
                return nullptr;
            }
        }
        const double above = std::floor(limit) + 1;
        limit = above - limit <= tolerance ? above : std::floor(limit);
        (truth ? high : low) = truth ? limit : limit + 1;
        if (op != Op::at_most) low = high;
    } else {
        return nullptr;
    }
    const auto reach = static_cast<double>(count->most);
    count->low = std::llround(std::clamp(low - static_cast<double>(constant), 0.0, reach + 1));
    count->high = std::llround(std::clamp(high - static_cast<double>(constant), -1.0, reach));
    count->penalty = penalty;
    count->finish(domains);
    return count;
}

std::unique_ptr<Count> Count::around_zero(const Term& sum, bool may_fall_short,
                                          const Domains& domains) {
    auto count = std::make_unique<Count>();
    std::int64_t constant = 0;
    if (!count->add(sum, 1, constant, domains)) return nullptr;
    count->high = -constant;
    count->low = may_fall_short ? std::min<std::int64_t>(count->high, 0) : count->high;
    return count;
}

std::unique_ptr<Count> Count::between(std::vector<Step> steps, std::int64_t low, std::int64_t high,
                                      double penalty, const Domains& domains) {
    auto count = std::make_unique<Count>();
    count->low = low;
    count->high = high;
    count->penalty = penalty;
    for (const Step& step : steps) count->most += step.most;
    count->steps = std::move(steps);
    count->finish(domains);
    return count;
}

void Count::finish(const Domains& domains) {
    variables.reserve(steps.size());
    for (const Step& step : steps) {
        for (const int variable : step.scope) variables.push_back(variable);
    }
    tidy_variables(domains);
    cost = costs::table_lookup * static_cast<double>(steps.size() + 1);
    const auto is_mask = [](const Step& step) {
        return step.scope.arity == 1 && step.most == 1 && step.function->codes.size() <= 32;
    };
    if (!std::ranges::all_of(steps, is_mask)) return;
    masks_.reserve(steps.size());
    for (const Step& step : steps) {
        std::uint32_t options = 0;
        for (std::size_t option = 0; option < step.function->codes.size(); ++option) {
            options |= static_cast<std::uint32_t>(step.at(option)) << option;
        }
        masks_.push_back({step.scope[0], options});
    }
}

std::int64_t Count::total(const Domains& domains, Choice choice) const {
    std::int64_t total = 0;
    for (const auto [variable, options] : masks_) total += options >> choice[variable] & 1U;
    if (!masks_.empty()) return total;
    for (const Step& step : steps) total += step.at(step.scope.cell(domains, choice));
    return total;
}

double Count::score(const Domains& domains, Choice choice) const {
    const std::int64_t sum = total(domains, choice);
    return low <= sum && sum <= high ? 0 : -penalty;
}

void Count::explain(Nogood& nogood) const {
    const std::int64_t sum = total(nogood.domains, nogood.choice);
    const bool is_over = sum > high;
    // A step is left free if the count stays broken whatever that step does.
    std::int64_t slack = is_over ? sum - high - 1 : low - 1 - sum;
    for (const Step& step : steps) {
        const std::int64_t now = step.at(step.scope.cell(nogood.domains, nogood.choice));
        const std::int64_t swing = is_over ? now : step.most - now;
        if (swing <= slack) {
            slack -= swing;
            continue;
        }
        nogood.restrict(step.scope, [&](std::size_t cell) {
            return is_over ? step.at(cell) >= now : step.at(cell) <= now;
        });
    }
}

void Factors::clear() {
    constant = 0;
    unary.clear();
    tables.clear();
    wide.clear();
    formulas.clear();
    owned.clear();
    functions.clear();
}

void Factors::add(Table table, const Domains& domains) {
    const auto is_fixed = [&](int variable) { return domains.size[variable] == 1; };
    if (std::any_of(table.scope.begin(), table.scope.end(), is_fixed)) {
        table.scope = table.scope.free(domains);
    }
    if (table.scope.arity == 0) {
        constant += table.scores[0];
    } else {
        (table.scope.arity == 1 ? unary : tables).push_back(table);
    }
}

void Factors::add_rule(const Term& formula, bool truth, double penalty, const Domains& domains,
                       Callback<void(const Term&, bool)> add_table) {
    if (formula.formula != nullptr && formula.formula->op == Op::negation) {
        add_rule(formula.formula->operands[0], !truth, penalty, domains, add_table);
    } else if (formula.formula != nullptr && penalty == infinity &&
               formula.formula->op == (truth ? Op::all : Op::any)) {
        for (const Term& part : formula.formula->operands) {
            add_rule(part, truth, penalty, domains, add_table);
        }
    } else if (formula.function != nullptr) {
        add_table(formula, truth);
    } else if (formula.is_constant()) {
        constant -= formula.constant.truth() == truth ? 0 : penalty;
    } else if (auto count = Count::of(formula, truth, penalty, domains)) {
        wide.push_back(std::move(count));
    } else {
        if (formula.range().kind != Kind::boolean) faulty();
        wide.push_back(std::make_unique<FormulaFactor>(formula, -penalty, truth, domains));
    }
}

void Factors::add_wide_term(const Term& term, double weight, const Domains& domains) {
    wide.push_back(std::make_unique<FormulaFactor>(term, weight, false, domains));
}

void FactorGraph::fold_unary() const {
    for (const Factors* part : parts) {
        for (const Table& table : part->unary) {
            const std::span<double> own = domains->of(table.scope[0], unary);
            for (std::size_t option = 0; option < own.size(); ++option) {
                own[option] += table.scores[option];
            }
        }
    }
}

double FactorGraph::constant() const {
    double sum = 0;
    for (const Factors* part : parts) sum += part->constant;
    return sum;
}

double FactorGraph::objective(Choice choice) const {
    double sum = 0;
    for (const int variable : variables) sum += unary[domains->first[variable] + choice[variable]];
    for (const Factors* part : parts) {
        for (const Table& table : part->tables) sum += table.score(*domains, choice);
        for (const auto& factor : part->wide) sum += factor->score(*domains, choice);
    }
    return sum + constant();
}

}  // namespace ccm
