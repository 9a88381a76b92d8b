// One decoder for a whole graph, such as a flow or a cut, with no rounds and no components.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Direct {
  public:
    // Whether a structured decoder takes all of the graph's factors.
    bool fit(const FactorGraph& graph, Watch& watch);

    // For a graph with the factors that were fitted, and any unary scores: the best objective of
    // its variables and those factors, or nothing if that is not proved.
    std::optional<double> best(const FactorGraph& graph, std::span<int> choice, Watch& watch);

    [[nodiscard]] const char* name() const { return chosen_->name(); }
    [[nodiscard]] const Plan& plan() const { return chosen_->plan(); }

    // Whether no variable has just one option, so that `best` is the whole objective.
    [[nodiscard]] bool has_all(const FactorGraph& graph) const {
        return component_.variables.size() == graph.variables.size();
    }

    // Frees all that only `fit` needs. It cannot fit again.
    void trim();

  private:
    std::vector<std::unique_ptr<Decoder>> decoders_ = make_decoders();
    Decoder* chosen_ = nullptr;
    Component component_;
    std::vector<int> place_;
    LinearRows linear_;
};

// The fitted decoders of rules that many instances share. A thread takes one out while it works.
class DirectPool {
  public:
    // Null if none fits.
    std::unique_ptr<Direct> take(const FactorGraph& graph, Watch& watch);
    void give_back(std::unique_ptr<Direct> direct);

  private:
    std::mutex mutex_;
    std::vector<std::unique_ptr<Direct>> idle_;
    bool has_failed_ = false;
};

}  // namespace ccm
