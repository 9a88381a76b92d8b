// What each operator computes. Running a rule, tabulating it and evaluating a ground formula all
// come here.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/value.hpp"

namespace ccm {

enum class Op : std::uint8_t {
    // Of any number of operands.
    all,
    any,
    add,
    min,
    max,
    alldifferent,
    // Of one.
    negation,
    negative,
    abs,
    log,
    exp,
    // Of two.
    iff,
    equal,
    same,
    at_most,
    multiply,
    divide,
    floor_divide,
    modulo,
    // The operand after the first that the first one numbers, from 0. `if` is one.
    select,
    // These need an instance, so only the interpreter knows them.
    literal,
    bound,
    input,
    variable,
    call,
    tuple,
    item,
    plus,
    precedes,
    member,
    size,
    // Sets.
    named,
    range,
    members,
    unite,
};

// By the name that lowering gives it. Throws `std::invalid_argument` for any other.
Op op_named(std::string_view name);

constexpr double tolerance = 1e-9;

// For the operators up to `select`. An operation that has no value is `faulty`.
Value compute(Op op, Value operand);
Value compute(Op op, Value left, Value right);
Value compute(Op op, std::span<const Value> operands);

// Whether it is computed by combining its operands two at a time.
constexpr bool is_associative(Op op) {
    return op <= Op::max;
}

// The product in which 0 times an infinity is 0.
inline double times(double a, double b) {
    return a == 0 || b == 0 ? 0.0 : a * b;
}

}  // namespace ccm
