"""Variants of a model with its rules and another objective, for `check`, `allowed` and `repair`.

A variant is a `Context` like any other, so the core solves it, and keeps what it has ground.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from ccm.data.containers import describe
from ccm.data.sets import Instance, members_read_off
from ccm.errors import DataError
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import solving
from ccm.inference.request import Request
from ccm.language.check import operators
from ccm.language.check.program import (
    Axis,
    Bound,
    Call,
    Clause,
    Constraint,
    Declaration,
    Entry,
    Expr,
    Input,
    Literal,
    Loop,
    Meso,
    Named,
    Program,
    Score,
    Set,
    Var,
    arrays_indexed_by,
)
from ccm.language.check.types import BOOL, INT, REAL
from ccm.result import Result

_MOST_VARIANTS = 32


def variant(context: Context, key: Hashable, make: Callable[[Program], Program]) -> Context:
    """The model with the program that `make` gives, which is kept under that key."""
    known = context.caches.setdefault("variants", {})
    if (found := known.get(key)) is None:
        program, keys = make(context.program), context.keys
        added = program.declarations.keys() - context.program.declarations.keys()
        found = replace(context, program=program, keys=None if keys is None else keys | added)
        if len(known) >= _MOST_VARIANTS:
            known.clear()
        known[key] = found
    return found


def solve(context: Context, data: Instance, given: Values | None = None) -> Result:
    """As `Model.solve`."""
    engine = None if context.trained else solving.engine_of(context).native
    tried = engine.solve(data, None, given, math.inf, None) if engine else None
    if isinstance(tried, Result):
        return tried
    return solving.solve_one(context, data, Request(given=given), tried)


def without_objective(program: Program, kept: Collection[str] = ()) -> Program:
    """Only the rules that bind. The `kept` tables still forbid what they did, but weigh nothing."""
    declarations = dict(program.declarations)
    tables: list[Score | Meso] = [*program.scores, *program.mesos]
    for table in tables:
        if table.name in kept:
            declarations[table.name] = replace(table, weight=zero(table), learn=None)
        else:
            # Nothing reads this input, so it may be left out, but sets are still read off it.
            stand_in = Input(table.name, table.span, table.index, REAL, None, None, None)
            declarations[table.name] = stand_in
    rules = tuple(filter(None, map(binding_part, program.constraints)))
    return replace(
        program, declarations=declarations, constraints=rules, terms=(), minimize=False, gold=()
    )


def binding_part(rule: Constraint) -> Constraint | None:
    """Of a rule with a penalty, that is only where the penalty is infinite."""
    if rule.priority is not None or not rule.is_soft:
        return rule
    return where_infinite(rule)


def where_infinite(rule: Constraint) -> Constraint | None:
    """A soft rule as the hard one that the data may make of it."""
    penalty, span = rule.penalty, rule.span
    if penalty is None:
        default = rule.default or Literal(span, INT, 0)
        given = Input(rule.title, span, Loop(), REAL, None, None, default)
        penalty = Entry(span, REAL, given, ())
    if not may_be_infinite(penalty):
        return None
    is_infinite = Call(span, BOOL, "same", (penalty, Literal(span, REAL, math.inf)))
    clauses = tuple(
        Clause(each.loop, operators.implication(is_infinite, each.formula, span))
        for each in rule.clauses
    )
    return Constraint(rule.name, span, rule.formula, clauses)


def may_be_infinite(number: Expr) -> bool:
    def is_source(part: Expr) -> bool:
        if isinstance(part, Literal):
            return part.value in (math.inf, -math.inf)
        is_arithmetic = isinstance(part, Call) and part.operator not in ("log", "exp", "item")
        return part.type.kind in ("real", "any") and not is_arithmetic

    return number.type not in (INT, BOOL) and any(map(is_source, number.walk()))


def zero(declared: Declaration) -> Literal:
    return Literal(declared.span, INT, 0)


def entry_of(array: Var | Input) -> Entry:
    """The array at the names that its own index binds."""
    places = (Bound(array.span, each.set.type.member, each) for each in array.index.binders)
    return Entry(array.span, array.type, array, tuple(places))


def reward_key(variable: str) -> str:
    """No name of a model can be like it."""
    return f"<rewards for the values of {variable}>"


def with_rewards(program: Program) -> Program:
    """With a score on each variable, whose table has the key `reward_key`."""
    scores = [
        Score(
            reward_key(each.name),
            each.span,
            each.index,
            (Axis(entry_of(each), each.values),),
            Loop(),
            None,
            zero(each),
            None,
        )
        for each in program.variables
    ]
    return with_declarations(program, scores)


def with_declarations(program: Program, added: Iterable[Declaration]) -> Program:
    return replace(program, declarations={**program.declarations, **{d.name: d for d in added}})


def with_sets(context: Context, data: Instance, values: Values | None, is_whole: bool) -> Instance:
    """The data, with each set that it lacks read off the values instead.

    Keys show a set only if the values are whole.
    """
    for mapping, what in ((data, "data"), (values, "`values`" if is_whole else "`given`")):
        if type(mapping) is not dict and not isinstance(mapping, Mapping | None):
            raise DataError(f"{what} must map names to values, not {describe(mapping)}")
    if "sets off values" not in context.caches:
        context.caches["sets off values"] = list(_sets_off_values(context.program))
    for declared, keys, variables in context.caches["sets off values"] if values else ():
        if any(each.get(key) is not None for key in keys for each in (data, context.bound)):
            continue
        if any(values and values.get(name) is not None for name, _ in variables):
            members, _ = members_read_off(declared, variables, values or {})
            if isinstance(members, int) or is_whole:
                data = {**data, declared.name: members if isinstance(members, int) else [*members]}
    return data


def _sets_off_values(program: Program) -> Iterator[tuple[Set, list[str], list[tuple[str, int]]]]:
    """Each set of the data, with the keys that would give it, and the variables that it indexes."""
    for declared in program.declarations.values():
        if not isinstance(declared, Set):
            continue
        if declared.definition or declared.components or declared.default:
            continue
        variables = [
            (variable.name, depth)
            for variable in program.variables
            for depth, binder in enumerate(variable.index.binders)
            if isinstance(binder.set, Named) and binder.set.declaration is declared
        ]
        yield declared, [declared.name, *dict(arrays_indexed_by(declared, program))], variables
