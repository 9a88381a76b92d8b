// Moves on a tour: nodes join and leave it, a stretch moves elsewhere (Or-opt), or one is reversed
// (2-opt).
#include "constraints/circuit.hpp"

#include <algorithm>
#include <initializer_list>
#include <numeric>

#include "base/costs.hpp"

namespace ccm {
namespace {

class CircuitMoves final : public Moves {
  public:
    explicit CircuitMoves(const Circuit& circuit)
        : circuit_(&circuit), predecessor_(circuit.size(), 0) {}

    // The nearest-neighbour tour of the nodes that do not stay put.
    void mend(const Situation& now, Changes& changes) override {
        now_ = &now;
        std::vector<int> waiting;
        for (int node = 0; node < circuit_->size(); ++node) {
            if (next(node) != node) waiting.push_back(node);
        }
        const int start = waiting[0];
        if (waiting.size() == 1) waiting = {start, partner_of(start)};
        std::erase(waiting, start);
        int last = start;
        while (!waiting.empty()) {
            now.watch.spend(costs::table_lookup * static_cast<double>(waiting.size()));
            const auto nearest = std::ranges::max_element(
                waiting, {}, [&](int node) { return score({last, node}); });
            add({{last, *nearest}}, changes);
            last = std::exchange(*nearest, waiting.back());
            waiting.pop_back();
        }
        add({{last, start}}, changes);
    }

    bool extend(const Situation& now, Change wanted, double floor, Changes& changes) override {
        now_ = &now;
        const int a = circuit_->node_of(wanted.variable);
        const auto b = static_cast<int>(circuit_->meanings(a)[wanted.option]);
        if (b < 0) return false;
        if (a == b) return add({{a, a}, {previous(a), next(a)}}, changes);
        if (next(a) != a && next(b) != b) return rearrange(a, b, floor, changes);
        if (next(b) != b) return add({{previous(b), a}, {a, b}}, changes);
        if (next(a) == a) return is_empty() && add({{a, b}, {b, a}}, changes);
        const int old = next(a);
        if (now.random.one_in(2)) return add({{a, b}, {b, old}}, changes);
        return add({{a, b}, {b, next(old)}, {old, old}}, changes);
    }

  private:
    struct Arc {
        int from;
        int to;
    };

    static constexpr int longest_stretch = 12;

    [[nodiscard]] int next(int node) const {
        return static_cast<int>(circuit_->chosen(node, now_->choice));
    }

    int previous(int node) {
        if (next(predecessor_[node]) != node) {
            now_->watch.spend(costs::cell * circuit_->size());
            for (int each = 0; each < circuit_->size(); ++each) predecessor_[next(each)] = each;
        }
        return predecessor_[node];
    }

    [[nodiscard]] bool is_empty() const {
        int node = 0;
        while (node < circuit_->size() && next(node) == node) ++node;
        return node == circuit_->size();
    }

    // The best node to share a tour with, or else the node itself.
    [[nodiscard]] int partner_of(int node) const {
        std::vector<int> all(circuit_->size());
        std::iota(all.begin(), all.end(), 0);
        return *std::ranges::max_element(all, {}, [&](int other) {
            return other == node ? score({node, node}) : score({node, other}) + gain({other, node});
        });
    }

    [[nodiscard]] double score(Arc arc) const {
        const int option = circuit_->option_meaning(arc.from, arc.to);
        return option < 0 ? -infinity : now_->scores(circuit_->nodes.variables[arc.from])[option];
    }

    [[nodiscard]] double gain(Arc arc) const {
        const int variable = circuit_->nodes.variables[arc.from];
        return score(arc) - now_->scores(variable)[now_->choice[variable]];
    }

    bool add(std::initializer_list<Arc> arcs, Changes& changes) const {
        for (const auto [from, to] : arcs) {
            changes.push_back(
                {circuit_->nodes.variables[from], circuit_->option_meaning(from, to)});
            if (changes.back().option >= 0) continue;
            changes.pop_back();
            return false;
        }
        return true;
    }

    // Makes b follow a, by moving the stretch from b to `end` or by reversing the one before b.
    bool rearrange(int a, int b, double floor, Changes& changes) {
        const int after_a = next(a);
        const int after_b = next(b);
        const int before_b = previous(b);
        // This estimate is right if the scores are symmetric.
        double best =
            score({a, b}) + score({after_a, after_b}) - score({a, after_a}) - score({b, after_b});
        best = now_->random.one_in(4) ? -infinity : best;
        int best_end = -1;
        const int length = 1 + now_->random.below(longest_stretch);
        for (int end = b, k = 0; end != a && k < length; end = next(end), ++k) {
            const double own = gain({a, b}) + gain({before_b, next(end)}) + gain({end, after_a});
            if (own <= best) continue;
            best = own;
            best_end = end;
        }
        now_->watch.spend(4 * costs::table_lookup * (2 + length));
        if (best <= floor) return false;
        if (best_end >= 0) {
            return add({{a, b}, {before_b, next(best_end)}, {best_end, after_a}}, changes);
        }
        for (int node = after_a; node != b; node = next(node)) {
            if (!add({{next(node), node}}, changes)) return false;
        }
        return add({{a, b}, {after_a, after_b}}, changes);
    }

    const Circuit* circuit_;
    const Situation* now_ = nullptr;
    std::vector<int> predecessor_;  // as it was at some time
};

}  // namespace

std::unique_ptr<Moves> Circuit::moves() const {
    return std::make_unique<CircuitMoves>(*this);
}

}  // namespace ccm
