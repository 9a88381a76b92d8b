// The whole numbers that go with each variable: its indices, their tuples' parts, and the inputs
// over one of its axes. Two of them may be the ends of a span.
#pragma once

#include <cstdint>
#include <span>

#include "base/lists.hpp"
#include "interpreter/evaluator.hpp"

namespace ccm {

inline Lists<std::int64_t> coordinates_of_variables(const Evaluator& evaluator) {
    const Instance& instance = evaluator.instance();
    const std::vector<Item>& items = instance.program->items;
    Lists<std::int64_t> numbers;
    // Anything else is a 0, so that the variables of one array stay in step.
    const auto add = [&](Value value) { numbers.add(value.is_whole() ? value.bits : 0); };
    const auto add_member = [&](int axis, std::int64_t position) {
        const Value member = instance.set(axis)[position];
        if (member.kind != Kind::tuple) add(member);
        if (member.kind == Kind::tuple) {
            const TupleView parts = evaluator.host().tuples.components(member);
            for (std::size_t k = 0; k < parts.size(); ++k) add(parts[k]);
        }
        for (std::size_t number = 0; const Item& item : items) {
            const Datum& input = *instance.data[number++];
            if (item.kind != ItemKind::input || item.type != Type::integer || !input.is_loaded)
                continue;
            const std::vector<int>& axes = items[item.index].axes;
            if (axes.size() == 1 && axes[0] == axis) add(input.values[position]);
        }
    };
    for (const Item& array : items) {
        if (array.kind != ItemKind::variable) continue;
        const Datum& index = instance[array.index];
        const std::vector<int>& axes = items[array.index].axes;
        for (std::size_t slot = 0; slot < index.slots; ++slot) {
            if (!index.keeps(slot)) continue;
            std::int64_t rest = index.place_of(slot);
            for (std::size_t k = axes.size(); k-- > 0;) {
                add_member(axes[k], rest % instance.set(axes[k]).size());
                rest /= instance.set(axes[k]).size();
            }
            numbers.close();
        }
    }
    return numbers;
}

}  // namespace ccm
