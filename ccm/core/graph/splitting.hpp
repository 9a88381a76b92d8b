// Takes a wide hard rule apart into the small rules that it amounts to.
#pragma once

#include "base/callback.hpp"
#include "graph/terms.hpp"

namespace ccm {

// Calls `add` with formulas and truth values that all agree just when this formula has this one.
// `forall` and `not exists` become their groundings, also behind a condition on one variable, and
// so does a sum that leaves its summands no choice.
void split_rule(const Term& formula, bool truth, Terms& terms, const Domains& domains,
                Callback<void(const Term&, bool)> add);

}  // namespace ccm
