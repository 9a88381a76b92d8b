#include "decoders/matchings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/costs.hpp"
#include "base/disjoint_sets.hpp"
#include "decoders/masses.hpp"

namespace ccm {
namespace {

constexpr int most_members = 24;

void add_in_logs(double& total, double term) {
    total = log_add(total, term);
}

// In logarithms: the weight of each pair, and of each member's being left unmatched.
struct Bipartite {
    Bipartite(int lefts, int rights)
        : pairs(lefts, std::vector(rights, -infinity)),
          left_alone(lefts, -infinity),
          right_alone(rights, -infinity) {}

    std::vector<std::vector<double>> pairs;
    std::vector<double> left_alone;
    std::vector<double> right_alone;
};

// Gives log Z, and turns each weight into the logarithm of its probability.
double sum_matchings(Bipartite& graph, Watch& watch) {
    const std::size_t lefts = graph.left_alone.size();
    const std::size_t rights = graph.right_alone.size();
    const std::size_t subsets = std::size_t{1} << rights;
    // Visits each way on from a subset that the left members before this one can have taken.
    std::vector<std::vector<double>> forward(1, std::vector(subsets, -infinity));
    const auto for_each_step = [&](std::size_t left, const auto& visit) {
        watch.spend(costs::cell * static_cast<double>(subsets));
        for (std::size_t taken = 0; taken < subsets; ++taken) {
            if (forward[left][taken] == -infinity) continue;
            watch.spend(costs::log_addition * static_cast<double>(rights));
            visit(taken, taken, rights, graph.left_alone[left]);
            for (std::size_t right = 0; right < rights; ++right) {
                const std::size_t next = taken | std::size_t{1} << right;
                if (next != taken) visit(taken, next, right, graph.pairs[left][right]);
            }
        }
    };
    forward[0][0] = 0;
    for (std::size_t left = 0; left < lefts; ++left) {
        forward.emplace_back(subsets, -infinity);
        for_each_step(left, [&](auto taken, auto next, auto, double weight) {
            add_in_logs(forward[left + 1][next], forward[left][taken] + weight);
        });
    }
    std::vector<double> backward(subsets, 0.0);
    std::vector<double> unmatched(rights, -infinity);
    double log_z = -infinity;
    for (std::size_t taken = 0; taken < subsets; ++taken) {
        watch.spend(costs::cell * static_cast<double>(rights));
        const auto is_left_out = [&](std::size_t right) { return (taken >> right & 1U) == 0; };
        for (std::size_t k = 0; k < rights; ++k)
            backward[taken] += is_left_out(k) ? graph.right_alone[k] : 0;
        const double whole = forward[lefts][taken] + backward[taken];
        add_in_logs(log_z, whole);
        for (std::size_t k = 0; k < rights; ++k)
            add_in_logs(unmatched[k], is_left_out(k) ? whole : -infinity);
    }
    if (log_z == -infinity) return log_z;
    for (std::size_t k = 0; k < rights; ++k) graph.right_alone[k] = unmatched[k] - log_z;
    for (std::size_t left = lefts; left-- > 0;) {
        std::vector<double> earlier(subsets, -infinity);
        std::vector<double> shares(rights + 1, -infinity);
        for_each_step(left, [&](auto taken, auto next, auto right, double weight) {
            add_in_logs(earlier[taken], weight + backward[next]);
            add_in_logs(shares[right], forward[left][taken] + weight + backward[next] - log_z);
        });
        backward = std::move(earlier);
        graph.left_alone[left] = shares.back();
        graph.pairs[left].assign(shares.begin(), shares.end() - 1);
    }
    return log_z;
}

}  // namespace

bool Matchings::find_slots(LinearRows& linear, Watch& watch) {
    DisjointSets sets(static_cast<int>(first_.back()));
    std::vector<std::pair<std::vector<int>, bool>> rows;  // options, and whether one must be taken
    for (const LinearRows::Row& row : linear.rows()) {
        // A row may be turned round, to say that all but one of its negations hold.
        const auto has_one_option_each = [&](bool is_negated) {
            return std::ranges::all_of(linear.entries(row), [&](const auto& entry) {
                return linear.weights(entry, is_negated).support.size() == 1;
            });
        };
        const bool is_negated = row.high != 1 || !has_one_option_each(false);
        const std::int64_t low = is_negated ? row.most - row.high : row.low;
        const std::int64_t high = is_negated ? row.most - row.low : row.high;
        if (!row.is_count || high != 1 || !has_one_option_each(is_negated)) return false;
        std::vector<int>& options = rows.emplace_back(std::vector<int>(), low == 1).first;
        for (const LinearRows::Entry& entry : linear.entries(row)) {
            options.push_back(static_cast<int>(first_[component().place[entry.variable]]) +
                              linear.weights(entry, is_negated).support[0]);
            sets.join(options[0], options.back());
        }
    }
    const std::vector<int> root = sets.roots();
    std::map<int, int> numbers;
    std::vector<std::size_t> sizes;
    slot_of_.assign(root.size(), -1);
    for (const auto& row : rows) {
        for (const int option : row.first) {
            if (slot_of_[option] >= 0) continue;
            slot_of_[option] = numbers.try_emplace(root[option], numbers.size()).first->second;
            sizes.resize(numbers.size());
            ++sizes[slot_of_[option]];
        }
    }
    // A slot needs one row for all its options, or else one for each pair.
    must_fill_.assign(sizes.size(), 0);
    std::vector<std::uint8_t> is_whole(sizes.size(), 0);
    std::vector<std::set<std::pair<int, int>>> pairs(sizes.size());
    for (const auto& [options, is_needed] : rows) {
        watch.spend(costs::prefix);
        const int slot = slot_of_[options[0]];
        if (options.size() == sizes[slot]) {
            is_whole[slot] = 1;
            must_fill_[slot] |= is_needed ? 1 : 0;
        } else if (options.size() == 2 && !is_needed) {
            pairs[slot].emplace(options[0], options[1]);
        } else {
            return false;
        }
    }
    for (std::size_t slot = 0; slot < sizes.size(); ++slot) {
        if (is_whole[slot] == 0 && 2 * pairs[slot].size() != sizes[slot] * (sizes[slot] - 1))
            return false;
    }
    return true;
}

bool Matchings::prepare(Query query, Watch& watch) {
    if (query != Query::marginals || !component().probes.empty()) return false;
    LinearRows* linear = component().linear_rows(watch);
    if (linear == nullptr) return false;
    linear->leave_out(std::vector<std::uint8_t>(linear->rows().size(), 1), plan_.tables_left,
                      plan_.factors_left);
    first_.assign(1, 0);
    for (const int variable : component().variables) {
        first_.push_back(first_.back() + domains().size[variable]);
    }
    if (plan_.left_out() > 0 || !find_slots(*linear, watch)) return false;
    const auto [few, many] = std::minmax({component().variables.size(), must_fill_.size()});
    if (few > most_members) return false;
    const double cells = std::ldexp(static_cast<double>(many + 1), static_cast<int>(few));
    plan_.cost = costs::network + costs::log_addition * cells;
    return cells <= costs::most_message_cells;
}

double Matchings::marginals(std::span<double> options, Watch& watch) {
    const std::vector<int>& variables = component().variables;
    const auto [slots, count] = std::pair(std::ssize(must_fill_), std::ssize(variables));
    const bool are_slots_right = slots <= count;
    Bipartite weights(std::max(slots, count), std::min(slots, count));
    const auto at = [&](Bipartite& graph, int place, int slot) -> double& {
        if (slot < 0) return (are_slots_right ? graph.left_alone : graph.right_alone)[place];
        return are_slots_right ? graph.pairs[place][slot] : graph.pairs[slot][place];
    };
    for (int slot = 0; slot < slots; ++slot) {
        (are_slots_right ? weights.right_alone : weights.left_alone)[slot] =
            must_fill_[slot] != 0 ? -infinity : 0;
    }
    const auto for_each_option = [&](const auto& visit) {
        for (int place = 0; place < count; ++place) {
            for (int option = 0; const double score : component().unary_of(variables[place])) {
                if (score > -infinity)
                    visit(place, option, slot_of_[first_[place] + option], score);
                ++option;
            }
        }
    };
    for_each_option([&](int place, int, int slot, double score) {
        add_in_logs(at(weights, place, slot), score);
    });
    Bipartite shares = weights;
    const double log_z = sum_matchings(shares, watch);
    if (log_z == -infinity) return log_z;
    for_each_option([&](int place, int option, int slot, double score) {
        domains().of(variables[place], options)[option] +=
            std::exp(at(shares, place, slot) + (score - at(weights, place, slot)));
    });
    return log_z;
}

}  // namespace ccm
