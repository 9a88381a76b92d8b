// Reads an instance's lists, dicts and arrays. Whatever is wrong with them is just `faulty`.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "base/callback.hpp"
#include "bindings/session.hpp"

namespace ccm {

class Reader {
  public:
    // The first dict that has a key supplies it. A null handle is no dict.
    Reader(Session& session, Instance& instance, std::array<nb::handle, 3> dicts, Watch& watch)
        : session_(&session), instance_(&instance), dicts_(dicts), watch_(&watch) {}

    // As `Loader::Read`.
    void read(int item, Value fallback, Datum& datum);

    // Values in the form of a result's, or None. The instance must be loaded.
    void read_values(nb::handle values, Assigned& assigned);

  private:
    // Takes what stands at a place or a slot, which is not None.
    using Leaf = Callback<void(nb::handle, std::size_t)>;
    // May take all that lies below a part at once, given the axes that are left.
    using Block = Callback<bool(nb::handle, std::span<const int>, std::size_t)>;

    [[nodiscard]] nb::object find(nb::handle name) const;
    void walk(nb::handle table, std::span<const int> axes, std::size_t place, Leaf leaf,
              Block block);
    void walk(nb::handle table, int array, Leaf leaf);
    std::int64_t position_of_key(nb::handle key, const Set& members);

    void read_set(int item, Datum& datum);
    bool read_off(int item, Datum& datum);
    void take_members(nb::handle members, bool are_tuples, Set& set);
    Value read_entry(int array, nb::handle entry);
    void read_input(int item, Value fallback, Datum& datum);
    void read_scores(int item, Value fallback, Datum& datum);
    bool read_buffer(nb::handle array, std::span<const int> axes, double* out, bool is_boolean,
                     int index);
    double* read_lists(nb::handle list, std::span<const int> axes, double* out,
                       std::size_t step) const;
    void read_predictions(int item, bool is_optional, Datum& datum);

    Session* session_;
    Instance* instance_;
    std::array<nb::handle, 3> dicts_;
    Watch* watch_;
};

}  // namespace ccm
