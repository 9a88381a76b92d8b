#include "decoders/network.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// A margin below this is what message passing leaves of a tie.
constexpr double tie = 1e-4;

// With four maxima at a time, no comparison waits for the one before.
double largest(const double* cells, std::size_t count, std::size_t stride, double top) {
    std::array<double, 4> tops{top, top, top, top};
    std::size_t c = 0;
    for (; c + tops.size() <= count; c += tops.size()) {
        for (std::size_t k = 0; k < tops.size(); ++k) {
            tops[k] = std::max(tops[k], cells[(c + k) * stride]);
        }
    }
    for (; c < count; ++c) tops[0] = std::max(tops[0], cells[c * stride]);
    return std::ranges::max(tops);
}

}  // namespace

// Makes the largest score 0, and gives what it was.
double Network::normalise(std::span<double> scores) {
    const double top = *std::ranges::max_element(scores);
    if (top == -infinity) return top;
    for (double& score : scores) score -= top;
    return top;
}

Network::Network(const Component& source, Watch& watch) {
    const std::vector<int> numbers = copy_variables(source);
    if (bound_ == -infinity) return;
    copy_tables(source, numbers, watch);
    link_tables();
    for (int variable = 0; variable < size(); ++variable) bound_ += normalise(unary_of(variable));
    margins_.assign(size(), 0.0);
    place_.assign(size(), 0);
    roots_.resize(size());
    std::iota(roots_.begin(), roots_.end(), 0);
    watch.spend(costs::network + sweep_cost_);
}

Network::Network(Network& parent, std::span<const int> variables, Watch& watch)
    : Network(parent.part(variables), watch) {
    for (std::size_t v = 0; v < roots_.size(); ++v) roots_[v] = parent.roots_[sources_[v]];
}

Component Network::part(std::span<const int> variables) {
    Component part;
    part.domains = &domains_;
    part.unary = unary_;
    part.place = place_;
    part.variables.assign(variables.begin(), variables.end());
    for (int place = 0; const int variable : variables) place_[variable] = place++;
    const auto is_inside = [&](int v) {
        return place_[v] < std::ssize(variables) && variables[place_[v]] == v;
    };
    for (const int variable : variables) {
        for (const Link& link : links_of(variable)) {
            const Table& table = tables_[link.table];
            if (link.outer == 1 && std::all_of(table.scope.begin(), table.scope.end(), is_inside)) {
                part.tables.push_back(&table);
            }
        }
    }
    return part;
}

// Gives the number of each of the source's variables, or the complement of its one option.
std::vector<int> Network::copy_variables(const Component& source) {
    std::vector<int> numbers;
    for (const int variable : source.variables) {
        const std::span<const double> scores = source.unary_of(variable);
        const auto allowed = std::ssize(scores) - std::ranges::count(scores, -infinity);
        if (allowed <= 1) {
            const int option = argmax(scores);
            numbers.push_back(~option);
            fixed_.emplace_back(variable, option);
            bound_ += scores[option];
            continue;
        }
        numbers.push_back(size());
        sources_.push_back(variable);
        domains_.add(static_cast<int>(allowed));
        row_.resize(std::max(row_.size(), scores.size()));
        for (int option = 0; option < std::ssize(scores); ++option) {
            if (scores[option] == -infinity) continue;
            source_options_.push_back(option);
            unary_.push_back(scores[option]);
        }
    }
    return numbers;
}

void Network::copy_tables(const Component& source, std::span<const int> numbers, Watch& watch) {
    std::vector<std::pair<Scope, const Table*>> joint;
    joint.reserve(source.tables.size());
    std::size_t room = 0;
    for (const Table* table : source.tables) {
        Scope scope;
        for (const int variable : table->scope) {
            const int own = numbers[source.place[variable]];
            if (own < 0 || std::find(scope.begin(), scope.end(), own) != scope.end()) continue;
            scope.push_back(own);
            for (int k = scope.arity - 1; k > 0 && scope[k - 1] > own; --k) {
                std::swap(scope.variables[k - 1], scope.variables[k]);
            }
        }
        if (scope.arity > 1) {
            joint.emplace_back(scope, table);
            room += scope.cells(domains_);
        } else {
            double* scores = scope.arity == 0 ? &bound_ : unary_of(scope[0]).data();
            add_cells(source, numbers, *table, scope, scores);
        }
    }
    const auto variables_of = [](const auto& entry) { return entry.first.variables; };
    if (!std::ranges::is_sorted(joint, {}, variables_of))
        std::ranges::sort(joint, {}, variables_of);
    cells_.reserve(room);  // The tables point into it.
    for (std::size_t k = 0; k < joint.size();) {
        const Scope scope = joint[k].first;
        const std::size_t first = cells_.size();
        cells_.resize(first + scope.cells(domains_), 0.0);
        for (; k < joint.size() && joint[k].first == scope; ++k) {
            watch.spend(costs::network_table(static_cast<double>(cells_.size() - first)));
            add_cells(source, numbers, *joint[k].second, scope, &cells_[first]);
        }
        if (ties_anything(scope, &cells_[first])) {
            Table& table = tables_.emplace_back();
            table.scope = scope;
            table.scores = &cells_[first];
        } else {
            cells_.resize(first);
        }
    }
}

// Adds the source's table to `cells`, a table over the variables and options that are kept.
void Network::add_cells(const Component& source, std::span<const int> numbers, const Table& table,
                        const Scope& scope, double* cells) {
    std::array<std::size_t, Scope::widest> strides{};
    const double* scores = table.scores;
    std::size_t stride = 1;
    for (int axis = table.scope.arity - 1; axis >= 0; --axis) {
        const int own = numbers[source.place[table.scope[axis]]];
        if (own < 0) {
            scores += stride * ~own;
        } else {
            strides[std::find(scope.begin(), scope.end(), own) - scope.begin()] += stride;
        }
        stride *= source.domains->size[table.scope[axis]];
    }
    offsets_.resize(std::max(offsets_.size(), scope.cells(domains_)));
    offsets_[0] = 0;
    std::size_t known = 1;
    for (int axis = scope.arity - 1; axis >= 0; --axis) {
        const std::span<int> options = domains_.of(scope[axis], std::span(source_options_));
        for (std::size_t k = options.size(); k-- > 0;) {
            const std::size_t shift = strides[axis] * options[k];
            for (std::size_t c = 0; c < known; ++c) offsets_[k * known + c] = offsets_[c] + shift;
        }
        known *= options.size();
    }
    for (std::size_t c = 0; c < known; ++c) cells[c] += scores[offsets_[c]];
}

// Moves all that it can to the variables. A sum of unary scores then leaves nothing behind.
bool Network::ties_anything(const Scope& scope, double* cells) {
    const auto links = links_of(scope, cells);
    for (int axis = 0; axis < scope.arity; ++axis) pull(links[axis], unary_of(scope[axis]));
    return std::any_of(cells, cells + scope.cells(domains_), [](double c) { return c < -noise; });
}

std::array<Network::Link, Scope::widest> Network::links_of(const Scope& scope,
                                                           double* cells) const {
    std::array<Link, Scope::widest> links{};
    std::size_t outer = 1;
    std::size_t inner = 1;
    for (int axis = 0, mirror = scope.arity - 1; axis < scope.arity; ++axis, --mirror) {
        links[axis].cells = cells;
        links[axis].outer = std::exchange(outer, outer * domains_.size[scope[axis]]);
        links[mirror].inner = std::exchange(inner, inner * domains_.size[scope[mirror]]);
    }
    return links;
}

void Network::link_tables() {
    first_link_.assign(size() + 2, 0);
    for (const Table& table : tables_) {
        for (const int variable : table.scope) ++first_link_[variable + 2];
    }
    std::partial_sum(first_link_.begin(), first_link_.end(), first_link_.begin());
    links_.resize(first_link_.back());
    sweep_cost_ = costs::network_table(0) * size();
    for (int number = 0; number < std::ssize(tables_); ++number) {
        const Scope& scope = tables_[number].scope;
        auto links = links_of(scope, &cells_[tables_[number].scores - cells_.data()]);
        for (int axis = 0; axis < scope.arity; ++axis) {
            links[axis].table = number;
            links_[first_link_[scope[axis] + 1]++] = links[axis];
        }
        const auto cells = static_cast<double>(scope.cells(domains_));
        sweep_cost_ += (scope.arity - 1) * costs::network_table(cells);
    }
}

// The table's best score for each option.
std::span<double> Network::Link::tops(std::span<double> row) const {
    const std::size_t size = row.size();
    std::ranges::fill(row, -infinity);
    if (inner == 1 && size < outer) {
        for (std::size_t o = 0; o < size; ++o) row[o] = largest(cells + o, outer, size, -infinity);
        return row;
    }
    for (const double* block = cells; block < cells + outer * size * inner; block += size * inner) {
        if (inner == 1) {
            for (std::size_t o = 0; o < size; ++o) row[o] = std::max(row[o], block[o]);
        } else {
            for (std::size_t o = 0; o < size; ++o) {
                row[o] = largest(block + o * inner, inner, 1, row[o]);
            }
        }
    }
    return row;
}

void Network::Link::add(std::span<const double> row) const {
    const std::size_t size = row.size();
    for (double* block = cells; block < cells + outer * size * inner; block += size * inner) {
        if (inner == 1) {
            for (std::size_t o = 0; o < size; ++o) block[o] += row[o];
            continue;
        }
        for (std::size_t o = 0; o < size; ++o) {
            const double score = row[o];
            for (std::size_t c = 0; c < inner; ++c) block[o * inner + c] += score;
        }
    }
}

// Moves these amounts, one for each option, from the table to the unary scores.
void Network::Link::move(std::span<double> amounts, std::span<double> unary) const {
    bool is_needed = false;
    for (std::size_t option = 0; option < unary.size(); ++option) {
        unary[option] += amounts[option];
        amounts[option] = amounts[option] == -infinity ? 0 : -amounts[option];
        is_needed = is_needed || amounts[option] != 0;
    }
    if (is_needed) add(amounts);
}

void Network::pull(const Link& link, std::span<double> unary) {
    link.move(link.tops(std::span(row_).first(unary.size())), unary);
}

void Network::collect(int variable) {
    for (const Link& link : links_of(variable)) pull(link, unary_of(variable));
}

double Network::round(std::span<int> choice, Watch& watch) {
    watch.spend(sweep_cost_ / 4);
    double total = 0;
    for (int variable = 0; variable < size(); ++variable) {
        const std::span<const double> unary = unary_of(variable);
        const std::span<double> row = std::span(row_).first(unary.size());
        std::ranges::copy(unary, row.begin());
        for (const Link& link : links_of(variable)) {
            if (link.outer == 1) continue;
            std::size_t block = 0;
            for (const int* other = tables_[link.table].scope.begin(); *other < variable; ++other) {
                block = block * domains_.size[*other] + choice[*other];
            }
            const double* cells = link.cells + block * row.size() * link.inner;
            for (double& score : row) {
                score += *std::max_element(cells, cells + link.inner);
                cells += link.inner;
            }
        }
        choice[variable] = argmax(row);
        total += unary[choice[variable]];
    }
    for (const Table& table : tables_) total += table.score(domains_, choice);
    return bound_ + total;
}

double Network::score(std::span<const int> variables, Choice choice) {
    double total = 0;
    for (const int variable : variables) total += unary_of(variable)[choice[variable]];
    for (const Table* table : part(variables).tables) total += table->score(domains_, choice);
    return total;
}

std::vector<std::vector<int>> Network::groups(std::vector<char> is_marked) const {
    constexpr char reached = 2;
    std::vector<std::vector<int>> groups;
    for (int seed = 0; seed < size(); ++seed) {
        if (is_marked[seed] == 0 || is_marked[seed] == reached) continue;
        std::vector<int>& group = groups.emplace_back(1, seed);
        is_marked[seed] = reached;
        for (std::size_t k = 0; k < group.size(); ++k) {
            for (const Link& link : links_of(group[k])) {
                const Scope& scope = tables_[link.table].scope;
                if (std::ranges::any_of(scope, [&](int v) { return is_marked[v] == 0; })) continue;
                for (const int other : scope) {
                    if (std::exchange(is_marked[other], reached) != reached) group.push_back(other);
                }
            }
        }
        std::ranges::sort(group);
    }
    return groups;
}

double Network::smallest_bucket() const {
    double smallest = infinity;
    for (int variable = 0; variable < size(); ++variable) {
        double cells = domains_.size[variable];
        for (const Link& link : links_of(variable)) {
            const bool is_pair = tables_[link.table].scope.arity == 2;
            cells *= is_pair ? static_cast<double>(link.outer * link.inner) : 1;
        }
        smallest = std::min(smallest, cells);
    }
    return smallest;
}

void Network::write(Choice choice, std::span<int> source_choice) const {
    for (const auto& [variable, option] : fixed_) source_choice[variable] = option;
    for (int v = 0; v < size(); ++v) {
        source_choice[sources_[v]] = source_options_[domains_.first[v] + choice[v]];
    }
}

double Network::median_margin() const {
    std::vector<double> margins = margins_;
    std::erase_if(margins, [](double margin) { return margin < tie; });
    if (margins.empty()) return infinity;
    const auto middle = margins.begin() + std::ssize(margins) / 2;
    std::ranges::nth_element(margins, middle);
    return *middle;
}

double Network::bytes() const {
    const std::size_t numbers = cells_.capacity() + 2 * unary_.size();
    return static_cast<double>(numbers * sizeof(double) + tables_.size() * sizeof(Table) +
                               links_.size() * sizeof(Link));
}

double Network::forbidden_share() const {
    const auto forbidden = static_cast<double>(std::ranges::count(unary_, -infinity));
    return forbidden / static_cast<double>(unary_.size());
}

}  // namespace ccm
