// Arrays that hold some of the data of many instances, and take what is found for them.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

#include "interpreter/instance.hpp"

namespace ccm {

// A row that does not fit its instance is just `faulty`.
class ArrayBatch {
  public:
    ArrayBatch() = default;
    ArrayBatch(const ArrayBatch&) = delete;
    ArrayBatch& operator=(const ArrayBatch&) = delete;
    virtual ~ArrayBatch() = default;

    // The other calls are about this row.
    virtual void select(std::size_t row) = 0;

    // As `Loader::Read`. Gives false if the item is not in the batch.
    virtual bool read(int item, const Instance& instance, Datum& datum) = 0;

    // For each variable, the position of its gold value, or -1.
    virtual void read_gold(const Instance& instance, std::vector<int>& gold) = 0;

    // The cells are laid out as the item's data.
    virtual void write_gradient(int item, const Instance& instance,
                                std::span<const double> cells) = 0;

    std::vector<int> wanted;  // the items that have a gradient

  protected:
    static void require(bool is_sound) {
        if (!is_sound) throw std::invalid_argument("the arrays of a batch do not fit each other");
    }
};

}  // namespace ccm
