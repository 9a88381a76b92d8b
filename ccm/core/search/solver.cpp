#include "search/solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"
#include "constraints/clusters.hpp"

namespace ccm {
namespace {

// Gives false if some variable has no allowed option.
bool choose_independently(const FactorGraph& graph, std::span<int> choice) {
    bool is_allowed = true;
    for (const int variable : graph.variables) {
        const std::span<const double> scores = graph.domains->of(variable, graph.unary);
        choice[variable] = argmax(scores);
        is_allowed = is_allowed && scores[choice[variable]] > -infinity;
    }
    return is_allowed && graph.constant() > -infinity;
}

// All factors have been met as well as they can be, so this choice is best.
Answer concluded(const FactorGraph& graph, Choice choice, Answer answer) {
    answer.objective = graph.objective(choice);
    // Scores near the largest float overflow, and then nothing is proved.
    if (!(answer.objective < infinity)) return {};
    answer.bound = answer.objective;
    answer.status = answer.objective > -infinity ? Status::optimal : Status::infeasible;
    return answer;
}

Answer infeasible(const char* method) {
    return {Status::infeasible, -infinity, -infinity, method};
}

// Whether a rule is broken, or else there are scores over several variables.
bool is_any_factor_short(const FactorGraph& graph, Choice choice, Watch& watch) {
    const Domains& domains = *graph.domains;
    return std::ranges::any_of(graph.parts, [&](const Factors* part) {
        watch.spend(costs::table_lookup * static_cast<double>(part->tables.size()));
        const auto is_table_short = [&](const Table& table) {
            return !table.is_rule || table.score(domains, choice) < table.rule_ceiling;
        };
        const auto is_short = [&](const auto& factor) {
            return factor->score(domains, choice) < factor->ceiling;
        };
        return std::ranges::any_of(part->tables, is_table_short) ||
               std::ranges::any_of(part->wide, is_short);
    });
}

}  // namespace

void Solver::allow(const FactorGraph& graph, Watch& watch) {
    const Domains& domains = *graph.domains;
    double size = 0;
    double pair_cells = 0;
    double score_cells = 0;
    std::size_t factors = 0;
    has_scores_ = is_in_presolved_ = false;
    overdrawn_in_ = 0;
    for (const int variable : graph.variables) size += domains.size[variable];
    for (const Factors* part : graph.parts) {
        factors += part->tables.size() + part->wide.size();
        for (const Table& table : part->tables) {
            if (table.scope.arity == 2)
                pair_cells += static_cast<double>(table.scope.cells(domains));
            if (table.is_rule) continue;
            score_cells += static_cast<double>(table.scope.cells(domains));
            has_scores_ = true;
        }
        // The LP needs a flow or many cuts for a global constraint.
        for (const auto& factor : part->wide) {
            const auto nodes = static_cast<double>(factor->variables.size());
            if (dynamic_cast<const Clusters*>(factor.get()) != nullptr) {
                score_cells += nodes * std::sqrt(nodes) / 10;  // a row for each triangle
            } else if (is_global(*factor)) {
                score_cells += nodes * nodes;
            }
        }
    }
    taken_in_.assign(factors, 0);
    const double allowance =
        costs::allowance(size, static_cast<double>(factors), pair_cells, score_cells);
    withheld_ = std::max(allowance - 1e9 * costs::share_before_the_lp * watch.left(), 0.0);
    limit_ = watch.spent() + allowance - withheld_;
}

void Solver::take_tables(const FactorGraph& graph, Callback<bool(const Table&)> is_wanted) {
    int* taken = taken_in_.data();
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) {
            if (*taken == 0 && is_wanted(table)) {
                components_.add(table);
                *taken = round_;
            }
            ++taken;
        }
        taken += part->wide.size();
    }
}

// Soft rules that are often broken get what the same tables would get as scores.
void Solver::take_soft_pairs(const FactorGraph& graph) {
    take_tables(graph, [&](const Table& table) {
        if (table.scope.arity != 2) return false;
        const std::span scores(table.scores, table.scope.cells(*graph.domains));
        const bool is_soft = std::ranges::any_of(
            scores, [&](double score) { return score > -infinity && score < table.rule_ceiling; });
        if (is_soft) limit_ += costs::score_cell * static_cast<double>(scores.size());
        return is_soft;
    });
}

bool Solver::are_tables_narrow(const FactorGraph& graph, Watch& watch) {
    if (taken_in_.size() > costs::tables_for_a_variable * graph.variables.size()) return false;
    trial_.reset(graph);
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) trial_.add(table);
    }
    const Decoder* decoder = selection_.direct(trial_.whole(), watch);
    return decoder != nullptr && decoder->plan().left_out() == 0 &&
           4 * decoder->plan().cost < limit_ - watch.spent();
}

// Takes up the scores, and the rules that the choice breaks. Gives false if there are none.
bool Solver::take_up(const FactorGraph& graph, Choice choice, int round, Watch& watch) {
    const Domains& domains = *graph.domains;
    round_ = round;
    // Where scores tie variables together, argmax is a poor guess, so the first round tests no
    // rule.
    const bool tests_rules = round > 1 || !has_scores_;
    bool has_taken = false;
    std::size_t broken_soft = 0;
    bool has_global = !tests_rules;
    int* taken = taken_in_.data();
    for (const Factors* part : graph.parts) {
        watch.spend(costs::table_lookup * static_cast<double>(part->tables.size()));
        for (const Table& table : part->tables) {
            if (*taken == 0 && (!table.is_rule || (tests_rules && table.score(domains, choice) <
                                                                      table.rule_ceiling))) {
                components_.add(table);
                *taken = round;
                has_taken = true;
                broken_soft += table.is_rule && table.score(domains, choice) > -infinity ? 1 : 0;
                if (!table.is_rule && table.scope.arity == 2)
                    partner_[table.scope[1]] = table.scope[0];
            }
            ++taken;
        }
        for (const auto& factor : part->wide) {
            watch.spend(factor->cost);
            if (*taken == 0 && tests_rules && factor->score(domains, choice) < factor->ceiling) {
                components_.add(*factor);
                *taken = round;
                has_taken = true;
                has_global = has_global || is_global(*factor);
            }
            ++taken;
        }
    }
    // The global constraints come in together, since one decoder may need several, as Eisner does.
    // Where a second round would be dear, so do a few other wide factors, such as a count of roots.
    std::size_t wide = 0;
    for (const Factors* part : graph.parts) wide += part->wide.size();
    const bool takes_all =
        graph.variables.size() >= costs::many_variables && wide <= costs::few_wide_factors;
    taken = taken_in_.data();
    for (std::size_t k = 0; has_global && k < graph.parts.size(); ++k) {
        taken += graph.parts[k]->tables.size();
        for (const auto& factor : graph.parts[k]->wide) {
            if (*taken == 0 && (is_global(*factor) || (takes_all && tests_rules))) {
                components_.add(*factor);
                *taken = round;
            }
            ++taken;
        }
    }
    if (!tests_rules) {
        // A rule over a pair that a score ties anyway makes elimination no dearer.
        take_tables(graph, [&](const Table& table) {
            return table.scope.arity == 2 && partner_[table.scope[1]] == table.scope[0];
        });
    }
    if (broken_soft >= costs::few_variables &&
        broken_soft * costs::rules_for_a_broken_one >= taken_in_.size()) {
        take_soft_pairs(graph);
    }
    if (has_taken && round == costs::lazy_rounds && are_tables_narrow(graph, watch)) {
        take_tables(graph, [](const Table&) { return true; });
    }
    return has_taken;
}

// The choice was best for the factors taken up before this round, and the others add at most
// their ceilings.
double Solver::bound_before(const FactorGraph& graph, Choice choice, int round) const {
    const Domains& domains = *graph.domains;
    double bound = graph.constant();
    for (const int variable : graph.variables) {
        bound += domains.of(variable, graph.unary)[choice[variable]];
    }
    const int* taken = taken_in_.data();
    const auto was_solved = [&] {
        const int own = *taken++;
        return own != 0 && own < round;
    };
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) {
            bound += was_solved() ? table.score(domains, choice) : table.ceiling(domains);
        }
        for (const auto& factor : part->wide) {
            bound += was_solved() ? factor->score(domains, choice) : factor->ceiling;
        }
    }
    return bound < infinity ? bound : infinity;
}

// A search that ran out of its allowance may have met a better answer than the last round's.
void Solver::recall_candidates(const FactorGraph& graph, std::span<int> choice, Answer& answer) {
    for (const Decoder* decoder : selection_.ranked()) {
        previous_.clear();
        for (const int variable : graph.variables) previous_.push_back(choice[variable]);
        if (!decoder->recall(is_in_presolved_ ? presolve_.choice() : choice)) continue;
        if (is_in_presolved_) presolve_.expand(choice);
        const double objective = graph.objective(choice);
        if (answer.objective < objective && objective < infinity) {
            answer.objective = objective;
            continue;
        }
        for (std::size_t k = 0; k < previous_.size(); ++k)
            choice[graph.variables[k]] = previous_[k];
    }
}

// In one round of a solve, a decoder that leaves nothing out gets more than the allowance, since
// branch and cut costs far more than the LP does. Gives that decoder: an exact one if it can, or
// else a search.
Decoder* Solver::overdraw(const Component& component, const Watch& watch) {
    if (overdrawn_in_ != 0 && overdrawn_in_ != round_) return nullptr;
    overdrawn_in_ = round_;
    double score_cells = 0;
    for (const Table* table : component.tables) {
        const std::span scores(table->scores, table->scope.cells(*component.domains));
        const auto is_paid = [&](double s) { return s > -infinity && s < table->rule_ceiling; };
        if (table->is_rule && std::ranges::none_of(scores, is_paid)) continue;
        score_cells += static_cast<double>(scores.size());
    }
    const double most =
        std::min(costs::overdraft(score_cells), 1e9 * costs::share_before_the_lp * watch.left());
    Decoder* chosen = nullptr;
    for (Decoder* decoder : selection_.ranked()) {
        const Plan& plan = decoder->plan();
        if (plan.left_out() > 0 || plan.cost > most) continue;
        if (chosen == nullptr || (chosen->plan().may_fail && !plan.may_fail)) chosen = decoder;
    }
    if (chosen == nullptr) return nullptr;
    const Plan& plan = chosen->plan();
    limit_ = watch.spent() + (plan.may_fail ? most : 2 * plan.cost + costs::first_turn);
    return chosen;
}

// Gives nothing if presolve makes too little difference.
std::optional<Status> Solver::settle_presolved(const Component& component, std::span<int> choice,
                                               Answer& answer, Watch& watch) {
    const double before = watch.spent();
    const std::optional<double> dropped = presolve_.narrow(component, watch);
    limit_ += watch.spent() - before;
    if (dropped && *dropped < costs::worth_narrowing) return std::nullopt;
    answer.method = "presolve";
    const auto parts = dropped ? presolve_.split(watch) : std::nullopt;
    if (!parts) return Status::infeasible;
    is_in_presolved_ = true;
    for (const Component& part : *parts) {
        const Status status = settle(part, presolve_.choice(), answer, watch);
        if (status == Status::infeasible) return status;
        if (status != Status::optimal) return Status::open;
    }
    is_in_presolved_ = false;
    presolve_.expand(choice);
    return Status::optimal;
}

// The others seldom beat a dear decoder that is sure to end, unless they do so early. So its turn
// comes sooner. Under a time limit it may take all the time, since local search interrupts it.
double Solver::hastened(double turn, const Plan& plan, const Watch& watch) {
    const bool is_sure = plan.left_out() == 0 && !plan.may_fail;
    if (!is_sure || plan.cost < costs::heavy_work || costs::head_start * plan.cost > turn)
        return turn;
    if (plan.cost < 1e9 * watch.left()) {
        const double lacking = std::clamp(watch.spent() + 2 * plan.cost - limit_, 0.0, withheld_);
        withheld_ -= lacking;
        limit_ += lacking;
    }
    return std::max(turn, plan.cost);
}

// Nobody can tell which decoder's search ends first, so they take turns that grow.
Status Solver::settle(const Component& component, std::span<int> choice, Answer& answer,
                      Watch& watch) {
    if (Decoder* last = selection_.fit(component, watch)) {
        const double before = watch.spent();
        const Status status = search_.run(component, *last, choice, watch, infinity);
        limit_ += watch.spent() - before;
        answer.method = last->name();
        gap_ = last->gap();
        if (status != Status::open) return status;
        if (!last->is_structured()) return gap_ < infinity ? Status::feasible : status;
        // Its sums were too large to be precise.
        selection_.fitting(component, Query::best, watch);
    }
    const std::span<Decoder* const> decoders = selection_.ranked();
    bool may_presolve = !is_in_presolved_;
    const double long_turn =
        may_presolve ? costs::presolve_passes * Presolve::cost(component) : infinity;
    double turn = decoders.size() == 1 ? long_turn : costs::first_turn;
    while (true) {
        const double left = std::max(limit_ - watch.spent(), 0.0);
        const bool is_last = turn >= left;
        for (Decoder* decoder : decoders) {
            const double share = std::min(turn, limit_ - watch.spent());
            if (decoder->plan().cost > share) continue;
            const Status status =
                search_.run(component, *decoder, choice, watch, watch.spent() + share);
            if (status == Status::open) continue;
            answer.method = search_.has_branched() ? "search" : decoder->name();
            return status;
        }
        if ((is_last || turn >= long_turn) && std::exchange(may_presolve, false)) {
            if (const auto status = settle_presolved(component, choice, answer, watch)) {
                return *status;
            }
        }
        if (is_last) break;
        turn = decoders.size() == 1 ? infinity : turn * costs::turn_growth;
        if (!decoders.empty()) turn = hastened(turn, decoders[0]->plan(), watch);
    }
    Decoder* decoder = overdraw(component, watch);
    if (decoder == nullptr) return Status::open;
    answer.method = decoder->name();
    return search_.run(component, *decoder, choice, watch, limit_);
}

Answer Solver::solve(const FactorGraph& graph, std::span<int> choice, Watch& watch,
                     DirectPool* pool) {
    if (!choose_independently(graph, choice)) return infeasible("argmax");
    if (!is_any_factor_short(graph, choice, watch)) return concluded(graph, choice, {});
    std::unique_ptr<Direct> kept = pool != nullptr ? pool->take(graph, watch) : nullptr;
    Direct* direct = kept.get();
    if (pool == nullptr && graph.variables.size() >= costs::few_variables &&
        direct_.fit(graph, watch)) {
        direct = &direct_;
    }
    if (direct != nullptr) {
        const Answer answer{.method = direct->name()};
        const std::optional<double> best = direct->best(graph, choice, watch);
        if (kept != nullptr) pool->give_back(std::move(kept));
        if (best == -infinity) return infeasible(answer.method);
        if (best) return concluded(graph, choice, answer);
        choose_independently(graph, choice);
    }
    return solve_in_rounds(graph, choice, watch);
}

Answer Solver::solve_in_rounds(const FactorGraph& graph, std::span<int> choice, Watch& watch) {
    Answer answer;
    allow(graph, watch);
    components_.reset(graph);
    partner_.resize(std::max(partner_.size(), choice.size()));
    for (const int variable : graph.variables) partner_[variable] = -1;
    for (int round = 1; take_up(graph, choice, round, watch); ++round) {
        previous_.clear();
        for (const int variable : graph.variables) previous_.push_back(choice[variable]);
        for (const Component& component : components_.changed()) {
            const Status status = settle(component, choice, answer, watch);
            if (status == Status::infeasible) return infeasible(answer.method);
            if (status == Status::optimal) continue;
            if (status == Status::feasible) {
                answer.objective = graph.objective(choice);
                answer.bound = bound_before(graph, choice, round) + gap_;
                return answer;
            }
            for (std::size_t k = 0; k < previous_.size(); ++k)
                choice[graph.variables[k]] = previous_[k];
            const double objective = graph.objective(choice);
            answer.objective = objective < infinity ? objective : -infinity;
            answer.bound = bound_before(graph, choice, round);
            recall_candidates(graph, choice, answer);
            return answer;
        }
    }
    return concluded(graph, choice, answer);
}

double Solver::direct_cost(const FactorGraph& graph, const Factor*& obstacle, Watch& watch) {
    components_.reset(graph);
    components_.add_all_factors();
    obstacle = nullptr;
    double cost = 0;
    for (const Component& component : components_.changed()) {
        const Decoder* decoder = selection_.direct(component, watch);
        if (decoder == nullptr) return infinity;
        const Plan& plan = decoder->plan();
        if (plan.tables_left.empty() && !plan.factors_left.empty()) obstacle = plan.factors_left[0];
        if (plan.left_out() > 0) return infinity;
        cost += plan.cost;
    }
    return cost;
}

Answer Solver::solve_directly(const FactorGraph& graph, std::span<int> choice, Watch& watch) {
    Answer answer;
    if (!choose_independently(graph, choice)) return infeasible(answer.method);
    components_.reset(graph);
    components_.add_all_factors();
    for (const Component& component : components_.changed()) {
        Decoder* decoder = selection_.direct(component, watch);
        if (decoder == nullptr || decoder->plan().left_out() > 0) return answer;
        answer.method = decoder->name();
        const Status status = search_.run(component, *decoder, choice, watch, infinity);
        if (status == Status::open) return answer;
        if (status == Status::infeasible) return infeasible(answer.method);
    }
    return concluded(graph, choice, answer);
}

}  // namespace ccm
