#include "decoders/count_search.hpp"

#include <algorithm>

#include "base/costs.hpp"

namespace ccm {
namespace {

// In a count's slot: it is paid for, or can no longer be broken.
constexpr std::int64_t settled = -1;

}  // namespace

void CountSearch::prepare(const Buckets& buckets, const Component& component,
                          std::span<const Count* const> counts) {
    steps_.clear();
    constant_penalty_ = 0;
    size_.assign(buckets.size(), 0);
    for (int number = 0; const Count* count : counts) {
        if (count->steps.empty() && (count->low > 0 || count->high < 0)) {
            constant_penalty_ += count->penalty;
        }
        for (const Count::Step& table : count->steps) {
            Step step{.position = 0, .count = count, .table = &table, .positions = {}};
            step.number = number;
            for (const int variable : table.scope) {
                const int position = buckets.position_of(component.place[variable]);
                size_[position] = component.domains->size[variable];
                step.positions.push_back(position);
                step.position = std::max(step.position, position);
            }
            steps_.push_back(step);
        }
        ++number;
    }
    std::sort(steps_.begin(), steps_.end(), [](const Step& a, const Step& b) {
        if (a.position != b.position) return a.position < b.position;
        return a.number != b.number ? a.number < b.number : a.table < b.table;
    });
    first_step_.assign(buckets.size() + 1, 0);
    std::vector<std::int64_t> rest(counts.size(), 0);
    for (std::size_t k = steps_.size(); k-- > 0;) {
        Step& step = steps_[k];
        step.rest = rest[step.number];
        step.is_last = step.rest == 0;
        rest[step.number] += step.table->most;
        ++first_step_[step.position + 1];
    }
    for (int p = 0; p < buckets.size(); ++p) first_step_[p + 1] += first_step_[p];
    assign_slots(buckets, counts.size());
}

// A state has a slot for each count and variable that is live. Dead ones make room for others.
void CountSearch::assign_slots(const Buckets& buckets, std::size_t counts) {
    std::vector<int> last_read(buckets.size(), -1);
    for (int position = 0; position < buckets.size(); ++position) {
        for (const Buckets::Axis axis : buckets.separator(position)) {
            last_read[axis.position] = position;
        }
        for (const Step& step : steps_at(position)) {
            for (const int read : step.positions) last_read[read] = position;
        }
    }
    std::vector<int> spare;
    std::vector<int> slot_of_count(counts, -1);
    const auto take = [&] {
        if (spare.empty()) return static_cast<int>(width_++);
        const int slot = spare.back();
        spare.pop_back();
        return slot;
    };
    width_ = 0;
    slot_of_.assign(buckets.size(), -1);
    expires_.resize(std::max(expires_.size(), slot_of_.size()));
    for (std::vector<int>& each : std::span(expires_).first(slot_of_.size())) each.clear();
    for (int position = 0; position < buckets.size(); ++position) {
        for (std::size_t k = first_step_[position]; k < first_step_[position + 1]; ++k) {
            int& slot = slot_of_count[steps_[k].number];
            steps_[k].slot = slot = slot < 0 ? take() : slot;
            if (steps_[k].is_last) spare.push_back(slot);
        }
        for (const int dead : expires_[position]) spare.push_back(slot_of_[dead]);
        if (last_read[position] > position) {
            slot_of_[position] = take();
            expires_[last_read[position]].push_back(position);
        }
    }
}

// Writes the options that the state's position reads, and gives its row.
std::span<double> CountSearch::restore(Buckets& buckets, int state, std::span<int> options) {
    const int position = states_[state].position;
    const auto read = [&](int earlier) {
        options[earlier] = static_cast<int>(slots_[state * width_ + slot_of_[earlier]]);
    };
    for (const Buckets::Axis axis : buckets.separator(position)) read(axis.position);
    for (const Step& step : steps_at(position)) {
        for (const int other : step.positions) {
            if (other != position) read(other);
        }
    }
    return buckets.row(position, options);
}

// Takes the steps at a position, and gives the penalties that they make certain.
double CountSearch::count(int position, std::span<const int> options,
                          std::span<std::int64_t> slots) const {
    double penalty = 0;
    for (const Step& step : steps_at(position)) {
        std::int64_t& sum = slots[step.slot];
        if (sum != settled) {
            std::size_t cell = 0;
            for (const int read : step.positions) cell = cell * size_[read] + options[read];
            sum += step.table->at(cell);
            const Count& count = *step.count;
            if (sum > count.high || sum + step.rest < count.low) {
                penalty += count.penalty;
                sum = settled;
            } else if (sum >= count.low && sum + step.rest <= count.high) {
                sum = settled;
            }
        }
        if (step.is_last) sum = 0;
    }
    for (const int dead : expires_[position]) slots[slot_of_[dead]] = 0;
    if (slot_of_[position] >= 0) slots[slot_of_[position]] = options[position];
    return penalty;
}

void CountSearch::push(Extension extension) {
    if (!(extension.regret < infinity)) return;
    heap_.push_back(extension);
    std::push_heap(heap_.begin(), heap_.end());
}

void CountSearch::push_next_best(std::span<const double> row, int parent, int option) {
    int next = -1;
    double top = -infinity;
    double score = -infinity;
    for (int other = 0; other < std::ssize(row); ++other) {
        top = std::max(top, row[other]);
        const bool is_later =
            row[other] < row[option] || (row[other] == row[option] && other > option);
        if (is_later && row[other] > score) {
            score = row[other];
            next = other;
        }
    }
    if (next >= 0) push({states_[parent].regret + (top - score), parent, next, false});
}

std::optional<double> CountSearch::run(Buckets& buckets, std::span<int> options, Watch& watch,
                                       double limit) {
    if (buckets.size() == 0) return constant_penalty_;
    states_.assign(1, {.position = 0, .parent = -1, .option = 0, .regret = constant_penalty_});
    slots_.assign(width_, 0);
    heap_.clear();
    seen_.clear();
    seen_.insert(0);
    // The best extension of a new state has no more regret, so it need not go through the heap.
    bool is_diving = constant_penalty_ < infinity;
    while (is_diving || !heap_.empty()) {
        const auto bytes = static_cast<double>(8 * slots_.size() + 64 * states_.size());
        if (watch.spent() > limit || bytes > costs::most_search_bytes) return std::nullopt;
        Extension extension{states_.back().regret, static_cast<int>(states_.size()) - 1, 0, false};
        if (!is_diving) {
            std::pop_heap(heap_.begin(), heap_.end());
            extension = heap_.back();
            heap_.pop_back();
        }
        const int position = states_[extension.parent].position;
        const std::span<const double> row = restore(buckets, extension.parent, options);
        watch.spend(costs::prefix + costs::cell * static_cast<double>(row.size() + width_));
        if (is_diving) extension.option = argmax(row);
        is_diving = false;
        if (!extension.has_paid) push_next_best(row, extension.parent, extension.option);

        options[position] = extension.option;
        const std::size_t end = slots_.size();
        slots_.resize(end + width_);
        const std::span<std::int64_t> slots = std::span(slots_).subspan(end);
        std::copy_n(slots_.data() + extension.parent * width_, width_, slots.begin());
        const double penalty = count(position, options, slots);
        if (penalty > 0 && !extension.has_paid) {
            push({extension.regret + penalty, extension.parent, extension.option, true});
            slots_.resize(end);
            continue;
        }
        if (position + 1 == buckets.size()) {
            for (int at = extension.parent; at > 0; at = states_[at].parent) {
                options[states_[at].position - 1] = states_[at].option;
            }
            return extension.regret;
        }
        std::uint64_t hash = position + 1;
        for (const std::int64_t slot : slots) hash = mix(hash, static_cast<std::uint64_t>(slot));
        const auto is_twin = [&](int other) {
            return states_[other].position == position + 1 &&
                   std::equal(slots.begin(), slots.end(), slots_.data() + other * width_);
        };
        if (seen_.find(hash, is_twin) >= 0) {
            slots_.resize(end);
            continue;
        }
        seen_.insert(hash);
        states_.push_back({position + 1, extension.parent, extension.option, extension.regret});
        is_diving = true;
    }
    return infinity;
}

}  // namespace ccm
