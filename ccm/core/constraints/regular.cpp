// Moves on a sequence: Viterbi relabels a window, so that the automaton accepts the whole again.
#include "constraints/regular.hpp"

#include <algorithm>

#include "base/costs.hpp"

namespace ccm {
namespace {

class RegularMoves final : public Moves {
  public:
    explicit RegularMoves(const Regular& regular)
        : regular_(&regular), automaton_(&regular.automaton()) {}

    void mend(const Situation& now, Changes& changes) override {
        states_.assign(1, 0);
        relabel(now, 0, regular_->size(), {-1, 0}, changes);
    }

    bool extend(const Situation& now, Change wanted, double /*floor*/, Changes& changes) override {
        const int size = regular_->size();
        now.watch.spend(costs::table_lookup * size);
        states_.assign(1, 0);
        for (int node = 0; node < size; ++node) {
            states_.push_back(automaton_->next(states_[node], regular_->chosen(node, now.choice)));
        }
        const int node = regular_->node_of(wanted.variable);
        for (const int radius : {0, 2, 8, 32}) {
            const int end = std::min(node + radius + 1, size);
            if (relabel(now, std::max(node - radius, 0), end, wanted, changes)) return true;
        }
        return false;
    }

  private:
    // The best way to a state: with the fewest changes, and then the highest score.
    struct Path {
        int state;
        std::pair<int, double> worth;
        int previous;
        int option;
    };

    [[nodiscard]] bool accepts_rest(const Situation& now, int node, int state) const {
        for (; node < regular_->size() && state >= 0; ++node) {
            if (state == states_[node]) return true;
            state = automaton_->next(state, regular_->chosen(node, now.choice));
        }
        return state >= 0 && automaton_->accepts[state] != 0;
    }

    // Extends the paths from `first` on by one node.
    void advance(const Situation& now, int node, int first, Change wanted) {
        const int variable = regular_->nodes.variables[node];
        const std::span<const double> scores = now.scores(variable);
        const int end = static_cast<int>(paths_.size());
        now.watch.spend(costs::table_lookup * (end - first) * static_cast<double>(scores.size()));
        for (int from = first; from < end; ++from) {
            for (int option = 0; option < std::ssize(scores); ++option) {
                const int state =
                    automaton_->next(paths_[from].state, regular_->meanings(node)[option]);
                if (state < 0 || (variable == wanted.variable && option != wanted.option)) continue;
                Path path{state, paths_[from].worth, from, option};
                path.worth.first -= wanted.variable >= 0 && option != now.choice[variable] ? 1 : 0;
                path.worth.second += scores[option];
                int& known = path_to_[state];
                if (known < end || known >= std::ssize(paths_) || paths_[known].state != state) {
                    known = static_cast<int>(paths_.size());
                    paths_.push_back(path);
                } else if (path.worth > paths_[known].worth) {
                    paths_[known] = path;
                }
            }
        }
    }

    bool relabel(const Situation& now, int begin, int end, Change wanted, Changes& changes) {
        paths_.assign(1, {states_[begin], {}, -1, 0});
        int first = 0;
        for (int node = begin; node < end; ++node) {
            advance(now, node, std::exchange(first, static_cast<int>(paths_.size())), wanted);
            if (static_cast<double>(paths_.size()) > costs::most_message_cells) return false;
        }
        int best = -1;
        for (int k = first; k < std::ssize(paths_); ++k) {
            const bool is_better = best < 0 || paths_[k].worth > paths_[best].worth;
            if (is_better && accepts_rest(now, end, paths_[k].state)) best = k;
        }
        for (int node = end, k = best; k > 0; k = paths_[k].previous) {
            const Change change{regular_->nodes.variables[--node], paths_[k].option};
            if (change.option != now.choice[change.variable]) changes.push_back(change);
        }
        return best >= 0;
    }

    const Regular* regular_;
    const Automaton* automaton_;
    std::vector<int> states_;  // before each node, under the choice
    std::vector<Path> paths_;
    std::vector<int> path_to_ = std::vector<int>(automaton_->states(), -1);
};

}  // namespace

std::unique_ptr<Moves> Regular::moves() const {
    return std::make_unique<RegularMoves>(*this);
}

}  // namespace ccm
