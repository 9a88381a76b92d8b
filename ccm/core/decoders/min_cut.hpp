// Variables of two options under tables that attract: implications, and pairs that would rather
// agree. Some variables' options may be swapped to make them so. The best assignment is a minimum
// cut, which Goldberg and Tarjan's push-relabel method finds.
#pragma once

#include <cstdint>
#include <vector>

#include "base/lists.hpp"
#include "base/signed_sets.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class MinCut final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "cut"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    struct Edge {
        int to;
        int twin;
    };

    bool prepare(Query query, Watch& watch) override;
    void connect();
    void push_and_relabel(Watch& watch);
    double discharge(int node);
    void relabel_all();

    std::vector<const Table*> taken_;
    SignedSets signs_;
    // A node is a variable's place in the component. It is on the source's side if it is on.
    std::vector<std::uint8_t> on_;  // each node's option there
    Lists<Edge> edges_;
    std::vector<double> capacities_;  // what it costs if an edge's node is on and the other off
    std::vector<double> shifts_;      // what the tables add to each node's gain from being on
    double magnitude_ = 0;            // of all that the shifts were made of
    std::vector<double> room_;
    std::vector<double> excess_;
    std::vector<int> labels_;  // at most the distance to a deficit
    std::vector<int> active_;
    std::vector<int> next_;
};

}  // namespace ccm
