// A number that only balances one count, such as a load or an overflow. For each total of the
// count it takes its best value, so it is no more than a score on that total.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/watch.hpp"

namespace ccm {

class Slack {
  public:
    // From one total to the next, so many times, the score changes by `slope`.
    struct Piece {
        int length;
        double slope;
    };

    // low <= total + the option's weight <= high, for a total from `first` to `last`.
    Slack(int variable, std::vector<std::int64_t> weights, std::int64_t low, std::int64_t high,
          int first, int last)
        : variable(variable),
          first(first),
          last(last),
          weights_(std::move(weights)),
          low_(low),
          high_(high) {}

    // Sets `least` and `pieces`. Gives false unless the score is concave, as a flow needs.
    bool price(std::span<const double> scores) {
        options_.assign(last - first + 1, -1);
        for (int option = 0; option < std::ssize(scores); ++option) {
            const std::int64_t begin = std::max<std::int64_t>(low_ - weights_[option], first);
            const std::int64_t end = std::min<std::int64_t>(high_ - weights_[option], last);
            for (std::int64_t total = begin; total <= end; ++total) {
                int& best = options_[total - first];
                if (scores[option] > (best < 0 ? -infinity : scores[best])) best = option;
            }
        }
        const auto is_allowed = [](int option) { return option >= 0; };
        const auto begin = std::ranges::find_if(options_, is_allowed);
        const auto end = std::find_if_not(begin, options_.end(), is_allowed);
        if (begin == end || std::any_of(end, options_.end(), is_allowed)) return false;
        least = first + static_cast<int>(begin - options_.begin());
        pieces.clear();
        for (auto at = begin + 1; at != end; ++at) {
            const double slope = scores[*at] - scores[at[-1]];
            if (!(std::abs(slope) < largest_slope)) return false;
            if (pieces.empty() || slope < pieces.back().slope - rounding) {
                pieces.push_back({0, slope});
            }
            if (slope > pieces.back().slope + rounding) return false;
            ++pieces.back().length;
        }
        return true;
    }

    [[nodiscard]] int option(int total) const { return options_[total - first]; }

    int variable;
    int first;
    int last;
    int least = 0;  // of the totals that are allowed
    std::vector<Piece> pieces;

  private:
    static constexpr double rounding = 1e-12;
    static constexpr double largest_slope = 1e150;

    std::vector<std::int64_t> weights_;
    std::int64_t low_;
    std::int64_t high_;
    std::vector<int> options_;  // the best for each total, or -1
};

}  // namespace ccm
