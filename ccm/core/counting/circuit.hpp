// All models of a theory as sums of products, in which no variable occurs twice in a product and no
// model twice in a sum (a decision-DNNF). It is the trace of a search that splits what is left into
// components, and remembers each. Any weights can then be counted in one pass.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "counting/theory.hpp"

namespace ccm::counting {

struct Circuit {
    // Gives log Z, and turns each leaf's score into its probability.
    double evaluate(std::vector<double>& leaves, Watch& watch) const;

    [[nodiscard]] double cost() const;

    // A factor is a leaf, or else the sum whose number it has after the leaves' numbers. Each sum
    // comes after those that it reads, and the last is the whole.
    Lists<int> products;
    std::vector<int> first_product{0};  // of each sum
};

// Null if the search takes more work than `limit`. The process keeps the last circuits, and the
// failures too, so the rules of a model are compiled once.
std::shared_ptr<const Circuit> compile(const Theory& theory, double limit, Watch& watch);

}  // namespace ccm::counting
