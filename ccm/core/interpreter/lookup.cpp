#include "interpreter/lookup.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// Keys with one hash share a group, whether or not they are equal.
constexpr auto any_group = [](int) { return true; };

// As in `language/check/probes.py` and `joins.py`.
constexpr double largest_number = 1e30;

double slack(double magnitude) {
    return 1e-8 + 1e-12 * magnitude;
}

}  // namespace

bool JoinFindings::add(const JoinProbe& probe, Value value) {
    if (probe.need == JoinNeed::ordered) {
        const std::uint64_t number = std::uint64_t{1} << (2 * probe.step);
        const std::uint64_t string = 2 * number;
        if (value.is_number() ? (ordered & string) != 0
                              : !value.is_string() || (ordered & number) != 0) {
            return false;
        }
        ordered |= value.is_number() ? number : string;
    } else if (probe.need == JoinNeed::number) {
        if (!value.is_number() || std::abs(value.number()) >= largest_number) return false;
        const double size = std::abs(value.number());
        if (!value.is_whole() || size >= 0x1p48) rounding = std::max(rounding, slack(size));
    }
    return true;
}

void Wanted::add(const JoinEnd& end, Value value, const JoinFindings& findings) {
    if (value.is_number()) {
        const double number = value.number();
        double wider = std::isinf(number) ? 0 : slack(std::abs(number)) + findings.rounding;
        if (value.is_whole() && findings.rounding == 0) {
            wider = end.is_strict ? -tolerance / 2 : wider;
        } else if (end.side == JoinSide::equal && !std::isinf(number)) {
            // Keys are hashed only if they are whole, and just one of those may be so near.
            if (findings.rounding >= 0.25 || std::abs(number) >= 0x1p52) faulty();
            value = Value::real(std::round(number));
        }
        if (end.side != JoinSide::upper) low = std::max(low, number - wider);
        if (end.side != JoinSide::lower) high = std::min(high, number + wider);
    }
    if (end.side == JoinSide::equal) equal = value;
}

void Lookup::classify(std::span<const JoinKey> keys, std::span<const Value> values) {
    keys_ = keys.size();
    hashed_.clear();
    ordered_.clear();
    for (int key = 0; key < std::ssize(keys); ++key) {
        bool is_hashed = keys[key].is_equated;
        bool are_numbers = true;
        for (std::size_t at = key; at < values.size(); at += keys_) {
            are_numbers = are_numbers && values[at].is_number();
            // A real that is no small integer equals values that hash otherwise.
            const bool is_real = values[at].kind == Kind::real;
            is_hashed = is_hashed && (!is_real || (values[at].canonical().is_whole() &&
                                                   std::abs(values[at].number()) < 0x1p52));
        }
        if (is_hashed || are_numbers) (is_hashed ? hashed_ : ordered_).push_back(key);
    }
}

// A counting sort, which leaves each group in the set's order.
void Lookup::group(std::size_t members, std::span<const Value> values) {
    std::vector<int> group_of(members);
    groups_.clear();
    starts_.clear();
    for (std::size_t at = 0; int& own : group_of) {
        std::uint64_t hash = 0;
        for (const int key : hashed_) hash = hash_of(values[at + key], hash);
        at += keys_;
        own = groups_.find(hash, any_group);
        if (own < 0) {
            own = groups_.insert(hash);
            starts_.push_back(0);
        }
        ++starts_[own];
    }
    starts_.push_back(0);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(group_of.size());
    for (int position = static_cast<int>(group_of.size()) - 1; position >= 0; --position) {
        positions_[--starts_[group_of[position]]] = position;
    }
}

void Lookup::sort(std::span<const Value> values, Watch& watch) {
    const auto coordinate = [&](int position, int key) {
        return values[position * keys_ + key].number();
    };
    const auto precedes = [&](int a, int b) {
        return std::pair(coordinate(a, ordered_[0]), a) < std::pair(coordinate(b, ordered_[0]), b);
    };
    for (std::size_t group = 0; group + 1 < starts_.size(); ++group) {
        const int size = starts_[group + 1] - starts_[group];
        const std::span<int> own = std::span(positions_).subspan(starts_[group], size);
        if (size <= small_group || std::ranges::is_sorted(own, precedes)) continue;
        std::ranges::sort(own, precedes);
        watch.spend(costs::grounding * size);
    }
    for (const int position : positions_) {
        for (const int key : ordered_) coordinates_.push_back(coordinate(position, key));
    }
}

void Lookup::grow_tree() {
    const std::size_t width = ordered_.size();
    leaves_ = static_cast<int>(std::bit_ceil(positions_.size() / leaf + 1));
    tree_.assign(2 * width * leaves_, {});
    const auto widen = [](Span& span, Span part) {
        span = {std::min(span.low, part.low), std::max(span.high, part.high)};
    };
    for (std::size_t at = 0; at < positions_.size(); ++at) {
        for (std::size_t k = 0; k < width; ++k) {
            const double coordinate = coordinates_[at * width + k];
            widen(tree_[(leaves_ + at / leaf) * width + k], {coordinate, coordinate});
        }
    }
    for (std::size_t node = 2 * leaves_ - 1; node > 1; --node) {
        for (std::size_t k = 0; k < width; ++k) {
            widen(tree_[node / 2 * width + k], tree_[node * width + k]);
        }
    }
}

void Lookup::build(std::span<const JoinKey> keys, std::span<const int> positions,
                   std::span<const Value> values, Watch& watch) {
    classify(keys, values);
    group(positions.size(), values);
    coordinates_.clear();
    if (!ordered_.empty()) sort(values, watch);
    for (int& position : positions_) position = positions[position];
    if (ordered_.size() > 1) grow_tree();
}

void Lookup::scan(std::span<const Wanted> wanted, int first, int end,
                  std::vector<int>& found) const {
    for (int at = first; at < end; ++at) {
        bool fits = true;
        for (std::size_t cell = at * ordered_.size(); const int key : ordered_) {
            const double coordinate = coordinates_[cell++];
            fits = fits && wanted[key].low <= coordinate && coordinate <= wanted[key].high;
        }
        if (fits) found.push_back(positions_[at]);
    }
}

void Lookup::descend(std::span<const Wanted> wanted, int node, int first, int end,
                     std::vector<int>& found) const {
    const auto level = static_cast<int>(std::bit_floor(static_cast<unsigned>(node)));
    const int size = leaves_ / level * leaf;
    first = std::max(first, (node - level) * size);
    end = std::min(end, (node - level + 1) * size);
    if (first >= end) return;
    for (std::size_t cell = node * ordered_.size(); const int key : ordered_) {
        const Span span = tree_[cell++];
        if (span.high < wanted[key].low || span.low > wanted[key].high) return;
    }
    if (end - first <= leaf) return scan(wanted, first, end, found);
    descend(wanted, 2 * node, first, end, found);
    descend(wanted, 2 * node + 1, first, end, found);
}

void Lookup::find(std::span<const Wanted> wanted, std::vector<int>& found) const {
    std::uint64_t hash = 0;
    for (const int key : hashed_) hash = hash_of(wanted[key].equal, hash);
    const int group = groups_.find(hash, any_group);
    if (group < 0) return;
    int first = starts_[group];
    int end = starts_[group + 1];
    if (!ordered_.empty() && end - first > small_group) {
        const Wanted& sorted = wanted[ordered_[0]];
        const auto first_that_is_not = [&](const auto& holds) {
            int low = first;
            for (int high = end; low < high;) {
                const int middle = std::midpoint(low, high);
                holds(coordinates_[middle * ordered_.size()]) ? low = middle + 1 : high = middle;
            }
            return low;
        };
        first = first_that_is_not([&](double coordinate) { return coordinate < sorted.low; });
        end = first_that_is_not([&](double coordinate) { return coordinate <= sorted.high; });
    }
    if (ordered_.size() > 1 && end - first > 2 * small_group) {
        descend(wanted, 1, first, end, found);
    } else {
        scan(wanted, first, end, found);
    }
}

std::size_t Lookup::bytes() const {
    return 32 * starts_.size() + 4 * positions_.size() + 8 * coordinates_.size() +
           16 * tree_.size();
}

}  // namespace ccm
