// Propagation with greedy choices: the surest variable takes its best option, and the options that
// this rules out are dropped, by arc consistency on tables and by bounds on hard rows. It never
// backtracks. Where a variable would lose its last option, a rule is left for repair.
#pragma once

#include <vector>

#include "local/walk.hpp"

namespace ccm {

// Variables with moves of their own keep their options in the state. `noise` varies the choices.
std::vector<int> dive(const State& state, const Walk& walk, double noise, Random& random,
                      Watch& watch);

}  // namespace ccm
