// Builds the `values` of a result.
#pragma once

#include <span>

#include "bindings/session.hpp"

namespace ccm {

// One variable array's values, as lists or, over a set of strings, as dicts, with None where its
// index has no entry. Past `max_cells` places, it is dicts that hold only the entries.
nb::object write_array(const Session& session, const Instance& instance, int array,
                       std::span<const Value> values);

}  // namespace ccm
