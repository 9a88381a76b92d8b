// A* over the variables in elimination order, for counts that elimination itself leaves out.
//
// The messages say exactly what a prefix gives up, were there no counts: its regret. Prefixes are
// extended in order of regret plus penalties, and two merge if they agree on the counts so far and
// on the variables that are still to be read. So the first whole assignment is the best.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/hashing.hpp"
#include "decoders/buckets.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class CountSearch {
  public:
    // After `buckets.plan`. The buckets' variables are numbered by their places in the component.
    void prepare(const Buckets& buckets, const Component& component,
                 std::span<const Count* const> counts);

    // After `buckets.eliminate`. Gives the least regret, which is inf if the counts cannot be met,
    // and the option at each position; or nothing once the watch has spent `limit`.
    std::optional<double> run(Buckets& buckets, std::span<int> options, Watch& watch, double limit);

  private:
    struct Step {
        int position;  // of its last variable
        const Count* count;
        const Count::Step* table;
        Scope positions;
        std::int64_t rest = 0;  // the most that the count's later steps add
        int number = 0;         // of the count
        int slot = 0;
        bool is_last = false;
    };

    struct State {
        int position;  // that is to be chosen next
        int parent;
        int option;  // by which the parent led here
        double regret;
    };

    // An extension that has not been made yet. The parent's next best joins when it is.
    struct Extension {
        double regret;
        int parent;
        int option;
        bool has_paid;

        friend bool operator<(const Extension& a, const Extension& b) {
            return a.regret != b.regret ? a.regret > b.regret : a.parent < b.parent;
        }
    };

    void assign_slots(const Buckets& buckets, std::size_t counts);
    std::span<double> restore(Buckets& buckets, int state, std::span<int> options);
    double count(int position, std::span<const int> options, std::span<std::int64_t> slots) const;
    void push(Extension extension);
    void push_next_best(std::span<const double> row, int parent, int option);

    [[nodiscard]] std::span<const Step> steps_at(int position) const {
        return std::span(steps_).subspan(first_step_[position],
                                         first_step_[position + 1] - first_step_[position]);
    }

    std::vector<Step> steps_;
    std::vector<std::size_t> first_step_;
    std::vector<int> size_;                  // at each position
    std::vector<int> slot_of_;               // each position's option, while it is still read
    std::vector<std::vector<int>> expires_;  // the positions that are last read at each position
    std::size_t width_ = 0;
    double constant_penalty_ = 0;
    std::vector<State> states_;
    std::vector<std::int64_t> slots_;  // `width_` for each state
    std::vector<Extension> heap_;
    HashIndex seen_;
};

}  // namespace ccm
