// The steps of local search: repairs of violated rules, and compound moves between allowed answers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "local/state.hpp"

namespace ccm {

class Walk {
  public:
    // `guide` is the unary scores at the state's prices, and `scale` a usual difference in them.
    Walk(State& state, std::vector<double> guide, double scale, Random& random, Watch& watch);

    // Loads the choice, and mends its global constraints. Gives those that are still broken.
    std::vector<const Factor*> start(Choice choice);

    // Min-conflicts with weights that grow on the rules which stay violated (breakout). Gives
    // whether it mended them all before `must_stop()`.
    bool repair(Callback<bool()> must_stop);

    // From an allowed state: changes a variable, and then others that mend what this broke (an
    // ejection chain). It keeps them if the state is allowed and has gained more than `floor`.
    // `reluctance` is what the chain would pay to avoid breaking one more rule.
    bool move(double floor, double reluctance);

    // Likewise, but with this first change, which may be for a whole run of like neighbours.
    bool move(Change first, bool as_run, double floor, double reluctance);

    // Keeps these changes if they lead to an allowed state that has gained more than `floor`.
    bool jump(const Changes& changes, double floor);

    // The variables that the last move or jump changed.
    [[nodiscard]] std::span<const Change> trail() const { return trail_; }

    [[nodiscard]] std::span<const double> guide(int variable) const {
        return state_->of(variable, std::span(guide_));
    }

    // Whether a factor with its own moves reads the variable.
    [[nodiscard]] bool has_moves(int variable) const { return !globals_of_[variable].empty(); }

  private:
    struct Global {
        const Factor* factor;
        std::unique_ptr<Moves> moves;
    };

    struct Mark {
        std::size_t changes;
        std::size_t doubts;
        State::Totals totals;
    };

    struct Candidate {
        double merit;
        Changes changes{};
        int global = -1;
    };

    void rank_options();
    [[nodiscard]] Situation situation();
    [[nodiscard]] Mark begin();
    [[nodiscard]] Mark mark() const { return {trail_.size(), doubts_.size(), state_->totals}; }
    void back_to(const Mark& mark);
    bool plan(Change wanted, double floor);
    bool plan_run(Change wanted);
    void apply(const Changes& changes, int vouching);
    bool globals_hold();
    bool has_gained(const Mark& start, double floor);
    template <class Visit>
    void for_each_option(Change suspect, const double& floor, const Visit& visit);
    template <class Judge>
    bool mend(int check, double least_gain, double least_merit, const Judge& merit_of);

    State* state_;
    Random* random_;
    Watch* watch_;
    double scale_;
    std::vector<double> guide_;
    Lists<int> ranked_;  // each variable's best options under the guide
    std::vector<Global> globals_;
    Lists<int> globals_of_;
    Changes trail_;            // the options to go back to
    std::vector<int> doubts_;  // globals that the trail may have broken
    std::vector<std::uint8_t> is_in_trail_;
    Changes planned_;
    int planner_ = -1;  // the global that made the plan and vouches for it
    Changes suspects_;
    Candidate best_{0};
};

}  // namespace ccm
