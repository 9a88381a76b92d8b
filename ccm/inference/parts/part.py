"""A part: some variables, and the rules and terms that tie them together."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.domains import Domains
from ccm.inference.parts.copies import Slots, copied, free_scope, judged, tiled
from ccm.inference.parts.outlines import Outline

_CELLS_AT_ONCE = 300_000


@dataclass(eq=False)
class Part:
    """Its variables are numbered from 0, and keep only the options that are not forbidden.

    A state has an option for each. Fixed variables that its rules read are there with one option.
    """

    domains: Domains
    instance: int
    ids: Array
    sizes: Array
    options: Array
    """The problem's number for each option, one variable after another; so too `unary`."""
    unary: Array
    sources: list[Block]
    """Its rules and terms, as the problem has them."""
    outlines: list[Outline] = field(default_factory=list)
    _tiles: dict[Block, tuple[int, Block]] = field(default_factory=dict)

    @cached_property
    def first(self) -> Array:
        """Where each variable starts in `options` and `unary`."""
        return ragged.starts(self.sizes)

    @cached_property
    def free(self) -> Array:
        """The variables with more than one option."""
        return (self.sizes > 1).nonzero()[0]

    @cached_property
    def values(self) -> Array:
        """Of each option."""
        domains = self.domains
        return domains.pool.members[domains.first[self.ids].repeat(self.sizes) + self.options]

    @cached_property
    def blocks(self) -> list[Block]:
        """The `sources`, over the part's numbers."""
        return [self.local(block) for block in self.sources]

    @cached_property
    def scopes(self) -> list[tuple[Array, Array]]:
        """For each block, the pairs of a row and a free variable that it reads."""
        return [free_scope(block, self.sizes > 1) for block in self.blocks]

    @cached_property
    def best_state(self) -> Array:
        """The best by the unary scores alone."""
        return ragged.argmax(self.unary, self.sizes)

    @cached_property
    def ceiling(self) -> float:
        """No state is worth more."""
        terms = sum(b.ceiling(self.domains).sum() for b in self.sources if not b.is_hard)
        return float(self.unary[self.first + self.best_state].sum() + terms)

    @property
    def count(self) -> int:
        """Of its states."""
        return math.prod(self.sizes.tolist())

    @cached_property
    def cells(self) -> int:
        """A measure of the work of judging one state."""
        global_constraints = sum(len(outline.nodes) for outline in self.outlines)
        return (
            len(self.ids)
            + 4 * global_constraints
            + sum(block.node.widest for block in self.sources)
        )

    def local(self, block: Block) -> Block:
        """A block of the problem, over the part's numbers."""
        return copied(block, np.arange(block.size), lambda ids, _: self.ids.searchsorted(ids))

    def choice(self, state: Array) -> Array:
        """The problem's options for `ids`."""
        return self.options[self.first + state]

    def states_of(self, choices: Array) -> Array:
        """The inverse of `choice`. A forbidden option becomes an allowed one beside it."""
        shift = ragged.starts(self.domains.size[self.ids])
        found = (shift.repeat(self.sizes) + self.options).searchsorted(shift + choices)
        return np.clip(found - self.first, 0, self.sizes - 1)

    def reader(self, states: Array) -> Slots:
        """The values of one state after another, and then those of all options."""
        values = np.concatenate([self.values[self.first + states].ravel(), self.values])
        return Slots(values, self.domains.symbols)

    def tile(self, block: Block, copies: int) -> Block:
        """A local block, for a reader of that many states."""
        if self._tiles.get(block, (0,))[0] != copies:
            self._tiles[block] = copies, tiled(block, copies, len(self.ids))
        return self._tiles[block][1]

    def unary_total(self, states: Array) -> Array:
        """For each state, the sum of its options' unary scores."""
        return self.unary[self.first + states].sum(axis=-1)

    def judge(self, states: Array) -> tuple[Array, Array]:
        """For each state, the sum of its finite terms beside the unary scores, and its faults."""
        terms, faults = np.zeros((2, len(states)))
        reader = self.reader(states)
        for block in self.blocks:
            worth, broken = judged(self.tile(block, len(states)), reader)
            faults += broken.reshape(len(states), -1).sum(axis=1)
            if worth is not None:
                terms += worth.reshape(len(states), -1).sum(axis=1)
        for outline in self.outlines:
            faults += outline.faults(states)
        return terms, faults

    def objective(self, states: Array) -> Array:
        """-inf for a state that is not allowed."""
        terms, faults = self.judge(states)
        return np.where(faults > 0, -math.inf, terms + self.unary_total(states))

    def every_state(self) -> Iterator[Array]:
        """In batches."""
        count, batch = self.count, max(1, _CELLS_AT_ONCE // self.cells)
        for start in range(0, count, batch):
            rest = np.arange(start, min(start + batch, count))
            states = np.zeros((len(rest), len(self.ids)), np.intp)
            for variable in self.free[::-1]:
                rest, states[:, variable] = np.divmod(rest, self.sizes[variable])
            yield states
