#include "decoders/message_passing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

// Message passing has stalled once a sweep there and back closes less than this share of the gap.
// It is smaller at first, where it decides how much of the graph is left to search.
constexpr double first_stall = 0.01;
constexpr double later_stall = 0.05;

// Once this share of the options is forbidden, a copy without them pays.
constexpr double wasteful_share = 0.3;

// A network is eliminated if that costs no more than so many sweeps.
constexpr double sweeps_for_an_elimination = 30;

// An answer is no guide if it is so many times further away than the bound has moved. It has then
// paid a score such as -1e9, which stands for "never".
constexpr double far = 1e6;

// The first hope is that the optimum is within this share of the gap from the bound. So many are
// tried, each four times as wide as the last.
constexpr double first_hope = 1.0 / 64;
constexpr int hopes = 5;

// Added to each variable's margin, as a share of the gap, so that a tie does not outweigh all else.
constexpr double least_certainty = 0.1;

// A variable with more options is branched on by halves.
constexpr int few_options = 8;

// Whole numbers up to this size are shifted without rounding.
constexpr double largest_whole = 1e9;

}  // namespace

void MessagePassing::Goal::offer(double value, Choice candidate) {
    if (!(value > floor)) return;
    objective = value;
    // A better whole number is a full 1 higher, give or take rounding.
    floor = value + (is_whole ? 0.99 : Network::noise * static_cast<double>(candidate.size()));
    choice.assign(candidate.begin(), candidate.end());
}

bool MessagePassing::prepare(Query query, Watch& /*watch*/) {
    const Component& own = component();
    root_.reset();
    has_given_up_ = false;
    if (query != Query::best || !own.factors.empty() || own.tables.size() < 2) return false;
    double cells = 0;
    plan_.cost = costs::network;
    for (const Table* table : own.tables) {
        const auto count = static_cast<double>(table->scope.cells(domains()));
        plan_.cost += costs::usual_sweeps * (table->scope.arity - 1) * costs::network_table(count);
        cells += count;
    }
    plan_.may_fail = true;
    return cells <= costs::most_network_cells;
}

void MessagePassing::start() {
    goal_ = {.is_whole = true};
    magnitude_ = 0;
    const auto inspect = [&](std::span<const double> scores) {
        const double top = *std::ranges::max_element(scores);
        magnitude_ += top > -infinity ? std::abs(top) : 0;
        goal_.is_whole = goal_.is_whole && std::ranges::all_of(scores, [](double score) {
                             if (!(std::abs(score) < largest_whole)) return score == -infinity;
                             return score == static_cast<int>(score);
                         });
    };
    for (const int variable : component().variables) inspect(component().unary_of(variable));
    for (const Table* table : component().tables) {
        inspect({table->scores, table->scope.cells(domains())});
    }
    goal_.is_whole = goal_.is_whole && magnitude_ < largest_whole;
    root_ = std::make_unique<Network>(component(), *watch_);
    blame_.assign(root_->size(), 0.0);
}

std::optional<double> MessagePassing::best(std::span<int> choice, Watch& watch, double limit) {
    if (has_given_up_) return std::nullopt;
    watch_ = &watch;
    limit_ = limit;
    has_stopped_ = false;
    bytes_ = depth_ = 0;
    if (!root_) start();
    solve(*root_, goal_);
    if (has_stopped_) return std::nullopt;
    if (goal_.objective > -infinity) root_->write(goal_.choice, choice);
    root_.reset();
    has_given_up_ = goal_.objective > -infinity && !is_precise(goal_.objective, magnitude_);
    return has_given_up_ ? std::nullopt : std::optional(goal_.objective);
}

bool MessagePassing::recall(std::span<int> choice) const {
    if (root_ == nullptr || goal_.objective == -infinity) return false;
    root_->write(goal_.choice, choice);
    return true;
}

bool MessagePassing::is_open(const Network& network, const Goal& goal) {
    if (!(network.bound() > goal.floor)) return false;
    has_given_up_ = has_given_up_ || depth_ > costs::deepest_branch ||
                    (depth_ > 1 && bytes_ > costs::most_search_bytes);
    has_stopped_ = has_stopped_ || has_given_up_ || watch_->spent() > limit_ ||
                   watch_->elapsed() > costs::share_before_the_lp * watch_->seconds();
    return !has_stopped_;
}

void MessagePassing::solve(Network& network, Goal& goal) {
    if (!is_open(network, goal) || split(network, goal) || eliminate(network, goal)) return;
    std::vector<int> rounded(network.size());
    for (ascend(network, goal, rounded); is_open(network, goal); ascend(network, goal, rounded)) {
        if (network.forbidden_share() >= wasteful_share) {
            descend(network, goal, goal.stage, goal.floor);
            return;
        }
        if (goal.stage == Stage::confine) {
            if (confine(network, goal, rounded) || has_stopped_) return;
            goal.stage = Stage::aspire;
        } else if (goal.stage == Stage::aspire) {
            if (aspire(network, goal) || has_stopped_) return;
            goal.stage = Stage::branch;
        } else {
            branch(network, goal, rounded);
        }
    }
}

// The best sum of the entries of these variables and their tables, if one is above the floor, and
// otherwise -inf. It writes the options of those variables only if it finds one.
double MessagePassing::improve(Network& network, std::span<const int> variables, Goal goal,
                               std::span<int> choice) {
    Network part(network, variables, *watch_);
    bytes_ += part.bytes();
    ++depth_;
    solve(part, goal);
    --depth_;
    bytes_ -= part.bytes();
    if (goal.objective > -infinity) part.write(goal.choice, choice);
    return goal.objective;
}

// Solves a copy of the whole network. Gives true if that has an objective above `floor`.
bool MessagePassing::descend(Network& network, Goal& goal, Stage stage, double floor) {
    std::vector<int> all(network.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<int> choice(all.size());
    const double value =
        improve(network, all, {floor - network.bound(), stage, goal.is_whole}, choice);
    goal.offer(network.bound() + value, choice);
    return value > -infinity;
}

// Solves the network part by part, unless it is connected.
bool MessagePassing::split(Network& network, Goal& goal) {
    auto groups = network.groups(std::vector<char>(network.size(), 1));
    if (groups.size() == 1) return false;
    // What the small parts lose raises the floor of the large ones.
    std::ranges::sort(groups, {}, [](const auto& g) { return std::pair(g.size(), g[0]); });
    std::vector<int> choice(network.size());
    double total = 0;
    for (const std::vector<int>& group : groups) {
        if (group.size() == 1) {
            choice[group[0]] = argmax(network.unary_of(group[0]));
            total += network.unary_of(group[0])[choice[group[0]]];
            continue;
        }
        const double floor = goal.floor - network.bound() - total;
        total += improve(network, group, {floor, goal.stage, goal.is_whole}, choice);
        if (total == -infinity) return true;
    }
    goal.offer(network.bound() + total, choice);
    return true;
}

// Solves the network by elimination, if that costs no more than a few branches would.
bool MessagePassing::eliminate(Network& network, Goal& goal) {
    const double limit = costs::network + sweeps_for_an_elimination * network.sweep_cost();
    if (costs::cell * network.smallest_bucket() > limit) return false;
    buckets_.clear();
    for (int variable = 0; variable < network.size(); ++variable) {
        buckets_.add_variable(network.domains().size[variable], network.unary_of(variable).data());
    }
    for (const Table& table : network.tables()) {
        buckets_.add_table({table.scope.begin(), table.scope.end()}, table.scores);
    }
    if (buckets_.plan(*watch_, limit) > limit) return false;
    const double value = network.bound() + buckets_.eliminate(Semiring::max, *watch_);
    if (!(value > goal.floor)) return true;
    std::vector<int> options(network.size());
    std::vector<int> choice(network.size());
    for (int position = 0; position < network.size(); ++position) {
        options[position] = argmax(buckets_.row(position, options));
        choice[buckets_.variable_at(position)] = options[position];
    }
    goal.offer(value, choice);
    return true;
}

// Passes messages until they stall, or until a smaller copy pays.
void MessagePassing::ascend(Network& network, Goal& goal, std::span<int> rounded) {
    const double stall = goal.stage == Stage::branch ? later_stall : first_stall;
    const double first = network.bound();
    while (is_open(network, goal)) {
        const double before = network.bound();
        network.pass_messages(goal.floor, blame_, *watch_);
        if (!(network.bound() > goal.floor)) return;
        goal.offer(network.round(rounded, *watch_), rounded);
        // Until there is a fair answer, the progress so far stands in for the gap.
        const double progress = first - network.bound();
        const double gap = before - goal.floor < far * progress ? before - goal.floor : progress;
        if (before - network.bound() <= stall * gap) return;
        if (network.forbidden_share() >= wasteful_share) return;
    }
}

// Solves the regions in which the choice has entries below 0, without the tables that leave them.
// That is a relaxation, so the choice is best once those tables are at 0 too. Until then their
// variables join the regions. Gives false if the regions take over most of the network.
bool MessagePassing::confine(Network& network, Goal& goal, std::span<int> choice) {
    std::vector<char> is_inside(network.size(), 0);
    for (int inside = 0; is_open(network, goal);) {
        watch_->spend(network.sweep_cost() / 4);
        std::vector<char> is_new(network.size(), 0);
        for (int v = 0; v < network.size(); ++v) {
            if (is_inside[v] == 0 && network.unary_of(v)[choice[v]] < -Network::noise)
                is_new[v] = 1;
        }
        for (const Table& table : network.tables()) {
            if (table.score(network.domains(), choice) >= -Network::noise) continue;
            for (const int v : table.scope) is_new[v] = is_inside[v] == 0 ? 1 : 0;
        }
        const int before = inside;
        for (int v = 0; v < network.size(); ++v) {
            if (is_new[v] == 0) continue;
            network.collect(v);
            is_inside[v] = 1;
            ++inside;
        }
        if (inside == before) break;
        for (const std::vector<int>& region : network.groups(is_inside)) {
            if (std::ranges::none_of(region, [&](int v) { return is_new[v] != 0; })) continue;
            if (2 * std::ssize(region) > network.size()) return false;
            const double now = network.score(region, choice);
            const double needed = goal.floor - network.bound();
            const double floor = std::max(now + Network::noise, needed);
            const double found = improve(network, region, {floor, Stage::aspire}, choice);
            if (std::max(now, found) <= needed) return true;
        }
    }
    std::vector<int> all(network.size());
    std::iota(all.begin(), all.end(), 0);
    goal.offer(network.bound() + network.score(all, choice), choice);
    return true;
}

// The optimum is often far nearer to the bound than the best answer so far is, and a search that
// counts on that forbids much more. Gives true if such a search finds it.
bool MessagePassing::aspire(Network& network, Goal& goal) {
    const double gap = network.bound() - goal.floor;
    const double least = std::min(first_hope * gap, network.median_margin());
    for (int tried = 0; tried < hopes; ++tried) {
        const double hope = std::ldexp(least, 2 * tried);
        if (!(hope < gap)) break;
        if (descend(network, goal, Stage::branch, network.bound() - hope)) return true;
    }
    return false;
}

// One that is in doubt, has few options, and has often closed the gap.
int MessagePassing::branching_variable(Network& network, double gap) const {
    int best = 0;
    double best_merit = -1;
    for (int variable = 0; variable < network.size(); ++variable) {
        const std::span<const double> unary = network.unary_of(variable);
        const auto options = std::ssize(unary) - std::ranges::count(unary, -infinity);
        if (options < 2) continue;
        const double weight =
            static_cast<double>(network.degree(variable)) * (1 + blame_[network.root_of(variable)]);
        const double certainty =
            least_certainty + (gap < infinity ? network.margin(variable) / gap : 0);
        const double merit = weight / certainty / static_cast<double>(options);
        if (merit > best_merit) {
            best_merit = merit;
            best = variable;
        }
    }
    return best;
}

// Solves the network with one variable at or near its rounded option, and then forbids those.
void MessagePassing::branch(Network& network, Goal& goal, Choice rounded) {
    const int variable = branching_variable(network, network.bound() - goal.floor);
    const std::span<double> unary = network.unary_of(variable);
    std::vector<int> allowed;
    for (int option = 0; option < std::ssize(unary); ++option) {
        if (unary[option] > -infinity) allowed.push_back(option);
    }
    const int chosen = unary[rounded[variable]] > -infinity ? rounded[variable] : allowed[0];
    const int middle = allowed[allowed.size() / 2];
    std::vector<double> rest(unary.size(), -infinity);
    for (const int option : allowed) {
        const bool is_near = allowed.size() > few_options && (option < middle) == (chosen < middle);
        if (option != chosen && !is_near) std::swap(rest[option], unary[option]);
    }
    const std::vector<double> near(unary.begin(), unary.end());
    descend(network, goal, Stage::branch, goal.floor);
    // A later call goes on from the root, so an unfinished branch must stay allowed.
    for (std::size_t option = 0; option < unary.size(); ++option) {
        unary[option] = has_stopped_ ? std::max(rest[option], near[option]) : rest[option];
    }
}

}  // namespace ccm
