"""Finding `clusters` in a model's rules, so that the core need not ground their triples.

Take a rule that reads only one Boolean array over the pairs of a set, compares members only with
each other, and says something of *all* choices of k members. It holds exactly if it holds within
every k members, and there it sees nothing but their order. So whatever is true of it on the sets
of up to k integers is true on every ordered set, faults included. The core is asked about each
assignment on those few sets.

Rules of any other form are ground, and `constraints/transitivity.cpp` looks at their tables.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ccm.core.engine import Engine
from ccm.language.check import program as checked
from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Clause,
    Constraint,
    Entry,
    Expr,
    Literal,
    Loop,
    Named,
    Program,
    Var,
)
from ccm.language.check.types import BOOL, INT
from ccm.language.lowering.lowered import Type
from ccm.language.lowering.statements import Transitive
from ccm.result import Result

Pair = tuple[int, int]

_MEMBERS = "the members"  # No model has a name with a space.
_MOST_MEMBERS = 4
_MOST_ENTRIES = 10
_COMPARISONS = ("==", "same", "<", "<=", ">", ">=")
_OPERATORS = (*_COMPARISONS, "and", "or", "not", "iff", "if", "+", "neg", "*", "abs", "min", "max")
_COVERS: dict[str, Callable[[int, int], bool]] = {
    "all": lambda a, b: True,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


class Case(NamedTuple):
    """An assignment to the array, on a set of so many members."""

    size: int
    entries: tuple[Pair, ...]
    true: frozenset[Pair]


class _Unfit(Exception):
    """A rule is not of the form above, or is faulty on some small set."""


@functools.lru_cache(maxsize=8)
def with_clusters(program: Program) -> Program:
    """A program with the same answers, in which `clusters` takes the place of what it implies."""
    for link in program.variables:
        if link.type == BOOL and len(link.index.binders) == 2:
            with contextlib.suppress(_Unfit, RecursionError):
                program = _rewritten(program, link)
    return program


def _rewritten(program: Program, link: Var) -> Program:
    form = _Form(link)
    widths = form.widths(program)
    if max(widths.values(), default=0) < 3:
        raise _Unfit
    trial = _Trial(program, form, max(widths.values()))
    allowed: dict[Clause, set[Case]] = {}
    for clause, width in widths.items():
        if width in trial.entries:
            with contextlib.suppress(_Unfit):
                allowed[clause] = trial.allowed_by(clause)
    together = set(trial.cases).intersection(*allowed.values())
    readings = [_Reading(cover, False) for cover in _COVERS]
    readings += [_Reading("!=", True)] if trial.entries[1] else []
    implied: dict[_Reading, list[Clause]] = {}
    for reading in readings:
        if all(map(reading.allows, together)):
            cases = set(filter(reading.allows, trial.cases))
            implied[reading] = [clause for clause in allowed if cases <= allowed[clause]]

    def saving(reading: _Reading) -> list[int]:
        return sorted(map(widths.__getitem__, implied[reading]), reverse=True)

    best = max(implied, key=saving, default=None)
    if best is None or saving(best) < [3]:
        raise _Unfit
    kept = [
        replace(each, clauses=tuple(c for c in each.clauses if c not in implied[best]))
        for each in program.constraints
    ]
    return replace(program, constraints=(*kept, best.constraint(link, form.takes_strings)))


class _Reading(NamedTuple):
    """What rules may say of an array."""

    cover: str
    """The entries `[a, b]` that form clusters: all, or those for which this comparison holds."""
    marks_ends: bool
    """Whether a true `[a, b]` also makes `[a, a]` and `[b, b]` true."""

    def allows(self, case: Case) -> bool:
        if self.marks_ends and any((end, end) not in case.true for p in case.true for end in p):
            return False
        cluster = list(range(case.size))
        covered = [pair for pair in case.entries if _COVERS[self.cover](*pair)]
        for a, b in case.true.intersection(covered):
            cluster = [cluster[a] if each == cluster[b] else each for each in cluster]
        return all(cluster[a] != cluster[b] for a, b in covered if (a, b) not in case.true)

    def constraint(self, link: Var, takes_strings: bool) -> Constraint:
        span, index = link.span, link.index

        def call(name: str, *arguments: Expr) -> Expr:
            return Call(span, BOOL, name, arguments)

        def entry(*indices: Expr) -> Expr:
            return Entry(span, BOOL, link, indices)

        a, b = (Bound(span, each.set.type.member, each) for each in index.binders)
        entries = Loop()
        if self.cover != "all":
            test = call("not", call("==", a, b)) if self.cover == "!=" else call(self.cover, a, b)
            entries = Loop(index.binders, (index.filters[0], (*index.filters[1], test)))
        ordered = Type.MEMBER if takes_strings else Type.INT
        clusters = Transitive(span, BOOL, "clusters", link, entries=entries, ordered=ordered)
        marks = [call("or", call("not", entry(a, b)), entry(end, end)) for end in (a, b)]
        clauses = tuple(Clause(index, each) for each in marks if self.marks_ends)
        return Constraint(None, span, clusters, clauses, (clusters,))


class _Form:
    """Tells which rules are of the form above. Its checks raise `_Unfit`."""

    def __init__(self, link: Var) -> None:
        self.link = link
        self.sets: list[Expr] = []
        """Each mention of the set of members."""
        self.takes_strings = True

    def widths(self, program: Program) -> dict[Clause, int]:
        """For each hard rule of the form, how many members can show that it is broken."""
        self._check_loop(self.link.index)
        widths = {}
        for constraint in program.constraints:
            for clause in () if constraint.is_soft else constraint.clauses:
                if self.link in clause.formula.uses:
                    with contextlib.suppress(_Unfit):
                        width = self._check_loop(clause.loop)
                        widths[clause] = width + self._width(clause.formula, True)
        return {clause: width for clause, width in widths.items() if width <= _MOST_MEMBERS}

    def _check_loop(self, loop: Loop) -> int:
        for binder in loop.binders:
            is_pattern = isinstance(binder.target, tuple)
            if is_pattern or not _are_alike(binder.set, self.link.index.binders[0].set):
                raise _Unfit
            self.sets.append(binder.set)
        for condition in itertools.chain(*loop.filters):
            self._check_value(condition)
        return len(loop.binders)

    def _width(self, formula: Expr, truth: bool) -> int:
        """How many further members can show that the formula lacks this truth value."""
        match formula:
            case Aggregate() if formula.operator == ("forall" if truth else "exists"):
                if formula.is_constant:
                    raise _Unfit
                if formula.guard:
                    self._check_value(formula.guard)
                return self._check_loop(formula.loop) + self._width(formula.body, truth)
            case Call(operator="not"):
                return self._width(formula.arguments[0], not truth)
            case Call(operator="and" | "or"):
                widths = [self._width(each, truth) for each in formula.arguments]
                return max(widths) if (formula.operator == "and") == truth else sum(widths)
        self._check_value(formula)
        return 0

    def _check_value(self, expr: Expr) -> None:
        """A number or a Boolean, which depends on no more of the members than their order."""
        match expr:
            case Literal():
                return
            case Entry() if expr.declaration is self.link:
                check = self._check_member
            case Call() if expr.operator in _COMPARISONS and _is_member(expr.arguments[0]):
                check = self._check_member
            case Call() if expr.operator in _OPERATORS:
                check = self._check_value
            case _:
                raise _Unfit
        for child in expr.children:
            check(child)

    def _check_member(self, expr: Expr) -> None:
        if not expr.is_constant or not _is_member(expr):
            raise _Unfit
        if isinstance(expr, Call):
            members = expr.arguments
            if expr.operator == "if":
                self._check_value(members[0])
                members = members[1:]
            else:
                self.takes_strings = False
            for member in members:
                self._check_member(member)


class _Trial:
    """Runs rules on every assignment over the integers 0, 1, ... of each small size."""

    def __init__(self, program: Program, form: _Form, most_members: int) -> None:
        self.program, self.form, self.name = program, form, form.link.name
        self.entries: dict[int, tuple[Pair, ...]] = {}
        self.cases: list[Case] = []
        engine = self._engine()
        for size in range(1, most_members + 1):
            table = self._solve(engine, size, None)[self.name]
            pairs = itertools.product(range(size), repeat=2)
            entries = tuple((a, b) for a, b in pairs if table[a][b] is not None)
            if len(entries) > _MOST_ENTRIES:
                break
            self.entries[size] = entries
            for truths in itertools.product((False, True), repeat=len(entries)):
                self.cases.append(
                    Case(size, entries, frozenset(itertools.compress(entries, truths)))
                )

    def allowed_by(self, clause: Clause) -> set[Case]:
        engine = self._engine(clause)

        def allows(case: Case) -> bool:
            table: list[list[bool | None]] = [[None] * case.size for _ in range(case.size)]
            for a, b in case.entries:
                table[a][b] = (a, b) in case.true
            return self._solve(engine, case.size, {self.name: table}).status == "optimal"

        return set(filter(allows, self.cases))

    def _engine(self, *clauses: Clause) -> Engine:
        """For these rules alone, with a set from the data in place of the members."""
        span = self.form.link.span
        members = checked.Set(_MEMBERS, span, INT)
        stand_ins = {id(each): Named(span, each.type, members) for each in self.form.sets}
        link, clauses = copy.deepcopy((self.form.link, clauses), stand_ins)
        small = replace(
            self.program,
            declarations={_MEMBERS: members, self.name: link},
            constraints=(Constraint(None, span, Literal(span, BOOL, True), clauses),),
            terms=(),
        )
        return Engine(small, {})

    def _solve(self, engine: Engine, size: int, given: dict[str, Any] | None) -> Result:
        found = engine.native and engine.native.solve({_MEMBERS: size}, None, given, math.inf)
        if not isinstance(found, Result):
            raise _Unfit
        return found


def _is_member(expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.operator in ("if", "min", "max"):
        return _is_member(expr.arguments[-1])
    return isinstance(expr, Bound)


def _are_alike(one: Expr, other: Expr) -> bool:
    """Whether two sets, such as `1..n`, are written alike."""
    match one, other:
        case (Named(), Named()) | (Entry(), Entry()):
            is_alike = one.declaration is other.declaration
        case Literal(), Literal():
            is_alike = (one.type, one.value) == (other.type, other.value)
        case Call(), Call():
            is_alike = (one.operator, len(one.arguments)) == (other.operator, len(other.arguments))
        case _:
            return False
    return is_alike and all(map(_are_alike, one.children, other.children))
