// What a table of 0 and -inf says, whichever formula it came from.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "graph/factors.hpp"
#include "graph/weights.hpp"

namespace ccm {

// A literal for each axis, or -1 where the table does not depend on that variable.
using Literals = std::array<int, Scope::widest>;

struct Reading {
    // Between `low` and `high` of the literals hold.
    struct Cardinality {
        Literals literals;
        int low;
        int high;
    };

    // Two literals, on these axes, do not both hold.
    struct Exclusion {
        std::array<int, 2> axes;
        std::array<int, 2> literals;
    };

    bool is_hard = false;
    std::optional<Cardinality> cardinality;
    // If there are any, the table says just that all of them hold.
    std::vector<Exclusion> exclusions;
};

// Groundings share their tables, so each is read once.
class HardTables {
  public:
    const Reading& read(const Table& table, const Domains& domains, Watch& watch);

    // Call it before the tables that were read are freed.
    void clear();

    WeightPool pool;

  private:
    struct Known {
        const double* scores;
        std::array<int, Scope::widest> sizes;
        Reading reading;
    };

    std::deque<Known> known_;
    HashIndex index_;
};

}  // namespace ccm
