#include "bindings/padded.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace ccm {
namespace {

template <class Float>
void copy_cells(const Float* from, std::size_t length, std::size_t step, double* out) {
    if (step == 1) {
        std::copy_n(from, length, out);
        return;
    }
    for (std::size_t k = 0; k < length; ++k) {
        out[2 * k] = 0;
        out[2 * k + 1] = from[k];
    }
}

template <class Float>
void copy_back(const double* from, std::size_t length, std::size_t step, void* to, std::size_t at) {
    Float* out = static_cast<Float*>(to) + at;
    for (std::size_t k = 0; k < length; ++k) out[k] = static_cast<Float>(from[k * step + step - 1]);
}

// As in PyTorch's own losses.
constexpr std::int64_t unknown = -100;

}  // namespace

PaddedBatch::PaddedBatch(nb::handle rows, const Session& session)
    : session_(&session),
      size_(nb::cast<std::size_t>(rows.attr("size"))),
      mask_of_(session.sources.size(), -1),
      arrays_(session.sources.size()) {
    nb::dict numbers;
    for (const auto [name, mask] : nb::cast<nb::dict>(rows.attr("masks"))) {
        numbers[name] = masks_.size();
        masks_.push_back({nb::cast<Array<bool, 2>>(mask), 0, {}});
        require(masks_.back().array.shape(0) == size_);
    }
    const nb::dict arrays = rows.attr("arrays");
    const nb::dict gradients = rows.attr("gradients");
    for (std::size_t item = 0; item < arrays_.size(); ++item) {
        const nb::object name = session.sources[item].name;
        const ItemKind kind = session.program.items[item].kind;
        if (kind == ItemKind::data_set && numbers.contains(name))
            mask_of_[item] = nb::cast<int>(numbers[name]);
        if (!arrays.contains(name)) continue;
        const nb::object array = arrays[name];
        Padded& padded = arrays_[item].emplace(nb::cast<decltype(Padded::array)>(array, false));
        const nb::object titles = rows.attr("axes")[name];
        require(padded.array.ndim() > 0 &&
                (padded.array.shape(0) == size_ ||
                 (padded.array.shape(0) == 1 && kind != ItemKind::variable)) &&
                padded.array.ndim() <= nb::len(titles) + 1);
        for (std::size_t axis = 1; axis < padded.array.ndim(); ++axis) {
            const nb::object title = titles[axis - 1];
            padded.masks.push_back(numbers.contains(title) ? nb::cast<int>(numbers[title]) : -1);
            require(padded.masks.back() < 0 ||
                    masks_[padded.masks.back()].array.shape(1) == padded.array.shape(axis));
        }
        const nb::dlpack::dtype type = padded.array.dtype();
        if (kind == ItemKind::variable) {
            require(type == nb::dtype<bool>() || type == nb::dtype<std::int64_t>());
            padded.output = nb::cast<nb::ndarray<nb::c_contig>>(array, false).data();
        } else {
            require(type == nb::dtype<float>() || type == nb::dtype<double>());
        }
        if (kind == ItemKind::variable || !gradients.contains(name)) continue;
        const auto gradient =
            nb::cast<nb::ndarray<nb::c_contig, nb::device::cpu>>(gradients[name], false);
        require(gradient.dtype() == type &&
                gradient.size() * padded.array.shape(0) == padded.array.size() * size_);
        padded.output = gradient.data();
        wanted.push_back(static_cast<int>(item));
    }
}

void PaddedBatch::select(std::size_t row) {
    require(row < size_);
    row_ = row;
    for (auto& [array, count, kept] : masks_) {
        const std::span<const bool> own = view(array).subspan(row * array.shape(1), array.shape(1));
        // Masks are mostly true and then false, which the C library finds quickest.
        const std::string_view bytes(reinterpret_cast<const char*>(own.data()), own.size());
        count = std::min(bytes.find('\0'), own.size());
        kept.clear();
        if (bytes.find('\1', count) == std::string_view::npos) continue;
        for (std::size_t position = 0; position < own.size(); ++position) {
            if (own[position]) kept.push_back(position);
        }
        count = kept.size();
    }
}

void PaddedBatch::for_each_run(const Padded& padded, std::span<const int> sets,
                               const Instance& instance, std::size_t row, bool has_room, Run run) {
    if (sets.size() != padded.masks.size()) faulty();
    axes_.resize(sets.size());
    std::size_t stride = 1;
    std::size_t length = 1;
    for (std::size_t k = sets.size(); k-- > 0;) {
        const auto size = static_cast<std::size_t>(instance.set(sets[k]).size());
        const std::size_t width = padded.array.shape(k + 1);
        const Mask* mask = padded.masks[k] < 0 ? nullptr : &masks_[padded.masks[k]];
        const std::size_t wanted = mask != nullptr ? mask->count : width;
        if (size > wanted || (size < wanted && (mask != nullptr || !has_room))) faulty();
        const bool has_gaps = mask != nullptr && !mask->kept.empty();
        axes_[k] = {size, stride, has_gaps ? mask->kept.data() : nullptr};
        // The last axes make one run, up to and with the first that is cut short.
        if (k + 1 == axes_.size() && length == stride && !has_gaps) {
            length *= size;
            axes_.pop_back();
        }
        stride *= width;
    }
    if (length > 0) for_each_run(0, row * stride, length, run);
}

void PaddedBatch::for_each_run(std::size_t axis, std::size_t offset, std::size_t length,
                               Run run) const {
    if (axis == axes_.size()) return run(offset, length);
    const auto& [size, stride, kept] = axes_[axis];
    for (std::size_t k = 0; k < size; ++k) {
        for_each_run(axis + 1, offset + (kept != nullptr ? kept[k] : k) * stride, length, run);
    }
}

void PaddedBatch::gather(int item, std::span<const int> sets, const Instance& instance,
                         std::size_t step, std::vector<double>& cells) {
    const Padded& padded = array_of(item);
    std::size_t end = 0;
    const std::size_t row = padded.array.shape(0) == 1 ? 0 : row_;
    for_each_run(padded, sets, instance, row, false, [&](std::size_t offset, std::size_t length) {
        const void* data = padded.array.data();
        cells.resize(std::max(cells.size(), end + step * length));
        if (padded.array.itemsize() == sizeof(float)) {
            copy_cells(static_cast<const float*>(data) + offset, length, step, &cells[end]);
        } else {
            copy_cells(static_cast<const double*>(data) + offset, length, step, &cells[end]);
        }
        end += step * length;
    });
    const Datum& index = instance[instance.item(item).index];
    const std::size_t width = end == 0 ? 0 : end / static_cast<std::size_t>(index.places);
    for (std::size_t slot = 0; index.is_sparse && slot < index.slots; ++slot) {
        const std::size_t from = static_cast<std::size_t>(index.place_of(slot)) * width;
        for (std::size_t k = 0; k < width; ++k) cells[slot * width + k] = cells[from + k];
    }
    cells.resize(index.slots * width);
}

void PaddedBatch::read_input(int item, const Instance& instance, Datum& datum) {
    const Item& input = instance.item(item);
    gather(item, instance.item(input.index).axes, instance, 1, numbers_);
    datum.values.assign(numbers_.size(), {});
    for (std::size_t slot = 0; slot < numbers_.size(); ++slot) {
        const double number = numbers_[slot];
        if (!instance[input.index].keeps(slot)) continue;
        const bool is_whole = std::abs(number) < 0x1p53 && number == std::trunc(number);
        Value& value = datum.values[slot];
        if (input.type == Type::real && !std::isnan(number)) {
            value = Value::real(number);
        } else if (input.type == Type::boolean && (number == 0 || number == 1)) {
            value = Value::boolean(number == 1);
        } else if (is_whole && (input.type == Type::integer || input.type == Type::member)) {
            value = Value::integer(static_cast<std::int64_t>(number));
        } else {
            faulty();
        }
        if (input.values >= 0 && instance.set(input.values).position(value) < 0) faulty();
    }
}

bool PaddedBatch::read(int item, const Instance& instance, Datum& datum) {
    if (mask_of_[item] >= 0) {
        datum.set.assign_range(0, static_cast<std::int64_t>(masks_[mask_of_[item]].count));
        datum.is_keyed = false;
        return true;
    }
    if (!arrays_[item]) return false;
    const Item& table = instance.item(item);
    if (table.kind == ItemKind::input) {
        read_input(item, instance, datum);
        return true;
    }
    if (table.kind != ItemKind::scores) faulty();
    const auto [sets, step] = layout(item, instance);
    gather(item, sets, instance, step, datum.scores);
    return true;
}

// A score on one Boolean may leave out its last axis, and then scores `true`.
std::pair<std::span<const int>, std::size_t> PaddedBatch::layout(int item,
                                                                 const Instance& instance) const {
    const Item& own = instance.item(item);
    if (own.kind != ItemKind::scores) return {instance.item(own.index).axes, 1};
    const std::span<const int> sets = session_->sources[item].all_axes;
    const bool is_short = own.type == Type::boolean && instance.set(sets.back()).size() == 2 &&
                          array_of(item).masks.size() + 1 == sets.size();
    return {sets.first(sets.size() - (is_short ? 1 : 0)), is_short ? 2 : 1};
}

void PaddedBatch::read_gold(const Instance& instance, std::vector<int>& gold) {
    gold.assign(instance.ground_template->variables.size(), -1);
    for (int item = 0; item < std::ssize(arrays_); ++item) {
        if (instance.item(item).kind != ItemKind::variable || !arrays_[item]) continue;
        const Padded& padded = array_of(item);
        const Datum& index = instance[instance.item(item).index];
        const std::int64_t options = instance.set(instance.item(item).values).size();
        require(padded.array.itemsize() == sizeof(std::int64_t));
        std::int64_t place = 0;
        const auto run = [&](std::size_t offset, std::size_t length) {
            const auto* first = static_cast<const std::int64_t*>(padded.array.data()) + offset;
            for (const std::int64_t position : std::span(first, length)) {
                const std::int64_t slot = index.slot_at(place++);
                if (slot < 0 || position == unknown) continue;
                if (position < 0 || position >= options) faulty();
                gold[instance.variable(item, slot)] = static_cast<int>(position);
            }
        };
        for_each_run(padded, layout(item, instance).first, instance, row_, false, run);
    }
}

void PaddedBatch::write_gradient(int item, const Instance& instance,
                                 std::span<const double> cells) {
    const Datum& index = instance[instance.item(item).index];
    if (index.is_sparse && index.slots > 0) {
        const std::size_t width = cells.size() / index.slots;
        numbers_.assign(index.places * width, 0.0);
        for (std::size_t slot = 0; slot < index.slots; ++slot) {
            std::copy_n(&cells[slot * width], width, &numbers_[index.place_of(slot) * width]);
        }
        cells = numbers_;
    }
    if (cells.empty()) return;
    const Padded& padded = array_of(item);
    const auto [sets, step] = layout(item, instance);
    const auto copy =
        padded.array.itemsize() == sizeof(float) ? copy_back<float> : copy_back<double>;
    const auto run = [&, step = step](std::size_t offset, std::size_t length) {
        copy(cells.data(), length, step, padded.output, offset);
        cells = cells.subspan(length * step);
    };
    for_each_run(padded, sets, instance, row_, false, run);
}

void PaddedBatch::write(const Instance& instance, std::span<const int> positions) {
    for (int item = 0; item < std::ssize(arrays_); ++item) {
        if (instance.item(item).kind != ItemKind::variable || !arrays_[item]) continue;
        const Datum& index = instance[instance.item(item).index];
        const int* from = positions.data() + instance.first_variable(item);
        if (std::cmp_not_equal(index.entries, index.places)) {
            places_.assign(index.places, -1);
            for (std::size_t slot = 0; slot < index.slots; ++slot) {
                if (index.keeps(slot)) places_[index.place_of(slot)] = *from++;
            }
            from = places_.data();
        }
        const Padded& padded = array_of(item);
        const bool is_boolean = padded.array.itemsize() == 1;
        const auto run = [&](std::size_t offset, std::size_t length) {
            if (is_boolean) {
                std::transform(from, from + length, static_cast<bool*>(padded.output) + offset,
                               [](int position) { return position == 1; });
            } else {
                std::copy_n(from, length, static_cast<std::int64_t*>(padded.output) + offset);
            }
            from += length;
        };
        for_each_run(padded, layout(item, instance).first, instance, row_, true, run);
    }
}

}  // namespace ccm
