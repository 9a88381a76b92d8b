"""`circuit`: the nodes that do not point to themselves form one cycle.

With x[u, v] for "u points to v":

    rows  every node is pointed to once, and one chosen node absorbs a unit of flow from each other
    cuts  Σ x leaving a cycle C  ≥  1 − x[i, i] − x[j, j]    for i in C and j in another cycle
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


class Circuit(SuccessorGraph):
    signature = Signature(
        usage="circuit(next)",
        meaning="The indices with `next[v] != v` form one cycle, or there are none.",
        has_arcs=True,
    )

    def broken(self, assignment: Assignment) -> Array:
        successors = self.successors(assignment)
        cycles = self.cycles(successors)
        tours = self.instance[_tour_starts(successors, cycles)]
        several = np.bincount(tours, minlength=len(self.lengths)) > 1
        return several | self.instances_with(cycles < 0)

    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        """Repeated successors, values that are no index, and cycles after the first."""
        ordered = np.sort(chosen[:, known], axis=1)
        clashes = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1) + (ordered < 0).sum(axis=1)
        moving = np.where(known & (chosen != np.arange(len(known))), chosen, -1)
        return clashes + np.maximum(count_cycles(moving) - 1, 0)

    def add_rows(self, encoder: Encoder) -> None:
        arcs, builder = Arcs.of(encoder, self), encoder.builder
        _require_permutation(arcs)
        roots = builder.add_columns(
            arcs.site, lambda k: f"the circuit starts at {encoder.columns.name(self.ids[k])}"
        )
        instances = np.arange(len(self.lengths))
        at_most_one = roots.sum_into(self.instance, len(instances)) - 1
        builder.at_most_zero(at_most_one, encoder.site(self.origin, instances))
        supply = 1 - arcs.self_loops() - roots * self.lengths[self.instance]
        builder.at_most_zero(supply - arcs.net_outflow(), arcs.site)

    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        arcs, successors = Arcs.of(encoder, self), self.successors(assignment)
        cycles = self.cycles(successors)
        if cycles.min() < 0:
            _require_permutation(arcs)
        # i starts a cycle, and j starts the instance's next one, wrapping round to its first.
        i = _tour_starts(successors, cycles)
        instance, tours = self.instance[i], np.arange(len(i))
        following = np.minimum(tours + 1, len(i) - 1)
        is_last = (instance[following] != instance) | (following == tours)
        j = i[np.where(is_last, instance.searchsorted(instance), following)]
        i, j = i[i != j], j[i != j]
        of_tail, loops = cycles[arcs.tail], arcs.self_loops()
        leaving = arcs.total((of_tail >= 0) & (of_tail != cycles[arcs.head]), of_tail).take(i)
        encoder.builder.at_most_zero(1 - loops.take(i) - loops.take(j) - leaving, arcs.site.take(i))


def _tour_starts(successors: Array, cycles: Array) -> Array:
    """The least node of each cycle that is no self-loop."""
    nodes = np.arange(len(successors))
    return ((cycles == nodes) & (successors != nodes)).nonzero()[0]


def _require_permutation(arcs: Arcs) -> None:
    builder = arcs.encoder.builder
    builder.at_most_zero(arcs.total(arcs.head < 0, arcs.tail), arcs.site)
    builder.zero(arcs.total(arcs.head >= 0, arcs.head) - 1, arcs.site)
