#include "local/dive.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <queue>
#include <tuple>

#include "base/costs.hpp"

namespace ccm {
namespace {

class Dive {
  public:
    Dive(const State& state, Watch& watch)
        : state_(&state),
          watch_(&watch),
          options_(state.choice().size()),
          is_queued_(state.tables.size(), 1),
          queue_(state.tables.size()) {
        std::iota(queue_.begin(), queue_.end(), 0);
        tables_of_.assign(options_.size(), [&](const auto& add) {
            for (int number = 0; const Table* table : state.tables) {
                for (const int variable : table->scope) add(variable, number);
                ++number;
            }
        });
        for (const Sums::Sum& sum : state.sums.sums) reach_.emplace_back(sum.base, sum.base);
        std::vector<Swing> swings;
        for (const int variable : state.free) {
            swings.clear();
            for (int option = 0; const double score : state.of(variable, state.unary)) {
                if (score > State::never) options_[variable].push_back(option);
                for (const auto& each : state.amounts(state.first()[variable] + option++)) {
                    swings.push_back({each.sum, each.amount, each.amount});
                }
            }
            if (options_[variable].empty()) options_[variable].push_back(0);
            watch.spend(costs::entry *
                        static_cast<double>(options_[variable].size() + swings.size()));
            add_swings(variable, swings);
        }
    }

    std::vector<int> run(const Walk& walk, double noise, Random& random) {
        std::vector<int> choice(state_->choice().begin(), state_->choice().end());
        margins_.assign(choice.size(), 0);
        for (const int variable : state_->free) {
            const std::span<const double> scores = walk.guide(variable);
            std::vector<std::pair<double, int>> ranked;
            for (const int option : options_[variable]) {
                ranked.emplace_back(-scores[option] - noise * random.gumbel(), option);
            }
            watch_->spend(3 * costs::entry * static_cast<double>(ranked.size()));
            std::ranges::sort(ranked);
            std::ranges::transform(ranked, options_[variable].begin(),
                                   [](auto each) { return each.second; });
            margins_[variable] = ranked.size() > 1 ? ranked[1].first - ranked[0].first : 0;
            if (walk.has_moves(variable)) options_[variable] = {choice[variable]};
            enqueue(variable);
        }
        std::vector<std::uint8_t> is_done(choice.size(), 0);
        for (propagate(); !order_.empty();) {
            const int variable = std::get<2>(order_.top());
            order_.pop();
            if (std::exchange(is_done[variable], 1) != 0) continue;
            choice[variable] = decide(variable);
            options_[variable] = {choice[variable]};
            wake(variable);
            propagate();
        }
        return choice;
    }

  private:
    // The least and the most that a variable can add to a sum; or that the sum can still be.
    struct Swing {
        int sum;
        double low;
        double high;
    };

    void add_swings(int variable, std::vector<Swing>& swings) {
        while (swings_.size() < variable) swings_.close();
        std::ranges::sort(swings, {}, &Swing::sum);
        for (std::size_t k = 0; k < swings.size();) {
            Swing own{swings[k].sum, 0, 0};
            for (; k < swings.size() && swings[k].sum == own.sum; ++k) {
                own = {own.sum, std::min(own.low, swings[k].low),
                       std::max(own.high, swings[k].high)};
            }
            swings_.add(own);
            reach_[own.sum].first += own.low;
            reach_[own.sum].second += own.high;
        }
        swings_.close();
    }

    // Those with the fewest options first, and then those with most to lose.
    void enqueue(int variable) {
        order_.emplace(-std::ssize(options_[variable]), margins_[variable], variable);
    }

    void wake(int variable) {
        for (const int table : tables_of_[variable]) {
            if (std::exchange(is_queued_[table], 1) == 0) queue_.push_back(table);
        }
    }

    [[nodiscard]] double excess(int number) const {
        const Sums::Sum& sum = state_->sums.sums[number];
        if (sum.penalty < infinity || sum.has_leaves) return 0;
        return std::max({reach_[number].first - sum.high, sum.low - reach_[number].second, 0.0}) /
               sum.unit;
    }

    // Gives how much further the hard rows then are from being kept.
    double add_amounts(int variable, int option, double sign) {
        double harm = 0;
        for (const auto& each : state_->amounts(state_->first()[variable] + option)) {
            harm -= excess(each.sum);
            reach_[each.sum].first += sign * each.amount;
            reach_[each.sum].second += sign * each.amount;
            harm += excess(each.sum);
        }
        return harm;
    }

    // The first option that does the least harm to the rows.
    int decide(int variable) {
        watch_->spend(costs::entry *
                      static_cast<double>(options_[variable].size() + swings_[variable].size()));
        for (const auto [sum, low, high] : swings_[variable]) {
            reach_[sum].first -= low;
            reach_[sum].second -= high;
        }
        std::pair best(infinity, 0);
        for (const int option : options_[variable]) {
            const double harm = add_amounts(variable, option, 1);
            add_amounts(variable, option, -1);
            if (harm < best.first) best = {harm, option};
        }
        add_amounts(variable, best.second, 1);
        return best.second;
    }

    [[nodiscard]] bool is_supported(const Table& table, int axis, int option, int from,
                                    std::size_t cell) const {
        if (from == table.scope.arity) return table.scores[cell] > State::never;
        watch_->spend(costs::table_lookup);
        cell *= state_->graph.domains->size[table.scope[from]];
        const auto holds = [&](int own) {
            return is_supported(table, axis, option, from + 1, cell + own);
        };
        return from == axis ? holds(option)
                            : std::ranges::any_of(options_[table.scope[from]], holds);
    }

    void propagate() {
        std::vector<int> kept;
        for (; !queue_.empty(); queue_.pop_front()) {
            const Table& table = *state_->tables[queue_.front()];
            is_queued_[queue_.front()] = 0;
            for (int axis = 0; axis < table.scope.arity; ++axis) {
                std::vector<int>& own = options_[table.scope[axis]];
                kept.clear();
                std::ranges::copy_if(own, std::back_inserter(kept), [&](int option) {
                    return is_supported(table, axis, option, 0, 0);
                });
                if (kept.empty() || kept.size() == own.size()) continue;
                own = kept;
                enqueue(table.scope[axis]);
                wake(table.scope[axis]);
            }
        }
    }

    const State* state_;
    Watch* watch_;
    std::vector<std::vector<int>> options_;  // that are left, best first
    std::vector<double> margins_;
    std::priority_queue<std::tuple<std::ptrdiff_t, double, int>> order_;
    Lists<int> tables_of_;
    std::vector<std::uint8_t> is_queued_;
    std::deque<int> queue_;
    Lists<Swing> swings_;
    std::vector<std::pair<double, double>> reach_;
};

}  // namespace

std::vector<int> dive(const State& state, const Walk& walk, double noise, Random& random,
                      Watch& watch) {
    return Dive(state, watch).run(walk, noise, random);
}

}  // namespace ccm
