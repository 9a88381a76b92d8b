"""Which members match which rows, found by sorting the members and bisecting.

Nothing here knows the language: members and rows are numbered, and their keys are arrays.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array

Equality = tuple[Array, Array]
"""A key of each member, and the value that it must have for each row."""


@dataclass(frozen=True, eq=False)
class Interval:
    """A key of each member, and the ends, both included, between which it must lie for each row."""

    key: Array
    low: Array | None
    high: Array | None


@dataclass(frozen=True, eq=False)
class Runs:
    """Row r has the members `order[first[r]:][:count[r]]`."""

    order: Array
    first: Array
    count: Array

    def take(self, rows: Array) -> Runs:
        return Runs(self.order, self.first[rows], self.count[rows])

    def only(self, is_wanted: Array) -> Runs:
        """The same, with nothing for the rows outside that mask."""
        return replace(self, count=self.count * is_wanted)

    def pairs(self) -> tuple[Array, Array]:
        """The row and the member of each match."""
        return ragged.owners(self.count), self.order[ragged.spans(self.first, self.count)]


def matching(
    members: Array, equalities: Sequence[Equality], intervals: Sequence[Interval] = ()
) -> Runs:
    """Runs that hold all `members` that fit a row. There must be an equality.

    Equalities and one interval are met exactly. Members are sorted by that interval's key, and any
    other cuts off as much of both ends as it can. For spans sorted by their start, `end >= t`
    drops all those before the first that reaches t.
    """
    groups, wanted = _groups([(key[members], value) for key, value in equalities])
    ranked = [_ranked(groups, wanted, replace(i, key=i.key[members])) for i in intervals]
    options = []
    for primary, _, _ in (ranked := ranked or [(groups, wanted, wanted + 1)]):
        order = primary.argsort(kind="stable")
        first, stop = np.zeros_like(wanted), np.full_like(wanted, len(order))
        for key, low, high in ranked:
            ordered = key[order]
            first = np.maximum(first, np.maximum.accumulate(ordered).searchsorted(low))
            stop = np.minimum(stop, np.minimum.accumulate(ordered[::-1])[::-1].searchsorted(high))
        options.append(Runs(members[order], first, np.maximum(stop - first, 0)))
    return min(options, key=lambda runs: runs.count.sum())


def _groups(equalities: Sequence[Equality]) -> tuple[Array, Array]:
    """Numbers the combinations of keys. Gives each member's number, and each row's or -1."""
    groups, wanted = _numbered(*equalities[0])
    for key, value in equalities[1:]:
        ranks, found = _numbered(key, value)
        combined = np.where((wanted < 0) | (found < 0), -1, wanted * len(ranks) + found)
        groups, wanted = _numbered(groups * len(ranks) + ranks, combined)
    return groups, wanted


def _numbered(key: Array, value: Array) -> tuple[Array, Array]:
    distinct, ranks = np.unique(key, return_inverse=True)
    return ranks, ragged.find(distinct, value)


def _ranked(groups: Array, wanted: Array, interval: Interval) -> tuple[Array, Array, Array]:
    """The key and its ends as integers that sort by group first. The upper end is excluded."""
    distinct, ranks = np.unique(interval.key, return_inverse=True)
    size = len(distinct)
    low = 0 if interval.low is None else distinct.searchsorted(interval.low)
    high = size if interval.high is None else distinct.searchsorted(interval.high, "right")
    return groups * size + ranks, wanted * size + low, wanted * size + high


def union(runs: Sequence[Runs], members: int) -> tuple[Array, Array]:
    """The row and the member of each match, once, ordered by row and then by member."""
    rows, found = (np.concatenate(each) for each in zip(*(run.pairs() for run in runs)))
    keys = rows * members + found
    if (keys[1:] > keys[:-1]).all():
        return rows, found
    keys.sort()
    return np.divmod(keys[np.append(True, keys[1:] != keys[:-1])], members)
