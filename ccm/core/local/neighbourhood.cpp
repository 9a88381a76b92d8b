#include "local/neighbourhood.hpp"

#include <algorithm>
#include <exception>
#include <numeric>

#include "base/costs.hpp"
#include "constraints/regular.hpp"

namespace ccm {
namespace {

constexpr int fixed = -1;
constexpr int frozen = -2;

// The solver has used up a neighbourhood's work.
struct Spent : std::exception {};

template <class Item>
void sort_distinct(std::vector<Item>& items) {
    std::ranges::sort(items);
    items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

Neighbourhood::Neighbourhood(const State& state, Random& random, Watch& watch)
    : state_(&state), random_(&random), watch_(&watch), place_(state.choice().size(), fixed) {
    for (const Factors* part : state.graph.parts) {
        for (const auto& factor : part->wide) wide_.push_back(factor.get());
    }
    // The decoders of other global constraints gain nothing from fixed variables.
    for (const Factor* factor : state.whole) {
        if (dynamic_cast<const Regular*>(factor) != nullptr) continue;
        for (const int variable : factor->variables) place_[variable] = frozen;
    }
    std::ranges::copy_if(state.free, std::back_inserter(seeds_),
                         [&](int variable) { return place_[variable] == fixed; });
    tables_of_.assign(place_.size(), [&](const auto& add) {
        for (int number = 0; const Table* table : state.tables) {
            watch.spend(costs::entry);
            for (const int variable : table->scope) add(variable, number);
            ++number;
        }
    });
    wide_of_.assign(place_.size(), [&](const auto& add) {
        for (int number = 0; const Factor* factor : wide_) {
            watch.spend(factor->cost);
            for (const int variable : factor->variables) add(variable, number);
            ++number;
        }
    });
}

void Neighbourhood::restart() {
    for (const int variable : free_) place_[variable] = fixed;
    free_.clear();
    changes_.clear();
    domains_.clear();
    unary_.clear();
    factors_.clear();
}

bool Neighbourhood::take(int variable) {
    if (place_[variable] != fixed) return false;
    place_[variable] = 0;
    free_.push_back(variable);
    return true;
}

int Neighbourhood::add_variable(int size) {
    domains_.add(size);
    unary_.resize(domains_.first.back(), 0.0);
    return static_cast<int>(domains_.size.size()) - 1;
}

// Grows from the seed, mostly breadth first, by tables and now and then by a wide factor.
void Neighbourhood::gather(int seed) {
    take(seed);
    const auto wanted = static_cast<std::size_t>(size_);
    std::vector<int> tables;
    for (std::size_t k = 0; free_.size() < wanted && k < 4 * wanted; ++k) {
        const int variable = k < free_.size() ? free_[k] : random_->among(free_);
        tables.assign(tables_of_[variable].begin(), tables_of_[variable].end());
        random_->shuffle(tables);
        for (const int table : tables) {
            if (free_.size() >= wanted) break;
            for (const int other : state_->tables[table]->scope) take(other);
        }
        if (wide_of_[variable].empty() || (!tables.empty() && !random_->one_in(4))) continue;
        const std::vector<int>& others = wide_[random_->among(wide_of_[variable])]->variables;
        const auto at = std::ranges::lower_bound(others, variable);
        if (random_->one_in(2)) take(random_->among(others));
        if (at != others.begin()) take(at[-1]);
        if (at + 1 != others.end()) take(at[1]);
    }
}

// Visits the cells that agree with the fixed variables. Gives their scope among the free ones.
template <class Visit>
Scope Neighbourhood::for_each_cell(const Scope& scope, const Visit& visit) const {
    const auto from = [&](const auto& self, int axis, std::size_t cell) -> void {
        if (axis == scope.arity) return visit(cell);
        const int size = state_->graph.domains->size[scope[axis]];
        if (place_[scope[axis]] < 0) {
            return self(self, axis + 1, cell * size + state_->choice()[scope[axis]]);
        }
        for (int option = 0; option < size; ++option) self(self, axis + 1, cell * size + option);
    };
    from(from, 0, 0);
    Scope own;
    for (const int variable : scope) {
        if (place_[variable] >= 0) own.push_back(place_[variable]);
    }
    watch_->spend(costs::table_lookup * static_cast<double>(own.cells(domains_)));
    return own;
}

Term Neighbourhood::conditioned(const Scope& scope, const Function& function) {
    const auto free = std::ranges::count_if(scope, [&](int each) { return place_[each] >= 0; });
    if (free == 0)
        return Term::of(function.at(scope.cell(*state_->graph.domains, state_->choice())));
    std::vector<int> codes;
    const Scope own =
        for_each_cell(scope, [&](auto cell) { codes.push_back(function.codes[cell]); });
    if (free == scope.arity) return Term::of(&function, own);
    watch_->spend(costs::search_node);
    auto made = std::make_unique<Function>(Function::of(function.values, std::move(codes)));
    if (made->values.size() == 1) return Term::of(made->values[0]);
    return Term::of(factors_.functions.emplace_back(std::move(made)).get(), own);
}

Term Neighbourhood::conditioned(const Term& term) {
    if (term.function != nullptr) return conditioned(term.scope, *term.function);
    if (term.is_constant()) return term;
    const Op op = term.formula->op;
    std::vector<Term> operands;
    for (const Term& operand : term.formula->operands) {
        const Term own = conditioned(operand);
        const bool folds = is_associative(op) && !operands.empty() && operands.back().is_constant();
        if (folds && own.is_constant()) {
            operands.back().constant =
                compute(op, std::array{operands.back().constant, own.constant});
        } else {
            operands.push_back(own);
        }
    }
    const bool is_constant = std::ranges::all_of(operands, &Term::is_constant);
    const Term made = make_formula(op, std::move(operands), factors_.formulas);
    return is_constant ? Term::of(made.value(domains_, {})) : made;
}

void Neighbourhood::add(const Table& table) {
    std::vector<double> scores;
    const Scope scope =
        for_each_cell(table.scope, [&](auto cell) { scores.push_back(table.scores[cell]); });
    const auto [least, most] = std::ranges::minmax(scores);
    watch_->spend(costs::prefix);
    if (least == most) return;
    const double* kept = factors_.owned.emplace_back(std::move(scores)).data();
    factors_.add({scope, table.is_rule, kept, most}, domains_);
}

void Neighbourhood::add_count(const Count& count) {
    std::vector<Count::Step> steps;
    std::int64_t constant = 0;
    std::int64_t most = 0;
    for (const Count::Step& step : count.steps) {
        const Term own = conditioned(step.scope, *step.function);
        const Range range = own.range();
        const auto [low, high] = std::minmax({step.coefficient * std::llround(range.low),
                                              step.coefficient * std::llround(range.high)});
        constant += low + step.shift;
        most += high - low;
        if (low < high)
            steps.push_back({own.scope, own.function, step.coefficient, -low, high - low});
    }
    const std::int64_t low = std::max<std::int64_t>(count.low - constant, 0);
    const std::int64_t high = std::min(count.high - constant, most);
    if (low > high || (low == 0 && high == most)) return;
    factors_.wide.push_back(Count::between(std::move(steps), low, high, count.penalty, domains_));
}

void Neighbourhood::add_formula(const FormulaFactor& factor) {
    const Term term = conditioned(factor.term);
    if (term.is_constant()) return;
    const bool is_rule = term.range().kind == Kind::boolean && factor.weight < 0;
    auto count = is_rule ? Count::of(term, factor.is_negated, -factor.weight, domains_) : nullptr;
    if (count != nullptr) {
        factors_.wide.push_back(std::move(count));
        return;
    }
    factors_.wide.push_back(
        std::make_unique<FormulaFactor>(term, factor.weight, factor.is_negated, domains_));
}

void Neighbourhood::add(const Factor& factor) {
    watch_->spend(2 * factor.cost);
    if (const auto* count = dynamic_cast<const Count*>(&factor)) return add_count(*count);
    if (const auto* formula = dynamic_cast<const FormulaFactor*>(&factor))
        return add_formula(*formula);
    const auto* regular = dynamic_cast<const Regular*>(&factor);
    if (regular == nullptr) return;
    Nodes nodes{
        .variables = {}, .meanings = {}, .places = {}, .automaton = regular->nodes.automaton};
    for (int node = 0; const int variable : regular->nodes.variables) {
        const std::span<const std::int64_t> all = regular->meanings(node++);
        const auto own = place_[variable] >= 0 ? all : all.subspan(state_->choice()[variable], 1);
        nodes.variables.push_back(place_[variable] >= 0 ? place_[variable] : add_variable(1));
        nodes.meanings.insert(nodes.meanings.end(), own.begin(), own.end());
    }
    factors_.wide.push_back(std::make_unique<Regular>(std::move(nodes), domains_));
}

// Numbers the free variables in order, which keeps a chain a chain.
void Neighbourhood::add_free() {
    std::ranges::sort(free_);
    for (const int variable : free_) {
        const std::span<const double> scores = state_->of(variable, state_->unary);
        place_[variable] = add_variable(static_cast<int>(scores.size()));
        std::ranges::copy(scores, unary_.end() - std::ssize(scores));
    }
}

// Gives whether the solver finished.
bool Neighbourhood::solve(double work) {
    variables_.resize(domains_.size.size());
    std::iota(variables_.begin(), variables_.end(), 0);
    const FactorGraph graph{&domains_, variables_, unary_, {&factors_}};
    graph.fold_unary();
    std::vector<int> choice(variables_.size(), 0);
    double passed_on = 0;
    Watch inner([&] {
        watch_->spend(inner.spent() - std::exchange(passed_on, inner.spent()));
        if (inner.spent() > work) throw Spent();
    });
    Status status = Status::open;
    try {
        status = solver_.solve(graph, choice, inner).status;
    } catch (const Spent&) {
        return false;
    }
    watch_->spend(costs::network + inner.spent() - passed_on);
    if (status != Status::optimal) return status == Status::infeasible;
    for (const int variable : free_) {
        const int option = choice[place_[variable]];
        if (option != state_->choice()[variable]) changes_.push_back({variable, option});
    }
    return true;
}

const Changes& Neighbourhood::improve(double work) {
    restart();
    gather(random_->among(seeds_));
    add_free();
    std::vector<int> tables;
    std::vector<int> wide;
    for (const int variable : free_) {
        tables.insert(tables.end(), tables_of_[variable].begin(), tables_of_[variable].end());
        wide.insert(wide.end(), wide_of_[variable].begin(), wide_of_[variable].end());
    }
    sort_distinct(tables);
    sort_distinct(wide);
    for (const int table : tables) add(*state_->tables[table]);
    for (const int factor : wide) add(*wide_[factor]);
    size_ = std::clamp(solve(work) ? 1.1 * size_ : 0.75 * size_, 2.0,
                       std::max(2.0, static_cast<double>(seeds_.size())));
    return changes_;
}

const Changes& Neighbourhood::satisfy(std::span<const Factor* const> factors, double work) {
    restart();
    for (const Factor* factor : factors) {
        for (const int variable : factor->variables) take(variable);
    }
    add_free();
    for (const Factor* factor : factors) add(*factor);
    solve(work);
    return changes_;
}

}  // namespace ccm
