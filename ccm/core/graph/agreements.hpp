// Scores that ask only whether two variables take the same option, as `group[i] == group[j]` does.
// If there are options enough and nothing tells them apart, the variables just form a partition.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/factors.hpp"

namespace ccm {

struct Agreement {
    int a;  // less than b, and with as many options
    int b;
    double apart;
    double together;

    static std::optional<Agreement> of(const Table& table, const Domains& domains);

    [[nodiscard]] double score(Choice choice) const {
        return choice[a] == choice[b] ? together : apart;
    }
};

// Their sum. As tables, those of n variables with n options would have n⁴ / 2 cells.
class Agreements final : public Factor {
  public:
    Agreements(std::vector<Agreement> all, const Domains& domains);

    [[nodiscard]] double score(const Domains& domains, Choice choice) const override;
    void explain(Nogood& nogood) const override;

    const std::vector<Agreement> pairs;
};

// An order in which the k-th variable allows more than k options, among them all that the earlier
// ones do, and scores them alike. Each cluster of any partition can then take an option of its own
// at its first variable. Empty if there is no such order.
std::vector<int> labelling_order(std::span<const int> variables, const Domains& domains,
                                 std::span<const double> unary);

// Holds a grounding's agreements back until it is known whether they need tables.
class PendingAgreements {
  public:
    void clear();

    // Gives false unless the table is an agreement with enough options for a partition.
    bool add(const Term& table, std::span<const double> by_code, const Domains& domains);

    [[nodiscard]] std::span<const Agreement> pairs() const { return pairs_; }

    // Whether the rest of the graph leaves it a problem of partitioning.
    [[nodiscard]] bool partitions(const FactorGraph& graph) const;

  private:
    std::vector<Agreement> pairs_;
    const Function* known_ = nullptr;  // to be an agreement
};

}  // namespace ccm
