#include <algorithm>

#include "base/costs.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

void Component::start(const FactorGraph& graph, std::span<const int> places, LinearRows& linear) {
    domains = graph.domains;
    unary = graph.unary;
    place = places;
    variables.clear();
    tables.clear();
    factors.clear();
    probes.clear();
    linear_ = &linear;
    is_linear_.reset();
}

std::size_t Component::most_left_out() const {
    return must_take_all ? 0 : std::min(costs::most_left_out, (tables.size() + factors.size()) / 2);
}

LinearRows* Component::linear_rows(Watch& watch) const {
    if (!is_linear_ || (*is_linear_ && !linear_->has_read(tables, factors))) {
        const auto is_rule = [](const Table* table) { return table->is_rule; };
        is_linear_ = std::all_of(tables.begin(), tables.end(), is_rule) &&
                     linear_->read(tables, factors, *domains, most_left_out(), watch);
    }
    return *is_linear_ ? linear_ : nullptr;
}

}  // namespace ccm
