"""Partial assignments of a part's free variables in order, each with the most that it can reach.

Rows over two neighbours in that order are looked ahead exactly, as in Viterbi's algorithm. A row
with an aggregate counts as the best that interval arithmetic still allows it, and any other as its
ceiling, until its last variable is known.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.nodes import Reduce
from ccm.inference.parts.copies import Slots, copied, tiled, worth
from ccm.inference.parts.intervals import Partial
from ccm.inference.parts.part import Part
from ccm.inference.parts.split import grouped

_MOST_PAIR_CELLS = 4_000_000
_CELLS_AT_ONCE = 500_000
"""Between two looks at the clock."""


class Prefixes(NamedTuple):
    """Partial states, and the most that each can reach."""

    states: Array
    bounds: Array

    def take(self, rows: Array) -> Prefixes:
        """Those at these indices, or under this mask."""
        return Prefixes(self.states[rows], self.bounds[rows])

    def divided(self, count: int) -> tuple[Prefixes, Prefixes]:
        """The best so many, and the others."""
        order = (-self.bounds).argsort(kind="stable")
        return self.take(order[:count]), self.take(order[count:])

    @property
    def top(self) -> float:
        """The greatest bound, or -inf if there is none."""
        return float(self.bounds.max(initial=-math.inf))


class _Check(NamedTuple):
    """Rows of a block. Gradual ones are judged at each of their variables, others at the last."""

    block: Block
    rows: Array
    ceilings: Array
    """Of all the block's rows."""
    is_gradual: bool
    is_first: Array
    """Whether no other variable of the row is known yet."""


class SearchTree:
    """At depth d the first d free variables are known."""

    def __init__(self, part: Part) -> None:
        self.part, self.height = part, len(part.free)
        self.depth_of = np.full(len(part.ids), -1)
        self.depth_of[part.free] = np.arange(self.height)
        self.sizes = part.sizes[part.free]
        self.before = np.append(1, self.sizes[:-1])
        cells = self.before * self.sizes
        part.domains.limits.require("max_cells", cells.sum(), "the search's table of neighbours")
        self.first_cell, pairs = ragged.starts(cells), np.zeros(cells.sum())
        self.checks: list[list[_Check]] = [[] for _ in part.free]
        """For each depth, the rows to judge when its variable becomes known."""
        self.extremes = [
            ragged.reduce(ufunc, part.values, part.sizes, 0).astype(float)
            for ufunc in (np.minimum, np.maximum)
        ]
        unseen = sum(self._add(number, pairs) for number in range(len(part.blocks)))
        self.regrets, ahead = self._look_ahead(pairs)
        self.root = Prefixes(np.zeros((1, len(part.ids)), np.intp), np.array([ahead + unseen]))

    def _add(self, number: int, pairs: Array) -> float:
        """Gives the most that the block's rows outside `pairs` can add."""
        part, block, (rows, ids) = self.part, self.part.blocks[number], self.part.scopes[number]
        counts, depths = np.bincount(rows, minlength=block.size), self.depth_of[ids]
        last = ragged.reduce(np.maximum, depths, counts, 0)
        first = ragged.reduce(np.minimum, depths, counts, 0)
        is_pair = (counts == 2) & (first == last - 1)
        cells = np.where(is_pair, self.before[last] * self.sizes[last], 0)
        if 0 < cells.sum() * block.node.widest / block.size <= _MOST_PAIR_CELLS:
            self._tabulate(block, cells, last, pairs)
        else:
            is_pair[:] = False
        source = part.sources[number]
        ceilings = np.zeros(block.size) if block.is_hard else source.ceiling(part.domains)
        is_gradual = any(isinstance(node, Reduce) for node in block.node.walk())
        is_checked = ~is_pair[rows] & (is_gradual | (depths == last[rows]))
        for depth, own in grouped(np.where(is_checked, depths, -1)):
            clock.check()
            is_first = first[rows[own]] == depth
            self.checks[depth].append(_Check(block, rows[own], ceilings, is_gradual, is_first))
        return float(ceilings[~is_pair].sum())

    def _tabulate(self, block: Block, cells: Array, last: Array, pairs: Array) -> None:
        part, rows, cell = self.part, ragged.owners(cells), ragged.spans(0, cells)
        depth = last[rows]
        earlier, later = np.divmod(cell, self.sizes[depth])

        def link(ids: Array, row: Array) -> Array:
            option = np.where(self.depth_of[ids] == depth[row], later[row], earlier[row])
            return part.first[ids] + option * (part.sizes[ids] > 1)

        reader = part.reader(np.empty((0, len(part.ids)), np.intp))
        np.add.at(pairs, self.first_cell[depth] + cell, worth(copied(block, rows, link), reader))

    def _look_ahead(self, pairs: Array) -> tuple[list[Array], float]:
        """What each option loses after each option of the variable before, and the best total."""
        part, regrets, ahead = self.part, [], np.zeros(1)
        for depth in reversed(range(self.height)):
            clock.check()
            size, first = self.sizes[depth], part.first[part.free[depth]]
            table = pairs[self.first_cell[depth] :][: self.before[depth] * size].reshape(-1, size)
            table = table + part.unary[first : first + size] + ahead
            ahead = table.max(axis=1)
            regrets.append(np.nan_to_num(ahead)[:, None] - table)
        return regrets[::-1], float(ahead[0] + part.unary[part.first[part.sizes == 1]].sum())

    def children(self, parents: Prefixes, depth: int) -> Prefixes:
        """Each way to extend these prefixes by one variable that may still be allowed."""
        part, variable = self.part, self.part.free[depth]
        previous = parents.states[:, part.free[depth - 1]] * (depth > 0)
        bounds = parents.bounds[:, None] - self.regrets[depth][previous]
        origin, options = (bounds > -math.inf).nonzero()
        states, bounds = parents.states[origin], bounds[origin, options]
        states[:, variable] = options
        widths = (c.block.node.widest * len(c.rows) / c.block.size for c in self.checks[depth])
        step = 1 + int(_CELLS_AT_ONCE / max(len(part.ids), *widths, 1))
        for first in range(0, len(states), step):
            bounds[first : first + step] += self._change(states[first : first + step], depth)
        return Prefixes(states, bounds).take(bounds > -math.inf)

    def _change(self, states: Array, depth: int) -> Array:
        """What each state's bound moves by, now that the variable at this depth is known."""
        part, change = self.part, np.zeros(len(states))
        reader = part.reader(states)
        for check in self.checks[depth]:
            clock.check()
            after = self._reach(check, reader, len(states), depth + 1)
            before = np.zeros(1)
            if not check.block.is_hard:
                before = check.ceilings[check.rows]
                if check.is_gradual:
                    earlier = self._reach(check, reader, len(states), depth)
                    before = np.nan_to_num(np.where(check.is_first, before, earlier))
            change += (after - before).sum(axis=1)
        for outline in part.outlines:
            if part.free[depth] in outline.nodes:
                change[outline.faults(states, self.depth_of <= depth) > 0] = -math.inf
        return change

    def _reach(self, check: _Check, reader: Slots, count: int, depth: int) -> Array:
        """For each of the reader's states, the most that each row can add."""
        copies = tiled(check.block, count, len(self.part.ids), check.rows)
        if not check.is_gradual:
            return worth(copies, reader).reshape(count, -1)
        columns = (np.tile(each, count) for each in (self.depth_of < depth, *self.extremes))
        *_, low, high = Partial(reader, *columns).reach(copies.node)
        if copies.is_hard:
            return np.where(high > 0, 0.0, -math.inf).reshape(count, -1)
        most = np.maximum(copies.weighted(low), copies.weighted(high))
        return np.minimum(most.reshape(count, -1), check.ceilings[check.rows])
