#include "interpreter/pairs.hpp"

#include <algorithm>
#include <array>

#include "base/costs.hpp"
#include "constraints/transitivity.hpp"

namespace ccm {
namespace {

// Visits the slot and the indices of each entry that the loop binds, or of all if it is empty.
void for_each_entry(int array, const Loop& loop, Evaluator& evaluator,
                    Callback<bool(std::int64_t, std::span<const Value>)> visit) {
    const Instance& instance = evaluator.instance();
    const std::vector<int>& axes = instance.item(instance.item(array).index).axes;
    const Datum& index = instance[instance.item(array).index];
    std::vector<Value> indices(axes.size());
    if (!loop.empty()) {
        evaluator.start_statement();
        evaluator.for_each(loop, [&] {
            for (std::size_t k = 0; k < axes.size(); ++k)
                indices[k] = evaluator.bound(loop[k].slot);
            return visit(evaluator.current_slot(array, loop), indices);
        });
        return;
    }
    for (std::size_t slot = 0; slot < index.slots; ++slot) {
        if (!index.keeps(slot)) continue;
        evaluator.watch().spend(costs::grounding);
        std::int64_t rest = index.place_of(slot);
        for (std::size_t k = axes.size(); k-- > 0;) {
            const Set& members = instance.set(axes[k]);
            indices[k] = members[rest % members.size()];
            rest /= members.size();
        }
        if (!visit(static_cast<std::int64_t>(slot), indices)) return;
    }
}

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

  private:
    HashIndex index_;
    std::vector<Value> values_;
    std::vector<std::size_t> first_{0};
};

// An entry's ends are its last two indices or components, and any earlier ones say which graph it
// is in. There are no nodes unless the array has such indices, and values that are 0 or 1.
Nodes pair_nodes(int array, const Loop& loop, Grounder& grounder) {
    Evaluator& evaluator = grounder.evaluator();
    const Instance& instance = evaluator.instance();
    const Set& values = instance.set(instance.item(array).values);
    if (values.size() > 2) return {};
    std::array<std::int64_t, 2> meanings{};
    for (std::int64_t k = 0; k < values.size(); ++k) {
        const Value value = values[k];
        if (!value.is_whole() || value.bits < 0 || value.bits > 1) return {};
        meanings[k] = value.bits;
    }
    Nodes nodes;
    Members members;
    std::vector<Value> parts;
    bool has_pairs = true;
    for_each_entry(array, loop, evaluator, [&](std::int64_t slot, auto indices) {
        parts.assign(indices.begin(), indices.end());
        if (parts.size() == 1 && parts[0].kind == Kind::tuple) {
            const auto components = evaluator.host().tuples.components(parts[0]);
            parts.resize(components.size());
            for (std::size_t k = 0; k < parts.size(); ++k) parts[k] = components[k];
        }
        if (parts.size() < 2) return has_pairs = false;
        const auto graph = std::span(parts).first(parts.size() - 2);
        for (const Value end : std::span(parts).last(2)) {
            nodes.places.push_back(members.number(graph, end));
        }
        const int variable = instance.variable(array, slot);
        nodes.variables.push_back(variable);
        for (int option = 0; option < grounder.domains().size[variable]; ++option) {
            nodes.meanings.push_back(meanings[grounder.position(variable, option)]);
        }
        return true;
    });
    return has_pairs ? nodes : Nodes{};
}

}  // namespace

Nodes linked_nodes(const GlobalStatement& global, Grounder& grounder) {
    const Instance& instance = grounder.evaluator().instance();
    const int index = instance.item(global.variable).index;
    if (const Set& members = instance.set(instance.item(index).axes.at(0));
        global.ordered && !members.has_only_integers() &&
        (*global.ordered == Type::integer || !members.has_only_strings())) {
        throw Declined("a transitive rule is over members that are not all integers or strings");
    }
    Nodes nodes = pair_nodes(global.variable, global.loop, grounder);
    if (global.loop.empty() && nodes.variables.size() != instance[index].entries) faulty();
    return nodes;
}

void recognise_transitivity(Factors& factors, Grounder& grounder) {
    const Instance& instance = grounder.evaluator().instance();
    for (int number = 0; const Item& item : instance.program->items) {
        const int array = number++;
        if (item.kind != ItemKind::variable || instance.set(item.values).size() != 2) continue;
        const int first = instance.first_variable(array);
        const int end = first + static_cast<int>(instance[item.index].entries);
        const auto may_be_triangle = [&](const Table& table) {
            return table.is_rule && table.scope.arity == 3 && table.scope[0] >= first &&
                   table.scope[2] < end;
        };
        if (std::ranges::none_of(factors.tables, may_be_triangle)) continue;
        replace_transitive_rules(factors, pair_nodes(array, {}, grounder), grounder.domains(),
                                 grounder.evaluator().watch());
    }
}

}  // namespace ccm
