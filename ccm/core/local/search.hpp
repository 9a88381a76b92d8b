// Local search: an allowed answer early, and then better ones for as long as there is time.
//
// A start is repaired until it is allowed. Then rounds of simulated annealing over compound moves
// alternate with neighbourhoods that are solved exactly. Without a time limit it counts work
// alone, so it gives the same answer on every run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "local/neighbourhood.hpp"
#include "local/walk.hpp"

namespace ccm {

class LocalSearch {
  public:
    // The scores of the graph's variables, one after another. The exact search changes the graph's
    // own while it works.
    static std::vector<double> unary_of(const FactorGraph& graph);

    LocalSearch(const FactorGraph& graph, std::vector<double> unary, Watch& watch);

    // A choice to start from, allowed or not. The option -1 leaves a variable to the search.
    void suggest(Choice start);

    // It ends once it has done so much work or taken so long, whichever comes first.
    struct Effort {
        double work = infinity;
        double seconds = infinity;
    };

    // Gives whether there is an allowed answer. Each of these may throw as the watch does.
    bool find(Effort effort);

    // Until no compound move gains. It needs an allowed answer, and so does `improve`.
    void climb(Effort effort);

    // It also ends once `is_enough(objective)`.
    void improve(Effort effort, Callback<bool(double)> is_enough);

    // The best allowed choice, or an empty one.
    [[nodiscard]] Choice best();

    [[nodiscard]] double bound() const { return bound_; }

  private:
    // How far an effort has gone, from 0 to 1.
    class Span;

    void prepare(const Span& span);
    [[nodiscard]] std::vector<int> completed(Choice start) const;
    void try_start(Choice start, double work, const Span& span);
    [[nodiscard]] double noise() const;
    void note_move();
    void report();
    void return_to_best();
    void anneal(double work, const Span& whole);
    void solve_neighbourhoods(double work, const Span& whole);
    Neighbourhood& neighbourhood();

    Watch* watch_;
    Random random_;
    std::vector<double> unary_;
    State state_;
    std::optional<Walk> walk_;
    std::optional<Neighbourhood> neighbourhood_;
    double scale_ = 1;
    double sweep_ = 0;  // the work of visiting every variable and factor once
    double bound_ = infinity;
    std::vector<std::vector<int>> starts_;
    int attempts_ = 0;

    std::vector<int> best_;
    double best_objective_ = -infinity;  // as the state counts it
    std::vector<int> moved_;             // the variables in which the state may differ from it
    std::vector<std::uint8_t> has_moved_;
    std::vector<int> checked_;  // the last best that was tested against the factors themselves
    double temperature_ = 0;
    bool has_overheated_ = false;
    double round_ = 0;
    double exact_share_ = 0.25;
};

}  // namespace ccm
