// Tables too tangled to eliminate, by coordinate ascent on the dual of their LP relaxation
// (Globerson and Jaakkola's MPLP). Each table sends its variables messages, which shift score
// between them and change no assignment's objective. An assignment that is then best for every
// variable and every table at once is optimal. If the relaxation is not tight there is none, and
// this decoder gives nothing.
#pragma once

#include <cstddef>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class MessagePassing final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "dual"; }

    // It goes on from where the last call stopped.
    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;

  private:
    bool prepare(Query query, Watch& watch) override;
    bool start(Watch& watch);
    void update(std::size_t number);
    double gap_of(std::size_t number, Choice choice) const;
    bool is_proved(std::span<int> choice);

    [[nodiscard]] double* beliefs_of(int variable) {
        return &beliefs_[first_belief_[component().place[variable]]];
    }

    enum class State : std::uint8_t { new_plan, running, stalled };

    State state_ = State::new_plan;
    double sweep_cost_ = 0;
    double bound_ = 0;
    int idle_sweeps_ = 0;
    // A variable's belief in an option is its unary score plus all its messages, or -inf if no
    // allowed assignment has it.
    std::vector<double> beliefs_;
    std::vector<std::size_t> first_belief_;
    std::vector<double> messages_;  // for each table, variable and option
    std::vector<std::size_t> first_message_;
    std::vector<double> joint_;
};

}  // namespace ccm
