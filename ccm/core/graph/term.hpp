// Ground expressions: a constant, a table over a few variables, or a formula over other terms.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/operations.hpp"
#include "base/value.hpp"
#include "base/watch.hpp"
#include "graph/domains.hpp"
#include "graph/nogood.hpp"

namespace ccm {

// What a term can be. The bounds mean something only if all its values are numbers.
struct Range {
    double low = infinity;
    double high = -infinity;
    Kind kind = Kind::boolean;  // the widest

    static Range of(Value value);
    void include(const Range& other);
    [[nodiscard]] bool is_numeric() const { return kind <= Kind::real; }
    [[nodiscard]] bool is_whole() const { return kind <= Kind::integer; }
};

// A table of values that does not know its variables, so that all groundings of a rule share it.
struct Function {
    std::vector<Value> values;  // distinct
    std::vector<int> codes;     // for each cell, its place in `values`
    Range range;

    // Renumbers the codes so that the values are distinct and all used.
    static Function of(std::span<const Value> values, std::vector<int> codes);

    [[nodiscard]] Value at(std::size_t cell) const { return values[codes[cell]]; }
};

struct Formula;

struct Term {
    Value constant;
    const Function* function = nullptr;
    const Formula* formula = nullptr;
    Scope scope;  // of the function

    static Term of(Value value) { return {.constant = value, .scope = {}}; }
    static Term of(const Function* function, const Scope& scope) {
        return {.constant = {}, .function = function, .scope = scope};
    }

    [[nodiscard]] bool is_constant() const { return function == nullptr && formula == nullptr; }
    [[nodiscard]] Range range() const;
    [[nodiscard]] Value value(const Domains& domains, Choice choice) const;

    // Appends the variables that it reads, with repeats, and gives its number of nodes.
    std::size_t collect(std::vector<int>& variables) const;
};

struct Formula {
    Op op;
    std::vector<Term> operands;
    Range range;
    bool is_deferred = false;  // it may be narrow enough for a table
};

using Formulas = std::vector<std::unique_ptr<Formula>>;

// A new formula, which `owner` keeps. It is `faulty` if any assignment could make it so.
Term make_formula(Op op, std::vector<Term> operands, Formulas& owner);

enum class Stays : std::int8_t { at_most = -1, equal = 0, at_least = 1 };

// Restricts the nogood until the term stays at most, at least or exactly what it is now.
void explain(const Term& term, Stays stays, Nogood& nogood);

}  // namespace ccm
