"""Where each entry of an array stands when a chunk's instances are laid end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
class Cells:
    """The few combinations of a layout's leading dimensions that a `where` keeps."""

    among: Layout
    """All combinations of those dimensions."""
    kept: Array
    """Slots of `among`, rising."""
    most_places: float
    """A table that has more combinations is never written out in full."""

    @property
    def depth(self) -> int:
        return len(self.among.dimensions)

    @cached_property
    def counts(self) -> Array:
        """Their number in each instance."""
        return np.diff(self.kept.searchsorted(np.append(self.among.offsets, self.among.total)))

    @cached_property
    def fits(self) -> Array:
        """For each instance, whether its table may be written out in full."""
        return self.among.counts <= self.most_places


@dataclass(frozen=True, eq=False)
class Layout:
    """Row-major slots for all combinations of members, even those that a `where` leaves out.

    The entry of instance n at the positions (p, q) has the slot `offsets[n] + p × sizes[1][n] + q`.
    A part at depth d is what d indices select: a whole table at depth 0, and a row of it at depth
    1.

    A sparse layout has `cells`, and only they have slots. Its parts start at their depth.
    """

    name: str
    dimensions: Sequence[Dimension]
    instances: int
    symbols: Symbols
    cells: Cells | None = None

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
        depth = self.cells.depth if self.cells else 0
        first = self.cells.counts if self.cells else np.ones(self.instances, np.intp)
        return [first * 0] * depth + list(
            accumulate(self.sizes[depth:], np.multiply, initial=first)
        )

    @cached_property
    def lengths(self) -> list[list[int]]:
        """For each depth, the length of each part there."""
        return [size.repeat(counts).tolist() for size, counts in zip(self.sizes, self._counts)]

    @cached_property
    def full(self) -> Layout:
        """The layout that has a slot for every combination."""
        return replace(self, cells=None) if self.cells else self

    @cached_property
    def full_slots(self) -> Array:
        """Where each slot stands in `full`."""
        if not (cells := self.cells):
            return np.arange(self.total)
        instance = ragged.owners(cells.counts)
        sizes = (self.counts // np.maximum(cells.counts, 1))[instance]
        first = self.full.offsets[instance] + (cells.kept - cells.among.offsets[instance]) * sizes
        return ragged.spans(first, sizes)

    def positions(self, slots: Array) -> tuple[Array, list[Array]]:
        """The instance of each slot, and its position in each dimension."""
        slots = self.full_slots[slots] if self.cells else slots
        instance = self.full.counts.cumsum().searchsorted(slots, side="right")
        rest, positions = slots - self.full.offsets[instance], []
        for size in self.sizes[::-1]:
            rest, position = np.divmod(rest, size[instance])
            positions.append(position)
        return instance, positions[::-1]

    def slots(self, instance: Array, indices: Sequence[Array]) -> Array:
        """The slot of each row's indices, or -1 where one is not in its set.

        `instance` and the result have the shape (rows,), and each index has (rows,) or ().
        """
        if self.cells:
            return ragged.find(self.cells.kept, self.cells.among.slots(instance, indices))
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
        layout = self if depth is None else replace(self, dimensions=self.dimensions[:depth])
        [instance], positions = layout.positions(np.array([slot]))
        sets = (dimension.sets for dimension in self.dimensions)
        found = [each.member(instance, k[0], self.symbols) for each, k in zip(sets, positions)]
        return int(instance), found

    def place(self, slot: int, depth: int | None = None) -> str:
        """A slot or a part as the model would write it, such as `emit[3, B]`."""
        return place(self.name, self.locate(slot, depth)[1])
