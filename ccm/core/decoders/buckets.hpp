// Bucket elimination over tables, in the max or the sum semiring.
//
// Variables stand in an order, and are eliminated from last to first. A table belongs to the
// bucket of its last variable. Eliminating that variable leaves a message, a table over the
// bucket's other variables, which are its separator. Afterwards the variables can be chosen from
// first to last: a bucket's row says exactly what each option leads to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/costs.hpp"
#include "base/watch.hpp"
#include "decoders/kernels.hpp"

namespace ccm {

enum class Semiring : std::uint8_t { max, sum };

class Buckets {
  public:
    struct Axis {
        int position;
        std::uint32_t stride;
    };

    void clear();

    // `unary` may be null, for zeros.
    int add_variable(int size, const double* unary);

    // `marginals` then adds each option's probability there.
    void set_beliefs(int variable, double* beliefs) { variables_[variable].beliefs = beliefs; }

    // A row-major table, whose entries `eliminate` first reads. Its cells may have beliefs too.
    void add_table(std::span<const int> scope, const double* scores, double* beliefs = nullptr);

    // Chooses the order. Gives the cost of one elimination, which is inf if it is past the limit.
    // Where no other method is exact, it pays to try several orders.
    double plan(Watch& watch, double limit = costs::most_elimination, int tries = 1);

    // The best objective, or log Z.
    double eliminate(Semiring semiring, Watch& watch);

    // Gives log Z, and if that is finite, adds to the beliefs.
    double marginals(Watch& watch);

    // The score of each option at a position, given the options at the earlier ones. The row is
    // valid until the next call, and is padded for the kernels.
    std::span<double> row(int position, std::span<const int> options);

    [[nodiscard]] int size() const { return static_cast<int>(variables_.size()); }
    [[nodiscard]] int position_of(int variable) const { return position_[variable]; }
    [[nodiscard]] int variable_at(int position) const { return order_[position]; }
    [[nodiscard]] std::span<const Axis> separator(int position) const;

  private:
    static constexpr std::size_t shortest_run = 4;  // that is worth a loop of its own

    struct Variable {
        int size;
        const double* unary;
        double* beliefs;
    };

    struct Raw {
        std::size_t first;  // in `scopes_`
        std::size_t arity;
        std::size_t cells;
        const double* scores;
        double* beliefs;
    };

    // A table or a message, as its bucket sees it.
    struct Input {
        const double* scores;
        const double* weights;  // their exponentials, up to a factor
        double* beliefs;
        std::size_t step;   // the stride of the bucket's own variable
        std::size_t first;  // of the other axes, in `axes_`
        int axes;
        int next;  // in the same bucket, or -1
        bool is_message;
    };

    // How a block of a bucket's message reads one of its inputs.
    struct Read {
        const Input* input;
        std::size_t first;  // in `offsets_`
        std::size_t run;    // so many neighbours in the block are neighbours in the input
        bool is_one_cell;
    };

    struct Bucket {
        int size = 0;
        int unary_inputs = -1;  // the heads of two lists
        int joint_inputs = -1;
        int message = -1;            // its input, if it has a separator
        std::size_t first = 0;       // of the separator, in `axes_`
        int width = 0;               // of the separator
        std::size_t cells = 1;       // of the message
        std::size_t local = 0;       // in `memory_`: the sum of all that reads its variable alone
        std::size_t output = 0;      // in `memory_`
        int matrix = -1;             // in `matrices_`, if its joint inputs never change
        bool is_multiplied = false;  // whether its last message came from that matrix's `weights`
    };

    // The sum of a bucket's joint inputs, which all buckets with the same tables share.
    struct Matrix {
        int position;
        std::vector<double> cells;
        // For sums, which then need no exponential for each cell: exp(cells - top), once needed.
        std::vector<double> weights;
        double top = 0;
        std::vector<double> beliefs;  // of all its buckets, divided by the weights
    };

    double plan_order(double limit, Watch& watch);
    [[nodiscard]] std::vector<std::vector<int>> neighbours(Watch& watch) const;
    void order_by_cardinality(const std::vector<std::vector<int>>& neighbours);
    bool order_by_fill(std::vector<std::vector<int>> neighbours, int round, double limit,
                       Watch& watch);
    int link(const double* scores, double* beliefs, bool is_message);
    void allocate(Watch& watch);
    [[nodiscard]] bool have_same_tables(const Bucket& a, const Bucket& b) const;
    void find_offsets(const Bucket& bucket, int outer_axes, std::size_t inner);
    void fill(const Bucket& bucket, std::size_t inner, std::vector<double>& matrix);
    void scatter(const Bucket& bucket, std::size_t inner, const double* joint);
    [[nodiscard]] std::pair<int, std::size_t> blocks_of(const Bucket& bucket) const;
    double weigh_local(const Bucket& bucket);
    bool multiply(const Bucket& bucket);
    void pass_message(Bucket& bucket, Semiring semiring, Watch& watch);
    void spread_by_matrix(const Bucket& bucket, Watch& watch);
    void spread_by_blocks(const Bucket& bucket, Watch& watch);
    void spread_beliefs(bool is_weighed, Watch& watch);
    double weigh_tables();
    std::pair<int, std::size_t> start_blocks(const Bucket& bucket);
    void weigh_block(const Bucket& bucket, std::size_t inner);
    double pass_weights(int position);
    std::optional<double> eliminate_weights(Watch& watch);
    void spread_by_weights(int position, Watch& watch);
    bool advance(std::span<const Axis> axes);

    [[nodiscard]] std::span<const Axis> axes_of(const Input& input) const {
        return std::span(axes_).subspan(input.first, static_cast<std::size_t>(input.axes));
    }

    [[nodiscard]] std::size_t offset(const Input& input, std::span<const int> options) const {
        std::size_t cell = 0;
        for (const Axis axis : axes_of(input))
            cell += std::size_t{axis.stride} * options[axis.position];
        return cell;
    }

    // Folds a block of each joint input's scores or weights into the rows of a matrix.
    void combine(std::span<const Read> reads, const Bucket& bucket, std::size_t inner,
                 const double* Input::* values, const auto& fold, double* matrix) const {
        for (const auto& [input, first, run, is_one_cell] : reads) {
            if (input->*values == nullptr) continue;
            const std::uint32_t* offsets = &offsets_[first];
            const double* block = input->*values + offset(*input, options_);
            for (int option = 0; option < bucket.size; ++option) {
                const double* cells = block + option * input->step;
                double* __restrict row = matrix + option * padded(inner);
                if (run >= shortest_run) {
                    for (std::size_t c = 0; c < inner; c += run) {
                        std::transform(row + c, row + c + run, cells + offsets[c], row + c, fold);
                    }
                } else if (is_one_cell) {
                    const double cell = *cells;
                    for (std::size_t c = 0; c < inner; ++c) row[c] = fold(row[c], cell);
                } else {
                    for (std::size_t c = 0; c < inner; ++c)
                        row[c] = fold(row[c], cells[offsets[c]]);
                }
            }
        }
    }

    std::vector<Variable> variables_;
    std::vector<Raw> tables_;
    std::vector<int> scopes_;
    std::vector<int> order_;
    std::vector<int> position_;
    std::vector<Bucket> buckets_;
    std::vector<Input> inputs_;
    std::vector<Axis> axes_;
    std::vector<Matrix> matrices_;
    std::size_t used_matrices_ = 0;
    bool is_allocated_ = false;
    std::vector<double> memory_;
    std::vector<double> beliefs_;
    std::vector<double> weights_;  // of the tables
    double reading_ = 0;           // the cost of one pass over them
    // Scratch space.
    std::vector<Axis> own_axes_;
    std::vector<int> options_;
    std::vector<Read> reads_;
    std::span<const Read> varying_;  // from block to block
    std::vector<double> constant_;
    std::vector<std::uint32_t> offsets_;
    std::vector<double> block_;
    std::vector<double> row_;
};

}  // namespace ccm
