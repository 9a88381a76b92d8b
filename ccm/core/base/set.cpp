#include "base/set.hpp"

#include <algorithm>

namespace ccm {

void Set::assign_range(std::int64_t first, std::int64_t size) {
    clear();
    is_range_ = true;
    widest_ = Kind::integer;
    first_ = first;
    size_ = size;
}

void Set::clear() {
    is_range_ = false;
    widest_ = Kind::boolean;
    first_ = size_ = strings_ = 0;
    members_.clear();
    index_.clear();
}

bool Set::insert(Value value) {
    if (listed_position(value) >= 0) return false;
    index_.insert(hash_of(value));
    members_.push_back(value);
    widest_ = std::max(widest_, value.kind);
    strings_ += value.is_string() ? 1 : 0;
    ++size_;
    return true;
}

void Set::finish() {
    for (Value& member : members_) {
        if (widest_ == Kind::real && member.kind != Kind::real) {
            if (std::abs(member.number()) >= 0x1p53) faulty();
            member = Value::real(member.number());
        } else if (widest_ != Kind::boolean && member.kind == Kind::boolean) {
            member.kind = Kind::integer;
        }
    }
}

std::int64_t Set::listed_position(Value value) const {
    return index_.find(hash_of(value), [&](int number) { return same(members_[number], value); });
}

std::int64_t Tuples::number_of(std::span<const Value> components) {
    std::uint64_t hash = components.size();
    for (const Value component : components) hash = hash_of(component, hash);
    const std::scoped_lock lock(mutex_);
    const int known =
        index_.find(hash, [&](int k) { return std::ranges::equal(tuples_[k], components); });
    if (known >= 0) return known;
    tuples_.emplace_back(components.begin(), components.end());
    bytes_ += 64 + components.size_bytes();
    return index_.insert(hash);
}

Value Tuples::intern(std::span<const Value> components) {
    const std::int64_t own = number_of(components);
    const auto is_canonical = [](Value value) { return value == value.canonical(); };
    if (std::ranges::all_of(components, is_canonical)) return Value::tuple(own, own);
    std::vector<Value> canonical(components.begin(), components.end());
    for (Value& component : canonical) component = component.canonical();
    return Value::tuple(own, number_of(canonical));
}

std::span<const Value> Tuples::components(Value tuple) const {
    if (tuple.kind != Kind::tuple) faulty();
    const std::scoped_lock lock(mutex_);
    return tuples_[static_cast<std::uint32_t>(tuple.bits)];
}

std::size_t Tuples::bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
}

}  // namespace ccm
