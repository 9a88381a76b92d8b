#include "clustering/integer.hpp"

#include <algorithm>
#include <utility>

#include "base/linear.hpp"

namespace ccm::clustering {
namespace {

SparseRows rows_from(const Cuts& cuts, std::size_t first) {
    SparseRows rows;
    for (const Cut& cut : std::span(cuts.all).subspan(first)) {
        for (int k = 0; const int edge : cuts.terms(cut)) {
            rows.add_term(edge, k++ < cut.plus ? 1 : -1);
        }
        rows.end_row(-infinity, cut.most);
    }
    return rows;
}

}  // namespace

bool solve_integers(const Graph& graph, Cuts& cuts, std::span<const Fixed> fixed, double wanted,
                    Partition& best, Watch& watch) {
    std::vector<double> cost;
    std::vector<double> lower;
    std::vector<double> upper;
    for (std::size_t number = 0; const Edge& edge : graph.edges) {
        const Fixed own = edge.weight == -infinity ? Fixed::apart : fixed[number];
        cost.push_back(own == Fixed::apart ? 0 : edge.weight);
        lower.push_back(own == Fixed::together ? 1 : 0);
        upper.push_back(own == Fixed::apart ? 0 : 1);
        ++number;
    }
    const auto solver = make_linear_solver(cost, lower, upper, watch);
    const Adjacency adjacency(graph);
    for (std::size_t sent = 0;;) {
        solver->add_rows(rows_from(cuts, sent));
        sent = cuts.all.size();
        LinearAnswer answer = solver->solve(true);
        if (answer.x.empty()) return answer.status == LinearAnswer::Status::infeasible;
        double relaxed = 0;
        for (std::size_t edge = 0; double& x : answer.x) {
            x = x > 0.5 ? 1 : 0;
            relaxed += x * cost[edge++];
        }
        best.bound = std::min(best.bound, std::max(wanted, relaxed + answer.gap));
        Labels labels = rounded(graph, adjacency, answer.x, watch);
        const double weight = graph.weight_of(labels);
        best.take_if_better(std::move(labels), weight);
        if (answer.status != LinearAnswer::Status::optimal) return false;
        if (relaxed < wanted || relaxed <= best.weight) return true;
        // A solve costs far more than a row, and each call picks other triangles.
        for (int call = 0; call < 4; ++call) cuts.add_triangles(answer.x, watch);
        cuts.add_cycles(answer.x, watch);
        if (cuts.all.size() == sent) {
            labels = components(graph, [&](auto edge) { return answer.x[edge] == 1; });
            const double own = Contraction(graph, labels).inside;
            best.take_if_better(std::move(labels), own);
            return own >= relaxed;
        }
    }
}

}  // namespace ccm::clustering
