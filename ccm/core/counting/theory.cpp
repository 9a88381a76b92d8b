#include "counting/theory.hpp"

#include <algorithm>
#include <utility>

#include "base/costs.hpp"

namespace ccm::counting {
namespace {

// SplitMix64's output function.
std::uint64_t scrambled(std::uint64_t bits) {
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBULL;
    return bits ^ bits >> 31U;
}

}  // namespace

void Fingerprint::add(std::uint64_t kind, std::uint64_t number, std::uint64_t value) {
    const std::uint64_t name = number << 3U | kind;
    low += scrambled(scrambled(name + 0x9E3779B97F4A7C15ULL) + value);
    high += scrambled(scrambled(value + 0xD1B54A32D192ED03ULL) - name);
}

Fingerprint Theory::fingerprint() const {
    Fingerprint print;
    std::uint64_t position = 0;
    const auto add = [&](std::int64_t number) { print.add(0, position++, number); };
    std::ranges::for_each(domains.size, add);
    for (int row = 0; row < rows.size(); ++row) {
        add(-1);
        add(needs[row]);
        for (const Entry& entry : rows[row]) add(entry.variable);
    }
    add(-2);
    std::ranges::for_each(weights, add);
    for (const Weighing& weighing : weighings) {
        add(-3);
        std::ranges::for_each(weighing.scope, add);
    }
    return print;
}

Theory::Sum& Theory::Sum::add(const Sum& other, std::int64_t factor) {
    constant += factor * other.constant;
    for (const auto& [variable, numbers] : other.terms) {
        std::vector<std::int64_t>& own = terms[variable];
        own.resize(numbers.size());
        for (std::size_t k = 0; k < own.size(); ++k) own[k] += factor * numbers[k];
    }
    return *this;
}

std::pair<std::int64_t, std::int64_t> Theory::Sum::range() const {
    std::pair ends(constant, constant);
    for (const auto& [_, numbers] : terms) {
        ends.first += std::ranges::min(numbers);
        ends.second += std::ranges::max(numbers);
    }
    return ends;
}

int Theory::add_variable(int size) {
    domains.add(size);
    return static_cast<int>(domains.size.size()) - 1;
}

Scope Theory::local(const Scope& scope) const {
    Scope own;
    for (const int variable : scope.free(*component_->domains)) {
        own.push_back(component_->place[variable]);
    }
    return own;
}

void Theory::require(const Sum& sum, std::int64_t need) {
    need -= sum.range().first;
    if (need <= 0) return;
    for (const auto& [variable, numbers] : sum.terms) {
        watch_->spend(costs::prefix + costs::cell * static_cast<double>(numbers.size()));
        const auto [least, most] = std::ranges::minmax(numbers);
        if (least == most) continue;
        rows.add({variable, static_cast<int>(weights.size()), std::min(most - least, need)});
        for (const auto number : numbers) weights.push_back(std::min(number - least, need));
    }
    rows.close();
    needs.push_back(need);
    if (static_cast<double>(weights.size()) > costs::most_message_cells) too_large();
}

// The clause must hold if the variables are in that cell.
void Theory::require_unless(const Scope& scope, std::size_t cell, Sum clause) {
    for (int axis = scope.arity; axis-- > 0; cell /= domains.size[scope[axis]]) {
        std::vector<std::int64_t> differs(domains.size[scope[axis]], 1);
        differs[cell % differs.size()] = 0;
        clause.add({0, {{scope[axis], differs}}});
    }
    require(clause, 1);
}

// 1 where that holds, and else 0.
Theory::Sum Theory::at_least(const Sum& sum, std::int64_t need) {
    const auto [least, most] = sum.range();
    if (need <= least || need > most) return {need <= least ? 1 : 0, {}};
    const Sum flag{0, {{add_variable(2), {0, 1}}}};
    require(Sum(sum).add(flag, least - need), least);
    require(Sum().add(sum, -1).add(flag, most - need + 1), 1 - need);
    return flag;
}

Theory::Sum Theory::value(const Scope& scope, const std::vector<std::int64_t>& cells) {
    if (scope.arity == 0) return {cells[0], {}};
    if (scope.arity == 1) return {0, {{scope[0], cells}}};
    std::vector<std::int64_t> values = cells;
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    const int result = add_variable(static_cast<int>(values.size()));
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        std::vector<std::int64_t> agrees(values.size(), 0);
        agrees[std::ranges::lower_bound(values, cells[cell]) - values.begin()] = 1;
        require_unless(scope, cell, {0, {{result, agrees}}});
    }
    return {0, {{result, values}}};
}

Theory::Sum Theory::total(const Count& count) {
    Sum sum;
    for (const Count::Step& step : count.steps) {
        std::vector<std::int64_t> cells(step.function->codes.size());
        for (std::size_t cell = 0; cell < cells.size(); ++cell) cells[cell] = step.at(cell);
        sum.add(value(local(step.scope), cells));
    }
    return sum;
}

Theory::Sum Theory::holds(const Count& count) {
    if (count.low > count.high) return {};
    const Sum sum = total(count);
    return at_least(sum, count.low).add(at_least(sum, count.high + 1), -1);
}

std::optional<Theory::Sum> Theory::are_different(const std::vector<Term>& terms) {
    std::vector<std::pair<Value, Sum>> counts;
    for (const Term& term : terms) {
        if (term.formula != nullptr) return std::nullopt;
        const Function own =
            term.is_constant() ? Function{{term.constant}, {0}, {}} : *term.function;
        for (int code = 0; code < std::ssize(own.values); ++code) {
            watch_->spend(costs::table_lookup * static_cast<double>(counts.size()));
            auto count = std::ranges::find_if(counts, [&](const auto& known) {
                return compute(Op::same, known.first, own.values[code]).truth();
            });
            if (count == counts.end()) count = counts.emplace(count, own.values[code], Sum());
            std::vector<std::int64_t> cells;
            cells.reserve(own.codes.size());
            for (const int each : own.codes) cells.push_back(each == code ? 1 : 0);
            count->second.add(value(local(term.scope), cells));
        }
    }
    Sum repeats;
    for (const auto& [_, count] : counts) repeats.add(at_least(count, 2));
    return Sum{1, {}}.add(at_least(repeats, 1), -1);
}

std::optional<Theory::Sum> Theory::truth(const Term& term) {
    if (term.is_constant()) return Sum{term.constant.truth() ? 1 : 0, {}};
    if (term.function != nullptr) {
        std::vector<std::int64_t> cells;
        cells.reserve(term.function->codes.size());
        for (const int code : term.function->codes) {
            cells.push_back(term.function->values[code].bits);
        }
        return value(local(term.scope), cells);
    }
    const Op op = term.formula->op;
    const std::vector<Term>& operands = term.formula->operands;
    if (op == Op::alldifferent) return are_different(operands);
    if (op != Op::all && op != Op::any && op != Op::negation && op != Op::iff) {
        const auto count = Count::of(term, true, infinity, *component_->domains);
        return count != nullptr ? std::optional(holds(*count)) : std::nullopt;
    }
    Sum sum;
    for (const Term& operand : operands) {
        const std::optional<Sum> own = truth(operand);
        if (!own) return std::nullopt;
        sum.add(*own);
    }
    if (op == Op::negation) return Sum{1, {}}.add(sum, -1);
    if (op == Op::iff) return Sum{1, {}}.add(at_least(sum, 1), -1).add(at_least(sum, 2));
    return at_least(sum, op == Op::any ? 1 : std::ssize(operands));
}

bool Theory::add_factor(const Factor& factor) {
    std::optional<Sum> holding;
    std::vector<double> scores;  // where it does not hold, and where it does
    if (const auto* count = dynamic_cast<const Count*>(&factor)) {
        if (count->penalty == infinity) {
            const Sum sum = total(*count);
            require(sum, count->low);
            require(Sum().add(sum, -1), -count->high);
            return true;
        }
        holding = holds(*count);
        scores = {-count->penalty, 0};
    } else if (const auto* formula = dynamic_cast<const FormulaFactor*>(&factor);
               formula != nullptr && formula->term.range().kind == Kind::boolean) {
        holding = truth(formula->term);
        scores = {formula->scaled(0), formula->scaled(1)};
    }
    if (!holding) return false;
    if (scores == std::vector{-infinity, 0.0}) {
        require(*holding, 1);
        return true;
    }
    const int flag = add_variable(2);
    holding->add({0, {{flag, {0, 1}}}}, -1);
    require(*holding, 0);
    require(Sum().add(*holding, -1), 0);
    weighings.push_back({{{flag}, 1}, owned_.emplace_back(scores).data(), nullptr, 0});
    return true;
}

// A hard table is a clause for each combination of all its variables but the last.
void Theory::add_table(const Table& table) {
    Scope scope = local(table.scope);
    const std::span scores(table.scores, scope.cells(domains));
    watch_->spend(costs::cell * static_cast<double>(scores.size()));
    if (!table.is_rule ||
        !std::ranges::all_of(scores, [](double s) { return s == 0 || s == -infinity; })) {
        weighings.push_back({scope, table.scores, nullptr, 0});
        return;
    }
    const int last = scope[--scope.arity];
    std::vector<std::int64_t> allowed(domains.size[last]);
    for (std::size_t cell = 0; cell * allowed.size() < scores.size(); ++cell) {
        std::ranges::transform(scores.subspan(cell * allowed.size(), allowed.size()),
                               allowed.begin(), [](double score) { return score == 0 ? 1 : 0; });
        if (std::ranges::min(allowed) == 0) require_unless(scope, cell, {0, {{last, allowed}}});
    }
}

bool Theory::read(const Component& component, Watch& watch) {
    *this = Theory();
    component_ = &component;
    watch_ = &watch;
    for (const int variable : component.variables) add_variable(component.domains->size[variable]);
    if (!std::ranges::all_of(component.factors, [&](auto* each) { return add_factor(*each); })) {
        return false;
    }
    for (const Table* table : component.tables) add_table(*table);
    for (const Probe& probe : component.probes) {
        weighings.push_back({local(probe.scope), nullptr, probe.probabilities.data(), 0});
    }
    std::size_t cells = domains.first.back();
    for (Weighing& weighing : weighings) {
        weighing.first_leaf = static_cast<int>(cells);
        cells += weighing.scope.cells(domains);
        if (static_cast<double>(cells) > costs::most_message_cells) return false;
    }
    leaves = static_cast<int>(cells);
    return true;
}

}  // namespace ccm::counting
