// Subgradient descent on the bound. Each row has its own step, which grows while its gradient
// keeps its sign and shrinks when that turns (Rprop), so rows need no common scale.
#include "local/prices.hpp"

#include <algorithm>
#include <cmath>

#include "base/costs.hpp"

namespace ccm {
namespace {

constexpr int most_iterations = 240;

// Most iterations look only at the options that were near the best at the last full pass.
constexpr int iterations_for_a_pass = 16;
constexpr std::size_t shortlist = 5;

constexpr double first_step = 0.05;
constexpr double step_growth = 1.25;
constexpr double step_cut = 0.6;

// Steps stay above a floor that sinks to this share of the first. Otherwise rows whose prices must
// rise together would stall.
constexpr double last_floor = 1e-3;

double priced(const State& state, std::size_t place) {
    double score = state.unary[place];
    for (const State::Amount& each : state.amounts(place)) {
        score -= state.prices[each.sum] * each.amount;
    }
    return score;
}

class Descent {
  public:
    Descent(State& state, double scale, Watch& watch) : state_(&state), watch_(&watch) {
        for (int sum = 0; const Sums::Sum& row : state.sums.sums) {
            const double most = row.penalty == infinity ? infinity : row.slope;
            if (row.residue < 0 && !row.has_leaves && most > 0) {
                const double step = first_step * scale / row.unit;
                rows_.push_back({sum, row.low > -infinity ? -most : 0,
                                 row.high < infinity ? most : 0, step, step});
            }
            ++sum;
        }
    }

    // The part of the bound that comes from the unary scores and the rows.
    double run(double most_work) {
        const double limit = watch_->spent() + most_work;
        std::vector<double> best_prices = state_->prices;
        double best = infinity;
        for (int iteration = 0;; ++iteration) {
            const bool is_last = iteration == most_iterations || watch_->spent() > limit;
            if (iteration % iterations_for_a_pass == 0 || is_last) {
                make_shortlists();
                if (const double bound = evaluate(); bound < best) {
                    best = bound;
                    best_prices = state_->prices;
                }
            } else {
                evaluate();
            }
            const double progress = std::max(static_cast<double>(iteration) / most_iterations,
                                             1 - (limit - watch_->spent()) / most_work);
            if (is_last || !step(std::pow(last_floor, progress))) break;
        }
        state_->prices = std::move(best_prices);
        return best;
    }

  private:
    struct Row {
        int sum;
        double least;  // price
        double most;
        double first_step;
        double step;
        double direction = 0;
    };

    void make_shortlists() {
        shortlists_.clear();
        std::vector<std::pair<double, std::size_t>> options;
        for (const int variable : state_->graph.variables) {
            const std::size_t first = state_->first()[variable];
            const std::size_t end = first + state_->graph.domains->size[variable];
            watch_->spend(costs::table_lookup * static_cast<double>(end - first));
            options.clear();
            for (std::size_t place = first; place < end; ++place) {
                const std::pair own(-priced(*state_, place), place);
                if (options.size() == shortlist && !(own < options.back())) continue;
                if (options.size() == shortlist) options.pop_back();
                options.insert(std::ranges::upper_bound(options, own), own);
            }
            for (const auto& each : options) shortlists_.add(each.second);
            shortlists_.close();
        }
    }

    // It is a bound only just after `make_shortlists`.
    double evaluate() {
        watch_->spend(costs::table_lookup * static_cast<double>(shortlists_.all().size()));
        values_.clear();
        for (const Sums::Sum& sum : state_->sums.sums) values_.push_back(sum.base);
        double bound = 0;
        double magnitude = 0;
        for (int k = 0; k < shortlists_.size(); ++k) {
            std::size_t best = shortlists_[k][0];
            double top = -infinity;
            for (const std::size_t place : shortlists_[k]) {
                const double score = priced(*state_, place);
                best = score > top ? place : best;
                top = std::max(top, score);
            }
            for (const State::Amount& each : state_->amounts(best))
                values_[each.sum] += each.amount;
            bound += top;
            magnitude += std::abs(top);
        }
        for (const Row& row : rows_) {
            const Sums::Sum& sum = state_->sums.sums[row.sum];
            const double price = state_->prices[row.sum];
            bound += times(price, (price > 0 ? sum.high : sum.low) - sum.base);
            magnitude += std::abs(price) * sum.rounder;
        }
        // For the rounding of the amounts, and of these sums.
        return bound + 1e-15 * shortlists_.size() * magnitude;
    }

    // Gives false if no price moves.
    bool step(double floor) {
        bool has_moved = false;
        for (Row& row : rows_) {
            const Sums::Sum& sum = state_->sums.sums[row.sum];
            double& price = state_->prices[row.sum];
            const double value = values_[row.sum];
            const double side = price > 0   ? sum.high
                                : price < 0 ? sum.low
                                            : std::min(std::max(value, sum.low), sum.high);
            if (std::abs(value - side) <= 2 * tolerance) continue;
            const double direction = value > side ? 1 : -1;
            row.step *= direction == row.direction ? step_growth : step_cut;
            row.step = std::clamp(row.step, floor * row.first_step, row.first_step / last_floor);
            row.direction = direction;
            const double moved = std::clamp(price + direction * row.step, row.least, row.most);
            has_moved = has_moved || moved != price;
            price = moved * price < 0 ? 0 : moved;
        }
        return has_moved;
    }

    State* state_;
    Watch* watch_;
    std::vector<Row> rows_;
    Lists<std::size_t> shortlists_;
    std::vector<double> values_;
};

// Whether the hard rows, added up at their prices, give one that nothing can keep (Farkas).
bool are_rows_contradictory(const State& state, Watch& watch) {
    const std::vector<Sums::Sum>& sums = state.sums.sums;
    const auto price_of = [&](int sum) {
        return sums[sum].penalty == infinity ? state.prices[sum] : 0;
    };
    double excess = 0;
    double magnitude = 0;
    for (int sum = 0; sum < std::ssize(sums); ++sum) {
        const double price = price_of(sum);
        excess += times(price, sums[sum].base - (price > 0 ? sums[sum].high : sums[sum].low));
        magnitude += std::abs(price) * sums[sum].rounder;
    }
    for (const int variable : magnitude > 0 ? state.graph.variables : std::span<const int>()) {
        double least = infinity;
        for (std::size_t place = state.first()[variable];
             const double score : state.of(variable, state.unary)) {
            double charge = 0;
            for (const State::Amount& each : state.amounts(place++))
                charge += price_of(each.sum) * each.amount;
            if (score > -infinity) least = std::min(least, charge);
        }
        watch.spend(costs::table_lookup * state.graph.domains->size[variable]);
        excess += least;
    }
    return excess >
           1e-15 * static_cast<double>(state.graph.variables.size() + sums.size()) * magnitude;
}

}  // namespace

double set_prices(State& state, double scale, double most_work, Watch& watch) {
    double bound = state.graph.constant() + Descent(state, scale, watch).run(most_work);
    if (are_rows_contradictory(state, watch)) return -infinity;
    for (const Table* table : state.tables) {
        const auto cells = static_cast<double>(table->scope.cells(*state.graph.domains));
        watch.spend(costs::cell * (table->is_rule ? 1 : cells));
        bound += table->ceiling(*state.graph.domains);
    }
    for (const Sums::Residue& residue : state.sums.residues) {
        bound += residue.factor != nullptr ? residue.factor->ceiling : 0;
    }
    for (const Factor* factor : state.whole) bound += factor->ceiling;
    return std::isfinite(bound) ? bound : infinity;
}

std::vector<double> priced_scores(const State& state) {
    std::vector<double> scores(state.unary.size());
    for (std::size_t place = 0; place < scores.size(); ++place)
        scores[place] = priced(state, place);
    return scores;
}

}  // namespace ccm
