// Hard rules as linear rows: low <= the sum of some variables' weights <= high. Counts, small
// tables and `alldifferent` all come to this form, in which decoders look for their structures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/hard_tables.hpp"

namespace ccm {

class LinearRows {
  public:
    struct Entry {
        int variable;
        int weights;

        friend bool operator==(const Entry&, const Entry&) = default;
    };

    // Its entries ascend by variable. No row always holds, and no two have the same entries.
    struct Row {
        std::size_t first;
        std::size_t end;
        std::int64_t low;
        std::int64_t high;
        std::int64_t most;
        bool is_count;  // of literals: each weight but 0 stands for 1
    };

    // A count of literals that costs `slope` for each unit by which it is out of its bounds.
    struct SoftRow {
        std::vector<Entry> entries;
        std::int64_t low;
        std::int64_t high;
        double slope;
        const Factor* factor;
    };

    // Call it before the tables and factors that were read are freed.
    void clear();

    // Gives false once more than `most_left` of these have no linear form, soft rows aside.
    bool read(std::span<const Table* const> tables, std::span<const Factor* const> factors,
              const Domains& domains, std::size_t most_left, Watch& watch);

    // Whether these very lists were the last to be read.
    [[nodiscard]] bool has_read(std::span<const Table* const> tables,
                                std::span<const Factor* const> factors) const {
        return tables.data() == read_tables_.data() && factors.data() == read_factors_.data();
    }

    [[nodiscard]] std::span<const Row> rows() const { return rows_; }
    [[nodiscard]] std::span<const SoftRow> soft_rows() const { return soft_rows_; }
    [[nodiscard]] std::span<const Entry> entries(const Row& row) const {
        return std::span(entries_).subspan(row.first, row.end - row.first);
    }

    // An entry's weights, or else their complement.
    const Weights& weights(const Entry& entry, bool is_negated = false) {
        return tables_.pool[is_negated ? tables_.pool.complement(entry.weights) : entry.weights];
    }

    // Lists what was read, unless all its rows are taken. Soft rows are always listed.
    void leave_out(std::span<const std::uint8_t> is_taken, std::vector<const Table*>& tables,
                   std::vector<const Factor*>& factors) const;

  private:
    struct Origin {
        std::size_t source;  // among the factors and then the tables
        int row;             // -1 if it has no linear form
    };

    struct Step {
        const Function* function;
        std::int64_t coefficient;
        int weights;
    };

    bool add(const Table& table, const Domains& domains, Watch& watch);
    bool add(const Factor& factor, const Domains& domains);
    bool add_count(const Count& count);
    bool add_soft_row(const Factor& factor, const Domains& domains);
    bool add_alldifferent(const Formula& formula, const Domains& domains);
    int weights_of(const Count::Step& step);
    std::int64_t add_up_repeats(std::size_t first);
    void close_row(std::int64_t low, std::int64_t high);

    HardTables tables_;
    std::vector<Step> steps_;
    HashIndex step_index_;
    std::span<const Table* const> read_tables_;
    std::span<const Factor* const> read_factors_;
    std::size_t source_ = 0;
    std::vector<Entry> entries_;
    std::vector<Row> rows_;
    std::vector<SoftRow> soft_rows_;
    HashIndex row_index_;
    std::vector<Origin> origins_;
};

}  // namespace ccm
