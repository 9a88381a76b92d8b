// The inner loops of elimination and the trees, compiled for several instruction sets. The widest
// that the processor has is chosen when the module loads, and all give the same bits.
#pragma once

#include <cstddef>

namespace ccm {

// Rows are padded to a multiple of this.
constexpr std::size_t lanes = 8;

constexpr std::size_t padded(std::size_t width) {
    return (width + lanes - 1) / lanes * lanes;
}

// out[c] = the maximum, or the log-sum-exp, over r of (offsets[r] + matrix[r * width + c])
using Reduction = void (*)(const double* offsets, const double* matrix, std::size_t rows,
                           std::size_t width, double* out);

// Row r of the matrix starts at `r * stride`, and `width` is padded.
using Product = void (*)(const double* weights, std::size_t rows, const double* matrix,
                         std::size_t stride, std::size_t width, double* out);

struct Kernels {
    const char* instruction_set;
    Reduction max_plus;
    Reduction log_sum_exp;
    // values[k] = exp(values[k] - shift), for a `size` that is padded, and no overflow
    void (*exponentiate)(double* values, std::size_t size, double shift);
    // values[k] = log(values[k]) + shift, likewise, for values from 1e-300 up
    void (*take_logs)(double* values, std::size_t size, double shift);
    Product mix_rows;  // out[c] = the sum over r of weights[r] * matrix[r][c]
    Product dot_rows;  // out[r] = the sum over c of weights[c] * matrix[r][c]
    // matrix[r][c] += column[r] * row[c]
    void (*add_outer)(const double* column, std::size_t rows, double* matrix, std::size_t stride,
                      std::size_t width, const double* row);
    // The maximum over k of a[k] + b[k], for a `size` that is padded.
    double (*max_plus_dot)(const double* a, const double* b, std::size_t size);
    // The largest value less the least, likewise.
    double (*range)(const double* values, std::size_t size);
    // Whether all are under the limit, which NaN is not. `size` need not be padded.
    bool (*are_below)(const double* values, std::size_t size, double limit);
};

const Kernels& kernels();

}  // namespace ccm
