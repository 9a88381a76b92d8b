// Variable arrays as the edges of graphs.
#pragma once

#include "constraints/global.hpp"
#include "interpreter/grounder.hpp"

namespace ccm {

// The nodes of a statement `clusters(link)`.
Nodes linked_nodes(const GlobalStatement& global, Grounder& grounder);

// Where ground rules say that an array over pairs is transitive, `Clusters` takes their place.
void recognise_transitivity(Factors& factors, Grounder& grounder);

}  // namespace ccm
