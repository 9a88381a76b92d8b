// The half of `Buckets` that passes messages.
#include "decoders/buckets.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"

namespace ccm {
namespace {

// A wide message is made in blocks of about this many cells, which stay in the cache.
constexpr std::size_t block_cells = 256;

// So many earlier matrices are searched for one that a bucket can share.
constexpr std::size_t recent_matrices = 4;

}  // namespace

bool Buckets::have_same_tables(const Bucket& a, const Bucket& b) const {
    if (a.size != b.size || a.cells != b.cells) return false;
    int j = a.joint_inputs;
    int k = b.joint_inputs;
    for (; j >= 0 && k >= 0; j = inputs_[j].next, k = inputs_[k].next) {
        const Input& x = inputs_[j];
        const Input& y = inputs_[k];
        if (x.scores != y.scores || x.step != y.step) return false;
        if (axes_[x.first].stride != axes_[y.first].stride) return false;
    }
    return j == k;
}

void Buckets::allocate(Watch& watch) {
    std::size_t used = 0;
    std::size_t widest = 0;
    for (Bucket& bucket : buckets_) {
        bucket.local = used;
        bucket.output = used + bucket.size;
        used = bucket.output + bucket.cells + lanes;
        widest = std::max(widest, static_cast<std::size_t>(bucket.size));
    }
    if (memory_.size() < used) memory_.resize(used);
    row_.resize(padded(widest));
    options_.assign(buckets_.size(), 0);
    used_matrices_ = 0;
    for (int position = size() - 1; position >= 0; --position) {
        Bucket& bucket = buckets_[position];
        if (bucket.message >= 0) inputs_[bucket.message].scores = &memory_[bucket.output];
        bool is_fixed = bucket.width == 1;
        for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next) {
            is_fixed = is_fixed && !inputs_[k].is_message && inputs_[k].axes == 1;
        }
        if (!is_fixed) continue;
        const std::size_t oldest = used_matrices_ - std::min(used_matrices_, recent_matrices);
        for (std::size_t k = oldest; k < used_matrices_; ++k) {
            if (have_same_tables(bucket, buckets_[matrices_[k].position])) {
                bucket.matrix = static_cast<int>(k);
                break;
            }
        }
        if (bucket.matrix >= 0) continue;
        if (used_matrices_ == matrices_.size()) matrices_.emplace_back();
        bucket.matrix = static_cast<int>(used_matrices_++);
        matrices_[bucket.matrix].position = position;
        fill(bucket, 0, bucket.cells, matrices_[bucket.matrix].cells);
        watch.spend(costs::cell * bucket.size * static_cast<double>(bucket.cells));
    }
    is_allocated_ = true;
}

// Moves `options_` to the next cell over these axes. Gives false on coming back to the first.
bool Buckets::advance(std::span<const Axis> axes) {
    for (std::size_t k = axes.size(); k-- > 0;) {
        int& option = options_[axes[k].position];
        if (++option < buckets_[axes[k].position].size) return true;
        option = 0;
    }
    return false;
}

// The sum of the joint inputs, as own options by the cells of the separator's inner axes. The
// outer axes are where `options_` has them.
void Buckets::fill(const Bucket& bucket, int outer_axes, std::size_t inner,
                   std::vector<double>& matrix) {
    const std::size_t width = padded(inner);
    const auto inner_axes =
        std::span(axes_).subspan(bucket.first, bucket.width).subspan(outer_axes);
    matrix.assign(width * bucket.size, 0.0);
    offsets_.resize(inner);
    for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next) {
        const Input& input = inputs_[k];
        if (input.scores == nullptr) continue;
        offsets_[0] = offset(input, options_);
        std::size_t known = 1;
        for (std::size_t a = inner_axes.size(); a-- > 0;) {
            std::size_t stride = 0;
            for (const Axis axis : axes_of(input)) {
                stride += axis.position == inner_axes[a].position ? axis.stride : 0;
            }
            const std::size_t grown = known * buckets_[inner_axes[a].position].size;
            for (std::size_t c = known; c < grown; ++c) offsets_[c] = offsets_[c - known] + stride;
            known = grown;
        }
        const bool is_contiguous =
            inner_axes.size() == 1 && offsets_[inner - 1] - offsets_[0] == inner - 1;
        for (int option = 0; option < bucket.size; ++option) {
            const double* scores = input.scores + option * input.step;
            double* row = &matrix[option * width];
            if (is_contiguous) {
                std::transform(row, row + inner, scores + offsets_[0], row, std::plus<>());
            } else {
                for (std::size_t c = 0; c < inner; ++c) row[c] += scores[offsets_[c]];
            }
        }
    }
}

void Buckets::pass_message(const Bucket& bucket, Semiring semiring, Watch& watch) {
    const Reduction reduce = semiring == Semiring::max ? kernels().max_plus : kernels().log_sum_exp;
    const double* local = &memory_[bucket.local];
    double* out = &memory_[bucket.output];
    if (bucket.matrix >= 0) {
        watch.spend(costs::bucket + costs::cell * bucket.size * static_cast<double>(bucket.cells));
        reduce(local, matrices_[bucket.matrix].cells.data(), bucket.size, padded(bucket.cells),
               out);
        return;
    }
    const auto separator = std::span(axes_).subspan(bucket.first, bucket.width);
    int outer_axes = bucket.width;
    std::size_t inner = 1;
    while (outer_axes > 0) {
        const std::size_t grown = inner * buckets_[separator[outer_axes - 1].position].size;
        if (inner > 1 && grown > block_cells) break;
        inner = grown;
        --outer_axes;
    }
    do {
        watch.spend(costs::bucket + 2 * costs::cell * bucket.size * static_cast<double>(inner));
        fill(bucket, outer_axes, inner, block_);
        // The padding spills into the next block, which then overwrites it.
        reduce(local, block_.data(), bucket.size, padded(inner), out);
        out += inner;
    } while (advance(separator.first(outer_axes)));
}

double Buckets::eliminate(Semiring semiring, Watch& watch) {
    if (!is_allocated_) allocate(watch);
    double total = 0;
    for (int position = size() - 1; position >= 0; --position) {
        const Bucket& bucket = buckets_[position];
        double* local = &memory_[bucket.local];
        if (const double* unary = variables_[order_[position]].unary) {
            std::copy_n(unary, bucket.size, local);
            // Probabilities are differences, which a huge score on every option would round away.
            const double top =
                semiring == Semiring::sum ? *std::max_element(unary, unary + bucket.size) : 0;
            for (int o = 0; top != 0 && top > -infinity && o < bucket.size; ++o) local[o] -= top;
            total += top;
        } else {
            std::fill_n(local, bucket.size, 0.0);
        }
        for (int k = bucket.unary_inputs; k >= 0; k = inputs_[k].next) {
            const Input& input = inputs_[k];
            if (input.scores == nullptr) continue;
            for (int o = 0; o < bucket.size; ++o) local[o] += input.scores[o * input.step];
        }
        if (bucket.matrix >= 0 || bucket.width > 0) {
            pass_message(bucket, semiring, watch);
            continue;
        }
        double reduced = *std::max_element(local, local + bucket.size);
        if (semiring == Semiring::sum && reduced > -infinity) {
            double mass = 0;
            for (int o = 0; o < bucket.size; ++o) mass += std::exp(local[o] - reduced);
            reduced += std::log(mass);
        }
        memory_[bucket.output] = reduced;
        total += reduced;
    }
    return total;
}

std::span<double> Buckets::row(int position, std::span<const int> options) {
    const Bucket& bucket = buckets_[position];
    double* row = row_.data();
    const double* local = &memory_[bucket.local];
    if (bucket.matrix >= 0) {
        const std::size_t width = padded(bucket.cells);
        const double* column =
            &matrices_[bucket.matrix].cells[options[axes_[bucket.first].position]];
        for (int o = 0; o < bucket.size; ++o) row[o] = local[o] + column[o * width];
        return {row, static_cast<std::size_t>(bucket.size)};
    }
    // Summed in the order of `fill`, so that the row meets the message to the last bit.
    std::fill_n(row, bucket.size, 0.0);
    for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next) {
        const Input& input = inputs_[k];
        if (input.scores == nullptr) continue;
        const double* scores = input.scores + offset(input, options);
        for (int o = 0; o < bucket.size; ++o) row[o] += scores[o * input.step];
    }
    for (int o = 0; o < bucket.size; ++o) row[o] += local[o];
    return {row, static_cast<std::size_t>(bucket.size)};
}

// P(separator) is known once the earlier buckets are done, and P(option | separator) is the row
// less the message. Their product is added to every input, the later buckets' messages among them.
void Buckets::spread_beliefs(Watch& watch) {
    beliefs_.assign(buckets_.empty() ? 0 : buckets_.back().output + buckets_.back().cells, 0.0);
    for (const Bucket& bucket : buckets_) {
        if (bucket.message >= 0) inputs_[bucket.message].beliefs = &beliefs_[bucket.output];
        if (bucket.message < 0) beliefs_[bucket.output] = 1;
    }
    for (int position = 0; position < size(); ++position) {
        const Bucket& bucket = buckets_[position];
        const auto add = [&](double* to, std::size_t step, const double* from) {
            for (int o = 0; o < bucket.size; ++o) to[o * step] += from[o];
        };
        double* own = &beliefs_[bucket.local];
        std::size_t cell = bucket.output;
        do {
            watch.spend(costs::bucket + costs::table_lookup * bucket.size);
            if (const double weight = beliefs_[cell]; weight > 0) {
                const std::span<double> joint = row(position, options_);
                kernels().exponentiate(joint.data(), padded(joint.size()), memory_[cell]);
                for (double& probability : joint) probability *= weight;
                add(own, 1, joint.data());
                for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next) {
                    const Input& input = inputs_[k];
                    if (input.beliefs == nullptr) continue;
                    add(input.beliefs + offset(input, options_), input.step, joint.data());
                }
            }
            ++cell;
        } while (advance(separator(position)));
        if (double* beliefs = variables_[order_[position]].beliefs) add(beliefs, 1, own);
        for (int k = bucket.unary_inputs; k >= 0; k = inputs_[k].next) {
            if (inputs_[k].beliefs != nullptr) add(inputs_[k].beliefs, inputs_[k].step, own);
        }
    }
}

}  // namespace ccm
