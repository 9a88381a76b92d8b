#include "decoders/chain.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"

namespace ccm {
namespace {

// `reduce` keeps several running maxima, which hide each other's latency.
double largest(std::span<const double> scores) {
    return std::reduce(scores.begin(), scores.end(), -infinity,
                       [](double a, double b) { return std::max(a, b); });
}

}  // namespace

bool Chain::prepare(Query query, Watch& watch) {
    const Component& own = component();
    const auto is_step = [&](const Table* table) {
        const Scope& scope = table->scope;
        return scope.arity == 2 && own.place[scope[1]] == own.place[scope[0]] + 1;
    };
    // Rules alone are mostly kept, and quicker to take up as they are broken.
    if (query != Query::best || !own.factors.empty() ||
        std::ranges::all_of(own.tables, &Table::is_rule) ||
        !std::ranges::all_of(own.tables, is_step)) {
        return false;
    }
    const std::size_t steps = own.variables.size() - 1;
    tables_.assign(steps, [&](const auto& add) {
        for (const Table* table : own.tables) add(own.place[table->scope[0]], table->scores);
    });
    for (std::size_t place = 0; place < steps; ++place) {
        if (tables_[place].empty()) return false;
    }
    moves_.clear();
    cells_.clear();
    plan_.cost = 0;
    const auto size_at = [&](std::size_t place) { return domains().size[own.variables[place]]; };
    for (std::size_t place = 0; place < steps; ++place) {
        const bool repeats = place > 0 && size_at(place - 1) == size_at(place) &&
                             size_at(place) == size_at(place + 1) &&
                             std::ranges::equal(tables_[place], tables_[place - 1]);
        moves_.push_back(repeats ? moves_.back() : sum_tables(place, watch));
        plan_.cost += costs::bucket + costs::cell * size_at(place) * size_at(place + 1);
    }
    return plan_.is_final = true;
}

Chain::Moves Chain::sum_tables(std::size_t place, Watch& watch) {
    const std::size_t rows = domains().size[component().variables[place]];
    const std::size_t columns = domains().size[component().variables[place + 1]];
    watch.spend(costs::cell * static_cast<double>(rows * columns * tables_[place].size()));
    const std::size_t first = cells_.size();
    cells_.resize(first + rows * padded(columns));
    for (std::size_t row = 0; row < rows; ++row) {
        double* own = &cells_[first + row * padded(columns)];
        for (const double* table : tables_[place]) {
            std::transform(own, own + columns, table + row * columns, own, std::plus<>());
        }
        std::fill(own + columns, own + padded(columns), own[0]);
    }
    return {first, rows, columns, kernels().range(&cells_[first], cells_.size() - first)};
}

// An option that trails the leader by more than any move can make up leads nowhere first. The
// others are noted, and so is where their list ends.
void Chain::advance(const double* before, const Moves& moves, double* after) {
    const std::size_t width = padded(moves.columns);
    const double* cells = &cells_[moves.first];
    const std::size_t first = ends_.back();
    const double least = largest({before, moves.rows}) - moves.range;
    contenders_.resize(std::max(contenders_.size(), first + moves.rows + 1));
    std::size_t end = first;
    for (int row = 0; std::cmp_less(row, moves.rows); ++row) {
        contenders_[end] = row;
        end += before[row] < least ? 0 : 1;
    }
    ends_.push_back(end);
    if (4 * (end - first) > moves.rows) {
        return kernels().max_plus(before, cells, moves.rows, width, after);
    }
    std::fill_n(after, width, -infinity);
    for (const int row : std::span(contenders_).subspan(first, end - first)) {
        const double score = before[row];
        std::transform(after, after + width, cells + row * width, after,
                       [score](double top, double move) { return std::max(top, score + move); });
    }
}

std::optional<double> Chain::best(std::span<int> choice, Watch& watch, double /*limit*/) {
    const std::vector<int>& variables = component().variables;
    std::size_t end = padded(moves_[0].rows);
    for (const Moves& moves : moves_) end += padded(moves.columns);
    paths_.resize(std::max(paths_.size(), end));
    ends_.assign(1, 0);
    double* path = paths_.data();
    std::ranges::copy(component().unary_of(variables[0]), path);
    for (std::size_t place = 1; const Moves& moves : moves_) {
        watch.spend(costs::bucket + costs::cell * static_cast<double>(moves.rows * moves.columns));
        advance(path, moves, path + padded(moves.rows));
        path += padded(moves.rows);
        const std::span<const double> unary = component().unary_of(variables[place++]);
        std::transform(unary.begin(), unary.end(), path, path, std::plus<>());
    }
    int option = choice[variables.back()] = argmax({path, moves_.back().columns});
    const double objective = path[option];
    for (std::size_t place = moves_.size(); place-- > 0;) {
        const auto& [first, rows, columns, _] = moves_[place];
        path -= padded(rows);
        const double* column = &cells_[first + option];
        double top = -infinity;
        option = contenders_[ends_[place]];
        for (std::size_t k = ends_[place]; k < ends_[place + 1]; ++k) {
            const int row = contenders_[k];
            const double score = path[row] + column[row * padded(columns)];
            option = score > top ? row : option;
            top = std::max(top, score);
        }
        choice[variables[place]] = option;
    }
    return objective;
}

}  // namespace ccm
