#include "interpreter/workspace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"
#include "graph/canonical.hpp"
#include "interpreter/coordinates.hpp"
#include "interpreter/mesos.hpp"
#include "interpreter/pairs.hpp"

namespace ccm {
namespace {

// Whether every factor scores 0, which is also the most that it can.
bool adds_nothing(const Factors& factors, const Domains& domains, Choice choice) {
    const auto is_idle = [&](const Table& table) {
        return table.rule_ceiling == 0 && table.score(domains, choice) == 0;
    };
    return factors.constant == 0 &&
           std::all_of(factors.unary.begin(), factors.unary.end(), is_idle) &&
           std::all_of(factors.tables.begin(), factors.tables.end(), is_idle) &&
           std::all_of(factors.wide.begin(), factors.wide.end(), [&](const auto& factor) {
               return factor->ceiling == 0 && factor->score(domains, choice) == 0;
           });
}

// Whether all scores are on single variables.
bool is_scored_by_variable(const Instance& instance) {
    return instance.ground_template->has_only_unary_scores && instance.program->mesos.empty() &&
           instance.program->objectives.empty();
}

// Whether finite scores might add up to -inf, and so make an instance look infeasible.
bool has_huge_loss(const Instance& instance) {
    return std::ranges::any_of(instance.program->scores, [&](const Score& score) {
        return std::ranges::any_of(instance[score.table].scores, [](double entry) {
            return entry > -infinity && entry < -largest_score;
        });
    });
}

// The variable array that holds a variable.
int array_of(const Instance& instance, int variable) {
    int array = 0;
    for (int number = 0; const Item& item : instance.program->items) {
        if (item.kind == ItemKind::variable && instance.first_variable(number) <= variable) {
            array = number;
        }
        ++number;
    }
    return array;
}

}  // namespace

// From the direct scores on one variable, and `given`.
void Workspace::fill_unary(const Instance& instance) {
    const Domains& domains = grounder_.domains();
    const std::vector<Score>& scores = instance.program->scores;
    double scored = 0;
    for (const Score& score : scores)
        scored += static_cast<double>(instance[score.table].scores.size());
    const auto options = static_cast<double>(domains.first.back());
    if (options > costs::most_options(static_cast<double>(domains.size.size()), scored))
        too_large();
    evaluator.watch().spend(2 * costs::cell * options);
    if (const int table = instance.ground_template->unary_table; table >= 0) {
        const double* first = instance[table].scores.data();
        unary_.assign(first, first + domains.first.back());
        return forbid_others(instance, instance.given, domains, unary_);
    }
    unary_.assign(domains.first.back(), 0.0);
    for (std::size_t number = 0; number < scores.size(); ++number) {
        const auto& rows = instance.ground_template->rows[number];
        if (!rows) continue;
        const double* table = instance[scores[number].table].scores.data();
        for (const ScoreRow& row : *rows) {
            if (row.scope.arity != 1) continue;
            double* own = &unary_[domains.first[row.scope[0]]];
            for (int k = 0; k < domains.size[row.scope[0]]; ++k) own[k] += table[row.offset + k];
        }
    }
    forbid_others(instance, instance.given, domains, unary_);
}

void Workspace::forbid_others(const Instance& instance, const Assigned& assigned,
                              const Domains& domains, std::span<double> unary) const {
    for (const auto& [variable, value] : assigned) {
        const Set& declared = instance.set(instance.item(array_of(instance, variable)).values);
        const std::int64_t position = declared.position(value);
        for (int option = 0; double& score : domains.of(variable, unary)) {
            if (grounder_.position(variable, option++) != position) score = -infinity;
        }
    }
}

// For each of the graph's variables, the one option that agrees with the hint, or -1.
std::vector<int> Workspace::hinted(const Instance& instance) const {
    if (instance.hint.empty()) return {};
    const Domains& domains = grounder_.domains();
    const Domains& declared = indicators_ != nullptr ? instance.ground_template->domains : domains;
    std::vector<double> scores(declared.first.back(), 0.0);
    forbid_others(instance, instance.hint, declared, scores);
    if (indicators_ != nullptr) indicators_->project(declared, std::vector(scores), scores);
    std::vector<int> hint;
    for (const int variable : instance.ground_template->variables) {
        const std::span<const double> own = domains.of(variable, std::span(scores));
        hint.push_back(std::ranges::count(own, 0.0) == 1 ? argmax(own) : -1);
    }
    return hint;
}

void Workspace::merge_indicators(const Instance& instance, const CachedRules& cached) {
    if (!cached.indicators || indicators_ != nullptr) return;
    indicators_ = &*cached.indicators;
    grounder_.merge(*indicators_);
    std::swap(unary_, declared_unary_);
    indicators_->project(instance.ground_template->domains, declared_unary_, unary_);
}

// The choice is among the declared options.
void Workspace::assign(const Instance& instance, Choice choice) {
    evaluator.assignment.resize(choice.size());
    for (int number = 0; const Item& item : instance.program->items) {
        const int array = number++;
        if (item.kind != ItemKind::variable) continue;
        const Set& declared = instance.set(item.values);
        const int first = instance.first_variable(array);
        const int end = first + static_cast<int>(instance[item.index].entries);
        for (int variable = first; variable < end; ++variable) {
            evaluator.assignment[variable] =
                declared[grounder_.position(variable, choice[variable])];
        }
    }
}

// Where all scores are on single variables, their best values are optimal if they keep the rules.
bool Workspace::settles_by_argmax(const Instance& instance, Solution& solution) {
    const Program& program = *instance.program;
    const GroundTemplate& shape = *instance.ground_template;
    if (!is_scored_by_variable(instance)) return false;
    // Rules that are ground already are quicker to look up than to run.
    const CachedRules* ground = shape.rules.load(std::memory_order_acquire);
    if (ground == nullptr && !program.globals.empty()) return false;
    if (ground != nullptr) merge_indicators(instance, *ground);
    const Domains& domains = grounder_.domains();
    double objective = 0;
    for (const int variable : shape.variables) {
        const std::span<const double> scores = domains.of(variable, std::span(unary_));
        solution.choice[variable] = argmax(scores);
        objective += scores[solution.choice[variable]];
    }
    if (objective == -infinity) return false;
    if (ground != nullptr && !adds_nothing(ground->factors, domains, solution.choice)) return false;
    if (indicators_ != nullptr) indicators_->expand(solution.choice);
    assign(instance, solution.choice);
    for (const Rule& rule : program.rules) {
        if (rule.is_cached && ground != nullptr) continue;
        if (!rule.is_checkable || !instance.is_regular || !evaluator.keeps(rule)) return false;
    }
    solution.answer = {.status = Status::optimal, .objective = objective, .bound = objective};
    return true;
}

void Workspace::ground_statements(const Instance& instance, bool cached) {
    const Program& program = *instance.program;
    for (std::size_t number = 0; const Score& score : program.scores) {
        if (!instance.ground_template->rows[number++] && score.is_cached == cached) {
            grounder_.add(score);
        }
    }
    for (const Objective& objective : program.objectives) {
        if (objective.is_cached == cached) grounder_.add(objective);
    }
    for (const Rule& rule : program.rules) {
        if (rule.is_cached == cached) grounder_.add(rule);
    }
    for (const GlobalStatement& global : program.globals) {
        if (program.mesos.empty() == cached) grounder_.add(global);
    }
}

void Workspace::ground_cached(const Instance& instance, Factors& factors) {
    factors.clear();
    grounder_.open(factors);
    ground_statements(instance, true);
    grounder_.close();
    if (&grounder_.domains() == &instance.ground_template->domains) {
        recognise_transitivity(factors, grounder_);
    }
    canonicalise(factors);
}

const CachedRules& Workspace::cached_rules(const Instance& instance) {
    GroundTemplate& shape = *instance.ground_template;
    const CachedRules* known = shape.rules.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    // No lock is held, since a string function waits for the GIL. If two threads ground one
    // template, the first to finish wins.
    auto made = std::make_unique<CachedRules>();
    ground_cached(instance, made->factors);
    // A table that comes with the data is laid out for the declared options.
    const auto for_each_pinned = [&](Callback<void(int)> pin) {
        for (const auto& rows : shape.rows) {
            for (const ScoreRow& row : rows ? std::span(*rows) : std::span<const ScoreRow>()) {
                if (row.scope.arity > 1) std::ranges::for_each(row.scope, pin);
            }
        }
    };
    made->indicators =
        Indicators::find(made->factors, grounder_.domains(), for_each_pinned, evaluator.watch());
    if (made->indicators) {
        grounder_.merge(*made->indicators);
        ground_cached(instance, made->factors);
    }
    if (!shape.rules.compare_exchange_strong(known, made.get())) return *known;
    // Its decoder may take as much again.
    template_bytes_ += 2 * grounder_.terms().charged();
    shape.rules_owner = std::move(made);
    return *shape.rules_owner;
}

void Workspace::ground_own(const Instance& instance) {
    const Program& program = *instance.program;
    own_.clear();
    grounder_.open(own_, unary_);
    for (std::size_t number = 0; number < program.scores.size(); ++number) {
        const auto& rows = instance.ground_template->rows[number];
        if (!rows) continue;
        const double* table = instance[program.scores[number].table].scores.data();
        for (const ScoreRow& row : *rows) {
            if (row.scope.arity != 1)
                own_.add({row.scope, false, table + row.offset}, grounder_.domains());
        }
    }
    for (const Meso& meso : program.mesos) add_rewards(meso, grounder_);
    ground_statements(instance, false);
    grounder_.close();
    if (indicators_ == nullptr) recognise_transitivity(own_, grounder_);
    if (own_.tables.size() >= costs::few_tables) canonicalise(own_);
}

void Workspace::canonicalise(Factors& factors) {
    std::optional<Lists<std::int64_t>> numbers;
    const auto coordinates = [&](int variable) -> std::span<const std::int64_t> {
        if (!numbers) numbers = coordinates_of_variables(evaluator);
        return (*numbers)[variable];
    };
    ccm::canonicalise(factors, grounder_.domains(), coordinates, hard_tables_, evaluator.watch());
}

void Workspace::count_violations(const Instance& instance, Solution& solution) {
    solution.violations.assign(instance.program->names, 0);
    for (const Rule& rule : instance.program->rules) {
        if (rule.name < 0) continue;
        evaluator.start_statement();
        evaluator.for_each(rule.loop, [&] {
            solution.violations[rule.name] += evaluator.value(rule.formula).truth() ? 0 : 1;
            return true;
        });
    }
}

// Gives false if the time ran out. If it takes long, it looks for a stopgap meanwhile.
bool Workspace::ground(const Instance& instance, std::optional<Stopgap>& stopgap, Watch& watch) {
    const auto interrupt = [&] {
        if (!is_scored_by_variable(instance) || !instance.program->globals.empty()) return;
        Evaluator idle(*instance.program, *host_);
        idle.attach(instance, watch);
        stopgap = find_stopgap(idle, indicators_ != nullptr ? declared_unary_ : unary_);
    };
    try {
        const Watch::Alarm alarm(watch, costs::share_before_a_stopgap * watch.left(), interrupt);
        const CachedRules& cached = cached_rules(instance);
        merge_indicators(instance, cached);
        graph_.parts.assign({&cached.factors, &own_});
        ground_own(instance);
    } catch (const OutOfTime&) {
        return false;
    }
    graph_.domains = &grounder_.domains();
    graph_.variables = instance.ground_template->variables;
    graph_.unary = unary_;
    graph_.fold_unary();
    grounder_.add_agreements(graph_);
    return true;
}

void Workspace::search(const Instance& instance, Solution& solution, Aim aim, Watch& watch) {
    const double before = watch.spent();
    const bool is_shared =
        own_.tables.empty() && own_.wide.empty() && instance.program->mesos.empty();
    const std::vector<int> hint = hinted(instance);
    aim.hint = hint;
    solution.answer = solve_in_time(solver_, graph_, solution.choice, aim, watch,
                                    is_shared ? &instance.ground_template->decoders : nullptr);
    if (watch.spent() > before + costs::heavy_work) solver_ = Solver();
    if (solution.answer.status == Status::infeasible && has_huge_loss(instance)) faulty();
}

void Workspace::begin(const Instance& instance, Solution& solution, Watch& watch) {
    evaluator.attach(instance, watch);
    grounder_.attach();
    indicators_ = nullptr;
    if (!instance.program->mesos.empty()) shrink_domains(grounder_);
    fill_unary(instance);
    solution.choice.assign(instance.ground_template->variables.size(), 0);
}

FactorGraph& Workspace::whole_graph(const Instance& instance, Solution& solution, Watch& watch) {
    begin(instance, solution, watch);
    std::optional<Stopgap> unused;
    if (!ground(instance, unused, watch)) throw OutOfTime();
    return graph_;
}

void Workspace::declare(const Instance& instance, std::vector<double>& probabilities) const {
    const Domains& declared = instance.ground_template->domains;
    if (indicators_ != nullptr) probabilities = indicators_->expand(declared, probabilities);
    if (instance.program->mesos.empty()) return;
    if (static_cast<double>(declared.first.back()) > instance.program->most_cells) too_large();
    const std::vector<double> own =
        std::exchange(probabilities, std::vector(declared.first.back(), 0.0));
    for (const int variable : graph_.variables) {
        for (int option = 0; const double each : graph_.domains->of(variable, std::span(own))) {
            probabilities[declared.first[variable] + grounder_.position(variable, option++)] = each;
        }
    }
}

// Where argmax breaks a rule.
void Workspace::settle(const Instance& instance, Solution& solution, Aim aim, Watch& watch) {
    Answer& answer = solution.answer = {.status = Status::unknown};
    std::optional<Stopgap> stopgap;
    if (ground(instance, stopgap, watch)) {
        search(instance, solution, aim, watch);
        if (indicators_ != nullptr) indicators_->expand(solution.choice);
    }
    if (stopgap && answer.status != Status::optimal && stopgap->objective > answer.objective) {
        answer = {answer.status == Status::open ? Status::open : Status::feasible,
                  stopgap->objective, std::min(answer.bound, stopgap->bound), "stopgap"};
        solution.choice = std::move(stopgap->choice);
    }
}

// If all rules are ground already, and their decoder is as quick as a test of argmax would be.
bool Workspace::settles_in_one_pass(const Instance& instance, Solution& solution, Watch& watch) {
    GroundTemplate& shape = *instance.ground_template;
    const CachedRules* cached = shape.rules.load(std::memory_order_acquire);
    if (cached == nullptr || cached->indicators || !is_scored_by_variable(instance) ||
        !std::ranges::all_of(instance.program->rules, &Rule::is_cached) ||
        !cached->factors.unary.empty() || !cached->factors.wide.empty()) {
        return false;
    }
    graph_.parts.assign({&cached->factors});
    graph_.domains = &shape.domains;
    graph_.variables = shape.variables;
    graph_.unary = unary_;
    std::unique_ptr<Direct> direct = shape.decoders.take(graph_, watch);
    if (direct == nullptr) return false;
    std::optional<double> best;
    if (direct->plan().is_one_pass && direct->has_all(graph_))
        best = direct->best(graph_, solution.choice, watch);
    shape.decoders.give_back(std::move(direct));
    const double objective = best.value_or(-infinity) + cached->factors.constant;
    solution.answer = {.status = Status::optimal, .objective = objective, .bound = objective};
    return std::isfinite(objective);
}

void Workspace::solve(const Instance& instance, Solution& solution, Aim aim, Watch& watch) {
    begin(instance, solution, watch);
    if (!settles_by_argmax(instance, solution)) {
        settle(instance, solution, aim, watch);
        if (solution.answer.objective == -infinity) return;
        assign(instance, solution.choice);
    }
    watch.lift_deadline();
    count_violations(instance, solution);
    std::swap(solution.values, evaluator.assignment);
}

void Workspace::choose(const Instance& instance, Solution& solution, Aim aim, Watch& watch) {
    begin(instance, solution, watch);
    if (settles_in_one_pass(instance, solution, watch)) return;
    solution.answer = {};
    const double before = watch.spent();
    if (!settles_by_argmax(instance, solution)) {
        settle(instance, solution, aim, watch);
    } else if (watch.spent() < before + costs::small_rules &&
               instance.ground_template->checks.fetch_add(1) == costs::checks_before_grounding) {
        watch.lift_deadline();
        cached_rules(instance);
    }
    if (instance.program->mesos.empty() || solution.answer.objective == -infinity) return;
    for (int variable = 0; int& option : solution.choice)
        option = grounder_.position(variable++, option);
}

}  // namespace ccm
