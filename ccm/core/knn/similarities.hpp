// A cache of the similarities between the values of each column. See index.hpp for the formula.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "knn/index.hpp"

namespace ccm::knn {

// A column's most frequent values have a slot each, and its other values share its last slot.
class Similarities {
  public:
    // The cache grows to about `cells` numbers, but has at least one slot for each column.
    Similarities(const Index& index, std::size_t cells) : index_(index) {
        std::size_t width = 1;
        for (const Column& column : index.columns) {
            width += column.frequent() + 1;
        }
        const std::size_t most = std::max<std::size_t>(1, cells / width);
        for (const Column& column : index.columns) {
            slots_.emplace_back(std::min<std::size_t>(column.frequent(), most));
        }
    }

    // The similarity of `value` to each frequent value, and then a 0 that serves for all others.
    // It is valid until the next call for this column.
    std::span<const double> of(std::size_t column, std::uint32_t value) {
        const Column& own = index_.columns[column];
        if (value >= own.frequent()) {
            return {&kUnlike, 1};
        }
        Slot& slot = slots_[column][std::min<std::size_t>(value, slots_[column].size() - 1)];
        if (slot.cells.empty() || slot.value != value) {
            slot.cells.assign(own.frequent() + 1, 0.0);
            slot.value = value;
            own.by_value.for_each(value, [&](std::uint32_t label, double share) {
                own.by_class.for_each(label, [&](std::uint32_t other, double other_share) {
                    slot.cells[other] += std::min(share, other_share);
                });
            });
        }
        return slot.cells;
    }

  private:
    static constexpr double kUnlike = 0;

    struct Slot {
        std::uint32_t value = 0;
        std::vector<double> cells;
    };

    const Index& index_;
    std::vector<std::vector<Slot>> slots_;
};

}  // namespace ccm::knn
