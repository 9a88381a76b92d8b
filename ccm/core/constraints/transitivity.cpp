// A wedge is two edges u - v - w. Links are transitive if each wedge's rules forbid that both are
// true while u - w is false, or has no entry. Where the wedges with no such entry are free instead,
// the others still suffice if the graph is chordal, since every longer cycle splits into triangles.
#include "constraints/transitivity.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <queue>
#include <utility>

#include "base/costs.hpp"
#include "constraints/clusters.hpp"

namespace ccm {
namespace {

// The cells of a table over three Booleans, as a set: bit c is for the truth values c.
using Cells = unsigned;
constexpr Cells all_cells = 0xFF;
constexpr std::array<Cells, 3> true_at{0xAA, 0xCC, 0xF0};

// A rule's table over two or three entries. With two, the third truth value does not matter.
struct Rule {
    std::array<int, 3> nodes{};
    int arity = 0;
    Cells forbidden = 0;
    Cells scored = 0;  // anything but 0

    [[nodiscard]] bool forbids(Cells cells) const { return (cells & ~forbidden) == 0; }
};

// Two edges of a table that meet, and the cells in which they are true and no third closes them.
struct Wedge {
    int centre;
    std::array<int, 2> pairs;
    bool is_closed;  // by the table's third entry
    Cells open;
};

class Recogniser {
  public:
    Recogniser(Factors& factors, const Nodes& entries, const Domains& domains, Watch& watch)
        : factors_(&factors),
          domains_(&domains),
          watch_(&watch),
          all_(entries, domains),
          node_of_(domains.size.size(), -1),
          is_edge_(entries.variables.size(), 0),
          leader_(all_.pairs.size(), -1),
          neighbours_(all_.members) {
        for (int node = 0; node < all_.size(); ++node) {
            if (all_.pair_of[node] >= 0 && all_.meanings(node).size() == 2) {
                node_of_[entries.variables[node]] = node;
            }
        }
    }

    void run() {
        if (!choose_entries() || !count_wedges()) return;
        const bool needs_cliques = covered_ == wedges_;
        if (!needs_cliques && closed_ != 3 * triangles_if_chordal()) return;
        std::erase_if(factors_->tables,
                      [&](const Table& table) { return is_implied(read(table), needs_cliques); });
        factors_->tables.shrink_to_fit();
        factors_->wide.push_back(std::make_unique<Clusters>(edges(), *domains_, needs_cliques));
    }

  private:
    // Its arity is 0 if the table is of another kind.
    [[nodiscard]] Rule read(const Table& table) const {
        watch_->spend(costs::grounding);
        const int arity = table.scope.arity;
        if (!table.is_rule || arity > 3) return {};
        Rule rule{.arity = arity};
        std::array<std::size_t, 8> cell{};  // for each set of truth values
        for (int axis = 0; axis < arity; ++axis) {
            const int node = rule.nodes[axis] = node_of_[table.scope[axis]];
            if (node < 0) return {};
            const auto flip = static_cast<unsigned>(all_.meanings(node)[0]);
            for (unsigned c = 0; c < 8; ++c) cell[c] = 2 * cell[c] + (((c >> axis) & 1U) ^ flip);
        }
        for (unsigned c = 0; c < 8; ++c) {
            rule.forbidden |= table.scores[cell[c]] == -infinity ? 1U << c : 0;
            rule.scored |= table.scores[cell[c]] != 0 ? 1U << c : 0;
        }
        return rule;
    }

    [[nodiscard]] int pair(const Rule& rule, int axis) const {
        return all_.pair_of[rule.nodes[axis]];
    }

    [[nodiscard]] bool are_twins(const Rule& rule) const {
        return rule.arity == 2 && pair(rule, 0) == pair(rule, 1);
    }

    template <class Visit>
    void for_each_wedge(const Rule& rule, const Visit& visit) const {
        for (int third = rule.arity == 3 ? 0 : 2; rule.arity > 0 && third < 3; ++third) {
            const int i = (third + 1) % 3;
            const int j = (third + 2) % 3;
            if (pair(rule, i) == pair(rule, j)) continue;
            const auto [a, b] = all_.pairs[pair(rule, i)];
            const auto [c, d] = all_.pairs[pair(rule, j)];
            const int centre = a == c || a == d ? a : b;
            if (centre != c && centre != d) continue;
            const int u = a + b - centre;
            const int w = c + d - centre;
            const bool is_closed =
                rule.arity == 3 &&
                all_.pairs[pair(rule, third)] == Clusters::Ends{std::min(u, w), std::max(u, w)};
            const Cells open = true_at[i] & true_at[j] & (is_closed ? ~true_at[third] : all_cells);
            visit(Wedge{centre, {pair(rule, i), pair(rule, j)}, is_closed, open});
        }
    }

    // For each pair, the first entry in a forbidden wedge, and any that a rule makes equal to it.
    // With no triangle it is a matching at most, which is another decoder's job.
    bool choose_entries() {
        bool has_triangle = false;
        std::vector<std::array<int, 2>> twins;
        for (const Table& table : factors_->tables) {
            const Rule rule = read(table);
            if (are_twins(rule) && rule.forbids(true_at[0] ^ true_at[1])) {
                twins.push_back({rule.nodes[0], rule.nodes[1]});
            }
            for_each_wedge(rule, [&](const Wedge& wedge) {
                if (!rule.forbids(wedge.open) || (rule.arity == 3 && !wedge.is_closed)) return;
                has_triangle = has_triangle || wedge.is_closed;
                for (int axis = 0; axis < rule.arity; ++axis) {
                    int& leader = leader_[pair(rule, axis)];
                    if (leader < 0) is_edge_[leader = rule.nodes[axis]] = 1;
                }
            });
        }
        for (const auto [one, other] : twins) {
            is_edge_[one] = is_edge_[other] = is_edge_[one] | is_edge_[other];
        }
        return has_triangle;
    }

    [[nodiscard]] bool reads_edges(const Rule& rule) const {
        return rule.arity > 0 && std::all_of(rule.nodes.begin(), rule.nodes.begin() + rule.arity,
                                             [&](int node) { return is_edge_[node] != 0; });
    }

    // Whether the wedge's outer ends have an entry.
    [[nodiscard]] bool has_third(const Wedge& wedge) const {
        const auto outer = [&](int k) {
            return all_.pairs[wedge.pairs[k]][0] + all_.pairs[wedge.pairs[k]][1] - wedge.centre;
        };
        return wedge.is_closed || std::ranges::binary_search(neighbours_[outer(0)], outer(1));
    }

    // Counts each wedge once, if some table forbids it. Gives false if there are far too many.
    bool count_wedges() {
        std::vector<std::array<std::int64_t, 2>> rank(all_.pairs.size());  // at each of its ends
        for (std::size_t k = 0; k < all_.pairs.size(); ++k) {
            if (leader_[k] < 0) continue;
            const auto [a, b] = all_.pairs[k];
            rank[k] = {std::ssize(neighbours_[a]), std::ssize(neighbours_[b])};
            neighbours_[a].push_back(b);
            neighbours_[b].push_back(a);
        }
        std::vector<std::int64_t> first;
        for (const std::vector<int>& own : neighbours_) {
            first.push_back(wedges_);
            wedges_ += std::ssize(own) * (std::ssize(own) - 1) / 2;
        }
        if (wedges_ > 400 * std::ssize(factors_->tables)) return false;
        std::vector<bool> is_covered(wedges_);
        for (const Table& table : factors_->tables) {
            const Rule rule = read(table);
            if (!reads_edges(rule)) continue;
            for_each_wedge(rule, [&](const Wedge& wedge) {
                if (!rule.forbids(wedge.open)) return;
                const auto rank_of = [&](int k) {
                    return rank[k][all_.pairs[k][0] == wedge.centre ? 0 : 1];
                };
                const auto [low, high] =
                    std::minmax({rank_of(wedge.pairs[0]), rank_of(wedge.pairs[1])});
                auto bit = is_covered[first[wedge.centre] + high * (high - 1) / 2 + low];
                if (bit) return;
                bit = true;
                ++covered_;
                closed_ += has_third(wedge) ? 1 : 0;
            });
        }
        return true;
    }

    // In the order of a maximum cardinality search, each member's earlier neighbours form a clique
    // if and only if the graph is chordal. So a chordal graph has this many triangles, and any
    // other has fewer.
    [[nodiscard]] std::int64_t triangles_if_chordal() const {
        std::vector<int> earlier(all_.members, 0);  // or -1 once it has had its turn
        std::priority_queue<std::pair<int, int>> queue;
        for (int member = 0; member < all_.members; ++member) queue.emplace(0, member);
        std::int64_t triangles = 0;
        while (!queue.empty()) {
            const auto [count, member] = queue.top();
            queue.pop();
            if (earlier[member] != count) continue;
            triangles += std::int64_t{count} * (count - 1) / 2;
            earlier[member] = -1;
            for (const int other : neighbours_[member]) {
                if (earlier[other] >= 0) queue.emplace(++earlier[other], other);
            }
        }
        return triangles;
    }

    // Whether the table scores 0 in every clustering.
    [[nodiscard]] bool is_implied(const Rule& rule, bool needs_cliques) const {
        if (!reads_edges(rule)) return false;
        Cells excluded = are_twins(rule) ? true_at[0] ^ true_at[1] : 0;
        for_each_wedge(rule, [&](const Wedge& wedge) {
            if (wedge.is_closed || (needs_cliques && !has_third(wedge))) excluded |= wedge.open;
        });
        return (rule.scored & ~excluded) == 0;
    }

    [[nodiscard]] Nodes edges() const {
        Nodes nodes;
        std::vector<int> number(all_.members, -1);
        int count = 0;
        for (int node = 0; node < all_.size(); ++node) {
            if (is_edge_[node] == 0) continue;
            nodes.variables.push_back(all_.nodes.variables[node]);
            for (const std::int64_t each : all_.meanings(node)) nodes.meanings.push_back(each);
            for (const int end : all_.ends(node)) {
                if (number[end] < 0) number[end] = count++;
                nodes.places.push_back(number[end]);
            }
        }
        return nodes;
    }

    Factors* factors_;
    const Domains* domains_;
    Watch* watch_;
    Clusters all_;                       // over all that was proposed
    std::vector<int> node_of_;           // for each variable that could be an edge, and else -1
    std::vector<std::uint8_t> is_edge_;  // of the constraint, for each node
    std::vector<int> leader_;            // for each pair, its first such node or -1
    std::vector<std::vector<int>> neighbours_;  // of each member by such pairs, ascending
    std::int64_t wedges_ = 0;
    std::int64_t covered_ = 0;  // the wedges that a table forbids
    std::int64_t closed_ = 0;   // those of them that lie in a triangle
};

}  // namespace

void replace_transitive_rules(Factors& factors, const Nodes& entries, const Domains& domains,
                              Watch& watch) {
    if (!entries.variables.empty()) Recogniser(factors, entries, domains, watch).run();
}

}  // namespace ccm
