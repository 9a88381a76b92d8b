#include "search/presolve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/costs.hpp"

namespace ccm {
namespace {

bool has_repeats(const Scope& scope) {
    return std::ranges::any_of(scope, [&](int v) { return std::ranges::count(scope, v) > 1; });
}

// One whose steps are each about a variable of its own, so that they move independently.
const Count* as_plain_count(const Factor* factor) {
    const auto* count = dynamic_cast<const Count*>(factor);
    const auto is_unary = [](const Count::Step& step) { return step.scope.arity == 1; };
    const bool is_plain = count != nullptr && count->steps.size() == count->variables.size() &&
                          std::ranges::all_of(count->steps, is_unary);
    return is_plain ? count : nullptr;
}

}  // namespace

double Presolve::cost(const Component& component) {
    double cells = 0;
    for (const Table* table : component.tables) {
        cells += static_cast<double>(table->scope.cells(*component.domains) * table->scope.arity);
    }
    auto others = static_cast<double>(component.domains->size.size());
    for (const Factor* factor : component.factors) others += factor->cost;
    return costs::presolve(cells, others);
}

void Presolve::index() {
    const Component& component = *component_;
    const std::size_t size = component.variables.size();
    options_.resize(size);
    for (const int variable : component.variables) {
        std::vector<int>& own = options_[place(variable)];
        own.resize(component.domains->size[variable]);
        std::iota(own.begin(), own.end(), 0);
    }
    is_pinned_.assign(size, 0);
    sums_.clear();
    others_.clear();
    for (const Factor* factor : component.factors) {
        if (const Count* count = as_plain_count(factor)) {
            sums_.push_back({count});
            continue;
        }
        others_.push_back(factor);
        for (const int variable : factor->variables) is_pinned_[place(variable)] = 1;
    }
    for (const Table* table : component.tables) {
        if (!has_repeats(table->scope)) continue;
        for (const int variable : table->scope) is_pinned_[place(variable)] = 1;
    }
    table_uses_.assign(size, [&](const auto& add) {
        for (int number = 0; const Table* table : component.tables) {
            for (int axis = 0; const int variable : table->scope) {
                add(place(variable), {number, axis++});
            }
            ++number;
        }
    });
    count_uses_.assign(size, [&](const auto& add) {
        for (int number = 0; const Sum& sum : sums_) {
            for (int at = 0; const Count::Step& step : sum.count->steps) {
                add(place(step.scope[0]), {number, at++});
            }
            ++number;
        }
    });
    for (const int variable : component.variables) add_to_sums(variable, 1);
}

std::size_t Presolve::stride(const Scope& scope, int axis) const {
    std::size_t stride = 1;
    while (++axis < scope.arity) stride *= component_->domains->size[scope[axis]];
    return stride;
}

// The cells that are left, in order, with option 0 on the skipped axis, until `visit` gives false.
template <class Visit>
bool Presolve::for_each_cell(const Scope& scope, int skipped_axis, const Visit& visit) const {
    const auto from = [&](const auto& self, int axis, std::size_t cell) -> bool {
        if (axis == scope.arity) return visit(cell);
        cell *= component_->domains->size[scope[axis]];
        if (axis == skipped_axis) return self(self, axis + 1, cell);
        return std::ranges::all_of(options(scope[axis]),
                                   [&](int option) { return self(self, axis + 1, cell + option); });
    };
    return from(from, 0, 0);
}

std::pair<std::int64_t, std::int64_t> Presolve::range(const Count::Step& step) const {
    std::pair<std::int64_t, std::int64_t> ends{step.most, 0};
    for (const int option : options(step.scope[0])) {
        ends = {std::min(ends.first, step.at(option)), std::max(ends.second, step.at(option))};
    }
    return ends;
}

void Presolve::add_to_sums(int variable, int sign) {
    for (const auto [factor, at] : count_uses_[place(variable)]) {
        Sum& sum = sums_[factor];
        const auto [low, high] = range(sum.count->steps[at]);
        sum.low += sign * low;
        sum.high += sign * high;
    }
}

// The sums leave this variable out.
bool Presolve::is_supported(int variable, int option) const {
    const auto table_allows = [&](Use use) {
        const Table& table = *component_->tables[use.factor];
        const double* scores = table.scores + option * stride(table.scope, use.at);
        return !for_each_cell(table.scope, use.at,
                              [&](std::size_t cell) { return scores[cell] == -infinity; });
    };
    const auto count_allows = [&](Use use) {
        const auto& [count, low, high] = sums_[use.factor];
        const std::int64_t own = count->steps[use.at].at(option);
        return count->penalty < infinity || (low + own <= count->high && high + own >= count->low);
    };
    return component_->unary_of(variable)[option] > -infinity &&
           std::ranges::all_of(table_uses_[place(variable)], table_allows) &&
           std::ranges::all_of(count_uses_[place(variable)], count_allows);
}

// Whether changing the loser to the winner harms no allowed assignment. The sums leave it out.
bool Presolve::beats(int variable, int winner, int loser) const {
    double gain = 0;
    double loss = 0;
    const auto add = [&](double change) { (change > 0 ? gain : loss) += std::abs(change); };
    add(component_->unary_of(variable)[winner] - component_->unary_of(variable)[loser]);
    for (const auto [factor, at] : count_uses_[place(variable)]) {
        const auto& [count, low, high] = sums_[factor];
        const std::int64_t own = count->steps[at].at(winner);
        const std::int64_t rise = own - count->steps[at].at(loser);
        if ((rise > 0 && high + own > count->high) || (rise < 0 && low + own < count->low)) {
            add(-count->penalty);
        }
    }
    for (const auto [factor, axis] : table_uses_[place(variable)]) {
        if (loss == infinity) return false;
        const Table& table = *component_->tables[factor];
        const double* won = table.scores + winner * stride(table.scope, axis);
        const double* lost = table.scores + loser * stride(table.scope, axis);
        double least = infinity;
        for_each_cell(table.scope, axis, [&](std::size_t cell) {
            if (lost[cell] > -infinity) least = std::min(least, won[cell] - lost[cell]);
            return least > -infinity;
        });
        add(least);
    }
    // The margin is for rounding in the two sums.
    return gain < infinity && gain >= loss * (1 + 1e-9);
}

// Gives whether it dropped an option.
bool Presolve::revise(int variable, Watch& watch) {
    std::vector<int>& own = options_[place(variable)];
    const std::size_t before = own.size();
    auto work = static_cast<double>(1 + count_uses_[place(variable)].size());
    for (const Use use : table_uses_[place(variable)]) {
        double cells = 1;
        for (const int other : component_->tables[use.factor]->scope) {
            cells *= other == variable ? 1 : static_cast<double>(options(other).size());
        }
        work += 4 + cells;
    }
    watch.spend(costs::table_lookup * work * static_cast<double>(before));
    add_to_sums(variable, -1);
    std::erase_if(own, [&](int option) { return !is_supported(variable, option); });
    if (own.empty()) return true;
    const std::span<const double> unary = component_->unary_of(variable);
    const int winner = *std::ranges::max_element(own, {}, [&](int each) { return unary[each]; });
    std::erase_if(own, [&](int each) { return each != winner && beats(variable, winner, each); });
    add_to_sums(variable, 1);
    return own.size() < before;
}

std::optional<double> Presolve::narrow(const Component& component, Watch& watch) {
    component_ = &component;
    const double limit = watch.spent() + costs::presolve_passes * cost(component);
    index();
    const auto choices = [&] {
        double count = 0;
        for (const std::vector<int>& own : options_) count += static_cast<double>(own.size() - 1);
        return count;
    };
    const double before = choices();
    // Passes go to and fro, so that a chain of implications takes few of them.
    std::vector<int> order = component.variables;
    for (bool has_dropped = true; has_dropped && watch.spent() < limit;) {
        has_dropped = false;
        for (const int variable : order) {
            if (is_pinned_[place(variable)] != 0 || !revise(variable, watch)) continue;
            if (options(variable).empty()) return std::nullopt;
            has_dropped = true;
        }
        std::ranges::reverse(order);
    }
    return 1 - choices() / before;
}

void Presolve::add_table(const Table& table) {
    std::vector<double> scores;
    for_each_cell(table.scope, -1, [&](std::size_t cell) {
        scores.push_back(table.scores[cell]);
        return true;
    });
    const auto [least, most] = std::ranges::minmax(scores);
    if (least == most) {
        factors_.constant += least > -infinity ? 0 : least;
        return;
    }
    if (scores.size() == table.scope.cells(*component_->domains)) {
        factors_.add(table, domains_);
        return;
    }
    const double* kept = factors_.owned.emplace_back(std::move(scores)).data();
    factors_.add({table.scope, table.is_rule, kept, most}, domains_);
}

void Presolve::add_count(const Count& count) {
    std::vector<Count::Step> steps;
    std::int64_t constant = 0;
    std::int64_t most = 0;
    for (Count::Step step : count.steps) {
        const auto [low, high] = range(step);
        constant += low;
        most += high - low;
        if (low == high) continue;
        const std::span<const int> left = options(step.scope[0]);
        if (left.size() < step.function->codes.size()) {
            std::vector<int> codes;
            for (const int option : left) codes.push_back(step.function->codes[option]);
            Function narrowed = Function::of(step.function->values, std::move(codes));
            step.function =
                factors_.functions.emplace_back(std::make_unique<Function>(std::move(narrowed)))
                    .get();
        }
        steps.push_back(
            {step.scope, step.function, step.coefficient, step.shift - low, high - low});
    }
    const std::int64_t low = std::max<std::int64_t>(count.low - constant, 0);
    const std::int64_t high = std::min(count.high - constant, most);
    if (low > high) {
        factors_.constant -= count.penalty < infinity ? 0 : infinity;
    } else if (low > 0 || high < most) {
        factors_.wide.push_back(
            Count::between(std::move(steps), low, high, count.penalty, domains_));
    }
}

std::optional<std::span<const Component>> Presolve::split(Watch& watch) {
    const Component& component = *component_;
    watch.spend(cost(component));
    // Other variables keep their sizes, which the factors that are left as they are may read.
    std::vector<int> sizes = component.domains->size;
    for (const int variable : component.variables) sizes[variable] = std::ssize(options(variable));
    domains_.clear();
    for (const int size : sizes) domains_.add(size);
    unary_.resize(domains_.first.back());
    for (const int variable : component.variables) {
        std::ranges::transform(options(variable), &unary_[domains_.first[variable]],
                               [&](int option) { return component.unary_of(variable)[option]; });
    }
    factors_.clear();
    for (const Table* table : component.tables) add_table(*table);
    for (const Sum& sum : sums_) add_count(*sum.count);
    if (factors_.constant == -infinity) return std::nullopt;
    graph_ = {&domains_, component.variables, unary_, {&factors_}};
    graph_.fold_unary();
    choice_.assign(sizes.size(), 0);
    for (const int variable : component.variables) {
        choice_[variable] = argmax(domains_.of(variable, graph_.unary));
    }
    components_.reset(graph_);
    components_.add_all_factors();
    for (const Factor* factor : others_) components_.add(*factor);
    return components_.changed();
}

void Presolve::expand(std::span<int> choice) const {
    for (const int variable : component_->variables) {
        choice[variable] = options(variable)[choice_[variable]];
    }
}

}  // namespace ccm
