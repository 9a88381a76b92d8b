// Brings hard rules to one form, so that the decoders meet the same factors however they are spelt.
//
// - A table of scores that are all 0 or -inf is a rule.
// - A table that says something of each variable, or of each pair, is taken apart.
// - Exclusions between pairs merge into cliques, or into spans that do not cross.
// - A rule over two variables that two others imply is dropped.
#pragma once

#include "graph/exclusions.hpp"

namespace ccm {

// Every assignment keeps its objective. `tables` is only scratch memory.
void canonicalise(Factors& factors, const Domains& domains, Coordinates coordinates,
                  HardTables& tables, Watch& watch);

}  // namespace ccm
