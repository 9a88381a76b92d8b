"""The ground variables of a chunk, numbered from 0, and assignments to them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.data.members import Pool
from ccm.data.ragged import Array
from ccm.data.values import Symbols
from ccm.ground.evaluate import intervals
from ccm.limits import Limits


@dataclass(frozen=True, eq=False)
class Domains:
    """Variable v takes one of `size[v]` options, which stand in the pool from `first[v]` on.

    `first`, `size`, `instance` and `is_outside` have the shape (variables,). The pool holds
    Booleans, integers and symbols alike as `int64`. An array's `outside` value is a variable too,
    with that one option, so that reading it needs no special case.
    """

    pool: Pool
    first: Array
    size: Array
    instance: Array
    is_outside: Array
    symbols: Symbols
    limits: Limits

    def __len__(self) -> int:
        return len(self.size)

    def options(self, ids: Array) -> Array:
        """The values of all options of these variables, one variable after another."""
        return self.pool.members[ragged.spans(self.first[ids], self.size[ids])]

    def option_of(self, ids: Array, values: Array) -> Array:
        """Which option of each variable has that value, or -1."""
        first = self.first[ids]
        found = self.pool.find(first, values)
        return np.where(found >= 0, found - first, -1)

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """Each variable's least and greatest value."""
        members, counts = self.pool.members, self.pool.counts
        lists = ragged.starts(counts).searchsorted(self.first, side="right") - 1
        least, greatest = intervals.hull((members, members), counts)
        return least[lists], greatest[lists]

    @cached_property
    def any_assignment(self) -> Assignment:
        return Assignment(self, np.zeros(len(self), np.intp))


class Assignment:
    """An option for every variable: `choice` has the shape (variables,)."""

    def __init__(self, domains: Domains, choice: Array) -> None:
        self.choice = choice
        self.symbols = domains.symbols
        self._values = domains.pool.members[domains.first + choice]
        self._cast: dict[np.dtype, Array] = {}

    def read(self, ids: Array, dtype: np.dtype) -> Array:
        if dtype not in self._cast:
            self._cast[dtype] = self._values.astype(dtype, copy=False)
        return self._cast[dtype].take(ids)
