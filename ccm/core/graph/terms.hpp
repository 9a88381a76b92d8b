// Builds ground terms by partial evaluation.
//
// An operation on tables over a few variables is a table again. Tables are shared by content, and
// operations on them are remembered, so grounding a rule a second time, on other variables or in
// another instance, costs a few look-ups.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "base/hashing.hpp"
#include "graph/term.hpp"

namespace ccm {

class Terms {
  public:
    // Takes one value of each of some terms.
    using Visit = Callback<void(std::span<const Value>)>;

    // Until the next call, terms are over these domains, and `formulas` keeps what is too wide.
    void start(const Domains& domains, Formulas& formulas, Watch& watch, double most_cells);

    // The function that gives a variable's value from its option.
    const Function* identity(std::span<const Value> values);

    // For the operators up to `select`. The result is constant only if all operands are, since the
    // language's guards skip only what constants decide.
    Term apply(Op op, std::span<const Term> operands);
    Term apply(Op op, std::initializer_list<Term> operands) {
        return apply(op, std::span(operands.begin(), operands.size()));
    }

    // Like `apply`, but a formula however narrow it is, which `split_rule` can take apart.
    Term defer(Op op, std::span<const Term> operands);

    // Visits every combination of the operands' values, and gives a term for the number of the
    // one that holds. There may be more combinations than can occur, but never fewer.
    Term enumerate(std::span<const Term> operands, Visit visit);

    // Any function of the operands, by trying it on every combination.
    // Until the next `start`, calls with the same `tag`, unless it is null, mean the same function.
    Term map(std::span<const Term> operands, const void* tag,
             Callback<Term(std::span<const Value>)> function);

    // Like `apply`, but always a table. It is for two or three tables and constants over one scope.
    Term combine(Op op, std::initializer_list<Term> operands, const Scope& scope);

    // The branch that the index numbers, from 0.
    Term select(const Term& index, std::vector<Term> branches);

    // A numeric function's value in each cell. It lives as long as this object.
    const double* scores(const Function& function);

    // What it has stored for good.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    // The memory that the grounding has taken since `start`.
    [[nodiscard]] std::size_t charged() const { return charged_; }

    // Counts memory that this grounding takes, and declines the instance if that is too much.
    void charge(std::size_t bytes);

  private:
    struct Shared : Function {
        mutable const Function* numbering = nullptr;  // the same cells, with codes as values
        mutable std::vector<double> scores;
    };

    // An operation, with each operand as a constant or as a function on some of the axes.
    struct Key {
        std::array<std::int64_t, 3> operands{};
        std::array<int, Scope::widest> sizes{};
        // 1 + the kind of a constant; for a table, 128 + a bit for each axis that it reads
        std::array<std::uint8_t, 3> shapes{};
        Op op{};
        const void* tag = nullptr;

        friend bool operator==(const Key&, const Key&) = default;
    };

    struct Result {
        Key key;
        const Function* function;
        std::size_t grounding;  // that last used it
    };

    struct Cases {
        std::vector<Value> values;
        Term index;
    };

    const Function* share(Function function);
    bool is_narrow(std::span<const Term> operands, Scope& scope) const;
    std::uint64_t describe(std::span<const Term> operands, const Scope& scope, Key& key) const;
    Result* find(const Key& key, std::uint64_t hash);
    void remember(const Key& key, std::uint64_t hash, const Function* function);
    Term tabulate(Op op, std::span<const Term> operands, const Scope& scope, bool must);
    Function compute_table(Op op, std::span<const Term> operands, const Scope& scope);
    std::vector<Term> summands(std::span<const Term> operands);
    Term formula(Op op, std::vector<Term> operands);
    Cases cases(const Term& term);
    Cases cases_of_selection(const Formula& selection);

    const Domains* domains_ = nullptr;
    Formulas* formulas_ = nullptr;
    Watch* watch_ = nullptr;
    double most_cells_ = 0;
    std::size_t grounding_ = 0;
    double large_cells_ = 0;
    std::size_t charged_ = 0;
    std::size_t bytes_ = 0;
    std::vector<std::unique_ptr<Shared>> functions_;
    HashIndex function_index_;
    std::vector<Result> results_;
    HashIndex result_index_;
};

}  // namespace ccm
