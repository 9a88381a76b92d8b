// Large neighbourhood search: some nearby variables are solved exactly while the rest stay put.
#pragma once

#include <span>
#include <vector>

#include "local/state.hpp"
#include "search/solver.hpp"

namespace ccm {

class Neighbourhood {
  public:
    Neighbourhood(const State& state, Random& random, Watch& watch);

    // Whether any variable may be freed.
    [[nodiscard]] bool has_any() const { return !seeds_.empty(); }

    // The best changes around a random variable, or none. The neighbourhoods grow for as long as
    // the solver finishes them within `work`.
    const Changes& improve(double work);

    // The best changes under these factors and the unary scores alone, or none.
    const Changes& satisfy(std::span<const Factor* const> factors, double work);

  private:
    void gather(int seed);
    bool take(int variable);
    void restart();
    void add_free();
    int add_variable(int size);
    Term conditioned(const Scope& scope, const Function& function);
    Term conditioned(const Term& term);
    template <class Visit>
    Scope for_each_cell(const Scope& scope, const Visit& visit) const;
    void add(const Table& table);
    void add(const Factor& factor);
    void add_count(const Count& count);
    void add_formula(const FormulaFactor& factor);
    bool solve(double work);

    const State* state_;
    Random* random_;
    Watch* watch_;
    std::vector<const Factor*> wide_;
    Lists<int> tables_of_;
    Lists<int> wide_of_;
    std::vector<int> seeds_;  // the variables that may be freed
    std::vector<int> place_;  // of each variable among the free ones, or else -1, or -2 if no seed
    std::vector<int> free_;
    double size_ = 6;

    Domains domains_;
    std::vector<int> variables_;
    std::vector<double> unary_;
    Factors factors_;
    Solver solver_;
    Changes changes_;
};

}  // namespace ccm
