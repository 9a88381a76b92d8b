// The factor graphs of many instances, from flat arrays. What does not fit throws
// `std::invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "constraints/global.hpp"
#include "graph/factors.hpp"

namespace ccm {

using Numbers = std::span<const std::int64_t>;

// Row r is the row-major table over `scopes[r * width : (r + 1) * width]` that starts at
// `offsets[r]`.
struct Rows {
    Numbers scopes;
    std::size_t width;
    Numbers offsets;
};

// The variables of all instances, numbered together. Any instance may read one with one option.
struct Variables {
    Variables(Numbers sizes, Numbers instance_of, std::size_t instances);

    [[nodiscard]] Scope scope(const Rows& rows, std::size_t row) const;
    void require_owned(std::span<const int> variables, std::int64_t owner) const;
    void require_owned(const Scope& scope, std::int64_t owner) const {
        require_owned({scope.begin(), scope.end()}, owner);
    }

    Domains domains;
    std::vector<int> instance;
    std::vector<std::vector<int>> of_instance;
};

// The factors of one statement, by instance.
class Block {
  public:
    explicit Block(std::shared_ptr<const Variables> variables);
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() = default;

    void add_tables(const Rows& rows, std::span<const double> cells, Numbers instances,
                    bool are_rules);

    // Terms are numbered as they are added, and these two give the number of their first.
    std::size_t add_leaves(const Rows& rows, Numbers bits, Kind kind);
    // An operand of -1 is unknown, and so is any formula over it or that the core declines.
    std::size_t add_formulas(Op op, Numbers counts, Numbers operands);

    // Each is weight * term, or for rules, costs the weight if the term is false. Gives 1 for each
    // that was added, and 0 for each that is unknown.
    std::vector<std::uint8_t> add_factors(Numbers terms, Numbers instances,
                                          std::span<const double> weights, bool are_rules);

    void add_globals(const GlobalKind& kind, Numbers instances, Numbers lengths, Numbers ids,
                     Numbers meanings, Numbers places,
                     const std::shared_ptr<const Automaton>& automaton);

  private:
    friend class Chunk;

    [[nodiscard]] const Term* known(std::int64_t term) const;
    void add_factor(const Term& term, double weight, bool is_rule, Factors& factors);

    std::shared_ptr<const Variables> variables_;
    std::vector<Factors> factors_;
    std::vector<std::uint8_t> has_huge_score_;
    std::vector<std::vector<double>> cells_;
    std::vector<std::unique_ptr<Function>> functions_;
    Formulas formulas_;
    std::vector<std::optional<Term>> terms_;
};

class Chunk {
  public:
    Chunk(std::shared_ptr<const Variables> variables, std::span<const double> unary,
          std::vector<std::shared_ptr<Block>> blocks);

    [[nodiscard]] const Variables& variables() const { return *variables_; }

    // It has a part for each block. Nothing if the instance's scores are too large to add up.
    [[nodiscard]] std::optional<FactorGraph> graph(std::int64_t instance) const;

  private:
    [[nodiscard]] FactorGraph view(std::size_t instance) const;

    std::shared_ptr<const Variables> variables_;
    std::vector<std::shared_ptr<Block>> blocks_;
    // The search forbids options here while it works, so one thread at a time may use a chunk.
    mutable std::vector<double> unary_;
};

}  // namespace ccm
