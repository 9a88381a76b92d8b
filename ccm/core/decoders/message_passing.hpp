// Tables too tangled to eliminate, by branch and bound on the dual of their LP relaxation.
//
// Message passing lowers the bound, and forbids the options that cannot beat the best answer so
// far. That often leaves parts which are apart, or narrow enough to eliminate. In a large sparse
// graph the relaxation is loose only in a few places, so those are solved alone, and grown until
// their answers agree with the rest (CombiLP: Haller, Swoboda and Savchynskyy, 2018).
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "decoders/buckets.hpp"
#include "decoders/decoder.hpp"
#include "decoders/network.hpp"

namespace ccm {

class MessagePassing final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "dual"; }

    // It keeps the bound and the best answer of the last call.
    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;
    bool recall(std::span<int> choice) const override;

  private:
    // What to try once message passing stalls. Each falls back on the next.
    enum class Stage : std::uint8_t { confine, aspire, branch };

    // The search of one network for an assignment whose objective is above `floor`.
    struct Goal {
        double floor = -infinity;
        Stage stage = Stage::confine;
        bool is_whole = false;  // whether its objectives differ by whole numbers
        double objective = -infinity;
        std::vector<int> choice{};

        void offer(double value, Choice candidate);
    };

    bool prepare(Query query, Watch& watch) override;
    void start();
    void solve(Network& network, Goal& goal);
    double improve(Network& network, std::span<const int> variables, Goal goal,
                   std::span<int> choice);
    bool descend(Network& network, Goal& goal, Stage stage, double floor);
    bool split(Network& network, Goal& goal);
    bool eliminate(Network& network, Goal& goal);
    void ascend(Network& network, Goal& goal, std::span<int> rounded);
    bool confine(Network& network, Goal& goal, std::span<int> choice);
    bool aspire(Network& network, Goal& goal);
    void branch(Network& network, Goal& goal, Choice rounded);
    int branching_variable(Network& network, double gap) const;
    bool is_open(const Network& network, const Goal& goal);

    Watch* watch_ = nullptr;
    double limit_ = 0;
    bool has_stopped_ = false;   // in this call, with nothing proved
    bool has_given_up_ = false;  // on this component
    double magnitude_ = 0;       // of the scores that were subtracted
    double bytes_ = 0;           // of the networks below the root
    int depth_ = 0;
    std::unique_ptr<Network> root_;
    Goal goal_;
    std::vector<double> blame_;
    Buckets buckets_;
};

}  // namespace ccm
