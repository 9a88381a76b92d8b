#include "knn/index.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace ccm::knn {
namespace {

// Rows and nodes are numbered in 32 bits.
constexpr std::size_t kMostRows = std::numeric_limits<std::int32_t>::max();

bool is_weight(double weight) {
    return std::isfinite(weight) && weight >= 0;
}

void check(const Rows& rows, const Lists& classes, const Settings& settings) {
    require(rows.size() >= 1 && rows.size() <= kMostRows, "there are no rows, or too many");
    // Without gaps, no code reaches the number of entries. That bounds the tables made for codes.
    rows.check(rows.bags.items.size());
    classes.check(rows.size(), classes.items.size());
    require(std::ranges::all_of(classes.amounts, [](double count) { return count > 0; }),
            "the count of a class is not positive");
    require(std::ranges::all_of(
                rows.categories.cells,
                [&](std::int32_t code) { return code >= 0 && std::cmp_less(code, rows.size()); }),
            "the code of a category is out of range");
    require(settings.weights.size() == rows.categories.columns,
            "there must be one weight for each column of categories");
    require(std::ranges::all_of(settings.weights, is_weight) && is_weight(settings.bag_weight) &&
                is_weight(settings.tolerance),
            "a weight or the tolerance is negative or not finite");
    require(settings.depth <= rows.categories.columns, "the trie is deeper than the categories");
}

template <typename Result, typename T>
std::vector<Result> column_of(const Matrix<T>& matrix, std::size_t column) {
    std::vector<Result> cells(matrix.rows);
    for (std::size_t row = 0; row < matrix.rows; ++row) {
        cells[row] = static_cast<Result>(matrix.row(row)[column]);
    }
    return cells;
}

// For each value, the rows that have it.
Lists rows_by_value(const std::vector<std::uint32_t>& values) {
    Lists own{std::vector<std::size_t>(values.size() + 1), values,
              std::vector<double>(values.size())};
    std::iota(own.starts.begin(), own.starts.end(), std::size_t{0});
    return own.transposed();
}

Lists short_lists(const Lists& lists, std::size_t longest) {
    Lists kept;
    for (std::size_t list = 0; list < lists.size(); ++list) {
        if (lists.starts[list + 1] - lists.starts[list] <= longest) {
            lists.for_each(list,
                           [&](std::uint32_t item, double amount) { kept.add(item, amount); });
        }
        kept.end_list();
    }
    return kept;
}

// P(class | value) for each value before the first that is not frequent.
Lists class_shares(const Lists& rows, const Index& index) {
    Lists shares;
    Tally tally(index.class_count);
    for (std::size_t value = 0; value < rows.size(); ++value) {
        double total = 0;
        rows.for_each(value, [&](std::uint32_t row, double) {
            index.classes.for_each(row, [&](std::uint32_t label, double count) {
                tally.add(label, count);
                total += count;
            });
        });
        if (total < index.settings.threshold) {
            break;
        }
        tally.sort();
        tally.move_to(shares);
        for (std::size_t i = shares.starts[value]; i < shares.amounts.size(); ++i) {
            shares.amounts[i] /= total;
        }
    }
    return shares;
}

// Splits each leaf, from `first_leaf` on, into a child for each run of equal values in its rows.
void add_level(std::vector<Node>& trie, std::size_t first_leaf,
               const std::vector<std::uint32_t>& values) {
    require(trie.size() + values.size() <= 2 * kMostRows, "the trie has too many nodes");
    for (std::size_t parent = first_leaf, end = trie.size(); parent < end; ++parent) {
        const Node leaf = trie[parent];
        trie[parent].first = static_cast<std::uint32_t>(trie.size());
        for (std::uint32_t row = leaf.first; row < leaf.last; ++row) {
            if (row == leaf.first || values[row] > values[row - 1]) {
                trie.push_back({values[row], row, row});
            }
            require(trie.back().value == values[row], "the rows are not sorted");
            ++trie.back().last;
        }
        trie[parent].last = static_cast<std::uint32_t>(trie.size());
    }
}

}  // namespace

Index::Index(const Rows& rows, Lists counts, Settings chosen, const Poll& poll)
    : size(rows.size()), settings(std::move(chosen)), classes(std::move(counts)) {
    check(rows, classes, settings);
    class_count = classes.width();
    postings = rows.bags.transposed();
    for (std::size_t i = 0; i < rows.numbers.columns; ++i) {
        poll();
        numbers.push_back(column_of<double>(rows.numbers, i));
    }
    for (std::size_t i = 0; i < rows.categories.columns; ++i) {
        poll();
        Column& column = columns.emplace_back();
        column.values = column_of<std::uint32_t>(rows.categories, i);
        const Lists by_value = rows_by_value(column.values);
        column.rare = short_lists(by_value, settings.rare_rows);
        column.by_value = class_shares(by_value, *this);
        column.by_class = column.by_value.transposed();
    }
    trie.push_back({0, 0, static_cast<std::uint32_t>(size)});
    for (std::size_t level = 0, first_leaf = 0; level < settings.depth; ++level) {
        add_level(trie, std::exchange(first_leaf, trie.size()), columns[level].values);
    }
}

}  // namespace ccm::knn
