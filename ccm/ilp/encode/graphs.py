"""`tree`, `circuit` and `projective`: in full, or as the cuts that one assignment violates.

With x[u, v] for "u points to v":

    tree       each node sends one unit of flow along its arcs, f ≤ n x, and roots absorb it
               cut:  Σ x inside a cycle C  ≤  |C| − 1
    circuit    every node is pointed to once, and one chosen node absorbs the others' flow
               cut:  Σ x leaving C  ≥  1 − x[i, i] − x[j, j]    for i in C and j outside it
    projective x[a] + Σ { x[b] for the arcs b of another word that cross a }  ≤  1
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.shapes import Circuit, Graph, Projective, Tree, cross
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.linear import Linear

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder


@dataclass(frozen=True, eq=False)
class _Arcs:
    """Every option of every node. A `head` of -1 is no index."""

    graph: Graph
    tail: Array
    head: Array
    chosen: Linear

    @staticmethod
    def of(encoder: Encoder, graph: Graph) -> _Arcs:
        tail = ragged.owners(graph.domains.size[graph.ids])
        head = graph.targets(tail, graph.domains.options(graph.ids).astype(graph.array.dtype))
        return _Arcs(graph, tail, head, encoder.columns.all_indicators(graph.ids))

    @property
    def site(self) -> Site:
        """One row for each node."""
        return Site.unbound(self.graph.origin, self.graph.instance)

    def total(self, mask: Array, owners: Array) -> Linear:
        """For each node, the sum of the masked arcs that it owns."""
        arcs = mask.nonzero()[0]
        return self.chosen.take(arcs).sum_into(owners[arcs], len(self.graph.ids))


def tree(encoder: Encoder, shape: Tree) -> None:
    arcs = _Arcs.of(encoder, shape)
    encoder.builder.at_most_zero(arcs.total(arcs.head == arcs.tail, arcs.tail), arcs.site)
    encoder.builder.zero(_net_outflow(encoder, arcs) - 1, arcs.site)


def cut_tree(encoder: Encoder, shape: Tree, assignment: Assignment) -> None:
    arcs, cycles = _Arcs.of(encoder, shape), shape.cycles(shape.successors(assignment))
    of_tail = cycles[arcs.tail]
    inside = (arcs.head >= 0) & (of_tail >= 0) & (of_tail == cycles[arcs.head])
    lengths = np.bincount(cycles[cycles >= 0], minlength=len(cycles))
    encoder.builder.at_most_zero(
        arcs.total(inside, of_tail) - np.maximum(lengths - 1.0, 0), arcs.site
    )


def circuit(encoder: Encoder, shape: Circuit) -> None:
    arcs, builder = _Arcs.of(encoder, shape), encoder.builder
    _permutation(encoder, arcs)
    roots = builder.add_columns(
        arcs.site, lambda k: f"the circuit starts at {encoder.columns.name(shape.ids[k])}"
    )
    instances = np.arange(len(shape.lengths))
    at_most_one = roots.sum_into(shape.instance, len(instances)) - 1
    builder.at_most_zero(at_most_one, Site.unbound(shape.origin, instances))
    supply = (
        1 - arcs.total(arcs.head == arcs.tail, arcs.tail) - roots * shape.lengths[shape.instance]
    )
    builder.at_most_zero(supply - _net_outflow(encoder, arcs), arcs.site)


def cut_circuit(encoder: Encoder, shape: Circuit, assignment: Assignment) -> None:
    arcs, successors = _Arcs.of(encoder, shape), shape.successors(assignment)
    cycles, nodes = shape.cycles(successors), np.arange(len(successors))
    if cycles.min() < 0:
        _permutation(encoder, arcs)
    leaders = ((cycles == nodes) & (successors != nodes)).nonzero()[0]
    instance = shape.instance[leaders]
    following = np.minimum(np.arange(len(leaders)) + 1, len(leaders) - 1)
    is_last = (instance[following] != instance) | (following == np.arange(len(leaders)))
    others = leaders[np.where(is_last, instance.searchsorted(instance), following)]
    leaders, others = leaders[others != leaders], others[others != leaders]
    of_tail = cycles[arcs.tail]
    leaving = arcs.total((of_tail >= 0) & (of_tail != cycles[arcs.head]), of_tail).take(leaders)
    rests = arcs.total(arcs.head == arcs.tail, arcs.tail)
    excess = 1 - rests.take(leaders) - rests.take(others) - leaving
    encoder.builder.at_most_zero(excess, arcs.site.take(leaders))


def _permutation(encoder: Encoder, arcs: _Arcs) -> None:
    encoder.builder.at_most_zero(arcs.total(arcs.head < 0, arcs.tail), arcs.site)
    encoder.builder.zero(arcs.total(arcs.head >= 0, arcs.head) - 1, arcs.site)


def _net_outflow(encoder: Encoder, arcs: _Arcs) -> Linear:
    graph, used = arcs.graph, (arcs.head != arcs.tail).nonzero()[0]
    tail, head, chosen = arcs.tail[used], arcs.head[used], arcs.chosen.take(used)
    site, capacity = arcs.site.take(tail), graph.lengths[graph.instance[tail]]
    flow = encoder.builder.add_columns(
        site, lambda k: f"the flow along {encoder.wording.sum(chosen, k)}", 0, capacity
    )
    encoder.builder.at_most_zero(flow - chosen * capacity, site)
    inner, nodes = (head >= 0).nonzero()[0], len(graph.ids)
    return flow.sum_into(tail, nodes) - flow.take(inner).sum_into(head[inner], nodes)


def projective(encoder: Encoder, shape: Projective) -> None:
    sizes = shape.domains.size[shape.ids]
    nodes, options = ragged.owners(sizes), ragged.spans(0, sizes)
    arc, others = shape.pairs(nodes)
    later = others > nodes[arc]
    _uncrossed(encoder, shape, nodes[arc[later]], options[arc[later]], others[later])


def cut_projective(encoder: Encoder, shape: Projective, assignment: Assignment) -> None:
    nodes, others = shape.crossings(assignment)
    _uncrossed(encoder, shape, nodes, assignment.choice[shape.ids[nodes]], others)


def _uncrossed(
    encoder: Encoder, shape: Projective, nodes: Array, options: Array, others: Array
) -> None:
    domains, ids, places = shape.domains, shape.ids, shape.places
    sizes = domains.size[ids[others]]
    domains.limits.require("max_cells", sizes.sum(), "`projective`", shape.origin.span)
    heads, rows = domains.pool.members[domains.first[ids[nodes]] + options], ragged.owners(sizes)
    crossed = cross(
        places[nodes][rows], heads[rows], places[others][rows], domains.options(ids[others])
    )
    rivals = encoder.columns.indicators(ids[others][rows[crossed]], ragged.spans(0, sizes)[crossed])
    excess = encoder.columns.indicators(ids[nodes], options) + rivals.sum_into(
        rows[crossed], len(nodes)
    )
    encoder.builder.at_most_zero(excess - 1, Site.unbound(shape.origin, shape.instance[nodes]))
