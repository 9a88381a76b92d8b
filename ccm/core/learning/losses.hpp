// The structured losses of one instance, and their gradients.
//
// Below, f(y) is the objective, y ranges over the assignments that the hard rules allow, g over the
// gold ones, and Δ(y) is the number of variables that differ from their gold values. As f is linear
// in the tables and the penalties, its gradient counts the entries that an assignment selects, and
// that of log Z is the expectation of those counts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "interpreter/workspace.hpp"

namespace ccm::learning {

enum class Loss : std::uint8_t {
    mistakes,    // 1 where the best answer is not gold, with the gradient of max f(y) - max f(g)
    hinge,       // max (f(y) + Δ(y)) - max f(g)
    likelihood,  // log Σ exp (f(y) + margin Δ(y)) - log Σ exp f(g)
    log_z,       // log Σ exp f(y)
};

struct Example {
    Loss loss = Loss::log_z;
    double margin = 0;
    std::vector<int> gold;  // for each variable, a position in its set, or -1 if it is latent
    std::vector<int>
        wanted;  // the items to differentiate by: tables, learned penalties and weights

    double value = 0;
    std::vector<std::vector<double>> gradients;  // by item, laid out as its data
    std::vector<double> probabilities;           // of each declared option, under `log_z`
};

// It declines an example with no allowed gold, or that the decoders cannot settle exactly.
void differentiate(Example& example, const Instance& instance, Workspace& workspace, Watch& watch);

}  // namespace ccm::learning
