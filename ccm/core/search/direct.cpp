#include "search/direct.hpp"

#include <utility>

#include "base/costs.hpp"

namespace ccm {

bool Direct::fit(const FactorGraph& graph, Watch& watch) {
    place_.resize(graph.domains->size.size());
    linear_.clear();
    component_.start(graph, place_, linear_);
    component_.must_take_all = true;
    for (const int variable : graph.variables) {
        if (graph.domains->size[variable] == 1) continue;
        place_[variable] = static_cast<int>(component_.variables.size());
        component_.variables.push_back(variable);
    }
    for (const Factors* part : graph.parts) {
        for (const Table& table : part->tables) component_.tables.push_back(&table);
        for (const auto& factor : part->wide) {
            if (!factor->variables.empty()) component_.factors.push_back(factor.get());
        }
    }
    for (const auto& decoder : decoders_) {
        chosen_ = decoder.get();
        if (chosen_->is_structured() && chosen_->fit(component_, Query::best, watch)) return true;
    }
    return false;
}

std::optional<double> Direct::best(const FactorGraph& graph, std::span<int> choice, Watch& watch) {
    component_.unary = graph.unary;
    const double limit = watch.spent() + costs::structured_search(chosen_->plan().cost);
    return chosen_->best(choice, watch, limit);
}

void Direct::trim() {
    std::erase_if(decoders_, [&](const auto& decoder) { return decoder.get() != chosen_; });
    linear_ = LinearRows();
}

std::unique_ptr<Direct> DirectPool::take(const FactorGraph& graph, Watch& watch) {
    std::unique_ptr<Direct> direct;
    {
        const std::scoped_lock lock(mutex_);
        if (has_failed_) return nullptr;
        if (!idle_.empty()) {
            direct = std::move(idle_.back());
            idle_.pop_back();
            return direct;
        }
    }
    direct = std::make_unique<Direct>();
    if (direct->fit(graph, watch)) {
        direct->trim();
        return direct;
    }
    const std::scoped_lock lock(mutex_);
    has_failed_ = true;
    return nullptr;
}

void DirectPool::give_back(std::unique_ptr<Direct> direct) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(direct));
}

}  // namespace ccm
