// Loads instances, and keeps what they share: the bound data, and a template for each shape.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "base/callback.hpp"
#include "interpreter/evaluator.hpp"

namespace ccm {

// The GIL guards it. Reading may run Python code, and so let another thread in: nothing is stored
// until it is complete.
class Loader {
  public:
    // Fills the datum of an item that comes with the data. For an input or a table of scores,
    // `fallback` is the value of a missing entry, and may be missing itself.
    using Read = Callback<void(int item, Value fallback, Datum& datum)>;

    explicit Loader(const Program& program);

    void load(Instance& instance, Evaluator& evaluator, Read read);

    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    // Whether the bound data's sets are larger than those that instances have brought.
    [[nodiscard]] bool is_mostly_shared() const;

  private:
    void load_stage(Stage stage, std::vector<Datum>& store, Instance& instance,
                    Evaluator& evaluator, Read read) const;
    void find_template(Instance& instance, Evaluator& evaluator, Read read);
    void point_to(Stage stage, const std::vector<Datum>& store, Instance& instance) const;

    [[nodiscard]] const std::vector<int>& items_of(Stage stage) const {
        return stages_[static_cast<std::size_t>(stage)];
    }

    const Program* program_;
    std::array<std::vector<int>, 4> stages_;
    std::vector<Datum> shared_;
    std::vector<std::unique_ptr<GroundTemplate>> templates_;
    HashIndex template_index_;
    std::vector<Value> key_;
    std::size_t bytes_ = 0;
    std::int64_t own_members_ = 0;
};

}  // namespace ccm
