// Lagrangian prices for the rows. Under them, each variable's best option comes close to keeping
// the rows, which shows the search where to look, and bounds the objective.
#pragma once

#include <vector>

#include "local/state.hpp"

namespace ccm {

// Sets the state's prices, and gives the bound, which is -inf if the rows cannot all hold.
// `scale` is a usual difference between scores.
double set_prices(State& state, double scale, double most_work, Watch& watch);

// The unary scores, less what each option is charged.
std::vector<double> priced_scores(const State& state);

}  // namespace ccm
