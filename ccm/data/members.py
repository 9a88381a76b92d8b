"""One ordered set for each row, as a range of integers or as a list.

`first` and `count` have the shape (rows,), or () where all rows share one set.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array, pick
from ccm.data.values import CODE, Kind, Symbols


@dataclass(frozen=True, eq=False)
class Ranges:
    """The integers `first, first + 1, …`."""

    first: Array
    count: Array

    @property
    def is_shared(self) -> bool:
        return not (self.first.ndim or self.count.ndim)

    def take(self, rows: Array) -> Ranges:
        if self.is_shared:
            return self
        return Ranges(pick(self.first, rows), pick(self.count, rows))

    def flatten(self, size: int) -> Array:
        """The members of all `size` rows, one row after another."""
        return ragged.spans(self.first, ragged.full(self.count, size))

    def members(self, row: int, symbols: Symbols) -> list[Any]:
        first, count = symbols.item(self.first, row), symbols.item(self.count, row)
        return list(range(first, first + count))

    def member(self, row: int, position: int, symbols: Symbols) -> Any:
        return symbols.item(self.first, row) + int(position)

    def position(self, values: Array, symbols: Symbols) -> Array:
        """Where each row's value stands in its set, or -1."""
        offset = _as_numbers(values, symbols)
        if offset.dtype != np.int64 or self.first.ndim or self.first:
            offset = np.asarray(offset - self.first)
        if offset.dtype.kind == "f":
            inside = (offset >= 0) & (offset < self.count) & (offset == np.floor(offset))
            return np.where(inside, offset, -1).astype(np.int64)
        # As an unsigned number a negative offset is huge, so one comparison checks both ends.
        outside = offset.view(np.uint64) >= self.count.view(np.uint64)
        return np.where(outside, -1, offset) if np.count_nonzero(outside) else offset


@dataclass(frozen=True, eq=False)
class Pool:
    """Lists of members, end to end: list k has the next `counts[k]` of `members`."""

    members: Array
    counts: Array

    def find(self, start: Array, values: Array) -> Array:
        """The position of `values[k]` in `members`, within the list at `start[k]`; or -1."""
        if values.dtype == CODE == self.members.dtype and len(self.counts) == 1:
            return self._table.take(values, mode="clip")
        distinct, keys, order = self._index
        if not len(distinct):
            return np.full(np.broadcast_shapes(start.shape, values.shape), -1)
        rank = np.minimum(distinct.searchsorted(values), len(distinct) - 1)
        found = distinct[rank] == values
        if len(self.counts) > 1:
            key = start * len(distinct) + rank
            rank = np.minimum(keys.searchsorted(key), len(keys) - 1)
            found = found & (keys[rank] == key)
        return np.where(found, order[rank], -1)

    @cached_property
    def _table(self) -> Array:
        """The position of each symbol code, or -1. The last entry stands for all higher codes."""
        table = np.full(self.members.max(initial=0) + 2, -1)
        table[self.members] = np.arange(len(self.members))
        return table

    @cached_property
    def _index(self) -> tuple[Array, Array, Array]:
        """The distinct members, the sorted keys of all (list, member) pairs, and their order."""
        distinct, ranks = np.unique(self.members, return_inverse=True)
        keys = ragged.starts(self.counts).repeat(self.counts) * len(distinct) + ranks
        order = keys.argsort()
        return distinct, keys[order], order


@dataclass(frozen=True, eq=False)
class Listed:
    """Row r's set is `pool.members[first[r]:][:count[r]]`. Rows may share a list."""

    pool: Pool
    first: Array
    count: Array

    @staticmethod
    def of(members: Array, counts: Array) -> Listed:
        return Listed(Pool(members, counts), ragged.starts(counts), counts)

    @staticmethod
    def shared(members: Array) -> Listed:
        count = np.array(len(members))
        return Listed(Pool(members, count.reshape(1)), np.array(0), count)

    @staticmethod
    def distinct(members: Array, rows: Array, size: int) -> Listed:
        """`members[k]` joins the set of row `rows[k]`. Order is kept, and repeats are dropped."""
        kept = np.sort(ragged.group(rows, members)[0])
        kept = kept[rows[kept].argsort(kind="stable")]
        if size == 1:
            return Listed.shared(members[kept])
        return Listed.of(members[kept], np.bincount(rows[kept], minlength=size))

    @property
    def is_shared(self) -> bool:
        return not self.first.ndim

    def take(self, rows: Array) -> Listed:
        if self.is_shared:
            return self
        return Listed(self.pool, pick(self.first, rows), pick(self.count, rows))

    def flatten(self, size: int) -> Array:
        if self.is_shared:
            members = self.pool.members[self.first : self.first + self.count]
            return members[None].repeat(size, axis=0).reshape(-1)
        return self.pool.members[ragged.spans(self.first, self.count)]

    def members(self, row: int, symbols: Symbols) -> list[Any]:
        first, count = symbols.item(self.first, row), symbols.item(self.count, row)
        return symbols.unpack(self.pool.members[first : first + count])

    def member(self, row: int, position: int, symbols: Symbols) -> Any:
        return symbols.item(self.pool.members, symbols.item(self.first, row) + position)

    def position(self, values: Array, symbols: Symbols) -> Array:
        if self.pool.members.dtype == CODE:
            values = symbols.widen(values, Kind.SYMBOL)
        else:
            values = _as_numbers(values, symbols)
        found = self.pool.find(self.first, values)
        if len(self.pool.counts) == 1 and self.is_shared:
            return found
        # An empty list has the same `first` as the next, whose members `find` would report.
        return np.where((found >= 0) & (self.count > 0), found - self.first, -1)


Sets = Ranges | Listed


def _as_numbers(values: Array, symbols: Symbols) -> Array:
    """Symbols that are no numbers become -inf, which no range holds."""
    if values.dtype != CODE:
        return values
    return symbols.map(lambda value: value if isinstance(value, int | float) else -math.inf, values)
