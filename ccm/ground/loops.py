"""Quantifiers as index grids: a frame times its binders' sets, less what `where` filters out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.members import Listed, Ranges, Sets
from ccm.data.ragged import Array
from ccm.ground.frame import Frame
from ccm.ground.sets import ground_set
from ccm.language.check.loops import as_limit
from ccm.language.check.program import Binder, Expr, Loop

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

SLICE = 500_000


def expand(grounder: Grounder, loop: Loop, frame: Frame) -> Frame:
    """All rows of the loop at once."""
    for binder, conditions in zip(loop.binders, loop.filters):
        sets, filters = _narrowed(grounder, binder, conditions, frame)
        counts = ragged.full(sets.count, frame.size)
        rows = int(counts.sum())
        grounder.budget.spend(rows)
        grounder.budget.hold(rows)
        frame = _filtered(grounder, frame.bind(binder, sets.flatten(frame.size), counts), filters)
    return frame


def slices(grounder: Grounder, loop: Loop, frame: Frame, depth: int = 0) -> Iterator[Frame]:
    """The rows of the loop, in frames of a size that suits memory and caches."""
    if depth == len(loop.binders):
        yield frame
        return
    binder = loop.binders[depth]
    sets, filters = _narrowed(grounder, binder, loop.filters[depth], frame)
    counts = ragged.full(sets.count, frame.size)
    total = int(counts.sum())
    grounder.budget.spend(total)
    pieces = [(frame, sets, counts)] if total <= SLICE else _pieces(frame, sets, counts)
    for outer, outer_sets, outer_counts in pieces:
        inner = outer.bind(binder, outer_sets.flatten(outer.size), outer_counts)
        yield from slices(grounder, loop, _filtered(grounder, inner, filters), depth + 1)


def _pieces(frame: Frame, sets: Sets, counts: Array) -> Iterator[tuple[Frame, Sets, Array]]:
    cuts = np.flatnonzero(np.diff(ragged.starts(counts) // SLICE)) + 1
    for start, end in pairwise([0, *cuts, frame.size]):
        rows = np.arange(start, end)
        yield frame.take(rows), sets.take(rows), counts[rows]


def _filtered(grounder: Grounder, frame: Frame, filters: Sequence[Expr]) -> Frame:
    for condition in filters:
        holds = grounder.formula(condition, frame).values(grounder.no_variables)
        frame = frame.take(holds.nonzero()[0])
    return frame


def _narrowed(
    grounder: Grounder, binder: Binder, filters: Sequence[Expr], frame: Frame
) -> tuple[Sets, list[Expr]]:
    """Turns filters such as `j < i` into the ends of j's range; gives the set and the others."""
    sets = ground_set(grounder, binder.set, frame)
    rest: list[Expr] = []
    for condition in filters:
        if not rest and isinstance(sets, Listed) and sets.is_shared and condition.uses == {binder}:
            sets = _subset(grounder, binder, sets, condition, frame)
            continue
        limit = as_limit(condition, binder) if isinstance(sets, Ranges) else None
        end = grounder.constant(limit[1], frame) if limit else None
        if limit is None or end is None or end.dtype != np.int64:
            rest.append(condition)
            continue
        first, stop = sets.first, sets.first + sets.count
        if limit[0] in (">", ">=", "=="):
            first = np.maximum(first, end + (limit[0] == ">"))
        if limit[0] in ("<", "<=", "=="):
            stop = np.minimum(stop, end + (limit[0] != "<"))
        sets = Ranges(np.asarray(first), np.asarray(np.maximum(stop - first, 0)))
    return sets, rest


def _subset(
    grounder: Grounder, binder: Binder, sets: Listed, condition: Expr, frame: Frame
) -> Listed:
    """A condition on the member alone is tested once, not for every outer row."""
    once = frame.take(np.arange(min(frame.size, 1)))
    members = sets.flatten(once.size)
    kept = _filtered(
        grounder, once.bind(binder, members, np.full(once.size, len(members))), [condition]
    )
    return Listed.shared(kept.column(binder))
