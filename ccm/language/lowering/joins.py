"""Lowering a binder's join to searches, and to the plan of the index that answers them."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from ccm.language.check import joins, operators, probes
from ccm.language.check import program as checked
from ccm.language.check.implied import Match, Membership, Test
from ccm.language.check.loops import is_closed, never_fails
from ccm.language.check.types import ANY, BOOL, INT
from ccm.language.lowering.lowered import (
    Binder,
    Expr,
    Item,
    Join,
    JoinEnd,
    JoinKey,
    JoinNeed,
    JoinPlan,
    JoinProbe,
    JoinSearch,
    JoinSide,
    Kind,
)

if TYPE_CHECKING:
    from ccm.language.lowering.expressions import Lowerer

_MOST_STEPS = 32
_SIDES = {"=": JoinSide.EQUAL, ">": JoinSide.LOWER, "<": JoinSide.UPPER}


def lower_join(
    lowerer: Lowerer,
    binder: checked.Binder,
    members: Expr,
    join: joins.Join,
    idle: Container[checked.Expr | None],
) -> Join | None:
    """None if the binder may as well try all `members`. `idle` filters are worth no index."""
    steps = list(join.steps[:_MOST_STEPS])
    if members.op == "range":
        return _on_range(lowerer, binder, steps)

    def filters(step: joins.Step) -> bool:
        return step.filter is not None and step.filter not in idle

    def pays(step: joins.Step) -> bool:
        return filters(step) or any(map(_narrows, step.tests)) or bool(_alternatives(step))

    while steps and not pays(steps[-1]):
        steps.pop()
    if not steps or members.op != "named":
        return None
    tests = [test for step in steps for test in step.tests if _narrows(test)]
    alternatives = next(filter(None, map(_alternatives, steps)), ())
    cases = [[*tests, *alternative] for alternative in alternatives] or [tests]

    ends = [test.value for case in cases for test in case if isinstance(test, Match)]
    parts = dict.fromkeys(part for end in ends for part in end.walk())
    extremes = [p for p in parts if isinstance(p, checked.Aggregate) and _is_extreme(p)]
    computed = list(map(lowerer.expr, extremes))
    slots = [lowerer.slot((join, each)) for each in extremes]
    lowerer.extremes, others = dict(zip(extremes, slots)), lowerer.extremes
    searches, keys = zip(*(_search(lowerer, case) for case in cases))
    lowerer.extremes = others

    own, later, outer = [], [], []
    for number, step in enumerate(steps):
        for probe in step.probes:
            made = _probe(lowerer, probe, number)
            if probe.binder is None:
                outer.append(made)
            elif probe.binder is not binder:
                loop = [Binder(lowerer.slot(probe.binder), lowerer.expr(probe.binder.set))]
                later.append(made._replace(loop=loop))
            elif probe.expr is not step.filter:
                own.append(made)
        if step.filter:
            own.append(JoinProbe(lowerer.expr(step.filter), JoinNeed.FILTER, number))
    limits = [_spelling(lowerer, limit) for limit in join.limits.values()]
    has_only_limits = not (alternatives or any(map(filters, steps))) and all(
        isinstance(test, Match) and _spelling(lowerer, test) in limits for test in tests
    )
    plan = JoinPlan(lowerer.slot(binder), own, later, computed, keys, has_only_limits)
    item = lowerer.add(Item(Kind.JOIN, axes=[members.number], plan=plan))
    return Join(item, outer, slots, searches)


def _narrows(test: Test) -> bool:
    """A membership that fixes no part by an outer name would go through its whole set each time."""
    return isinstance(test, Match) or bool(test.values) or not is_closed(test.set)


def _alternatives(step: joins.Step) -> list[list[Test]]:
    found = [list(filter(_narrows, tests)) for tests in step.alternatives]
    return found if all(found) else []


def _is_extreme(aggregate: checked.Aggregate) -> bool:
    return aggregate.operator in ("min", "max") and is_closed(aggregate)


def _spelling(lowerer: Lowerer, match: Match) -> tuple[Expr, str, Expr] | None:
    is_limit = isinstance(match.key, checked.Bound) and never_fails(match.value)
    return (
        (lowerer.expr(match.key), match.operator, lowerer.expr(match.value)) if is_limit else None
    )


def _probe(lowerer: Lowerer, probe: probes.Probe, step: int) -> JoinProbe:
    return JoinProbe(lowerer.expr(probe.expr), JoinNeed[probe.need.name], step)


def _end(lowerer: Lowerer, key: int, match: Match) -> JoinEnd:
    return JoinEnd(
        key, _SIDES[match.operator[0]], len(match.operator) == 1, lowerer.expr(match.value)
    )


def _search(lowerer: Lowerer, tests: Sequence[Test]) -> tuple[JoinSearch, list[JoinKey]]:
    matches = [test for test in tests if isinstance(test, Match)]
    loop: Sequence[Binder] = ()
    if membership := next((test for test in tests if isinstance(test, Membership)), None):
        partners, equalities = _partners(membership)
        loop, matches = lowerer.loop(partners), matches + equalities
    sides: dict[checked.Expr, set[str]] = {}
    for match in matches:
        sides.setdefault(match.key, set()).add(match.operator[0])
    # The index is sorted by its first key that is not hashed, which had best have two ends.
    keys = sorted(sides, key=lambda key: sides[key] in ({"<"}, {">"}))
    ends = [_end(lowerer, keys.index(match.key), match) for match in matches]
    return JoinSearch(loop, ends), [JoinKey(lowerer.expr(key), "=" in sides[key]) for key in keys]


def _partners(test: Membership) -> tuple[checked.Loop, list[Match]]:
    """`(a, b) in Pairs` as the loop `(c, d) in Pairs where c == a`, and the test `b == d`."""
    span, binder = test.set.span, checked.Binder(None, test.set)
    member = checked.Bound(span, ANY, binder)
    parts = [member] if test.width is None else operators.unpack(member, test.width, span)
    conditions = tuple(checked.Call(span, BOOL, "same", (parts[k], v)) for k, v in test.values)
    equalities = [Match(key, "==", parts[place]) for place, key in test.keys]
    return checked.Loop((binder,), (conditions,)), equalities


def _on_range(lowerer: Lowerer, binder: checked.Binder, steps: Sequence[joins.Step]) -> Join | None:
    """A range that depends on bound names has no index, but its ends may still move."""
    outer, ends = [], []
    for number, step in enumerate(steps):
        inner = [probe for probe in step.probes if probe.binder]
        if not all(probe.binder is binder and _is_whole(probe.expr) for probe in inner):
            break
        outer += [_probe(lowerer, probe, number) for probe in step.probes if not probe.binder]
        if any(probe.need == probes.Need.ORDERED for probe in inner):
            outer.append(JoinProbe(Expr("literal", literal=0), JoinNeed.ORDERED, number))
        for test in step.tests:
            if isinstance(test, Match) and isinstance(test.key, checked.Bound):
                ends.append(_end(lowerer, 0, test))
    return Join(-1, outer, (), [JoinSearch((), ends)]) if ends else None


def _is_whole(expr: checked.Expr) -> bool:
    """Whether it only adds and compares integers, and so needs no probe."""
    return never_fails(expr) and all(part.type in (INT, BOOL) for part in expr.walk())
