// The exact search for the training rows at the k nearest distances.
#pragma once

#include <cstddef>
#include <vector>

#include "knn/index.hpp"
#include "knn/rows.hpp"
#include "knn/similarities.hpp"

namespace ccm::knn {

struct Neighbours {
    std::vector<double> distances;  // queries × k, rising; infinite where there are fewer than k.
    Lists counts;                   // For each of those distances, the classes of its rows.
};

// `similarities` must belong to `index`. Throws std::invalid_argument if the queries do not fit
// the index, or unless `k` is from 1 to its number of rows.
Neighbours nearest(const Index& index, Similarities& similarities, const Rows& queries,
                   std::size_t k, const Poll& poll);

}  // namespace ccm::knn
