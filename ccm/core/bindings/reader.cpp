#include "bindings/reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "base/costs.hpp"
#include "bindings/buffer.hpp"

namespace ccm {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

constexpr std::int64_t large_set = 100000;

bool is_sequence(nb::handle object) {
    return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr());
}

// NaN is refused here, since from now on it stands for a missing entry.
double score_of(nb::handle entry, const Session& session) {
    double score = 0;
    if (PyFloat_Check(entry.ptr())) {
        score = PyFloat_AS_DOUBLE(entry.ptr());
    } else if (PyLong_CheckExact(entry.ptr())) {
        score = PyLong_AsDouble(entry.ptr());
        if (PyErr_Occurred() != nullptr) {
            PyErr_Clear();
            faulty();
        }
    } else {
        // NumPy's scalars are numbers as they stand, but its arrays and tensors need opening.
        const nb::handle as_float(reinterpret_cast<PyObject*>(&PyFloat_Type));
        const bool is_plain = PyUnicode_CheckExact(entry.ptr()) || session.is_real_scalar(entry);
        score = PyFloat_AsDouble(
            Session::attempt(as_float, is_plain ? nb::borrow(entry) : session.opened(entry)).ptr());
    }
    return std::isnan(score) ? infinity : score;
}

// Of a string that is a small integer as JSON writes it.
std::optional<std::int64_t> spelt_integer(nb::handle key) {
    if (!PyUnicode_CheckExact(key.ptr()) || !PyUnicode_IS_ASCII(key.ptr())) return std::nullopt;
    const auto* text = static_cast<const char*>(PyUnicode_DATA(key.ptr()));
    const char* end = text + PyUnicode_GET_LENGTH(key.ptr());
    std::uint32_t number = 0;
    const auto [rest, error] = std::from_chars(text, end, number);
    if (error != std::errc() || rest != end || (*text == '0' && end > text + 1))
        return std::nullopt;
    return number;
}

bool has_type(Value value, Type type) {
    switch (type) {
        case Type::boolean:
            return value.kind == Kind::boolean;
        case Type::integer:
            return value.kind == Kind::integer;
        case Type::real:
            return value.kind == Kind::real;
        case Type::string:
            return value.is_string();
        default:
            return true;
    }
}

}  // namespace

nb::object Reader::find(nb::handle name) const {
    for (const nb::handle dict : dicts_) {
        if (!dict.is_valid()) continue;
        if (PyObject* found = PyDict_GetItem(dict.ptr(), name.ptr())) return nb::borrow(found);
    }
    return nb::none();
}

void Reader::read(int item, Value fallback, Datum& datum) {
    switch (instance_->item(item).kind) {
        case ItemKind::data_set:
            return read_set(item, datum);
        case ItemKind::input:
            return read_input(item, fallback, datum);
        case ItemKind::scores:
            return read_scores(item, fallback, datum);
        default:
            return read_predictions(item, fallback.kind != Kind::missing, datum);
    }
}

// JSON spells every key as a string.
std::int64_t Reader::position_of_key(nb::handle key, const Set& members) {
    const std::optional<std::int64_t> spelt =
        members.has_only_integers() ? spelt_integer(key) : std::nullopt;
    const Value value = spelt ? Value::integer(*spelt) : session_->to_value(key);
    std::int64_t position = members.position(value);
    if (position < 0 && value.is_string()) {
        const nb::object plain = Session::attempt(session_->unspelt, key);
        position = members.position(session_->to_value(plain));
        if (position >= 0 && members[position].kind != session_->to_value(plain).kind) faulty();
    }
    if (position < 0) faulty();
    return position;
}

void Reader::walk(nb::handle table, std::span<const int> axes, std::size_t place, Leaf leaf,
                  Block block) {
    watch_->spend(costs::entry);
    if (table.is_none() || block(table, axes, place)) return;
    if (axes.empty()) return leaf(table, place);
    const Datum& axis = (*instance_)[axes[0]];
    const auto size = static_cast<std::size_t>(axis.set.size());
    if (is_sequence(table)) {
        if (axis.is_keyed && size > 0) faulty();
        // Reading a part may run Python code that changes the list, so each step looks anew.
        for (std::size_t k = 0; k <= size; ++k) {
            if (static_cast<std::size_t>(PySequence_Fast_GET_SIZE(table.ptr())) != size) faulty();
            if (k == size) break;
            const nb::object part = nb::borrow(PySequence_Fast_GET_ITEM(table.ptr(), k));
            walk(part, axes.subspan(1), place * size + k, leaf, block);
        }
    } else if (PyDict_CheckExact(table.ptr())) {
        std::vector<std::size_t> seen;
        for (const auto [key, part] : nb::steal<nb::dict>(PyDict_Copy(table.ptr()))) {
            seen.push_back(static_cast<std::size_t>(position_of_key(key, axis.set)));
            walk(part, axes.subspan(1), place * size + seen.back(), leaf, block);
        }
        // Two keys may spell one member.
        std::ranges::sort(seen);
        if (std::ranges::adjacent_find(seen) != seen.end()) faulty();
    } else {
        const nb::object plain = session_->opened(table);
        if (!PyList_CheckExact(plain.ptr()) && !PyDict_CheckExact(plain.ptr())) faulty();
        walk(plain, axes, place, leaf, block);
    }
}

// Only the entries that the array's index keeps.
void Reader::walk(nb::handle table, int array, Leaf leaf) {
    const int index = instance_->item(array).index;
    const Datum& layout = (*instance_)[index];
    walk(
        table, instance_->item(index).axes, 0,
        [&](nb::handle entry, std::size_t place) {
            const std::int64_t slot = layout.slot_at(static_cast<std::int64_t>(place));
            if (slot >= 0) leaf(entry, slot);
        },
        [](nb::handle, std::span<const int>, std::size_t) { return false; });
}

void Reader::take_members(nb::handle members, bool are_tuples, Set& set) {
    if (PyLong_CheckExact(members.ptr()) && !are_tuples) {
        const Value count = session_->to_value(members);
        if (count.bits < 0 || count.number() > instance_->program->most_cells) faulty();
        return set.assign_range(0, count.bits);
    }
    if (!is_sequence(members)) faulty();
    set.clear(PySequence_Fast_GET_SIZE(members.ptr()));
    for (const nb::handle member : nb::tuple(members)) {
        const Value value = session_->to_value(member);
        const bool is_plain = value.is_string() || value.kind == Kind::integer;
        if ((are_tuples ? value.kind != Kind::tuple : !is_plain) || !set.insert(value)) faulty();
    }
}

// The usual ways to read a set off an array: the length of a list, or a NumPy array's shape.
bool Reader::read_off(int item, Datum& datum) {
    for (const auto& [name, depth] : session_->sources[item].arrays) {
        nb::object table = find(name);
        if (table.is_none()) continue;
        for (int reached = 0; reached <= depth; ++reached) {
            if (session_->is_array(table)) {
                const ArrayBuffer buffer(table);
                const std::span<const Py_ssize_t> shape = buffer.shape();
                const auto axis = static_cast<std::size_t>(depth - reached);
                if (axis >= shape.size() || std::count(shape.data(), &shape[axis], 0) > 0)
                    return false;
                datum.set.assign_range(0, shape[axis]);
                return true;
            }
            if (!PyList_CheckExact(table.ptr())) return false;
            const Py_ssize_t length = PyList_GET_SIZE(table.ptr());
            datum.set.assign_range(0, length);
            if (reached == depth) return true;
            if (length == 0) return false;
            table = nb::borrow(PyList_GET_ITEM(table.ptr(), 0));
        }
    }
    return false;
}

void Reader::read_set(int item, Datum& datum) {
    const Source& source = session_->sources[item];
    const bool are_tuples = !instance_->item(item).axes.empty();
    nb::object given = find(source.name);
    datum.is_keyed = false;
    if (given.is_none()) {
        if (read_off(item, datum)) return;
        nb::dict arrays;
        for (const auto& [name, depth] : source.arrays) arrays[name] = find(name);
        given = Session::attempt(source.convert, arrays);
        // With no array to read it off, this is the set's default, which has an order.
        datum.is_keyed = !PyLong_CheckExact(given.ptr()) && !source.arrays.empty();
    } else if (!PyLong_CheckExact(given.ptr()) && !is_sequence(given)) {
        given = session_->opened(given);
    }
    take_members(given, are_tuples, datum.set);
    // A table that is short of a large set is refused before anything of that size is made.
    if (datum.set.size() < large_set) return;
    for (const Score& score : instance_->program->scores) {
        const Source& table = session_->sources[score.table];
        if (table.all_axes.empty() || table.all_axes[0] != item) continue;
        const nb::object rows = find(table.name);
        const bool is_listed =
            is_sequence(rows) || (session_->is_array(rows) && !ArrayBuffer(rows).shape().empty());
        if (is_listed && static_cast<std::int64_t>(nb::len(rows)) != datum.set.size()) faulty();
    }
}

Value Reader::read_entry(int array, nb::handle entry) {
    const Item& item = instance_->item(array);
    Value value = session_->to_value(entry);
    if (item.type == Type::real && value.is_whole()) value = Value::real(value.number());
    if (!has_type(value, item.type)) {
        value = session_->to_value(Session::attempt(session_->sources[array].convert, entry));
    }
    if (item.values >= 0 && instance_->set(item.values).position(value) < 0) faulty();
    return value;
}

void Reader::read_input(int item, Value fallback, Datum& datum) {
    datum.values.assign((*instance_)[instance_->item(item).index].slots, fallback);
    walk(find(session_->sources[item].name), item,
         [&](nb::handle entry, std::size_t slot) { datum.values[slot] = read_entry(item, entry); });
}

// Gives false unless it is an array with just that shape. Booleans may leave their axis out.
// `index` is that of the first axes if it is sparse, and otherwise -1.
bool Reader::read_buffer(nb::handle array, std::span<const int> axes, double* out, bool is_boolean,
                         int index) {
    const ArrayBuffer buffer(array);
    const std::span<const Py_ssize_t> shape = buffer.shape();
    const bool is_short = is_boolean && shape.size() + 1 == axes.size();
    if (shape.empty() || (shape.size() != axes.size() && !is_short)) return false;
    std::size_t cells = 1;
    for (std::size_t k = 0; k < shape.size(); ++k) {
        const Datum& axis = (*instance_)[axes[k]];
        if (axis.is_keyed || axis.set.size() != shape[k]) return false;
        cells *= static_cast<std::size_t>(shape[k]);
    }
    if (!buffer.holds("d") && !buffer.holds("f")) {
        const nb::object floats = session_->as_floats(array);
        return !floats.is_none() && read_buffer(floats, axes, out, is_boolean, index);
    }
    if (index >= 0 && is_short) cells = (*instance_)[index].slots;
    if (cells == 0) return true;
    if (is_short) std::fill_n(out, 2 * cells, 0.0);
    const std::size_t step = is_short ? 2 : 1;
    if (index < 0) {
        buffer.holds("d") ? buffer.copy<double>(out, step) : buffer.copy<float>(out, step);
        return true;
    }
    const auto depth = static_cast<int>(instance_->item(index).axes.size());
    buffer.holds("d") ? buffer.gather<double>((*instance_)[index], depth, out, step)
                      : buffer.gather<float>((*instance_)[index], depth, out, step);
    return true;
}

// The usual JSON table: full lists of floats. It runs no Python code. Gives the end of what it
// wrote, or null for any other table. With a `step` of 2, each number is the score of `true`.
double* Reader::read_lists(nb::handle list, std::span<const int> axes, double* out,
                           std::size_t step) const {
    const Datum& axis = *instance_->data[axes[0]];
    const std::int64_t size = axis.set.size();
    if (!PyList_CheckExact(list.ptr()) || PyList_GET_SIZE(list.ptr()) != size || axis.is_keyed) {
        return nullptr;
    }
    for (std::int64_t k = 0; k < size && out != nullptr; ++k) {
        PyObject* part = PyList_GET_ITEM(list.ptr(), k);
        if (axes.size() > 1) {
            out = read_lists(part, axes.subspan(1), out, step);
            continue;
        }
        if (!PyFloat_CheckExact(part) || std::isnan(PyFloat_AS_DOUBLE(part))) return nullptr;
        out[0] = 0;
        out[step - 1] = PyFloat_AS_DOUBLE(part);
        out += step;
    }
    return out;
}

void Reader::read_scores(int item, Value fallback, Datum& datum) {
    const Item& table = instance_->item(item);
    const Datum& index = (*instance_)[table.index];
    const std::span<const int> axes = session_->sources[item].all_axes;
    const auto cells_below = [&](std::span<const int> rest) {
        std::size_t cells = 1;
        for (const int axis : rest) cells *= static_cast<std::size_t>(instance_->set(axis).size());
        return cells;
    };
    const nb::object given = find(session_->sources[item].name);
    if (given.is_none() && table.is_learned && index.entries > 0) faulty();
    const bool is_boolean = table.type == Type::boolean && instance_->set(axes.back()).size() == 2;
    const double missing = fallback.kind == Kind::missing ? not_a_number : fallback.number();
    if (missing == infinity) faulty();
    std::vector<double>& scores = datum.scores;
    const std::size_t cells = cells_below(table.axes);
    scores.resize(index.slots * cells);
    if (session_->is_array(given)) {
        const int sparse = index.is_sparse ? table.index : -1;
        if (read_buffer(given, axes, scores.data(), is_boolean, sparse)) return;
    } else if (!index.is_sparse && !scores.empty()) {
        if (is_boolean && axes.size() > 1 &&
            read_lists(given, axes.first(axes.size() - 1), scores.data(), 2) != nullptr)
            return;
        if (read_lists(given, axes, scores.data(), 1) != nullptr) return;
    }

    // The entries that a sparse index leaves out are all read into a spare slot at the end.
    if (index.is_sparse) scores.resize(scores.size() + cells);
    std::fill(scores.begin(), scores.end(), not_a_number);
    bool has_pairs = false;
    const auto leaf = [&](nb::handle entry, std::size_t at) {
        scores[at] = score_of(entry, *session_);
    };
    const auto block = [&](nb::handle part, std::span<const int> rest, std::size_t slot) {
        if (rest.empty()) return false;
        if (is_boolean && rest.size() == 1) {
            const bool is_number = PyFloat_Check(part.ptr()) || PyLong_Check(part.ptr());
            const nb::object plain =
                is_number || is_sequence(part) ? nb::borrow(part) : session_->opened(part);
            has_pairs = has_pairs || is_sequence(plain) || PyDict_Check(plain.ptr());
            if (is_sequence(plain) || PyDict_Check(plain.ptr())) return false;
            scores[2 * slot] = 0;
            scores[2 * slot + 1] = score_of(plain, *session_);
            return true;
        }
        if (rest.size() == 1 && PyList_CheckExact(part.ptr())) {
            return read_lists(part, rest, scores.data() + slot * cells_below(rest), 1) != nullptr;
        }
        if (!session_->is_array(part) || is_boolean) return false;
        const std::span<double> own =
            std::span(scores).subspan(slot * cells_below(rest), cells_below(rest));
        if (!read_buffer(part, rest, own.data(), false, -1)) return false;
        for (double& score : own) score = std::isnan(score) ? infinity : score;
        return true;
    };
    if (index.is_sparse) {
        walk(
            given, axes.first(axes.size() - table.axes.size()), 0,
            [&](nb::handle part, std::size_t place) {
                const std::int64_t slot = index.slot_at(static_cast<std::int64_t>(place));
                walk(part, table.axes, slot < 0 ? index.slots : slot, leaf, block);
            },
            [](nb::handle, std::span<const int>, std::size_t) { return false; });
        scores.resize(index.slots * cells);
    } else {
        walk(given, axes, 0, leaf, block);
    }
    // Among bare numbers, a missing entry stands for a bare number too.
    for (std::size_t k = 0; k < scores.size(); ++k) {
        if (std::isnan(scores[k])) scores[k] = is_boolean && !has_pairs && k % 2 == 0 ? 0 : missing;
    }
}

void Reader::read_predictions(int item, bool is_optional, Datum& datum) {
    const Datum& index = (*instance_)[instance_->item(item).index];
    const auto listed = [&](nb::handle object) {
        const nb::object plain =
            is_sequence(object) ? nb::borrow(object) : session_->opened(object);
        if (!is_sequence(plain)) faulty();
        return nb::tuple(plain);
    };
    std::size_t found = 0;
    datum.predictions.assign(index.slots, {});
    const nb::object table = find(session_->sources[item].name);
    if (is_optional && table.is_none()) return;
    walk(table, item, [&](nb::handle entry, std::size_t slot) {
        std::vector<Prediction>& own = datum.predictions[slot];
        for (const nb::handle each : listed(entry)) {
            const nb::tuple pair = listed(each);
            if (pair.size() != 2) faulty();
            own.push_back(
                {session_->to_value(pair[0]), session_->to_value(pair[1]).number(), own.size()});
            if (!std::isfinite(own.back().confidence)) faulty();
        }
        std::ranges::sort(own, [](const Prediction& a, const Prediction& b) {
            return a.confidence != b.confidence ? a.confidence > b.confidence : a.place < b.place;
        });
        ++found;
    });
    if (found != index.entries) faulty();
}

void Reader::read_values(nb::handle values, Assigned& assigned) {
    assigned.clear();
    if (values.is_none()) return;
    if (!PyDict_CheckExact(values.ptr())) faulty();
    std::size_t known = 0;
    for (int array = 0; array < std::ssize(session_->sources); ++array) {
        if (instance_->item(array).kind != ItemKind::variable) continue;
        const nb::object table =
            nb::borrow(PyDict_GetItem(values.ptr(), session_->sources[array].name.ptr()));
        if (!table.is_valid()) continue;
        ++known;
        walk(table, array, [&](nb::handle entry, std::size_t slot) {
            const int variable = instance_->variable(array, static_cast<std::int64_t>(slot));
            assigned.emplace_back(variable, read_entry(array, entry));
        });
    }
    if (known != nb::len(values)) faulty();
}

}  // namespace ccm
