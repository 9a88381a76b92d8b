"""Splitting a chunk into parts.

Rows that read one free variable become unary scores, and rows that read none become a constant. A
variable with one allowed option is not free, so `given` values cut a problem apart.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ccm import clock
from ccm.constraints import GlobalConstraint
from ccm.data import graphs, ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.problem import Problem
from ccm.inference.parts.copies import Slots, copied, free_scope, worth
from ccm.inference.parts.outlines import Outline
from ccm.inference.parts.part import Part


class Split:
    """For the instances in a mask. `unary` has every option of every variable, from `first` on."""

    def __init__(self, problem: Problem, wanted: Array) -> None:
        self.problem, self.domains, self.wanted = problem.only(wanted), problem.domains, wanted
        domains = self.domains
        domains.limits.require("max_cells", domains.size.sum(dtype=float), "the number of values")
        self.first = ragged.starts(domains.size)
        self.unary = problem.unary.of(np.arange(len(domains)), domains).copy()
        self.constant = np.zeros(problem.instances)
        self.links = list(self._materialised())
        """The rows that read several free variables."""
        self.is_free = self._has_choice()
        while True:
            self.links = [rest for block in self.links if (rest := self._fold(block)).size]
            if (self._has_choice() == self.is_free).all():
                break
            self.is_free = self._has_choice()
        self.choice = ragged.argmax(self.unary, domains.size)
        """Each variable's best option."""
        self._check_fixed()

    def _materialised(self) -> Iterator[Block]:
        cells = 0
        for block in self.problem.coupling():
            cells += block.node.widest
            self.domains.limits.require("max_cells", cells, "the rules to hold", block.origin.span)
            yield block

    def _has_choice(self) -> Array:
        allowed = (self.unary > -math.inf).astype(np.intp)
        return ragged.reduce(np.add, allowed, self.domains.size, 0) > 1

    def _fold(self, block: Block) -> Block:
        clock.check()
        rows, places, copy, rest = self.narrow_rows(block)
        if copy.size:
            added = worth(copy, self.reader())
            np.add.at(self.unary, places[places >= 0], added[places >= 0])
            np.add.at(self.constant, block.instance[rows[places < 0]], added[places < 0])
        return block.where(rest)

    def narrow_rows(self, block: Block) -> tuple[Array, Array, Block, Array]:
        """A copy, for `reader`, of each row for each option of its only free variable.

        Gives each copy's row, its option's place in `unary` (-1 if the row has no free variable),
        the copies, and a mask of the other rows.
        """
        domains = self.domains
        rows, ids = free_scope(block, self.is_free)
        is_wide = np.bincount(rows, minlength=block.size) > 1
        sole, counts = np.full(block.size, -1), np.ones(block.size, np.intp)
        sole[rows], counts[rows] = ids, domains.size[ids]
        counts[is_wide] = 0
        rows, options = ragged.owners(counts), ragged.spans(0, counts)
        sole = sole[rows]

        def link(ids: Array, row: Array) -> Array:
            return np.where(ids == sole[row], len(domains) + domains.first[ids] + options[row], ids)

        places = np.where(sole < 0, -1, np.append(self.first, 0)[sole] + options)
        return rows, places, copied(block, rows, link), is_wide

    def reader(self) -> Slots:
        """Each variable's best value, and then the pool."""
        domains, members = self.domains, self.domains.pool.members
        best = members[domains.first + ragged.argmax(self.unary, domains.size)]
        return Slots(np.concatenate([best, members]), domains.symbols)

    def _check_fixed(self) -> None:
        self.constant[self.domains.instance[self.best == -math.inf]] = -math.inf
        assignment = Assignment(self.domains, self.choice)
        for constraint in self.problem.global_constraints:
            is_fixed = self.wanted.copy()
            is_fixed[constraint.instance[self.is_free[constraint.ids]]] = False
            if is_fixed.any():
                self.constant[is_fixed & constraint.broken(assignment)] = -math.inf

    @property
    def best(self) -> Array:
        """Each variable's best unary score."""
        return self.unary[self.first + self.choice]

    def components(self, watched: Sequence[Block] = ()) -> Array:
        """For each variable that is tied to others, the least of them; -1 for the rest."""
        groups = [free_scope(block, self.is_free) for block in (*self.links, *watched)]
        for constraint in self.problem.global_constraints:
            is_free = self.is_free[constraint.ids]
            groups.append((constraint.instance[is_free], constraint.ids[is_free]))
        ids = np.concatenate([np.empty(0, np.intp), *(ids for _, ids in groups)])
        leaders = [own[rows.searchsorted(rows)] for rows, own in groups]
        labels = graphs.components(ids, np.concatenate([ids[:0], *leaders]), len(self.domains))
        is_tied = np.zeros(len(labels), bool)
        is_tied[ids] = True
        return np.where(is_tied, labels, -1)

    def rows_by_label(self, block: Block, labels: Array) -> Iterator[tuple[int, Array]]:
        """The rows of a block that belong to each component."""
        rows, ids = free_scope(block, self.is_free)
        label_of = np.full(block.size, -1)
        label_of[rows] = labels[ids]
        return grouped(label_of)

    def parts(self, labels: Array, watched: Sequence[Block] = ()) -> Iterator[tuple[int, Part]]:
        """Each label with its part, except in instances that are plainly infeasible."""
        rows_of: dict[int, list[tuple[Block, Array]]] = defaultdict(list)
        for block in (*self.links, *watched):
            for label, rows in self.rows_by_label(block, labels):
                rows_of[label].append((block, rows))
        globals_of: dict[int, list[tuple[GlobalConstraint, Array]]] = defaultdict(list)
        for constraint in self.problem.global_constraints:
            own = np.where(self.is_free[constraint.ids], labels[constraint.ids], -1)
            label_of = ragged.reduce(np.maximum, own, constraint.lengths, -1)
            for label, positions in grouped(label_of[constraint.instance]):
                globals_of[label].append((constraint, positions))
        for label, ids in grouped(labels):
            if self.constant[self.domains.instance[ids[0]]] > -math.inf:
                taken = [(block in watched, block.take(rows)) for block, rows in rows_of[label]]
                yield label, self._part(ids, taken, globals_of[label])

    def _part(
        self,
        own: Array,
        blocks: list[tuple[bool, Block]],
        global_constraints: list[tuple[GlobalConstraint, Array]],
    ) -> Part:
        """The gains of the fixed variables that it reads are not the part's."""
        domains = self.domains
        read = [scopes.scope(block.node)[1] for _, block in blocks]
        ids = np.unique(
            np.concatenate([own, *read, *(s.ids[places] for s, places in global_constraints)])
        )
        sizes = domains.size[ids]
        unary, owners = self.unary[ragged.spans(self.first[ids], sizes)], ragged.owners(sizes)
        kept = unary > -math.inf
        part = Part(
            domains,
            int(domains.instance[own[0]]),
            ids,
            np.bincount(owners[kept]),
            ragged.spans(0, sizes)[kept],
            np.where(np.isin(ids, own)[owners], unary, 0.0)[kept],
            [block for is_watched, block in blocks if not is_watched],
        )
        for constraint, positions in global_constraints:
            nodes = ids.searchsorted(constraint.ids[positions])
            values = part.values[ragged.spans(part.first[nodes], part.sizes[nodes])]
            part.outlines.append(
                Outline.of(constraint, positions, nodes, part.sizes[nodes], values)
            )
        return part


def grouped(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each label from 0 up, with the places that have it."""
    order = labels.argsort(kind="stable")[np.count_nonzero(labels < 0) :]
    distinct, firsts = np.unique(labels[order], return_index=True)
    ends = pairwise([*firsts.tolist(), len(order)])
    return zip(distinct.tolist(), (order[start:end] for start, end in ends))
