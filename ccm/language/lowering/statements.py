"""Lowering a whole program, and deciding when each of its items is loaded."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from ccm.constraints.regular import column_of
from ccm.language.check import joins
from ccm.language.check import program as checked
from ccm.language.check.loops import is_closed
from ccm.language.check.patterns import determinise
from ccm.language.check.program import Loop, unguarded_entries, variable_at_constant_index
from ccm.language.check.types import BOOL
from ccm.language.lowering import lowered
from ccm.language.lowering.expressions import Converter, Lowerer
from ccm.language.lowering.lowered import Expr, Item, Kind, Lowered, Stage, Type, items_of

_WIDEST_TABLE = 6
_LONGEST_LIST = 2**31
_DERIVED = (Kind.SET, Kind.INDEX, Kind.JOIN)


@dataclass(frozen=True, eq=False, kw_only=True)
class Transitive(checked.Global):
    """`clusters` in the place of rules that say the same."""

    reading: lowered.Transitivity


def lower(program: checked.Program, bound: Collection[str], converter: Converter) -> Lowered:
    """`bound` names the data that all instances share. Raises `NeedsPython` if it must."""
    lowerer = Lowerer(program, converter)
    result = lowerer.result
    for variable in program.variables:
        lowerer.item(variable)
    result.scores = [_score(lowerer, score) for score in program.scores]
    result.mesos = [_meso(lowerer, meso) for meso in program.mesos]
    for term in program.terms:
        result.objectives.append(lowered.Objective(lowerer.expr(term)))
    for constraint in program.constraints:
        _add_constraint(lowerer, constraint)
    _assign_stages(result, bound, [each.name for each in program.switches])
    return result


def _score(lowerer: Lowerer, score: checked.Score) -> lowered.Score:
    is_uniform = score.weight is None or is_closed(score.weight)
    is_boolean = len(score.axes) == 1 and score.axes[0].values.type.member == BOOL
    table = Item(
        Kind.SCORES,
        score.name,
        Type.BOOL if is_boolean else Type.REAL,
        index=lowerer.index(score.index),
        axes=[lowerer.set_item(axis.values) for axis in score.axes],
        definition=lowerer.optional(score.default),
        weight=lowerer.optional(score.weight if is_uniform else None),
        is_learned=score.learn is not None,
    )
    is_direct = is_uniform and len(score.axes) <= _WIDEST_TABLE and not lowerer.program.mesos
    for axis in score.axes:
        variable = variable_at_constant_index(axis.expr)
        is_direct = is_direct and variable is not None and axis.values is variable.values
    return lowered.Score(
        lowerer.add(table),
        lowerer.loop(score.index + score.repeat if score.repeat.binders else score.index),
        [lowerer.expr(axis.expr) for axis in score.axes],
        lowerer.optional(None if is_uniform else score.weight),
        is_direct,
    )


def _meso(lowerer: Lowerer, meso: checked.Meso) -> lowered.Meso:
    members = []
    for member in meso.members:
        loop, expr = Loop(), member
        if isinstance(member, checked.Aggregate) and member.operator == "list":
            loop, expr = member.loop, member.body
        entries = list(map(lowerer.expr, unguarded_entries(expr)))
        members.append(lowered.Member(lowerer.loop(loop), lowerer.expr(expr), entries))
    domains, constraints = (n and min(n, _LONGEST_LIST) for n in (meso.domains, meso.constraints))
    default = lowerer.expr(checked.Literal(meso.span, BOOL, True)) if meso.optional else None
    table = Item(Kind.PREDICTIONS, meso.name, index=lowerer.index(meso.index), definition=default)
    return lowered.Meso(
        lowerer.add(table),
        lowerer.loop(meso.index),
        members,
        domains,
        constraints,
        meso.parts is not False,
        None if isinstance(meso.parts, bool) else [n for n in meso.parts if n < _LONGEST_LIST],
        meso.ties,
        lowerer.set_item(meso.keep),
        lowerer.set_item(meso.ignore),
        lowerer.optional(meso.weight),
    )


def _add_constraint(lowerer: Lowerer, constraint: checked.Constraint) -> None:
    result, name, penalty = lowerer.result, -1, lowerer.optional(constraint.penalty)
    if constraint.learned:
        given = Item(
            Kind.INPUT, constraint.title, Type.REAL, index=lowerer.index(Loop()), convert=float
        )
        given.definition = lowerer.optional(constraint.default)
        penalty = Expr("input", number=lowerer.add(given))
    if constraint.is_soft and constraint.name:
        name = len(result.rule_names)
        result.rule_names.append(constraint.name)
    statement = len(result.rules)
    for clause in constraint.clauses:
        loop = lowerer.loop(clause.loop, joins.of_clause(clause, constraint.penalty))
        formula = lowerer.expr(clause.formula)
        is_checkable = lowerer.safety.shows_its_faults(clause.formula)
        rule = lowered.Rule(loop, formula, penalty, name, statement, is_checkable)
        rule.has_priority = constraint.priority is not None
        if clause.distance:
            rule.distance = lowerer.expr(clause.distance)
            rule.is_checkable &= lowerer.safety.shows_its_faults(clause.distance)
        result.rules.append(rule)
    for each in constraint.globals:
        automaton, letter = None, 0
        if each.pattern:
            automaton = determinise(each.pattern, lowerer.program.limits, each.span)
            column = functools.partial(column_of, automaton)
            letter = lowerer.function(f"pattern {len(result.globals)}", column)
        variable = lowerer.item(each.variable)
        reading = each.reading if isinstance(each, Transitive) else None
        result.globals.append(lowered.Global(each.operator, variable, automaton, letter, reading))


def _assign_stages(program: Lowered, bound: Collection[str], switches: Collection[str]) -> None:
    items = program.items
    shared: set[int] = set()
    for number, item in enumerate(items):
        is_fixed = item.kind in _DERIVED or _is_bound(item, bound)
        if is_fixed and item.needs() <= shared:
            shared.add(number)

    def closure(numbers: Iterable[int]) -> set[int]:
        found = set(numbers)
        for number in reversed(range(len(items))):
            if number in found:
                found |= items[number].needs()
        return found - shared

    # The template holds the variables, and where each direct score reads its table.
    shaping = {k for k, item in enumerate(items) if item.kind in (Kind.DATA_SET, Kind.VARIABLE)}
    # A switch is loaded with the template, whose key has a twin of it that works out no default.
    switched = {k for k, item in enumerate(items) if item.name in switches} - shared
    for number in sorted(switched):
        shaping |= {len(items), *items[number].needs()}
        items.append(replace(items[number], definition=Expr("literal", literal="")))
    for score in program.scores:
        if score.is_direct:
            shaping |= {items[score.table].index, *items_of(*score.loop, *score.axes)}
    keys = closure(k for k in closure(shaping) if items[k].kind in (Kind.DATA_SET, Kind.INPUT))

    def is_cached(numbers: Iterable[int]) -> bool:
        return all(items[number].stage != Stage.INSTANCE for number in numbers)

    for number, item in enumerate(items):
        if number in shared or number in keys:
            item.stage = Stage.SHARED if number in shared else Stage.KEY
        elif number in switched or (
            item.kind in (*_DERIVED, Kind.VARIABLE) and is_cached(item.needs())
        ):
            item.stage = Stage.SHAPE
    # Mesos give each instance domains of its own.
    for rule in () if program.mesos else program.rules:
        rule.is_cached = is_cached(items_of(*rule.loop, rule.formula, rule.penalty))
    for objective in () if program.mesos else program.objectives:
        objective.is_cached = is_cached(objective.term.items())
    for score in () if program.mesos else program.scores:
        read = [score.table, *items_of(*score.loop, *score.axes, score.weight)]
        score.is_cached = not score.is_direct and is_cached(read)


def _is_bound(item: Item, bound: Collection[str]) -> bool:
    """Whether the bound data holds it, or holds the array that it is read off."""
    is_read_off = bool(item.arrays) and item.arrays[0][0] in bound
    return item.kind != Kind.VARIABLE and (item.name in bound or is_read_off)
