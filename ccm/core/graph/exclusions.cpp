#include "graph/exclusions.hpp"

#include <algorithm>
#include <utility>

#include "base/costs.hpp"
#include "base/signed_sets.hpp"
#include "graph/cliques.hpp"
#include "graph/noncrossing.hpp"

namespace ccm {
namespace {

// One way to read a span off a variable's coordinates.
struct Guess {
    std::size_t start;
    std::size_t end;
    bool is_length;
    bool is_inclusive;

    [[nodiscard]] std::pair<std::int64_t, std::int64_t> span(
        std::span<const std::int64_t> numbers) const {
        if (std::max(start, end) >= numbers.size()) return {0, 0};
        return {numbers[start],
                numbers[end] + (is_length ? numbers[start] : 0) + (is_inclusive ? 1 : 0)};
    }
};

std::vector<Guess> guesses(std::size_t coordinates) {
    std::vector<Guess> all;
    for (std::size_t start = 0; start < coordinates; ++start) {
        for (std::size_t end = 0; end < coordinates; ++end) {
            for (int form = 0; form < 4 && start != end; ++form) {
                all.push_back({start, end, form >= 2, form % 2 == 0});
            }
        }
    }
    return all;
}

bool cross(std::pair<std::int64_t, std::int64_t> a, std::pair<std::int64_t, std::int64_t> b) {
    if (b < a) std::swap(a, b);
    return a.first < b.first && b.first < a.second && a.second < b.second;
}

// Whether no more pairs than these cross.
bool has_no_other_crossing(const Noncrossing& factor, std::size_t pairs, Watch& watch) {
    const std::vector<Noncrossing::Span>& spans = factor.spans;
    const double limit = watch.spent() + costs::merging * static_cast<double>(pairs);
    std::size_t found = 0;
    for (std::size_t a = 0; a < spans.size(); ++a) {
        std::size_t b = a + 1;
        for (; b < spans.size() && spans[b].start < spans[a].end; ++b) {
            found += spans[b].end > spans[a].end ? 1 : 0;
        }
        watch.spend(costs::cell * static_cast<double>(b - a));
        if (found > pairs || watch.spent() > limit) return false;
    }
    return true;
}

}  // namespace

// -inf where both literals hold. With no second, where the first does.
const double* LiteralFactors::table(int first, int second) {
    const double*& known = tables_[{first, second}];
    if (known != nullptr) return known;
    const std::vector<std::int64_t> always{1};
    std::vector<double>& scores = factors_->owned.emplace_back();
    for (const std::int64_t a : (*pool_)[first].of) {
        for (const std::int64_t b : second < 0 ? always : (*pool_)[second].of) {
            scores.push_back(a * b == 0 ? 0 : -infinity);
        }
    }
    return known = scores.data();
}

void LiteralFactors::forbid(Literal literal) {
    const Scope scope{.variables = {literal.variable}, .arity = 1};
    factors_->add({scope, true, table(literal.weights, -1), 0}, *domains_);
}

void LiteralFactors::exclude(Literal a, Literal b) {
    if (a.variable > b.variable) std::swap(a, b);
    const Scope scope{.variables = {a.variable, b.variable}, .arity = 2};
    factors_->add({scope, true, table(a.weights, b.weights), 0}, *domains_);
}

const Function* LiteralFactors::function(int weights) {
    const Function*& known = functions_[weights];
    if (known != nullptr) return known;
    const std::vector<std::int64_t>& holds = (*pool_)[weights].of;
    const std::array values{Value::boolean(false), Value::boolean(true)};
    factors_->functions.push_back(
        std::make_unique<Function>(Function::of(values, {holds.begin(), holds.end()})));
    return known = factors_->functions.back().get();
}

int Exclusions::vertex(LiteralFactors::Literal literal) {
    const std::uint64_t hash = mix(mix(1, literal.weights), literal.variable);
    const int known = vertex_index_.find(hash, [&](int k) {
        return vertices_[k].variable == literal.variable && vertices_[k].weights == literal.weights;
    });
    if (known >= 0) return known;
    vertices_.push_back(literal);
    return vertex_index_.insert(hash);
}

void Exclusions::add(int table, LiteralFactors::Literal a, LiteralFactors::Literal b) {
    const int first = vertex(a);
    edges_.push_back({{first, vertex(b)}, table});
}

// A table's edges count as connected, since it is replaced whole or not at all.
Lists<Exclusions::Edge> Exclusions::components() const {
    SignedSets sets;
    sets.reset(vertices_.size());
    for (std::size_t k = 0; k < edges_.size(); ++k) {
        sets.join(edges_[k].ends[0], edges_[k].ends[1]);
        if (k > 0 && edges_[k - 1].table == edges_[k].table) {
            sets.join(edges_[k - 1].ends[0], edges_[k].ends[0]);
        }
    }
    Lists<Edge> found;
    found.assign(vertices_.size(), [&](const auto& add) {
        for (const Edge& edge : edges_) add(sets.find(edge.ends[0]).member, edge);
    });
    return found;
}

// Most of the edges must be crossings, and every crossing an edge.
bool Exclusions::merge_crossing(std::span<const Edge> edges, LiteralFactors& made,
                                Coordinates coordinates, std::span<std::uint8_t> is_dropped,
                                Watch& watch) const {
    const auto numbers_of = [&](int vertex) { return coordinates(vertices_[vertex].variable); };
    for (const Guess& guess : guesses(numbers_of(edges[0].ends[0]).size())) {
        const auto span_of = [&](int vertex) { return guess.span(numbers_of(vertex)); };
        const auto crosses = [&](const Edge& edge) {
            return cross(span_of(edge.ends[0]), span_of(edge.ends[1]));
        };
        const std::size_t stride = 1 + edges.size() / 64;
        std::size_t sampled = 0;
        for (std::size_t k = 0; k < edges.size(); k += stride) sampled += crosses(edges[k]) ? 1 : 0;
        if (8 * sampled * stride < 5 * edges.size()) continue;
        watch.spend(4 * costs::entry * static_cast<double>(edges.size()));
        std::vector<std::pair<int, int>> pairs;
        std::vector<int> members;
        for (const Edge& edge : edges) {
            if (!crosses(edge)) continue;
            pairs.emplace_back(std::minmax(edge.ends[0], edge.ends[1]));
            members.insert(members.end(), edge.ends.begin(), edge.ends.end());
        }
        std::sort(pairs.begin(), pairs.end());
        pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
        std::sort(members.begin(), members.end());
        members.erase(std::unique(members.begin(), members.end()), members.end());
        std::vector<Noncrossing::Span> spans;
        for (const int member : members) {
            const auto [start, end] = span_of(member);
            const auto [variable, weights] = vertices_[member];
            spans.push_back({start, end, variable, made.function(weights)});
        }
        auto factor = std::make_unique<Noncrossing>(std::move(spans), made.domains());
        if (4 * pairs.size() < 3 * edges.size() || factor->variables.size() < members.size() ||
            !has_no_other_crossing(*factor, pairs.size(), watch)) {
            continue;
        }
        made.factors().wide.push_back(std::move(factor));
        for (const Edge& edge : edges) is_dropped[edge.table] = crosses(edge) ? 1 : 0;
        return true;
    }
    return false;
}

void Exclusions::merge(LiteralFactors& made, Coordinates coordinates,
                       std::span<std::uint8_t> is_dropped, Watch& watch) {
    const auto shares_tables = [](std::span<const Edge> edges) {
        return std::ranges::adjacent_find(edges, {}, &Edge::table) != edges.end();
    };
    watch.spend(4 * costs::entry * static_cast<double>(edges_.size()));
    Lists<Edge> groups = components();
    bool has_merged = false;
    for (int group = 0; group < groups.size(); ++group) {
        const std::span<const Edge> edges = groups[group];
        if (edges.size() < costs::few_crossings || shares_tables(edges)) continue;
        has_merged |= merge_crossing(edges, made, coordinates, is_dropped, watch);
    }
    if (has_merged) {
        std::erase_if(edges_, [&](const Edge& edge) { return is_dropped[edge.table] != 0; });
        groups = components();
    }
    CliqueCover cover(vertices_.size(), edges_);
    std::vector<std::uint8_t> is_seen(vertices_.size(), 0);
    Lists<int> cliques;
    for (int group = 0; group < groups.size(); ++group) {
        const std::span<const Edge> edges = groups[group];
        if (edges.size() < 3) continue;
        // A table such as `a != b` is given up only for large cliques, since elimination and
        // message passing do better with it than with a small count for each value.
        const auto size = static_cast<double>(edges.size());
        const double most_members = (shares_tables(edges) ? 0.7 : 2) * size;
        const double limit = watch.spent() + costs::merging * size;
        cliques.clear();
        const auto covers = [&](int vertex) {
            return std::exchange(is_seen[vertex], 1) != 0 ||
                   cover.cover(vertex, cliques, most_members, watch, limit);
        };
        const auto is_covered = [&](const Edge& e) {
            return covers(e.ends[0]) && covers(e.ends[1]);
        };
        if (!std::all_of(edges.begin(), edges.end(), is_covered)) continue;
        if (std::ssize(cliques.all()) == 2 * cliques.size()) continue;
        for (const Edge& edge : edges) is_dropped[edge.table] = 1;
        for (int number = 0; number < cliques.size(); ++number) {
            const std::span<const int> clique = cliques[number];
            if (clique.size() == 2) {
                made.exclude(vertices_[clique[0]], vertices_[clique[1]]);
                continue;
            }
            std::vector<Count::Step> steps;
            for (const int member : clique) {
                const auto [variable, weights] = vertices_[member];
                steps.push_back({{{variable}, 1}, made.function(weights), 1, 0, 1});
            }
            made.factors().wide.push_back(
                Count::between(std::move(steps), 0, 1, infinity, made.domains()));
        }
    }
}

}  // namespace ccm
