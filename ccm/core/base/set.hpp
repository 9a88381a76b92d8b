// An ordered set of values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/hashing.hpp"
#include "base/value.hpp"

namespace ccm {

class Set {
  public:
    // Become the integers `first, first + 1, ...`, which take no memory.
    void assign_range(std::int64_t first, std::int64_t size);

    // Become an empty list, for `insert` to fill and `finish` to complete.
    void clear(std::size_t expected_size = 0);

    // Gives false for a repeat, which is dropped.
    bool insert(Value value);

    // Gives all numbers one kind, as an array of them would have.
    void finish();

    [[nodiscard]] std::int64_t size() const { return size_; }
    [[nodiscard]] bool is_range() const { return is_range_; }
    [[nodiscard]] std::int64_t first() const { return first_; }
    [[nodiscard]] bool has_only_strings() const { return strings_ == size_; }
    [[nodiscard]] bool has_only_integers() const { return size_ == 0 || widest_ == Kind::integer; }

    [[nodiscard]] Value operator[](std::int64_t position) const {
        return is_range_ ? Value::integer(first_ + position)
                         : members_[static_cast<std::size_t>(position)];
    }

    // Where the value stands, or -1.
    [[nodiscard]] std::int64_t position(Value value) const {
        if (!is_range_) return listed_position(value);
        if (!value.is_whole()) value = value.canonical();
        if (!value.is_whole()) return -1;
        const std::int64_t offset = value.bits - first_;
        return offset >= 0 && offset < size_ ? offset : -1;
    }

  private:
    [[nodiscard]] std::int64_t listed_position(Value value) const;

    bool is_range_ = true;
    Kind widest_ = Kind::integer;
    std::int64_t first_ = 0;
    std::int64_t size_ = 0;
    std::int64_t strings_ = 0;
    std::vector<Value> members_;
    HashIndex index_;
};

}  // namespace ccm
