// A batch of padded arrays, which is read and written one row at a time.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/callback.hpp"
#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/session.hpp"

namespace ccm {

class PaddedBatch final : public ArrayBatch {
  public:
    // `rows` is a `PaddedBatch` of `engine.py`.
    PaddedBatch(nb::handle rows, const Session& session);

    void select(std::size_t row) override;
    bool read(int item, const Instance& instance, Datum& datum) override;
    void read_gold(const Instance& instance, std::vector<int>& gold) override;
    void write_gradient(int item, const Instance& instance, std::span<const double> cells) override;

    // Each variable's position in its set goes to its array.
    void write(const Instance& instance, std::span<const int> positions);

  private:
    struct Mask {
        Array<bool, 2> array;
        std::size_t count;              // of the positions that this row keeps
        std::vector<std::size_t> kept;  // those positions, unless they are the first
    };

    struct Padded {
        nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> array;
        std::vector<int> masks;  // of each axis after the batch's, or -1
        void* output = nullptr;  // of a variable, itself; of any other, its gradient
    };

    struct Axis {
        std::size_t size;
        std::size_t stride;
        const std::size_t* kept;  // null if the first positions are
    };

    // Takes the offset and the length of some cells that lie side by side.
    using Run = Callback<void(std::size_t, std::size_t)>;

    // Visits a row's cells over these sets in row-major order. An array with `room` may be wider
    // than the sets are large.
    void for_each_run(const Padded& padded, std::span<const int> sets, const Instance& instance,
                      std::size_t row, bool has_room, Run run);
    void for_each_run(std::size_t axis, std::size_t offset, std::size_t length, Run run) const;

    // The cells of an index's slots. Each goes to the last of `step` places.
    void gather(int item, std::span<const int> sets, const Instance& instance, std::size_t step,
                std::vector<double>& cells);

    // The sets that an item's array runs over, and how many cells of its data each entry is for.
    [[nodiscard]] std::pair<std::span<const int>, std::size_t> layout(
        int item, const Instance& instance) const;
    [[nodiscard]] const Padded& array_of(int item) const {
        const std::optional<Padded>& padded = arrays_[item];
        if (!padded) faulty();
        return *padded;
    }

    void read_input(int item, const Instance& instance, Datum& datum);

    const Session* session_;
    std::size_t size_;
    std::size_t row_ = 0;
    std::vector<Mask> masks_;
    std::vector<int> mask_of_;                   // by item, or -1
    std::vector<std::optional<Padded>> arrays_;  // by item
    std::vector<Axis> axes_;
    std::vector<double> numbers_;
    std::vector<int> places_;
};

}  // namespace ccm
