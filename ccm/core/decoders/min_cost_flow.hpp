// Min-cost flow with real costs, by successive shortest paths.
//
// One node, the root, may take in or give out any amount. So a search for a path ends as soon as it
// gets there, and mostly stays near where it began.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "base/watch.hpp"

namespace ccm {

class MinCostFlow {
  public:
    struct Arc {
        int tail;
        int head;
    };

    // The root is the node after the last. A node's arcs are tried in the order given.
    void connect(int nodes, std::span<const Arc> arcs);

    // Begin a problem, and then `set` every arc.
    void start();
    void set(int arc, int low, int high, double cost) {
        const auto [forward, backward] = edges_of_[arc];
        Edge& out = edges_.all()[forward];
        Edge& in = edges_.all()[backward];
        out.cost = cost;
        in.cost = -cost;
        out.room = {high - low, 0};
        in.room = {0, high - low};
        nodes_[out.to].excess += low;
        nodes_[in.to].excess -= low;
    }

    // Gives false if no flow balances at every node.
    bool solve(Watch& watch);

    // How far an arc's flow is above its least.
    [[nodiscard]] int flow(int arc) const { return edges_.all()[edges_of_[arc].first].room[1]; }

    // Of the numbers that were subtracted from each other.
    [[nodiscard]] double magnitude() const;

  private:
    // An arc as one of its ends sees it.
    struct Edge {
        double cost;  // of sending a unit from here
        int to;
        int twin;
        std::array<int, 2> room;  // for sending from here, and to here
    };

    struct Node {
        double potential = 0;
        double distance = infinity;
        std::int64_t excess = 0;
        int via = -1;
    };

    // A node whose first arc comes from the root and whose others all leave it, or the reverse.
    struct Chooser {
        int node;
        int way;  // 0 if the others leave
    };

    void send(int edge, int way, int amount);
    void choose_greedily(Chooser chooser);
    bool augment(int start, Watch& watch);

    int root_ = 0;
    Lists<Edge> edges_;
    std::vector<std::pair<int, int>> edges_of_;  // for each arc, at its tail and at its head
    std::vector<Node> nodes_;
    std::vector<Chooser> choosers_;
    std::vector<std::pair<double, int>> heap_;
    std::vector<int> reached_;
};

}  // namespace ccm
