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
    title: str
    sets: Sets
    """One for each instance."""
    given: GivenSet | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    """Row-major slots for all combinations of members, whatever the index's `where` leaves out."""

    name: str
    dimensions: Sequence[Dimension]
    instances: int
    symbols: Symbols

    @cached_property
    def sizes(self) -> list[Array]:
        return [ragged.full(d.sets.count, self.instances) for d in self.dimensions]

    @cached_property
    def counts(self) -> Array:
        """The slots of each instance."""
        return self.count_to(len(self.dimensions))

    @cached_property
    def offsets(self) -> Array:
        return ragged.starts(self.counts)

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    def count_to(self, depth: int) -> Array:
        """How many parts each instance has at that depth."""
        return self._counts[depth]

    @cached_property
    def _counts(self) -> list[Array]:
        return list(accumulate(self.sizes, np.multiply, initial=np.ones(self.instances, np.intp)))

    @cached_property
    def lengths(self) -> list[list[int]]:
        """For each depth, the length of each part there."""
        return [size.repeat(counts).tolist() for size, counts in zip(self.sizes, self._counts)]

    def slots(self, instance: Array, indices: Sequence[Array]) -> Array:
        """The slot of each row's indices, or -1 where one is not in its set."""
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
        return place(self.name, self.locate(slot, depth)[1])
