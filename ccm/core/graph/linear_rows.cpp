#include "graph/linear_rows.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/costs.hpp"
#include "base/set.hpp"

namespace ccm {

void LinearRows::clear() {
    tables_.clear();
    steps_.clear();
    step_index_.clear();
}

bool LinearRows::read(std::span<const Table* const> tables, std::span<const Factor* const> factors,
                      const Domains& domains, std::size_t most_left, Watch& watch) {
    read_tables_ = tables;
    read_factors_ = factors;
    entries_.clear();
    rows_.clear();
    soft_rows_.clear();
    row_index_.clear();
    origins_.clear();
    std::size_t left = 0;
    for (source_ = 0; source_ < factors.size() + tables.size(); ++source_) {
        const std::size_t before = entries_.size();
        const bool is_linear = source_ < factors.size()
                                   ? add(*factors[source_], domains)
                                   : add(*tables[source_ - factors.size()], domains, watch);
        watch.spend(costs::entry * static_cast<double>(1 + entries_.size() - before));
        if (is_linear) continue;
        const bool is_soft = source_ < factors.size() && add_soft_row(*factors[source_], domains);
        if (!is_soft && ++left > most_left) return false;
        origins_.push_back({source_, -1});
    }
    return true;
}

void LinearRows::leave_out(std::span<const std::uint8_t> is_taken,
                           std::vector<const Table*>& tables,
                           std::vector<const Factor*>& factors) const {
    std::size_t next = 0;
    for (const auto [source, row] : origins_) {
        if (source < next || (row >= 0 && is_taken[row] != 0)) continue;
        next = source + 1;
        if (source < read_factors_.size()) {
            factors.push_back(read_factors_[source]);
        } else {
            tables.push_back(read_tables_[source - read_factors_.size()]);
        }
    }
}

bool LinearRows::add(const Table& table, const Domains& domains, Watch& watch) {
    const Reading& reading = tables_.read(table, domains, watch);
    if (reading.cardinality) {
        for (int axis = 0; axis < table.scope.arity; ++axis) {
            const int literal = reading.cardinality->literals[axis];
            if (literal >= 0) entries_.push_back({table.scope[axis], literal});
        }
        close_row(reading.cardinality->low, reading.cardinality->high);
        return true;
    }
    for (const auto& [axes, literals] : reading.exclusions) {
        for (const int k : {0, 1}) entries_.push_back({table.scope[axes[k]], literals[k]});
        close_row(0, 1);
    }
    return !reading.exclusions.empty();
}

bool LinearRows::add(const Factor& factor, const Domains& domains) {
    if (const auto* count = dynamic_cast<const Count*>(&factor)) return add_count(*count);
    const Formula* formula = factor.required();
    return formula != nullptr && formula->op == Op::alldifferent &&
           add_alldifferent(*formula, domains);
}

int LinearRows::weights_of(const Count::Step& step) {
    const std::uint64_t hash = mix(step.coefficient, std::bit_cast<std::uintptr_t>(step.function));
    const int known = step_index_.find(hash, [&](int k) {
        return steps_[k].function == step.function && steps_[k].coefficient == step.coefficient;
    });
    if (known >= 0) return steps_[known].weights;
    std::vector<std::int64_t> numbers(step.function->codes.size());
    for (std::size_t option = 0; option < numbers.size(); ++option) {
        numbers[option] = step.at(option);
    }
    steps_.push_back({step.function, step.coefficient, tables_.pool.intern(numbers)});
    return steps_[step_index_.insert(hash)].weights;
}

bool LinearRows::add_count(const Count& count) {
    const auto is_unary = [](const Count::Step& step) { return step.scope.arity == 1; };
    if (count.penalty < infinity ||
        !std::all_of(count.steps.begin(), count.steps.end(), is_unary)) {
        return false;
    }
    for (const Count::Step& step : count.steps) {
        entries_.push_back({step.scope[0], weights_of(step)});
    }
    close_row(count.low, count.high);
    return true;
}

bool LinearRows::add_soft_row(const Factor& factor, const Domains& domains) {
    const auto* formula = dynamic_cast<const FormulaFactor*>(&factor);
    const Term* sum = formula != nullptr ? formula->distance_of() : nullptr;
    if (sum == nullptr || formula->weight <= -largest_score || formula->weight > 0) return false;
    const auto count = Count::around_zero(*sum, formula->term.formula->op == Op::max, domains);
    const auto is_unary = [](const Count::Step& step) { return step.scope.arity == 1; };
    if (count == nullptr || !std::ranges::all_of(count->steps, is_unary)) return false;
    const std::size_t first = entries_.size();
    for (const Count::Step& step : count->steps)
        entries_.push_back({step.scope[0], weights_of(step)});
    const std::int64_t constant = add_up_repeats(first);
    std::vector<Entry> own(entries_.begin() + static_cast<std::ptrdiff_t>(first), entries_.end());
    entries_.resize(first);
    const auto is_literal = [&](const Entry& entry) { return weights(entry).most == 1; };
    if (own.empty() || !std::ranges::all_of(own, is_literal)) return false;
    soft_rows_.push_back(
        {std::move(own), count->low - constant, count->high - constant, -formula->weight, &factor});
    return true;
}

// Each value is taken at most once.
bool LinearRows::add_alldifferent(const Formula& formula, const Domains& domains) {
    for (const Term& term : formula.operands) {
        if (term.formula != nullptr || term.scope.free(domains).arity > 1) return false;
    }
    Set values;
    values.clear();
    std::vector<std::vector<Entry>> takers;
    std::vector<std::int64_t> room;
    const auto number_of = [&](Value value) {
        if (values.insert(value)) {
            takers.emplace_back();
            room.push_back(1);
        }
        return values.position(value);
    };
    const Function* last = nullptr;
    std::vector<int> literals;  // for each value of the last function
    for (const Term& term : formula.operands) {
        if (term.is_constant() || term.function->values.size() == 1) {
            const std::int64_t number =
                number_of(term.is_constant() ? term.constant : term.function->values[0]);
            --room[number];
            continue;
        }
        const Function& function = *term.function;
        if (last != &function) {
            literals.clear();
            std::vector<std::int64_t> literal(function.codes.size());
            for (int code = 0; code < std::ssize(function.values); ++code) {
                std::transform(function.codes.begin(), function.codes.end(), literal.begin(),
                               [&](int own) { return own == code ? 1 : 0; });
                literals.push_back(tables_.pool.intern(literal));
            }
        }
        last = &function;
        for (std::size_t code = 0; code < literals.size(); ++code) {
            const std::int64_t number = number_of(function.values[code]);
            takers[number].push_back({term.scope.free(domains)[0], literals[code]});
        }
    }
    for (std::size_t number = 0; number < takers.size(); ++number) {
        entries_.insert(entries_.end(), takers[number].begin(), takers[number].end());
        close_row(0, room[number]);
    }
    return true;
}

// Leaves one entry for each variable, in order. Gives the constant that this takes out of the sum.
std::int64_t LinearRows::add_up_repeats(std::size_t first) {
    const std::span<Entry> own = std::span(entries_).subspan(first);
    const auto is_misplaced = [](const Entry& a, const Entry& b) {
        return a.variable >= b.variable;
    };
    if (std::adjacent_find(own.begin(), own.end(), is_misplaced) == own.end()) return 0;
    std::sort(own.begin(), own.end(),
              [](const Entry& a, const Entry& b) { return a.variable < b.variable; });
    std::int64_t constant = 0;
    std::size_t kept = 0;
    std::vector<std::int64_t> sum;
    for (std::size_t k = 0; k < own.size();) {
        Entry entry = own[k++];
        if (k < own.size() && own[k].variable == entry.variable) {
            for (sum = weights(entry).of; k < own.size() && own[k].variable == entry.variable;
                 ++k) {
                const Weights& more = weights(own[k]);
                for (const int option : more.support) sum[option] += more.of[option];
            }
            const std::int64_t least = *std::min_element(sum.begin(), sum.end());
            for (std::int64_t& number : sum) number -= least;
            constant += least;
            entry.weights = tables_.pool.intern(sum);
        }
        if (weights(entry).most > 0) own[kept++] = entry;
    }
    entries_.resize(first + kept);
    return constant;
}

// Makes a row of the entries after the last row's.
void LinearRows::close_row(std::int64_t low, std::int64_t high) {
    const std::size_t first = rows_.empty() ? 0 : rows_.back().end;
    const std::int64_t constant = add_up_repeats(first);
    const std::span<Entry> own = std::span(entries_).subspan(first);
    Row row{first, entries_.size(), low - constant, high - constant, 0, true};
    const std::int64_t unit = own.empty() ? 1 : weights(own[0]).most;
    for (const Entry& entry : own) {
        const Weights& each = weights(entry);
        row.most += each.most;
        row.is_count = row.is_count && each.most == unit && each.divisor == unit;
    }
    row.low = std::max<std::int64_t>(row.low, 0);
    row.high = std::min(row.high, row.most);
    if (row.is_count && row.high >= 0) {
        row.low = (row.low + unit - 1) / unit;
        row.high /= unit;
        row.most /= unit;
    }
    if (row.low > row.high || (row.low == 0 && row.high == row.most)) {
        // The search finds out that a row can never hold.
        if (row.low > row.high) origins_.push_back({source_, -1});
        entries_.resize(first);
        return;
    }
    // `a <= count` and `count <= b` come with opposite signs, and must meet as one row.
    if (weights(own[0], true).of < weights(own[0]).of) {
        for (Entry& entry : own) entry.weights = tables_.pool.complement(entry.weights);
        row = {row.first, row.end, row.most - row.high, row.most - row.low, row.most, row.is_count};
    }
    std::uint64_t hash = 0;
    for (const Entry& entry : own) hash = mix(hash + entry.weights, entry.variable);
    int number =
        row_index_.find(hash, [&](int k) { return std::ranges::equal(entries(rows_[k]), own); });
    if (number < 0) {
        rows_.push_back(row);
        number = row_index_.insert(hash);
    } else if (entries_.resize(first);
               row.low <= rows_[number].high && rows_[number].low <= row.high) {
        rows_[number].low = std::max(rows_[number].low, row.low);
        rows_[number].high = std::min(rows_[number].high, row.high);
    } else {
        number = -1;
    }
    origins_.push_back({source_, number});
}

}  // namespace ccm
