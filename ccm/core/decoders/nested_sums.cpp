// The half of `NestedSpans` that gives marginals, by the inside-outside algorithm.
#include <algorithm>
#include <ranges>

#include "base/costs.hpp"
#include "decoders/nested_spans.hpp"

namespace ccm {
namespace {

auto options_where(const Noncrossing::Span& span, bool is_there) {
    return std::views::iota(0, static_cast<int>(span.literal->codes.size())) |
           std::views::filter([&span, is_there](int k) { return span.is_there_at(k) == is_there; });
}

// Of the span's being there, and of its not being there, less the variable's peak.
std::pair<Mass, Mass> masses_of(const Noncrossing::Span& span, std::span<const double> scores) {
    const double shift = peak(scores);
    return {Mass::of(log_sum(scores, options_where(span, true), shift)),
            Mass::of(log_sum(scores, options_where(span, false), shift))};
}

}  // namespace

std::span<const NestedSpans::Place> NestedSpans::ending_at(int position) const {
    return std::ranges::equal_range(places_, position, {}, &Place::end);
}

// Finds the odds, and gives the weight of having no span; or nothing if they are too long.
std::optional<Mass> NestedSpans::weigh() {
    Mass none;
    odds_.assign(places_.size(), {});
    for (const Place& place : places_) {
        std::optional<Mass> some;
        for (const Noncrossing::Span* span : spans_[place.number]) {
            const std::span<const double> scores = component().unary_of(span->variable);
            const auto [on, off] = masses_of(*span, scores);
            if (off.log < -largest_odds) return std::nullopt;
            const Mass own = on / off;
            some = !some ? own : own + (place.is_exclusive ? *some : *some + *some * own);
            none = none * off * Mass{0, peak(scores)};
        }
        odds_[place.number] = some.value_or(Mass::of(-infinity));
    }
    return none;
}

// The places that start later have their worth already.
void NestedSpans::sum_from(int start, int end, Watch& watch) {
    insides_[start] = {};
    for (int position = start + 1; position <= end; ++position) {
        watch.spend(costs::log_addition * (position - start));
        auto& [all, within] = insides_[position];
        all = within = insides_[position - 1].all;
        for (const Place& place : ending_at(position)) {
            if (place.start < start) break;
            Mass& worth = worths_[place.number];
            if (place.start == start) {
                all = within + (worth = within * odds_[place.number]);
            } else {
                all = within = within + insides_[place.start].all * worth;
            }
        }
    }
}

// Adds to the probability of each place that lies in a row from this start.
void NestedSpans::spread_from(int start, int end, std::vector<double>& chances) {
    std::vector<double> of_row(end + 1, 0.0);
    if (start == 0) of_row[end] = 1;
    for (int position = end; position > start; --position) {
        const auto [all, within] = insides_[position];
        double chance = of_row[position] * share(within, all);
        for (const Place& place : ending_at(position) | std::views::reverse) {
            double& own = chances[place.number];
            if (place.start == start) {
                chance += own += of_row[position] * share(worths_[place.number], all);
            } else if (place.start > start) {
                const Mass mass = insides_[place.start].all * worths_[place.number];
                const double part = chance * share(mass, within);
                of_row[place.start] += part;
                own += part;
            }
        }
        of_row[position - 1] += chance * share(insides_[position - 1].all, within);
    }
}

void NestedSpans::spread_over(const Place& place, double chance, std::span<double> options) const {
    const Mass odds = odds_[place.number];
    for (const Noncrossing::Span* span : spans_[place.number]) {
        const std::span<const double> scores = component().unary_of(span->variable);
        const auto [on, off] = masses_of(*span, scores);
        const Mass mass = place.is_exclusive ? on / off : on / (on + off) * (Mass{} + odds);
        const double own = std::min(chance * share(mass, odds), 1.0);
        const std::span<double> out = domains().of(span->variable, options);
        spread(own, scores, options_where(*span, true), out);
        spread(1 - own, scores, options_where(*span, false), out);
    }
}

double NestedSpans::marginals(std::span<double> options, Watch& watch) {
    const std::optional<Mass> none = weigh();
    if (!none) return std::nan("");
    std::vector<int> furthest(positions_, -1);  // end, for each start
    for (const Place& place : places_) furthest[place.start] = place.end;
    furthest[0] = positions_ - 1;
    worths_.resize(places_.size());
    insides_.resize(positions_);
    for (int start = positions_; start-- > 0;) sum_from(start, furthest[start], watch);
    const double log_z = (*none * insides_.back().all).score();
    std::vector<double> chances(places_.size(), 0.0);
    for (int start = 0; start < positions_; ++start) {
        sum_from(start, furthest[start], watch);
        spread_from(start, furthest[start], chances);
    }
    for (const Place& place : places_) spread_over(place, chances[place.number], options);
    return log_z;
}

}  // namespace ccm
