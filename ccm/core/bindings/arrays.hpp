// Contiguous NumPy arrays, as arguments and as results.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace ccm {

namespace nb = nanobind;

template <class T, std::size_t Axes = 1>
using WritableArray = nb::ndarray<T, nb::ndim<Axes>, nb::c_contig, nb::device::cpu>;
template <class T, std::size_t Axes = 1>
using Array = WritableArray<const T, Axes>;
using Integers = Array<std::int64_t>;
using Reals = Array<double>;

template <class T, class... Traits>
std::span<T> view(const nb::ndarray<T, Traits...>& array) {
    return {array.data(), array.size()};
}

// A copy.
template <class Numbers>
nb::object to_numpy(const Numbers& numbers, std::initializer_list<std::size_t> shape) {
    using Number = typename Numbers::value_type;
    nb::bytearray owner(numbers.data(), numbers.size() * sizeof(Number));
    return nb::ndarray<nb::numpy, Number>(owner.data(), shape, owner).cast();
}

template <class Numbers>
nb::object to_numpy(const Numbers& numbers) {
    return to_numpy(numbers, {numbers.size()});
}

}  // namespace ccm
