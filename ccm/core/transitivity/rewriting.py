"""Putting `clusters` in the place of the local rules that say the same."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ccm.core.transitivity.form import Form, Unfit
from ccm.core.transitivity.trial import Case, Pair, Trial
from ccm.language.check.program import (
    Bound,
    Call,
    Clause,
    Constraint,
    Entry,
    Expr,
    Global,
    Program,
    Var,
)
from ccm.language.check.types import BOOL
from ccm.language.lowering.lowered import Transitivity
from ccm.language.lowering.statements import Transitive

UNFORESEEN = "the members or pairs are not of a kind for which the rules were found transitive"
"""Why the core declines an instance that needs the rules as they were written."""

_MOST_MEMBERS = 4


@functools.lru_cache(maxsize=8)
def with_clusters(program: Program) -> Program:
    """A program with the same answers, in which `clusters` takes the place of what it implies."""
    for link in program.variables:
        if link.type == BOOL:
            with contextlib.suppress(Unfit, RecursionError):
                program = _rewritten(program, link)
    return program


class _Reading(NamedTuple):
    """What rules may say of an array. See `Transitivity`."""

    orders: str
    needs_cliques: bool = False
    marks_ends: bool = False
    """Whether a true `[a, b]` also makes `[a, a]` and `[b, b]` true."""

    def covers(self, pair: Pair) -> bool:
        return "=><"[(pair[0] > pair[1]) - (pair[0] < pair[1])] in self.orders

    def foresees(self, case: Case) -> bool:
        return not self.needs_cliques or all(map(self.covers, case.entries))

    def allows(self, case: Case) -> bool:
        if self.marks_ends and any((end, end) not in case.true for p in case.true for end in p):
            return False
        true = set(filter(self.covers, case.true))
        apart = set(filter(self.covers, case.entries)) - true
        if self.needs_cliques:
            pairs = itertools.combinations(range(case.size), 2)
            apart |= {(a, b) for a, b in pairs if true.isdisjoint([(a, b), (b, a)])}
        cluster = list(range(case.size))
        for a, b in true:
            cluster = [cluster[a] if each == cluster[b] else each for each in cluster]
        return all(cluster[a] != cluster[b] for a, b in apart)

    def constraint(self, link: Var, takes_strings: bool) -> Constraint:
        span, index = link.span, link.index
        reading = Transitivity(self.orders, self.needs_cliques, takes_strings)
        clusters = Transitive(span, BOOL, "clusters", link, reading=reading)
        ends = tuple(Bound(span, each.set.type.member, each) for each in index.binders)
        clauses = []
        for end in ends if self.marks_ends else ():
            unlinked: Expr = Call(span, BOOL, "not", (Entry(span, BOOL, link, ends),))
            marked = Entry(span, BOOL, link, (end, end))
            clauses.append(Clause(index, Call(span, BOOL, "or", (unlinked, marked))))
        return Constraint(None, span, clusters, tuple(clauses), (clusters,))


def _readings(form: Form, trial: Trial) -> Iterator[_Reading]:
    """Those that foresee more instances come first."""
    if form.candidates:
        yield from (_Reading(orders, needs_cliques=True) for orders in ("<>", "<", ">"))
        return
    yield from map(_Reading, ("<=>", "<>", "<", ">", "<=", "=>"))
    if any((0, 0) in case.entries for case in trial.cases):
        yield _Reading("<>", marks_ends=True)


def _rewritten(program: Program, link: Var) -> Program:
    form, widths = Form(link), {}
    for constraint in program.constraints:
        for clause in () if constraint.is_soft else constraint.clauses:
            with contextlib.suppress(Unfit):
                if link in clause.formula.uses and (width := form.width(clause)) <= _MOST_MEMBERS:
                    widths[clause] = width
    if max(widths.values(), default=0) < 3:
        raise Unfit
    trial = Trial(program, form, max(widths.values()))
    verdicts = {
        c: trial.verdicts(c) for c, width in widths.items() if width <= trial.cases[-1].size
    }

    def is_stated(each: Global) -> bool:
        return each.operator == "clusters" and each.variable is link

    has_clusters = any(is_stated(each) for c in program.constraints for each in c.globals)
    implied: dict[_Reading, list[Clause]] = {}
    for reading in _readings(form, trial):
        cases = set(filter(reading.foresees, trial.cases))
        sound = {clause: own for clause, own in verdicts.items() if cases <= own.keys()}
        kept = (case for case in cases if all(own[case] for own in sound.values()))
        if all(map(reading.allows, filter(_Reading("<=>").allows, kept) if has_clusters else kept)):
            allowed = list(filter(reading.allows, cases))
            implied[reading] = [c for c, own in sound.items() if all(map(own.get, allowed))]

    def saving(reading: _Reading) -> list[int]:
        return sorted(map(widths.__getitem__, implied[reading]), reverse=True)

    best = max(implied, key=saving, default=None)
    if best is None or saving(best) < [3]:
        raise Unfit
    covers_all = best.needs_cliques or best.orders == "<=>"
    others = [
        replace(
            constraint,
            clauses=tuple(each for each in constraint.clauses if each not in implied[best]),
            globals=tuple(
                each for each in constraint.globals if not (covers_all and is_stated(each))
            ),
        )
        for constraint in program.constraints
    ]
    return replace(program, constraints=(*others, best.constraint(link, form.takes_strings)))
