// One count or one budget, or several that share no variable.
//
// A count is met by sorting. A budget gets a price for each unit of weight, at which the variables'
// own best options just fit. Any other option loses something at that price, and only a few lose
// less than the best answer so far falls short of the bound. A dynamic program over the sums of
// weights tries those, the least loss first (Pisinger's expanding core).
#pragma once

#include <cstdint>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class Knapsack final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override {
        return plan_.is_final ? "sorting" : "knapsack";
    }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    struct Member {
        int variable;
        std::size_t weights;  // where its options' start in `weights_`
    };

    struct Budget {
        std::int64_t low;
        std::int64_t high;
        bool is_count;
    };

    enum class Outcome : std::uint8_t { solved, infeasible, open };

    bool prepare(Query query, Watch& watch) override;
    void take(LinearRows& linear, const LinearRows::Row& row);
    [[nodiscard]] int best_at(const Member& member, double price) const;
    std::int64_t choose_at(int row, double price, std::span<int> choice, Watch& watch) const;
    [[nodiscard]] bool is_out_of_reach(int row) const;
    void sort(int row, std::span<int> choice);
    std::optional<double> find_price(int row, std::span<int> choice, Watch& watch);
    Outcome pack(int row, std::span<int> choice, Watch& watch, double limit);

    Lists<Member> members_;
    std::vector<Budget> budgets_;
    std::vector<std::int64_t> weights_;
    double magnitude_ = 0;
};

}  // namespace ccm
