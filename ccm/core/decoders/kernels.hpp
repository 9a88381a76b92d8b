// The inner loops of elimination and Eisner, compiled for several instruction sets. The widest that
// the processor has is chosen when the module loads, and all give the same bits.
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

struct Kernels {
    const char* instruction_set;
    Reduction max_plus;
    Reduction log_sum_exp;
    // values[k] = exp(values[k] - shift), for a `size` that is padded, and values up to `shift`
    void (*exponentiate)(double* values, std::size_t size, double shift);
    // The maximum over k of a[k] + b[k], for a `size` that is padded.
    double (*max_plus_dot)(const double* a, const double* b, std::size_t size);
};

const Kernels& kernels();

}  // namespace ccm
