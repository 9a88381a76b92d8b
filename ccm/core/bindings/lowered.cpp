// Copies a lowered model from the types of `lowered.py` into those of `program.hpp`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/costs.hpp"
#include "bindings/session.hpp"

namespace ccm {
namespace {

template <class T>
T field(nb::handle object, const char* name) {
    return nb::cast<T>(object.attr(name));
}

template <class Enum>
Enum enum_field(nb::handle object, const char* name) {
    return static_cast<Enum>(field<int>(object.attr(name), "value"));
}

std::optional<Transitivity> transitivity(nb::handle from) {
    if (from.is_none()) return std::nullopt;
    return Transitivity{.orders = field<std::string>(from, "orders"),
                        .needs_cliques = field<bool>(from, "needs_cliques"),
                        .takes_strings = field<bool>(from, "takes_strings")};
}

class Copier {
  public:
    explicit Copier(Session& session) : session_(&session) {}

    // The objects in a field, each copied by a method of this class.
    template <class T>
    std::vector<T> list(nb::handle object, const char* name, T (Copier::*copy)(nb::handle)) {
        std::vector<T> copies;
        for (const nb::handle each : nb::object(object.attr(name)))
            copies.push_back((this->*copy)(each));
        return copies;
    }

    Expr expr(nb::handle from) {
        Expr made{.op = op_named(field<std::string>(from, "op")),
                  .is_constant = field<bool>(from, "is_constant"),
                  .may_stop_early = field<bool>(from, "may_stop_early"),
                  .number = field<int>(from, "number"),
                  .literal = session_->to_value(from.attr("literal")),
                  .operands = list(from, "operands", &Copier::expr),
                  .loop = loop(from)};
        made.has_loop = !made.loop.empty() || std::ranges::any_of(made.operands, &Expr::has_loop);
        return made;
    }

    Item item(nb::handle from) {
        Source source{
            from.attr("name"), from.attr("convert"), {}, field<bool>(from, "lists_tuples"), {}};
        for (const nb::handle array : nb::object(from.attr("arrays"))) {
            source.arrays.emplace_back(array[0], nb::cast<int>(array[1]));
        }
        session_->sources.push_back(std::move(source));
        const std::optional<Expr> outside = optional(from, "outside");
        return {.kind = enum_field<ItemKind>(from, "kind"),
                .stage = enum_field<Stage>(from, "stage"),
                .type = enum_field<Type>(from, "type"),
                .index = field<int>(from, "index"),
                .values = field<int>(from, "values"),
                .axes = field<std::vector<int>>(from, "axes"),
                .loop = loop(from),
                .definition = optional(from, "definition"),
                .weight = optional(from, "weight"),
                .outside = outside ? std::optional(outside->literal) : std::nullopt,
                .plan = optional(from, "plan", &Copier::plan),
                .needs_strings = field<bool>(from, "needs_strings"),
                .needs_integers = field<bool>(from, "needs_integers"),
                .is_learned = field<bool>(from, "is_learned")};
    }

    Rule rule(nb::handle from) {
        return {.loop = loop(from),
                .formula = expr(from.attr("formula")),
                .penalty = optional(from, "penalty"),
                .name = field<int>(from, "name"),
                .statement = field<int>(from, "statement"),
                .is_cached = field<bool>(from, "is_cached"),
                .is_checkable = field<bool>(from, "is_checkable"),
                .distance = optional(from, "distance"),
                .has_priority = field<bool>(from, "has_priority")};
    }

    Objective objective(nb::handle from) {
        return {expr(from.attr("term")), field<bool>(from, "is_cached")};
    }

    Score score(nb::handle from) {
        return {.table = field<int>(from, "table"),
                .loop = loop(from),
                .axes = list(from, "axes", &Copier::expr),
                .weight = optional(from, "weight"),
                .is_direct = field<bool>(from, "is_direct"),
                .is_cached = field<bool>(from, "is_cached")};
    }

    Meso meso(nb::handle from) {
        return {.predictions = field<int>(from, "predictions"),
                .loop = loop(from),
                .members = list(from, "members", &Copier::member),
                .domains = field<std::optional<std::int64_t>>(from, "domains"),
                .constraints = field<std::optional<std::int64_t>>(from, "constraints"),
                .has_parts = field<bool>(from, "has_parts"),
                .lengths = field<std::optional<std::vector<std::int64_t>>>(from, "lengths"),
                .ties = field<bool>(from, "ties"),
                .keep = field<int>(from, "keep"),
                .ignore = field<int>(from, "ignore"),
                .weight = optional(from, "weight")};
    }

    GlobalStatement global(nb::handle from) {
        return {.kind = &global_named(field<std::string>(from, "name")),
                .variable = field<int>(from, "variable"),
                .automaton = read_automaton(from.attr("automaton")),
                .letter = field<int>(from, "letter"),
                .reading = transitivity(from.attr("reading"))};
    }

    Label label(nb::handle from) { return {nb::cast<int>(from[0]), session_->to_value(from[1])}; }

  private:
    template <class T = Expr>
    std::optional<T> optional(nb::handle from, const char* name,
                              T (Copier::*copy)(nb::handle) = &Copier::expr) {
        const nb::object value = from.attr(name);
        return value.is_none() ? std::nullopt : std::optional((this->*copy)(value));
    }

    Loop loop(nb::handle from) { return list(from, "loop", &Copier::binder); }

    Binder binder(nb::handle from) {
        return {.slot = field<int>(from, "slot"),
                .set = expr(from.attr("set")),
                .limits = list(from, "limits", &Copier::limit),
                .filters = list(from, "filters", &Copier::expr),
                .conditions = list(from, "conditions", &Copier::expr),
                .join = optional(from, "join", &Copier::join)};
    }

    Join join(nb::handle from) {
        return {.item = field<int>(from, "item"),
                .probes = list(from, "probes", &Copier::probe),
                .extreme_slots = field<std::vector<int>>(from, "extreme_slots"),
                .searches = list(from, "searches", &Copier::search)};
    }

    JoinPlan plan(nb::handle from) {
        std::vector<std::vector<JoinKey>> keys;
        for (const nb::handle own : nb::object(from.attr("keys"))) {
            keys.emplace_back();
            for (const nb::handle key : own) {
                keys.back().push_back({expr(key.attr("expr")), field<bool>(key, "is_equated")});
            }
        }
        return {.slot = field<int>(from, "slot"),
                .probes = list(from, "probes", &Copier::probe),
                .later_probes = list(from, "later_probes", &Copier::probe),
                .extremes = list(from, "extremes", &Copier::expr),
                .keys = std::move(keys),
                .has_only_limits = field<bool>(from, "has_only_limits")};
    }

    JoinProbe probe(nb::handle from) {
        return {.expr = expr(from.attr("expr")),
                .need = enum_field<JoinNeed>(from, "need"),
                .step = field<int>(from, "step"),
                .loop = loop(from)};
    }

    JoinSearch search(nb::handle from) { return {loop(from), list(from, "ends", &Copier::end)}; }

    JoinEnd end(nb::handle from) {
        return {.key = field<int>(from, "key"),
                .side = enum_field<JoinSide>(from, "side"),
                .is_strict = field<bool>(from, "is_strict"),
                .value = expr(from.attr("value"))};
    }

    Limit limit(nb::handle from) {
        return {.end = expr(from.attr("end")),
                .above = field<std::optional<int>>(from, "above"),
                .below = field<std::optional<int>>(from, "below")};
    }

    Member member(nb::handle from) {
        return {loop(from), expr(from.attr("expr")), list(from, "entries", &Copier::expr)};
    }

    Session* session_;
};

}  // namespace

std::shared_ptr<const Automaton> read_automaton(nb::handle automaton) {
    if (automaton.is_none()) return nullptr;
    auto made = std::make_shared<Automaton>();
    for (const nb::handle accepts : nb::object(automaton.attr("accepts"))) {
        made->accepts.push_back(nb::cast<bool>(accepts) ? 1 : 0);
    }
    for (const auto& row : field<std::vector<std::vector<int>>>(automaton, "moves")) {
        made->letters = static_cast<int>(row.size());
        for (const int next : row) {
            if (next < -1 || next >= made->states()) throw std::invalid_argument("no such state");
            made->moves.push_back(next);
        }
    }
    if (made->accepts.empty() || made->moves.size() != made->accepts.size() * made->letters) {
        throw std::invalid_argument("an automaton needs a move for each state and letter");
    }
    return made;
}

void read_lowered(nb::handle lowered, Session& session) {
    Copier copier(session);
    for (const nb::handle name : nb::object(lowered.attr("rule_names"))) {
        session.rule_names.push_back(nb::borrow(name));
    }
    session.program = {.items = copier.list(lowered, "items", &Copier::item),
                       .rules = copier.list(lowered, "rules", &Copier::rule),
                       .objectives = copier.list(lowered, "objectives", &Copier::objective),
                       .scores = copier.list(lowered, "scores", &Copier::score),
                       .mesos = copier.list(lowered, "mesos", &Copier::meso),
                       .globals = copier.list(lowered, "globals", &Copier::global),
                       .labels = copier.list(lowered, "labels", &Copier::label),
                       .slots = field<int>(lowered, "slots"),
                       .names = static_cast<int>(session.rule_names.size()),
                       .minimize = field<bool>(lowered, "minimize"),
                       .most_cells = field<double>(lowered, "most_cells"),
                       .most_groundings = field<double>(lowered, "most_groundings")};
    Program& program = session.program;
    for (const Score& score : program.scores) {
        const Item& table = program.items[score.table];
        std::vector<int>& axes = session.sources[score.table].all_axes;
        axes = program.items[table.index].axes;
        axes.insert(axes.end(), table.axes.begin(), table.axes.end());
    }
    program.most_cells = std::min(program.most_cells, costs::most_cells);
    program.most_groundings =
        std::min({program.most_groundings, program.most_cells, costs::most_groundings});
}

}  // namespace ccm
