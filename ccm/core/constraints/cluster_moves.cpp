// Moves on a clustering: a member leaves its cluster or joins another, or two clusters merge.
#include <algorithm>
#include <map>
#include <numeric>

#include "base/costs.hpp"
#include "base/lists.hpp"
#include "constraints/clusters.hpp"

namespace ccm {
namespace {

class ClusterMoves final : public Moves {
  public:
    explicit ClusterMoves(const Clusters& clusters)
        : clusters_(&clusters), marks_(clusters.members, 0) {
        entries_.assign(clusters.members, [&](const auto& add) {
            for (int node = 0; node < clusters.size(); ++node) {
                const auto [a, b] = clusters.ends(node);
                if (a == b) continue;
                add(a, {node, b});
                add(b, {node, a});
            }
        });
    }

    // Each member in turn joins the cluster of earlier ones that gains most, if any does.
    void mend(const Situation& now, Changes& changes) override {
        std::vector<int> cluster(clusters_->members);
        std::iota(cluster.begin(), cluster.end(), 0);
        for (int member = 0; member < clusters_->members && !clusters_->needs_cliques; ++member) {
            now.watch.spend(costs::prefix * static_cast<double>(entries_[member].size()));
            std::map<int, double> gains{{member, 0}};
            for (const auto [node, other] : entries_[member]) {
                if (other < member)
                    gains[cluster[other]] += score(now, node, 1) - score(now, node, 0);
            }
            cluster[member] = std::ranges::max_element(gains, {}, [&](const auto& each) {
                                  return std::pair(each.second, each.first == member);
                              })->first;
        }
        for (int node = 0; node < clusters_->size(); ++node) {
            const auto [a, b] = clusters_->ends(node);
            link(now, node, cluster[a] == cluster[b], changes);
        }
    }

    bool extend(const Situation& now, Change wanted, double /*floor*/, Changes& changes) override {
        const int node = clusters_->node_of(wanted.variable);
        auto [mover, host] = clusters_->ends(node);
        if (mover == host) return false;
        if (now.random.one_in(2)) std::swap(mover, host);
        const std::int64_t joined = ++last_mark_;
        if (clusters_->meanings(node)[wanted.option] != 0) mark_cluster(now, host, joined);
        group_.assign(1, mover);
        const std::int64_t moved = ++last_mark_;
        if (marks_[host] == joined && now.random.one_in(4)) mark_cluster(now, mover, moved);
        for (const int member : group_) {
            now.watch.spend(costs::table_lookup * static_cast<double>(entries_[member].size()));
            for (const auto [entry, other] : entries_[member]) {
                if (marks_[other] != moved && !link(now, entry, marks_[other] == joined, changes)) {
                    return false;
                }
            }
        }
        return true;
    }

    [[nodiscard]] bool is_sure() const override { return !clusters_->needs_cliques; }

  private:
    struct Entry {
        int node;
        int other;  // end
    };

    [[nodiscard]] double score(const Situation& now, int node, int meaning) const {
        const int option = clusters_->option_meaning(node, meaning);
        return option < 0 ? -largest_score : now.scores(clusters_->nodes.variables[node])[option];
    }

    bool link(const Situation& now, int node, bool is_linked, Changes& changes) const {
        if ((clusters_->chosen(node, now.choice) != 0) == is_linked) return true;
        const int option = clusters_->option_meaning(node, is_linked ? 1 : 0);
        if (option >= 0) changes.push_back({clusters_->nodes.variables[node], option});
        return option >= 0;
    }

    // Leaves its members in `group_`.
    void mark_cluster(const Situation& now, int start, std::int64_t mark) {
        group_.assign(1, start);
        marks_[start] = mark;
        for (std::size_t k = 0; k < group_.size(); ++k) {
            now.watch.spend(costs::table_lookup * static_cast<double>(entries_[group_[k]].size()));
            for (const auto [node, other] : entries_[group_[k]]) {
                if (marks_[other] == mark || clusters_->chosen(node, now.choice) == 0) continue;
                marks_[other] = mark;
                group_.push_back(other);
            }
        }
    }

    const Clusters* clusters_;
    Lists<Entry> entries_;  // of each member
    std::vector<std::int64_t> marks_;
    std::int64_t last_mark_ = 0;
    std::vector<int> group_;
};

}  // namespace

std::unique_ptr<Moves> Clusters::moves() const {
    return std::make_unique<ClusterMoves>(*this);
}

}  // namespace ccm
