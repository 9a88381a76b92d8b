#include "interpreter/pairs.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/costs.hpp"
#include "constraints/clusters.hpp"
#include "constraints/transitivity.hpp"

namespace ccm {
namespace {

// Numbers the members in the order of their first mention. They need not compare with each other.
class Members {
  public:
    int number(std::span<const Value> graph, Value end) {
        std::uint64_t hash = hash_of(end);
        for (const Value each : graph) hash = hash_of(each, hash);
        const int known = index_.find(hash, [&](int k) {
            const auto own = std::span(values_).subspan(first_[k], first_[k + 1] - first_[k]);
            return same(own[0], end) && std::ranges::equal(own.subspan(1), graph, same);
        });
        if (known >= 0) return known;
        values_.push_back(end);
        values_.insert(values_.end(), graph.begin(), graph.end());
        first_.push_back(values_.size());
        return index_.insert(hash);
    }

    [[nodiscard]] int size() const { return static_cast<int>(first_.size()) - 1; }
    [[nodiscard]] Value operator[](int member) const { return values_[first_[member]]; }

  private:
    HashIndex index_;
    std::vector<Value> values_;
    std::vector<std::size_t> first_{0};
};

// An entry's ends are its last two indices or components, and any earlier ones say which graph it
// is in. There are no nodes unless the array has such indices, and values that are 0 or 1.
Nodes pair_nodes(int array, Members& members, Grounder& grounder) {
    Evaluator& evaluator = grounder.evaluator();
    const Instance& instance = evaluator.instance();
    const std::vector<int>& axes = instance.item(instance.item(array).index).axes;
    const Datum& index = instance[instance.item(array).index];
    const Set& values = instance.set(instance.item(array).values);
    for (std::int64_t k = 0; k < values.size(); ++k) {
        if (!values[k].is_whole() || values[k].bits < 0 || values[k].bits > 1) return {};
    }
    Nodes nodes;
    std::vector<Value> parts;
    for (std::size_t slot = 0; slot < index.slots; ++slot) {
        if (!index.keeps(slot)) continue;
        evaluator.watch().spend(2 * costs::grounding);
        parts.resize(axes.size());
        std::int64_t rest = index.place_of(slot);
        for (std::size_t k = axes.size(); k-- > 0;) {
            const Set& axis = instance.set(axes[k]);
            parts[k] = axis[rest % axis.size()];
            rest /= axis.size();
        }
        if (parts.size() == 1 && parts[0].kind == Kind::tuple) {
            const auto components = evaluator.host().tuples.components(parts[0]);
            parts.resize(components.size());
            for (std::size_t k = 0; k < parts.size(); ++k) parts[k] = components[k];
        }
        if (parts.size() < 2) return {};
        const auto graph = std::span(parts).first(parts.size() - 2);
        for (const Value end : std::span(parts).last(2)) {
            nodes.places.push_back(members.number(graph, end));
        }
        const int variable = instance.variable(array, static_cast<std::int64_t>(slot));
        nodes.variables.push_back(variable);
        for (int option = 0; option < grounder.domains().size[variable]; ++option) {
            nodes.meanings.push_back(values[grounder.position(variable, option)].bits);
        }
    }
    return nodes;
}

// `transitivity/rewriting.py` knows this reason, and tries again with the rules as written.
[[noreturn]] void unforeseen() {
    throw Declined(
        "the members or pairs are not of a kind for which the rules were found transitive");
}

// Each member's place in their order. It checks the sets that the rules could run over too.
std::vector<int> ranks(const Members& members, const GlobalStatement& global,
                       Evaluator& evaluator) {
    const Instance& instance = evaluator.instance();
    std::vector<int> sets = instance.item(instance.item(global.variable).index).axes;
    if (sets.size() == 1) sets = instance.item(sets[0]).axes;
    bool are_integers = true;
    bool are_strings = global.reading->takes_strings;
    for (const int set : sets) {
        are_integers = are_integers && instance.set(set).has_only_integers();
        are_strings = are_strings && instance.set(set).has_only_strings();
    }
    std::vector<int> order;
    for (int member = 0; member < members.size(); ++member) {
        are_integers = are_integers && members[member].kind == Kind::integer;
        are_strings = are_strings && members[member].is_string();
        order.push_back(member);
    }
    if (!are_integers && !are_strings) unforeseen();
    std::ranges::sort(order, [&](int a, int b) {
        if (are_integers) return members[a].bits < members[b].bits;
        return !evaluator.call(Host::precedes, std::array{members[b], members[a]}).truth();
    });
    std::vector<int> rank(order.size());
    for (int place = 0; const int member : order) rank[member] = place++;
    return rank;
}

}  // namespace

std::unique_ptr<Factor> ground_clusters(const GlobalStatement& global, Grounder& grounder) {
    const Instance& instance = grounder.evaluator().instance();
    const Domains& domains = grounder.domains();
    Members members;
    Nodes all = pair_nodes(global.variable, members, grounder);
    const std::size_t entries = instance[instance.item(global.variable).index].entries;
    if (all.variables.size() != entries) faulty();
    if (!global.reading) return std::make_unique<Clusters>(std::move(all), domains);
    const std::vector<int> rank = ranks(members, global, grounder.evaluator());
    Nodes covered;
    const std::int64_t* ends = all.places.data();
    const std::int64_t* meanings = all.meanings.data();
    for (const int variable : all.variables) {
        const char order = ends[0] == ends[1] ? '=' : rank[ends[0]] < rank[ends[1]] ? '<' : '>';
        if (global.reading->orders.find(order) != std::string::npos) {
            covered.variables.push_back(variable);
            covered.places.insert(covered.places.end(), ends, ends + 2);
            covered.meanings.insert(covered.meanings.end(), meanings,
                                    meanings + domains.size[variable]);
        } else if (global.reading->needs_cliques) {
            unforeseen();
        }
        ends += 2;
        meanings += domains.size[variable];
    }
    auto made =
        std::make_unique<Clusters>(std::move(covered), domains, global.reading->needs_cliques);
    if (made->needs_cliques && made->pairs.size() != entries) unforeseen();
    return made;
}

void recognise_transitivity(Factors& factors, Grounder& grounder) {
    const Instance& instance = grounder.evaluator().instance();
    for (int number = 0; const Item& item : instance.program->items) {
        const int array = number++;
        if (item.kind != ItemKind::variable || instance.set(item.values).size() != 2) continue;
        const int first = instance.first_variable(array);
        const int end = first + static_cast<int>(instance[item.index].entries);
        const auto may_be_triangle = [&](const Table& table) {
            if (!table.is_rule || table.scope.arity != 3) return false;
            // Transitivity allows all three links and none, unlike the counts of a matching.
            const std::size_t last = table.scope.cells(grounder.domains()) - 1;
            return table.scope[0] >= first && table.scope[2] < end &&
                   std::min(table.scores[0], table.scores[last]) > -infinity;
        };
        if (std::ranges::none_of(factors.tables, may_be_triangle)) continue;
        Members members;
        replace_transitive_rules(factors, pair_nodes(array, members, grounder), grounder.domains(),
                                 grounder.evaluator().watch());
    }
}

}  // namespace ccm
