// A copy of some tables, in which score is shifted between tables and variables. No shift changes
// an assignment's objective, which is `bound` plus its entries. Every entry is at most 0, so an
// option whose entry is below the gap to a known answer cannot win. And since nothing cancels,
// rounding errs only by a tiny share of that gap.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Network {
  public:
    // An entry this close to 0 counts as 0.
    static constexpr double noise = 1e-12;

    // It leaves out forbidden options, variables with one option left, and tables that tie nothing.
    // Tables over the same variables are added up.
    Network(const Component& source, Watch& watch);

    // Likewise from these variables of a network, and the tables that read no others. Its
    // objectives leave out the parent's bound.
    Network(Network& parent, std::span<const int> variables, Watch& watch);

    Network(const Network&) = delete;
    Network& operator=(const Network&) = delete;

    // Lowers the bound, and forbids the options that cannot beat `floor`. `blame` has a number for
    // each root variable, which grows by the share of the gap that was closed there.
    void pass_messages(double floor, std::span<double> blame, Watch& watch);

    // Chooses each variable in turn, given those before it. Gives the objective.
    double round(std::span<int> choice, Watch& watch);

    // Moves all that the variable's tables say of it alone into its own scores.
    void collect(int variable);

    // The sum of the entries of these variables, and of the tables that read no others.
    double score(std::span<const int> variables, Choice choice);

    // The connected groups of the marked variables, by the tables that read no others.
    [[nodiscard]] std::vector<std::vector<int>> groups(std::vector<char> is_marked) const;

    // A lower bound on the cells of the first bucket of any elimination.
    [[nodiscard]] double smallest_bucket() const;

    // Gives the source's variables the options that this choice stands for.
    void write(Choice choice, std::span<int> source_choice) const;

    [[nodiscard]] int size() const { return static_cast<int>(domains_.size.size()); }
    [[nodiscard]] double bound() const { return bound_; }
    [[nodiscard]] const Domains& domains() const { return domains_; }
    [[nodiscard]] std::span<const Table> tables() const { return tables_; }
    [[nodiscard]] std::span<double> unary_of(int v) { return domains_.of(v, std::span(unary_)); }
    [[nodiscard]] std::size_t degree(int v) const { return links_of(v).size(); }
    [[nodiscard]] int root_of(int v) const { return roots_[v]; }
    // How much worse its second option looked than its first, in the last sweep.
    [[nodiscard]] double margin(int v) const { return margins_[v]; }
    // Of the margins that are no ties; inf if there are none.
    [[nodiscard]] double median_margin() const;
    [[nodiscard]] double sweep_cost() const { return sweep_cost_; }
    [[nodiscard]] double bytes() const;
    [[nodiscard]] double forbidden_share() const;

  private:
    // A table as one of its variables sees it: an array of `outer` by its options by `inner`.
    // Scopes ascend, so the variable is the table's first if `outer` is 1, and last if `inner` is.
    struct Link {
        double* cells;
        std::size_t outer;
        std::size_t inner;
        int table;

        [[nodiscard]] std::span<double> tops(std::span<double> row) const;
        void add(std::span<const double> row) const;
        void move(std::span<double> amounts, std::span<double> unary) const;
    };

    static double normalise(std::span<double> scores);
    Component part(std::span<const int> variables);
    std::vector<int> copy_variables(const Component& source);
    void copy_tables(const Component& source, std::span<const int> numbers, Watch& watch);
    void add_cells(const Component& source, std::span<const int> numbers, const Table& table,
                   const Scope& scope, double* cells);
    bool ties_anything(const Scope& scope, double* cells);
    void link_tables();
    void pull(const Link& link, std::span<double> unary);
    bool tighten(int variable, double gap, double& drop, std::span<double> blame);
    void sweep_variables(bool is_forward, double floor, std::span<double> blame, Watch& watch);
    void sweep_tables(double floor, std::span<double> blame, Watch& watch);
    [[nodiscard]] std::array<Link, Scope::widest> links_of(const Scope& scope, double* cells) const;

    [[nodiscard]] std::span<const Link> links_of(int v) const {
        return std::span(links_).subspan(first_link_[v], first_link_[v + 1] - first_link_[v]);
    }

    double bound_ = 0;
    double sweep_cost_ = 0;
    Domains domains_;
    std::vector<double> unary_;
    std::vector<Table> tables_;
    std::vector<double> cells_;
    std::vector<Link> links_;
    std::vector<std::size_t> first_link_;
    std::vector<double> margins_;
    std::vector<int> sources_;                // each variable's number in the source
    std::vector<int> source_options_;         // likewise for each option
    std::vector<std::pair<int, int>> fixed_;  // the source's other variables, with their options
    std::vector<int> roots_;                  // each variable's number in the first network
    // Scratch space.
    std::vector<int> place_;
    std::vector<double> row_;
    std::vector<std::size_t> offsets_;
};

}  // namespace ccm
