#include "decoders/message_passing.hpp"

#include <algorithm>
#include <cmath>

#include "base/costs.hpp"

namespace ccm {
namespace {

// Shifting scores rounds them. Up to this size, the rounding stays far below what a proof allows.
constexpr double largest_shifted = 1e4;
constexpr double gap_for_a_table = 1e-12;

// It has stalled once so many sweeps in a row lower the bound by less than this.
constexpr int patience = 10;
constexpr double least_progress = 1e-6;

bool are_modest(std::span<const double> scores) {
    return std::all_of(scores.begin(), scores.end(), [](double score) {
        return score == -infinity || std::abs(score) < largest_shifted;
    });
}

bool has_repeats(Scope scope) {
    std::sort(scope.variables.begin(), scope.variables.begin() + scope.arity);
    return std::adjacent_find(scope.begin(), scope.end()) != scope.end();
}

}  // namespace

bool MessagePassing::prepare(Query query, Watch& /*watch*/) {
    const Component& own = component();
    if (query != Query::best || !own.factors.empty() || own.tables.size() < 2) return false;
    sweep_cost_ = 0;
    for (const Table* table : own.tables) {
        const auto cells = static_cast<double>(table->scope.cells(domains()));
        sweep_cost_ += costs::bucket + 2 * costs::cell * cells * table->scope.arity;
    }
    plan_.cost = costs::usual_sweeps * sweep_cost_;
    plan_.may_fail = true;
    state_ = State::new_plan;
    return true;
}

bool MessagePassing::start(Watch& watch) {
    watch.spend(sweep_cost_);
    beliefs_.clear();
    first_belief_.clear();
    for (const int variable : component().variables) {
        const std::span<const double> unary = component().unary_of(variable);
        first_belief_.push_back(beliefs_.size());
        beliefs_.insert(beliefs_.end(), unary.begin(), unary.end());
    }
    first_message_.assign(1, 0);
    for (const Table* table : component().tables) {
        const std::size_t cells = table->scope.cells(domains());
        if (has_repeats(table->scope) || !are_modest({table->scores, cells})) return false;
        joint_.resize(std::max(joint_.size(), cells));
        first_message_.push_back(first_message_.back());
        for (const int variable : table->scope) first_message_.back() += domains().size[variable];
    }
    messages_.assign(first_message_.back(), 0.0);
    bound_ = infinity;
    idle_sweeps_ = 0;
    return are_modest(beliefs_);
}

// The table takes in its variables' beliefs, and gives each an equal share of the max-marginals.
void MessagePassing::update(std::size_t number) {
    const Table& table = *component().tables[number];
    double* joint = joint_.data();
    double* message = &messages_[first_message_[number + 1] - 1] + 1;
    // The outer sum of the beliefs, built from the last axis. `message` keeps them meanwhile.
    std::size_t cells = 1;
    joint[0] = 0;
    for (int axis = table.scope.arity - 1; axis >= 0; --axis) {
        const int size = domains().size[table.scope[axis]];
        const double* beliefs = beliefs_of(table.scope[axis]);
        message -= size;
        for (int option = size - 1; option >= 0; --option) {
            const double own = message[option] = beliefs[option] - message[option];
            for (std::size_t c = 0; c < cells; ++c) joint[option * cells + c] = joint[c] + own;
        }
        cells *= size;
    }
    for (std::size_t c = 0; c < cells; ++c) joint[c] += table.scores[c];
    // Each axis in turn is the first, and is maximised out once its own marginals are read.
    const double share = 1.0 / table.scope.arity;
    for (const int variable : table.scope) {
        const int size = domains().size[variable];
        double* beliefs = beliefs_of(variable);
        cells /= size;
        for (int option = 0; option < size; ++option) {
            double top = -infinity;
            for (std::size_t c = 0; c < cells; ++c) {
                const double score = joint[option * cells + c];
                top = std::max(top, score);
                joint[c] = std::max(joint[c], score);
            }
            beliefs[option] = share * top;
            message[option] = top == -infinity ? 0 : beliefs[option] - message[option];
        }
        message += size;
    }
}

// After its update, a table's scores less its messages are at most 0 on every allowed cell.
double MessagePassing::gap_of(std::size_t number, Choice choice) const {
    const Table& table = *component().tables[number];
    const double* message = &messages_[first_message_[number]];
    double gap = -table.score(domains(), choice);
    for (const int variable : table.scope) {
        gap += message[choice[variable]];
        message += domains().size[variable];
    }
    return gap;
}

// Takes each variable's best belief. Their sum is a bound, which the gaps separate from the choice.
bool MessagePassing::is_proved(std::span<int> choice) {
    double bound = 0;
    for (const int variable : component().variables) {
        const double* beliefs = beliefs_of(variable);
        choice[variable] = argmax({beliefs, static_cast<std::size_t>(domains().size[variable])});
        bound += beliefs[choice[variable]];
    }
    idle_sweeps_ = bound < bound_ - least_progress ? 0 : idle_sweeps_ + 1;
    bound_ = bound;
    for (std::size_t number = 0; number < component().tables.size(); ++number) {
        if (!(gap_of(number, choice) <= gap_for_a_table)) return false;
    }
    return bound > -infinity;
}

std::optional<double> MessagePassing::best(std::span<int> choice, Watch& watch, double limit) {
    if (state_ == State::new_plan) state_ = start(watch) ? State::running : State::stalled;
    while (state_ == State::running && watch.spent() < limit) {
        const std::size_t tables = component().tables.size();
        for (std::size_t number = 0; number < tables; ++number) {
            watch.spend(sweep_cost_ / static_cast<double>(tables));
            update(number);
        }
        if (is_proved(choice) || bound_ == -infinity) return bound_;
        if (idle_sweeps_ >= patience) state_ = State::stalled;
    }
    return std::nullopt;
}

}  // namespace ccm
