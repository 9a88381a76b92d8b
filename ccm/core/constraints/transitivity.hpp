// Finding `Clusters` in ground rules, however they were spelt.
#pragma once

#include "base/watch.hpp"
#include "constraints/global.hpp"

namespace ccm {

// `entries` proposes which variables are edges, and their ends. If the rules' tables together
// allow only clusterings of those that they read, this adds `Clusters` and drops the tables that it
// implies. Either way the factors allow and score all assignments as before.
void replace_transitive_rules(Factors& factors, const Nodes& entries, const Domains& domains,
                              Watch& watch);

}  // namespace ccm
