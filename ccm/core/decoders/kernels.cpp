#include "decoders/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/watch.hpp"

#if defined(__x86_64__) && defined(__GNUC__)
#define CCM_DISPATCH
#define CCM_INLINE [[gnu::always_inline]] inline
#else
#define CCM_INLINE inline
#endif

// GCC would unroll a short loop in full before it thinks of vectorising it.
#if defined(__GNUC__) && !defined(__clang__)
#define CCM_KEEP_LOOP _Pragma("GCC unroll 4")
#else
#define CCM_KEEP_LOOP
#endif

namespace ccm {
namespace {

// exp(x) for x <= 0, to the last bit or two, in steps that compilers vectorise: x = k ln 2 + r,
// so exp(x) = 2^k exp(r), and r is small enough for a Taylor series.
CCM_INLINE double exp_of_negative(double x) {
    constexpr double lowest = -708;
    constexpr double rounder = 0x1.8p52;  // adding it leaves a whole number in the low bits
    // NOLINTNEXTLINE(modernize-use-std-numbers): it ends in zeros, so that k * ln2_high is exact
    constexpr double ln2_high = 0x1.62e42feep-1;
    constexpr double ln2_low = 0x1.a39ef35793c76p-33;
    constexpr std::array inverse_factorials{1.0 / 6227020800,
                                            1.0 / 479001600,
                                            1.0 / 39916800,
                                            1.0 / 3628800,
                                            1.0 / 362880,
                                            1.0 / 40320,
                                            1.0 / 5040,
                                            1.0 / 720,
                                            1.0 / 120,
                                            1.0 / 24,
                                            1.0 / 6,
                                            1.0 / 2,
                                            1.0,
                                            1.0};
    const double shifted = x * std::numbers::log2e + rounder;
    const double k = shifted - rounder;
    const double r = x - k * ln2_high - k * ln2_low;
    double series = 0;
    for (const double coefficient : inverse_factorials) series = series * r + coefficient;
    const auto power = std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1023) << 52U);
    // A mask rather than a branch. It also turns the NaN of -inf - -inf into 0.
    const std::uint64_t mask = x > lowest ? ~std::uint64_t{0} : 0;
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(series * power) & mask);
}

// So many columns at a time, whose running maxima stay in registers.
template <std::size_t columns>
CCM_INLINE void max_plus_columns(const double* offsets, const double* matrix, std::size_t rows,
                                 std::size_t width, double* out) {
    std::array<double, columns> tops;
    tops.fill(-infinity);
    for (std::size_t r = 0; r < rows; ++r) {
        CCM_KEEP_LOOP
        for (std::size_t c = 0; c < columns; ++c) {
            const double score = offsets[r] + matrix[r * width + c];
            tops[c] = score > tops[c] ? score : tops[c];
        }
    }
    std::copy(tops.begin(), tops.end(), out);
}

CCM_INLINE void max_plus(const double* offsets, const double* matrix, std::size_t rows,
                         std::size_t width, double* out) {
    std::size_t first = 0;
    for (; first + 3 * lanes <= width; first += 3 * lanes) {
        max_plus_columns<3 * lanes>(offsets, matrix + first, rows, width, out + first);
    }
    if (width - first == 2 * lanes) {
        max_plus_columns<2 * lanes>(offsets, matrix + first, rows, width, out + first);
    } else if (first < width) {
        max_plus_columns<lanes>(offsets, matrix + first, rows, width, out + first);
    }
}

CCM_INLINE void log_sum_exp(const double* __restrict offsets, const double* __restrict matrix,
                            std::size_t rows, std::size_t width, double* __restrict out) {
    max_plus(offsets, matrix, rows, width, out);
    for (std::size_t first = 0; first < width; first += lanes) {
        std::array<double, lanes> sums{};
        for (std::size_t r = 0; r < rows; ++r) {
            const double* row = matrix + r * width + first;
            CCM_KEEP_LOOP
            for (std::size_t c = 0; c < lanes; ++c) {
                sums[c] += exp_of_negative(offsets[r] + row[c] - out[first + c]);
            }
        }
        for (std::size_t c = 0; c < lanes; ++c) out[first + c] += std::log(sums[c]);
    }
}

CCM_INLINE void exponentiate(double* values, std::size_t size, double shift) {
    size = size / lanes * lanes;
    for (std::size_t k = 0; k < size; ++k) values[k] = exp_of_negative(values[k] - shift);
}

CCM_INLINE double max_plus_dot(const double* a, const double* b, std::size_t size) {
    std::array<double, lanes> tops;
    tops.fill(-infinity);
    for (std::size_t first = 0; first < size; first += lanes) {
        CCM_KEEP_LOOP
        for (std::size_t c = 0; c < lanes; ++c) {
            const double score = a[first + c] + b[first + c];
            tops[c] = score > tops[c] ? score : tops[c];
        }
    }
    return *std::max_element(tops.begin(), tops.end());
}

#ifdef CCM_DISPATCH
template <auto kernel, class... Arguments>
[[gnu::target("avx2")]] auto with_avx2(Arguments... arguments) {
    return kernel(arguments...);
}

template <auto kernel, class... Arguments>
[[gnu::target("avx512f")]] auto with_avx512(Arguments... arguments) {
    return kernel(arguments...);
}
#endif

Kernels widest() {
#ifdef CCM_DISPATCH
    if (__builtin_cpu_supports("avx512f")) {
        return {"avx512", with_avx512<max_plus>, with_avx512<log_sum_exp>,
                with_avx512<exponentiate>, with_avx512<max_plus_dot>};
    }
    if (__builtin_cpu_supports("avx2")) {
        return {"avx2", with_avx2<max_plus>, with_avx2<log_sum_exp>, with_avx2<exponentiate>,
                with_avx2<max_plus_dot>};
    }
#endif
    return {"baseline", max_plus, log_sum_exp, exponentiate, max_plus_dot};
}

}  // namespace

const Kernels& kernels() {
    static const Kernels chosen = widest();
    return chosen;
}

}  // namespace ccm
