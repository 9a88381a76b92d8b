#include "graph/canonical.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/costs.hpp"

namespace ccm {
namespace {

void drop(std::vector<Table>& tables, std::span<const std::uint8_t> is_dropped) {
    std::size_t kept = 0;
    for (std::size_t k = 0; k < tables.size(); ++k) {
        if (k >= is_dropped.size() || is_dropped[k] == 0) tables[kept++] = tables[k];
    }
    tables.resize(kept);
}

// Gives true if smaller tables have taken its place.
bool take_apart(const Table& table, const Reading& reading, WeightPool& pool,
                LiteralFactors& made) {
    const Scope scope = table.scope;
    if (reading.cardinality) {
        const auto& [literals, low, high] = *reading.cardinality;
        const auto size = std::ranges::count_if(literals, [](int each) { return each >= 0; });
        if (high == 0 || low == size) {
            for (int axis = 0; axis < scope.arity; ++axis) {
                const int literal = literals[axis];
                if (literal < 0) continue;
                made.forbid({scope[axis], high == 0 ? literal : pool.complement(literal)});
            }
            return true;
        }
        if (size == scope.arity) return false;
    }
    if (scope.arity == 2) return false;
    for (const auto& [axes, literals] : reading.exclusions) {
        made.exclude({scope[axes[0]], literals[0]}, {scope[axes[1]], literals[1]});
    }
    return !reading.exclusions.empty();
}

// Finds the rules between a and c that follow from those between a and b and between b and c.
class Implied {
  public:
    Implied(std::span<const Table> tables, std::span<const int> binary, const Domains& domains)
        : tables_(tables), domains_(&domains) {
        links_.assign(domains.size.size(), [&](const auto& add) {
            for (const int number : binary) {
                add(tables[number].scope[0], {tables[number].scope[1], number});
                add(tables[number].scope[1], {tables[number].scope[0], number});
            }
        });
        for (int variable = 0; variable < links_.size(); ++variable) {
            std::sort(links_[variable].begin(), links_[variable].end());
        }
    }

    // Only by tables that are not dropped, so that no two are dropped for each other.
    bool is_implied(int number, std::span<const std::uint8_t> is_dropped, Watch& watch) {
        int a = tables_[number].scope[0];
        int c = tables_[number].scope[1];
        if (links_[a].size() > links_[c].size()) std::swap(a, c);
        for (const auto& [b, first] : links_[a]) {
            watch.spend(costs::entry);
            if (is_dropped[first] != 0) continue;
            const auto second = std::ranges::lower_bound(links_[c], std::pair(b, 0));
            if (second == links_[c].end() || second->first != b) continue;
            if (is_dropped[second->second] != 0) continue;
            if (follows(view(first, a), view(second->second, b), view(number, a), watch))
                return true;
        }
        return false;
    }

  private:
    // A table with one of its variables along the rows.
    struct View {
        const double* scores;
        int height;
        int width;
        bool is_transposed;

        [[nodiscard]] bool allows(std::size_t row, std::size_t column) const {
            return scores[is_transposed ? column * height + row : row * width + column] == 0;
        }
        friend auto operator<=>(const View&, const View&) = default;
    };

    [[nodiscard]] View view(int number, int variable) const {
        const Scope& scope = tables_[number].scope;
        const bool is_transposed = scope[0] != variable;
        return {tables_[number].scores, domains_->size[variable],
                domains_->size[scope[is_transposed ? 0 : 1]], is_transposed};
    }

    bool follows(View ab, View bc, View ac, Watch& watch) {
        const auto [known, is_new] = known_.try_emplace({ab, bc, ac}, false);
        const double work = costs::cell * ab.height * ab.width * bc.width;
        if (!is_new || work > costs::implied_rules) return known->second;
        for (int a = 0; a < ac.height; ++a) {
            watch.spend(work / ac.height);
            for (int c = 0; c < ac.width; ++c) {
                for (int b = 0; b < ab.width && !ac.allows(a, c); ++b) {
                    if (ab.allows(a, b) && bc.allows(b, c)) return false;
                }
            }
        }
        return known->second = true;
    }

    std::span<const Table> tables_;
    const Domains* domains_;
    Lists<std::pair<int, int>> links_;  // for each variable: another, and their table
    std::map<std::tuple<View, View, View>, bool> known_;
};

// The pairs that lie furthest apart go first, which leaves the chain of an order.
void drop_implied(Factors& factors, const Domains& domains, HardTables& hard, Watch& watch) {
    std::vector<Table>& tables = factors.tables;
    std::vector<int> binary;
    for (int number = 0; const Table& table : tables) {
        if (table.scope.arity == 2 && hard.read(table, domains, watch).is_hard) {
            binary.push_back(number);
        }
        ++number;
    }
    if (binary.size() < 3) return;
    Implied implied(tables, binary, domains);
    const auto rank = [&](int number) {
        return std::pair(-std::abs(tables[number].scope[0] - tables[number].scope[1]), number);
    };
    std::sort(binary.begin(), binary.end(), [&](int a, int b) { return rank(a) < rank(b); });
    const double limit =
        watch.spent() + costs::implied_rules + costs::merging * static_cast<double>(binary.size());
    std::vector<std::uint8_t> is_dropped(tables.size(), 0);
    for (const int number : binary) {
        if (watch.spent() > limit) break;
        is_dropped[number] = implied.is_implied(number, is_dropped, watch) ? 1 : 0;
    }
    drop(tables, is_dropped);
}

}  // namespace

void canonicalise(Factors& factors, const Domains& domains, Coordinates coordinates,
                  HardTables& tables, Watch& watch) {
    tables.clear();
    LiteralFactors made(factors, domains, tables.pool);
    Exclusions exclusions;
    std::vector<std::uint8_t> is_dropped;
    bool has_rules = false;
    // The parts of a table are added at the end, and are met in their turn.
    for (std::size_t number = 0; number < factors.tables.size(); ++number) {
        watch.spend(costs::entry);
        Table& table = factors.tables[number];
        const Reading& reading = tables.read(table, domains, watch);
        is_dropped.push_back(0);
        if (!reading.is_hard) continue;
        has_rules = table.is_rule = true;
        const Scope scope = table.scope;
        is_dropped[number] = take_apart(table, reading, tables.pool, made) ? 1 : 0;
        if (is_dropped[number] != 0 || scope.arity != 2) continue;
        for (const auto& [_, literals] : reading.exclusions) {
            exclusions.add(static_cast<int>(number), {scope[0], literals[0]},
                           {scope[1], literals[1]});
        }
    }
    if (!has_rules) return;
    exclusions.merge(made, coordinates, is_dropped, watch);
    drop(factors.tables, is_dropped);
    drop_implied(factors, domains, tables, watch);
}

}  // namespace ccm
