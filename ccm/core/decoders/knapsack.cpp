#include "decoders/knapsack.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/costs.hpp"

namespace ccm {
namespace {

// An option that a variable could take in place of its best at the price.
struct Exchange {
    int variable;
    int option;
    std::int64_t weight;  // that it adds
    double loss;
};

// The dynamic program. A state is a sum of weights, with the least loss that reaches it.
class Sums {
  public:
    Sums(std::int64_t low, std::int64_t high, double price, std::int64_t start)
        : low_(low), high_(high), price_(price), states_{{start, 0.0, -1}} {
        offer(states_[0]);
    }

    // Whether any answer that has this loss too could still be the best.
    [[nodiscard]] bool can_afford(double loss) const { return loss < shortfall_ - negligible; }
    [[nodiscard]] bool has_answer() const { return shortfall_ < infinity; }
    [[nodiscard]] std::size_t size() const { return states_.size(); }
    [[nodiscard]] double bytes() const {
        return static_cast<double>(sizeof(State) * 3 * size() + sizeof(Step) * trail_.size());
    }

    // Lets one variable change. The later ones can add between `least` and `most` to the sum, and
    // each of their changes loses `next_loss` or more.
    void extend(std::span<const Exchange> changes, std::int64_t least, std::int64_t most,
                double next_loss) {
        next_ = states_;
        for (const Exchange& change : changes) {
            moved_.clear();
            for (const State& state : states_) {
                if (!can_afford(state.loss + change.loss)) continue;
                moved_.push_back(
                    {state.weight + change.weight, state.loss + change.loss, state.step, &change});
            }
            merged_.resize(next_.size() + moved_.size());
            std::merge(next_.begin(), next_.end(), moved_.begin(), moved_.end(), merged_.begin(),
                       [](const State& a, const State& b) {
                           return a.weight != b.weight ? a.weight < b.weight : a.loss < b.loss;
                       });
            std::swap(next_, merged_);
        }
        states_.clear();
        const State* last = nullptr;
        for (State& state : next_) {
            if (state.weight + most < low_ || state.weight + least > high_) continue;
            if (last != nullptr && dominates(*last, state)) continue;
            last = &state;
            if (state.change != nullptr) {
                trail_.push_back({state.step, state.change->variable, state.change->option});
                state = {state.weight, state.loss, static_cast<int>(trail_.size()) - 1};
                offer(state);
            }
            if (can_afford(state.loss + next_loss)) states_.push_back(state);
        }
    }

    void write(std::span<int> choice) const {
        for (int step = best_; step >= 0; step = trail_[step].before) {
            choice[trail_[step].variable] = trail_[step].option;
        }
    }

  private:
    static constexpr double negligible = 1e-10;

    struct State {
        std::int64_t weight;
        double loss;
        int step;
        const Exchange* change = nullptr;  // that is not on the trail yet
    };

    struct Step {
        int before;
        int variable;
        int option;
    };

    // With no lower bound, a lighter state that scores as much is as good as a heavier one.
    [[nodiscard]] bool dominates(const State& lighter, const State& state) const {
        const auto more = static_cast<double>(state.weight - lighter.weight);
        return more == 0 || (low_ == 0 && lighter.loss + price_ * more <= state.loss);
    }

    void offer(const State& state) {
        if (state.weight < low_ || state.weight > high_) return;
        const auto unused = static_cast<double>((price_ < 0 ? low_ : high_) - state.weight);
        if (state.loss + price_ * unused >= shortfall_) return;
        shortfall_ = state.loss + price_ * unused;
        best_ = state.step;
    }

    std::int64_t low_;
    std::int64_t high_;
    double price_;
    double shortfall_ = infinity;  // of the best answer, from the bound
    int best_ = -1;
    std::vector<State> states_;  // ascending by weight
    std::vector<State> next_;
    std::vector<State> moved_;
    std::vector<State> merged_;
    std::vector<Step> trail_;
};

}  // namespace

bool Knapsack::prepare(Query query, Watch& watch) {
    LinearRows* linear = query == Query::best ? component().linear_rows(watch) : nullptr;
    if (linear == nullptr || linear->rows().empty()) return false;
    const std::span<const LinearRows::Row> rows = linear->rows();
    const auto widest = std::ranges::max_element(
        rows, {}, [](const LinearRows::Row& row) { return row.end - row.first; });
    members_.clear();
    budgets_.clear();
    weights_.clear();
    std::vector<std::uint8_t> is_taken(rows.size(), 0);
    std::vector<std::uint8_t> is_read(component().variables.size(), 0);
    std::size_t left_out = 0;
    for (std::size_t k = 0; k < rows.size(); ++k) {
        const std::size_t number = (k + (widest - rows.begin())) % rows.size();
        const std::span<const LinearRows::Entry> entries = linear->entries(rows[number]);
        const auto is_shared = [&](LinearRows::Entry entry) {
            return is_read[component().place[entry.variable]] != 0;
        };
        if (std::any_of(entries.begin(), entries.end(), is_shared)) {
            if (++left_out > component().most_left_out()) return false;
            continue;
        }
        for (const LinearRows::Entry entry : entries)
            is_read[component().place[entry.variable]] = 1;
        is_taken[number] = 1;
    }
    linear->leave_out(is_taken, plan_.tables_left, plan_.factors_left);
    if (plan_.left_out() > component().most_left_out()) return false;
    for (std::size_t number = 0; number < rows.size(); ++number) {
        if (is_taken[number] != 0) take(*linear, rows[number]);
    }
    plan_.is_final = std::ranges::all_of(budgets_, &Budget::is_count);
    plan_.cost = costs::entry * static_cast<double>(weights_.size()) * (plan_.is_final ? 1 : 8);
    return true;
}

// A row with only a lower bound is turned into one with only an upper bound.
void Knapsack::take(LinearRows& linear, const LinearRows::Row& row) {
    const bool is_negated = row.high == row.most;
    for (const LinearRows::Entry& entry : linear.entries(row)) {
        const std::vector<std::int64_t>& weights = linear.weights(entry, is_negated).of;
        members_.add({entry.variable, weights_.size()});
        weights_.insert(weights_.end(), weights.begin(), weights.end());
    }
    members_.close();
    budgets_.push_back(
        {is_negated ? 0 : row.low, is_negated ? row.most - row.low : row.high, row.is_count});
}

void Knapsack::sort(int row, std::span<int> choice) {
    struct Candidate {
        double loss;  // from being counted
        int variable;
        int option;
    };
    std::vector<Candidate> candidates;
    candidates.reserve(members_[row].size());
    std::int64_t gaining = 0;
    for (const auto [variable, weights] : members_[row]) {
        const std::span<const double> scores = component().unary_of(variable);
        std::array best{-1, -1};
        for (int option = 0; option < std::ssize(scores); ++option) {
            int& own = best[weights_[weights + option] != 0 ? 1 : 0];
            own = own < 0 || scores[option] > scores[own] ? option : own;
        }
        choice[variable] = best[0];
        candidates.push_back({scores[best[0]] - scores[best[1]], variable, best[1]});
        gaining += candidates.back().loss < 0 ? 1 : 0;
    }
    const std::int64_t wanted = std::clamp(gaining, budgets_[row].low, budgets_[row].high);
    const auto end = candidates.begin() + wanted;
    std::nth_element(candidates.begin(), end, candidates.end(), [](const auto& a, const auto& b) {
        return a.loss != b.loss ? a.loss < b.loss : a.variable < b.variable;
    });
    if (wanted != gaining && end != candidates.end() && std::isfinite(end->loss)) {
        magnitude_ += std::abs(end->loss);
    }
    for (const Candidate& each : std::span(candidates).first(wanted)) {
        choice[each.variable] = each.option;
    }
}

int Knapsack::best_at(const Member& member, double price) const {
    const std::span<const double> scores = component().unary_of(member.variable);
    int best = 0;
    double top = -infinity;
    for (int option = 0; option < std::ssize(scores); ++option) {
        const auto weight = static_cast<double>(weights_[member.weights + option]);
        best = scores[option] - price * weight > top ? option : best;
        top = std::max(top, scores[option] - price * weight);
    }
    return best;
}

// Gives the sum of the weights.
std::int64_t Knapsack::choose_at(int row, double price, std::span<int> choice, Watch& watch) const {
    watch.spend(costs::table_lookup * static_cast<double>(members_[row].size()));
    std::int64_t total = 0;
    for (const Member& member : members_[row]) {
        choice[member.variable] = best_at(member, price);
        total += weights_[member.weights + choice[member.variable]];
    }
    return total;
}

// The price nearest 0 at which the best options keep the bound that they break at 0, or nothing if
// there is none. The choice is best at that price, and ties are broken to come near the bound.
std::optional<double> Knapsack::find_price(int row, std::span<int> choice, Watch& watch) {
    const Budget& budget = budgets_[row];
    const std::int64_t unpriced = choose_at(row, 0, choice, watch);
    if (budget.low <= unpriced && unpriced <= budget.high) return 0;
    const int sign = unpriced > budget.high ? 1 : -1;
    const std::int64_t bound = sign > 0 ? budget.high : budget.low;
    const auto room_at = [&](double price) {
        return sign * (bound - choose_at(row, sign * price, choice, watch));
    };
    // Positive floats are ordered as their bits are, so these are bisected.
    std::uint64_t cheap = 0;
    auto dear = std::bit_cast<std::uint64_t>(1e200);
    if (room_at(std::bit_cast<double>(dear)) < 0) return std::nullopt;
    while (dear - cheap > 1) {
        const std::uint64_t middle = std::midpoint(cheap, dear);
        (room_at(std::bit_cast<double>(middle)) < 0 ? cheap : dear) = middle;
    }
    std::int64_t room = room_at(std::bit_cast<double>(dear));
    for (const Member& member : members_[row]) {
        int& option = choice[member.variable];
        const int tied = best_at(member, sign * std::bit_cast<double>(cheap));
        const std::int64_t more =
            sign * (weights_[member.weights + tied] - weights_[member.weights + option]);
        if (more > room) continue;
        room -= more;
        option = tied;
    }
    return sign * std::bit_cast<double>(dear);
}

// Whether the allowed options all weigh too much, or all too little.
bool Knapsack::is_out_of_reach(int row) const {
    std::int64_t least = 0;
    std::int64_t most = 0;
    for (const auto [variable, first] : members_[row]) {
        std::vector<std::int64_t> allowed;
        for (std::size_t at = first; const double score : component().unary_of(variable)) {
            if (score > -infinity) allowed.push_back(weights_[at]);
            ++at;
        }
        least += std::ranges::min(allowed);
        most += std::ranges::max(allowed);
    }
    return least > budgets_[row].high || most < budgets_[row].low;
}

Knapsack::Outcome Knapsack::pack(int row, std::span<int> choice, Watch& watch, double limit) {
    const std::optional<double> price = find_price(row, choice, watch);
    if (!price) return is_out_of_reach(row) ? Outcome::infeasible : Outcome::open;
    struct Variable {
        double loss;  // the least of its changes
        int number;
        std::int64_t least;
        std::int64_t most;
    };
    Lists<Exchange> changes;
    std::vector<Variable> variables;
    std::int64_t total = 0;
    std::int64_t least = 0;
    std::int64_t most = 0;
    for (const auto [variable, first] : members_[row]) {
        const std::span<const double> scores = component().unary_of(variable);
        const std::int64_t* weights = &weights_[first];
        const int own = choice[variable];
        Variable made{infinity, changes.size(), 0, 0};
        for (int option = 0; option < std::ssize(scores); ++option) {
            const std::int64_t more = weights[option] - weights[own];
            if (more == 0 || scores[option] == -infinity) continue;
            const double loss = scores[own] - scores[option] + *price * static_cast<double>(more);
            changes.add({variable, option, more, std::max(loss, 0.0)});
            made = {std::min(made.loss, std::max(loss, 0.0)), made.number,
                    std::min(made.least, more), std::max(made.most, more)};
        }
        changes.close();
        variables.push_back(made);
        total += weights[own];
        least += made.least;
        most += made.most;
    }
    magnitude_ += std::abs(*price) * static_cast<double>(total + most);
    std::sort(variables.begin(), variables.end(), [](const Variable& a, const Variable& b) {
        return a.loss != b.loss ? a.loss < b.loss : a.number < b.number;
    });
    Sums sums(budgets_[row].low, budgets_[row].high, *price, total);
    for (std::size_t k = 0; k < variables.size() && sums.size() > 0; ++k) {
        if (!sums.can_afford(variables[k].loss)) break;
        const std::span<const Exchange> own = changes[variables[k].number];
        const auto states = static_cast<double>(sums.size() * (own.size() + 1));
        watch.spend(costs::entry * states);
        if (watch.spent() > limit || sums.bytes() + 100 * states > costs::most_search_bytes) {
            return Outcome::open;
        }
        least -= variables[k].least;
        most -= variables[k].most;
        sums.extend(own, least, most, k + 1 < variables.size() ? variables[k + 1].loss : infinity);
    }
    if (!sums.has_answer()) return Outcome::infeasible;
    sums.write(choice);
    return Outcome::solved;
}

std::optional<double> Knapsack::best(std::span<int> choice, Watch& watch, double limit) {
    watch.spend(costs::table_lookup * static_cast<double>(weights_.size()));
    magnitude_ = 0;
    for (const int variable : component().variables) {
        const std::span<const double> scores = component().unary_of(variable);
        choice[variable] = argmax(scores);
        if (scores[choice[variable]] == -infinity) return -infinity;
    }
    for (int row = 0; row < members_.size(); ++row) {
        if (budgets_[row].is_count) {
            sort(row, choice);
            continue;
        }
        const Outcome outcome = pack(row, choice, watch, limit);
        if (outcome == Outcome::open) return std::nullopt;
        if (outcome == Outcome::infeasible) return -infinity;
    }
    double objective = 0;
    for (const int variable : component().variables) {
        objective += component().unary_of(variable)[choice[variable]];
    }
    return is_precise(objective, magnitude_) ? std::optional(objective) : std::nullopt;
}

}  // namespace ccm
