"""Quantifiers as index grids: a frame times its binders' sets, less what `where` filters out."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.members import Ranges, Sets
from ccm.data.ragged import Array
from ccm.errors import CCMError, LimitError
from ccm.ground.frame import Frame
from ccm.ground.joins import Candidates, look_up, table_of
from ccm.ground.sets import ground_set
from ccm.language.check.advice import rewriting
from ccm.language.check.joins import Join
from ccm.language.check.loops import is_closed
from ccm.language.check.program import Aggregate, Binder, Expr, Loop

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

SLICE = 500_000
WORTH_A_LOOK_UP = 20_000
"""Up to this many combinations, trying them all is quicker than sorting the members."""
COST_OF_SORTING = 4.0
"""For one member, in combinations tried."""
_GUESSED_SIZE = 100


@dataclass(frozen=True, eq=False)
class _Level:
    """A binder's members in each row of a frame, and the conditions that they have yet to meet."""

    binder: Binder
    frame: Frame
    members: Sets | Candidates
    filters: Sequence[Expr]
    counts: Array

    def rows(self, grounder: Grounder) -> Frame:
        frame, members = self.frame, self.members
        if isinstance(members, Candidates):
            inner = members.bound(self.binder, frame, grounder.symbols)
        else:
            inner = frame.bind(self.binder, members.flatten(frame.size), self.counts)
        for condition in self.filters:
            holds = grounder.formula(condition, inner).values(grounder.no_variables)
            inner = inner.take(holds.nonzero()[0])
        return inner

    def pieces(self) -> Iterator[tuple[int, _Level]]:
        """Consecutive rows with about a `SLICE` of members, and the number of the first."""
        cuts = np.flatnonzero(np.diff(ragged.starts(self.counts) // SLICE)) + 1
        for start, end in pairwise([0, *cuts, self.frame.size]):
            yield start, self.take(np.arange(start, end))

    def take(self, rows: Array) -> _Level:
        frame, members = self.frame.take(rows), self.members.take(rows)
        return _Level(self.binder, frame, members, self.filters, self.counts[rows])


@dataclass(eq=False)
class Grid:
    """The rows of a loop, in the order of its cross product."""

    grounder: Grounder
    loop: Loop
    joins: Sequence[Join]
    body: Expr | None = None
    """What is ground over it, from which a refusal takes its advice."""

    def expand(self, frame: Frame) -> Frame:
        """All rows at once."""
        for depth in range(len(self.loop.binders)):
            level, total = self._level(depth, frame)
            budget = self.grounder.budget
            if (
                total <= min(SLICE, budget.limits.max_cells)
                or not level.filters
                or budget.can_split
            ):
                self._hold(total, frame)
                frame = level.rows(self.grounder)
            else:
                frame = self._gathered(level)
        return frame

    def _gathered(self, level: _Level) -> Frame:
        """Filters a piece at a time, so that only the rows that pass take memory."""
        rows, values, held = [], [], 0
        for start, piece in level.pieces():
            inner = piece.rows(self.grounder)
            self._hold(held := held + inner.size, level.frame)
            self.grounder.budget.spend(0)
            rows.append(inner.rows + start)
            values.append(inner.column(level.binder))
        return Frame(level.frame, np.concatenate(rows), level.binder, np.concatenate(values))

    def slices(self, frame: Frame, depth: int = 0, only_count: bool = False) -> Iterator[Frame]:
        """The rows, in frames of a size that suits memory and caches."""
        if depth == len(self.loop.binders):
            yield frame
            return
        level, total = self._level(depth, frame)
        is_last = depth + 1 == len(self.loop.binders)
        if only_count and is_last:
            return
        if total <= SLICE:
            yield from self.slices(level.rows(self.grounder), depth + 1, only_count)
            return
        if not (only_count or is_last):
            self._refuse_early(level, depth, total)
        for _, piece in level.pieces():
            yield from self.slices(piece.rows(self.grounder), depth + 1, only_count)

    def _refuse_early(self, level: _Level, depth: int, total: int) -> None:
        """If the deeper levels may be past the limit, count them before grounding any."""
        budget = self.grounder.budget
        if budget.spent + total * self._inner_size(depth) > budget.limits.max_groundings:
            counter = copy.copy(self)
            counter.grounder = self.grounder.for_statement(budget.title, budget.span)
            counter.grounder.budget.spent = budget.spent
            for _, piece in level.pieces():
                list(counter.slices(piece.rows(counter.grounder), depth + 1, only_count=True))

    def _level(self, depth: int, frame: Frame) -> tuple[_Level, int]:
        """The level, and its number of members in all rows, which is spent."""
        grounder, binder, join = self.grounder, self.loop.binders[depth], self.joins[depth]
        sets, filters = _narrowed(grounder, binder, self.loop.filters[depth], join, frame)
        level = _Level(binder, frame, sets, filters, ragged.full(sets.count, frame.size))
        total = int(level.counts.sum())
        if join.steps and total and (found := self._looked_up(depth, level, sets, total)):
            level = _Level(binder, frame, found, filters, found.count)
            total = int(found.count.sum())
        try:
            grounder.budget.spend(total)
        except LimitError as error:
            # A fault in a condition, such as a missing input, may be why nothing was looked up.
            if not join.obstacle:
                first = np.flatnonzero((level.counts > 0) & (level.counts <= SLICE))[:1]
                level.take(first).rows(grounder.for_statement(grounder.budget.title, error.span))
            raise self._advised(error, frame) from None
        return level, total

    def _looked_up(self, depth: int, level: _Level, sets: Sets, total: int) -> Candidates | None:
        """Fewer candidates than `total`, if it is worth looking for them."""
        join, frame = self.joins[depth], level.frame
        done = [condition for condition in join.limits if condition not in level.filters]
        if not any(step.skips and step.condition not in done for step in join.steps):
            return None
        budget, work = self.grounder.budget, total * self._inner_size(depth)
        is_needed = work > min(budget.limits.max_cells, budget.limits.max_groundings - budget.spent)
        largest = work if is_needed else (work - WORTH_A_LOOK_UP) / COST_OF_SORTING
        if largest <= 0 or not (grounder := self.grounder.for_probes()):
            return None
        table = table_of(grounder, level.binder, join.steps, sets, frame)
        if table is None or table.size > min(largest, grounder.limits.max_cells):
            return None
        found = look_up(grounder, level.binder, join.steps, table, sets, frame)
        return found if found.count.sum() < total else None

    def _inner_size(self, depth: int) -> float:
        """Roughly how many combinations the deeper binders have."""
        size, grounder = 1.0, self.grounder
        for binder in self.loop.binders[depth + 1 :]:
            if isinstance(binder.set, Aggregate) or not is_closed(binder.set):
                size *= _GUESSED_SIZE
                continue
            with contextlib.suppress(CCMError):
                size *= ground_set(grounder, binder.set, grounder.root).count.max(initial=1)
        return size

    def _hold(self, rows: int, frame: Frame) -> None:
        try:
            self.grounder.budget.hold(rows)
        except LimitError as error:
            raise self._advised(error, frame) from None

    def _advised(self, error: LimitError, frame: Frame) -> LimitError:
        """The error with advice, unless one set alone is too large."""
        advice = rewriting(self.joins, self.body) if frame.parent else ""
        return LimitError(error.message + advice, error.span)


def _narrowed(
    grounder: Grounder, binder: Binder, filters: Sequence[Expr], join: Join, frame: Frame
) -> tuple[Sets, Sequence[Expr]]:
    """Turns filters such as `j < i` into the ends of j's range; gives the set and the others."""
    sets = ground_set(grounder, binder.set, frame)
    if not (isinstance(sets, Ranges) and join.limits):
        return sets, filters
    first, stop, rest = sets.first, sets.first + sets.count, []
    for condition in filters:
        limit = join.limits.get(condition)
        end = grounder.constant(limit.value, frame) if limit else None
        if limit is None or end is None or end.dtype != np.int64:
            rest.append(condition)
            continue
        if limit.operator in (">", ">=", "=="):
            first = np.maximum(first, end + (limit.operator == ">"))
        if limit.operator in ("<", "<=", "=="):
            stop = np.minimum(stop, end + (limit.operator != "<"))
    return Ranges(np.asarray(first), np.asarray(np.maximum(stop - first, 0))), rest
