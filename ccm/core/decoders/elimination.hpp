// Chains, trees and other narrow graphs, with patterns and counts: best, k-best and marginals.
#pragma once

#include <vector>

#include "constraints/regular.hpp"
#include "decoders/buckets.hpp"
#include "decoders/count_search.hpp"
#include "decoders/decoder.hpp"
#include "graph/tally.hpp"

namespace ccm {

class Elimination final : public Decoder {
  public:
    // One that tries several orders is the last resort for exact marginals.
    explicit Elimination(int orders = 1) : orders_(orders) {}

    [[nodiscard]] const char* name() const override { return "dp"; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;
    bool rank(std::span<int> choice, const Visit& visit, Watch& watch) override;
    double marginals(std::span<double> options, Watch& watch) override;
    bool sample(std::span<int> choice, std::uint64_t seed, const Visit& visit,
                Watch& watch) override;

  private:
    // How much of the component a plan takes. Each is tried if the one before is too wide.
    enum class Reach : std::uint8_t { everything, without_counts, without_rules };

    // One step of an automaton: a table of letters over some of the graph's variables.
    struct Letters {
        Scope scope;
        std::vector<std::int64_t> cells;
    };

    bool prepare(Query query, Watch& watch) override;
    double build(Query query, Reach reach, Watch& watch);
    bool take(const Factor& factor, Query query, Reach reach, Watch& watch);
    bool take_pattern(const Regular& pattern, Watch& watch);
    bool take_tally(const Tally& tally, Watch& watch);
    bool unroll(std::span<const Letters> steps, const Automaton& automaton,
                std::span<const double> final_scores, Watch& watch);
    void add_table(std::span<const int> variables, const double* scores, double* beliefs = nullptr);
    void fill_tables(Watch& watch);
    double eliminate(Semiring semiring, Watch& watch);
    void write(std::span<int> choice) const;

    int orders_;
    Buckets buckets_;
    CountSearch count_search_;
    std::vector<const Count*> counts_;  // for the search
    bool is_search_ready_ = false;
    // Formulas and their tables, which are filled only if the plan is used.
    std::vector<std::pair<const Factor*, std::span<double>>> pending_;
    std::vector<std::vector<double>> owned_;
    double owned_cells_ = 0;
    std::vector<int> scope_;
    std::vector<int> options_;  // at each position
    std::vector<int> trial_;    // a choice for the whole graph
};

}  // namespace ccm
