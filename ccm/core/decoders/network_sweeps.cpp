// The message schedules that lower a network's bound.
#include <algorithm>
#include <cmath>

#include "decoders/network.hpp"

namespace ccm {
namespace {

// Past so many tables for a variable, a sweep goes by tables rather than by variables.
constexpr std::size_t dense_degree = 10;

// Shares are multiples of a power of two. So whole numbers are shifted without rounding, and a
// table that has stopped tying its variables can be told from one that has not.
class Shares {
  public:
    explicit Shares(double gap)
        : grain_(std::ldexp(1.0, std::ilogb(std::clamp(gap, Network::noise, 1.0)) - 20)) {}

    // About `weight * score`, and no further from 0.
    [[nodiscard]] double of(double score, double weight) const {
        const double rounder = 0x1.8p52 * grain_;
        return std::min((score * weight + grain_ + rounder) - rounder, 0.0);
    }

  private:
    double grain_;
};

}  // namespace

// Moves the variable's best score to `drop`, and forbids its options that lose the rest of the gap.
// Gives false if none is left.
bool Network::tighten(int variable, double gap, double& drop, std::span<double> blame) {
    const std::span<double> unary = unary_of(variable);
    const double top = normalise(unary);
    drop += top;
    if (top == -infinity || gap + drop <= 0) {
        blame[roots_[variable]] += 1;
        bound_ = -infinity;
        return false;
    }
    blame[roots_[variable]] -= top / gap;
    double first = -infinity;
    double second = -infinity;
    for (double& score : unary) {
        score = score <= -(gap + drop) ? -infinity : score;
        second = std::max(second, std::min(first, score));
        first = std::max(first, score);
    }
    margins_[variable] = -second;
    return true;
}

// Kolmogorov's sequential reweighted message passing, which is TRW-S on tables over pairs. Each
// variable takes from the tables that the sweep has met, and gives to those that it will meet.
void Network::sweep_variables(bool is_forward, double floor, std::span<double> blame,
                              Watch& watch) {
    const double gap = bound_ - floor;
    const Shares shares(gap);
    const auto is_met = [&](const Link& link) {
        return (is_forward ? link.outer : link.inner) > 1;
    };
    const auto is_ahead = [&](const Link& link) {
        return (is_forward ? link.inner : link.outer) > 1;
    };
    double drop = 0;
    for (int step = 0; step < size(); ++step) {
        watch.spend(sweep_cost_ / size());
        const int variable = is_forward ? step : size() - 1 - step;
        const std::span<double> unary = unary_of(variable);
        int met = 0;
        int ahead = 0;
        for (const Link& link : links_of(variable)) {
            if (is_met(link)) pull(link, unary);
            met += is_met(link) ? 1 : 0;
            ahead += is_ahead(link) ? 1 : 0;
        }
        if (!tighten(variable, gap, drop, blame)) return;
        const double weight = 1.0 / std::max({met, ahead, 1});
        const std::span<double> row = std::span(row_).first(unary.size());
        for (std::size_t o = 0; o < unary.size(); ++o) {
            row[o] = shares.of(unary[o], weight);
            if (unary[o] > -infinity) unary[o] = std::min(unary[o] - ahead * row[o], 0.0);
        }
        for (const Link& link : links_of(variable)) {
            if (is_ahead(link)) link.add(row);
        }
    }
    bound_ += drop;
}

// MPLP++ (Tourani and others, 2018). Each table takes in its variables' scores, gives each a share
// of its best, and then hands back all that is left.
void Network::sweep_tables(double floor, std::span<double> blame, Watch& watch) {
    const double gap = bound_ - floor;
    const Shares shares(gap);
    double drop = 0;
    for (const Table& table : tables_) {
        watch.spend(2 * sweep_cost_ / static_cast<double>(tables_.size()));
        const Scope& scope = table.scope;
        const auto links = links_of(scope, &cells_[table.scores - cells_.data()]);
        for (int axis = 0; axis < scope.arity; ++axis) {
            const std::span<double> unary = unary_of(scope[axis]);
            links[axis].add(unary);
            std::ranges::fill(unary, 0.0);
        }
        for (int axis = 0; axis + 1 < scope.arity; ++axis) {
            const std::span<double> unary = unary_of(scope[axis]);
            const std::span<double> row = links[axis].tops(std::span(row_).first(unary.size()));
            const double top = *std::ranges::max_element(row);
            for (double& score : row) {
                if (score > -infinity)
                    score = top + shares.of(score - top, 1.0 / (scope.arity - axis));
            }
            links[axis].move(row, unary);
        }
        for (int axis = scope.arity - 1; axis >= 0; --axis) {
            pull(links[axis], unary_of(scope[axis]));
            if (!tighten(scope[axis], gap, drop, blame)) return;
        }
    }
    bound_ += drop;
}

// A variable with many tables would give each too small a share to be of use.
void Network::pass_messages(double floor, std::span<double> blame, Watch& watch) {
    if (links_.size() > dense_degree * domains_.size.size()) {
        sweep_tables(floor, blame, watch);
        return;
    }
    sweep_variables(true, floor, blame, watch);
    if (bound_ > floor) sweep_variables(false, floor, blame, watch);
}

}  // namespace ccm
