// The sums inside a graph's wide factors, arranged so that a change of one variable touches only
// those that it alters. A change of queue in `forall q: sum(… where queue[t] == q) <= cap[q]`
// touches two, however many queues there are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/lists.hpp"
#include "graph/factors.hpp"

namespace ccm {

class Sums {
  public:
    // Either a row, which should lie between `low` and `high`, or an operand of a residue.
    struct Sum {
        double base = 0;  // its value where no entry or leaf adds to it
        double low = -infinity;
        double high = infinity;
        double penalty = 0;  // for a row that is out of bounds; inf if it is hard
        double slope = 0;    // likewise, for each unit
        double unit = 1;     // a usual amount
        double rounder = 0;  // amounts are rounded so that adding and subtracting them is exact
        bool has_leaves = false;  // or residues
        bool can_rise = false;    // by an entry
        bool can_fall = false;
        int residue = -1;
        Value* operand = nullptr;  // of the residue
        bool is_whole = true;
        std::vector<int> summands{};  // that are residues

        [[nodiscard]] double rounded(double amount) const { return (amount + rounder) - rounder; }
        [[nodiscard]] double excess(double value) const {
            return std::max({value - high, low - value, 0.0});
        }
    };

    // An option adds this amount to a sum.
    struct Entry {
        int sum;
        int variable;
        int option;
        double amount;
    };

    // A summand that reads several variables.
    struct Leaf {
        int sum;
        Scope scope;
        const Function* function;
        double coefficient;
    };

    // A formula that is no row: a factor, or else a summand of a sum. Its own long sums are
    // constants, which the search keeps up to date.
    struct Residue {
        const FormulaFactor* factor = nullptr;
        int sum = -1;
        double coefficient = 1;
        Term term{};
        double cost = 0;
        std::vector<int> sums{};
        std::vector<int> variables{};  // that it reads outside its sums
    };

    // Gives false if the factor is no count and no formula.
    bool add(const Factor& factor, const Domains& domains, Watch& watch);

    [[nodiscard]] double amount(const Leaf& leaf, std::size_t cell) const {
        return sums[leaf.sum].rounded(leaf.coefficient * leaf.function->at(cell).number());
    }

    std::vector<Sum> sums;
    std::vector<Entry> entries;  // by sum
    std::vector<Leaf> leaves;    // by sum
    std::vector<Residue> residues;

  private:
    // constant + Σ coefficient × term
    struct Linear {
        struct Summand {
            Term term;
            double coefficient;
        };

        std::vector<Summand> tables;
        std::vector<Summand> formulas;
        double constant = 0;

        void add(const Term& term, double coefficient);
    };

    // The cells at which a function does not have its commonest value.
    struct Sparse {
        double commonest;
        std::vector<std::pair<int, double>> others;
    };

    int add_sum(const Linear& linear, Sum sum);
    int add_residue(const Term& term, Residue residue);
    bool add_row(const FormulaFactor& factor);
    bool add_alldifferent(const Formula& formula);
    Term residue_of(const Term& term, int residue);
    const Sparse& sparse(const Function& function);

    const Domains* domains_ = nullptr;
    Watch* watch_ = nullptr;
    Formulas formulas_;
    std::unordered_map<const Function*, Sparse> sparse_;
};

}  // namespace ccm
