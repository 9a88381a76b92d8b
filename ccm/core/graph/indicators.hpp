// Two-valued variables of which exactly one is on, solved as one variable that says which.
//
// That is how an integer program spells a choice. Variables keep their numbers: the first of a
// group gets an option for each member, and the others are left with one.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/lists.hpp"
#include "graph/factors.hpp"

namespace ccm {

class Indicators {
  public:
    struct Member {
        int leader = -1;  // or -1 if it is in no group
        int rank = 0;     // the leader's option that turns it on
        int kind = 0;     // the same for all of one rank in groups of one size
    };

    // The groups that these rules state, if any. `for_each_pinned(pin)` names variables to leave.
    static std::optional<Indicators> find(const Factors& rules, const Domains& declared,
                                          Callback<void(Callback<void(int)>)> for_each_pinned,
                                          Watch& watch);

    [[nodiscard]] const Domains& domains() const { return domains_; }
    [[nodiscard]] const Member& operator[](int variable) const { return members_[variable]; }
    [[nodiscard]] int kinds() const { return kinds_; }

    // Unary scores over the declared options become scores over the new ones.
    void project(const Domains& declared, std::span<const double> scores,
                 std::vector<double>& projected) const;

    // A choice among the new options becomes one among the declared ones.
    void expand(std::span<int> choice) const;

    // Likewise for the options' probabilities.
    [[nodiscard]] std::vector<double> expand(const Domains& declared,
                                             std::span<const double> probabilities) const;

  private:
    Domains domains_;
    std::vector<Member> members_;
    Lists<int> groups_;
    std::vector<int> others_;
    int kinds_ = 0;
};

}  // namespace ccm
