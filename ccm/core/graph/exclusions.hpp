// Rules that two literals do not both hold, as a graph. Where many say one thing together, that
// one factor takes their place: "at most one" for a clique, or `Noncrossing`.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "base/lists.hpp"
#include "graph/hard_tables.hpp"

namespace ccm {

// Whole numbers that describe a variable, such as its indices. They only suggest where its span
// might lie; the exclusions decide.
using Coordinates = Callback<std::span<const std::int64_t>(int variable)>;

// Makes tables and functions of literals, each once.
class LiteralFactors {
  public:
    struct Literal {
        int variable;
        int weights;
    };

    LiteralFactors(Factors& factors, const Domains& domains, const WeightPool& pool)
        : factors_(&factors), domains_(&domains), pool_(&pool) {}

    void forbid(Literal literal);
    void exclude(Literal a, Literal b);
    const Function* function(int weights);

    [[nodiscard]] Factors& factors() const { return *factors_; }
    [[nodiscard]] const Domains& domains() const { return *domains_; }

  private:
    const double* table(int first, int second);

    Factors* factors_;
    const Domains* domains_;
    const WeightPool* pool_;
    std::map<std::pair<int, int>, const double*> tables_;
    std::map<int, const Function*> functions_;
};

class Exclusions {
  public:
    // Each is one of a table's.
    void add(int table, LiteralFactors::Literal a, LiteralFactors::Literal b);

    // Adds the new factors, and marks the tables that they replace.
    void merge(LiteralFactors& made, Coordinates coordinates, std::span<std::uint8_t> is_dropped,
               Watch& watch);

  private:
    struct Edge {
        std::array<int, 2> ends;
        int table;
    };

    int vertex(LiteralFactors::Literal literal);
    [[nodiscard]] Lists<Edge> components() const;
    bool merge_crossing(std::span<const Edge> edges, LiteralFactors& made, Coordinates coordinates,
                        std::span<std::uint8_t> is_dropped, Watch& watch) const;

    std::vector<LiteralFactors::Literal> vertices_;
    HashIndex vertex_index_;
    std::vector<Edge> edges_;  // those of one table are together
};

}  // namespace ccm
