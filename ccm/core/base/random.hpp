// Random numbers that are the same on every machine, which the standard distributions are not.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <utility>

namespace ccm {

class Random {  // NOLINT(bugprone-random-generator-seed): runs must repeat
  public:
    // From 0 up to, but not including, `end`.
    int below(std::size_t end) { return static_cast<int>((engine_() >> 32U) * end >> 32U); }

    bool one_in(std::size_t cases) { return below(cases) == 0; }

    // Between 0 and 1, and neither of them.
    double uniform() { return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-52; }

    double gumbel() { return -std::log(-std::log(uniform())); }

    template <class Items>
    auto& among(Items&& items) {
        return items[below(std::size(items))];
    }

    template <class Items>
    void shuffle(Items&& items) {
        for (std::size_t k = std::size(items); k > 1; --k) std::swap(items[k - 1], items[below(k)]);
    }

  private:
    std::mt19937_64 engine_;
};

}  // namespace ccm
