#include "bindings/session.hpp"

#include <array>
#include <cmath>

#include "base/costs.hpp"
#include "bindings/gil.hpp"

namespace ccm {
namespace {

constexpr int deepest_tuple = 32;

nb::object numpy(const char* name) {
    return nb::module_::import_("numpy").attr(name);
}

}  // namespace

Session::Lease::Lease(Session& session) : session_(&session) {
    if (session.idle_.empty()) {
        workspace_ = std::make_unique<Workspace>(session.program, session);
    } else {
        workspace_ = std::move(session.idle_.back());
        session.idle_.pop_back();
    }
    bytes_before_ = workspace_->bytes();
}

Session::Lease::~Lease() {
    session_->bytes_ += workspace_->bytes() - bytes_before_;
    session_->idle_.push_back(std::move(workspace_));
}

Session::Session(nb::handle lowered)
    : unspelt(lowered.attr("unspelt")),
      opened_(lowered.attr("opened")),
      as_floats_(lowered.attr("as_floats")),
      ndarray_(numpy("ndarray")),
      real_scalars_(nb::make_tuple(numpy("floating"), numpy("integer"))),
      lookalikes_(lowered.attr("lookalikes")),
      symbols_{nb::none()} {
    for (const nb::handle function : lowered.attr("functions"))
        functions_.push_back(nb::borrow(function));
    read_lowered(lowered, *this);
    has_lookalike = false;
    loader_ = std::make_unique<Loader>(program);
}

bool Session::is_overgrown() {
    const std::size_t bytes = bytes_ + tuples.bytes() + loader_->bytes();
    // What the first call makes of bound data would only be made again by the next, however large.
    if (!lasting_bytes_) lasting_bytes_ = loader_->is_mostly_shared() ? bytes : 0;
    return bytes > *lasting_bytes_ + costs::cache_bytes;
}

Value Session::symbol(nb::handle text) {
    if (PyObject* code = PyDict_GetItem(codes_.ptr(), text.ptr())) {
        return Value::symbol(PyLong_AsLongLong(code));
    }
    const auto code = static_cast<std::int64_t>(symbols_.size());
    symbols_.push_back(nb::borrow(text));
    codes_[text] = code;
    bytes_ += 256 + 4 * static_cast<std::size_t>(PyUnicode_GetLength(text.ptr()));
    has_lookalike = has_lookalike || PySet_Contains(lookalikes_.ptr(), text.ptr()) == 1;
    return Value::symbol(code);
}

Value Session::to_value(nb::handle object, int depth) {
    PyObject* raw = object.ptr();
    if (PyUnicode_CheckExact(raw)) return symbol(object);
    if (PyLong_CheckExact(raw)) {
        int overflow = 0;
        const std::int64_t number = PyLong_AsLongLongAndOverflow(raw, &overflow);
        if (overflow != 0 || number > largest_integer || number < -largest_integer) faulty();
        return Value::integer(number);
    }
    if (PyBool_Check(raw)) return Value::boolean(raw == Py_True);
    if (object.is_none()) return Value::none();
    if (PyFloat_Check(raw)) {
        if (std::isnan(PyFloat_AsDouble(raw))) faulty();
        return Value::real(PyFloat_AsDouble(raw));
    }
    if (depth > deepest_tuple) faulty();
    if (PyList_CheckExact(raw) || PyTuple_CheckExact(raw)) {
        // The usual pair runs no Python code, so nothing can change it while it is read.
        const auto is_scalar = [&](int k) {
            PyObject* part = PySequence_Fast_GET_ITEM(raw, k);
            return PyLong_CheckExact(part) || PyUnicode_CheckExact(part);
        };
        if (PySequence_Fast_GET_SIZE(raw) == 2 && is_scalar(0) && is_scalar(1)) {
            return tuples.intern(std::array{to_value(PySequence_Fast_GET_ITEM(raw, 0)),
                                            to_value(PySequence_Fast_GET_ITEM(raw, 1))});
        }
        std::vector<Value> components;
        for (const nb::handle part : nb::tuple(object))
            components.push_back(to_value(part, depth + 1));
        return tuples.intern(components);
    }
    const nb::object plain = opened(object);
    if (plain.is(object)) faulty();
    return to_value(plain, depth + 1);
}

nb::object Session::made_in_python(Value value, bool lists_tuples) const {
    switch (value.kind) {
        case Kind::integer:
            return nb::int_(value.bits);
        case Kind::real:
            return nb::float_(value.number());
        default:
            nb::list parts;
            const TupleView components = tuples.components(value);
            for (std::size_t k = 0; k < components.size(); ++k)
                parts.append(to_python(components[k], lists_tuples));
            if (lists_tuples) return parts;
            return nb::tuple(parts);
    }
}

Value Session::call(int function, std::span<const Value> arguments) {
    const WithGil gil;
    nb::list plain;
    for (const Value argument : arguments) plain.append(to_python(argument));
    return to_value(attempt(functions_.at(function), *plain));
}

}  // namespace ccm
