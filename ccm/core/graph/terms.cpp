#include "graph/terms.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

Term integer(std::size_t number) {
    return Term::of(Value::integer(static_cast<std::int64_t>(number)));
}

bool are_constant(std::span<const Term> terms) {
    return std::all_of(terms.begin(), terms.end(), [](const Term& t) { return t.is_constant(); });
}

// For each cell of the scope, the operand's code there is added, times `weight`.
void add_codes(const Term& operand, const Scope& scope, const Domains& domains, std::size_t weight,
               std::vector<std::size_t>& keys) {
    std::vector<std::size_t> cells(keys.size(), 0);
    std::size_t known = 1;
    std::size_t stride = 1;
    for (int axis = scope.arity - 1, own = operand.scope.arity - 1; axis >= 0; --axis) {
        const bool is_read = own >= 0 && operand.scope[own] == scope[axis];
        const std::size_t grown = known * domains.size[scope[axis]];
        for (std::size_t c = known; c < grown; ++c)
            cells[c] = cells[c - known] + (is_read ? stride : 0);
        known = grown;
        if (is_read) stride *= domains.size[operand.scope[own--]];
    }
    for (std::size_t c = 0; c < keys.size(); ++c)
        keys[c] += weight * operand.function->codes[cells[c]];
}

}  // namespace

void Terms::start(const Domains& domains, Formulas& formulas, Watch& watch, double most_cells) {
    domains_ = &domains;
    formulas_ = &formulas;
    watch_ = &watch;
    most_cells_ = most_cells;
    charged_ = 0;
    large_cells_ = 0;
    ++grounding_;
}

void Terms::charge(std::size_t bytes) {
    charged_ += bytes;
    if (static_cast<double>(charged_) > costs::most_ground_bytes) too_large();
}

const Function* Terms::share(Function function) {
    watch_->spend(costs::table_lookup * static_cast<double>(function.codes.size()));
    std::uint64_t hash = 0;
    for (const Value value : function.values) hash = hash_of(value, hash);
    for (const int code : function.codes) hash = mix(hash, code);
    const int known = function_index_.find(hash, [&](int k) {
        return functions_[k]->values == function.values && functions_[k]->codes == function.codes;
    });
    if (known >= 0) return functions_[known].get();
    const std::size_t bytes = 256 + 4 * function.codes.size() + 16 * function.values.size();
    bytes_ += bytes;
    functions_.push_back(std::make_unique<Shared>(Shared{std::move(function), nullptr, {}}));
    function_index_.insert(hash);
    charge(bytes);
    return functions_.back().get();
}

const Function* Terms::identity(std::span<const Value> values) {
    std::vector<int> codes(values.size());
    std::iota(codes.begin(), codes.end(), 0);
    return share(Function::of(values, std::move(codes)));
}

const double* Terms::scores(const Function& function) {
    std::vector<double>& scores = static_cast<const Shared&>(function).scores;
    if (scores.empty()) {
        if (!function.range.is_numeric()) faulty();
        scores.reserve(function.codes.size());
        for (const int code : function.codes) scores.push_back(function.values[code].number());
        bytes_ += 8 * scores.size();
        charge(8 * scores.size());
    }
    return scores.data();
}

// Whether all are tables or constants, over few enough variables. Scopes are ascending.
bool Terms::is_narrow(std::span<const Term> operands, Scope& scope) const {
    double cells = 1;
    for (const Term& operand : operands) {
        if (operand.formula != nullptr) return false;
        for (const int variable : operand.scope) {
            if (std::find(scope.begin(), scope.end(), variable) != scope.end()) continue;
            if (scope.arity == Scope::widest) return false;
            int at = scope.arity++;
            for (; at > 0 && scope[at - 1] > variable; --at) scope.variables[at] = scope[at - 1];
            scope.variables[at] = variable;
            cells *= domains_->size[variable];
        }
    }
    return cells <= costs::table_cells(scope.arity);
}

// The operation is computed once for each combination of distinct values that occurs.
Function Terms::compute_table(Op op, std::span<const Term> operands, const Scope& scope) {
    std::vector<std::size_t> keys(scope.cells(*domains_), 0);
    if (static_cast<double>(keys.size()) > most_cells_) too_large();
    watch_->spend(costs::formula_node * static_cast<double>(keys.size()));
    std::size_t weight = 1;
    for (const Term& operand : operands) {
        if (operand.is_constant()) continue;
        add_codes(operand, scope, *domains_, weight, keys);
        weight *= operand.function->values.size();
    }
    std::vector<Value> values;
    std::vector<int> codes(keys.size());
    std::vector<int> code_of(weight <= 4 * keys.size() ? weight : 0, -1);
    for (std::size_t cell = 0; cell < keys.size(); ++cell) {
        int unshared = -1;
        int& code = code_of.empty() ? unshared : code_of[keys[cell]];
        if (code < 0) {
            std::array<Value, 3> arguments;
            std::size_t rest = keys[cell];
            for (std::size_t k = 0; k < operands.size(); ++k) {
                arguments[k] = operands[k].constant;
                if (const Function* function = operands[k].function) {
                    arguments[k] = function->values[rest % function->values.size()];
                    rest /= function->values.size();
                }
            }
            code = static_cast<int>(values.size());
            values.push_back(compute(op, std::span(arguments).first(operands.size())));
        }
        codes[cell] = code;
    }
    return Function::of(values, std::move(codes));
}

// Completes the key of up to three narrow operands, and gives its hash.
std::uint64_t Terms::describe(std::span<const Term> operands, const Scope& scope, Key& key) const {
    std::uint64_t hash =
        mix(static_cast<std::uint64_t>(key.op), std::bit_cast<std::uintptr_t>(key.tag));
    for (int axis = 0; axis < scope.arity; ++axis) key.sizes[axis] = domains_->size[scope[axis]];
    for (std::size_t k = 0; k < operands.size(); ++k) {
        const Term& operand = operands[k];
        const std::int64_t spelling = operand.constant.spelling;
        key.operands[k] = spelling == 0 ? operand.constant.bits : -spelling;
        key.shapes[k] = 1 + static_cast<std::uint8_t>(operand.constant.kind);
        if (operand.function != nullptr) {
            key.operands[k] =
                static_cast<std::int64_t>(std::bit_cast<std::uintptr_t>(operand.function));
            key.shapes[k] = 1U << 7U;
            for (int axis = 0, own = 0; own < operand.scope.arity; ++axis) {
                if (scope[axis] != operand.scope[own]) continue;
                key.shapes[k] |= 1U << static_cast<unsigned>(axis);
                ++own;
            }
        }
        hash = mix(hash + key.shapes[k], static_cast<std::uint64_t>(key.operands[k]));
    }
    return hash;
}

Terms::Result* Terms::find(const Key& key, std::uint64_t hash) {
    const int known = result_index_.find(hash, [&](int k) { return results_[k].key == key; });
    return known < 0 ? nullptr : &results_[known];
}

void Terms::remember(const Key& key, std::uint64_t hash, const Function* function) {
    results_.push_back({key, function, grounding_});
    result_index_.insert(hash);
    bytes_ += 2 * sizeof(Result);
    charge(2 * sizeof(Result));
}

// For up to three operands, of which one at least is a table.
Term Terms::tabulate(Op op, std::span<const Term> operands, const Scope& scope, bool must) {
    Key key{.op = op};
    const std::uint64_t hash = describe(operands, scope, key);
    Result* known = find(key, hash);
    // What earlier groundings left behind counts too, so that it changes no instance's route.
    if (scope.arity > 1 && (known == nullptr || known->grounding != grounding_)) {
        const auto cells = static_cast<double>(scope.cells(*domains_));
        if (cells > costs::large_table) {
            if (!must && large_cells_ + cells > costs::large_table_cells) {
                return formula(op, {operands.begin(), operands.end()});
            }
            large_cells_ += cells;
        }
    }
    if (known != nullptr) {
        known->grounding = grounding_;
        return Term::of(known->function, scope);
    }
    const Function* function = share(compute_table(op, operands, scope));
    remember(key, hash, function);
    return Term::of(function, scope);
}

Term Terms::combine(Op op, std::initializer_list<Term> operands, const Scope& scope) {
    return tabulate(op, {operands.begin(), operands.size()}, scope, true);
}

Term Terms::formula(Op op, std::vector<Term> operands) {
    charge(sizeof(Formula) + sizeof(Term) * operands.size());
    return make_formula(op, std::move(operands), *formulas_);
}

Term Terms::defer(Op op, std::span<const Term> operands) {
    const Term made = formula(op, {operands.begin(), operands.end()});
    formulas_->back()->is_deferred = true;
    return made;
}

// Neighbours over one scope become one, whose range is tighter. Only whole numbers add up exactly.
std::vector<Term> Terms::summands(std::span<const Term> operands) {
    const auto is_whole = [](const Term& t) { return t.function && t.function->range.is_whole(); };
    std::vector<Term> merged;
    merged.reserve(operands.size());
    for (const Term& operand : operands) {
        if (!merged.empty() && merged.back().scope == operand.scope && is_whole(operand) &&
            is_whole(merged.back())) {
            merged.back() = combine(Op::add, {merged.back(), operand}, operand.scope);
        } else {
            merged.push_back(operand);
        }
    }
    return merged;
}

Term Terms::apply(Op op, std::span<const Term> operands) {
    if (are_constant(operands)) {
        std::vector<Value> values;
        values.reserve(operands.size());
        for (const Term& operand : operands) values.push_back(operand.constant);
        return Term::of(compute(op, values));
    }
    const bool is_junction = op == Op::all || op == Op::any;
    if (operands.size() == 1 && is_junction && operands[0].range().kind == Kind::boolean) {
        return operands[0];
    }
    Scope scope;
    if (!is_narrow(operands, scope) || (operands.size() > 3 && !is_associative(op))) {
        if (op == Op::add) return formula(op, summands(operands));
        return formula(op, {operands.begin(), operands.end()});
    }
    if (operands.size() <= 3) return tabulate(op, operands, scope, false);
    Term result = apply(op, operands.first(2));
    for (const Term& operand : operands.subspan(2)) result = apply(op, {result, operand});
    return result;
}

Term Terms::select(const Term& index, std::vector<Term> branches) {
    if (index.is_constant()) return branches[static_cast<std::size_t>(index.constant.bits)];
    if (index.function == nullptr || !are_constant(branches)) {
        branches.insert(branches.begin(), index);
        return apply(Op::select, branches);
    }
    std::vector<Value> values;
    values.reserve(index.function->values.size());
    for (const Value number : index.function->values) {
        values.push_back(branches[static_cast<std::size_t>(number.bits)].constant);
    }
    return Term::of(share(Function::of(values, index.function->codes)), index.scope);
}

// The union of the branches' values.
Terms::Cases Terms::cases_of_selection(const Formula& selection) {
    Cases all;
    HashIndex index;
    std::vector<Term> branches;
    for (const Term& branch : std::span(selection.operands).subspan(1)) {
        const Cases own = cases(branch);
        std::vector<Term> numbers;
        for (const Value value : own.values) {
            int number = index.find(hash_of(value), [&](int k) { return all.values[k] == value; });
            if (number < 0) {
                number = index.insert(hash_of(value));
                all.values.push_back(value);
            }
            numbers.push_back(integer(number));
        }
        branches.push_back(select(own.index, std::move(numbers)));
    }
    all.index = select(selection.operands[0], std::move(branches));
    return all;
}

Terms::Cases Terms::cases(const Term& term) {
    if (term.is_constant()) return {{term.constant}, integer(0)};
    if (term.function != nullptr) {
        const auto& function = static_cast<const Shared&>(*term.function);
        if (function.numbering == nullptr) {
            std::vector<Value> numbers(function.values.size());
            for (std::int64_t k = 0; Value& number : numbers) number = Value::integer(k++);
            function.numbering = share(Function::of(numbers, function.codes));
        }
        return {function.values, Term::of(function.numbering, term.scope)};
    }
    if (term.formula->op == Op::select) return cases_of_selection(*term.formula);
    const Range range = term.range();
    if (range.kind == Kind::boolean) return {{Value::boolean(false), Value::boolean(true)}, term};
    if (!range.is_whole()) throw Declined("a function or a score reads a sum of reals");
    if (range.high - range.low > costs::most_cases) too_large();
    Cases all{{}, apply(Op::add, {term, Term::of(Value::integer(-std::llround(range.low)))})};
    for (auto number = std::llround(range.low); number <= std::llround(range.high); ++number) {
        all.values.push_back(Value::integer(number));
    }
    return all;
}

Term Terms::enumerate(std::span<const Term> operands, Visit visit) {
    std::vector<Cases> all;
    Term index = integer(0);
    std::size_t count = 1;
    for (const Term& operand : operands) {
        const Cases& own = all.emplace_back(cases(operand));
        if (operand.is_constant()) continue;
        const bool is_first = index.is_constant();
        count *= own.values.size();
        const auto cells = static_cast<double>(count);
        if (cells > most_cells_ || (!is_first && cells > costs::most_cases)) too_large();
        index = is_first ? own.index
                         : apply(Op::add, {apply(Op::multiply, {index, integer(own.values.size())}),
                                           own.index});
    }
    std::vector<Value> values(operands.size());
    for (std::size_t number = 0; number < count; ++number) {
        watch_->spend(costs::grounding);
        for (std::size_t k = all.size(), rest = number; k-- > 0; rest /= all[k].values.size()) {
            values[k] = all[k].values[rest % all[k].values.size()];
        }
        visit(values);
    }
    return index;
}

Term Terms::map(std::span<const Term> operands, const void* tag,
                Callback<Term(std::span<const Value>)> function) {
    Scope scope;
    Key key{.tag = tag};
    const bool is_kept =
        tag != nullptr && operands.size() <= key.operands.size() && is_narrow(operands, scope);
    const std::uint64_t hash = is_kept ? describe(operands, scope, key) : 0;
    if (const Result* known = is_kept ? find(key, hash) : nullptr;
        known != nullptr && known->grounding == grounding_) {
        return Term::of(known->function, scope);
    }
    std::vector<Term> results;
    const Term index = enumerate(
        operands, [&](std::span<const Value> values) { results.push_back(function(values)); });
    const Term result = select(index, std::move(results));
    if (!is_kept || result.function == nullptr || result.scope != scope) return result;
    if (Result* known = find(key, hash)) {
        *known = {key, result.function, grounding_};
    } else {
        remember(key, hash, result.function);
    }
    return result;
}

}  // namespace ccm
