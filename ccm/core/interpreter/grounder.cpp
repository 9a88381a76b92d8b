#include "interpreter/grounder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"
#include "graph/splitting.hpp"
#include "interpreter/pairs.hpp"

namespace ccm {

void Grounder::attach() {
    const Instance& instance = evaluator_->instance();
    domains_ = &instance.ground_template->domains;
    positions_.clear();
    indicators_ = nullptr;
    array_values_.assign(instance.program->items.size(), nullptr);
}

void Grounder::shrink(std::vector<std::vector<int>> positions) {
    positions_ = std::move(positions);
    shrunk_.clear();
    for (std::size_t variable = 0; std::vector<int>& own : positions_) {
        std::sort(own.begin(), own.end());
        own.erase(std::unique(own.begin(), own.end()), own.end());
        shrunk_.add(own.empty() ? domains_->size[variable] : static_cast<int>(own.size()));
        ++variable;
    }
    domains_ = &shrunk_;
    variable_values_.assign(positions_.size(), nullptr);
}

void Grounder::merge(const Indicators& indicators) {
    indicators_ = &indicators;
    domains_ = &indicators.domains();
    indicator_values_.clear();
}

void Grounder::open(Factors& factors, std::span<double> unary) {
    unary_ = unary;
    agreements_.clear();
    factors_ = &factors;
    merged_.clear();
    merged_index_.clear();
    stack_.clear();
    terms_.start(*domains_, factors.formulas, evaluator_->watch(),
                 evaluator_->instance().program->most_cells);
}

void Grounder::close() {
    for (const Merged& each : merged_) {
        if (each.scores >= 0) {
            factors_->add({each.scope, false, factors_->owned[each.scores].data()}, *domains_);
        }
        if (each.rules != nullptr) {
            const double* scores = terms_.scores(*each.rules);
            factors_->add({each.scope, true, scores, each.rules->range.high}, *domains_);
        }
    }
}

void Grounder::add_agreements(const FactorGraph& graph) {
    const std::span<const Agreement> pairs = agreements_.pairs();
    if (!pairs.empty() && agreements_.partitions(graph)) {
        factors_->wide.push_back(
            std::make_unique<Agreements>(std::vector(pairs.begin(), pairs.end()), *domains_));
        return;
    }
    for (const auto [a, b, apart, together] : pairs) {
        const std::size_t side = domains_->size[a];
        terms_.charge(sizeof(double) * side * side);
        evaluator_->watch().spend(costs::cell * static_cast<double>(side * side));
        std::vector<double>& scores = factors_->owned.emplace_back(side * side, apart);
        for (std::size_t k = 0; k < side; ++k) scores[k * side + k] = together;
        factors_->add({{{a, b}, 2}, false, scores.data()}, *domains_);
    }
}

Grounder::Merged& Grounder::merged(const Scope& scope) {
    std::uint64_t hash = 0;
    for (const int variable : scope) hash = mix(hash + 1, variable);
    const int known = merged_index_.find(hash, [&](int k) { return merged_[k].scope == scope; });
    if (known >= 0) return merged_[known];
    terms_.charge(sizeof(Merged) + sizeof(Table));
    merged_index_.insert(hash);
    return merged_.emplace_back(Merged{.scope = scope});
}

Term Grounder::variable(int array, std::int64_t slot) {
    if (slot < 0) return Term::of(evaluator_->outside(array));
    const Instance& instance = evaluator_->instance();
    const int id = instance.variable(array, slot);
    if (indicators_ != nullptr && (*indicators_)[id].leader >= 0) {
        return indicator(array, (*indicators_)[id]);
    }
    const bool is_shrunk = !positions_.empty() && !positions_[id].empty();
    const Function*& function = is_shrunk ? variable_values_[id] : array_values_[array];
    if (function == nullptr) {
        const Set& declared = instance.set(instance.item(array).values);
        std::vector<Value> values(domains_->size[id]);
        for (int option = 0; Value& value : values) value = declared[position(id, option++)];
        function = terms_.identity(values);
    }
    return Term::of(function, {.variables = {id}, .arity = 1});
}

Term Grounder::indicator(int array, const Indicators::Member& member) {
    const std::size_t kinds = indicators_->kinds();
    indicator_values_.resize(array_values_.size() * kinds);
    const Function*& function = indicator_values_[array * kinds + member.kind];
    if (function == nullptr) {
        const Instance& instance = evaluator_->instance();
        const Set& declared = instance.set(instance.item(array).values);
        std::vector<Value> values(domains_->size[member.leader], declared[0]);
        values[member.rank] = declared[1];
        function = terms_.identity(values);
    }
    return Term::of(function, {.variables = {member.leader}, .arity = 1});
}

// Like `term`, for a formula that a hard rule wants to have this truth value. A quantifier that it
// needs for all groundings stays a formula.
Term Grounder::required(const Expr& expr, bool truth) {
    if (expr.is_constant || !expr.has_loop) return term(expr);
    if (expr.op == Op::all || expr.op == Op::any) return junction(expr, truth);
    if (expr.op != Op::negation) return term(expr);
    return terms_.apply(Op::negation, {required(expr.operands[0], !truth)});
}

// A constant that decides it is a guard for the later operands, but not for later groundings.
Term Grounder::junction(const Expr& expr, std::optional<bool> required_truth) {
    const bool decisive = expr.op == Op::any;
    const std::size_t base = stack_.size();
    bool is_decided = false;
    evaluator_->for_each(expr.loop, [&] {
        for (const Expr& operand : expr.operands) {
            const Term own = required_truth ? required(operand, *required_truth) : term(operand);
            if (!own.is_constant()) {
                if (own.range().kind != Kind::boolean) faulty();
                stack_.push_back(own);
            } else if (own.constant.truth() == decisive) {
                is_decided = true;
                break;
            }
        }
        return true;
    });
    const std::span<const Term> operands = std::span(stack_).subspan(base);
    const bool is_deferred =
        required_truth == !decisive && !expr.loop.empty() && operands.size() > 1;
    const Term result = is_decided    ? Term::of(Value::boolean(decisive))
                        : is_deferred ? terms_.defer(expr.op, operands)
                                      : terms_.apply(expr.op, operands);
    stack_.resize(base);
    return result;
}

Term Grounder::conditional(const Expr& expr) {
    const Term condition = term(expr.operands[0]);
    if (condition.is_constant()) return term(expr.operands[condition.constant.truth() ? 2 : 1]);
    if (condition.range().kind != Kind::boolean) faulty();
    return terms_.apply(Op::select, {condition, term(expr.operands[1]), term(expr.operands[2])});
}

// An operation that only the evaluator knows is tried on all that its operands can be.
Term Grounder::mapped(const Expr& expr, std::span<const Term> operands) {
    using Values = std::span<const Value>;
    if (expr.op == Op::variable) {
        return terms_.map(operands, nullptr, [&](Values indices) {
            const auto index_at = [&](std::size_t k) { return indices[k]; };
            return variable(expr.number, evaluator_->instance().slot(expr.number, index_at));
        });
    }
    const auto is_numeric = [](const Term& each) { return each.range().is_numeric(); };
    if (expr.op == Op::plus && std::all_of(operands.begin(), operands.end(), is_numeric)) {
        return terms_.apply(Op::add, operands);
    }
    return terms_.map(operands, &expr,
                      [&](Values values) { return Term::of(evaluator_->apply(expr, values)); });
}

Term Grounder::term(const Expr& expr) {
    if (expr.is_constant) return Term::of(evaluator_->value(expr));
    const std::vector<Expr>& operands = expr.operands;
    if (expr.op == Op::all || expr.op == Op::any) return junction(expr);
    if (expr.op == Op::select) return conditional(expr);
    if (expr.op == Op::variable && std::all_of(operands.begin(), operands.end(),
                                               [](const Expr& e) { return e.is_constant; })) {
        return variable(expr.number, evaluator_->slot(expr));
    }
    if (expr.op == Op::member) {
        Set scratch;
        const Term value = term(operands[0]);
        const Set& members = evaluator_->set(operands[1], scratch);
        return terms_.map(std::span(&value, 1), operands[1].op == Op::named ? &expr : nullptr,
                          [&](std::span<const Value> values) {
                              const std::int64_t place = members.position(values[0]);
                              if (expr.number == 0) return Term::of(Value::boolean(place >= 0));
                              if (place < 0) faulty();  // It is `position(x, S)`.
                              return Term::of(Value::integer(place));
                          });
    }
    const std::size_t base = stack_.size();
    evaluator_->for_each(expr.loop, [&] {
        for (const Expr& operand : operands) stack_.push_back(term(operand));
        return true;
    });
    const std::span<const Term> ground = std::span(stack_).subspan(base);
    const Term result = expr.op < Op::select ? terms_.apply(expr.op, ground) : mapped(expr, ground);
    stack_.resize(base);
    return result;
}

void Grounder::add_rule(const Term& formula, bool truth, double penalty) {
    factors_->add_rule(formula, truth, penalty, *domains_, [&](const Term& table, bool wanted) {
        const Range range = table.range();
        if (range.kind != Kind::boolean) faulty();
        if (wanted ? range.low == 1 : range.high == 0) return;
        const Term kept = Term::of(Value::real(0));
        const Term broken = Term::of(Value::real(-penalty));
        add_rule_table(terms_.combine(
            Op::select, {table, wanted ? broken : kept, wanted ? kept : broken}, table.scope));
    });
}

void Grounder::add_rule_table(Term scores) {
    Merged& own = merged(scores.scope);
    if (own.rules != nullptr) {
        scores = terms_.combine(Op::add, {Term::of(own.rules, own.scope), scores}, own.scope);
    }
    own.rules = scores.function;
}

void Grounder::add_distance(const Term& distance, double penalty) {
    if (!(times(-penalty, distance.range().high) < largest_score)) faulty();
    if (distance.function == nullptr) return add_term(distance, -penalty);
    const Term weight = Term::of(Value::real(-penalty));
    add_rule_table(terms_.combine(Op::multiply, {distance, weight}, distance.scope));
}

void Grounder::add(const Rule& rule) {
    const auto add_hard = [&](const Term& part, bool truth) { add_rule(part, truth, infinity); };
    evaluator_->start_statement();
    evaluator_->for_each(rule.loop, [&] {
        if (!rule.penalty) {
            split_rule(required(rule.formula, true), true, terms_, *domains_, add_hard);
            return true;
        }
        const double penalty = evaluator_->value(*rule.penalty).number();
        if (penalty == -infinity || (rule.has_priority && penalty < 0)) faulty();
        if (rule.has_priority && penalty > 0) {
            split_rule(required(rule.formula, true), true, terms_, *domains_, add_hard);
        } else if (rule.distance && penalty < infinity) {
            add_distance(term(*rule.distance), penalty);
        } else {
            add_rule(term(rule.formula), true, penalty);
        }
        return true;
    });
}

void Grounder::add_scores(const Term& table, std::span<const double> by_code) {
    if (!unary_.empty() && agreements_.add(table, by_code, *domains_)) return;
    const std::vector<int>& codes = table.function->codes;
    evaluator_->watch().spend(costs::cell * static_cast<double>(codes.size()));
    double* scores = nullptr;
    if (!unary_.empty() && table.scope.arity == 1) {
        scores = &unary_[domains_->first[table.scope[0]]];
    } else {
        Merged& own = merged(table.scope);
        if (own.scores < 0) {
            terms_.charge(sizeof(double) * codes.size());
            own.scores = static_cast<int>(factors_->owned.size());
            factors_->owned.emplace_back(codes.size(), 0.0);
        }
        scores = factors_->owned[own.scores].data();
    }
    for (std::size_t cell = 0; cell < codes.size(); ++cell) scores[cell] += by_code[codes[cell]];
}

// A score for each combination of the indices' values. No function is stored for them, since they
// come with the data and would be of no use to another instance.
void Grounder::add_lookup(std::span<const Term> indices,
                          Callback<double(std::span<const Value>)> score) {
    const auto checked = [&](std::span<const Value> values) {
        const double own = score(values);
        if (!(own < largest_score)) faulty();
        return own;
    };
    const auto is_free = [](const Term& each) { return !each.is_constant(); };
    const auto free = std::ranges::find_if(indices, is_free);
    by_code_.clear();
    if (std::ranges::count_if(indices, is_free) == 1 && free->function != nullptr) {
        values_.clear();
        for (const Term& index : indices) values_.push_back(index.constant);
        for (const Value value : free->function->values) {
            evaluator_->watch().spend(costs::grounding);
            values_[free - indices.begin()] = value;
            by_code_.push_back(checked(values_));
        }
        add_scores(*free, by_code_);
        return;
    }
    std::vector<double> entries;
    const Term index = terms_.enumerate(
        indices, [&](std::span<const Value> values) { entries.push_back(checked(values)); });
    if (index.function == nullptr) {
        std::vector<Term> branches;
        branches.reserve(entries.size());
        for (const double entry : entries) branches.push_back(Term::of(Value::real(entry)));
        add_term(terms_.select(index, std::move(branches)), 1);
        return;
    }
    for (const Value number : index.function->values) by_code_.push_back(entries[number.bits]);
    add_scores(index, by_code_);
}

void Grounder::add_term(const Term& term, double weight) {
    const auto weighted = [&](Value value) {
        const double score = times(weight, value.number());
        if (!(score < largest_score)) faulty();
        return score;
    };
    if (term.function != nullptr) {
        by_code_.clear();
        for (const Value value : term.function->values) by_code_.push_back(weighted(value));
        add_scores(term, by_code_);
    } else if (term.formula != nullptr) {
        factors_->add_wide_term(term, weight, *domains_);
    } else {
        factors_->constant += weighted(term.constant);
    }
}

// Each summand becomes a factor of its own, over as few variables as can be.
void Grounder::add_summands(const Expr& expr, double weight) {
    // A shifted variable stays whole, since its two parts may be large and cancel.
    const auto is_variable = [](const Expr& each) { return each.op == Op::variable; };
    const bool is_shift = expr.loop.empty() && expr.operands.size() == 2 &&
                          std::ranges::any_of(expr.operands, &Expr::is_constant) &&
                          std::ranges::any_of(expr.operands, is_variable);
    if ((expr.op == Op::add && !is_shift) || expr.op == Op::negative) {
        evaluator_->for_each(expr.loop, [&] {
            for (const Expr& operand : expr.operands) {
                add_summands(operand, expr.op == Op::add ? weight : -weight);
            }
            return true;
        });
        return;
    }
    for (std::size_t side = 0; expr.op == Op::multiply && side < 2; ++side) {
        if (!expr.operands[side].is_constant) continue;
        const double factor = evaluator_->value(expr.operands[side]).number();
        if (factor == 0 || !std::isfinite(factor)) break;
        add_summands(expr.operands[1 - side], weight * factor);
        return;
    }
    if (expr.op != Op::input || expr.is_constant) {
        add_term(term(expr), weight);
        return;
    }
    const std::size_t base = stack_.size();
    for (const Expr& operand : expr.operands) stack_.push_back(term(operand));
    add_lookup(std::span(stack_).subspan(base), [&](std::span<const Value> values) {
        return times(weight, evaluator_->apply(expr, values).number());
    });
    stack_.resize(base);
}

void Grounder::add(const Objective& objective) {
    evaluator_->start_statement();
    add_summands(objective.term, evaluator_->instance().program->minimize ? -1 : 1);
}

void Grounder::for_each_row(const Score& score, Callback<void(const ScoreLookup&)> visit) {
    const Instance& instance = evaluator_->instance();
    const std::vector<int>& sets = instance.item(score.table).axes;
    std::vector<Term> axes(sets.size());
    evaluator_->start_statement();
    evaluator_->for_each(score.loop, [&] {
        const std::int64_t slot = evaluator_->current_slot(score.table, score.loop);
        const double weight = score.weight ? evaluator_->value(*score.weight).number() : 1;
        if (!std::isfinite(weight)) faulty();
        for (std::size_t k = 0; k < axes.size(); ++k) axes[k] = term(score.axes[k]);
        const auto cell_at = [&](std::span<const Value> values) {
            std::int64_t cell = slot;
            for (std::size_t k = 0; k < sets.size() && cell >= 0; ++k) {
                const std::int64_t position = instance.set(sets[k]).position(values[k]);
                cell = position < 0 ? -1 : cell * instance.set(sets[k]).size() + position;
            }
            return cell;
        };
        visit({axes, cell_at, weight});
        return true;
    });
}

void Grounder::add(const Score& score) {
    const std::vector<double>& table = evaluator_->instance()[score.table].scores;
    for_each_row(score, [&](const ScoreLookup& row) {
        add_lookup(row.axes, [&](std::span<const Value> values) {
            const std::int64_t cell = row.cell(values);
            const double entry = cell < 0 ? 0 : table[cell];
            return entry == -infinity ? entry : entry * row.weight;
        });
    });
}

void Grounder::add(const GlobalStatement& global) {
    if (global.kind->meaning == Meaning::link) {
        factors_->wide.push_back(ground_clusters(global, *this));
        return;
    }
    const Instance& instance = evaluator_->instance();
    const Item& array = instance.item(global.variable);
    const Datum& index = instance[array.index];
    const Set& indices = instance.set(instance.item(array.index).axes.at(0));
    const Set& values = instance.set(array.values);
    const Meaning meaning = global.kind->meaning;
    const auto meaning_of = [&](Value value) -> std::int64_t {
        if (meaning == Meaning::letter) return evaluator_->call(global.letter, {&value, 1}).bits;
        if (meaning == Meaning::place) {
            if (value.kind != Kind::integer) faulty();
            return value.bits;
        }
        const std::int64_t slot =
            instance.slot(global.variable, [&](std::size_t) { return value; });
        if (slot < 0) return -1;
        return instance.variable(global.variable, slot) - instance.first_variable(global.variable);
    };
    const auto entries = static_cast<double>(index.entries);
    if (meaning == Meaning::place && entries * entries > instance.program->most_cells) too_large();
    Nodes nodes;
    nodes.automaton = global.automaton;
    std::vector<std::optional<std::int64_t>> meanings(values.size());
    for (std::int64_t slot = 0; slot < indices.size(); ++slot) {
        if (!index.keeps(slot)) continue;
        const int id = instance.variable(global.variable, slot);
        nodes.variables.push_back(id);
        if (meaning == Meaning::place) nodes.places.push_back(meaning_of(indices[slot]));
        terms_.charge(sizeof(std::int64_t) * domains_->size[id]);
        evaluator_->watch().spend(costs::table_lookup * domains_->size[id]);
        for (int option = 0; option < domains_->size[id]; ++option) {
            std::optional<std::int64_t>& known = meanings[position(id, option)];
            if (!known) known = meaning_of(values[position(id, option)]);
            nodes.meanings.push_back(*known);
        }
    }
    factors_->wide.push_back(global.kind->make(std::move(nodes), *domains_));
}

}  // namespace ccm
