// A factor whose score depends only on one sum of whole numbers: a count under a rule, under a
// penalty per unit, or with a score for each total.
#pragma once

#include <optional>
#include <vector>

#include "graph/factors.hpp"

namespace ccm {

struct Tally {
    // Nothing if the factor is no such sum, or tells more than `most_totals` totals apart.
    static std::optional<Tally> of(const Factor& factor, const Domains& domains,
                                   double most_totals);

    [[nodiscard]] std::int64_t top() const { return std::ssize(scores) - 1; }

    std::vector<Count::Step> steps;
    std::vector<double> scores;  // by total; the last is for all larger ones too
};

}  // namespace ccm
