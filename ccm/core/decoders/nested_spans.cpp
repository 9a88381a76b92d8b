#include "decoders/nested_spans.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/costs.hpp"

namespace ccm {

bool NestedSpans::prepare(Query query, Watch& watch) {
    const Component& own = component();
    const auto as_spans = [](const Factor* f) { return dynamic_cast<const Noncrossing*>(f); };
    if (!takes_unary(query) || std::ranges::none_of(own.factors, as_spans)) return false;
    spans_.clear();
    places_.clear();
    place_of_.assign(own.variables.size(), -1);
    positions_ = 0;
    std::vector<const Factor*> others;
    for (const Factor* factor : own.factors) {
        if (as_spans(factor) == nullptr || !add_places(*as_spans(factor))) others.push_back(factor);
    }
    LinearRows linear;
    if (!linear.read(own.tables, others, domains(), own.most_left_out(), watch)) return false;
    std::vector<std::uint8_t> is_taken;
    for (const LinearRows::Row& row : linear.rows()) is_taken.push_back(take_row(linear, row));
    linear.leave_out(is_taken, plan_.tables_left, plan_.factors_left);
    std::sort(places_.begin(), places_.end(), [](const Place& a, const Place& b) {
        return std::pair(a.end, b.start) < std::pair(b.end, a.start);
    });
    plan_.cost = 2 * costs::entry * static_cast<double>(own.variables.size());
    plan_.is_final = true;
    return plan_.left_out() <= own.most_left_out();
}

// They go to the right of all others. Gives false if one of the variables has a span already.
bool NestedSpans::add_places(const Noncrossing& factor) {
    const auto place_of = [&](int variable) -> int& {
        return place_of_[component().place[variable]];
    };
    if (std::ranges::any_of(factor.variables, [&](int v) { return place_of(v) >= 0; }))
        return false;
    std::vector<std::int64_t> ends;
    for (const Noncrossing::Span& span : factor.spans)
        ends.insert(ends.end(), {span.start, span.end});
    std::sort(ends.begin(), ends.end());
    ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
    const auto position = [&](std::int64_t end) {
        return positions_ + static_cast<int>(std::ranges::lower_bound(ends, end) - ends.begin());
    };
    for (std::size_t k = 0; k < factor.spans.size();) {
        const Noncrossing::Span& first = factor.spans[k];
        places_.push_back({position(first.start), position(first.end), spans_.size()});
        for (; k < factor.spans.size() && factor.spans[k].start == first.start &&
               factor.spans[k].end == first.end;
             ++k) {
            spans_.add(&factor.spans[k]);
            place_of(factor.spans[k].variable) = spans_.size();
        }
        spans_.close();
    }
    positions_ += static_cast<int>(ends.size());
    return true;
}

// It takes a row that allows one span of a place, as where each label has its own variable.
bool NestedSpans::take_row(LinearRows& linear, const LinearRows::Row& row) {
    const std::span<const LinearRows::Entry> entries = linear.entries(row);
    const int place = place_of_[component().place[entries[0].variable]];
    const bool is_negated = row.low > 0;
    const bool is_at_most_one =
        is_negated ? row.high == row.most && row.low + 1 == row.most : row.high == 1;
    if (place < 0 || !row.is_count || !is_at_most_one) return false;
    const auto is_literal_of = [&](LinearRows::Entry entry, const Noncrossing::Span* span) {
        return entry.variable == span->variable &&
               std::ranges::equal(linear.weights(entry, is_negated).of, span->literal->codes,
                                  [&](std::int64_t weight, int code) {
                                      return (weight != 0) == span->literal->values[code].truth();
                                  });
    };
    if (!std::ranges::equal(entries, spans_[place], is_literal_of)) return false;
    return places_[place].is_exclusive = true;
}

// Writes the best options of the place's variables, and gives what having spans there gains.
Gain NestedSpans::choose(const Place& place, bool is_there, std::span<int> choice) const {
    Gain total;
    const Noncrossing::Span* winner = nullptr;
    int winning_option = 0;
    for (const Noncrossing::Span* span : spans_[place.number]) {
        const std::span<const double> scores = component().unary_of(span->variable);
        std::array best{-1, -1};
        for (int option = 0; option < std::ssize(scores); ++option) {
            int& own = best[span->is_there_at(option) ? 1 : 0];
            own = own < 0 || scores[option] > scores[own] ? option : own;
        }
        choice[span->variable] = best[0];
        if (scores[best[1]] <= scores[best[0]]) continue;
        const Gain gain = Gain::of(scores[best[1]], scores[best[0]]);
        if (!place.is_exclusive) {
            total = total + gain;
            if (is_there) choice[span->variable] = best[1];
        } else if (gain > total) {
            total = gain;
            winner = span;
            winning_option = best[1];
        }
    }
    if (is_there && winner != nullptr) choice[winner->variable] = winning_option;
    return total;
}

// The best rows from one start. The contenders that start later have their worth already.
void NestedSpans::fill(int start, int end, Watch& watch) {
    prefixes_[start] = {{}, -1, -1};
    const auto ends_early = [&](const Contender& each) { return each.place.end <= start; };
    const auto first = std::partition_point(contenders_.begin(), contenders_.end(), ends_early);
    auto next = first;
    for (int position = start + 1; position <= end; ++position) {
        Prefix& prefix = prefixes_[position] = {prefixes_[position - 1].worth, -1, -1};
        for (; next != contenders_.end() && next->place.end == position; ++next) {
            const auto number = static_cast<int>(next - contenders_.begin());
            if (next->place.start == start) {
                next->worth = prefix.worth + next->gain;
                prefix = {next->worth, prefix.last, number};
            } else if (next->place.start > start) {
                const Gain worth = prefixes_[next->place.start].worth + next->worth;
                if (worth > prefix.worth) prefix = {worth, number, -1};
            }
        }
    }
    watch.spend(costs::table_lookup * static_cast<double>(end - start + (next - first)));
}

std::optional<double> NestedSpans::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    watch.spend(plan_.cost);
    for (std::size_t place = 0; const int variable : component().variables) {
        if (place_of_[place++] < 0) choice[variable] = argmax(component().unary_of(variable));
    }
    contenders_.clear();
    std::vector<int> furthest(positions_, -1);  // end, for each start
    double magnitude = 0;
    for (const Place& place : places_) {
        const Gain gain = choose(place, false, choice);
        if (!(gain > Gain{})) continue;
        contenders_.push_back({place, gain, {}});
        furthest[place.start] = place.end;
        magnitude += std::abs(gain.score);
    }
    prefixes_.resize(positions_);
    for (int start = positions_ - 1; start > 0; --start) {
        if (furthest[start] >= 0) fill(start, furthest[start], watch);
    }
    for (std::vector<std::pair<int, int>> open{{0, positions_ - 1}}; !open.empty();) {
        const auto [start, end] = open.back();
        open.pop_back();
        fill(start, end, watch);
        for (int position = end; position > start;) {
            const Prefix& prefix = prefixes_[position--];
            if (prefix.whole >= 0) choose(contenders_[prefix.whole].place, true, choice);
            if (prefix.last < 0) continue;
            const Place& last = contenders_[prefix.last].place;
            open.emplace_back(last.start, last.end);
            position = last.start;
        }
    }
    double objective = 0;
    for (const int variable : component().variables) {
        objective += component().unary_of(variable)[choice[variable]];
    }
    return is_precise(objective, magnitude) ? std::optional(objective) : std::nullopt;
}

}  // namespace ccm
