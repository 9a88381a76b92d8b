// Rows of features, as the search for nearest neighbours takes them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

namespace ccm::knn {

// Called now and then during long work. It may throw, which abandons the work.
using Poll = std::function<void()>;

// A sparse matrix. List `i` is the `items` from `starts[i]` to `starts[i + 1]`, each with an
// amount.
struct Lists {
    std::vector<std::size_t> starts{0};
    std::vector<std::uint32_t> items;
    std::vector<double> amounts;

    [[nodiscard]] std::size_t size() const { return starts.size() - 1; }

    void add(std::uint32_t item, double amount) {
        items.push_back(item);
        amounts.push_back(amount);
    }
    void end_list() { starts.push_back(items.size()); }

    // Calls `visit(item, amount)` for each entry of a list.
    template <typename Visit>
    void for_each(std::size_t list, Visit visit) const {
        for (std::size_t i = starts[list], end = starts[list + 1]; i < end; ++i) {
            visit(items[i], amounts[i]);
        }
    }

    // Throws unless these are `lists` lists, with items below `width` and finite amounts.
    void check(std::size_t lists, std::size_t width) const;
    // One more than the largest item.
    [[nodiscard]] std::size_t width() const;
    // For each item, the lists that have it, in rising order.
    [[nodiscard]] Lists transposed() const;
};

// A dense matrix, stored row by row.
template <typename T>
struct Matrix {
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::vector<T> cells;

    [[nodiscard]] std::span<const T> row(std::size_t i) const {
        return {cells.data() + (i * columns), columns};
    }
};

struct Rows {
    Matrix<std::int32_t> categories;  // Codes from 0; in a query, -1 is a value never seen.
    Matrix<double> numbers;           // Already multiplied by their weights.
    Lists bags;                       // Vectors of length 1 over the terms.

    [[nodiscard]] std::size_t size() const { return categories.rows; }

    // Throws unless the three parts have equally many rows, and all numbers are finite.
    void check(std::size_t terms) const;
};

inline void require(bool holds, const char* fault) {
    if (!holds) {
        throw std::invalid_argument(fault);
    }
}

// Sums amounts by item. Emptying it takes time in the number of items that it holds.
class Tally {
  public:
    explicit Tally(std::size_t width) : totals_(width) {}

    // The amount must be positive.
    void add(std::uint32_t item, double amount) {
        if (totals_[item] == 0) {
            held_.push_back(item);
        }
        totals_[item] += amount;
    }

    // Puts the items in rising order. Otherwise they stay in the order of their first amounts.
    void sort() { std::ranges::sort(held_); }

    // Appends the sums to `lists` as one list, and starts again from zero.
    void move_to(Lists& lists);

  private:
    std::vector<double> totals_;
    std::vector<std::uint32_t> held_;
};

}  // namespace ccm::knn
