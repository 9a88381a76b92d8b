// A component as a 0-1 program. Options of a variable that the rows do not tell apart form a class,
// of which only the best can win. A variable with two classes is one item, which is on or off. With
// more, each class is an item, and a row of its own says that exactly one of those is on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"
#include "decoders/masses.hpp"

namespace ccm {

class Items {
  public:
    // Each of these options of the variable adds the sign to a row.
    struct Literal {
        int variable;
        int sign;
        std::span<const int> options;
    };

    // In a row, an item; in a column, a row.
    struct Cell {
        int at;
        int sign;

        friend bool operator==(const Cell&, const Cell&) = default;
    };

    struct Bounds {
        std::int64_t low;
        std::int64_t high;
    };

    // The best score of an item's options when it is on, and when it is off.
    struct Scores {
        double on;
        double off;
    };

    void clear();
    void add(const Literal& literal) { literals_.add(literal); }
    void close_row(Bounds own);

    // The variables' own rows come after those that were added.
    void finish(const Component& component, Watch& watch);

    [[nodiscard]] int size() const { return static_cast<int>(items_.size()); }

    [[nodiscard]] Scores scores(int item, std::span<const double> unary) const {
        const Item& own = items_[item];
        const double* scores = &unary[own.offset];
        return {scores[best(scores, own.first, own.split)],
                own.split == own.end ? 0 : scores[best(scores, own.split, own.end)]};
    }

    // The odds of each item's being on, and the weight of all's being off. Nothing if some odds
    // are too long to be precise.
    std::optional<Mass> weigh(const Component& component, std::vector<Mass>& odds) const;

    // Adds each option's probability, given that of each item's being on.
    void spread(std::span<const double> chances, const Component& component,
                std::span<double> probabilities) const;

    // Writes the best options that agree with the items, and gives the sum of their scores.
    double write(std::span<const std::uint8_t> is_on, const Component& component,
                 std::span<int> choice) const;

    Lists<Cell> rows;
    Lists<Cell> columns;  // each ascends by row
    std::vector<Bounds> bounds;

  private:
    // In `options_`, those that turn it on, and then those that turn it off.
    struct Item {
        int variable;
        int first;
        int split;
        int end;
        std::size_t offset;  // of the variable among all options
    };

    [[nodiscard]] int best(const double* scores, int first, int end) const {
        int option = options_[first];
        for (int k = first + 1; k < end; ++k) {
            option = scores[options_[k]] > scores[option] ? options_[k] : option;
        }
        return option;
    }

    [[nodiscard]] std::span<const int> options(int first, int end) const {
        return std::span(options_).subspan(first, end - first);
    }

    void add_variable(int variable, std::size_t first_option, const Domains& domains);

    Lists<Literal> literals_;
    Lists<Cell> option_columns_;
    std::vector<std::size_t> first_option_;
    std::vector<Item> items_;
    std::vector<int> options_;
    std::vector<int> unread_;  // variables that are in no row
};

}  // namespace ccm
