// Finds the members of a set by their keys, so that a join need not go through all of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/value.hpp"
#include "base/watch.hpp"
#include "interpreter/program.hpp"

namespace ccm {

// What a join's probes have shown. `language/check/joins.py` says when they allow a look-up.
struct JoinFindings {
    std::uint64_t ordered = 0;  // two bits for each step: whether it orders numbers, and strings
    double rounding = 0;        // by which a rearranged sum may be off

    // Gives false unless the value is as the probe needs it.
    bool add(const JoinProbe& probe, Value value);
};

// What the ends of a join ask of one key.
struct Wanted {
    Value equal;  // one of the equal ends, or missing
    double low = -infinity;
    double high = infinity;

    void add(const JoinEnd& end, Value value, const JoinFindings& findings);
};

// A hash table over the keys that are tested for equality. Each of its groups is sorted by one of
// the keys that are bounded, and a tree holds the least and the greatest of the others.
//
// It may find too many members, since the join's conditions are tested on each.
class Lookup {
  public:
    // `values` has the keys of each of these members in turn.
    void build(std::span<const JoinKey> keys, std::span<const int> positions,
               std::span<const Value> values, Watch& watch);

    // Appends the members' positions, in any order.
    void find(std::span<const Wanted> wanted, std::vector<int>& found) const;

    [[nodiscard]] std::size_t keys() const { return keys_; }
    [[nodiscard]] std::size_t bytes() const;

  private:
    struct Span {
        double low = infinity;
        double high = -infinity;
    };

    static constexpr int leaf = 8;          // members
    static constexpr int small_group = 32;  // is not sorted

    void classify(std::span<const JoinKey> keys, std::span<const Value> values);
    void group(std::size_t members, std::span<const Value> values);
    void sort(std::span<const Value> values, Watch& watch);
    void grow_tree();
    void scan(std::span<const Wanted> wanted, int first, int end, std::vector<int>& found) const;
    void descend(std::span<const Wanted> wanted, int node, int first, int end,
                 std::vector<int>& found) const;

    std::size_t keys_ = 0;
    std::vector<int> hashed_;   // of the keys
    std::vector<int> ordered_;  // the keys that are coordinates; groups are sorted by the first
    HashIndex groups_;
    std::vector<int> starts_;          // of each group in `positions_`, and then its length
    std::vector<int> positions_;       // in the set
    std::vector<double> coordinates_;  // for each of those and each ordered key
    std::vector<Span> tree_;           // for each node and each ordered key; the root is 1
    int leaves_ = 0;
};

// All that a join knows of its set before any outer name is bound.
struct JoinIndex {
    bool is_built = false;
    JoinFindings findings;
    std::vector<Value> extremes;
    std::vector<Lookup> lookups;  // by search
    std::vector<int> unindexed;   // members on which a probe or a key fails, so none may be skipped
};

}  // namespace ccm
