#include "constraints/projective.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/costs.hpp"

namespace ccm {
namespace {

// A new arc cuts short the arcs that it would cross.
class ProjectiveMoves final : public Moves {
  public:
    explicit ProjectiveMoves(const Projective& projective) : projective_(&projective) {}

    // Easy-first parsing: of all neighbours that still lack a head, the best pair is joined. So the
    // arcs also form a tree with one root.
    void mend(const Situation& now, Changes& changes) override {
        const std::vector<std::int64_t>& places = projective_->nodes.places;
        std::vector<int> row(places.size());
        std::iota(row.begin(), row.end(), 0);
        std::ranges::sort(row, {}, [&](int node) { return places[node]; });
        // The best arc between the k-th of the row and the next: its gain, child and option.
        const auto join = [&](std::size_t k) {
            std::tuple best(-infinity, -1, -1);
            for (const auto& [child, head] : {std::pair(k, k + 1), std::pair(k + 1, k)}) {
                const int option = projective_->option_meaning(row[child], places[row[head]]);
                if (option < 0) continue;
                best =
                    std::max(best, {now.gain({variable(row[child]), option}), child - k, option});
            }
            return best;
        };
        std::vector<std::tuple<double, int, int>> joins;
        for (std::size_t k = 0; k + 1 < row.size(); ++k) joins.push_back(join(k));
        while (!joins.empty()) {
            now.watch.spend(2 * costs::cell * static_cast<double>(row.size()));
            const auto best = std::ranges::max_element(joins);
            const auto [_, side, option] = *best;
            if (option < 0) break;
            const std::ptrdiff_t child = best - joins.begin() + side;
            changes.push_back({variable(row[child]), option});
            row.erase(row.begin() + child);
            joins.erase(best);
            if (0 < child && child < std::ssize(row)) joins[child - 1] = join(child - 1);
        }
        const auto [first, last] = std::ranges::minmax(places);
        for (const int node : row) {
            std::pair best(-infinity, projective_->option_meaning(node, places[node]));
            for (int option = 0; const std::int64_t head : projective_->meanings(node)) {
                if (head < first || head > last) {
                    best = std::max(best, {now.scores(variable(node))[option], option});
                }
                ++option;
            }
            if (best.second >= 0) changes.push_back({variable(node), best.second});
        }
    }

    bool extend(const Situation& now, Change wanted, double /*floor*/, Changes& changes) override {
        const std::vector<std::int64_t>& places = projective_->nodes.places;
        const int node = projective_->node_of(wanted.variable);
        const std::int64_t head = projective_->meanings(node)[wanted.option];
        const auto [left, right] = std::minmax(places[node], head);
        now.watch.spend(2 * costs::cell * projective_->size());
        changes.push_back(wanted);
        for (int other = 0; other < projective_->size(); ++other) {
            const std::int64_t old = projective_->chosen(other, now.choice);
            std::int64_t cut = old;
            if (places[other] == head && old == places[node]) {
                cut = projective_->chosen(node, now.choice);  // or the two would form a cycle
            } else if (other != node && projective_->cross(node, head, other, old)) {
                cut = std::min(places[other], old) < left ? left : right;
            }
            if (cut == old) continue;
            changes.push_back({variable(other), projective_->option_meaning(other, cut)});
            if (changes.back().option < 0) return false;
        }
        return true;
    }

    [[nodiscard]] bool is_sure() const override { return false; }

  private:
    [[nodiscard]] int variable(int node) const { return projective_->nodes.variables[node]; }

    const Projective* projective_;
};

}  // namespace

// Arcs are met from left to right, and each must end inside the innermost one that is still open.
std::pair<int, int> Projective::crossing(Choice choice) const {
    std::vector<std::tuple<std::int64_t, std::int64_t, int>> arcs;  // left, -right, node
    arcs.reserve(size());
    for (int node = 0; node < size(); ++node) {
        const std::int64_t head = chosen(node, choice);
        const auto [left, right] = std::minmax(nodes.places[node], head);
        arcs.emplace_back(left, -right, node);
    }
    std::ranges::sort(arcs);
    std::vector<std::pair<std::int64_t, int>> open;  // right, node
    for (const auto& [left, negated, node] : arcs) {
        while (!open.empty() && open.back().first <= left) open.pop_back();
        if (!open.empty() && open.back().first < -negated) return {node, open.back().second};
        open.emplace_back(-negated, node);
    }
    return {-1, -1};
}

std::unique_ptr<Moves> Projective::moves() const {
    return std::make_unique<ProjectiveMoves>(*this);
}

}  // namespace ccm
