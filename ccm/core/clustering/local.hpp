// What can be learned of a clustering by moving single nodes and merging clusters.
#pragma once

#include <cstdint>
#include <vector>

#include "clustering/graph.hpp"

namespace ccm::clustering {

// What is decided of an edge's ends.
enum class Fixed : std::uint8_t { no, together, apart };

// Edges that are alike in every best clustering, since a local move would improve any other.
std::vector<Fixed> persistent_edges(const Graph& graph, const Adjacency& adjacency, Watch& watch);

// Moves nodes and merges clusters while that helps. The clustering must be allowed, and stays so.
void improve(const Graph& graph, const Adjacency& adjacency, Labels& labels, Watch& watch);

// The clustering that is nearest to x, which has a number from 0 to 1 for each edge, improved.
Labels rounded(const Graph& graph, const Adjacency& adjacency, std::span<const double> x,
               Watch& watch);

}  // namespace ccm::clustering
