// Moves on a tree: a node takes a new head, and if that lay below it, the two change places.
#include "constraints/tree.hpp"

#include <algorithm>

#include "base/costs.hpp"

namespace ccm {
namespace {

class TreeMoves final : public Moves {
  public:
    explicit TreeMoves(const Tree& tree) : tree_(&tree) {}

    // Hangs one node after another on those that reach a root, at the least loss.
    void mend(const Situation& now, Changes& changes) override {
        std::vector<std::vector<int>> children(tree_->size() + 1);
        for (int node = 0; node < tree_->size(); ++node) {
            children[tree_->chosen(node, now.choice) + 1].push_back(node);
        }
        std::vector<std::uint8_t> is_rooted(tree_->size(), 0);
        std::vector<Offer> offers(tree_->size());
        const auto take_root = [&](int top) {
            for (std::vector<int> pending{top}; !pending.empty();) {
                const int head = pending.back();
                pending.pop_back();
                if (head >= 0 && std::exchange(is_rooted[head], 1) != 0) continue;
                pending.insert(pending.end(), children[head + 1].begin(), children[head + 1].end());
                now.watch.spend(costs::table_lookup * tree_->size());
                for (int node = 0; node < tree_->size(); ++node) {
                    offers[node] = is_rooted[node] != 0
                                       ? Offer()
                                       : std::max(offers[node], offer(now, node, head));
                }
            }
        };
        for (take_root(-1);;) {
            const auto best = std::max_element(offers.begin(), offers.end());
            if (best->gain == -infinity) return;
            changes.push_back(best->change);
            take_root(static_cast<int>(best - offers.begin()));
        }
    }

    bool extend(const Situation& now, Change wanted, double /*floor*/, Changes& changes) override {
        const int node = tree_->node_of(wanted.variable);
        const auto head = static_cast<int>(tree_->meanings(node)[wanted.option]);
        changes.push_back(wanted);
        int above = head;
        for (; above >= 0 && above != node; now.watch.spend(costs::table_lookup)) {
            above = static_cast<int>(tree_->chosen(above, now.choice));
        }
        if (above < 0) return true;
        const Offer lifted = offer(now, head, tree_->chosen(node, now.choice));
        changes.push_back(lifted.change);
        return head != node && lifted.gain > -infinity;
    }

  private:
    struct Offer {
        double gain = -infinity;
        Change change{};

        bool operator<(const Offer& other) const { return gain < other.gain; }
    };

    [[nodiscard]] Offer offer(const Situation& now, int node, std::int64_t head) const {
        const Change change{tree_->nodes.variables[node], tree_->option_meaning(node, head)};
        return change.option < 0 ? Offer() : Offer{now.gain(change), change};
    }

    const Tree* tree_;
};

}  // namespace

std::unique_ptr<Moves> Tree::moves() const {
    return std::make_unique<TreeMoves>(*this);
}

}  // namespace ccm
