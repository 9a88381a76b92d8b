// Whole numbers on a variable's options, each list stored once. One of zeros and ones is a literal:
// it says that the variable takes one of some options.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <numeric>
#include <span>
#include <vector>

#include "base/hashing.hpp"

namespace ccm {

struct Weights {
    std::vector<std::int64_t> of;  // for each option; the least is 0
    std::int64_t most = 0;
    std::int64_t divisor = 0;  // the greatest common one
    std::vector<int> support;  // the options whose weight is not 0
    int complement = -1;
};

class WeightPool {
  public:
    int intern(std::span<const std::int64_t> numbers) {
        std::uint64_t hash = 0;
        for (const std::int64_t number : numbers) hash = mix(hash + 1, number);
        const int known =
            index_.find(hash, [&](int k) { return std::ranges::equal(all_[k].of, numbers); });
        if (known >= 0) return known;
        Weights& made = all_.emplace_back();
        made.of.assign(numbers.begin(), numbers.end());
        for (int option = 0; option < std::ssize(numbers); ++option) {
            if (numbers[option] == 0) continue;
            made.most = std::max(made.most, numbers[option]);
            made.divisor = std::gcd(made.divisor, numbers[option]);
            made.support.push_back(option);
        }
        return index_.insert(hash);
    }

    // `most` less each weight. For a literal, that is its negation.
    int complement(int id) {
        if (all_[id].complement < 0) {
            std::vector<std::int64_t> numbers = all_[id].of;
            for (std::int64_t& number : numbers) number = all_[id].most - number;
            const int other = intern(numbers);
            all_[id].complement = other;
            all_[other].complement = id;
        }
        return all_[id].complement;
    }

    [[nodiscard]] const Weights& operator[](int id) const { return all_[id]; }

    void clear() {
        all_.clear();
        index_.clear();
    }

  private:
    std::deque<Weights> all_;
    HashIndex index_;
};

}  // namespace ccm
