// The best clustering, by branch and reduce.
//
// Each attracting part shrinks by its persistent edges. Local search then gives an incumbent, and
// the relaxation a bound. An edge whose reduced weight is past their gap is fixed, which shrinks
// and splits the part again. What will not shrink is branched on briefly, and then goes to HiGHS.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "clustering/graph.hpp"
#include "clustering/local.hpp"

namespace ccm::clustering {

struct Partition {
    Labels labels;
    double weight = -infinity;
    double bound = -infinity;  // no clustering weighs more

    void take_if_better(Labels other, double its_weight) {
        if (its_weight <= weight) return;
        labels = std::move(other);
        weight = its_weight;
    }
};

// A graph in the making, from the scores of pairs.
struct Problem {
    Problem(int nodes, bool needs_cliques) : graph{nodes, needs_cliques, {}} {}

    // Gives the edge's number. Calls must come in the order of their ends.
    std::size_t edge(int a, int b) {
        if (graph.edges.empty() || graph.edges.back().a != a || graph.edges.back().b != b) {
            graph.edges.push_back({a, b, 0});
            fixed.push_back(Fixed::no);
        }
        return fixed.size() - 1;
    }

    // At most one of them may be -inf.
    void score(std::size_t edge, double apart, double together) {
        if (apart == -infinity) {
            fixed[edge] = Fixed::together;
        } else {
            graph.edges[edge].weight += together - apart;
            magnitude += std::max(together - apart, 0.0);
        }
    }

    Graph graph;
    std::vector<Fixed> fixed;
    double magnitude = 0;  // of the numbers that the search adds up and compares
};

class Search {
  public:
    // It gives up once the watch has spent `limit`, or shortly before its deadline.
    Search(Watch& watch, double limit) : watch_(&watch), limit_(limit) {}

    // An edge that is fixed together must have a finite weight.
    Partition run(Graph graph, std::span<const Fixed> fixed);

    // If so, the partition is allowed but may not be the best.
    [[nodiscard]] bool has_given_up() const { return has_given_up_ || has_stopped_short_; }

  private:
    // A subproblem may give any answer if none beats `floor`, and may miss the best by `slack`.
    struct Goal {
        double floor;
        double slack;
    };

    Partition solve_fixed(Graph graph, std::span<const Fixed> fixed, Goal goal);
    Partition solve_parts(const Graph& graph, Goal goal);
    Partition solve_connected(const Graph& graph, Goal goal);
    Partition solve_reduced(const Graph& graph, const Adjacency& adjacency, Goal goal);
    void branch(const Graph& graph, std::vector<Fixed> fixed, std::size_t edge, bool is_likely,
                Goal goal, Partition& best);
    bool must_stop();
    bool is_near_enough(const Partition& best);

    Watch* watch_;
    double limit_;
    double least_gain_ = 0;  // of a clustering that is better at all
    bool is_branching_ = false;
    bool has_given_up_ = false;
    bool has_stopped_short_ = false;  // in some part, within the gap
};

}  // namespace ccm::clustering
