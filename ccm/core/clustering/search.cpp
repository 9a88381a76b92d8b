#include "clustering/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/costs.hpp"
#include "clustering/integer.hpp"
#include "clustering/relaxation.hpp"

namespace ccm::clustering {
namespace {

// All subproblems together may miss the best by this much.
constexpr double tolerance = 3e-7;

// Shares of a graph that must be fixed: to contract it at all, and to give up the prices for that.
// Contracting for less would take quadratic time on a chain.
constexpr double worth_contracting = 0.05;
constexpr double worth_restarting = 0.3;

// The relaxation has stalled once so many rounds close less than a tenth of the gap.
constexpr int patience = 3;

// The greatest decimal of up to five places that divides all weights, or 0. A better clustering is
// then better by at least that, which closes the gap early and settles ties.
double common_unit(const Graph& graph) {
    constexpr double scale = 1e5;
    std::int64_t unit = 0;
    for (const Edge& edge : graph.edges) {
        if (edge.weight == -infinity) continue;
        const double scaled = std::abs(edge.weight) * scale;
        if (scaled > 1e13) return 0;
        const std::int64_t whole = std::llround(scaled);
        if (std::abs(scaled - static_cast<double>(whole)) > 1e-15 * (scaled + scale)) return 0;
        if (unit == 0 || whole % unit != 0) unit = std::gcd(unit, whole);
    }
    return static_cast<double>(unit) / scale;
}

double attraction(const Graph& graph) {
    double sum = 0;
    for (const Edge& edge : graph.edges) sum += std::max(edge.weight, 0.0);
    return sum;
}

// Of the nodes that contraction would remove, or half that of the edges that are cut.
double share_fixed(const Graph& graph, std::span<const Fixed> fixed) {
    Labels labels = components(graph, [&](auto edge) { return fixed[edge] == Fixed::together; });
    const auto apart = static_cast<double>(std::ranges::count(fixed, Fixed::apart));
    const double nodes = 1 - renumber(labels) / static_cast<double>(graph.nodes);
    return std::max(nodes, 0.5 * apart / static_cast<double>(fixed.size()));
}

// The attracting edge that the relaxation is least sure of, for its weight.
std::optional<std::size_t> most_doubtful(const Graph& graph, std::span<const double> x,
                                         std::span<const Fixed> fixed) {
    std::optional<std::size_t> chosen;
    double most = 0;
    for (std::size_t edge = 0; edge < x.size(); ++edge) {
        const double weight = graph.edges[edge].weight;
        const double doubt = weight * (x[edge] * (1 - x[edge]) + 1e-3);
        if (fixed[edge] == Fixed::no && weight > 0 && doubt >= most) {
            most = doubt;
            chosen = edge;
        }
    }
    return chosen;
}

}  // namespace

bool Search::must_stop() {
    return has_given_up_ = has_given_up_ || watch_->spent() > limit_ ||
                           watch_->elapsed() > costs::share_of_time_limit * watch_->seconds();
}

// Only a search with no limit of work is for the answer itself.
bool Search::is_near_enough(const Partition& best) {
    const bool is_near =
        limit_ == infinity && best.bound - best.weight <= watch_->standing.gap * best.bound;
    has_stopped_short_ = has_stopped_short_ || is_near;
    return is_near;
}

Partition Search::run(Graph graph, std::span<const Fixed> fixed) {
    const double rounding = 1e-14 * attraction(graph);
    const double unit = common_unit(graph);
    least_gain_ = unit > 100 * rounding ? 0.95 * unit : 0;
    const Goal goal{.floor = -infinity, .slack = std::max(tolerance, 3 * rounding)};
    if (std::ranges::count(fixed, Fixed::no) == std::ssize(fixed)) return solve_parts(graph, goal);
    return solve_fixed(std::move(graph), fixed, goal);
}

Partition Search::solve_fixed(Graph graph, std::span<const Fixed> fixed, Goal goal) {
    watch_->spend(costs::edge * static_cast<double>(graph.edges.size()));
    for (std::size_t edge = 0; edge < fixed.size(); ++edge) {
        if (fixed[edge] == Fixed::apart) graph.edges[edge].weight = -infinity;
    }
    Labels labels = components(graph, [&](auto edge) { return fixed[edge] == Fixed::together; });
    const Contraction smaller(std::exchange(graph, {}), labels);
    if (smaller.inside == -infinity) return {};
    goal.floor -= smaller.inside;
    const Partition found = solve_parts(smaller.graph, goal);
    for (int& label : labels) label = found.labels[label];
    return {std::move(labels), smaller.inside + found.weight, smaller.inside + found.bound};
}

Partition Search::solve_parts(const Graph& graph, Goal goal) {
    watch_->spend(costs::search_node + costs::edge * static_cast<double>(graph.edges.size()));
    std::vector<Part> parts = attracting_parts(graph);
    // Only the last part knows how much it must weigh, and the largest gains most from that.
    std::ranges::sort(parts, {}, [](const Part& part) {
        return std::pair(part.graph.edges.size(), part.nodes[0]);
    });
    const double all = attraction(graph);
    Partition whole{singletons(graph.nodes), 0, 0};
    for (const Part& part : parts) {
        const Goal own{.floor = &part == &parts.back() ? goal.floor - whole.weight : -infinity,
                       .slack = goal.slack * attraction(part.graph) / all};
        const Partition found = solve_connected(part.graph, own);
        for (std::size_t k = 0; k < part.nodes.size(); ++k) {
            whole.labels[part.nodes[k]] = part.nodes[found.labels[k]];
        }
        whole.weight += found.weight;
        whole.bound += found.bound;
    }
    return whole;
}

Partition Search::solve_connected(const Graph& graph, Goal goal) {
    const auto repels = [](const Edge& edge) { return edge.weight < 0; };
    if ((!graph.needs_cliques || graph.is_complete()) &&
        std::ranges::none_of(graph.edges, repels)) {
        const double weight = attraction(graph);
        return {Labels(graph.nodes, 0), weight, weight};
    }
    const Adjacency adjacency(graph);
    const std::vector<Fixed> fixed = persistent_edges(graph, adjacency, *watch_);
    if (share_fixed(graph, fixed) > worth_contracting) return solve_fixed(graph, fixed, goal);
    return solve_reduced(graph, adjacency, goal);
}

Partition Search::solve_reduced(const Graph& graph, const Adjacency& adjacency, Goal goal) {
    Partition best{singletons(graph.nodes), 0, attraction(graph)};
    improve(graph, adjacency, best.labels, *watch_);
    best.weight = graph.weight_of(best.labels);
    // What a clustering must weigh to be worth finding.
    const auto wanted = [&] {
        return std::max(best.weight, goal.floor) + std::max(goal.slack, least_gain_);
    };
    Relaxation relaxation(graph, adjacency);
    std::vector<Fixed> fixed(graph.edges.size(), Fixed::no);
    double share = 0;
    double last_gap = infinity;
    for (int round = 1, idle = 0; idle < patience && share < worth_restarting; ++round) {
        if (best.bound < wanted() || must_stop() || is_near_enough(best)) return best;
        const double bound = relaxation.tighten(*watch_);
        best.bound = std::min(best.bound, bound);
        if (best.bound >= wanted() && round % 2 == 0) {
            Labels labels = rounded(graph, adjacency, relaxation.x(), *watch_);
            const double weight = graph.weight_of(labels);
            best.take_if_better(std::move(labels), weight);
        }
        if (best.bound < wanted()) return best;
        for (std::size_t edge = 0; const double reduced : relaxation.reduced()) {
            if (reduced > -infinity && bound - std::abs(reduced) < wanted()) {
                fixed[edge] = reduced > 0 ? Fixed::together : Fixed::apart;
            }
            ++edge;
        }
        share = share_fixed(graph, fixed);
        const double gap = best.bound - wanted();
        idle = gap < 0.9 * last_gap ? 0 : idle + 1;
        if (idle == 0) last_gap = gap;
    }
    goal.floor = std::max(goal.floor, best.weight);
    const std::optional<std::size_t> edge = most_doubtful(graph, relaxation.x(), fixed);
    if (share > worth_contracting || !edge) {
        Partition found = solve_fixed(graph, fixed, goal);
        best.bound = std::min(best.bound, std::max(wanted(), found.bound));
        best.take_if_better(std::move(found.labels), found.weight);
    } else if (is_branching_) {
        branch(graph, fixed, *edge, relaxation.x()[*edge] > 0.5, goal, best);
    } else {
        Search brief = *this;
        brief.is_branching_ = true;
        brief.limit_ = std::min(limit_, watch_->spent() + costs::branching_on_clusters);
        brief.branch(graph, fixed, *edge, relaxation.x()[*edge] > 0.5, goal, best);
        if (brief.has_given_up_ && !must_stop()) {
            // A search with a limit of work is one of many, which cannot each afford HiGHS.
            has_given_up_ = limit_ < infinity || !solve_integers(graph, relaxation.cuts(), fixed,
                                                                 wanted(), best, *watch_);
        }
    }
    return best;
}

void Search::branch(const Graph& graph, std::vector<Fixed> fixed, std::size_t edge, bool is_likely,
                    Goal goal, Partition& best) {
    double bound = goal.floor + std::max(goal.slack, least_gain_);
    for (const bool is_joined : {is_likely, !is_likely}) {
        fixed[edge] = is_joined ? Fixed::together : Fixed::apart;
        Partition found = solve_fixed(graph, fixed, goal);
        bound = std::max(bound, found.bound);
        best.take_if_better(std::move(found.labels), found.weight);
        goal.floor = std::max(goal.floor, best.weight);
    }
    best.bound = std::min(best.bound, bound);
}

}  // namespace ccm::clustering
