// Covers a graph's edges by maximal cliques, greedily. For the exclusions of an assignment or of
// overlapping intervals, those are its rows and columns, or its points.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/costs.hpp"
#include "base/lists.hpp"
#include "base/watch.hpp"

namespace ccm {

class CliqueCover {
  public:
    template <class Edges>
    CliqueCover(std::size_t vertices, const Edges& edges) {
        Lists<int> listed;
        listed.assign(vertices, [&](const auto& add) {
            for (const auto& edge : edges) {
                add(edge.ends[0], edge.ends[1]);
                add(edge.ends[1], edge.ends[0]);
            }
        });
        for (std::size_t vertex = 0; vertex < vertices; ++vertex) {
            const std::span<int> own = listed[vertex];
            if (!std::is_sorted(own.begin(), own.end())) std::sort(own.begin(), own.end());
            std::for_each(own.begin(), std::unique(own.begin(), own.end()),
                          [&](int other) { neighbours_.add(other); });
            neighbours_.close();
        }
        is_covered_.assign(neighbours_.all().size(), 0);
    }

    // Adds cliques until every edge from the vertex to a later one is in one. Gives false once they
    // have more than `most_members` in all, or the watch has spent `limit`.
    bool cover(int vertex, Lists<int>& cliques, double most_members, Watch& watch, double limit) {
        for (std::size_t at = neighbours_.first(vertex); const int other : neighbours_[vertex]) {
            if (is_covered_[at++] != 0 || other < vertex) continue;
            grow(vertex, other, watch);
            mark(watch);
            for (const int member : clique_) cliques.add(member);
            cliques.close();
            const auto members = static_cast<double>(cliques.all().size());
            if (members > most_members || watch.spent() > limit) return false;
        }
        return true;
    }

  private:
    // The first of the ascending numbers that is not below the wanted one, which is mostly near.
    static const int* seek(const int* from, const int* end, int wanted) {
        for (int steps = 0; steps < 4; ++steps, ++from) {
            if (from == end || *from >= wanted) return from;
        }
        return std::lower_bound(from, end, wanted);
    }

    void grow(int a, int b, Watch& watch) {
        if (neighbours_[a].size() > neighbours_[b].size()) std::swap(a, b);
        clique_.assign(1, a);
        candidates_.assign(neighbours_[a].begin(), neighbours_[a].end());
        for (int next = b;; next = candidates_[0]) {
            clique_.push_back(next);
            watch.spend(costs::table_lookup * static_cast<double>(candidates_.size()));
            const int* at = neighbours_[next].data();
            const int* end = at + neighbours_[next].size();
            std::size_t kept = 0;
            for (const int candidate : candidates_) {
                at = seek(at, end, candidate);
                if (at != end && *at == candidate) candidates_[kept++] = candidate;
            }
            candidates_.resize(kept);
            if (kept == 0) break;
        }
        std::sort(clique_.begin(), clique_.end());
    }

    void mark(Watch& watch) {
        for (std::size_t k = 0; k < clique_.size(); ++k) {
            watch.spend(costs::cell * static_cast<double>(clique_.size()));
            const int* at = neighbours_[clique_[k]].data();
            const int* end = at + neighbours_[clique_[k]].size();
            for (const int later : std::span(clique_).subspan(k + 1)) {
                at = seek(at, end, later);
                is_covered_[at - neighbours_.all().data()] = 1;
            }
        }
    }

    Lists<int> neighbours_;  // ascending
    std::vector<std::uint8_t> is_covered_;
    std::vector<int> clique_;
    std::vector<int> candidates_;
};

}  // namespace ccm
