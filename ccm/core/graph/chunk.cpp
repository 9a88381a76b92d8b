#include "graph/chunk.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/costs.hpp"

namespace ccm {
namespace {

void require(bool holds, const char* what) {
    if (!holds) throw std::invalid_argument(what);
}

bool is_within(std::int64_t number, std::size_t end) {
    return number >= 0 && static_cast<std::size_t>(number) < end;
}

template <class Number>
std::span<const Number> take(std::span<const Number>& from, std::int64_t count) {
    require(is_within(count, from.size() + 1), "an array is too short");
    return std::exchange(from, from.subspan(count)).first(count);
}

template <class Number>
std::span<const Number> table_at(std::span<const Number> cells, std::int64_t offset,
                                 std::size_t size) {
    take(cells, offset);
    return take(cells, static_cast<std::int64_t>(size));
}

bool is_huge(double score) {
    return !(score < largest_score);
}

}  // namespace

Variables::Variables(Numbers sizes, Numbers instance_of, std::size_t instances) {
    require(
        sizes.size() == instance_of.size() && static_cast<double>(instances) < costs::most_cells,
        "each variable needs an instance");
    of_instance.resize(instances);
    for (std::size_t variable = 0; variable < sizes.size(); ++variable) {
        require(sizes[variable] > 0 && static_cast<double>(sizes[variable]) < costs::most_cells &&
                    is_within(instance_of[variable], instances),
                "a variable has a wrong size or instance");
        domains.add(static_cast<int>(sizes[variable]));
        instance.push_back(static_cast<int>(instance_of[variable]));
        of_instance[instance.back()].push_back(static_cast<int>(variable));
    }
}

Scope Variables::scope(const Rows& rows, std::size_t row) const {
    require(rows.width <= Scope::widest, "a table has too many axes");
    Scope scope;
    double cells = 1;
    for (const std::int64_t variable : rows.scopes.subspan(row * rows.width, rows.width)) {
        require(is_within(variable, instance.size()), "no such variable");
        scope.push_back(static_cast<int>(variable));
        cells *= domains.size[variable];
    }
    require(cells < costs::most_cells, "a table has too many cells");
    return scope;
}

void Variables::require_owned(std::span<const int> variables, std::int64_t owner) const {
    require(is_within(owner, of_instance.size()), "no such instance");
    for (const int variable : variables) {
        require(instance[variable] == owner || domains.size[variable] == 1,
                "a factor reads another instance's variable");
    }
}

Block::Block(std::shared_ptr<const Variables> variables)
    : variables_(std::move(variables)),
      factors_(variables_->of_instance.size()),
      has_huge_score_(factors_.size(), 0) {}

void Block::add_tables(const Rows& rows, std::span<const double> cells, Numbers instances,
                       bool are_rules) {
    require(instances.size() == rows.offsets.size(), "each table needs an instance");
    const Domains& domains = variables_->domains;
    const std::span<const double> own = cells_.emplace_back(cells.begin(), cells.end());
    const bool has_huge = std::any_of(own.begin(), own.end(), is_huge);
    std::span<const double> last;
    double ceiling = 0;
    for (std::size_t row = 0; row < instances.size(); ++row) {
        const Scope scope = variables_->scope(rows, row);
        variables_->require_owned(scope, instances[row]);
        const auto table = table_at(own, rows.offsets[row], scope.cells(domains));
        if (are_rules && (table.data() != last.data() || table.size() != last.size())) {
            ceiling = *std::max_element(table.begin(), table.end());
        }
        last = table;
        if (has_huge && std::any_of(table.begin(), table.end(), is_huge))
            has_huge_score_[instances[row]] = 1;
        factors_[instances[row]].add({scope, are_rules, table.data(), ceiling}, domains);
    }
}

std::size_t Block::add_leaves(const Rows& rows, Numbers bits, Kind kind) {
    const std::size_t first = terms_.size();
    std::unordered_map<std::int64_t, const Function*> function_at;
    for (std::size_t row = 0; row < rows.offsets.size(); ++row) {
        const Scope scope = variables_->scope(rows, row);
        const Numbers table = table_at(bits, rows.offsets[row], scope.cells(variables_->domains));
        const Function*& function = function_at[rows.offsets[row]];
        if (function == nullptr || function->codes.size() != table.size()) {
            std::vector<Value> values;
            for (const std::int64_t each : table) {
                values.push_back(kind == Kind::boolean ? Value::boolean(each != 0)
                                                       : Value{each, kind});
            }
            std::vector<int> codes(values.size());
            std::iota(codes.begin(), codes.end(), 0);
            functions_.push_back(
                std::make_unique<Function>(Function::of(values, std::move(codes))));
            function = functions_.back().get();
        }
        const Range& range = function->range;
        if (kind == Kind::integer && std::max(-range.low, range.high) >= 0x1p52) {
            terms_.emplace_back();
        } else {
            terms_.emplace_back(table.size() == 1 ? Term::of(function->at(0))
                                                  : Term::of(function, scope));
        }
    }
    return first;
}

const Term* Block::known(std::int64_t term) const {
    require(term == -1 || is_within(term, terms_.size()), "no such term");
    return term >= 0 && terms_[term] ? &*terms_[term] : nullptr;
}

std::size_t Block::add_formulas(Op op, Numbers counts, Numbers operands) {
    const std::size_t first = terms_.size();
    for (const std::int64_t count : counts) {
        std::vector<Term> terms;
        for (const std::int64_t operand : take(operands, count)) {
            if (const Term* term = known(operand)) terms.push_back(*term);
        }
        std::optional<Term> made;
        try {
            if (count == 0) made = Term::of(compute(op, std::span<const Value>()));
            if (count > 0 && std::ssize(terms) == count)
                made = make_formula(op, std::move(terms), formulas_);
        } catch (const Declined&) {
            made.reset();
        }
        terms_.push_back(made);
    }
    return first;
}

void Block::add_factor(const Term& term, double weight, bool is_rule, Factors& factors) {
    const Domains& domains = variables_->domains;
    if (!is_rule) return factors.add_wide_term(term, weight, domains);
    factors.add_rule(term, true, weight, domains, [&](const Term& table, bool truth) {
        std::vector<double>& scores = factors.owned.emplace_back();
        for (const int code : table.function->codes) {
            scores.push_back(table.function->values[code].truth() == truth ? 0 : -weight);
        }
        const double ceiling = *std::max_element(scores.begin(), scores.end());
        factors.add({table.scope, true, scores.data(), ceiling}, domains);
    });
}

std::vector<std::uint8_t> Block::add_factors(Numbers terms, Numbers instances,
                                             std::span<const double> weights, bool are_rules) {
    require(instances.size() == terms.size() && weights.size() == terms.size(),
            "each term needs an instance and a weight");
    std::vector<std::uint8_t> is_added(terms.size(), 0);
    std::vector<int> variables;
    for (std::size_t row = 0; row < terms.size(); ++row) {
        const Term* term = known(terms[row]);
        if (term == nullptr || is_huge(are_rules ? -weights[row] : std::abs(weights[row])))
            continue;
        const Range range = term->range();
        if (!are_rules &&
            (is_huge(times(weights[row], range.low)) || is_huge(times(weights[row], range.high))))
            continue;
        if (are_rules ? range.kind != Kind::boolean : !range.is_numeric()) continue;
        variables.clear();
        term->collect(variables);
        variables_->require_owned(variables, instances[row]);
        add_factor(*term, weights[row], are_rules, factors_[instances[row]]);
        is_added[row] = 1;
    }
    return is_added;
}

void Block::add_globals(const GlobalKind& kind, Numbers instances, Numbers lengths, Numbers ids,
                        Numbers meanings, Numbers places,
                        const std::shared_ptr<const Automaton>& automaton) {
    require(instances.size() == lengths.size(), "each instance needs a length");
    for (std::size_t k = 0; k < instances.size(); ++k) {
        Nodes nodes;
        nodes.automaton = automaton;
        for (const std::int64_t variable : take(ids, lengths[k])) {
            require(is_within(variable, variables_->instance.size()), "no such variable");
            nodes.variables.push_back(static_cast<int>(variable));
            const Numbers own = take(meanings, variables_->domains.size[variable]);
            nodes.meanings.insert(nodes.meanings.end(), own.begin(), own.end());
            if (kind.meaning == Meaning::place) nodes.places.push_back(take(places, 1)[0]);
            for (int end = 0; kind.meaning == Meaning::link && end < 2; ++end) {
                nodes.places.push_back(take(places, 1)[0]);
            }
        }
        require(std::adjacent_find(nodes.variables.begin(), nodes.variables.end(),
                                   std::greater_equal<>()) == nodes.variables.end(),
                "a global constraint's variables must ascend");
        variables_->require_owned(nodes.variables, instances[k]);
        factors_[instances[k]].wide.push_back(kind.make(std::move(nodes), variables_->domains));
    }
}

Chunk::Chunk(std::shared_ptr<const Variables> variables, std::span<const double> unary,
             std::vector<std::shared_ptr<Block>> blocks)
    : variables_(std::move(variables)),
      blocks_(std::move(blocks)),
      unary_(unary.begin(), unary.end()) {
    require(unary_.size() == variables_->domains.first.back(), "each option needs a unary score");
    for (const auto& block : blocks_) {
        require(block != nullptr && block->variables_ == variables_, "a block has other variables");
    }
    for (std::size_t instance = 0; instance < variables_->of_instance.size(); ++instance) {
        view(instance).fold_unary();
    }
}

FactorGraph Chunk::view(std::size_t instance) const {
    FactorGraph graph{&variables_->domains, variables_->of_instance[instance], unary_, {}};
    for (const auto& block : blocks_) graph.parts.push_back(&block->factors_[instance]);
    return graph;
}

std::optional<FactorGraph> Chunk::graph(std::int64_t instance) const {
    require(is_within(instance, variables_->of_instance.size()), "no such instance");
    for (const auto& block : blocks_) {
        if (block->has_huge_score_[instance] != 0) return std::nullopt;
    }
    for (const int variable : variables_->of_instance[instance]) {
        const std::span<const double> own = variables_->domains.of(variable, std::span(unary_));
        if (std::any_of(own.begin(), own.end(), is_huge)) return std::nullopt;
    }
    return view(static_cast<std::size_t>(instance));
}

}  // namespace ccm
