// A batch whose instances' tables lie one after another, as classifiers give them.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/session.hpp"

namespace ccm {

class StackedBatch final : public ArrayBatch {
  public:
    // `batch` is a `StackedBatch` of `engine.py`.
    StackedBatch(nb::handle batch, const Session& session);

    void select(std::size_t row) override { row_ = row; }
    bool read(int item, const Instance& instance, Datum& datum) override;
    void read_gold(const Instance& instance, std::vector<int>& gold) override;
    void write_gradient(int item, const Instance& instance, std::span<const double> cells) override;

  private:
    // It has a row for each entry of an index. The gradient takes its place.
    struct Stack {
        WritableArray<double, 2> rows;
        Integers starts;  // of each instance's rows, and then their end
    };

    [[nodiscard]] std::span<double> cells_of(const Stack& stack) const;

    std::size_t row_ = 0;
    std::vector<std::optional<Stack>> stacks_;  // by item
    nb::list gold_;
};

}  // namespace ccm
