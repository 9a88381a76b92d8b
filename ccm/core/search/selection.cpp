#include "search/selection.hpp"

#include <algorithm>
#include <utility>

#include "base/costs.hpp"
#include "constraints/global.hpp"

namespace ccm {

void Selection::rank(Decoder& decoder) {
    const auto merit = [](const Decoder* d) {
        return std::pair(d->plan().left_out(), d->plan().cost);
    };
    const auto is_worse = [&](const Decoder* d) { return merit(&decoder) < merit(d); };
    ranked_.insert(std::find_if(ranked_.begin(), ranked_.end(), is_worse), &decoder);
}

// Gives the first that needs no search at all, and ranks those before it.
Decoder* Selection::fit_among(Family family, const Component& component, Query query,
                              Watch& watch) {
    for (const auto& decoder : decoders_) {
        const Family own = decoder->is_structured() ? Family::structured : Family::general;
        if (family != Family::any && family != own) continue;
        const bool has_rival = !ranked_.empty() && ranked_[0]->plan().left_out() == 0;
        const double rival_cost = has_rival ? ranked_[0]->plan().cost : infinity;
        if (!decoder->fit(component, query, watch, rival_cost)) continue;
        if (decoder->plan().is_final && decoder->plan().left_out() == 0) return decoder.get();
        rank(*decoder);
    }
    return nullptr;
}

Decoder* Selection::fit(const Component& component, Watch& watch) {
    ranked_.clear();
    if (component.variables.size() >= costs::few_variables) {
        if (Decoder* last = fit_among(Family::structured, component, Query::best, watch))
            return last;
    }
    return fit_among(Family::general, component, Query::best, watch);
}

std::span<Decoder* const> Selection::fitting(const Component& component, Query query,
                                             Watch& watch) {
    ranked_.clear();
    const Family family = query == Query::best ? Family::general : Family::any;
    if (Decoder* last = fit_among(family, component, query, watch)) ranked_ = {last};
    return ranked_;
}

Decoder* Selection::direct(const Component& component, Watch& watch) {
    Decoder* nearest = nullptr;
    for (Decoder* decoder : fitting(component, Query::best, watch)) {
        const Plan& plan = decoder->plan();
        if (plan.may_fail) continue;
        if (plan.left_out() == 0) return decoder;
        const auto& left = plan.factors_left;
        const bool takes_globals =
            std::ranges::none_of(left, [](auto* f) { return is_global(*f); });
        if (nearest == nullptr || takes_globals) nearest = decoder;
        if (takes_globals) break;
    }
    return nearest;
}

}  // namespace ccm
