#include "learning/losses.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/costs.hpp"
#include "search/queries.hpp"

namespace ccm::learning {
namespace {

// Makes a tie with the gold a mistake; otherwise averaging may settle it either way.
constexpr double tie_break = 1e-4;

// One grounding of a statement that has a gradient.
struct Site {
    // Where a value of the term counts, and how much.
    struct Target {
        double* cell;
        double amount;
    };

    // Null where the value adds nothing.
    [[nodiscard]] Target target(Value value) const {
        if (targets.empty()) return {value.number() != 0 ? penalty : nullptr, -value.number()};
        return targets[value.bits];
    }

    void count(Value value, double mass) const {
        const auto [cell, amount] = target(value);
        if (cell != nullptr && mass > 0) *cell += mass * amount;
    }

    Term term;                    // the number of a target, or else how far a rule is violated
    std::vector<Target> targets;  // of a score
    double* penalty = nullptr;
};

class Differentiation {
  public:
    Differentiation(Example& example, const Instance& instance, Workspace& workspace, Watch& watch)
        : example_(&example),
          instance_(&instance),
          workspace_(&workspace),
          watch_(&watch),
          declared_(&instance.ground_template->domains),
          graph_(&workspace.whole_graph(instance, solution_, watch)),
          own_unary_(graph_->unary.begin(), graph_->unary.end()) {
        example.gradients.resize(instance.data.size());
        for (std::vector<double>& gradient : example.gradients) gradient.clear();
        const auto make_room = [&](int item) {
            example.gradients[item].assign(
                instance[item].scores.size() + instance[item].values.size(), 0.0);
        };
        std::ranges::for_each(example.wanted, make_room);
        for (const Score& score : instance.program->scores) {
            if (weight_gradient(score.table) != nullptr) make_room(score.table);
        }
        find_sites();
    }

    double run() {
        const Loss loss = example_->loss;
        const double value = loss == Loss::log_z        ? expect()
                             : loss == Loss::likelihood ? likelihood()
                                                        : margin(loss == Loss::hinge);
        for (const Score& score : instance_->program->scores) differentiate_weight(score.table);
        for (const int item : example_->wanted) {
            if (const std::optional<Expr>& weight = instance_->item(item).weight) {
                scale(item, workspace_->evaluator.value(*weight).number());
            }
        }
        return value;
    }

  private:
    [[nodiscard]] double* gradient(int item) const {
        std::vector<double>& own = example_->gradients[item];
        return own.empty() ? nullptr : own.data();
    }

    // Null unless the table's weight is learned, and wanted.
    [[nodiscard]] double* weight_gradient(int table) const {
        const std::optional<Expr>& weight = instance_->item(table).weight;
        const bool is_input = weight && weight->op == Op::input;
        return is_input && instance_->item(weight->number).is_learned ? gradient(weight->number)
                                                                      : nullptr;
    }

    void differentiate_weight(int table) {
        double* sum = weight_gradient(table);
        if (sum == nullptr) return;
        const std::vector<double>& counts = example_->gradients[table];
        const std::vector<double>& entries = (*instance_)[table].unweighted;
        for (std::size_t k = 0; k < std::min(counts.size(), entries.size()); ++k) {
            if (entries[k] > -infinity) *sum += counts[k] * entries[k];
        }
    }

    void scale(int item, double factor) {
        for (double& cell : example_->gradients[item]) cell *= factor;
    }

    void find_sites() {
        Grounder& grounder = workspace_->grounder();
        Evaluator& evaluator = workspace_->evaluator;
        grounder.open(scratch_);
        for (std::size_t number = 0; const Score& score : instance_->program->scores) {
            double* cells = gradient(score.table);
            if (instance_->ground_template->rows[number++] || cells == nullptr) continue;
            grounder.for_each_row(score, [&](const Grounder::ScoreLookup& row) {
                Site& site = sites_.emplace_back();
                site.term =
                    grounder.terms().enumerate(row.axes, [&](std::span<const Value> values) {
                        const std::int64_t cell = row.cell(values);
                        site.targets.push_back({cell < 0 ? nullptr : cells + cell, row.weight});
                    });
            });
        }
        for (const Rule& rule : instance_->program->rules) {
            if (!rule.penalty || rule.penalty->op != Op::input) continue;
            double* penalty = gradient(rule.penalty->number);
            if (penalty == nullptr) continue;
            evaluator.start_statement();
            evaluator.for_each(rule.loop, [&] {
                const Term degree =
                    rule.distance
                        ? grounder.term(*rule.distance)
                        : grounder.terms().apply(Op::negation, {grounder.term(rule.formula)});
                sites_.push_back({degree, {}, penalty});
                return true;
            });
        }
    }

    // Visits each row of a direct score that has a gradient, with its cells there.
    template <class Visit>
    void for_each_direct_row(const Visit& visit) const {
        for (std::size_t number = 0; const Score& score : instance_->program->scores) {
            const auto& rows = instance_->ground_template->rows[number++];
            double* cells = gradient(score.table);
            if (!rows || cells == nullptr) continue;
            for (const ScoreRow& row : *rows) visit(row.scope, cells + row.offset);
        }
    }

    // From now on, each option that differs from its variable's gold has this much added.
    void add_to_wrong_options(double amount) {
        std::vector<double> added(declared_->first.back(), 0.0);
        for (int variable = 0; const int gold : example_->gold) {
            const std::span<double> own = declared_->of(variable++, std::span(added));
            if (gold < 0) continue;
            std::ranges::fill(own, amount);
            own[gold] = 0;
        }
        if (const Indicators* indicators = workspace_->indicators()) {
            indicators->project(*declared_, std::vector(added), added);
        }
        std::ranges::transform(own_unary_, added, graph_->unary.begin(), std::plus<>());
    }

    [[nodiscard]] bool has_latent() const {
        return std::ranges::any_of(example_->gold, [](int gold) { return gold < 0; });
    }

    [[nodiscard]] std::vector<int> declared_choice() const {
        std::vector<int> choice = solution_.choice;
        if (const Indicators* indicators = workspace_->indicators()) indicators->expand(choice);
        return choice;
    }

    double best() {
        workspace_->search(*instance_, solution_, {}, *watch_);
        const Answer& answer = solution_.answer;
        if (answer.status == Status::open || answer.objective == -infinity) {
            throw Declined("the core found no answer");
        }
        return answer.objective;
    }

    double best_gold() {
        if (has_latent() || workspace_->indicators() != nullptr) {
            add_to_wrong_options(-infinity);
            return best();
        }
        std::ranges::copy(own_unary_, graph_->unary.begin());
        solution_.choice = example_->gold;
        const double objective = graph_->objective(solution_.choice);
        if (objective == -infinity) throw Declined("the gold is not allowed");
        return objective;
    }

    void count_choice() {
        const std::vector<int> choice = declared_choice();
        for_each_direct_row(
            [&](const Scope& scope, double* cells) { cells[scope.cell(*declared_, choice)] += 1; });
        for (const Site& site : sites_) {
            site.count(site.term.value(*graph_->domains, solution_.choice), 1);
        }
    }

    void negate_counts() {
        for (int item = 0; item < std::ssize(example_->gradients); ++item) scale(item, -1);
    }

    double margin(bool is_hinge) {
        const double of_gold = best_gold();
        std::vector<int> gold_choice = solution_.choice;
        add_to_wrong_options(is_hinge ? 1 : tie_break);
        const double of_rival = best();
        const auto agrees = [](int option, int gold) { return gold < 0 || option == gold; };
        // Under a time limit, the rival may be worse than the gold.
        if (std::ranges::equal(declared_choice(), example_->gold, agrees) || of_rival < of_gold) {
            return 0;
        }
        std::swap(solution_.choice, gold_choice);
        count_choice();
        negate_counts();
        solution_.choice = std::move(gold_choice);
        count_choice();
        return is_hinge ? of_rival - of_gold : 1;
    }

    double likelihood() {
        double of_gold = best_gold();
        has_latent() ? void(of_gold = expect()) : count_choice();
        negate_counts();
        add_to_wrong_options(example_->margin);
        return std::max(expect() - of_gold, 0.0);
    }

    double sum_out(std::span<const Probe> probes, std::vector<double>& options) {
        options.assign(graph_->unary.size(), 0.0);
        const std::vector<int> zeros(solution_.choice.size(), 0);
        const std::optional<double> log_z =
            marginals(workspace_->solver(), *graph_, probes, options, zeros, *watch_);
        if (!log_z) throw Declined("no decoder has exact marginals");
        return *log_z;
    }

    // Adds the expected counts, and gives log Z.
    double expect() {
        const Domains& domains = *graph_->domains;
        std::vector<Probe> probes;
        for_each_direct_row([&](const Scope& scope, double* cells) {
            if (scope.arity != 1)
                probes.push_back({scope.free(domains), {cells, scope.cells(domains)}});
        });
        std::vector<std::vector<double>> joints(sites_.size());
        for (std::size_t k = 0; k < sites_.size(); ++k) {
            if (const Term& term = sites_[k].term; term.function != nullptr) {
                joints[k].assign(term.function->codes.size(), 0.0);
                probes.push_back({term.scope.free(domains), joints[k]});
            }
        }
        std::vector<double>& options = example_->probabilities;
        const double log_z = sum_out(probes, options);
        if (log_z == -infinity) throw Declined("nothing is allowed");
        workspace_->declare(*instance_, options);
        for_each_direct_row([&](const Scope& scope, double* cells) {
            if (scope.arity != 1) return;
            for (const double each : declared_->of(scope[0], std::span(options))) *cells++ += each;
        });
        for (std::size_t k = 0; const Site& site : sites_) {
            for (std::size_t cell = 0; const double mass : joints[k++]) {
                site.count(site.term.function->at(cell++), mass);
            }
            if (site.term.is_constant()) site.count(site.term.constant, 1);
            if (site.term.formula != nullptr) expect_wide(site, log_z);
        }
        return log_z;
    }

    // The probability of each value is the share of Z that is left where the term must have it.
    void expect_wide(const Site& site, double log_z) {
        const Range range = site.term.range();
        if (!range.is_whole() || range.high - range.low > costs::most_conditions) {
            throw Declined("a learned term over many variables has too many values");
        }
        Factors condition;
        graph_->parts.push_back(&condition);
        std::vector<double> unused;
        for (auto value = std::llround(range.low); value <= std::llround(range.high); ++value) {
            if (site.target(Value::integer(value)).cell == nullptr) continue;
            const bool is_formula = range.kind == Kind::boolean;
            const Term term = is_formula
                                  ? site.term
                                  : workspace_->grounder().terms().apply(
                                        Op::same, {site.term, Term::of(Value::integer(value))});
            condition.clear();
            condition.wide.push_back(std::make_unique<FormulaFactor>(
                term, -infinity, !is_formula || value == 1, *graph_->domains));
            site.count(Value::integer(value), std::exp(sum_out({}, unused) - log_z));
        }
        graph_->parts.pop_back();
    }

    Example* example_;
    const Instance* instance_;
    Workspace* workspace_;
    Watch* watch_;
    const Domains* declared_;
    Solution solution_;
    FactorGraph* graph_;
    std::vector<double> own_unary_;
    Factors scratch_;  // keeps the sites' formulas
    std::vector<Site> sites_;
};

}  // namespace

void differentiate(Example& example, const Instance& instance, Workspace& workspace, Watch& watch) {
    const std::vector<int>& sizes = instance.ground_template->domains.size;
    const auto fits = [](int gold, int size) { return -1 <= gold && gold < size; };
    if (example.loss != Loss::log_z && !std::ranges::equal(example.gold, sizes, fits)) faulty();
    if (!instance.program->mesos.empty() &&
        (example.loss != Loss::log_z || !example.wanted.empty())) {
        throw Declined("training leaves out the domains that mesos predict");
    }
    example.value = Differentiation(example, instance, workspace, watch).run();
}

}  // namespace ccm::learning
