"""Joins: how each binder of a loop can look its members up, rather than try them all.

The meaning of a loop is its cross product, with each level's conditions tested in order. A `Join`
restates that order as one binder sees it, in `Step`s: one for each condition of its own level and
of the deeper ones, for each deeper set, and for each antecedent of the body. A step's `tests` are
implied by its condition, which is still tested on whatever the look-up gives. So an evaluator may
ignore any test, and must keep the order of the set.

**Faults.** The cross product raises the first fault that it meets, so a look-up may not skip one.
For one outer row, a member may be skipped by a step's filters, `tests` or `alternatives` if

1. the probes of that step and of all earlier ones hold for that member, for that row, and for
   every member of any later binder that they read; and
2. the expressions of the test itself have values there.

A fault in a probe or a test is never reported. The member or the row is just not skipped, so the
conditions raise the fault if the cross product would. The simplest lawful evaluator stops at the
first step of which some probe fails for some member.

**Numbers.** `true` equals 1, and 1 equals 1.0. Reals compare with a tolerance, and a rearranged
sum rounds differently. So unless a test's key, its value and the `NUMBER` probes of its step are
all integers (below 2**48, if the step has such probes), a numeric `Match` is widened on both sides
by `slack` of the largest finite magnitude among them, and `<` counts as `<=`. A `Membership` is
always exact.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from ccm.language.check.implied import (
    MIRRORED,
    Alternatives,
    Implications,
    Match,
    Test,
    is_equality,
)
from ccm.language.check.loops import guarded_body, never_fails
from ccm.language.check.operators import negation
from ccm.language.check.probes import Inseparable, Need, Probe, Prober
from ccm.language.check.program import Aggregate, Binder, Bound, Call, Clause, Expr, Literal, Loop
from ccm.language.check.types import BOOL


def slack(magnitude: float) -> float:
    """By how much to widen a `Match` on reals of at most this size."""
    return 1e-8 + 1e-12 * magnitude


@dataclass(frozen=True, eq=False)
class Step:
    probes: tuple[Probe, ...]
    """Where these hold, the condition cannot fail."""
    filter: Expr | None = None
    """The condition, if it is constant and reads this binder alone."""
    tests: tuple[Test, ...] = ()
    """A member that meets the condition passes all of these."""
    alternatives: Alternatives = ()
    """If there are any, it also passes all the tests of one of them: `u == n or v == n`."""
    row_filter: Expr | None = None
    """The condition, if it is constant and reads only what is bound earlier."""
    condition: Expr | None = None
    """What is written in the model."""

    @property
    def skips(self) -> bool:
        return bool(self.filter or self.row_filter or self.tests or self.alternatives)


@dataclass(frozen=True, eq=False)
class Join:
    """Equal expressions in one join are one object, so identity finds a repeated key or probe."""

    limits: Mapping[Expr, Match]
    """The conditions of this level that are written `binder <operator> value`, such as `j < i`.

    Over a range, one whose value is an integer narrows it before any other condition is tested.
    It needs no probe, and no second test.
    """
    steps: tuple[Step, ...]
    obstacle: Expr | None = None
    """A constant condition that no probes can clear, and that stands before any look-up."""


_Condition = tuple[Expr, bool | Need]
"""An expression in the order of evaluation, with the truth that a grounding needs in order to
matter, or else with what it must be in order not to fail."""

_KNOWN: WeakKeyDictionary[object, tuple[Join, ...]] = WeakKeyDictionary()


def of_loop(loop: Loop) -> tuple[Join, ...]:
    """The join of each binder, from the `where` alone."""
    if loop not in _KNOWN:
        _KNOWN[loop] = _joins(loop, [])
    return _KNOWN[loop]


def of_aggregate(aggregate: Aggregate) -> tuple[Join, ...]:
    """These may also skip groundings whose guard or body makes them add nothing."""
    if aggregate not in _KNOWN:
        antecedents: list[_Condition] = []
        if aggregate.operator == "sum":
            antecedents += _nonzero(guarded_body(aggregate))
        elif aggregate.operator in ("forall", "exists"):
            antecedents += _conjuncts(guarded_body(aggregate), aggregate.operator == "exists")
        _KNOWN[aggregate] = _joins(aggregate.loop, antecedents)
    return _KNOWN[aggregate]


def of_clause(clause: Clause, penalty: Expr | None) -> tuple[Join, ...]:
    """These may also skip groundings that hold because a constant antecedent is false."""
    if clause not in _KNOWN:
        first: list[_Condition] = [(penalty, Need.NUMBER)] if penalty else []
        _KNOWN[clause] = _joins(clause.loop, [*first, *_conjuncts(clause.formula, False)])
    return _KNOWN[clause]


def _conjuncts(formula: Expr, truth: bool) -> Iterator[_Condition]:
    """What it takes for the formula to have this truth. Each part guards the later ones."""
    match formula:
        case Call(operator="not"):
            yield from _conjuncts(formula.arguments[0], not truth)
        case Call(operator="and" | "or") if truth == (formula.operator == "and"):
            for part in formula.arguments:
                yield from _conjuncts(part, truth)
        case Call(operator="if", arguments=(test, then, Literal(value=bool(other)))) if (
            other != truth
        ):
            yield from _conjuncts(test, True)
            yield from _conjuncts(then, truth)
        case _:
            yield formula, truth


def _nonzero(term: Expr) -> Iterator[_Condition]:
    """What it takes for a summand to differ from 0."""
    match term:
        case Call(operator="if", arguments=(test, then, Literal(value=0))):
            yield from _conjuncts(test, True)
            yield from _nonzero(then)
        case Call(operator="if", arguments=(test, Literal(value=0), otherwise)):
            yield from _conjuncts(test, False)
            yield from _nonzero(otherwise)
        case Call(operator="*", arguments=factors):
            # A zero factor is no guard: the other one is evaluated all the same.
            yield from ((factor, Need.NUMBER) for factor in factors)
            for factor in factors:
                yield from _nonzero(factor)
        case _ if term.type == BOOL:
            yield from _conjuncts(term, True)


def _joins(loop: Loop, antecedents: Sequence[_Condition]) -> tuple[Join, ...]:
    joins = []
    for depth, binder in enumerate(loop.binders):
        conditions: list[_Condition] = []
        for inner, filters in zip(loop.binders[depth:], loop.filters[depth:]):
            conditions += [] if inner is binder else [(inner.set, Need.VALUE)]
            conditions += [part for each in filters for part in _conjuncts(each, True)]
        steps, obstacle = _steps(binder, loop.binders[depth + 1 :], [*conditions, *antecedents])
        while steps and not steps[-1].skips:
            steps.pop()
        limits = {each: match for each in loop.filters[depth] if (match := _limit(each, binder))}
        joins.append(Join(limits, tuple(steps), obstacle))
    return tuple(joins)


def _steps(
    binder: Binder, later: Sequence[Binder], order: Sequence[_Condition]
) -> tuple[list[Step], Expr | None]:
    """A step for each condition, up to the first whose faults no probes can rule out."""
    prober = Prober(binder, later)
    steps: list[Step] = []
    for expr, wanted in order:
        try:
            if isinstance(wanted, Need):
                prober.require(expr, wanted)
            else:
                prober.require_formula(expr)
        except Inseparable:
            is_joined = any(s.alternatives or any(map(is_equality, s.tests)) for s in steps)
            return steps, expr if expr.is_constant and not is_joined else None
        step = Step(prober.collect()) if isinstance(wanted, Need) else _step(prober, expr, wanted)
        steps += [step] if step.probes or step.skips else []
    return steps, None


def _step(prober: Prober, condition: Expr, truth: bool) -> Step:
    formula = condition if truth else negation(condition, condition.span)
    if not condition.is_constant:
        return Step(prober.collect())
    if prober.is_own(condition):
        return Step(prober.collect(), filter=formula, condition=condition)
    if prober.is_outer(condition):
        return Step(prober.collect(), row_filter=formula, condition=condition)
    tests, alternatives = Implications(prober).of(condition, truth)
    return Step(prober.collect(), tests=tests, alternatives=alternatives, condition=condition)


def _limit(condition: Expr, binder: Binder) -> Match | None:
    if isinstance(condition, Call) and condition.operator in MIRRORED and never_fails(condition):
        left, right = condition.arguments
        forms = (left, condition.operator, right), (right, MIRRORED[condition.operator], left)
        for key, operator, value in forms:
            if isinstance(key, Bound) and key.binder is binder and binder not in value.uses:
                return Match(key, operator, value)
    return None
