"""`tree`: the arcs from each index to its value have no cycle.

With x[u, v] for "u points to v", and n nodes:

    rows  each node sends one unit of flow along its arcs, f ≤ n x, and the roots absorb it
    cuts  Σ x inside a cycle C  ≤  |C| − 1
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ccm.constraints.base import Signature
from ccm.constraints.successors import Arcs, SuccessorGraph, count_cycles
from ccm.data.ragged import Array

if TYPE_CHECKING:
    from ccm.ground.evaluate.domains import Assignment
    from ccm.ilp.encode.encoder import Encoder


class Tree(SuccessorGraph):
    signature = Signature(
        usage="tree(head)",
        meaning="From every index, following `head` reaches a value that is no index.",
        has_arcs=True,
    )

    def broken(self, assignment: Assignment) -> Array:
        return self.instances_with(self.cycles(self.successors(assignment)) >= 0)

    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        return count_cycles(np.where(known, chosen, -1))

    def add_rows(self, encoder: Encoder) -> None:
        arcs = Arcs.of(encoder, self)
        encoder.builder.at_most_zero(arcs.self_loops(), arcs.site)
        encoder.builder.zero(arcs.net_outflow() - 1, arcs.site)

    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        arcs, cycles = Arcs.of(encoder, self), self.cycles(self.successors(assignment))
        of_tail = cycles[arcs.tail]
        inside = (arcs.head >= 0) & (of_tail >= 0) & (of_tail == cycles[arcs.head])
        lengths = np.bincount(cycles[cycles >= 0], minlength=len(cycles))
        excess = arcs.total(inside, of_tail) - np.maximum(lengths - 1.0, 0)
        encoder.builder.at_most_zero(excess, arcs.site)
