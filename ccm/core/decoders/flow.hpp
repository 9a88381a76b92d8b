// Counts that form a network: matchings, assignments with capacities, `alldifferent`, and paths.
//
// Each row is a node, and each item an arc between the two rows that it is in. A row's sum is an
// arc too, bounded as the row is. It goes to the root, or to a larger row that has all of its
// items, which then need no arcs to that row. A row that would spoil the network is left out.
// A row with a `Slack` has several arcs for its sum, one for each slope of the score, and so has a
// row with a penalty per unit.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/signed_sets.hpp"
#include "decoders/decoder.hpp"
#include "decoders/items.hpp"
#include "decoders/min_cost_flow.hpp"
#include "decoders/slack.hpp"

namespace ccm {

class Flow final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "flow"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    // Up to two rows, each with a sign.
    struct Ends {
        std::array<Items::Cell, 2> rows{};
        int size = 0;
    };

    struct SlackRow {
        Slack slack;
        int row;
        int first_arc = 0;
    };

    // From a sum of `least` on, its score changes by these pieces.
    struct SoftRow {
        const Factor* factor;
        int row;
        int least;
        std::array<Slack::Piece, 3> pieces;
        int first_arc = 0;
    };

    bool prepare(Query query, Watch& watch) override;
    std::vector<int> find_slacks(LinearRows& linear) const;
    std::int64_t add_literals(LinearRows& linear, std::span<const LinearRows::Entry> entries,
                              int slack);
    void add_soft_row(LinearRows& linear, const LinearRows::SoftRow& row);
    void add_row(LinearRows& linear, const LinearRows::Row& row, int slack);
    bool price(SlackRow& own, Watch& watch);
    double write_slacks(std::span<int> choice) const;
    bool take_rows(int added, Watch& watch);
    bool take(int row, bool may_nest);
    void find_nested(int row);
    void connect();

    // Arcs are numbered with the rows' sums first, then the items, and then the pieces.
    [[nodiscard]] int arc_of(int item) const { return items_.rows.size() + item; }

    Items items_;
    std::vector<SlackRow> slacks_;
    std::vector<SoftRow> soft_rows_;
    std::vector<std::uint8_t> is_taken_;
    std::vector<Ends> ends_;  // of each arc
    std::vector<Ends> tops_;  // of each item: the largest rows that have it, through each end
    SignedSets signs_;  // by which rows are multiplied, so that each arc has a head and a tail
    std::vector<Items::Cell> arcs_;  // that the row being taken would get
    std::vector<int> shared_;        // for each row, how many items it shares with that one, signed
    std::vector<int> nested_;        // for each item, the end whose top is inside that one, or -1
    std::vector<int> wanted_;        // for each set of rows, the sign that it needs, or 0
    MinCostFlow network_;
    std::vector<std::uint8_t> is_on_;
};

}  // namespace ccm
