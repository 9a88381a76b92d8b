// How local search changes the variables of a factor that a change of one would mostly break.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "base/watch.hpp"
#include "graph/domains.hpp"

namespace ccm {

struct Change {
    int variable;
    int option;
};

using Changes = std::vector<Change>;

// What a move may look at.
struct Situation {
    const Domains& domains;
    Choice choice;
    std::span<const double> guide;       // unary scores, in which a forbidden option's is finite
    std::span<const std::size_t> first;  // where each variable starts in `guide`
    Random& random;
    Watch& watch;

    [[nodiscard]] std::span<const double> scores(int variable) const {
        return guide.subspan(first[variable], domains.size[variable]);
    }

    [[nodiscard]] double gain(Change change) const {
        const std::span<const double> own = scores(change.variable);
        return own[change.option] - own[choice[change.variable]];
    }
};

// Both functions append changes, each to a different variable.
class Moves {
  public:
    Moves() = default;
    Moves(const Moves&) = delete;
    Moves& operator=(const Moves&) = delete;
    virtual ~Moves() = default;

    // The factor is broken. These changes make it hold, if the options allow, and lose little.
    virtual void mend(const Situation& now, Changes& changes) = 0;

    // The factor holds. These changes, the wanted one among them, keep it so. Gives false if it
    // finds none, and may do so if they would gain less than `floor` in unary scores.
    virtual bool extend(const Situation& now, Change wanted, double floor, Changes& changes) = 0;

    // If not, the search tests the factor after the changes from `extend`.
    [[nodiscard]] virtual bool is_sure() const { return true; }
};

}  // namespace ccm
