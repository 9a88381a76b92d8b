// `clusters(link)`: no false entry has its ends joined by a path of true entries.
#pragma once

#include <array>
#include <vector>

#include "constraints/global.hpp"

namespace ccm {

// A node is an entry. Its options mean 0 or 1, and its two places are the members at its ends.
class Clusters final : public Global {
  public:
    static constexpr Meaning meaning = Meaning::link;

    using Ends = std::array<int, 2>;

    Clusters(Nodes nodes, const Domains& domains, bool needs_cliques = false);

    [[nodiscard]] double score(const Domains& domains, Choice choice) const override;
    void explain(Nogood& nogood) const override;
    [[nodiscard]] std::unique_ptr<Moves> moves() const override;

    [[nodiscard]] Ends ends(int node) const {
        return {static_cast<int>(nodes.places[2 * node]),
                static_cast<int>(nodes.places[2 * node + 1])};
    }

    // Whether two members with no entry count as a false one, as under `outside false`.
    const bool needs_cliques;
    int members = 0;
    std::vector<Ends> pairs;   // of distinct members that have an entry, ascending; the lower first
    std::vector<int> pair_of;  // for each node, or -1 if its ends are one member

  private:
    // Two members that true entries join wrongly, and their false entry or else -1.
    struct Breach {
        Ends ends{-1, -1};
        int node = -1;
    };

    [[nodiscard]] Breach breach(Choice choice) const;
};

}  // namespace ccm
