"""Variables that hang on one node of a tree, as an arc's label does, are maximised out."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.nodes import Read
from ccm.ground.problem import Problem

_CELLS_AT_ONCE = 1_000_000
_MOST_CELLS = 100_000_000


class Leaves:
    """The terms that read one of the `nodes` and one other variable, its leaf.

    A leaf hangs on one node. Its terms with any other node are left out.
    """

    def __init__(self, problem: Problem, nodes: Array) -> None:
        self.problem, self.nodes = problem, nodes
        self.taken: dict[int, Array] = {}
        """The rows of each coupling block that are accounted for."""
        size, node_of = problem.domains.size, np.full(len(problem.domains), -1)
        pairs = list(_pair_terms(problem, nodes))
        for _, _, node, leaf in pairs:
            node_of[leaf.ids] = node.ids
        self.ids = (node_of >= 0).nonzero()[0]
        if (size[node_of[self.ids]] * size[self.ids]).sum() > _MOST_CELLS:
            self.ids, pairs = self.ids[:0], []
        self.node_of = node_of[self.ids]
        # One row for each leaf and option of its node; one cell for each option of the leaf.
        self.heights = size[self.node_of]
        self.cells = problem.unary.of(self.ids.repeat(self.heights), problem.domains)
        self.widths = size[self.ids].repeat(self.heights)
        for number, block, node, leaf in pairs:
            self.taken[number] = (node_of[leaf.ids] == node.ids).nonzero()[0]
            self._add(block, node, leaf, self.taken[number])

    def _add(self, block: Block, node: Read, leaf: Read, rows: Array) -> None:
        domains = self.problem.domains
        counts = self.heights * domains.size[self.ids]
        first = ragged.starts(counts)
        step = max(1, min(_CELLS_AT_ONCE, int(domains.limits.max_cells)) // int(counts.max()))
        for part in np.split(rows, range(step, len(rows), step)):
            values, sizes, _ = scopes.tabulate(block.node, [node, leaf], domains, part)
            cells = ragged.spans(first[self.ids.searchsorted(leaf.ids[part])], sizes)
            np.add.at(self.cells, cells, block.weighted(values, part.repeat(sizes)))

    def unary(self) -> Array:
        """For each option of each node: its own gain, and the most that its leaves then add."""
        domains = self.problem.domains
        unary = self.problem.unary.of(self.nodes, domains)
        first = np.zeros(len(domains), np.intp)
        first[self.nodes] = ragged.starts(domains.size[self.nodes])
        best = ragged.reduce(np.maximum, self.cells, self.widths, 0.0)
        np.add.at(unary, ragged.spans(first[self.node_of], self.heights), best)
        return unary

    def follow(self, choice: Array) -> Array:
        """Give each leaf its best option beside its node's. Returns each variable's gain."""
        rows = ragged.starts(self.heights) + choice[self.node_of]
        first, widths = ragged.starts(self.widths)[rows], self.widths[rows]
        if len(rows):
            choice[self.ids] = ragged.argmax(self.cells[ragged.spans(first, widths)], widths)
        unary = self.problem.unary.at(choice)
        unary[self.ids] = self.cells[first + choice[self.ids]]
        return unary


def _pair_terms(problem: Problem, nodes: Array) -> Iterator[tuple[int, Block, Read, Read]]:
    """Each block of terms over a node and another variable: its number, itself and those reads."""
    is_node = np.zeros(len(problem.domains), bool)
    is_node[nodes] = True
    for number, block in enumerate(problem.coupling()):
        if block.is_hard:
            return
        # Numbers that only arithmetic uses may have ranges too large to tabulate.
        if block.origin.kind not in ("score", "meso"):
            continue
        reads = scopes.plain_reads(block.node, most=2) or []
        if len(reads) == 2 and not any(read.reaches_outside for read in reads):
            for node, leaf in (reads, reads[::-1]):
                if is_node[node.ids].all() and not is_node[leaf.ids].any():
                    yield number, block, node, leaf
