#include "local/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/costs.hpp"
#include "local/dive.hpp"
#include "local/prices.hpp"

namespace ccm {
namespace {

// Work, in sweeps. Each later repair or round has more.
constexpr double first_repair = 30;
constexpr double first_round = 20;
constexpr double most_pricing = 100;
constexpr double round_growth = 1.3;

// The first temperature as a share of a usual difference between scores, and the share of a
// round's first temperature at which it ends.
constexpr double first_temperature = 0.08;
constexpr double cooling = 0.15;

// From one round's temperature to the next's.
constexpr double when_too_cold = 2;
constexpr double when_right = 1.25;
constexpr double when_too_hot = 0.7;

// What a chain would pay to avoid breaking a rule, in temperatures.
constexpr double reluctance = 1.5;

// A smaller gain, as a share of the objective, may be rounding.
constexpr double negligible = 1e-11;

// The median of what the second best entry of a variable or a table loses against the best.
double usual_difference(const State& state, Watch& watch) {
    constexpr std::size_t samples = 200;
    std::vector<double> differences;
    const auto add = [&](std::span<const double> scores) {
        watch.spend(2 * costs::cell * static_cast<double>(scores.size()));
        const double top = *std::ranges::max_element(scores);
        double loss = infinity;
        for (const double score : scores) {
            if (score < top && score > State::never) loss = std::min(loss, top - score);
        }
        if (loss < infinity) differences.push_back(loss);
    };
    for (std::size_t k = 0; k < state.free.size(); k += 1 + state.free.size() / samples) {
        add(state.of(state.free[k], state.unary));
    }
    for (std::size_t k = 0; k < state.tables.size(); k += 1 + state.tables.size() / samples) {
        const Table& table = *state.tables[k];
        add({table.scores, table.scope.cells(*state.graph.domains)});
    }
    if (differences.empty()) return 1;
    const auto middle = differences.begin() + std::ssize(differences) / 2;
    std::ranges::nth_element(differences, middle);
    return *middle;
}

}  // namespace

class LocalSearch::Span {
  public:
    Span(Effort effort, const Watch& watch)
        : effort_(effort), watch_(&watch), work_(watch.spent()), began_(watch.elapsed()) {}

    [[nodiscard]] Effort left() const {
        return {effort_.work - (watch_->spent() - work_),
                effort_.seconds - (watch_->elapsed() - began_)};
    }

    // At the pace so far.
    [[nodiscard]] double work_left() const {
        const double done = watch_->spent() - work_;
        const double pace = done > 0 ? done / (watch_->elapsed() - began_) : 1e9;
        return effort_.seconds < infinity ? std::min(left().work, left().seconds * pace)
                                          : left().work;
    }

    // A part of it, of at most so much work.
    [[nodiscard]] Span part(double work) const {
        return {{std::min(work, left().work), left().seconds}, *watch_};
    }

    [[nodiscard]] double progress() const {
        if (effort_.work <= 0 || effort_.seconds <= 0) return 1;
        return std::max((watch_->spent() - work_) / effort_.work,
                        (watch_->elapsed() - began_) / effort_.seconds);
    }

    [[nodiscard]] bool is_over() const { return progress() >= 1; }

  private:
    Effort effort_;
    const Watch* watch_;
    double work_;
    double began_;
};

std::vector<double> LocalSearch::unary_of(const FactorGraph& graph) {
    const Domains& domains = *graph.domains;
    if (graph.variables.size() == domains.size.size())
        return {graph.unary.begin(), graph.unary.end()};
    std::vector<double> unary;
    for (const int variable : graph.variables) {
        const std::span<const double> own = domains.of(variable, graph.unary);
        unary.insert(unary.end(), own.begin(), own.end());
    }
    return unary;
}

LocalSearch::LocalSearch(const FactorGraph& graph, std::vector<double> unary, Watch& watch)
    : watch_(&watch), unary_(std::move(unary)), state_(graph, unary_, watch) {
    scale_ = usual_difference(state_, watch);
    temperature_ = first_temperature * scale_;
    const std::size_t parts = state_.free.size() + state_.tables.size() + state_.sums.leaves.size();
    sweep_ = costs::network + 2 * costs::grounding * static_cast<double>(parts);
    sweep_ += costs::table_lookup * static_cast<double>(state_.sums.entries.size());
    for (const Sums::Residue& residue : state_.sums.residues) sweep_ += residue.cost;
    round_ = first_round * sweep_;
    has_moved_.assign(state_.choice().size(), 0);
}

void LocalSearch::suggest(Choice start) {
    starts_.emplace_back(start.begin(), start.end());
}

Neighbourhood& LocalSearch::neighbourhood() {
    return neighbourhood_ ? *neighbourhood_ : neighbourhood_.emplace(state_, random_, *watch_);
}

void LocalSearch::prepare(const Span& span) {
    if (walk_) return;
    const Effort left = span.left();
    const double most = std::min({most_pricing * sweep_, left.work / 3, 1e9 * left.seconds / 4});
    if (!state_.sums.entries.empty())
        bound_ = set_prices(state_, scale_, std::max(most, sweep_), *watch_);
    walk_.emplace(state_, priced_scores(state_), scale_, random_, *watch_);
    suggest(std::vector(state_.choice().size(), -1));
}

std::vector<int> LocalSearch::completed(Choice start) const {
    std::vector<int> choice(start.size(), 0);
    for (const int variable : state_.free) {
        choice[variable] = start[variable] >= 0 ? start[variable] : argmax(walk_->guide(variable));
    }
    return choice;
}

// Repairs it, and keeps it if it is the best.
void LocalSearch::try_start(Choice start, double work, const Span& span) {
    if (!walk_->start(start).empty()) {
        for (const auto [variable, option] : neighbourhood().satisfy(state_.whole, work)) {
            state_.set(variable, option);
        }
        if (!walk_->start(std::vector(state_.choice().begin(), state_.choice().end())).empty())
            return;
    }
    const Span own = span.part(work);
    if (!walk_->repair([&] { return own.is_over(); })) return;
    if (state_.totals.objective() > best_objective_) {
        best_.assign(state_.choice().begin(), state_.choice().end());
        best_objective_ = state_.totals.objective();
        report();
    }
}

bool LocalSearch::find(Effort effort) {
    const Span span(effort, *watch_);
    prepare(span);
    if (bound_ == -infinity) return false;
    for (; !starts_.empty() && (best_.empty() || !span.is_over()); starts_.erase(starts_.begin())) {
        try_start(completed(starts_[0]), first_repair * sweep_, span);
    }
    // Dives with ever more noise take turns with going on from where repair stopped.
    while (best_.empty() && !span.is_over() && !state_.free.empty()) {
        const double work = first_repair * sweep_ * std::pow(round_growth, attempts_);
        const double noise = scale_ * attempts_ / 8;
        if (attempts_++ % 2 == 0) {
            try_start(dive(state_, *walk_, noise, random_, *watch_), work, span);
        } else {
            try_start(std::vector(state_.choice().begin(), state_.choice().end()), work, span);
        }
    }
    return !best().empty();
}

Choice LocalSearch::best() {
    const auto allows = [&](const Factors* part) {
        return std::ranges::all_of(part->wide, [&](const auto& factor) {
            return factor->score(*state_.graph.domains, best_) > -infinity;
        });
    };
    if (best_ != checked_ && std::ranges::all_of(state_.graph.parts, allows)) checked_ = best_;
    return checked_;
}

void LocalSearch::return_to_best() {
    state_.load(best_);
    best_objective_ = state_.totals.objective();
    for (const int variable : std::exchange(moved_, {})) has_moved_[variable] = 0;
}

void LocalSearch::note_move() {
    for (const Change& change : walk_->trail()) {
        if (std::exchange(has_moved_[change.variable], 1) == 0) moved_.push_back(change.variable);
    }
    if (state_.totals.objective() <= best_objective_ + noise()) return;
    best_objective_ = state_.totals.objective();
    for (const int variable : moved_) {
        best_[variable] = state_.choice()[variable];
        has_moved_[variable] = 0;
    }
    moved_.clear();
    report();
}

void LocalSearch::report() {
    double& shown = watch_->standing.objective;
    shown = std::max(shown, best_objective_ + state_.graph.constant());
}

double LocalSearch::noise() const {
    return negligible * (scale_ + std::abs(best_objective_));
}

void LocalSearch::climb(Effort effort) {
    const Span span(effort, *watch_);
    return_to_best();
    for (double before = -infinity; std::exchange(before, best_objective_) < best_objective_;) {
        for (const int variable : state_.free) {
            if (span.is_over()) return;
            for (int option = 0; option < state_.graph.domains->size[variable]; ++option) {
                for (const bool as_run : {false, true}) {
                    if (option == state_.choice()[variable] ||
                        (as_run && !state_.is_coupled(variable)))
                        break;
                    if (walk_->move({variable, option}, as_run, noise(), temperature_)) note_move();
                }
            }
        }
    }
}

// A round that ends where it began was too cold, and one that ends lower was too hot.
void LocalSearch::anneal(double work, const Span& whole) {
    constexpr int steps = 32;
    return_to_best();
    const double before = best_objective_;
    // A last round that would be cut short is rather made longer.
    const bool is_last = 2 * work > whole.work_left();
    const Span span = whole.part(is_last ? infinity : work);
    double progress = 0;
    while (progress < 1) {
        const double temperature = temperature_ * std::pow(cooling, progress);
        // The last tenth only climbs.
        const double heat = progress < 0.9 ? temperature : 0;
        for (int step = 0; step < steps; ++step) {
            const double floor = heat * std::log(random_.uniform()) - noise();
            if (walk_->move(floor, reluctance * temperature)) note_move();
        }
        progress = span.progress();
    }
    const double gain = state_.totals.objective() - before;
    has_overheated_ = has_overheated_ || gain < -noise();
    temperature_ *= gain < -noise()                     ? when_too_hot
                    : gain > noise() && has_overheated_ ? when_right
                                                        : when_too_cold;
    temperature_ = std::min(temperature_, -State::never);
}

void LocalSearch::solve_neighbourhoods(double work, const Span& whole) {
    const Span span = whole.part(work);
    if (span.is_over()) return;
    return_to_best();
    const double each =
        std::clamp(work / 30, costs::least_neighbourhood, costs::most_neighbourhood);
    while (!span.is_over() && neighbourhood().has_any()) {
        if (walk_->jump(neighbourhood().improve(each), -noise())) note_move();
    }
}

void LocalSearch::improve(Effort effort, Callback<bool(double)> is_enough) {
    const Span span(effort, *watch_);
    while (!span.is_over() && !state_.free.empty() &&
           !is_enough(best_objective_ + state_.graph.constant())) {
        const double before = best_objective_;
        anneal(round_, span);
        const double annealed = best_objective_;
        solve_neighbourhoods(exact_share_ * round_, span);
        // Whichever gains more for its work gets more of it.
        const double lead = (best_objective_ - annealed) / exact_share_ - (annealed - before);
        exact_share_ = std::clamp(exact_share_ * (lead > 0 ? 2 : lead < 0 ? 0.5 : 1), 0.03, 4.0);
        round_ *= round_growth;
    }
}

}  // namespace ccm
