#include "interpreter/evaluator.hpp"

#include <algorithm>
#include <optional>

#include "base/costs.hpp"

namespace ccm {

Value Evaluator::compound(const Expr& expr) {
    const std::vector<Expr>& operands = expr.operands;
    switch (expr.op) {
        case Op::variable: {
            const std::int64_t at = slot(expr);
            return at < 0 ? outside(expr.number) : assignment[instance_->variable(expr.number, at)];
        }
        case Op::input:
            return input(expr.number, slot(expr));
        case Op::negation:
            return Value::boolean(!value(operands[0]).truth());
        case Op::all:
        case Op::any:
            return junction(expr);
        case Op::add:
        case Op::min:
        case Op::max:
            return fold(expr);
        case Op::select:
            return value(operands[value(operands[0]).truth() ? 2 : 1]);
        case Op::member:
        case Op::size:
            return membership(expr);
        case Op::item:
            return item(value(operands[0]), operands[1].literal.bits, operands[2].literal.bits);
        case Op::at_most: {
            const Value left = value(operands[0]);
            const Value right = value(operands[1]);
            return left.is_whole() && right.is_whole() ? Value::boolean(left.bits <= right.bits)
                                                       : compute(Op::at_most, left, right);
        }
        case Op::equal: {
            const Value left = value(operands[0]);
            const Value right = value(operands[1]);
            const bool is_plain = left.kind == right.kind && left.is_plain();
            return is_plain ? Value::boolean(left.bits == right.bits)
                            : compute(Op::equal, left, right);
        }
        default:
            break;
    }
    if (expr.op == Op::alldifferent || expr.op > Op::select) return gathered(expr);
    const Value first = value(operands[0]);
    return operands.size() == 1 ? compute(expr.op, first)
                                : compute(expr.op, first, value(operands[1]));
}

Value Evaluator::junction(const Expr& expr) {
    const bool decisive = expr.op == Op::any;
    if (expr.loop.empty()) {
        for (const Expr& operand : expr.operands) {
            if (value(operand).truth() == decisive) return Value::boolean(decisive);
        }
        return Value::boolean(!decisive);
    }
    // A quantifier guards nothing, so a fault in a later grounding is a fault all the same.
    bool is_decided = false;
    for_each(expr.loop, [&] {
        is_decided = value(expr.operands[0]).truth() == decisive || is_decided;
        return !(is_decided && expr.may_stop_early && instance_->is_regular);
    });
    return Value::boolean(is_decided == decisive);
}

Value Evaluator::fold(const Expr& expr) {
    Value result = expr.op == Op::add ? Value::integer(0) : Value{};
    const auto take = [&](const Expr& operand) {
        const Value own = value(operand);
        result = compute(expr.op, result.kind == Kind::missing ? own : result, own);
        return true;
    };
    if (expr.loop.empty()) {
        for (const Expr& operand : expr.operands) take(operand);
    } else {
        for_each(expr.loop, [&] { return take(expr.operands[0]); });
    }
    if (result.kind == Kind::missing) faulty();
    return result;
}

// An operation that needs all its operands at once.
Value Evaluator::gathered(const Expr& expr) {
    if (std::array<Value, 3> few;
        expr.op != Op::alldifferent && expr.loop.empty() && expr.operands.size() <= few.size()) {
        for (std::size_t k = 0; k < expr.operands.size(); ++k) few[k] = value(expr.operands[k]);
        return apply(expr, std::span(few).first(expr.operands.size()));
    }
    std::vector<Value> values;
    for_each(expr.loop, [&] {
        for (const Expr& operand : expr.operands) values.push_back(value(operand));
        return true;
    });
    return expr.op == Op::alldifferent ? compute(expr.op, values) : apply(expr, values);
}

Value Evaluator::membership(const Expr& expr) {
    Set scratch;
    const Set& members = set(expr.operands.back(), scratch);
    if (expr.op == Op::size) return Value::integer(members.size());
    const std::int64_t position = members.position(value(expr.operands[0]));
    if (expr.number == 0) return Value::boolean(position >= 0);
    if (position < 0) faulty();  // It is `position(x, S)`, and not `x in S`.
    return Value::integer(position);
}

Value Evaluator::outside(int array) const {
    const std::optional<Value>& outside = instance_->item(array).outside;
    if (!outside) faulty();
    return *outside;
}

Value Evaluator::input(int array, std::int64_t slot) const {
    const std::vector<Value>& values = (*instance_)[array].values;
    if (slot < 0) return outside(array);
    if (values[slot].kind == Kind::missing) faulty();
    return values[slot];
}

Value Evaluator::item(Value tuple, std::int64_t position, std::int64_t length) const {
    const TupleView components = host_->tuples.components(tuple);
    if (std::ssize(components) != length || position >= length) faulty();
    return components[position];
}

Value Evaluator::apply(const Expr& expr, std::span<const Value> operands) {
    switch (expr.op) {
        case Op::input:
            return input(expr.number,
                         instance_->slot(expr.number, [&](std::size_t k) { return operands[k]; }));
        case Op::call:
            return call(expr.number, operands);
        case Op::tuple:
            return host_->tuples.intern(operands);
        case Op::item:
            return item(operands[0], operands[1].bits, operands[2].bits);
        case Op::plus: {
            if (!operands[0].is_string()) return compute(Op::add, operands);
            Value text = operands[0];
            for (const Value part : operands.subspan(1))
                text = call(Host::join, std::array{text, part});
            return text;
        }
        case Op::precedes:
            return operands[0].is_string() ? call(Host::precedes, operands)
                                           : compute(Op::at_most, operands[0], operands[1]);
        default:
            faulty();
    }
}

Value Evaluator::call(int function, std::span<const Value> arguments) {
    Call wanted{.function = function, .arguments = {}, .result = {}};
    if (arguments.size() > wanted.arguments.size()) return host_->call(function, arguments);
    std::uint64_t hash = function;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        wanted.arguments[k] = arguments[k];
        hash = mix(hash, static_cast<std::uint64_t>(arguments[k].bits));
    }
    const int known = call_index_.find(hash, [&](int k) {
        return calls_[k].function == function && calls_[k].arguments == wanted.arguments;
    });
    if (known >= 0) return calls_[known].result;
    wanted.result = host_->call(function, arguments);
    calls_.push_back(wanted);
    call_index_.insert(hash);
    return wanted.result;
}

const Set& Evaluator::set(const Expr& expr, Set& scratch) {
    if (expr.op == Op::named) return instance_->set(expr.number);
    if (expr.op == Op::range) {
        const Value low = value(expr.operands[0]);
        const Value high = value(expr.operands[1]);
        if (!low.is_whole() || !high.is_whole()) faulty();
        const std::int64_t size = std::max<std::int64_t>(high.bits - low.bits + 1, 0);
        if (static_cast<double>(size) > instance_->program->most_cells) too_large();
        scratch.assign_range(low.bits, size);
        return scratch;
    }
    scratch.clear();
    for_each(expr.loop, [&] {
        for (const Expr& operand : expr.operands) {
            if (expr.op == Op::members) {
                scratch.insert(value(operand));
                continue;
            }
            Set inner;
            const Set& part = set(operand, inner);
            for (std::int64_t k = 0; k < part.size(); ++k) {
                watch_->spend(costs::grounding);
                scratch.insert(part[k]);
            }
        }
        return true;
    });
    scratch.finish();
    return scratch;
}

}  // namespace ccm
