#include "bindings/stacked.hpp"

#include <algorithm>

namespace ccm {

StackedBatch::StackedBatch(nb::handle batch, const Session& session)
    : stacks_(session.sources.size()), gold_(nb::cast<nb::list>(batch.attr("gold"))) {
    const auto tables = nb::cast<nb::dict>(batch.attr("tables"));
    for (int item = 0; item < std::ssize(stacks_); ++item) {
        const nb::object name = session.sources[item].name;
        if (!tables.contains(name)) continue;
        const nb::object pair = tables[name];
        stacks_[item].emplace(nb::cast<WritableArray<double, 2>>(pair[0], false),
                              nb::cast<Integers>(pair[1]));
        wanted.push_back(item);
    }
}

std::span<double> StackedBatch::cells_of(const Stack& stack) const {
    require(row_ + 1 < stack.starts.size());
    const std::int64_t first = stack.starts(row_);
    const std::int64_t end = stack.starts(row_ + 1);
    require(0 <= first && first <= end && std::cmp_less_equal(end, stack.rows.shape(0)));
    return view(stack.rows)
        .subspan(first * stack.rows.shape(1), (end - first) * stack.rows.shape(1));
}

bool StackedBatch::read(int item, const Instance& instance, Datum& datum) {
    const std::optional<Stack>& stack = stacks_[item];
    if (!stack) return false;
    const Item& table = instance.item(item);
    const Datum& index = instance[table.index];
    const std::span<const double> cells = cells_of(*stack);
    std::size_t width = 1;
    for (const int axis : table.axes) width *= instance.set(axis).size();
    if (cells.size() != index.entries * width) faulty();
    if (table.kind == ItemKind::input && index.slots == 1 && cells.size() == 1) {
        datum.values.assign(1, Value::real(cells[0]));
        return true;
    }
    if (table.kind != ItemKind::scores) faulty();
    datum.scores.resize(index.slots * width);
    const double* from = cells.data();
    for (std::size_t slot = 0; slot < index.slots; ++slot) {
        if (!index.keeps(slot)) continue;
        std::copy_n(from, width, datum.scores.data() + slot * width);
        from += width;
    }
    return true;
}

void StackedBatch::read_gold(const Instance& /*instance*/, std::vector<int>& gold) {
    require(row_ < gold_.size());
    const auto own = nb::cast<Array<int>>(gold_[row_]);
    gold.assign(own.data(), own.data() + own.size());
}

void StackedBatch::write_gradient(int item, const Instance& instance,
                                  std::span<const double> cells) {
    const std::optional<Stack>& stack = stacks_[item];
    const Datum& index = instance[instance.item(item).index];
    if (!stack || index.slots == 0) return;
    const std::size_t width = cells.size() / index.slots;
    double* out = cells_of(*stack).data();
    for (std::size_t slot = 0; slot < index.slots; ++slot) {
        if (index.keeps(slot)) out = std::copy_n(cells.data() + slot * width, width, out);
    }
}

}  // namespace ccm
