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

// exp(x) for x below 700, to the last bit or two, in steps that compilers vectorise: x = k ln 2 +
// r, so exp(x) = 2^k exp(r), and r is small enough for a Taylor series.
CCM_INLINE double exp_of(double x) {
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

// log(x) for x from 1e-300 up, likewise: x = 2^k m with m near 1, and log(m) = 2 artanh(s) for a
// small s. It is about -709 for 0.
CCM_INLINE double log_of(double x) {
    constexpr auto lowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
    constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
    constexpr double whole = 0x1p52;  // a small integer in its low bits adds just that to it
    const std::uint64_t exponent = (std::bit_cast<std::uint64_t>(x) + (one - lowest)) >> 52U;
    const double k =
        std::bit_cast<double>(exponent | std::bit_cast<std::uint64_t>(whole)) - (whole + 1023);
    const auto m = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) - (exponent << 52U) + one);
    constexpr std::array inverse_odds{1.0 / 19, 1.0 / 17, 1.0 / 15, 1.0 / 13, 1.0 / 11,
                                      1.0 / 9,  1.0 / 7,  1.0 / 5,  1.0 / 3,  1.0};
    const double s = (m - 1) / (m + 1);
    double series = 0;
    for (const double coefficient : inverse_odds) series = series * (s * s) + coefficient;
    return k * std::numbers::ln2 + 2 * s * series;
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
                sums[c] += exp_of(offsets[r] + row[c] - out[first + c]);
            }
        }
        CCM_KEEP_LOOP
        for (std::size_t c = 0; c < lanes; ++c) out[first + c] += log_of(sums[c]);
    }
}

CCM_INLINE void exponentiate(double* values, std::size_t size, double shift) {
    size = size / lanes * lanes;
    for (std::size_t k = 0; k < size; ++k) values[k] = exp_of(values[k] - shift);
}

CCM_INLINE void take_logs(double* values, std::size_t size, double shift) {
    size = size / lanes * lanes;
    for (std::size_t k = 0; k < size; ++k) values[k] = log_of(values[k]) + shift;
}

CCM_INLINE void mix_rows(const double* __restrict weights, std::size_t rows,
                         const double* __restrict matrix, std::size_t stride, std::size_t width,
                         double* __restrict out) {
    for (std::size_t first = 0; first < width; first += lanes) {
        std::array<double, lanes> sums{};
        for (std::size_t r = 0; r < rows; ++r) {
            const double* row = matrix + r * stride + first;
            CCM_KEEP_LOOP
            for (std::size_t c = 0; c < lanes; ++c) sums[c] += weights[r] * row[c];
        }
        std::copy(sums.begin(), sums.end(), out + first);
    }
}

CCM_INLINE void dot_rows(const double* __restrict weights, std::size_t rows,
                         const double* __restrict matrix, std::size_t stride, std::size_t width,
                         double* __restrict out) {
    for (std::size_t r = 0; r < rows; ++r) {
        std::array<double, lanes> sums{};
        for (std::size_t first = 0; first < width; first += lanes) {
            const double* row = matrix + r * stride + first;
            CCM_KEEP_LOOP
            for (std::size_t c = 0; c < lanes; ++c) sums[c] += weights[first + c] * row[c];
        }
        out[r] =
            (sums[0] + sums[4]) + (sums[1] + sums[5]) + (sums[2] + sums[6]) + (sums[3] + sums[7]);
    }
}

CCM_INLINE void add_outer(const double* __restrict column, std::size_t rows,
                          double* __restrict matrix, std::size_t stride, std::size_t width,
                          const double* __restrict row) {
    for (std::size_t r = 0; r < rows; ++r) {
        for (std::size_t first = 0; first < width; first += lanes) {
            double* own = matrix + r * stride + first;
            CCM_KEEP_LOOP
            for (std::size_t c = 0; c < lanes; ++c) own[c] += column[r] * row[first + c];
        }
    }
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

CCM_INLINE double range(const double* values, std::size_t size) {
    std::array<double, lanes> tops;
    std::array<double, lanes> bottoms;
    tops.fill(-infinity);
    bottoms.fill(infinity);
    for (std::size_t first = 0; first < size; first += lanes) {
        CCM_KEEP_LOOP
        for (std::size_t c = 0; c < lanes; ++c) {
            tops[c] = values[first + c] > tops[c] ? values[first + c] : tops[c];
            bottoms[c] = values[first + c] < bottoms[c] ? values[first + c] : bottoms[c];
        }
    }
    return std::ranges::max(tops) - std::ranges::min(bottoms);
}

CCM_INLINE bool are_below(const double* values, std::size_t size, double limit) {
    std::int64_t others = 0;
    for (std::size_t k = 0; k < size; ++k) others += values[k] < limit ? 0 : 1;
    return others == 0;
}

struct Baseline {
    template <auto kernel, class... Arguments>
    static auto call(Arguments... arguments) {
        return kernel(arguments...);
    }
};

#ifdef CCM_DISPATCH
struct Avx2 {
    template <auto kernel, class... Arguments>
    [[gnu::target("avx2")]] static auto call(Arguments... arguments) {
        return kernel(arguments...);
    }
};

struct Avx512 {
    template <auto kernel, class... Arguments>
    [[gnu::target("avx512f")]] static auto call(Arguments... arguments) {
        return kernel(arguments...);
    }
};
#endif

template <class Target>
Kernels compiled_for(const char* name) {
    return {name,
            Target::template call<max_plus>,
            Target::template call<log_sum_exp>,
            Target::template call<exponentiate>,
            Target::template call<take_logs>,
            Target::template call<mix_rows>,
            Target::template call<dot_rows>,
            Target::template call<add_outer>,
            Target::template call<max_plus_dot>,
            Target::template call<range>,
            Target::template call<are_below>};
}

Kernels widest() {
#ifdef CCM_DISPATCH
    if (__builtin_cpu_supports("avx512f")) return compiled_for<Avx512>("avx512");
    if (__builtin_cpu_supports("avx2")) return compiled_for<Avx2>("avx2");
#endif
    return compiled_for<Baseline>("baseline");
}

}  // namespace

const Kernels& kernels() {
    static const Kernels chosen = widest();
    return chosen;
}

}  // namespace ccm
