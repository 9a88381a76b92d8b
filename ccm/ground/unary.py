"""Unary scores: the terms that read one variable each, summed for each of its options."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Read
from ccm.ground.variables import VariableArray


@dataclass(frozen=True, eq=False)
class UnaryScores:
    """Option o of the variable v scores `values[first[v] + o]`.

    `counts` and `first` have the shape (variables,). `counts[v]` is the variable's number of
    options, or 0 if it has no unary score and so no place in `values`.
    """

    values: Array
    counts: Array
    first: Array
    arrays: Sequence[VariableArray]

    @cached_property
    def best_choice(self) -> Array:
        """Each variable's first best option, of shape (variables,)."""
        choice = np.zeros(len(self.counts), np.intp)
        # One array at a time, since its variables mostly have the same number of options.
        for array in self.arrays:
            ids = array.ids[self.counts[array.ids] > 0]
            if len(ids):
                end = self.first[ids[-1]] + self.counts[ids[-1]]
                choice[ids] = ragged.argmax(self.values[self.first[ids[0]] : end], self.counts[ids])
        return choice

    @cached_property
    def best(self) -> Array:
        """Each variable's highest score, of shape (variables,)."""
        return self.at(self.best_choice)

    def at(self, choice: Array) -> Array:
        """The score of each variable's chosen option, of shape (variables,)."""
        if not len(self.values):
            return np.zeros(len(choice))
        return np.where(self.counts > 0, self.values.take(self.first + choice, mode="clip"), 0.0)

    def of(self, ids: Array, domains: Domains) -> Array:
        """The score of every option of these variables, one variable after another."""
        sizes, scored = domains.size[ids], self.counts[ids] > 0
        if scored.all():
            return self.values[ragged.spans(self.first[ids], sizes)]
        unary = np.zeros(sizes.sum())
        unary[scored.repeat(sizes)] = self.of(ids[scored], domains)
        return unary


def fold(
    blocks: Iterable[Block], arrays: Sequence[VariableArray], domains: Domains
) -> tuple[UnaryScores, list[Block]]:
    """The unary scores, and the remaining terms. A `given` value scores its rivals -inf."""
    ranges = [array for array in arrays if array.is_range]
    unary: list[tuple[Array, Array]] = []
    rest: list[Block] = []
    for block in blocks:
        if block.is_hard and block.origin.kind != "given":
            continue
        read = scopes.sole_read(block.node)
        # Arithmetic on an integer stays a term, so that a wide range needs no table.
        if read and (block.origin.kind in ("score", "meso") or not _reads_any(read, ranges)):
            if read.reaches_outside:
                outside = domains.is_outside[read.ids]
                rest.append(block.where(outside))
                block, read = block.where(~outside), read.take((~outside).nonzero()[0])
            unary.append((read.ids, _table(block, read, domains)))
        elif not block.is_hard:
            rest.append(block)
    return _summed(unary, arrays, domains), [block for block in rest if block.size]


def _reads_any(read: Read, arrays: Sequence[VariableArray]) -> bool:
    return any(((read.ids >= a.first) & (read.ids < a.first + a.index.size)).any() for a in arrays)


def _table(block: Block, read: Read, domains: Domains) -> Array:
    """What each row adds for each option of the one variable that it reads, row after row."""
    if block.table and sum(isinstance(part, Read) for part in block.node.walk()) == 1:
        entries, offset, sizes = block.table.entries, block.table.offset, domains.size[read.ids]
        return entries if block.table.is_in_order else entries[ragged.spans(offset, sizes)]
    values, counts, _ = scopes.tabulate(block.node, [read], domains)
    if block.weight is None:
        return np.where(values, 0.0, -math.inf)
    return block.weighted(values, ragged.owners(counts))


def _summed(
    unary: list[tuple[Array, Array]], arrays: Sequence[VariableArray], domains: Domains
) -> UnaryScores:
    counts = np.zeros(len(domains), np.intp)
    for ids, _ in unary:
        counts[ids] = domains.size[ids]
    first = ragged.starts(counts)
    if len(unary) == 1 and _is_run(unary[0][0]):
        return UnaryScores(unary[0][1].astype(float, copy=False), counts, first, arrays)
    values = np.zeros(counts.sum())
    for ids, table in unary:
        if _is_run(ids):
            values[first[ids[0]] : first[ids[0]] + len(table)] += table
        else:
            np.add.at(values, ragged.spans(first[ids], counts[ids]), table)
    return UnaryScores(values, counts, first, arrays)


def _is_run(ids: Array) -> bool:
    """Whether the ids are consecutive."""
    return bool(len(ids)) and not np.count_nonzero(ids[1:] - ids[:-1] != 1)
