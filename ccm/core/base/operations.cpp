#include "base/operations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ccm {
namespace {

// In the order of `Op`.
constexpr auto names = std::to_array<std::string_view>(
    {"and",  "or",       "+",       "min",   "max",   "alldifferent", "not",     "neg",   "abs",
     "log",  "exp",      "iff",     "==",    "same",  "<=",           "*",       "/",     "//",
     "%",    "select",   "literal", "bound", "input", "variable",     "call",    "tuple", "item",
     "plus", "precedes", "in",      "size",  "named", "range",        "members", "union"});
static_assert(names.size() == static_cast<std::size_t>(Op::unite) + 1);

Value checked(std::int64_t number) {
    if (number > largest_integer || number < -largest_integer) faulty();
    return Value::integer(number);
}

Value checked(double number) {
    if (std::isnan(number)) faulty();
    return Value::real(number);
}

bool at_most(Value a, Value b) {
    if (a.is_whole() && b.is_whole()) return a.bits <= b.bits;
    return a.number() <= b.number() || a.number() - b.number() <= tolerance;
}

// Python's `divmod`: the remainder has the divisor's sign.
std::pair<Value, Value> divmod(Value left, Value right) {
    const double a = left.number();
    const double b = right.number();
    if (b == 0) faulty();
    if (left.is_whole() && right.is_whole()) {
        const std::int64_t rest = left.bits % right.bits;
        const std::int64_t shift = rest != 0 && (rest < 0) != (right.bits < 0) ? 1 : 0;
        return {Value::integer(left.bits / right.bits - shift),
                Value::integer(rest + shift * right.bits)};
    }
    double rest = std::fmod(a, b);
    double quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) {
        rest += b;
        quotient -= 1;
    }
    return {checked(std::round(quotient)), checked(rest)};
}

bool are_different(std::span<const Value> values) {
    std::vector<std::pair<std::int64_t, Kind>> keys;
    keys.reserve(values.size());
    for (const Value value : values) {
        keys.emplace_back(value.canonical().bits, value.canonical().kind);
    }
    std::sort(keys.begin(), keys.end());
    return std::adjacent_find(keys.begin(), keys.end()) == keys.end();
}

}  // namespace

Op op_named(std::string_view name) {
    const auto number = std::find(names.begin(), names.end(), name) - names.begin();
    if (number == std::ssize(names)) {
        throw std::invalid_argument("the core has no operator " + std::string(name));
    }
    return static_cast<Op>(number);
}

Value compute(Op op, Value operand) {
    if (op == Op::negation) return Value::boolean(!operand.truth());
    const double number = operand.number();
    switch (op) {
        case Op::negative:
            return operand.is_whole() ? Value::integer(-operand.bits) : Value::real(-number);
        case Op::abs:
            return operand.is_whole() ? Value::integer(std::abs(operand.bits))
                                      : Value::real(std::abs(number));
        case Op::log:
            return checked(std::log(number));
        case Op::exp:
            return checked(std::exp(number));
        default:
            faulty();
    }
}

Value compute(Op op, Value left, Value right) {
    const bool are_whole = left.is_whole() && right.is_whole();
    switch (op) {
        case Op::all:
            return Value::boolean(std::min(left.truth(), right.truth()));
        case Op::any:
            return Value::boolean(std::max(left.truth(), right.truth()));
        case Op::iff:
            return Value::boolean(left.truth() == right.truth());
        case Op::same:
            return Value::boolean(same(left, right));
        case Op::equal:
            if (!left.is_number() || !right.is_number()) return Value::boolean(same(left, right));
            return Value::boolean(at_most(left, right) && at_most(right, left));
        case Op::at_most:
            return Value::boolean(at_most(left, right));
        case Op::add:
            return are_whole ? checked(left.bits + right.bits)
                             : checked(left.number() + right.number());
        case Op::min:
            return are_whole ? Value::integer(std::min(left.bits, right.bits))
                             : Value::real(std::min(left.number(), right.number()));
        case Op::max:
            return are_whole ? Value::integer(std::max(left.bits, right.bits))
                             : Value::real(std::max(left.number(), right.number()));
        case Op::multiply: {
            const double product = times(left.number(), right.number());
            if (!are_whole) return Value::real(product);
            // The array evaluator turns to floats here, and the two must agree.
            if (std::abs(product) >= 0x1p52) faulty();
            return Value::integer(left.bits * right.bits);
        }
        case Op::divide:
            if (right.number() == 0) faulty();
            return checked(left.number() / right.number());
        case Op::floor_divide:
            return divmod(left, right).first;
        case Op::modulo:
            return divmod(left, right).second;
        default:
            faulty();
    }
}

Value compute(Op op, std::span<const Value> operands) {
    if (op == Op::alldifferent) return Value::boolean(are_different(operands));
    if (operands.empty()) {
        if (op == Op::add) return Value::integer(0);
        if (op != Op::all && op != Op::any) faulty();
        return Value::boolean(op == Op::all);
    }
    if (op == Op::select) {
        const Value index = operands[0];
        if (!index.is_whole() || index.bits < 0 || index.bits + 1 >= std::ssize(operands)) faulty();
        return operands[static_cast<std::size_t>(index.bits) + 1];
    }
    if (!is_associative(op)) {
        return operands.size() == 1 ? compute(op, operands[0])
                                    : compute(op, operands[0], operands[1]);
    }
    Value result = compute(op, operands[0], op == Op::add ? Value::integer(0) : operands[0]);
    for (const Value operand : operands.subspan(1)) result = compute(op, result, operand);
    return result;
}

}  // namespace ccm
