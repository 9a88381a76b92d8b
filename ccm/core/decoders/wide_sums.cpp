// The sums of `Buckets` with weights in place of their logarithms, so that a cell of a wide message
// takes no exponential. The processor's flags say whether any product left the range of a double.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/costs.hpp"
#include "decoders/buckets.hpp"
#include "decoders/kernels.hpp"
#include "decoders/masses.hpp"

namespace ccm {
namespace {

bool is_in_range() {
    return std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW | FE_INVALID) == 0;
}

// Writes exp(score - top) for each, and gives that top.
double weigh(std::span<const double> scores, double* weights) {
    const double top = peak(scores);
    std::ranges::transform(scores, weights, [top](double score) { return std::exp(score - top); });
    return top;
}

}  // namespace

// Gives the sum of what the tables were divided by, in logarithms.
double Buckets::weigh_tables() {
    const auto add_cells = [](std::size_t sum, const Raw& table) { return sum + table.cells; };
    weights_.resize(std::accumulate(tables_.begin(), tables_.end(), std::size_t{0}, add_cells));
    double log_z = 0;
    double* weights = weights_.data();
    for (auto input = inputs_.begin(); const Raw& table : tables_) {
        if (table.scores != nullptr) log_z += weigh({table.scores, table.cells}, weights);
        input++->weights = table.scores != nullptr ? weights : nullptr;
        weights += table.cells;
    }
    return log_z;
}

// Multiplies once, into `constant_`, all that is the same in each block. Gives what `blocks_of`
// does.
std::pair<int, std::size_t> Buckets::start_blocks(const Bucket& bucket) {
    const auto [outer_axes, inner] = blocks_of(bucket);
    find_offsets(bucket, outer_axes, inner);
    constant_.resize(padded(inner) * bucket.size);
    for (int o = 0; o < bucket.size; ++o) {
        std::fill_n(&constant_[o * padded(inner)], inner, memory_[bucket.local + o]);
    }
    const int last_outer = outer_axes > 0 ? axes_[bucket.first + outer_axes - 1].position : size();
    const auto fixed = std::ranges::partition(reads_, [&](const Read& read) {
        const auto is_outer = [&](Axis axis) { return axis.position >= last_outer; };
        return std::ranges::any_of(axes_of(*read.input), is_outer);
    });
    combine(fixed, bucket, inner, &Input::weights, std::multiplies<>(), constant_.data());
    varying_ = std::span(reads_.begin(), fixed.begin());
    return {outer_axes, inner};
}

// Leaves in `block_` the product of all that the bucket reads.
void Buckets::weigh_block(const Bucket& bucket, std::size_t inner) {
    block_ = constant_;
    combine(varying_, bucket, inner, &Input::weights, std::multiplies<>(), block_.data());
}

// Gives the logarithm of what its message and its variable's weights were divided by.
double Buckets::pass_weights(int position) {
    const Bucket& bucket = buckets_[position];
    double* local = &memory_[bucket.local];
    const double* unary = variables_[order_[position]].unary;
    std::fill_n(local, bucket.size, 1.0);
    const double shift = unary != nullptr ? weigh(std::span(unary, bucket.size), local) : 0;
    for (int k = bucket.unary_inputs; k >= 0; k = inputs_[k].next) {
        const Input& input = inputs_[k];
        if (input.weights == nullptr) continue;
        for (int o = 0; o < bucket.size; ++o) local[o] *= input.weights[o * input.step];
    }
    const auto [outer_axes, inner] = start_blocks(bucket);
    const std::span<double> message(&memory_[bucket.output], bucket.cells);
    double* out = message.data();
    double total = 0;
    do {
        weigh_block(bucket, inner);
        std::copy_n(block_.begin(), inner, out);
        for (int o = 1; o < bucket.size; ++o) {
            std::transform(out, out + inner, &block_[o * padded(inner)], out, std::plus<>());
        }
        total += std::reduce(out, out + inner);
        out += inner;
    } while (advance(separator(position).first(outer_axes)));
    if (bucket.message >= 0) inputs_[bucket.message].weights = message.data();
    // Most messages are of a harmless size, and are spared a second pass.
    if (bucket.message >= 0 && total > 1e-10 && total < 1e10) return shift;
    for (double& weight : message) weight *= 1 / total;
    return shift + std::log(total);
}

std::optional<double> Buckets::eliminate_weights(Watch& watch) {
    if (!is_allocated_) allocate(watch);
    std::feclearexcept(FE_ALL_EXCEPT);
    double log_z = weigh_tables();
    for (int position = size() - 1; position >= 0 && is_in_range(); --position) {
        const Bucket& bucket = buckets_[position];
        watch.spend(costs::bucket + costs::cell * bucket.size * static_cast<double>(bucket.cells));
        std::feclearexcept(FE_ALL_EXCEPT);  // The watch may have run other code.
        log_z += pass_weights(position);
    }
    return is_in_range() && std::isfinite(log_z) ? std::optional(log_z) : std::nullopt;
}

void Buckets::spread_by_weights(int position, Watch& watch) {
    const Bucket& bucket = buckets_[position];
    watch.spend(costs::bucket + costs::cell * bucket.size * static_cast<double>(bucket.cells));
    const auto [outer_axes, inner] = start_blocks(bucket);
    std::vector<double> shares(inner);  // P(separator) over the sum of its weights
    const double* chances = &beliefs_[bucket.output];
    do {
        weigh_block(bucket, inner);
        std::copy_n(block_.begin(), inner, shares.begin());
        for (int o = 1; o < bucket.size; ++o) {
            const double* row = &block_[o * padded(inner)];
            std::transform(row, row + inner, shares.begin(), shares.begin(), std::plus<>());
        }
        for (std::size_t c = 0; c < inner; ++c) {
            shares[c] = chances[c] / (shares[c] + static_cast<double>(shares[c] == 0));
        }
        for (int o = 0; o < bucket.size; ++o) {
            double* joint = &block_[o * padded(inner)];
            std::transform(joint, joint + inner, shares.begin(), joint, std::multiplies<>());
            beliefs_[bucket.local + o] += std::reduce(joint, joint + inner);
        }
        scatter(bucket, inner, block_.data());
        chances += inner;
    } while (advance(separator(position).first(outer_axes)));
}

}  // namespace ccm
