// Mesos: predictions of several values at once, which shrink domains and reward agreement.
#pragma once

#include "interpreter/grounder.hpp"

namespace ccm {

// Before anything is ground.
void shrink_domains(Grounder& grounder);

void add_rewards(const Meso& meso, Grounder& grounder);

}  // namespace ccm
