#include "search/best_first.hpp"

#include <algorithm>
#include <numeric>

#include "base/costs.hpp"

namespace ccm {

Status BestFirst::run(const Component& component, Decoder& decoder, std::span<int> choice,
                      Watch& watch, double limit) {
    branchings_.clear();
    const Plan& plan = decoder.plan();
    if (plan.left_out() == 0) {
        const std::optional<double> best = decoder.best(choice, watch, limit);
        if (!best) return Status::open;
        return *best == -infinity ? Status::infeasible : Status::optimal;
    }
    component_ = &component;
    decoder_ = &decoder;
    choice_ = choice;
    unary_.clear();
    for (const int variable : component.variables) {
        const std::span<const double> own = component.unary_of(variable);
        unary_.insert(unary_.end(), own.begin(), own.end());
    }
    overhead_ = costs::search_node + costs::cell * static_cast<double>(unary_.size());
    root_ceilings_.clear();
    for (const Table* table : plan.tables_left) {
        root_ceilings_.push_back(table->ceiling(*component.domains));
        overhead_ += costs::table_lookup;
    }
    for (const Factor* factor : plan.factors_left) {
        root_ceilings_.push_back(factor->ceiling);
        overhead_ += factor->cost;
    }
    nodes_.clear();
    choices_.clear();
    heap_.clear();
    incumbent_ = -1;
    incumbent_objective_ = -infinity;
    try {
        const Status status = explore(watch, limit);
        restore_unary();
        if (status == Status::optimal) load(incumbent_);
        return status;
    } catch (...) {
        restore_unary();
        throw;
    }
}

Status BestFirst::explore(Watch& watch, double limit) {
    if (!add({.branching = -1, .child = 0, .relaxed = 0}, watch, limit)) return Status::open;
    while (!heap_.empty() && heap_.front().first > incumbent_objective_) {
        std::pop_heap(heap_.begin(), heap_.end());
        const int number = heap_.back().second;
        heap_.pop_back();
        if (!expand(number, watch, limit)) return Status::open;
    }
    return incumbent_ >= 0 ? Status::optimal : Status::infeasible;
}

void BestFirst::restore_unary() {
    const double* saved = unary_.data();
    for (const int variable : component_->variables) {
        const std::span<double> own = component_->unary_of(variable);
        std::copy_n(saved, own.size(), own.begin());
        saved += own.size();
    }
}

// Sets the unary scores and the ceilings as they are in the node.
void BestFirst::enter(Node node, Watch& watch) {
    restore_unary();
    ceilings_ = root_ceilings_;
    for (; node.branching >= 0; node = nodes_[branchings_[node.branching].node]) {
        const Branching& branching = branchings_[node.branching];
        for (std::size_t k = 0; k <= node.child && k < branching.literals.size(); ++k) {
            const Nogood::Literal& literal = branching.literals[k];
            const std::span<double> own = component_->unary_of(literal.variable);
            watch.spend(costs::table_lookup + costs::cell * static_cast<double>(own.size()));
            const std::uint8_t forbidden = k == node.child ? 1 : 0;
            for (std::size_t option = 0; option < own.size(); ++option) {
                own[option] = literal.has[option] == forbidden ? -infinity : own[option];
            }
        }
        if (node.child == branching.literals.size()) {
            ceilings_[branching.factor] = std::min(ceilings_[branching.factor], branching.score);
        }
    }
}

// Solves a node's relaxation, and queues it. Gives false if the search has to stop.
bool BestFirst::add(Node node, Watch& watch, double limit) {
    const auto bytes = static_cast<double>(choices_.size() * sizeof(int) + nodes_.size() * 200);
    if ((node.branching >= 0 && watch.spent() > limit) || bytes > costs::most_search_bytes) {
        return false;
    }
    watch.spend(overhead_);
    enter(node, watch);
    const std::optional<double> relaxed = decoder_->best(choice_, watch, limit);
    if (!relaxed) return false;
    node.relaxed = *relaxed;
    const double bound = std::accumulate(ceilings_.begin(), ceilings_.end(), node.relaxed);
    if (bound > incumbent_objective_) {
        heap_.emplace_back(bound, static_cast<int>(nodes_.size()));
        std::push_heap(heap_.begin(), heap_.end());
        nodes_.push_back(node);
        for (const int variable : component_->variables) choices_.push_back(choice_[variable]);
    }
    return true;
}

void BestFirst::load(int number) {
    std::size_t at = number * component_->variables.size();
    for (const int variable : component_->variables) choice_[variable] = choices_[at++];
}

double BestFirst::score(std::size_t factor) const {
    const Plan& plan = decoder_->plan();
    const std::size_t tables = plan.tables_left.size();
    return factor < tables
               ? plan.tables_left[factor]->score(*component_->domains, choice_)
               : plan.factors_left[factor - tables]->score(*component_->domains, choice_);
}

std::vector<Nogood::Literal> BestFirst::explain(std::size_t factor) const {
    const Plan& plan = decoder_->plan();
    Nogood nogood(*component_->domains, choice_);
    if (factor < plan.tables_left.size()) {
        const Table& table = *plan.tables_left[factor];
        const double now = score(factor);
        nogood.restrict(table.scope, [&](std::size_t cell) { return table.scores[cell] <= now; });
    } else {
        plan.factors_left[factor - plan.tables_left.size()]->explain(nogood);
    }
    return std::move(nogood.literals);
}

// Branches on the factor that falls furthest short of its ceiling, if any does.
bool BestFirst::expand(int number, Watch& watch, double limit) {
    watch.spend(2 * overhead_);
    enter(nodes_[number], watch);
    load(number);
    double objective = nodes_[number].relaxed;
    double shortfall = 0;
    std::size_t worst = 0;
    for (std::size_t factor = 0; factor < ceilings_.size() && shortfall < infinity; ++factor) {
        const double own = score(factor);
        objective += own;
        if (ceilings_[factor] - own > shortfall) {
            shortfall = ceilings_[factor] - own;
            worst = factor;
        }
    }
    if (objective > incumbent_objective_) {
        incumbent_objective_ = objective;
        incumbent_ = number;
    }
    if (shortfall == 0) return true;
    branchings_.push_back({number, worst, score(worst), explain(worst)});
    const int branching = static_cast<int>(branchings_.size()) - 1;
    const std::size_t children =
        branchings_.back().literals.size() + (shortfall < infinity ? 1 : 0);
    for (std::size_t child = 0; child < children; ++child) {
        if (!add({.branching = branching, .child = child, .relaxed = 0}, watch, limit))
            return false;
    }
    return true;
}

}  // namespace ccm
