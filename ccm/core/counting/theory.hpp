// A component as inequalities over whole numbers, of which clauses are the simplest, and tables
// that only weigh assignments. A subformula gets a variable that the others determine, so the
// assignments stay one to one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"

namespace ccm::counting {

// 128 bits, so that two different things are as good as never taken for one.
struct Fingerprint {
    std::uint64_t low = 0;
    std::uint64_t high = 0;

    // A fingerprint is of a set: the order of these calls does not matter.
    void add(std::uint64_t kind, std::uint64_t number, std::uint64_t value);

    friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;
};

class Theory {
  public:
    // What a variable adds to a row: `weights[first + option]`, from 0 up to `most`.
    struct Entry {
        int variable;
        int first;
        std::int64_t most;
    };

    struct Weighing {
        Scope scope;
        const double* scores;   // null for zeros
        double* probabilities;  // or null
        int first_leaf;
    };

    // Gives false if some factor has no such form.
    bool read(const Component& component, Watch& watch);

    // Of all but the scores.
    [[nodiscard]] Fingerprint fingerprint() const;

    Domains domains;  // the component's variables by place, and then the added ones
    Lists<Entry> rows;
    std::vector<std::int64_t> needs;  // what each row must add up to, at least
    std::vector<std::int64_t> weights;
    std::vector<Weighing> weighings;
    int leaves = 0;  // one for each option, and then for each cell of each weighing

  private:
    // A constant plus a number for each option of some variables.
    struct Sum {
        std::int64_t constant = 0;
        std::map<int, std::vector<std::int64_t>> terms;

        Sum& add(const Sum& other, std::int64_t factor = 1);
        [[nodiscard]] std::pair<std::int64_t, std::int64_t> range() const;
    };

    int add_variable(int size);
    void add_table(const Table& table);
    bool add_factor(const Factor& factor);
    void require(const Sum& sum, std::int64_t need);
    void require_unless(const Scope& scope, std::size_t cell, Sum clause);
    Sum at_least(const Sum& sum, std::int64_t need);
    Sum total(const Count& count);
    Sum holds(const Count& count);
    Sum value(const Scope& scope, const std::vector<std::int64_t>& cells);
    std::optional<Sum> are_different(const std::vector<Term>& terms);
    std::optional<Sum> truth(const Term& term);
    [[nodiscard]] Scope local(const Scope& scope) const;

    const Component* component_ = nullptr;
    Watch* watch_ = nullptr;
    std::vector<std::vector<double>> owned_;
};

}  // namespace ccm::counting
