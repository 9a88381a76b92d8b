// Marginals under `alldifferent`, in any spelling, by a dynamic program over subsets.
//
// Options that exclude each other form a slot, and an assignment matches variables with slots. The
// state is the set of the smaller side's members that are taken.
#pragma once

#include <cstddef>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Matchings final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "matchings"; }

    double marginals(std::span<double> options, Watch& watch) override;

  private:
    bool prepare(Query query, Watch& watch) override;
    bool find_slots(LinearRows& linear, Watch& watch);

    std::vector<std::size_t> first_;  // of each variable's options in `slot_of_`
    std::vector<int> slot_of_;        // or -1 for an option that excludes none
    std::vector<std::uint8_t> must_fill_;
};

}  // namespace ccm
