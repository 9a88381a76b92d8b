// An answer for when grounding takes too long. Running the rules on one assignment is far quicker,
// and many hold where nothing is chosen or linked, which is mostly each variable's first option.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "interpreter/evaluator.hpp"

namespace ccm {

struct Stopgap {
    std::vector<int> choice;
    double objective = -infinity;
    double bound = 0;
};

// The hint over those options, or else those alone, if that breaks no rule. `unary` is over the
// declared options, and must be all of the instance's scores. The evaluator must be idle.
std::optional<Stopgap> find_stopgap(Evaluator& evaluator, std::span<const double> unary);

}  // namespace ccm
