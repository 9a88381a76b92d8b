#include "graph/agreements.hpp"

#include <algorithm>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// With fewer options, the tables are small.
constexpr int many_options = 8;

// The options of each of two variables that have equally many, and else 0.
std::size_t side_of(const Scope& scope, const Domains& domains) {
    const bool is_square = scope.arity == 2 && domains.size[scope[0]] == domains.size[scope[1]];
    return is_square ? domains.size[scope[0]] : 0;
}

// Whether the diagonal has one entry, and all else another.
template <class Entry>
bool is_agreement(const Entry* cells, std::size_t side) {
    for (std::size_t row = 0; row < side; ++row) {
        for (std::size_t column = 0; column < side; ++column) {
            if (cells[row * side + column] != cells[row == column ? 0 : 1]) return false;
        }
    }
    return true;
}

}  // namespace

std::optional<Agreement> Agreement::of(const Table& table, const Domains& domains) {
    const std::size_t side = side_of(table.scope, domains);
    if (side < 2 || !is_agreement(table.scores, side)) return std::nullopt;
    const auto [a, b] = std::minmax({table.scope[0], table.scope[1]});
    if (a == b) return std::nullopt;
    return Agreement{a, b, table.scores[1], table.scores[0]};
}

Agreements::Agreements(std::vector<Agreement> all, const Domains& domains) : pairs(std::move(all)) {
    for (const Agreement& pair : pairs) {
        variables.insert(variables.end(), {pair.a, pair.b});
        ceiling += std::max(pair.apart, pair.together);
    }
    tidy_variables(domains);
    cost = costs::table_lookup * static_cast<double>(pairs.size());
}

double Agreements::score(const Domains& /*domains*/, Choice choice) const {
    double sum = 0;
    for (const Agreement& pair : pairs) sum += pair.score(choice);
    return sum;
}

void Agreements::explain(Nogood& nogood) const {
    for (const int variable : variables) {
        nogood.restrict(variable, [&](int option) { return option == nogood.choice[variable]; });
    }
}

std::vector<int> labelling_order(std::span<const int> variables, const Domains& domains,
                                 std::span<const double> unary) {
    std::vector<std::pair<int, int>> sorted;  // how many options it allows, and the variable
    for (const int variable : variables) {
        const int size = domains.size[variable];
        if (size < std::ssize(variables) || size != domains.size[variables[0]]) return {};
        const std::span<const double> scores = domains.of(variable, unary);
        const auto allowed = size - std::ranges::count(scores, -infinity);
        if (std::ranges::count(scores, scores[argmax(scores)]) != allowed) return {};
        sorted.emplace_back(allowed, variable);
    }
    std::ranges::sort(sorted);
    std::vector<int> order;
    for (const auto& [allowed, variable] : sorted) {
        const auto keeps = [](double earlier, double own) {
            return earlier == -infinity || own > -infinity;
        };
        if (allowed <= std::ssize(order)) return {};
        if (!order.empty() && !std::ranges::equal(domains.of(order.back(), unary),
                                                  domains.of(variable, unary), keeps)) {
            return {};
        }
        order.push_back(variable);
    }
    return order;
}

void PendingAgreements::clear() {
    pairs_.clear();
    known_ = nullptr;
}

bool PendingAgreements::add(const Term& table, std::span<const double> by_code,
                            const Domains& domains) {
    const std::size_t side = side_of(table.scope, domains);
    if (side < many_options || side < domains.size.size()) return false;
    const std::vector<int>& codes = table.function->codes;
    if (table.function != known_ && !is_agreement(codes.data(), side)) return false;
    known_ = table.function;
    const Agreement pair{table.scope[0], table.scope[1], by_code[codes[1]], by_code[codes[0]]};
    // The solver takes a factor up when it scores below its ceiling, which -inf never is.
    if (std::max(pair.apart, pair.together) == -infinity) return false;
    pairs_.push_back(pair);
    return true;
}

bool PendingAgreements::partitions(const FactorGraph& graph) const {
    std::vector<int> variables;
    for (const Agreement& pair : pairs_) variables.insert(variables.end(), {pair.a, pair.b});
    for (const Factors* part : graph.parts) {
        if (!part->wide.empty()) return false;
        for (const Table& table : part->tables) {
            if (!Agreement::of(table, *graph.domains)) return false;
            variables.insert(variables.end(), table.scope.begin(), table.scope.end());
        }
    }
    std::ranges::sort(variables);
    variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
    return !labelling_order(variables, *graph.domains, graph.unary).empty();
}

}  // namespace ccm
