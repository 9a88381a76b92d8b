// Runs lowered expressions on an instance as they stand, with nothing ground.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "base/watch.hpp"
#include "interpreter/instance.hpp"

namespace ccm {

// What the interpreter needs of Python.
class Host {
  public:
    // The first two of the lowered program's functions.
    static constexpr int join = 0;
    static constexpr int precedes = 1;

    Host() = default;
    Host(const Host&) = delete;
    Host& operator=(const Host&) = delete;
    virtual ~Host() = default;

    // A string function. It may be called from any thread.
    virtual Value call(int function, std::span<const Value> arguments) = 0;

    Tuples tuples;
};

class Evaluator {
  public:
    Evaluator(const Program& program, Host& host) : host_(&host), bound_(program.slots) {}

    void attach(const Instance& instance, Watch& watch) {
        instance_ = &instance;
        watch_ = &watch;
    }

    // Each statement may go through so many groundings.
    void start_statement() { groundings_left_ = instance_->program->most_groundings; }

    Value value(const Expr& expr) {
        if (expr.op == Op::literal) return expr.literal;
        return expr.op == Op::bound ? bound_[expr.number] : compound(expr);
    }

    // Binds each combination in turn, until `body` gives false. Then it gives false itself.
    bool for_each(std::span<const Binder> loop, Callback<bool()> body);

    // A declared set, or else one that is made in `scratch`.
    const Set& set(const Expr& expr, Set& scratch);

    // The slot that an entry of an input or a variable reads, or -1.
    std::int64_t slot(const Expr& entry) {
        return instance_->slot(entry.number,
                               [&](std::size_t k) { return value(entry.operands[k]); });
    }

    // The slot of an array that its own binders, the first of the loop, are at.
    [[nodiscard]] std::int64_t current_slot(int array, const Loop& loop) const {
        return instance_->slot(array, [&](std::size_t k) { return bound_[loop[k].slot]; });
    }

    [[nodiscard]] Value bound(int slot) const { return bound_[slot]; }

    // An `input`, `call`, `tuple`, `item`, `plus` or `precedes` of these operands.
    Value apply(const Expr& expr, std::span<const Value> operands);

    Value call(int function, std::span<const Value> arguments);

    [[nodiscard]] Value outside(int array) const;
    [[nodiscard]] const Instance& instance() const { return *instance_; }
    [[nodiscard]] Host& host() const { return *host_; }
    [[nodiscard]] Watch& watch() const { return *watch_; }
    [[nodiscard]] std::size_t bytes() const { return calls_.size() * 2 * sizeof(Call); }

    std::vector<Value> assignment;  // of each variable

  private:
    struct Call {
        int function;
        std::array<Value, 3> arguments;
        Value result;
    };

    Value compound(const Expr& expr);
    Value junction(const Expr& expr);
    Value fold(const Expr& expr);
    Value gathered(const Expr& expr);
    Value membership(const Expr& expr);
    [[nodiscard]] Value input(int array, std::int64_t slot) const;
    bool narrow(const Binder& binder, const Set& members, std::int64_t& first, std::int64_t& end);

    Host* host_;
    const Instance* instance_ = nullptr;
    Watch* watch_ = nullptr;
    double groundings_left_ = 0;
    std::vector<Value> bound_;
    // String functions are tables, filled as their arguments are met.
    std::vector<Call> calls_;
    HashIndex call_index_;
};

}  // namespace ccm
