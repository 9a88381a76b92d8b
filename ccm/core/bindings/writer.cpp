#include "bindings/writer.hpp"

#include <cstddef>
#include <cstdint>

namespace ccm {
namespace {

nb::object checked(PyObject* made) {
    if (made == nullptr) throw nb::python_error();
    return nb::steal(made);
}

// Entries are numbered in the order of their places, so one pass takes them in turn.
class Writer {
  public:
    Writer(const Session& session, const Instance& instance, int array,
           std::span<const Value> values)
        : session_(&session),
          instance_(&instance),
          index_(&instance[instance.item(array).index]),
          values_(values.subspan(instance.first_variable(array), index_->entries)),
          lists_tuples_(session.sources[array].lists_tuples) {}

    nb::object all_places(std::span<const int> axes) {
        if (axes.empty()) return next_place();
        const Set& members = instance_->set(axes[0]);
        const std::int64_t size = members.size();
        const auto part = [&] {
            return axes.size() == 1 ? next_place() : all_places(axes.subspan(1));
        };
        if (size > 0 && members.has_only_strings()) {
            nb::dict table;
            for (std::int64_t k = 0; k < size; ++k) table[session_->to_python(members[k])] = part();
            return table;
        }
        nb::object list = checked(PyList_New(size));
        for (std::int64_t k = 0; k < size; ++k)
            PyList_SET_ITEM(list.ptr(), k, part().release().ptr());
        return list;
    }

    // The entries among the next so many places.
    nb::dict only_entries(std::span<const int> axes, std::int64_t places) {
        const Set& members = instance_->set(axes[0]);
        const std::int64_t stride = places / members.size();
        const std::int64_t first = place_;
        nb::dict table;
        while (entry_ < values_.size() && index_->place_of(entry_) < first + places) {
            const std::int64_t position = (index_->place_of(entry_) - first) / stride;
            place_ = first + position * stride;
            table[session_->to_python(members[position])] =
                axes.size() == 1 ? next_entry() : only_entries(axes.subspan(1), stride);
        }
        return table;
    }

  private:
    nb::object next_entry() { return session_->to_python(values_[entry_++], lists_tuples_); }

    nb::object next_place() {
        const std::int64_t place = place_++;
        const bool is_kept = index_->is_sparse
                                 ? entry_ < values_.size() && index_->place_of(entry_) == place
                                 : index_->keeps(place);
        return is_kept ? next_entry() : nb::none();
    }

    const Session* session_;
    const Instance* instance_;
    const Datum* index_;
    std::span<const Value> values_;
    bool lists_tuples_;
    std::size_t entry_ = 0;
    std::int64_t place_ = 0;
};

}  // namespace

nb::object write_array(const Session& session, const Instance& instance, int array,
                       std::span<const Value> values) {
    const int index = instance.item(array).index;
    const std::span<const int> axes = instance.item(index).axes;
    const std::int64_t places = instance[index].places;
    Writer writer(session, instance, array, values);
    if (static_cast<double>(places) <= session.program.most_cells) return writer.all_places(axes);
    return writer.only_entries(axes, places);
}

}  // namespace ccm
