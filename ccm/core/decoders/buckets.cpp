// The half of `Buckets` that passes messages.
#include "decoders/buckets.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"
#include "decoders/masses.hpp"

namespace ccm {
namespace {

// A wide message is made in blocks of about this many cells, which stay in the cache.
constexpr std::size_t block_cells = 256;

// So many earlier matrices are searched for one that a bucket can share.
constexpr std::size_t recent_matrices = 4;

// A sum of weights is precise down to here, whatever has underflowed on the way.
constexpr double least_sum = 1e-200;

}  // namespace

bool Buckets::have_same_tables(const Bucket& a, const Bucket& b) const {
    if (a.size != b.size || a.cells != b.cells) return false;
    int j = a.joint_inputs;
    int k = b.joint_inputs;
    for (; j >= 0 && k >= 0; j = inputs_[j].next, k = inputs_[k].next) {
        const Input& x = inputs_[j];
        const Input& y = inputs_[k];
        if (x.scores != y.scores || x.beliefs != y.beliefs || x.step != y.step) return false;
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
        matrices_[bucket.matrix].weights.clear();
        find_offsets(bucket, 0, bucket.cells);
        fill(bucket, bucket.cells, matrices_[bucket.matrix].cells);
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

// For each joint input, where it has the cells of a block. They differ by a shift between blocks.
void Buckets::find_offsets(const Bucket& bucket, int outer_axes, std::size_t inner) {
    const auto inner_axes =
        std::span(axes_).subspan(bucket.first, bucket.width).subspan(outer_axes);
    reads_.clear();
    for (int k = bucket.joint_inputs; k >= 0; k = inputs_[k].next) {
        const std::size_t first = reads_.size() * inner;
        offsets_.resize(std::max(offsets_.size(), first + inner));
        std::uint32_t* offsets = &offsets_[first];
        offsets[0] = 0;
        Read read{&inputs_[k], first, 1, true};
        std::size_t known = 1;
        for (std::size_t a = inner_axes.size(); a-- > 0;) {
            std::uint32_t stride = 0;
            for (const Axis axis : axes_of(inputs_[k])) {
                stride += axis.position == inner_axes[a].position ? axis.stride : 0;
            }
            read.is_one_cell = read.is_one_cell && stride == 0;
            const std::size_t grown = known * buckets_[inner_axes[a].position].size;
            for (std::size_t c = known; c < grown; ++c) offsets[c] = offsets[c - known] + stride;
            if (read.run == known && stride == known) read.run = grown;
            known = grown;
        }
        reads_.push_back(read);
    }
}

// The sum of the joint inputs, as own options by the cells of a block, after `find_offsets`. The
// outer axes are where `options_` has them.
void Buckets::fill(const Bucket& bucket, std::size_t inner, std::vector<double>& matrix) {
    matrix.assign(padded(inner) * bucket.size, 0.0);
    combine(reads_, bucket, inner, &Input::scores, std::plus<>(), matrix.data());
}

// The inverse of `fill`: adds each cell of such a matrix to the beliefs of the inputs.
void Buckets::scatter(const Bucket& bucket, std::size_t inner, const double* joint) {
    for (const auto& [input, first, run, is_one_cell] : reads_) {
        if (input->beliefs == nullptr) continue;
        double* beliefs = input->beliefs + offset(*input, options_);
        const std::uint32_t* offsets = &offsets_[first];
        for (int option = 0; option < bucket.size; ++option, beliefs += input->step) {
            const double* row = joint + option * padded(inner);
            if (run >= shortest_run) {
                for (std::size_t c = 0; c < inner; c += run) {
                    double* own = beliefs + offsets[c];
                    std::transform(row + c, row + c + run, own, own, std::plus<>());
                }
            } else if (is_one_cell) {
                *beliefs += std::reduce(row, row + inner);
            } else {
                for (std::size_t c = 0; c < inner; ++c) beliefs[offsets[c]] += row[c];
            }
        }
    }
}

// How many axes of the separator number its blocks, and how many cells a block has.
std::pair<int, std::size_t> Buckets::blocks_of(const Bucket& bucket) const {
    int outer_axes = bucket.width;
    std::size_t inner = 1;
    while (outer_axes > 0) {
        const std::size_t grown =
            inner * buckets_[axes_[bucket.first + outer_axes - 1].position].size;
        if (inner > 1 && grown > block_cells) break;
        inner = grown;
        --outer_axes;
    }
    return {outer_axes, inner};
}

// Puts exp(local - top) in `row_`, and gives that top.
double Buckets::weigh_local(const Bucket& bucket) {
    const std::span<const double> local(&memory_[bucket.local], bucket.size);
    const double top = peak(local);
    std::ranges::copy(local, row_.begin());
    kernels().exponentiate(row_.data(), padded(local.size()), top);
    return top;
}

// The message as a product of a vector and a matrix. Gives false if that is not precise.
bool Buckets::multiply(const Bucket& bucket) {
    Matrix& matrix = matrices_[bucket.matrix];
    if (matrix.weights.empty()) {
        matrix.top = peak(matrix.cells);
        matrix.weights = matrix.cells;
        kernels().exponentiate(matrix.weights.data(), matrix.weights.size(), matrix.top);
    }
    const double top = weigh_local(bucket) + matrix.top;
    const std::size_t width = padded(bucket.cells);
    double* out = &memory_[bucket.output];
    kernels().mix_rows(row_.data(), bucket.size, matrix.weights.data(), width, width, out);
    if (*std::min_element(out, out + bucket.cells) < least_sum) return false;
    kernels().take_logs(out, width, top);
    return true;
}

void Buckets::pass_message(Bucket& bucket, Semiring semiring, Watch& watch) {
    const Reduction reduce = semiring == Semiring::max ? kernels().max_plus : kernels().log_sum_exp;
    const double* local = &memory_[bucket.local];
    double* out = &memory_[bucket.output];
    if (bucket.matrix >= 0) {
        watch.spend(costs::bucket + costs::cell * bucket.size * static_cast<double>(bucket.cells));
        bucket.is_multiplied = semiring == Semiring::sum && multiply(bucket);
        if (bucket.is_multiplied) return;
        reduce(local, matrices_[bucket.matrix].cells.data(), bucket.size, padded(bucket.cells),
               out);
        return;
    }
    const auto separator = std::span(axes_).subspan(bucket.first, bucket.width);
    const auto [outer_axes, inner] = blocks_of(bucket);
    find_offsets(bucket, outer_axes, inner);
    do {
        watch.spend(costs::bucket + 2 * costs::cell * bucket.size * static_cast<double>(inner));
        fill(bucket, inner, block_);
        // The padding spills into the next block, which then overwrites it.
        reduce(local, block_.data(), bucket.size, padded(inner), out);
        out += inner;
    } while (advance(separator.first(outer_axes)));
}

double Buckets::eliminate(Semiring semiring, Watch& watch) {
    if (!is_allocated_) allocate(watch);
    double total = 0;
    for (int position = size() - 1; position >= 0; --position) {
        Bucket& bucket = buckets_[position];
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

void Buckets::spread_by_matrix(const Bucket& bucket, Watch& watch) {
    watch.spend(costs::bucket + costs::cell * bucket.size * static_cast<double>(bucket.cells));
    Matrix& matrix = matrices_[bucket.matrix];
    const std::size_t width = padded(bucket.cells);
    const double top = weigh_local(bucket) + matrix.top;
    // P(separator) over the sum that the message is the logarithm of.
    block_.assign(width, -infinity);
    for (std::size_t c = 0; c < bucket.cells; ++c) block_[c] = top - memory_[bucket.output + c];
    kernels().exponentiate(block_.data(), width, 0);
    for (std::size_t c = 0; c < bucket.cells; ++c) block_[c] *= beliefs_[bucket.output + c];
    double* own = &beliefs_[bucket.local];
    kernels().dot_rows(block_.data(), bucket.size, matrix.weights.data(), width, width, own);
    for (int o = 0; o < bucket.size; ++o) own[o] *= row_[o];
    matrix.beliefs.resize(matrix.weights.size());
    kernels().add_outer(row_.data(), bucket.size, matrix.beliefs.data(), width, width,
                        block_.data());
}

void Buckets::spread_by_blocks(const Bucket& bucket, Watch& watch) {
    const auto separator = std::span(axes_).subspan(bucket.first, bucket.width);
    const auto [outer_axes, inner] = blocks_of(bucket);
    find_offsets(bucket, outer_axes, inner);
    std::size_t cell = bucket.output;
    do {
        watch.spend(costs::bucket + 4 * costs::cell * bucket.size * static_cast<double>(inner));
        const double* message = &memory_[cell];
        const double* weights = &beliefs_[std::exchange(cell, cell + inner)];
        if (std::all_of(weights, weights + inner, [](double weight) { return weight == 0; }))
            continue;
        fill(bucket, inner, block_);
        for (int o = 0; o < bucket.size; ++o) {
            double* joint = &block_[o * padded(inner)];
            const double local = memory_[bucket.local + o];
            for (std::size_t c = 0; c < inner; ++c) joint[c] = joint[c] + local - message[c];
            kernels().exponentiate(joint, padded(inner), 0);
            for (std::size_t c = 0; c < inner; ++c) joint[c] *= weights[c];
            beliefs_[bucket.local + o] += std::reduce(joint, joint + inner);
        }
        scatter(bucket, inner, block_.data());
    } while (advance(separator.first(outer_axes)));
}

// P(separator) is known once the earlier buckets are done, and P(option | separator) is the row
// less the message. Their product is added to every input, the later buckets' messages among them.
void Buckets::spread_beliefs(bool is_weighed, Watch& watch) {
    beliefs_.assign(buckets_.empty() ? 0 : buckets_.back().output + buckets_.back().cells, 0.0);
    for (const Bucket& bucket : buckets_) {
        if (bucket.message >= 0) inputs_[bucket.message].beliefs = &beliefs_[bucket.output];
        if (bucket.message < 0) beliefs_[bucket.output] = 1;
    }
    const auto matrices = std::span(matrices_).first(used_matrices_);
    for (Matrix& matrix : matrices) matrix.beliefs.clear();
    for (int position = 0; position < size(); ++position) {
        const Bucket& bucket = buckets_[position];
        if (is_weighed) {
            spread_by_weights(position, watch);
        } else if (bucket.is_multiplied) {
            spread_by_matrix(bucket, watch);
        } else {
            spread_by_blocks(bucket, watch);
        }
        const auto add_own = [&](double* to, std::size_t step) {
            for (int o = 0; to != nullptr && o < bucket.size; ++o) {
                to[o * step] += beliefs_[bucket.local + o];
            }
        };
        add_own(variables_[order_[position]].beliefs, 1);
        for (int k = bucket.unary_inputs; k >= 0; k = inputs_[k].next) {
            add_own(inputs_[k].beliefs, inputs_[k].step);
        }
    }
    for (auto& [position, cells, weights, top, beliefs] : matrices) {
        if (beliefs.empty()) continue;
        std::ranges::transform(beliefs, weights, beliefs.begin(), std::multiplies<>());
        find_offsets(buckets_[position], 0, buckets_[position].cells);
        scatter(buckets_[position], buckets_[position].cells, beliefs.data());
    }
}

double Buckets::marginals(Watch& watch) {
    double cells = 0;
    for (const Bucket& bucket : buckets_) cells += bucket.size * static_cast<double>(bucket.cells);
    const bool is_wide = costs::cell * cells > 4 * reading_;
    const std::optional<double> quick = is_wide ? eliminate_weights(watch) : std::nullopt;
    const double log_z = quick ? *quick : eliminate(Semiring::sum, watch);
    if (log_z > -infinity) spread_beliefs(quick.has_value(), watch);
    return log_z;
}

}  // namespace ccm
