// Runs lowered expressions on an instance as they stand, with nothing ground.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "base/tuples.hpp"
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
        return expr.op == Op::bound ? bound_[expr.number].value : compound(expr);
    }

    // Binds each combination in turn, until `body` gives false. Then it gives false itself.
    bool for_each(std::span<const Binder> loop, Callback<bool()> body);

    // Whether the assignment does as well on the rule as any could. A negative penalty never is.
    bool keeps(const Rule& rule) {
        start_statement();
        return for_each(rule.loop, [&] {
            return value(rule.formula).truth() &&
                   (!rule.penalty || value(*rule.penalty).number() >= 0);
        });
    }

    // How many bindings the loop and those inside it go through. It stops once past `most`.
    double count_groundings(std::span<const Binder> loop, std::span<const Expr> inside,
                            double most);

    // Leaves it unbuilt if it is not worth building, or if a fault rules it out.
    void build_index(const Item& item, JoinIndex& index);

    // A declared set, or else one that is made in `scratch`.
    const Set& set(const Expr& expr, Set& scratch);

    // The slot that an entry of an input or a variable reads, or -1.
    std::int64_t slot(const Expr& entry) {
        return instance_->slot_by_position(entry.number, [&](std::size_t k, const Set& axis) {
            const Expr& index = entry.operands[k];
            return index.op == Op::bound ? position(index.number, axis)
                                         : axis.position(value(index));
        });
    }

    // The slot of an array that its own binders, the first of the loop, are at.
    [[nodiscard]] std::int64_t current_slot(int array, const Loop& loop) const {
        return instance_->slot_by_position(
            array, [&](std::size_t k, const Set& axis) { return position(loop[k].slot, axis); });
    }

    // Of a bound value in a set, or -1. In the set that it runs over, that takes no look-up.
    [[nodiscard]] std::int64_t position(int slot, const Set& members) const {
        const Binding& binding = bound_[slot];
        return binding.set == &members ? binding.position : members.position(binding.value);
    }

    [[nodiscard]] Value bound(int slot) const { return bound_[slot].value; }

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

    struct Binding {
        Value value;
        const Set* set = nullptr;
        std::int64_t position = 0;
    };

    // The members that a binder tries: a run of its set, or of `found_`.
    struct Candidates {
        std::int64_t first;
        std::int64_t end;
        bool are_found = false;
        bool keep_limits = false;
    };

    Value compound(const Expr& expr);
    Value junction(const Expr& expr);
    Value fold(const Expr& expr);
    Value gathered(const Expr& expr);
    Value membership(const Expr& expr);
    [[nodiscard]] Value input(int array, std::int64_t slot) const;
    [[nodiscard]] Value item(Value tuple, std::int64_t position, std::int64_t length) const;

    bool run(const JoinProbe& probe, JoinFindings& findings);
    void build_lookups(const Item& item, JoinIndex& index);
    bool narrow(const Binder& binder, const Set& members, Candidates& candidates);
    void narrow(const Join& join, const Set& members, Candidates& candidates);
    void look_up(const Join& join, const JoinIndex& index);
    void apply(const Join& join, const Set& members, Candidates& candidates);
    Candidates candidates_of(const Binder& binder, const Set& members);
    void rehearse(std::span<const Binder> loop, std::span<const Expr> inside);

    Host* host_;
    const Instance* instance_ = nullptr;
    Watch* watch_ = nullptr;
    double groundings_left_ = 0;
    std::vector<Binding> bound_;
    // Stacks, with a part for each join that is under way.
    std::vector<int> found_;
    std::vector<int> results_;
    std::vector<Wanted> wanted_;
    // String functions are tables, filled as their arguments are met.
    std::vector<Call> calls_;
    HashIndex call_index_;
};

}  // namespace ccm
