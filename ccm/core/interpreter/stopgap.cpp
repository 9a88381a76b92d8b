#include "interpreter/stopgap.hpp"

#include <algorithm>

namespace ccm {
namespace {

// Faults in the operands that it skips are left to grounding, as far as that gets.
bool keeps_rules(Evaluator& evaluator) {
    const Instance& instance = evaluator.instance();
    return instance.is_regular &&
           std::ranges::all_of(instance.program->rules,
                               [&](const Rule& rule) { return evaluator.keeps(rule); });
}

// Sets the evaluator's assignment too.
Stopgap candidate(Evaluator& evaluator, std::span<const double> unary, const Assigned& hint) {
    const Instance& instance = evaluator.instance();
    const Domains& domains = instance.ground_template->domains;
    evaluator.assignment.assign(domains.size.size(), Value());
    for (const auto& [variable, value] : hint) evaluator.assignment[variable] = value;
    Stopgap made{.choice = {}, .objective = 0};
    for (int number = 0; const Item& item : instance.program->items) {
        const int array = number++;
        if (item.kind != ItemKind::variable) continue;
        const Set& declared = instance.set(item.values);
        for (std::size_t entry = 0; entry < instance[item.index].entries; ++entry) {
            const int variable = instance.first_variable(array) + static_cast<int>(entry);
            const std::span<const double> scores = domains.of(variable, unary);
            Value& value = evaluator.assignment[variable];
            std::int64_t option = value.kind == Kind::missing ? 0 : declared.position(value);
            if (scores[option] == -infinity) option = argmax(scores);
            value = declared[option];
            made.choice.push_back(static_cast<int>(option));
            made.objective += scores[option];
            made.bound += scores[argmax(scores)];
        }
    }
    return made;
}

}  // namespace

std::optional<Stopgap> find_stopgap(Evaluator& evaluator, std::span<const double> unary) {
    for (const Assigned& hint : {evaluator.instance().hint, Assigned()}) {
        Stopgap made = candidate(evaluator, unary, hint);
        if (made.objective > -infinity && keeps_rules(evaluator)) return made;
        if (hint.empty()) break;
    }
    return std::nullopt;
}

}  // namespace ccm
