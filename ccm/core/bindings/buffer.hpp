// Reads the floats of a NumPy array, in any layout.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "interpreter/instance.hpp"

namespace ccm {

// An array's memory, for as long as this lives.
class ArrayBuffer {
  public:
    explicit ArrayBuffer(nanobind::handle array)
        : is_open_(PyObject_GetBuffer(array.ptr(), &view_, PyBUF_RECORDS_RO) == 0) {
        if (!is_open_) PyErr_Clear();
    }
    ArrayBuffer(const ArrayBuffer&) = delete;
    ArrayBuffer& operator=(const ArrayBuffer&) = delete;
    ~ArrayBuffer() {
        if (is_open_) PyBuffer_Release(&view_);
    }

    [[nodiscard]] std::span<const Py_ssize_t> shape() const {
        return {view_.shape, static_cast<std::size_t>(is_open_ ? view_.ndim : 0)};
    }

    [[nodiscard]] bool holds(std::string_view format) const {
        return is_open_ && view_.format == format;
    }

    // Writes the last of every `step` places of `out`, in row-major order.
    template <class Float>
    void copy(double* out, std::size_t step) const {
        if (sizeof(Float) == sizeof(double) && step == 1 &&
            PyBuffer_IsContiguous(&view_, 'C') != 0) {
            if (view_.len > 0) std::memcpy(out, view_.buf, static_cast<std::size_t>(view_.len));
        } else {
            copy<Float>(static_cast<const char*>(view_.buf), 0, out, step);
        }
    }

    // Likewise, for only the entries of a sparse index over the first so many axes.
    template <class Float>
    void gather(const Datum& index, int depth, double* out, std::size_t step) const {
        for (std::size_t slot = 0; slot < index.slots; ++slot) {
            const auto* from = static_cast<const char*>(view_.buf);
            std::int64_t place = index.place_of(slot);
            for (int axis = depth - 1; axis >= 0; place /= view_.shape[axis--]) {
                from += place % view_.shape[axis] * view_.strides[axis];
            }
            out = copy<Float>(from, depth, out, step);
        }
    }

  private:
    template <class Float>
    double* copy(const char* from, int axis, double* out, std::size_t step) const {
        const auto take = [&](const char* entry) {
            Float number = 0;
            std::memcpy(&number, entry, sizeof number);
            out[step - 1] = number;
            return out + step;
        };
        if (axis == view_.ndim) return take(from);
        for (Py_ssize_t k = 0; k < view_.shape[axis]; ++k) {
            const char* part = from + k * view_.strides[axis];
            out = axis + 1 < view_.ndim ? copy<Float>(part, axis + 1, out, step) : take(part);
        }
        return out;
    }

    Py_buffer view_{};
    bool is_open_;
};

}  // namespace ccm
