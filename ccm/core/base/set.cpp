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

void Set::clear(std::size_t expected_size) {
    is_range_ = false;
    widest_ = Kind::boolean;
    first_ = size_ = strings_ = 0;
    members_.clear();
    index_.clear();
    members_.reserve(expected_size);
    index_.reserve(expected_size);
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

}  // namespace ccm
