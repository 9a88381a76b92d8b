// What turning an item on is worth. Meeting a requirement outweighs any score, with no large
// number to round the scores away.
#pragma once

#include <cstdint>

#include "base/watch.hpp"

namespace ccm {

struct Gain {
    std::int64_t required = 0;
    double score = 0;

    // From the scores when it is on, which is finite, and when it is off.
    static Gain of(double on, double off) {
        return off == -infinity ? Gain{1, on} : Gain{0, on - off};
    }

    friend Gain operator+(Gain a, Gain b) { return {a.required + b.required, a.score + b.score}; }
    friend Gain operator-(Gain a, Gain b) { return {a.required - b.required, a.score - b.score}; }
    friend bool operator>(Gain a, Gain b) {
        return a.required != b.required ? a.required > b.required : a.score > b.score;
    }
};

}  // namespace ccm
