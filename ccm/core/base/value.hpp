// The language's values. Strings and tuples are numbered, so each compares in one step.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/declined.hpp"
#include "base/hashing.hpp"

namespace ccm {

// Each kind of number holds the ones before it. A symbol is a string or `none`, and `missing` marks
// an entry that the data lacks. A tuple's bits are those that `Tuples` gives its canonical
// spelling.
enum class Kind : std::uint32_t { boolean, integer, real, symbol, tuple, missing };

// Past this the array evaluator computes with floats, so the core declines.
constexpr std::int64_t largest_integer = std::int64_t{1} << 61U;

struct Value {
    std::int64_t bits = 0;
    Kind kind = Kind::missing;
    std::uint32_t spelling = 0;  // the number of a tuple that is not canonical, as (true, 2.0)

    static constexpr Value boolean(bool truth) { return {truth ? 1 : 0, Kind::boolean}; }
    static constexpr Value integer(std::int64_t number) { return {number, Kind::integer}; }
    static constexpr Value symbol(std::int64_t code) { return {code, Kind::symbol}; }
    static constexpr Value none() { return symbol(0); }
    static constexpr Value tuple(std::int64_t bits, std::uint32_t spelling = 0) {
        return {bits, Kind::tuple, spelling};
    }
    static Value real(double number) { return {std::bit_cast<std::int64_t>(number), Kind::real}; }

    [[nodiscard]] bool is_whole() const { return kind <= Kind::integer; }
    [[nodiscard]] bool is_number() const { return kind <= Kind::real; }
    [[nodiscard]] bool is_plain() const {
        return kind != Kind::real;
    }  // equal just if its bits are
    [[nodiscard]] bool is_string() const { return kind == Kind::symbol && bits != 0; }

    [[nodiscard]] bool truth() const {
        if (kind != Kind::boolean) faulty();
        return bits != 0;
    }

    [[nodiscard]] double number() const {
        if (!is_number()) faulty();
        return is_whole() ? static_cast<double>(bits) : std::bit_cast<double>(bits);
    }

    // The one spelling of values that are equal: `true`, 1 and 1.0 all give the integer 1.
    [[nodiscard]] Value canonical() const {
        if (kind == Kind::boolean) return integer(bits);
        if (kind == Kind::tuple) return tuple(bits);
        if (kind != Kind::real) return *this;
        const auto real = std::bit_cast<double>(bits);
        const bool is_integer = std::abs(real) < 4e18 && real == std::floor(real);
        return is_integer ? integer(static_cast<std::int64_t>(real)) : *this;
    }

    // Equal in kind too. The language's equality is `same`.
    friend bool operator==(const Value&, const Value&) = default;
};

// Exact equality, as in `in` and `alldifferent`.
inline bool same(Value a, Value b) {
    if (a.kind == b.kind && a.is_plain()) return a.bits == b.bits;
    return a.canonical() == b.canonical();
}

// Values that are the `same` hash alike.
inline std::uint64_t hash_of(Value value, std::uint64_t seed = 0) {
    const Value plain = value.canonical();
    // Twice, so that the high bits, where a packed tuple's later parts are, reach the low ones.
    return mix(
        mix(seed + static_cast<std::uint64_t>(plain.kind), static_cast<std::uint64_t>(plain.bits)),
        0);
}

}  // namespace ccm
