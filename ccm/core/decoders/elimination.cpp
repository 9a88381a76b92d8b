#include "decoders/elimination.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <random>
#include <tuple>
#include <utility>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"

namespace ccm {
namespace {

double cells_of(const Factor& factor, const Domains& domains) {
    double cells = 1;
    for (const int variable : factor.variables) cells *= domains.size[variable];
    return cells;
}

// The option of that rank in a row, and how much worse the next one is.
std::pair<int, double> ranked(std::span<double> row, int rank) {
    int option = 0;
    double score = 0;
    for (int k = 0; k <= rank; ++k) {
        option = argmax(row);
        score = std::exchange(row[option], -infinity);
    }
    return {option, score - row[argmax(row)]};
}

}  // namespace

bool Elimination::prepare(Query query, Watch& watch) {
    if (orders_ > 1 && (!component().must_take_all || rival_cost() < costs::worth_reordering)) {
        return false;
    }
    const auto& factors = component().factors;
    const auto& tables = component().tables;
    const auto is_too_wide = [&](const Factor* factor) {
        return is_global(*factor) && dynamic_cast<const Regular*>(factor) == nullptr &&
               cells_of(*factor, domains()) > costs::global_cells;
    };
    if (component().must_take_all && std::ranges::any_of(factors, is_too_wide)) return false;
    const bool unrolls_counts =
        query != Query::best &&
        std::any_of(factors.begin(), factors.end(), [](const Factor* f) { return !is_global(*f); });
    plan_.cost = build(query, Reach::everything, watch);
    if (component().must_take_all) return plan_.cost < infinity;
    if (plan_.cost == infinity && unrolls_counts) {
        plan_.cost = build(query, Reach::without_counts, watch);
    }
    // With no table at all, the best assignment is another decoder's job.
    const auto is_score = [](const Table* table) { return !table->is_rule; };
    const bool has_scores = std::any_of(tables.begin(), tables.end(), is_score);
    if (plan_.cost == infinity && (has_scores || query != Query::best)) {
        plan_.cost = build(query, Reach::without_rules, watch);
    }
    return plan_.cost < infinity;
}

double Elimination::build(Query query, Reach reach, Watch& watch) {
    buckets_.clear();
    counts_.clear();
    pending_.clear();
    owned_.clear();
    owned_cells_ = 0;
    is_search_ready_ = false;
    plan_.tables_left.clear();
    plan_.factors_left.clear();
    for (const int variable : component().variables) {
        buckets_.add_variable(domains().size[variable], component().unary_of(variable).data());
    }
    for (const Table* table : component().tables) {
        if (table->is_rule && reach == Reach::without_rules) {
            plan_.tables_left.push_back(table);
        } else {
            add_table({table->scope.begin(), table->scope.end()}, table->scores);
        }
    }
    for (const Probe& probe : component().probes) {
        add_table({probe.scope.begin(), probe.scope.end()}, nullptr, probe.probabilities.data());
    }
    for (const Factor* factor : component().factors) {
        if (take(*factor, query, reach, watch)) continue;
        if (component().must_take_all) return infinity;
        plan_.factors_left.push_back(factor);
    }
    const double limit = orders_ > 1 ? rival_cost() : infinity;
    double cost = buckets_.plan(watch, std::min(limit, costs::most_elimination), orders_);
    for (const auto& [factor, table] : pending_) {
        cost += factor->cost * static_cast<double>(table.size());
    }
    if (!counts_.empty()) cost += costs::prefix * buckets_.size();
    options_.resize(buckets_.size());
    return cost;
}

void Elimination::add_table(std::span<const int> variables, const double* scores, double* beliefs) {
    scope_.clear();
    for (const int variable : variables) scope_.push_back(component().place[variable]);
    buckets_.add_table(scope_, scores, beliefs);
}

bool Elimination::take(const Factor& factor, Query query, Reach reach, Watch& watch) {
    if (reach == Reach::without_rules || factor.variables.empty()) return false;
    if (const auto* pattern = dynamic_cast<const Regular*>(&factor)) {
        return take_pattern(*pattern, watch);
    }
    const double cells = cells_of(factor, domains());
    if (is_global(factor) && cells > costs::global_cells) return false;
    const auto* count = dynamic_cast<const Count*>(&factor);
    if (query != Query::best && cells > costs::count_cells) {
        const std::optional<Tally> tally = Tally::of(factor, domains(), costs::count_states);
        if (tally && reach == Reach::everything) return take_tally(*tally, watch);
        if (count != nullptr) return false;
    } else if (count != nullptr && cells > costs::count_cells) {
        counts_.push_back(count);
        return true;
    }
    if (cells > costs::formula_cells || owned_cells_ + cells > costs::most_message_cells)
        return false;
    owned_cells_ += cells;
    watch.spend(costs::cell * cells);
    pending_.emplace_back(&factor, owned_.emplace_back(static_cast<std::size_t>(cells)));
    add_table(factor.variables, owned_.back().data());
    return true;
}

bool Elimination::take_pattern(const Regular& pattern, Watch& watch) {
    std::vector<Letters> steps(pattern.size());
    for (int node = 0; node < pattern.size(); ++node) {
        if (pattern.meanings(node).size() > 1) {
            steps[node].scope.push_back(pattern.nodes.variables[node]);
        }
        steps[node].cells.assign(pattern.meanings(node).begin(), pattern.meanings(node).end());
    }
    std::vector<double> final_scores;
    for (const auto accepts : pattern.automaton().accepts) {
        final_scores.push_back(accepts != 0 ? 0 : -infinity);
    }
    return unroll(steps, pattern.automaton(), final_scores, watch);
}

// The automaton's state is the sum so far, up to the point past which sums are all alike.
bool Elimination::take_tally(const Tally& tally, Watch& watch) {
    const auto top = static_cast<int>(tally.top());
    std::vector<double> final_scores = tally.scores;
    if (top > 0 && final_scores.back() == -infinity) final_scores.pop_back();
    const auto states = static_cast<int>(final_scores.size());
    Automaton automaton{.letters = top + 1, .moves = {}, .accepts = {}};
    for (int state = 0; state < states; ++state) {
        for (int amount = 0; amount <= top; ++amount) {
            const int next = std::min(state + amount, top);
            automaton.moves.push_back(next < states ? next : -1);
        }
    }
    std::vector<Letters> steps;
    for (const Count::Step& step : tally.steps) {
        Letters& letters = steps.emplace_back(Letters{step.scope, {}});
        for (std::size_t cell = 0; cell < step.function->codes.size(); ++cell) {
            letters.cells.push_back(std::min(step.at(cell), tally.top()));
        }
    }
    const auto last = [](const Letters& l) {
        return *std::max_element(l.scope.begin(), l.scope.end());
    };
    std::ranges::sort(steps, {},
                      [&](const Letters& l) { return std::pair(last(l), l.scope.variables); });
    return unroll(steps, automaton, final_scores, watch);
}

// A new variable for the state before and after each step, and a table that ties the three.
bool Elimination::unroll(std::span<const Letters> steps, const Automaton& automaton,
                         std::span<const double> final_scores, Watch& watch) {
    const auto states = static_cast<int>(final_scores.size());
    const std::size_t pairs = final_scores.size() * final_scores.size();
    const auto repeats = [&](std::size_t k) {
        return k > 0 && steps[k].cells == steps[k - 1].cells;
    };
    double cells = 0;
    for (std::size_t k = 0; k < steps.size(); ++k) {
        cells += repeats(k) ? 0 : static_cast<double>(steps[k].cells.size() * pairs);
    }
    if (owned_cells_ + cells > costs::most_message_cells) return false;
    owned_cells_ += cells;
    watch.spend(costs::cell * cells);

    owned_.emplace_back(states, -infinity)[0] = 0;
    int before = buckets_.add_variable(states, owned_.back().data());
    for (std::size_t k = 0; k < steps.size(); ++k) {
        if (!repeats(k)) {
            std::vector<double>& table =
                owned_.emplace_back(steps[k].cells.size() * pairs, -infinity);
            for (std::size_t cell = 0; cell < steps[k].cells.size(); ++cell) {
                for (int state = 0; state < states; ++state) {
                    const int next = automaton.next(state, steps[k].cells[cell]);
                    if (next >= 0) table[(cell * states + state) * states + next] = 0;
                }
            }
        }
        const int after = buckets_.add_variable(states, nullptr);
        scope_.clear();
        for (const int variable : steps[k].scope) scope_.push_back(component().place[variable]);
        scope_.insert(scope_.end(), {before, after});
        buckets_.add_table(scope_, owned_.back().data());
        before = after;
    }
    owned_.emplace_back(final_scores.begin(), final_scores.end());
    buckets_.add_table(std::span(&before, 1), owned_.back().data());
    return true;
}

void Elimination::fill_tables(Watch& watch) {
    // Variables with one option are read too, so the whole trial choice must be 0 between uses.
    if (!pending_.empty()) trial_.resize(domains().size.size(), 0);
    for (const auto& [factor, table] : pending_) {
        watch.spend(factor->cost * static_cast<double>(table.size()));
        std::vector<int> trial = std::move(trial_);
        for (double& score : table) {
            score = factor->score(domains(), trial);
            for (std::size_t k = factor->variables.size(); k-- > 0;) {
                int& option = trial[factor->variables[k]];
                if (++option < domains().size[factor->variables[k]]) break;
                option = 0;
            }
        }
        trial_ = std::move(trial);
    }
    pending_.clear();
}

double Elimination::eliminate(Semiring semiring, Watch& watch) {
    fill_tables(watch);
    return buckets_.eliminate(semiring, watch);
}

void Elimination::write(std::span<int> choice) const {
    for (int place = 0; const int variable : component().variables) {
        choice[variable] = options_[buckets_.position_of(place++)];
    }
}

std::optional<double> Elimination::best(std::span<int> choice, Watch& watch, double limit) {
    double value = eliminate(Semiring::max, watch);
    if (value == -infinity) return value;
    if (counts_.empty()) {
        for (int position = 0; position < buckets_.size(); ++position) {
            options_[position] = argmax(buckets_.row(position, options_));
        }
    } else {
        if (!is_search_ready_) count_search_.prepare(buckets_, component(), counts_);
        is_search_ready_ = true;
        const std::optional<double> regret = count_search_.run(buckets_, options_, watch, limit);
        if (!regret || !is_precise(value - *regret, *regret)) return std::nullopt;
        value -= *regret;
    }
    if (value > -infinity) write(choice);
    return value;
}

// Each assignment follows an earlier one up to some position, takes a worse option there, and the
// best options from then on.
bool Elimination::rank(std::span<int> choice, const Visit& visit, Watch& watch) {
    const double best = eliminate(Semiring::max, watch);
    if (best == -infinity) return true;
    // The regret, the assignment to follow, where to leave it, and the option's rank there.
    using Turn = std::tuple<double, std::size_t, int, int>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    std::vector<std::vector<int>> found;
    for (turns.emplace(0.0, 0, -1, 0); !turns.empty();) {
        const auto [regret, parent, turn, rank] = turns.top();
        turns.pop();
        if (turn >= 0) options_ = found[parent];
        for (int position = std::max(turn, 0); position < buckets_.size(); ++position) {
            const int taken = position == turn ? rank : 0;
            const std::span<double> row = buckets_.row(position, options_);
            watch.spend(costs::prefix +
                        costs::cell * static_cast<double>(row.size()) * (taken + 2));
            const auto [option, loss] = ranked(row, taken);
            options_[position] = option;
            if (loss < infinity) turns.emplace(regret + loss, found.size(), position, taken + 1);
        }
        found.push_back(options_);
        write(choice);
        if (!is_precise(best - regret, regret)) return false;
        if (!visit(best - regret)) break;
    }
    return true;
}

double Elimination::marginals(std::span<double> options, Watch& watch) {
    for (int place = 0; const int variable : component().variables) {
        buckets_.set_beliefs(place++, domains().of(variable, options).data());
    }
    fill_tables(watch);
    return buckets_.marginals(watch);
}

bool Elimination::sample(std::span<int> choice, std::uint64_t seed, const Visit& visit,
                         Watch& watch) {
    if (eliminate(Semiring::sum, watch) == -infinity) return false;
    std::mt19937_64 random(seed);
    double log_probability = 0;
    do {
        log_probability = 0;
        for (int position = 0; position < buckets_.size(); ++position) {
            const std::span<double> row = buckets_.row(position, options_);
            watch.spend(costs::prefix + costs::table_lookup * static_cast<double>(row.size()));
            int option = argmax(row);
            kernels().exponentiate(row.data(), padded(row.size()), row[option]);
            double total = 0;
            for (const double weight : row) total += weight;
            // The standard distributions differ between libraries, so the bits are used directly.
            double mark = static_cast<double>(random() >> 11U) * 0x1p-53 * total;
            for (int other = 0; other < std::ssize(row) && mark >= 0; ++other) {
                mark -= row[other];
                if (mark < 0) option = other;
            }
            options_[position] = option;
            log_probability += std::log(row[option] / total);
        }
        write(choice);
    } while (visit(log_probability));
    return true;
}

}  // namespace ccm
