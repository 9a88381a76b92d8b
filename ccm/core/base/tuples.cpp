#include "base/tuples.hpp"

#include <algorithm>
#include <bit>

namespace ccm {
namespace {

constexpr std::size_t block_values = 1024;

}  // namespace

std::span<const Value> Tuples::listed(std::uint64_t number) const {
    return segments_[std::bit_width(number) - 1][number - std::bit_floor(number)];
}

// From 1.
std::uint32_t Tuples::number_of(std::span<const Value> components) {
    std::uint64_t hash = components.size();
    for (const Value component : components) hash = hash_of(component, hash);
    const std::scoped_lock lock(mutex_);
    const int known =
        index_.find(hash, [&](int k) { return std::ranges::equal(listed(k + 1), components); });
    if (known >= 0) return known + 1;

    // All memory is taken before the index changes, so that running out leaves the table whole.
    const auto number = static_cast<std::uint32_t>(index_.size() + 1);
    std::vector<std::span<const Value>>& segment = segments_[std::bit_width(number) - 1];
    if (segment.empty()) segment.resize(number);
    if (blocks_.empty() || blocks_.back().size() + components.size() > blocks_.back().capacity()) {
        blocks_.emplace_back().reserve(std::max(block_values, components.size()));
    }
    std::vector<Value>& block = blocks_.back();
    block.insert(block.end(), components.begin(), components.end());
    segment[number - std::bit_floor(number)] = std::span(block).last(components.size());
    bytes_ += 64 + components.size_bytes();
    index_.insert(hash);
    return number;
}

Value Tuples::numbered(std::span<const Value> components) {
    const std::uint32_t own = number_of(components);
    const auto is_canonical = [](Value value) { return value == value.canonical(); };
    if (std::ranges::all_of(components, is_canonical)) return Value::tuple(own);
    std::vector<Value> canonical(components.begin(), components.end());
    for (Value& component : canonical) component = component.canonical();
    return Value::tuple(intern(canonical).bits, own);
}

std::size_t Tuples::bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
}

}  // namespace ccm
