#include "local/walk.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

constexpr std::size_t ranked_options = 12;
constexpr int longest_chain = 16;
constexpr std::size_t longest_run = 48;

// Where variables score each other, one move in so many starts with a run.
constexpr std::size_t moves_for_a_run = 8;

// A step tries so many options of a variable beside the ranked ones.
constexpr int most_options = 128;

// A forbidden option looks so many usual differences worse than the variable's worst other.
constexpr double forbidden_by = 1e3;

// In repair, a rule's first weight is this share of a usual difference. The amount by which weights
// rise keeps growing, so that scores count for ever less.
constexpr double first_weight = 0.1;
constexpr double weight_growth = 1.002;
constexpr double heaviest = 1e9;

// A heavy rule's weight rises by this share of itself instead, but by no more than so many raises.
constexpr double own_growth = 0.2;
constexpr double most_raises = 100;

constexpr std::size_t failures_for_a_random_step = 16;

}  // namespace

Walk::Walk(State& state, std::vector<double> guide, double scale, Random& random, Watch& watch)
    : state_(&state), random_(&random), watch_(&watch), scale_(scale), guide_(std::move(guide)) {
    is_in_trail_.assign(state.choice().size(), 0);
    for (const Factor* factor : state.whole) {
        if (auto moves = factor->moves()) globals_.push_back({factor, std::move(moves)});
    }
    // The dearest is mended first. It is mostly the strictest, and may mend the others too.
    std::ranges::sort(globals_, std::greater(), [](const Global& g) { return g.factor->cost; });
    globals_of_.assign(state.choice().size(), [&](const auto& add) {
        for (int number = 0; const Global& global : globals_) {
            for (const int variable : global.factor->variables) add(variable, number);
            ++number;
        }
    });
    rank_options();
}

void Walk::rank_options() {
    std::vector<int> options;
    for (const int variable : state_->free) {
        while (ranked_.size() < variable) ranked_.close();
        const std::span<double> scores = state_->of(variable, std::span(guide_));
        watch_->spend(costs::table_lookup * static_cast<double>(scores.size()));
        double worst = 0;
        options.clear();
        for (int option = 0; option < std::ssize(scores); ++option) {
            if (scores[option] <= State::never) continue;
            worst = std::min(worst, scores[option]);
            const auto is_better = [&](int a, int b) { return scores[a] > scores[b]; };
            if (options.size() == ranked_options && !is_better(option, options.back())) continue;
            if (options.size() == ranked_options) options.pop_back();
            options.insert(std::ranges::upper_bound(options, option, is_better), option);
        }
        for (double& score : scores) score = std::max(score, worst - forbidden_by * scale_);
        for (const int option : options) ranked_.add(option);
        ranked_.close();
    }
}

Situation Walk::situation() {
    return {*state_->graph.domains, state_->choice(), guide_, state_->first(), *random_, *watch_};
}

std::vector<const Factor*> Walk::start(Choice choice) {
    state_->load(choice);
    std::vector<const Factor*> broken;
    for (const bool is_mending : {true, true, false}) {
        for (const Global& global : globals_) {
            watch_->spend(global.factor->cost);
            if (global.factor->score(*state_->graph.domains, state_->choice()) == 0) continue;
            if (!is_mending) {
                broken.push_back(global.factor);
                continue;
            }
            planned_.clear();
            global.moves->mend(situation(), planned_);
            for (const auto [variable, option] : planned_) state_->set(variable, option);
        }
    }
    return broken;
}

Walk::Mark Walk::begin() {
    for (const Change& change : trail_) is_in_trail_[change.variable] = 0;
    trail_.clear();
    doubts_.clear();
    state_->last_fined = -1;
    return mark();
}

void Walk::back_to(const Mark& mark) {
    for (; trail_.size() > mark.changes; trail_.pop_back()) {
        state_->set(trail_.back().variable, trail_.back().option);
        is_in_trail_[trail_.back().variable] = 0;
    }
    doubts_.resize(mark.doubts);
    state_->totals = mark.totals;
}

// Gives false unless `planned_` has the wanted change, with those that a global asks for.
bool Walk::plan(Change wanted, double floor) {
    planned_.clear();
    planner_ = -1;
    if (!has_moves(wanted.variable)) {
        planned_.push_back(wanted);
        return true;
    }
    const int global = random_->among(globals_of_[wanted.variable]);
    Moves& moves = *globals_[global].moves;
    const Situation now = situation();
    watch_->spend(costs::grounding);
    if (!moves.extend(now, wanted, floor, planned_)) return false;
    planner_ = moves.is_sure() ? global : -1;
    double gain = 0;
    for (const Change change : planned_) gain += now.gain(change);
    watch_->spend(2 * costs::table_lookup * static_cast<double>(planned_.size()));
    return gain > floor;
}

// Plans the same change for the neighbours that have the same option, and for theirs, as for a
// segment of one label. Gives false if there are none.
bool Walk::plan_run(Change wanted) {
    const Choice choice = state_->choice();
    const std::vector<int>& sizes = state_->graph.domains->size;
    planned_.assign(1, wanted);
    planner_ = -1;
    for (std::size_t k = 0; k < planned_.size(); ++k) {
        state_->for_each_neighbour(planned_[k].variable, [&](int other) {
            const bool is_alike =
                choice[other] == choice[wanted.variable] && sizes[other] == sizes[wanted.variable];
            if (is_alike && planned_.size() < longest_run && is_in_trail_[other] == 0 &&
                std::ranges::find(planned_, other, &Change::variable) == planned_.end()) {
                planned_.push_back({other, wanted.option});
            }
        });
    }
    return planned_.size() > 1;
}

void Walk::apply(const Changes& changes, int vouching) {
    for (const auto [variable, option] : changes) {
        trail_.push_back({variable, state_->choice()[variable]});
        is_in_trail_[variable] = 1;
        for (const int global : globals_of_[variable]) {
            if (global != vouching && std::ranges::count(doubts_, global) == 0)
                doubts_.push_back(global);
        }
        state_->set(variable, option);
    }
}

bool Walk::globals_hold() {
    return std::ranges::all_of(doubts_, [&](int global) {
        const Factor& factor = *globals_[global].factor;
        watch_->spend(factor.cost);
        return factor.score(*state_->graph.domains, state_->choice()) == 0;
    });
}

bool Walk::has_gained(const Mark& start, double floor) {
    return state_->violated().empty() &&
           state_->totals.objective() - start.totals.objective() > floor && globals_hold();
}

// Those that gain more than `floor` under the guide, which may rise meanwhile.
template <class Visit>
void Walk::for_each_option(Change suspect, const double& floor, const Visit& visit) {
    const int variable = suspect.variable;
    const int own = state_->choice()[variable];
    const std::span<const double> scores = guide(variable);
    const bool is_coupled = state_->is_coupled(variable);
    const auto offer = [&](int option) {
        const bool is_worthy = is_coupled || scores[option] - scores[own] > floor;
        if (is_worthy && option != own) visit(Change{variable, option});
        return is_worthy;
    };
    if (suspect.option >= 0) {
        offer(suspect.option);
        return;
    }
    const std::span<const int> ranked = ranked_[variable];
    if (!std::ranges::all_of(ranked, offer) || ranked.size() < ranked_options) return;
    const int size = static_cast<int>(scores.size());
    const int tried = std::min(size, has_moves(variable) ? 8 : most_options);
    watch_->spend(costs::cell * tried);
    for (int k = 0, from = random_->below(size); k < tried; ++k) {
        const int option = (from + k) % size;
        if (scores[option] <= scores[ranked.back()]) offer(option);
    }
}

// Of the changes that lower the check's degree, and gain enough under the guide, makes the one of
// the most merit, if that is above `least_merit`.
template <class Judge>
bool Walk::mend(int check, double least_gain, double least_merit, const Judge& merit_of) {
    const Mark before = mark();
    const double degree = state_->degree(check);
    // A count of boundaries between labels falls only when a whole segment goes.
    const bool takes_runs = state_->counts_tuples(check);
    suspects_.clear();
    state_->suspects(check, *random_, suspects_);
    watch_->spend(costs::table_lookup * static_cast<double>(4 + suspects_.size()));
    best_.merit = least_merit;
    best_.changes.clear();
    const auto try_plan = [&] {
        apply(planned_, planner_);
        const bool helps = state_->degree(check) < degree;
        const double merit = helps ? merit_of(before) : -infinity;
        if (merit > best_.merit && globals_hold()) best_ = {merit, planned_, planner_};
        back_to(before);
        return helps;
    };
    for (const Change suspect : suspects_) {
        if (is_in_trail_[suspect.variable] != 0 || guide(suspect.variable).size() == 1) continue;
        for_each_option(suspect, least_gain, [&](Change change) {
            const bool is_coupled = state_->is_coupled(change.variable);
            const bool has_helped = plan(change, is_coupled ? -infinity : least_gain) && try_plan();
            if (takes_runs && !has_helped && plan_run(change)) try_plan();
        });
    }
    apply(best_.changes, best_.global);
    return !best_.changes.empty();
}

bool Walk::repair(Callback<bool()> must_stop) {
    double raise = first_weight * scale_;
    state_->reset_weights(raise);
    const auto merit_of = [&](const Mark& before) {
        const State::Totals& now = state_->totals;
        return now.lagrangian() - before.totals.lagrangian() + before.totals.violation -
               now.violation;
    };
    while (!state_->violated().empty()) {
        if (must_stop()) return false;
        const Mark start = begin();
        state_->totals.violation = 0;
        const int check = random_->among(state_->violated());
        const double most = state_->weight(check) * state_->degree(check);
        if (mend(check, -most, 0, merit_of)) continue;
        state_->weight(check) +=
            std::max(raise, std::min(own_growth * state_->weight(check), most_raises * raise));
        raise *= weight_growth;
        if (raise > heaviest * scale_) state_->reset_weights(raise = std::sqrt(heaviest) * scale_);
        if (suspects_.empty() || !random_->one_in(failures_for_a_random_step)) continue;
        // No single change may lower the degree at all.
        Change change = random_->among(suspects_);
        const std::span<const double> scores = guide(change.variable);
        if (change.option < 0) change.option = random_->below(scores.size());
        const bool is_new = change.option != state_->choice()[change.variable];
        const double loss = scores[state_->choice()[change.variable]] - scores[change.option];
        if (!is_new || loss > most || !plan(change, -infinity)) continue;
        apply(planned_, planner_);
        if (!globals_hold()) back_to(start);
    }
    state_->reset_weights(1);
    return true;
}

bool Walk::move(double floor, double reluctance) {
    const int variable = random_->among(state_->free);
    const std::span<const double> scores = guide(variable);
    const std::span<const int> ranked = ranked_[variable];
    const int own = state_->choice()[variable];
    watch_->spend(costs::grounding);
    if (ranked.empty()) return false;
    int option = own;
    if (state_->is_coupled(variable) || (state_->is_fined(variable) && random_->one_in(2))) {
        option = ranked.size() < ranked_options || random_->one_in(2)
                     ? random_->among(ranked)
                     : random_->below(scores.size());
    } else {
        // Some order of any good chain gains from its first change on (Lin and Kernighan).
        const auto end = std::ranges::partition_point(
            ranked, [&](int each) { return scores[each] - scores[own] > floor; });
        if (end != ranked.begin()) option = ranked[random_->below(end - ranked.begin())];
        if (end == ranked.end() && random_->one_in(2)) option = random_->below(scores.size());
    }
    if (option == own) return false;
    const bool as_run = state_->is_coupled(variable) && random_->one_in(moves_for_a_run);
    return move({variable, option}, as_run, floor, reluctance);
}

bool Walk::move(Change first, bool as_run, double floor, double reluctance) {
    const Mark start = begin();
    const bool is_soft = state_->is_coupled(first.variable) || state_->is_fined(first.variable);
    if (!(as_run ? plan_run(first) : plan(first, is_soft ? -infinity : floor))) return false;
    apply(planned_, planner_);
    const auto lead = [&] {
        return state_->totals.lagrangian() - start.totals.lagrangian() - floor;
    };
    const auto merit_of = [&](const Mark& before) {
        const State::Totals& now = state_->totals;
        const double gain = now.objective() - start.totals.objective();
        // Any change that closes the chain beats all others.
        if (state_->violated().empty() && gain > floor) return heaviest * scale_ + gain;
        const double harm = reluctance * (now.violation - before.totals.violation);
        return lead() > 0 ? lead() - harm - (now.fines > before.totals.fines ? reluctance : 0)
                          : -infinity;
    };
    for (int length = 1; !has_gained(start, floor); ++length) {
        const std::span<const int> violated = state_->violated();
        const int check =
            violated.empty() ? std::exchange(state_->last_fined, -1) : violated.back();
        const bool is_hopeless = check < 0 || length + std::ssize(violated) > longest_chain;
        // `mend` asks the globals for moves, which they have only while they hold.
        if (is_hopeless || lead() <= 0 || (length == 1 && !globals_hold()) ||
            !mend(check, -lead(), -infinity, merit_of)) {
            back_to(start);
            return false;
        }
    }
    return true;
}

bool Walk::jump(const Changes& changes, double floor) {
    const Mark start = begin();
    apply(changes, -1);
    if (has_gained(start, floor)) return true;
    back_to(start);
    return false;
}

}  // namespace ccm
