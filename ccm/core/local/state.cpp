#include "local/state.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/costs.hpp"
#include "base/set.hpp"

namespace ccm {
namespace {

// Of a long sum or formula, so many variables are suspected at a time.
constexpr std::size_t most_suspects = 48;

// A row's degree when it is only just violated. Each usual amount further out adds 1.
constexpr double least_degree = 0.25;

// Visits all items, or else that many at random.
template <class Items, class Visit>
void sample(const Items& items, std::size_t most, Random& random, const Visit& visit) {
    if (items.size() <= most) {
        std::ranges::for_each(items, visit);
        return;
    }
    for (std::size_t k = 0; k < most; ++k) visit(random.among(items));
}

double fine(const Sums::Sum& row, double value) {
    const double excess = row.excess(value);
    return excess > 0 ? row.penalty + row.slope * excess : 0;
}

}  // namespace

State::State(const FactorGraph& graph, std::span<const double> unary, Watch& watch)
    : graph(graph), unary(unary), watch_(&watch) {
    const Domains& domains = *graph.domains;
    const std::size_t variables = domains.size.size();
    choice_.assign(variables, 0);
    first_.assign(variables, 0);
    for (std::size_t at = 0; const int variable : graph.variables) {
        first_[variable] = std::exchange(at, at + domains.size[variable]);
        if (domains.size[variable] > 1) free.push_back(variable);
    }
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) tables.push_back(&table);
        for (const auto& factor : part->wide) {
            if (!sums.add(*factor, domains, watch)) whole.push_back(factor.get());
        }
    }
    index_axes(table_axes_, [&](int k) { return tables[k]->scope; }, tables.size());
    index_axes(leaf_axes_, [&](int k) { return sums.leaves[k].scope; }, sums.leaves.size());
    residues_of_.assign(variables, [&](const auto& add) {
        for (int number = 0; const Sums::Residue& residue : sums.residues) {
            for (const int variable : residue.variables) add(variable, number);
            ++number;
        }
    });
    amounts_.assign(sums.entries.empty() ? 0 : unary.size(), [&](const auto& add) {
        watch.spend(costs::entry * static_cast<double>(sums.entries.size()));
        for (const auto& [sum, variable, option, amount] : sums.entries) {
            add(first_[variable] + option, {sum, -1, amount});
        }
    });
    first_table_ = static_cast<int>(variables);
    first_sum_ = first_table_ + static_cast<int>(tables.size());
    first_residue_ = first_sum_ + static_cast<int>(sums.sums.size());
    checks_.resize(first_residue_ + sums.residues.size());
    prices.assign(sums.sums.size(), 0);
    active_.resize(sums.sums.size());
    last_summands_.assign(sums.sums.size(), {-1, -1});
    last_shifts_.assign(sums.residues.size(), {-1, 0});
    mark_soft();
}

template <class Scoped>
void State::index_axes(Lists<Axis>& axes, const Scoped& scope_of, std::size_t count) {
    axes.assign(choice_.size(), [&](const auto& add) {
        for (int owner = 0; owner < static_cast<int>(count); ++owner) {
            watch_->spend(costs::entry);
            const Scope scope = scope_of(owner);
            for (int axis = scope.arity, stride = 1; axis-- > 0;) {
                add(scope[axis], {owner, stride});
                stride *= graph.domains->size[scope[axis]];
            }
        }
    });
}

void State::mark_soft() {
    is_coupled_.assign(choice_.size(), 0);
    is_fined_.assign(choice_.size(), 0);
    std::map<std::pair<const double*, std::size_t>, bool> known;
    for (const Table* table : tables) {
        const std::span scores(table->scores, table->scope.cells(*graph.domains));
        bool is_soft = true;
        if (table->is_rule) {
            const auto [own, is_new] = known.try_emplace({scores.data(), scores.size()});
            watch_->spend(costs::entry + (is_new ? static_cast<double>(scores.size()) : 0));
            const auto is_paid = [&](double s) { return s > never && s < table->rule_ceiling; };
            is_soft = own->second = is_new ? std::ranges::any_of(scores, is_paid) : own->second;
        }
        for (const int variable : table->scope) is_coupled_[variable] |= is_soft ? 1 : 0;
    }
    // What a sum or a residue is part of has a lower number, and so is known already.
    std::vector<std::uint8_t*> residue_marks;
    const auto marks_of = [&](int sum) -> std::uint8_t* {
        const Sums::Sum& own = sums.sums[sum];
        if (own.residue >= 0) return residue_marks[own.residue];
        return own.penalty < infinity ? is_fined_.data() : nullptr;
    };
    const auto mark = [](std::uint8_t* marks, int variable) {
        if (marks != nullptr) marks[variable] = 1;
    };
    for (const Sums::Residue& residue : sums.residues) {
        const bool is_soft = residue.factor != nullptr && residue.factor->weight > -infinity;
        residue_marks.push_back(residue.sum >= 0 ? marks_of(residue.sum)
                                : is_soft        ? is_coupled_.data()
                                                 : nullptr);
        for (const int variable : residue.variables) mark(residue_marks.back(), variable);
    }
    for (const Sums::Entry& entry : sums.entries) mark(marks_of(entry.sum), entry.variable);
    for (const Sums::Leaf& leaf : sums.leaves) {
        for (const int variable : leaf.scope) mark(marks_of(leaf.sum), variable);
    }
}

void State::for_each_neighbour(int variable, Callback<void(int)> visit) const {
    const std::size_t uses = table_axes_[variable].size() + leaf_axes_[variable].size();
    watch_->spend(costs::table_lookup * static_cast<double>(uses));
    for (const Axis axis : table_axes_[variable])
        std::ranges::for_each(tables[axis.owner]->scope, visit);
    for (const Axis axis : leaf_axes_[variable])
        std::ranges::for_each(sums.leaves[axis.owner].scope, visit);
}

void State::reset_weights(double weight) {
    for (Check& check : checks_) check.weight = weight;
}

void State::load(Choice choice) {
    const Domains& domains = *graph.domains;
    watch_->spend(costs::entry * static_cast<double>(checks_.size() + sums.leaves.size()));
    for (const int variable : graph.variables) choice_[variable] = choice[variable];
    for (Check& check : checks_) check = {.weight = check.weight};
    violated_.clear();
    totals = {};
    values_.clear();
    for (int sum = 0; const Sums::Sum& own : sums.sums) {
        values_.push_back(own.base);
        totals.fines += own.penalty < infinity ? fine(own, own.base) : 0;
        active_[sum].clear();
        add_to(sum++, 0);
    }
    for (const int variable : graph.variables) {
        rescore(variable, 0, unary[first_[variable] + choice_[variable]]);
        activate(variable, choice_[variable]);
    }
    table_cells_.clear();
    for (int check = first_table_; const Table* table : tables) {
        table_cells_.push_back(table->scores + table->scope.cell(domains, choice_));
        rescore(check++, 0, *table_cells_.back());
    }
    leaf_cells_.clear();
    for (const Sums::Leaf& leaf : sums.leaves) {
        leaf_cells_.push_back(leaf.scope.cell(domains, choice_));
        add_to(leaf.sum, sums.amount(leaf, leaf_cells_.back()));
    }
    residue_values_.assign(sums.residues.size(), 0);
    for (int residue = 0; residue < std::ssize(sums.residues); ++residue) touch(residue);
    evaluate_residues();
}

void State::judge(int check, double degree) {
    Check& own = checks_[check];
    totals.violation += own.weight * (degree - own.degree);
    own.degree = degree;
    if (degree > 0 && own.place < 0) {
        own.place = static_cast<int>(violated_.size());
        violated_.push_back(check);
    } else if (degree == 0 && own.place >= 0) {
        checks_[violated_[own.place] = violated_.back()].place = own.place;
        violated_.pop_back();
        own.place = -1;
    }
}

inline void State::rescore(int check, double before, double after) {
    if (before > never && after > never) {
        totals.score += after - before;
        return;
    }
    totals.score += (after > never ? after : 0) - (before > never ? before : 0);
    judge(check, after > never ? 0 : 1);
}

inline void State::add_to(int sum, double amount) {
    const Sums::Sum& own = sums.sums[sum];
    const double before = std::exchange(values_[sum], values_[sum] + amount);
    totals.charge += prices[sum] * amount;
    if (own.residue >= 0) {
        const double value = values_[sum];
        *own.operand = own.is_whole ? Value::integer(std::llround(value)) : Value::real(value);
        last_shifts_[own.residue] = {sum, amount};
        touch(own.residue);
        return;
    }
    const double excess = own.excess(values_[sum]);
    const double degree = excess > 0 ? least_degree + excess / own.unit : 0;
    if (own.penalty == infinity) {
        judge(first_sum_ + sum, degree);
        return;
    }
    const double rise = fine(own, values_[sum]) - fine(own, before);
    totals.fines += rise;
    checks_[first_sum_ + sum].degree = degree;
    last_fined = rise > 0 ? first_sum_ + sum : last_fined;
}

inline void State::activate(int variable, int option) {
    if (amounts_.size() == 0) return;
    for (Amount& each : amounts_[first_[variable] + option]) {
        each.place = static_cast<int>(active_[each.sum].size());
        active_[each.sum].push_back({variable, &each});
        add_to(each.sum, each.amount);
    }
}

inline void State::deactivate(int variable, int option) {
    for (const Amount& each : amounts(first_[variable] + option)) {
        std::vector<Active>& active = active_[each.sum];
        const int place = each.place;
        (active[place] = active.back()).amount->place = place;
        active.pop_back();
        add_to(each.sum, -each.amount);
    }
}

inline void State::touch(int residue) {
    touched_.push(residue);
}

void State::set(int variable, int option) {
    const int old = std::exchange(choice_[variable], option);
    const std::size_t at = first_[variable];
    const std::ptrdiff_t step = option - old;
    rescore(variable, unary[at + old], unary[at + option]);
    for (const auto [table, stride] : table_axes_[variable]) {
        const double* before =
            std::exchange(table_cells_[table], table_cells_[table] + step * stride);
        rescore(first_table_ + table, *before, *table_cells_[table]);
    }
    deactivate(variable, old);
    activate(variable, option);
    for (const auto [number, stride] : leaf_axes_[variable]) {
        const Sums::Leaf& leaf = sums.leaves[number];
        const std::size_t before = leaf_cells_[number];
        const std::size_t after = leaf_cells_[number] += step * stride;
        if (leaf.function->codes[before] == leaf.function->codes[after]) continue;
        add_to(leaf.sum, sums.amount(leaf, after) - sums.amount(leaf, before));
    }
    for (const int residue : residues_of_[variable]) touch(residue);
    if (!touched_.empty()) evaluate_residues();
    const std::size_t uses = table_axes_[variable].size() + leaf_axes_[variable].size() +
                             2 * (amounts(at + old).size() + amounts(at + option).size());
    watch_->spend(costs::table_lookup * static_cast<double>(3 + uses));
}

// The inner ones first, so that each is evaluated once.
void State::evaluate_residues() {
    double work = 0;
    while (!touched_.empty()) {
        const int number = touched_.top();
        while (!touched_.empty() && touched_.top() == number) touched_.pop();
        const Sums::Residue& residue = sums.residues[number];
        const double value = residue.term.value(*graph.domains, choice_).number();
        work += residue.cost;
        if (residue.factor == nullptr) {
            const double amount = sums.sums[residue.sum].rounded(residue.coefficient * value);
            const double rise = amount - std::exchange(residue_values_[number], amount);
            if (rise == 0) continue;
            last_summands_[residue.sum][rise > 0 ? 0 : 1] = number;
            add_to(residue.sum, rise);
            continue;
        }
        const double score = residue.factor->scaled(value);
        rescore(first_residue_ + number, std::exchange(residue_values_[number], score), score);
        if (score <= never && residue.term.range().kind == Kind::boolean) {
            judge(first_residue_ + number, degree_of(residue.term, residue.factor->is_negated));
        }
    }
    watch_->spend(work);
}

// How far a formula is from having this truth value; 0 if it has it.
double State::degree_of(const Term& formula, bool truth) const {
    const auto value = [&](const Term& term) { return term.value(*graph.domains, choice_); };
    if (value(formula).truth() == truth) return 0;
    if (formula.formula == nullptr) return 1;
    const Op op = formula.formula->op;
    const std::vector<Term>& operands = formula.formula->operands;
    if (op == Op::negation) return degree_of(operands[0], !truth);
    if (op == Op::all || op == Op::any) {
        const bool needs_all = truth == (op == Op::all);
        double degree = needs_all ? 0 : infinity;
        for (const Term& operand : operands) {
            const double own = degree_of(operand, truth);
            degree = needs_all ? degree + own : std::min(degree, own);
        }
        return degree;
    }
    if (op == Op::alldifferent && truth) {
        Set values;
        values.clear();
        return static_cast<double>(
            std::ranges::count_if(operands, [&](auto& t) { return !values.insert(value(t)); }));
    }
    const auto is_numeric = [](const Term& term) { return term.range().is_numeric(); };
    if (operands.size() != 2 || !std::ranges::all_of(operands, is_numeric)) return 1;
    // The logarithm makes do without a unit.
    const double distance = std::abs(value(operands[0]).number() - value(operands[1]).number());
    return distance < largest_score ? least_degree + std::log1p(distance) : 1;
}

// Changes that would move the sum in this direction, or in any if that is 0.
void State::sum_suspects(int sum, double direction, Random& random, Changes& changes) const {
    sample(active_[sum], most_suspects, random, [&](const Active& each) {
        if (each.amount->amount * direction <= 0) changes.push_back({each.variable, -1});
    });
    const auto entries = std::ranges::equal_range(sums.entries, sum, {}, &Sums::Entry::sum);
    if ((direction > 0 ? sums.sums[sum].can_rise : sums.sums[sum].can_fall) || direction == 0) {
        sample(entries, most_suspects, random, [&](const Sums::Entry& each) {
            if (each.amount * direction >= 0) changes.push_back({each.variable, each.option});
        });
    }
    const auto leaves = std::ranges::equal_range(sums.leaves, sum, {}, &Sums::Leaf::sum);
    sample(leaves, 4 * most_suspects, random, [&](const Sums::Leaf& leaf) {
        const double now = leaf.function->at(leaf_cells_[&leaf - sums.leaves.data()]).number();
        const Range range = leaf.function->range;
        if (direction != 0 && now == (direction * leaf.coefficient > 0 ? range.high : range.low))
            return;
        for (const int variable : leaf.scope) changes.push_back({variable, -1});
    });
    const std::vector<int>& summands = sums.sums[sum].summands;
    if (summands.empty()) return;
    // Mostly the one that last moved it the wrong way, or else one that can move it back.
    int summand = random.one_in(4) ? -1 : last_summands_[sum][direction > 0 ? 1 : 0];
    const auto can_help = [&](int number) {
        const Sums::Residue& own = sums.residues[number];
        const Range range = own.term.range();
        const double end = direction * own.coefficient > 0 ? range.high : range.low;
        return direction == 0 ||
               std::abs(own.coefficient * end - residue_values_[number]) > tolerance;
    };
    for (std::size_t k = 0; k < most_suspects && (summand < 0 || !can_help(summand)); ++k) {
        summand = random.among(summands);
    }
    residue_suspects(summand, random, changes);
}

// Mostly those that would undo the last change of its sums.
void State::residue_suspects(int number, Random& random, Changes& changes) const {
    const Sums::Residue& residue = sums.residues[number];
    sample(residue.variables, most_suspects, random,
           [&](int variable) { changes.push_back({variable, -1}); });
    if (residue.sums.empty()) return;
    const auto [sum, amount] = last_shifts_[number];
    const bool undoes = sum >= 0 && !random.one_in(4);
    sum_suspects(undoes ? sum : random.among(residue.sums), undoes ? -amount : 0, random, changes);
}

void State::suspects(int check, Random& random, Changes& changes) const {
    const auto suspect = [&](int variable) { changes.push_back({variable, -1}); };
    if (check < first_table_) {
        suspect(check);
    } else if (check < first_sum_) {
        std::ranges::for_each(tables[check - first_table_]->scope, suspect);
    } else if (check < first_residue_) {
        const int sum = check - first_sum_;
        sum_suspects(sum, values_[sum] > sums.sums[sum].high ? -1 : 1, random, changes);
    } else {
        residue_suspects(check - first_residue_, random, changes);
    }
}

}  // namespace ccm
