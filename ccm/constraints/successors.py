"""What `tree` and `circuit` share: each variable points to the index that is its value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ccm.constraints.base import GlobalConstraint
from ccm.data import graphs, ragged
from ccm.data.ragged import Array

if TYPE_CHECKING:
    from ccm.ground.evaluate.domains import Assignment
    from ccm.ilp.encode.builder import Site
    from ccm.ilp.encode.encoder import Encoder
    from ccm.ilp.encode.linear import Linear


class SuccessorGraph(GlobalConstraint):
    """A value means the node that it points to, counted within its instance, or -1 for none."""

    def targets(self, nodes: Array, values: Array) -> Array:
        """The node to which `nodes[k]` points when it takes `values[k]`, or -1."""
        entries = self.array.index.entries(self.instance[nodes], [values])
        return np.where(entries < 0, -1, nodes + (entries + self.array.first - self.ids[nodes]))

    def meanings_of(self, nodes: Array, values: Array) -> Array:
        targets, first = self.targets(nodes, values), ragged.starts(self.lengths)
        return np.where(targets < 0, -1, targets - first[self.instance[nodes]])

    def parameters(self) -> tuple[Array, Array]:
        return self.instance[:0], self.instance[:0]

    def successors(self, assignment: Assignment) -> Array:
        """The node to which each node points, or -1."""
        return self.targets(np.arange(len(self.ids)), self.values(assignment))

    def cycles(self, successors: Array) -> Array:
        """For each node on a cycle, the least node of that cycle; -1 for the others."""
        return graphs.cycles(successors, int(self.lengths.max(initial=0)))


def count_cycles(successors: Array) -> Array:
    """The number of cycles in each graph: (graphs, nodes) to (graphs,)."""
    nodes = successors.shape[1]
    return (graphs.cycles(successors, nodes) == np.arange(nodes)).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Arcs:
    """One arc for every option of every node. Its `head` is -1 if the value is no index."""

    encoder: Encoder
    graph: SuccessorGraph
    tail: Array
    head: Array
    chosen: Linear
    """x[tail, head], which is 1 if the arc is taken."""

    @staticmethod
    def of(encoder: Encoder, graph: SuccessorGraph) -> Arcs:
        tail, values = graph.options()
        chosen = encoder.columns.all_indicators(graph.ids)
        return Arcs(encoder, graph, tail, graph.targets(tail, values), chosen)

    @property
    def site(self) -> Site:
        """One row for each node."""
        return self.encoder.site(self.graph.origin, self.graph.instance)

    def total(self, mask: Array, owners: Array) -> Linear:
        """For each node v, Σ x[a] over the arcs a in the mask with `owners[a]` = v."""
        arcs = mask.nonzero()[0]
        return self.chosen.take(arcs).sum_into(owners[arcs], len(self.graph.ids))

    def self_loops(self) -> Linear:
        """x[v, v] for each node v."""
        return self.total(self.head == self.tail, self.tail)

    def net_outflow(self) -> Linear:
        """Add a flow 0 ≤ f ≤ n x to each arc but the self-loops; give each node's out less in."""
        encoder, graph, used = self.encoder, self.graph, (self.head != self.tail).nonzero()[0]
        tail, head, chosen = self.tail[used], self.head[used], self.chosen.take(used)
        site, capacity = self.site.take(tail), graph.lengths[graph.instance[tail]]
        flow = encoder.builder.add_columns(
            site, lambda k: f"the flow along {encoder.wording.sum(chosen, k)}", 0, capacity
        )
        encoder.builder.at_most_zero(flow - chosen * capacity, site)
        inner, nodes = (head >= 0).nonzero()[0], len(graph.ids)
        return flow.sum_into(tail, nodes) - flow.take(inner).sum_into(head[inner], nodes)
