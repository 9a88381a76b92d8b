// Marginals under clauses, counts and formulas over them, by weighted model counting.
#pragma once

#include <memory>

#include "counting/circuit.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

class Counting final : public Decoder {
  public:
    // `limit` is for compiling. With 0, it takes only a circuit that the process already has.
    explicit Counting(double limit) : limit_(limit) {}

    [[nodiscard]] const char* name() const override { return "counting"; }

    double marginals(std::span<double> options, Watch& watch) override;

  private:
    bool prepare(Query query, Watch& watch) override;

    double limit_;
    counting::Theory theory_;
    std::shared_ptr<const counting::Circuit> circuit_;
};

}  // namespace ccm
