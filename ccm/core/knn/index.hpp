// The training rows of the memory-based learner, arranged for the search.
//
// The distance between two rows is a sum over their features:
//   category   weight × (1 - similarity), or 0 if the values are equal
//   number     the absolute difference
//   bag        bag_weight × (1 - cosine)
// The similarity of two values a and b is Σ min(P(class | a), P(class | b)) over the classes, which
// is 1 - MVDM. It is 0 if either value is not frequent, which makes the distance plain overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "knn/rows.hpp"

namespace ccm::knn {

struct Settings {
    std::vector<double> weights;  // For each column of categories.
    double bag_weight = 0;
    double threshold = 0;       // A frequent value was seen at least this often.
    double tolerance = 0;       // Distances this close count as one distance.
    std::size_t depth = 0;      // How many of the first columns go in the trie.
    std::size_t rare_rows = 0;  // A rare value has at most this many rows.
};

// One column of categories. The more often a value was seen, the lower its code.
struct Column {
    std::vector<std::uint32_t> values;  // For each row.
    Lists rare;      // For each value, its rows if it is rare; otherwise an empty list.
    Lists by_value;  // For each frequent value, P(class | value) for its classes.
    Lists by_class;  // The transpose of `by_value`.

    [[nodiscard]] std::uint32_t frequent() const {
        return static_cast<std::uint32_t>(by_value.size());
    }
};

// A node of the trie. From `first` up to `last` are its children, by rising value, or a leaf's
// rows.
struct Node {
    std::uint32_t value;
    std::uint32_t first;
    std::uint32_t last;
};

struct Index {
    // The rows must be sorted by their first `depth` categories, and `counts` says how often each
    // was seen with each class. Values, terms and classes are numbered from 0, without gaps.
    // Throws std::invalid_argument for input on which a search would not be safe.
    Index(const Rows& rows, Lists counts, Settings chosen, const Poll& poll);

    std::size_t size;
    Settings settings;
    Lists classes;  // For each row, its classes and their counts.
    std::size_t class_count = 0;
    std::vector<Column> columns;
    std::vector<std::vector<double>> numbers;  // For each column, a number for each row.
    Lists postings;                            // For each term, its rows and their amounts.
    std::vector<Node> trie;                    // Level by level; the root is first.
};

}  // namespace ccm::knn
