"""Where each entry of an array stands when a chunk's instances are laid end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.members import Sets
from ccm.data.ragged import Array
from ccm.data.sets import GivenSet
from ccm.data.values import Symbols
from ccm.errors import place


@dataclass(frozen=True, eq=False)
class Dimension:
    """One axis of an array. `title` names its set in messages."""

    title: str
    sets: Sets
    """The set in each instance."""
    given: GivenSet | None = None
    """How the data gave the set, if it came from there."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Row-major slots for all combinations of members, even those that a `where` leaves out.

    The entry of instance n at the positions (p, q) has the slot `offsets[n] + p × sizes[1][n] + q`.
    A part at depth d is what d indices select: a whole table at depth 0, and a row of it at depth
    1.
    """

    name: str
    dimensions: Sequence[Dimension]
    instances: int
    symbols: Symbols

    @cached_property
    def sizes(self) -> list[Array]:
        """For each dimension, its size in each instance, of shape (instances,)."""
        return [ragged.full(d.sets.count, self.instances) for d in self.dimensions]

    @cached_property
    def counts(self) -> Array:
        """The number of slots in each instance, of shape (instances,)."""
        return self.count_to(len(self.dimensions))

    @cached_property
    def offsets(self) -> Array:
        """The first slot of each instance, of shape (instances,)."""
        return ragged.starts(self.counts)

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    def count_to(self, depth: int) -> Array:
        """The number of parts at that depth in each instance, of shape (instances,)."""
        return self._counts[depth]

    @cached_property
    def _counts(self) -> list[Array]:
        return list(accumulate(self.sizes, np.multiply, initial=np.ones(self.instances, np.intp)))

    @cached_property
    def lengths(self) -> list[list[int]]:
        """For each depth, the length of each part there."""
        return [size.repeat(counts).tolist() for size, counts in zip(self.sizes, self._counts)]

    def slots(self, instance: Array, indices: Sequence[Array]) -> Array:
        """The slot of each row's indices, or -1 where one is not in its set.

        `instance` and the result have the shape (rows,), and each index has (rows,) or ().
        """
        slot, missing = None, None
        for dimension, index in zip(self.dimensions, indices):
            sets = dimension.sets.take(instance)
            position = sets.position(index, self.symbols)
            slot = position if slot is None else slot * sets.count + position
            if ragged.any_negative(position):
                missing = position < 0 if missing is None else missing | (position < 0)
        if slot is None:
            return instance
        slot = ragged.full(slot, len(instance))
        if self.instances > 1:
            slot = slot + self.offsets[instance]
        return slot if missing is None else np.where(missing, -1, slot)

    def locate(self, slot: int, depth: int | None = None) -> tuple[int, list[Any]]:
        """The instance and the indices of a slot, or of a part at that depth."""
        depth = len(self.dimensions) if depth is None else depth
        counts = self.count_to(depth)
        instance = int(counts.cumsum().searchsorted(slot, side="right"))
        shape = [size[instance] for size in self.sizes[:depth]]
        positions = np.unravel_index(slot - counts[:instance].sum(), shape) if shape else ()
        members = (d.sets.members(instance, self.symbols) for d in self.dimensions)
        return instance, [each[position] for each, position in zip(members, positions)]

    def place(self, slot: int, depth: int | None = None) -> str:
        """A slot or a part as the model would write it, such as `emit[3, B]`."""
        return place(self.name, self.locate(slot, depth)[1])
