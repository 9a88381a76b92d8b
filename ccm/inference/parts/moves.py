"""Changes of one variable, judged by only the rows that read it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.inference.parts.copies import copied, judged
from ccm.inference.parts.part import Part


class Moves:
    """A move for each option of each of `variables`, in each of so many states."""

    def __init__(self, part: Part, variables: Array, copies: int) -> None:
        self.part, self.variables, self.copies = part, variables, copies
        self.sizes = part.sizes[variables]
        self.first = ragged.starts(self.sizes)
        self.variable, self.option = variables.repeat(self.sizes), ragged.spans(0, self.sizes)
        self.unary = part.unary[part.first[self.variable] + self.option]
        self._first_of = np.full(len(part.ids), -1)
        self._first_of[variables] = self.first
        self._shaped = [
            (outline, moves)
            for outline in part.outlines
            if len(moves := np.isin(self.variable, outline.nodes).nonzero()[0])
        ]
        found = (self._rows(block, *scope) for block, scope in zip(part.blocks, part.scopes))
        self._blocks = [(block, moves) for block, moves in found if block.size]

    def _rows(self, block: Block, rows: Array, ids: Array) -> tuple[Block, Array]:
        part, is_moved = self.part, self._first_of[ids] >= 0
        sizes = part.sizes[ids[is_moved]]
        cells = float(sizes.sum()) * self.copies * block.node.widest / block.size
        part.domains.limits.require("max_cells", cells, "the table of moves", block.origin.span)
        moves = np.tile(ragged.spans(self._first_of[ids[is_moved]], sizes), self.copies)
        copy = np.arange(self.copies).repeat(sizes.sum())
        moved = self.variable[moves]
        slots = self.copies * len(part.ids) + part.first[moved] + self.option[moves]

        def link(ids: Array, row: Array) -> Array:
            return np.where(ids == moved[row], slots[row], ids + copy[row] * len(part.ids))

        rows = np.tile(rows[is_moved].repeat(sizes), self.copies)
        return copied(block, rows, link), moves + copy * len(self.variable)

    def judge(self, states: Array) -> tuple[Array, Array]:
        """Terms and faults, as `Part.judge` has them, up to a constant for each variable."""
        size = self.copies * len(self.variable)
        terms, faults = np.zeros((2, size))
        reader = self.part.reader(states)
        for block, moves in self._blocks:
            worth, broken = judged(block, reader)
            rows = broken.nonzero()[0]
            faults += ragged.total(moves[rows], broken[rows], size)
            if worth is not None:
                terms += ragged.total(moves, worth, size)
        faults = faults.reshape(self.copies, -1)
        for outline, moves in self._shaped:
            after = states[:, None].repeat(len(moves), axis=1)
            after[:, np.arange(len(moves)), self.variable[moves]] = self.option[moves]
            counts = outline.faults(after.reshape(-1, states.shape[1]))
            faults[:, moves] += counts.reshape(self.copies, -1)
        return terms.reshape(self.copies, -1), faults

    @cached_property
    def _all_sizes(self) -> Array:
        return np.tile(self.sizes, self.copies)

    def take_best(self, states: Array, merits: Array) -> None:
        """Give each variable its option of the most merit."""
        best = ragged.argmax(merits.ravel(), self._all_sizes)
        states[:, self.variables] = best.reshape(self.copies, -1)


def independent_moves(part: Part, copies: int) -> list[Moves]:
    """All moves, in groups whose variables share no factor, and so can move together."""
    ties, variables, count = [], [], 0
    for block, (rows, ids) in zip(part.blocks, part.scopes):
        ties.append(rows + count)
        variables.append(ids)
        count += block.size
    for outline in part.outlines:
        ties.append(np.full(len(outline.nodes), count))
        variables.append(outline.nodes)
        count += 1
    tie, variable = (np.concatenate([np.empty(0, np.intp), *each]) for each in (ties, variables))
    ends = np.bincount(variable, minlength=len(part.ids)).cumsum()
    ties_of = np.split(tie[variable.argsort(kind="stable")], ends[:-1])
    groups, waiting = [], part.free.tolist()
    while waiting:
        is_taken, group, left = np.zeros(count, bool), [], []
        for each in waiting:
            if is_taken[ties_of[each]].any():
                left.append(each)
            else:
                is_taken[ties_of[each]] = True
                group.append(each)
        groups.append(Moves(part, np.array(group), copies))
        waiting = left
    return groups


def sweep_cells(part: Part) -> float:
    """A measure of the work of judging all moves of one state."""
    cells = float(part.sizes.sum())
    for block, (_, ids) in zip(part.blocks, part.scopes):
        cells += part.sizes[ids].sum() * block.node.widest / block.size
    return cells + sum(4 * len(each.meanings) * len(each.nodes) for each in part.outlines)


def score_scale(part: Part) -> float:
    """About how much one variable's options differ in worth."""
    regrets = part.unary[part.first + part.best_state].repeat(part.sizes) - part.unary
    regrets = regrets[(regrets > 0) & (regrets < 1e9)]
    return float(np.median(regrets)) if len(regrets) else 1.0
