// Tuples as values. A short one of small integers and strings is packed into the value's own bits,
// so making it and taking it apart need no memory. A table numbers the others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "base/hashing.hpp"
#include "base/value.hpp"

namespace ccm {

// A view of a tuple's components, valid for as long as its table lives.
class TupleView {
  public:
    // The length of a packed tuple stands above these bits, which its components share equally.
    // The lowest bit of each share says whether it is a symbol.
    static constexpr int packed_bits = 60;
    static constexpr std::array<int, 5> widths{0, 60, 30, 20, 15};  // by length

    explicit TupleView(std::span<const Value> listed) : listed_(listed) {}
    explicit TupleView(std::int64_t packed) : packed_(packed) {}

    [[nodiscard]] std::size_t size() const {
        return packed_ == 0 ? listed_.size() : static_cast<std::size_t>(packed_ >> packed_bits);
    }

    [[nodiscard]] Value operator[](std::size_t position) const {
        if (packed_ == 0) return listed_[position];
        const int width = widths[size()];
        const std::int64_t share =
            (packed_ >> (width * position)) & ((std::int64_t{1} << width) - 1);
        return {share >> 1, (share & 1) != 0 ? Kind::symbol : Kind::integer};
    }

  private:
    std::int64_t packed_ = 0;
    std::span<const Value> listed_;
};

// Threads may share it, and reading takes no lock.
class Tuples {
  public:
    Value intern(std::span<const Value> components) {
        const std::int64_t bits = packed(components);
        return bits != 0 ? Value::tuple(bits) : numbered(components);
    }

    [[nodiscard]] TupleView components(Value tuple) const {
        if (tuple.kind != Kind::tuple) faulty();
        if (tuple.spelling != 0) return TupleView(listed(tuple.spelling));
        const bool is_packed = tuple.bits >> TupleView::packed_bits != 0;
        return is_packed ? TupleView(tuple.bits) : TupleView(listed(tuple.bits));
    }

    [[nodiscard]] std::size_t bytes() const;

  private:
    // Or 0 if they do not fit.
    static std::int64_t packed(std::span<const Value> components) {
        if (components.size() >= TupleView::widths.size()) return 0;
        const int width = TupleView::widths[components.size()];
        std::int64_t bits = std::ssize(components) << TupleView::packed_bits;
        for (int shift = 0; const Value component : components) {
            const bool is_symbol = component.kind == Kind::symbol;
            if (!is_symbol && component.kind != Kind::integer) return 0;
            if (component.bits >> (width - 1) != 0) return 0;
            bits |= (2 * component.bits + (is_symbol ? 1 : 0)) << shift;
            shift += width;
        }
        return bits;
    }

    Value numbered(std::span<const Value> components);
    std::uint32_t number_of(std::span<const Value> components);
    [[nodiscard]] std::span<const Value> listed(std::uint64_t number) const;

    mutable std::mutex mutex_;
    // Segment k has the tuples numbered from 2^k. Neither these nor the blocks' values ever move.
    std::array<std::vector<std::span<const Value>>, 32> segments_;
    std::vector<std::vector<Value>> blocks_;
    HashIndex index_;
    std::size_t bytes_ = 0;
};

}  // namespace ccm
