#include "local/anytime.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/costs.hpp"
#include "local/search.hpp"

namespace ccm {
namespace {

using Effort = LocalSearch::Effort;

// About what the array evaluator and the LP would take.
double cost_past_the_core(const FactorGraph& graph) {
    double options = 0;
    double terms = 0;
    for (const int variable : graph.variables) options += graph.domains->size[variable];
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) {
            terms += table.is_rule ? 2 : static_cast<double>(table.scope.cells(*graph.domains));
        }
        for (const auto& factor : part->wide)
            terms += static_cast<double>(factor->variables.size());
    }
    return costs::past_the_core(options, terms);
}

// The best answer and the best bound from all sources.
class Incumbent {
  public:
    Incumbent(const FactorGraph& graph, const Aim& aim, Watch& watch)
        : graph_(&graph), aim_(&aim), watch_(&watch) {}

    // Call it before the exact search, if local search is to interrupt that.
    void keep_unary() { unary_ = LocalSearch::unary_of(*graph_); }

    LocalSearch& search() {
        if (search_) return *search_;
        if (unary_.empty()) keep_unary();
        search_.emplace(*graph_, std::move(unary_), *watch_);
        if (!aim_->hint.empty()) search_->suggest(aim_->hint);
        return *search_;
    }

    // Finding an answer may take the first effort, and improving it what is left of the second.
    void run(Effort finding, Effort improving) {
        const double began = watch_->elapsed();
        if (!search().find(finding)) return;
        improving.seconds -= watch_->elapsed() - began;
        search_->improve(improving, [&](double objective) { return is_enough(objective); });
    }

    void offer(Choice choice, const char* method) {
        const auto is_unset = [&](int variable) { return choice[variable] < 0; };
        if (choice.empty() || std::ranges::any_of(graph_->variables, is_unset)) return;
        const double objective = graph_->objective(choice);
        if (!std::isfinite(objective) || objective <= answer.objective) return;
        answer.objective = objective;
        answer.method = method;
        best_.assign(choice.begin(), choice.end());
    }

    [[nodiscard]] bool is_enough(double objective) {
        answer.bound = std::min(answer.bound, search_ ? search_->bound() : infinity);
        watch_->standing.bound = answer.bound;
        return answer.bound < infinity &&
               answer.bound - objective <=
                   std::max(proof_tolerance, aim_->gap * std::abs(answer.bound));
    }

    // Writes the best choice, if there is one.
    Answer conclude(std::span<int> choice, bool is_final) {
        watch_->lift_deadline();
        offer(aim_->hint, "hint");
        if (search_) offer(search_->best(), "local_search");
        if (is_final && best_.empty()) offer(std::vector(choice.size(), 0), "stopgap");
        for (const int variable : best_.empty() ? Choice() : graph_->variables) {
            choice[variable] = best_[variable];
        }
        const bool is_met = is_enough(answer.objective);
        answer.bound = std::max(answer.bound, answer.objective);
        if (answer.bound == -infinity) return {Status::infeasible, -infinity, -infinity, "dual"};
        answer.status = !is_met && !is_final                                ? Status::open
                        : best_.empty()                                     ? Status::unknown
                        : answer.bound - answer.objective > proof_tolerance ? Status::feasible
                                                                            : Status::optimal;
        return answer;
    }

    Answer answer{.method = "local_search"};

  private:
    static constexpr double proof_tolerance = 1e-7;

    const FactorGraph* graph_;
    const Aim* aim_;
    Watch* watch_;
    std::vector<double> unary_;
    std::optional<LocalSearch> search_;
    std::vector<int> best_;
};

// Gives false if the time ran out.
bool in_time(Callback<void()> work) {
    try {
        work();
        return true;
    } catch (const OutOfTime&) {
        return false;
    }
}

}  // namespace

Answer solve_in_time(Solver& solver, const FactorGraph& graph, std::span<int> choice,
                     const Aim& aim, Watch& watch, DirectPool* pool) {
    Incumbent incumbent(graph, aim, watch);
    const double seconds = watch.left();
    // A decoder that runs long has no answer until it ends, so it is interrupted once.
    const auto interrupt = [&] {
        const double share = costs::share_of_an_interruption * seconds;
        incumbent.run({infinity, costs::share_for_a_first_answer * seconds}, {infinity, share});
    };
    watch.standing.gap = aim.gap;
    if (seconds < infinity) incumbent.keep_unary();
    Answer exact;
    const bool has_ended = in_time([&] {
        const Watch::Alarm alarm(watch, costs::share_before_an_interruption * seconds, interrupt);
        exact = solver.solve(graph, choice, watch, pool);
    });
    if (exact.status == Status::optimal || exact.status == Status::infeasible) {
        watch.lift_deadline();
        return exact;
    }
    if (!has_ended) return incumbent.conclude(choice, true);
    incumbent.answer.bound = exact.bound;
    incumbent.offer(choice, exact.method);
    const double beyond = cost_past_the_core(graph);
    const bool is_final = 1e9 * watch.left() < costs::worth_leaving_the_core * beyond;
    const bool is_late = !in_time([&] {
        if (incumbent.is_enough(incumbent.answer.objective)) return;
        incumbent.search().suggest(choice);
        const double left = costs::share_for_searching * watch.left();
        const Effort brief{costs::brief_search * beyond, left / 3};
        incumbent.run(is_final ? Effort{infinity, aim.has_fallback ? left / 2 : left}
                               : Effort{beyond, left / 3},
                      is_final ? Effort{infinity, left} : brief);
    });
    return incumbent.conclude(choice, is_final || is_late);
}

Answer search_locally(const FactorGraph& graph, std::span<int> choice, bool anneals, double work,
                      double bound, const Aim& aim, Watch& watch) {
    Incumbent incumbent(graph, aim, watch);
    incumbent.answer.bound = bound;
    in_time([&] {
        const Effort effort{work * cost_past_the_core(graph),
                            costs::share_for_searching * watch.left()};
        if (anneals) incumbent.run(effort, effort);
        if (incumbent.search().find(effort)) incumbent.search().climb({infinity, watch.left()});
    });
    return incumbent.conclude(choice, true);
}

}  // namespace ccm
