// An instance's data, read and indexed, with what it shares with others of its shape.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/set.hpp"
#include "graph/factors.hpp"
#include "graph/indicators.hpp"
#include "interpreter/lookup.hpp"
#include "interpreter/program.hpp"
#include "search/direct.hpp"

namespace ccm {

struct Prediction {
    Value values;  // a tuple, or a bare value
    double confidence;
    std::size_t place;  // in the data, which breaks ties
};

// What one item is in one instance. Each kind of item uses its own fields.
struct Datum {
    // A fault in an item counts only if something reads it.
    bool is_loaded = false;
    // Whether it is as lowering assumed when it judged which rules cannot fail.
    bool is_regular = true;

    Set set;
    bool is_keyed = false;  // read off an object's keys, so lists over it have no order

    // An index has a place for each combination of members, in row-major order, and an entry for
    // each that it keeps. Arrays store a slot for each place, or if it is sparse, for each entry.
    // Then `set` holds the entries' places. An index of one axis is never sparse.
    std::int64_t places = 0;
    std::size_t slots = 0;
    std::size_t entries = 0;
    bool is_sparse = false;
    std::vector<int> entry_at;  // for each slot, or -1; empty if all are kept

    JoinIndex join;

    std::vector<Value> values;       // for each slot
    std::vector<double> scores;      // for each slot and each cell of the axes, weighted
    std::vector<double> unweighted;  // the same without a weight that is learned
    bool looks_like_probabilities = false;
    std::vector<std::vector<Prediction>> predictions;  // for each slot, most confident first

    [[nodiscard]] bool keeps(std::size_t slot) const {
        return entry_at.empty() || entry_at[slot] >= 0;
    }

    // Or -1 if the index has no entry there.
    [[nodiscard]] std::int64_t slot_at(std::int64_t place) const {
        if (is_sparse) return set.position(Value::integer(place));
        return keeps(place) ? place : -1;
    }

    [[nodiscard]] std::int64_t place_of(std::size_t slot) const {
        return is_sparse ? set[static_cast<std::int64_t>(slot)].bits
                         : static_cast<std::int64_t>(slot);
    }
};

// A score whose table is indexed by its variables' options, from `offset` on.
struct ScoreRow {
    Scope scope;
    std::size_t offset;
};

// The factors of the cached statements.
struct CachedRules {
    Factors factors;
    std::optional<Indicators> indicators;  // whose domains they are over, if there are any
};

// All that depends only on an instance's sets, and on the inputs that define sets. Threads share
// it, and only `has_fit` and `rules` change after it is made.
struct GroundTemplate {
    std::vector<Value> key;
    std::vector<Datum> data;
    Domains domains;
    std::vector<int> variables;                              // 0, 1, ...
    std::vector<int> first_variable;                         // by item
    std::vector<std::optional<std::vector<ScoreRow>>> rows;  // by score, where it is direct
    bool has_only_unary_scores = true;
    int unary_table = -1;  // a table that is all the unary scores, in the variables' order
    std::atomic<std::uint64_t> checks = 0;  // of argmax, in batches of arrays
    std::vector<int> missing_labels;
    bool has_fit = false;  // whether the cached statements are known to be within the limits

    std::atomic<const CachedRules*> rules = nullptr;  // once some instance has needed them
    std::unique_ptr<CachedRules> rules_owner;
    DirectPool decoders;  // for those factors
};

// Variables and their values.
using Assigned = std::vector<std::pair<int, Value>>;

struct Instance {
    const Program* program = nullptr;
    std::vector<const Datum*> data;  // by item: in the shared data, the template or `own`
    std::vector<Datum> own;
    GroundTemplate* ground_template = nullptr;
    Assigned given;
    Assigned hint;
    bool is_regular = true;

    [[nodiscard]] const Datum& operator[](int item) const {
        if (!data[item]->is_loaded) faulty();
        return *data[item];
    }

    [[nodiscard]] const Set& set(int item) const { return (*this)[item].set; }
    [[nodiscard]] const Item& item(int number) const { return program->items[number]; }

    // The entry of a variable array that is variable `first_variable(array) + entry`.
    [[nodiscard]] int first_variable(int array) const {
        return ground_template->first_variable[array];
    }

    // The slot of an array at these indices, or -1 if it has no entry there.
    template <class IndexAt>
    [[nodiscard]] std::int64_t slot(int array, const IndexAt& index_at) const {
        return slot_by_position(
            array, [&](std::size_t k, const Set& axis) { return axis.position(index_at(k)); });
    }

    // Likewise, from each index's position on its axis, or -1.
    template <class PositionAt>
    [[nodiscard]] std::int64_t slot_by_position(int array, const PositionAt& position_at) const {
        const int index = item(array).index;
        std::int64_t place = 0;
        bool is_inside = true;
        const Datum& layout = (*this)[index];
        for (std::size_t k = 0; const int axis : item(index).axes) {
            const Set& members = data[axis]->set;
            const std::int64_t position = position_at(k++, members);
            is_inside = is_inside && position >= 0;
            place = is_inside ? place * members.size() + position : 0;
        }
        return is_inside ? layout.slot_at(place) : -1;
    }

    // The variable in a slot of a variable array.
    [[nodiscard]] int variable(int array, std::int64_t slot) const {
        const std::vector<int>& entry_at = data[item(array).index]->entry_at;
        return first_variable(array) + (entry_at.empty() ? static_cast<int>(slot) : entry_at[slot]);
    }
};

}  // namespace ccm
