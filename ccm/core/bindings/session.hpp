// A lowered model with all that its instances share. It is dropped whole when it grows too large.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "interpreter/loader.hpp"
#include "interpreter/workspace.hpp"

namespace ccm {

namespace nb = nanobind;

// The Python side of an item.
struct Source {
    nb::object name;
    nb::object convert;  // for data in a form that the core does not read itself
    std::vector<std::pair<nb::object, int>> arrays;  // that a set is read off, with the depth
    bool lists_tuples = false;
    std::vector<int> all_axes;  // of a table of scores: those of its index, then its own
};

// All but `call` need the GIL.
class Session final : public Host {
  public:
    // Borrows a workspace for as long as it lives.
    class Lease {
      public:
        explicit Lease(Session& session);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

        Workspace& operator*() const { return *workspace_; }
        Workspace* operator->() const { return workspace_.get(); }

      private:
        Session* session_;
        std::unique_ptr<Workspace> workspace_;
        std::size_t bytes_before_;
    };

    explicit Session(nb::handle lowered);

    Value call(int function, std::span<const Value> arguments) override;

    // Lists become tuples. Anything that is no value of the language is `faulty`.
    Value to_value(nb::handle object, int depth = 0);

    [[nodiscard]] nb::object to_python(Value value, bool lists_tuples = false) const {
        if (value.kind == Kind::symbol) return symbols_[value.bits];
        if (value.kind == Kind::boolean) return nb::borrow(value.bits != 0 ? Py_True : Py_False);
        return made_in_python(value, lists_tuples);
    }

    // Calls Python. An exception there makes the data `faulty`, unless it is Ctrl-C or the like.
    template <class... Arguments>
    static nb::object attempt(nb::handle function, const Arguments&... arguments) {
        try {
            return function(arguments...);
        } catch (const nb::python_error& error) {
            if (!error.matches(PyExc_Exception)) throw;
        }
        faulty();
    }

    // The outermost level of an array, tensor or frame as a list or a dict; a scalar as Python's.
    [[nodiscard]] nb::object opened(nb::handle object) const { return attempt(opened_, object); }
    [[nodiscard]] bool is_array(nb::handle object) const { return object.type().is(ndarray_); }

    [[nodiscard]] bool is_real_scalar(nb::handle object) const {
        return PyObject_IsInstance(object.ptr(), real_scalars_.ptr()) == 1;
    }

    // A NumPy array of any numbers as one of native floats, or else None.
    [[nodiscard]] nb::object as_floats(nb::handle array) const {
        return attempt(as_floats_, array);
    }

    // Asked after each call.
    bool is_overgrown();

    [[nodiscard]] Loader& loader() { return *loader_; }

    Program program;
    std::vector<Source> sources;  // by item
    std::vector<nb::object> rule_names;
    nb::object unspelt;  // the number or Boolean that a key spells
    // Whether the data has held a literal of the model in another Unicode form.
    bool has_lookalike = false;

  private:
    Value symbol(nb::handle text);
    [[nodiscard]] nb::object made_in_python(Value value, bool lists_tuples) const;

    nb::object opened_;
    nb::object as_floats_;
    nb::object ndarray_;
    nb::object real_scalars_;
    nb::object lookalikes_;
    std::vector<nb::object> functions_;
    std::vector<nb::object> symbols_;
    nb::dict codes_;
    std::size_t bytes_ = 0;
    std::optional<std::size_t> lasting_bytes_;
    std::unique_ptr<Loader> loader_;
    std::vector<std::unique_ptr<Workspace>> idle_;
};

// Fills the session's program, sources and rule names.
void read_lowered(nb::handle lowered, Session& session);

// From an object with `moves` and `accepts`, as lists.
std::shared_ptr<const Automaton> read_automaton(nb::handle automaton);

}  // namespace ccm
