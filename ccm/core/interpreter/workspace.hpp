// The path of one loaded instance: argmax, the rules on that, and only then grounding and search.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "interpreter/evaluator.hpp"
#include "interpreter/grounder.hpp"
#include "interpreter/stopgap.hpp"
#include "local/anytime.hpp"

namespace ccm {

struct Solution {
    Answer answer;
    std::vector<int> choice;
    std::vector<Value> values;
    std::vector<std::int64_t> violations;  // by name
};

// One thread's memory. Templates point into its tables, so it lives as long as they do.
class Workspace {
  public:
    Workspace(const Program& program, Host& host)
        : evaluator(program, host), host_(&host), grounder_(evaluator) {}

    // It needs no GIL.
    void solve(const Instance& instance, Solution& solution, Aim aim, Watch& watch);

    // Likewise, with no values or violations: the choice has each variable's position in its set.
    void choose(const Instance& instance, Solution& solution, Aim aim, Watch& watch);

    // For other queries than the best answer. The graph is over merged indicators, or over domains
    // that mesos have shrunk, and the caller may change its unary scores.
    FactorGraph& whole_graph(const Instance& instance, Solution& solution, Watch& watch);

    // The best choice in that graph.
    void search(const Instance& instance, Solution& solution, Aim aim, Watch& watch);

    // The probabilities of that graph's options become those of the declared ones.
    void declare(const Instance& instance, std::vector<double>& probabilities) const;

    [[nodiscard]] const Indicators* indicators() const { return indicators_; }
    Grounder& grounder() { return grounder_; }
    Solver& solver() { return solver_; }

    // What it has stored for good.
    [[nodiscard]] std::size_t bytes() {
        return template_bytes_ + evaluator.bytes() + grounder_.terms().bytes();
    }

    Evaluator evaluator;

  private:
    void begin(const Instance& instance, Solution& solution, Watch& watch);
    bool settles_in_one_pass(const Instance& instance, Solution& solution, Watch& watch);
    void settle(const Instance& instance, Solution& solution, Aim aim, Watch& watch);
    void fill_unary(const Instance& instance);
    void forbid_others(const Instance& instance, const Assigned& assigned, const Domains& domains,
                       std::span<double> unary) const;
    [[nodiscard]] std::vector<int> hinted(const Instance& instance) const;
    bool settles_by_argmax(const Instance& instance, Solution& solution);
    bool ground(const Instance& instance, std::optional<Stopgap>& stopgap, Watch& watch);
    const CachedRules& cached_rules(const Instance& instance);
    void merge_indicators(const Instance& instance, const CachedRules& cached);
    void ground_cached(const Instance& instance, Factors& factors);
    void ground_own(const Instance& instance);
    void ground_statements(const Instance& instance, bool cached);
    void canonicalise(Factors& factors);
    void assign(const Instance& instance, Choice choice);
    void count_violations(const Instance& instance, Solution& solution);

    Host* host_;
    Grounder grounder_;
    HardTables hard_tables_;
    Solver solver_;
    FactorGraph graph_;
    Factors own_;
    const Indicators* indicators_ = nullptr;  // that the unary scores and the choice are over
    std::vector<double> unary_;
    std::vector<double> declared_unary_;
    std::size_t template_bytes_ = 0;
};

}  // namespace ccm
