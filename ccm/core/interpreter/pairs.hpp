// Variable arrays as the edges of graphs.
#pragma once

#include <memory>

#include "interpreter/grounder.hpp"

namespace ccm {

std::unique_ptr<Factor> ground_clusters(const GlobalStatement& global, Grounder& grounder);

// Where ground rules say that an array over pairs is transitive, `Clusters` takes their place.
void recognise_transitivity(Factors& factors, Grounder& grounder);

}  // namespace ccm
