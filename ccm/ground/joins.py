"""Look-ups: for each outer row, the members of a binder's set that its conditions may accept.

`language/check/joins.py` says what may be skipped. The conditions are still tested on the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.members import Ranges, Sets
from ccm.data.ragged import Array
from ccm.data.values import Kind, Symbols
from ccm.errors import CCMError
from ccm.ground.bisection import Equality, Interval, Runs, matching, union
from ccm.ground.evaluate.operations import OPERATIONS
from ccm.ground.frame import Frame
from ccm.ground.probing import Column, Side
from ccm.ground.sets import ground_set
from ccm.language.check.implied import Match, Membership, Test
from ccm.language.check.joins import Step, slack
from ccm.language.check.loops import is_closed
from ccm.language.check.probes import Need
from ccm.language.check.program import Binder, Bound, Expr

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

_LARGEST_EXACT = 2**48


@dataclass(frozen=True, eq=False)
class Candidates:
    """For each row, the union of some runs of `members`."""

    members: Array
    runs: Sequence[Runs]
    ranges: Ranges | None
    """Each row's set, if it is a range. A run may reach beyond it."""

    @cached_property
    def count(self) -> Array:
        """For each row, at least their number: one that stands in two runs counts twice."""
        return np.sum([runs.count for runs in self.runs], axis=0)

    def take(self, rows: Array) -> Candidates:
        return Candidates(
            self.members,
            [runs.take(rows) for runs in self.runs],
            self.ranges and self.ranges.take(rows),
        )

    def bound(self, binder: Binder, frame: Frame, symbols: Symbols) -> Frame:
        """An inner frame, with each row's candidates in the order of the set."""
        rows, found = union(self.runs, len(self.members))
        inner = Frame(frame, rows, binder, self.members[found])
        if self.ranges is None:
            return inner
        places = self.ranges.take(rows).position(inner.column(binder), symbols)
        return inner.take(np.flatnonzero(places >= 0))


@dataclass(frozen=True, eq=False)
class Table:
    """The members among which a binder looks: a set for each instance, or one for all."""

    sets: Sets
    owners: Frame
    """A row for each of those sets."""

    @cached_property
    def size(self) -> int:
        return int(ragged.full(self.sets.count, self.owners.size).sum())

    def frame(self, binder: Binder) -> Frame:
        size = self.owners.size
        return self.owners.bind(binder, self.sets.flatten(size), ragged.full(self.sets.count, size))


def table_of(
    grounder: Grounder, binder: Binder, steps: Sequence[Step], sets: Sets, frame: Frame
) -> Table | None:
    """A table that covers each row's set; None if that is a list which differs between rows."""
    root = grounder.root
    if isinstance(sets, Ranges):
        first, count = ragged.full(sets.first, frame.size), ragged.full(sets.count, frame.size)
        instance, first, count = frame.instance[count > 0], first[count > 0], count[count > 0]
        low, stop = (
            np.full(root.size, first.max(initial=0)),
            np.full(root.size, first.min(initial=0)),
        )
        np.minimum.at(low, instance, first)
        np.maximum.at(stop, instance, first + count)
        return Table(Ranges(low, np.maximum(stop - low, 0)), root)
    if sets.is_shared:
        own = [probe.expr for step in steps for probe in step.probes if probe.binder]
        has_sets = any(isinstance(test, Membership) for step in steps for test in _tests(step))
        is_same = not has_sets and all(expr.uses <= {binder} for expr in own)
        return Table(sets, root.take(np.arange(1)) if is_same else root)
    try:
        return (
            Table(ground_set(grounder, binder.set, root), root) if is_closed(binder.set) else None
        )
    except CCMError:  # In an instance that has no row here.
        return None


def look_up(
    grounder: Grounder,
    binder: Binder,
    steps: Sequence[Step],
    table: Table,
    sets: Sets,
    frame: Frame,
) -> Candidates:
    """The fewest candidates that the steps give. `sets` is the binder's set in each row."""
    search = _Search(grounder, binder, table, sets, frame)
    plans: list[Candidates] = []
    for step in steps:
        verdicts = search.probe(step)
        if verdicts is None:
            break
        if any((side.live & ~holds).any() for side, holds in verdicts):
            # What is unsure escapes the earlier steps too, so stopping here may be better.
            plans += search.plans()
            for side, holds in verdicts:
                side.doubt(holds)
        search.add(step)
    return min([*plans, *search.plans()], key=lambda plan: plan.count.sum())


def _tests(step: Step) -> Iterator[Test]:
    yield from step.tests
    yield from (test for tests in step.alternatives for test in tests)


def _sides(test: Test) -> tuple[list[Expr], list[Expr]]:
    """What it reads of the member, and of the row."""
    if isinstance(test, Match):
        return [test.key], [test.value]
    return [key for _, key in test.keys], [value for _, value in test.values]


@dataclass(frozen=True, eq=False)
class _Pairing:
    """A membership test: `members` has one for each tuple of the set that it fits."""

    members: Array
    equalities: Sequence[Equality]
    """Over those, what the tuple needs of a row."""


class _Search:
    def __init__(
        self, grounder: Grounder, binder: Binder, table: Table, sets: Sets, frame: Frame
    ) -> None:
        self.grounder, self.binder = grounder, binder
        self.members, self.rows = Side(grounder, table.frame(binder)), Side(grounder, frame)
        self.values = self.members.frame.column(binder)
        owner = frame.instance if table.owners.size > 1 else np.zeros(frame.size, np.intp)
        self.same_set: Equality = self.members.frame.rows, owner
        self.later: dict[Binder, Side] = {}
        self.steps: list[Step] = []
        self.ranges = sets if isinstance(sets, Ranges) else None
        self.in_set: list[tuple[Expr | None, Interval]] = []
        if isinstance(sets, Ranges):
            ends = (ragged.full(e, frame.size) for e in (sets.first, sets.first + sets.count - 1))
            self.in_set.append((None, Interval(self.values, *ends)))

    def probe(self, step: Step) -> list[tuple[Side, Array]] | None:
        """For each probe, where it holds. None if one fails for a later binder."""
        try:
            columns = [(self._side(p.binder), p.expr, p.need) for p in step.probes]
        except CCMError:
            return None
        for test in _tests(step):
            for side, exprs in zip((self.members, self.rows), _sides(test)):
                columns += [(side, expr, Need.VALUE) for expr in exprs]
        for side, condition in (self.members, step.filter), (self.rows, step.row_filter):
            columns += [(side, condition, Need.VALUE)] if condition else []
        ordered = [side.column(expr) for side, expr, need in columns if need == Need.ORDERED]
        strings = all(c.is_string.sum() > c.is_number.sum() for c in ordered)
        verdicts = [(side, side.column(expr).meets(need, strings)) for side, expr, need in columns]
        is_sound = all(h.all() for side, h in verdicts if side not in (self.members, self.rows))
        return verdicts if is_sound else None

    def _side(self, binder: Binder | None) -> Side:
        if binder is None or binder is self.binder:
            return self.rows if binder is None else self.members
        if binder not in self.later:
            root = self.grounder.root
            table = Table(ground_set(self.grounder, binder.set, root), root)
            self.grounder.budget.hold(table.size)
            self.later[binder] = Side(self.grounder, table.frame(binder))
        return self.later[binder]

    def add(self, step: Step) -> None:
        self.steps.append(step)
        for side, condition in (self.members, step.filter), (self.rows, step.row_filter):
            if condition:
                side.live = side.live & (side.column(condition).numbers != 0)

    def plans(self) -> Iterator[Candidates]:
        """The candidates by the tests that always hold, and by each step's alternatives too."""
        members, rows = self.members, self.rows
        unsure = []
        if members.unsure.any():
            unsure.append(self._runs(members.unsure, []).only(~rows.unsure))
        if rows.unsure.any():
            unsure.append(self._runs(np.ones_like(members.live), []).only(rows.unsure))
        always = [(step, test) for step in self.steps for test in step.tests]
        choices = [[[(s, t) for t in tests] for tests in s.alternatives] for s in self.steps]
        no_choice: list[list[tuple[Step, Test]]] = [[]]
        for choice in [no_choice, *filter(None, choices)]:
            runs = [self._runs(members.live, [*always, *more]).only(rows.live) for more in choice]
            yield Candidates(self.values, [*runs, *unsure], self.ranges)

    def _runs(self, among: Array, tests: Sequence[tuple[Step, Test]]) -> Runs:
        equalities, intervals, pairing = [self.same_set], [*self.in_set], None
        for step, test in tests:
            if isinstance(test, Match):
                found = self._comparison(step, test)
                if isinstance(found, Interval):
                    intervals.append((None if isinstance(test.key, Bound) else test.key, found))
                elif found:
                    equalities.append(found)
            elif (paired := self._pairing(test, among)) and paired.equalities and not pairing:
                pairing = paired
            elif paired:
                among = np.bincount(paired.members, minlength=len(among)) > 0
        merged = _merged(intervals)
        if pairing is None:
            return matching(among.nonzero()[0], equalities, merged)
        own = pairing.members
        runs = matching(
            among[own].nonzero()[0],
            [*((key[own], value) for key, value in equalities), *pairing.equalities],
            [Interval(each.key[own], each.low, each.high) for each in merged],
        )
        return Runs(own[runs.order], runs.first, runs.count)

    def _comparison(self, step: Step, test: Match) -> Equality | Interval | None:
        key, value = self.members.column(test.key), self.rows.column(test.value)
        if not (key.is_number[self.members.live].all() and value.is_number[self.rows.live].all()):
            return self._equality(key, value) if test.operator == "==" else None
        numbers = (probe for probe in step.probes if probe.need == Need.NUMBER)
        terms = [self._side(probe.binder).column(probe.expr) for probe in numbers]
        columns = [key, value, *terms]
        is_exact = all(column.numbers.dtype == np.int64 for column in columns)
        if is_exact and all(term.magnitude < _LARGEST_EXACT for term in terms):
            if test.operator == "==":
                return key.numbers, value.numbers
            keys = key.numbers
            margin: float = -(test.operator in ("<", ">"))
        else:
            keys, margin = key.numbers.astype(float), slack(max(c.magnitude for c in columns))
        low = None if test.operator.startswith("<") else value.numbers - margin
        high = None if test.operator.startswith(">") else value.numbers + margin
        return Interval(keys, low, high)

    def _equality(self, key: Column, value: Column) -> Equality:
        """For values of any kind. Among reals, which have a tolerance, all numbers may be equal."""
        symbols, has_reals = self.grounder.symbols, key.is_real.any() or value.is_real.any()
        codes = (symbols.widen(column.values, Kind.SYMBOL) for column in (key, value))
        keys, values = (
            np.where(column.is_number & has_reals, -1, each)
            for column, each in zip((key, value), codes)
        )
        return keys, values

    def _pairing(self, test: Membership, among: Array) -> _Pairing | None:
        """None if the set cannot be listed, or if that would cost more than it saves."""
        grounder, symbols, rows = self.grounder, self.grounder.symbols, self.rows.frame
        is_per_row = not is_closed(test.set)
        numbers = self.rows.live.nonzero()[0] if is_per_row else grounder.root.rows
        frame = rows.take(numbers) if is_per_row else grounder.root
        try:
            table = Table(ground_set(grounder, test.set, frame), frame)
            grounder.budget.hold(table.size)
        except CCMError:
            return None
        if not frame.size or table.size > rows.size * len(self.values):
            return None
        listed = table.frame(self.binder)
        fits, parts = _parts(grounder, listed, test)
        owner = numbers[listed.rows[fits]]
        firsts = ragged.group(owner, *parts.values())[0]

        def compared(side: Side, placed: Sequence[tuple[int, Expr]]) -> list[list[Array]]:
            return [symbols.unify([side.column(e).values, parts[k][firsts]]) for k, e in placed]

        keys = [(mine, theirs) for mine, theirs in compared(self.members, test.keys)]
        instance = listed.instance[fits][firsts]
        runs = matching(among.nonzero()[0], [(self.members.frame.instance, instance), *keys])
        if runs.count.sum() > grounder.limits.max_cells:
            return None
        tuples, members = runs.pairs()
        needs = [(theirs[tuples], mine) for mine, theirs in compared(self.rows, test.values)]
        needs += [(owner[firsts][tuples], np.arange(rows.size))] if is_per_row else []
        return _Pairing(members, needs)


def _parts(grounder: Grounder, listed: Frame, test: Membership) -> tuple[Array, dict[int, Array]]:
    """The members of the set that have the right width, and the parts of them that are tested."""
    symbols, members = grounder.symbols, listed.column(listed.binder)
    if test.width is None:
        return np.arange(listed.size), {0: members}
    width = np.array(test.width)
    fits = np.flatnonzero(symbols.map(lambda m: isinstance(m, tuple) and len(m), members) == width)
    item = OPERATIONS["item"].compute
    places = (place for place, _ in (*test.keys, *test.values))
    return fits, {place: item(symbols, members[fits], np.array(place), width) for place in places}


def _merged(intervals: Sequence[tuple[Expr | None, Interval]]) -> list[Interval]:
    """One interval for each key."""
    by_key: dict[Expr | None, Interval] = {}
    for key, new in intervals:
        old = by_key.get(key, new)
        low, high = _tighter(np.maximum, old.low, new.low), _tighter(np.minimum, old.high, new.high)
        by_key[key] = Interval(new.key if new.key.dtype.kind == "f" else old.key, low, high)
    return list(by_key.values())


def _tighter(ufunc: np.ufunc, first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else ufunc(first, second)
