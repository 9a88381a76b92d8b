// Each variable's best option. It leaves out every factor, so the search does all the work. That
// is quickest where a good classifier breaks a few rules, and hopeless under pairwise scores.
#pragma once

#include <algorithm>

#include "base/costs.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class Independent final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "search"; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double /*limit*/) override {
        watch.spend(cost_of_a_call_);
        double total = 0;
        for (const int variable : component().variables) {
            const std::span<const double> scores = component().unary_of(variable);
            choice[variable] = argmax(scores);
            total += scores[choice[variable]];
        }
        return total;
    }

  private:
    bool prepare(Query query, Watch& /*watch*/) override {
        const auto& tables = component().tables;
        const auto is_rule = [](const Table* table) { return table->is_rule; };
        if (query != Query::best || !std::all_of(tables.begin(), tables.end(), is_rule)) {
            return false;
        }
        plan_.tables_left = tables;
        plan_.factors_left = component().factors;
        cost_of_a_call_ = 0;
        for (const int variable : component().variables) {
            cost_of_a_call_ += costs::cell * domains().size[variable];
        }
        // Each of these factors was broken at some point, and takes a few nodes to mend.
        plan_.cost =
            2 * (cost_of_a_call_ + costs::search_node) * static_cast<double>(plan_.left_out());
        return true;
    }

    double cost_of_a_call_ = 0;
};

}  // namespace ccm
