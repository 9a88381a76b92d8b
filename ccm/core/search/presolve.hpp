// Narrows a component's domains, so that it falls apart into smaller ones.
//
// It drops the options that a hard table or count rules out, and those that another option of the
// same variable beats whatever the others take (dead-end elimination). Some best assignment is
// always left. A variable that any other kind of factor reads is not touched.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"
#include "search/components.hpp"

namespace ccm {

class Presolve {
  public:
    // About what `narrow` costs.
    static double cost(const Component& component);

    // Gives the share of the options that it dropped, or nothing if no assignment is allowed.
    std::optional<double> narrow(const Component& component, Watch& watch);

    // The components that are left, or again nothing. They write `choice()`, where all else is
    // decided already.
    std::optional<std::span<const Component>> split(Watch& watch);
    [[nodiscard]] std::span<int> choice() { return choice_; }

    // Writes `choice()` as options of the original component.
    void expand(std::span<int> choice) const;

  private:
    // A variable is on this axis of a table, or in this step of a count.
    struct Use {
        int factor;
        int at;
    };

    // What a count's steps can still add up to.
    struct Sum {
        const Count* count;
        std::int64_t low = 0;
        std::int64_t high = 0;
    };

    void index();
    [[nodiscard]] int place(int variable) const { return component_->place[variable]; }
    [[nodiscard]] std::span<const int> options(int variable) const {
        return options_[place(variable)];
    }
    template <class Visit>
    bool for_each_cell(const Scope& scope, int skipped_axis, const Visit& visit) const;
    [[nodiscard]] std::size_t stride(const Scope& scope, int axis) const;
    [[nodiscard]] std::pair<std::int64_t, std::int64_t> range(const Count::Step& step) const;
    void add_to_sums(int variable, int sign);
    [[nodiscard]] bool is_supported(int variable, int option) const;
    [[nodiscard]] bool beats(int variable, int winner, int loser) const;
    bool revise(int variable, Watch& watch);
    void add_table(const Table& table);
    void add_count(const Count& count);

    const Component* component_ = nullptr;
    std::vector<std::vector<int>> options_;  // that are left, for each of its variables
    std::vector<std::uint8_t> is_pinned_;
    Lists<Use> table_uses_;
    Lists<Use> count_uses_;
    std::vector<Sum> sums_;
    std::vector<const Factor*> others_;

    Domains domains_;
    std::vector<double> unary_;
    Factors factors_;
    FactorGraph graph_;
    Components components_;
    std::vector<int> choice_;
};

}  // namespace ccm
