// Sums over all trees, by the matrix-tree theorem.
#pragma once

#include "decoders/arcs.hpp"

namespace ccm {

// Gives log Z, and turns the score of each arc, `arcs[word][head]`, into its probability. No
// score may be far above 0.
double matrix_tree(Square<double>& arcs, bool has_single_root, Watch& watch);

}  // namespace ccm
