"""`projective`: no two arcs from an index to its value cross, when drawn above the line.

With x[a] for "the arc a is taken", there is one row for each arc a and each other word w:

    x[a] + Σ { x[b] for the arcs b of w that cross a }  ≤  1

The cuts are those of these rows that an assignment violates.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ccm.constraints.base import GlobalConstraint, Signature
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import ModelError

if TYPE_CHECKING:
    from ccm.ground.blocks import Origin
    from ccm.ground.evaluate.domains import Assignment, Domains
    from ccm.ground.variables import VariableArray
    from ccm.ilp.encode.encoder import Encoder
    from ccm.language.check.patterns import Automaton
    from ccm.language.source import Span


class Projective(GlobalConstraint):
    """A value means the place of the head, which is the value itself."""

    signature = Signature(
        usage="projective(head)", meaning="No two arcs `(m, head[m])` cross.", has_arcs=True
    )

    @classmethod
    def over(
        cls,
        array: VariableArray,
        domains: Domains,
        origin: Origin,
        span: Span,
        automaton: Automaton | None,
    ) -> Self:
        constraint = cls(origin, array, domains, array.ids)
        if len(array.ids) and not array.dtype == constraint.places.dtype == np.int64:
            raise ModelError("`projective` needs integers as both indices and values", span)
        return constraint

    @cached_property
    def places(self) -> Array:
        """The integer index of each node."""
        layout = self.array.index.layout
        members = layout.dimensions[0].sets.flatten(layout.instances)
        return members[self.array.index.slots[self.ids - self.array.first]]

    def meanings_of(self, nodes: Array, values: Array) -> Array:
        return values

    def parameters(self) -> tuple[Array, Array]:
        return self.instance, self.places

    def broken(self, assignment: Assignment) -> Array:
        return self.instances_with(self._crossings(assignment)[0])

    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        places, heads = self.places[nodes][known], chosen[:, known]
        a, b = np.triu_indices(len(places), 1)
        return _cross(places[a], heads[:, a], places[b], heads[:, b]).sum(axis=1)

    def add_rows(self, encoder: Encoder) -> None:
        sizes = self.domains.size[self.ids]
        nodes, options = ragged.owners(sizes), ragged.spans(0, sizes)
        arc, others = self._pairs(nodes)
        later = others > nodes[arc]
        self._forbid_crossing(encoder, nodes[arc[later]], options[arc[later]], others[later])

    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        nodes, others = self._crossings(assignment)
        self._forbid_crossing(encoder, nodes, assignment.choice[self.ids[nodes]], others)

    def _pairs(self, nodes: Array) -> tuple[Array, Array]:
        """Each of `nodes` with every node of its instance: positions in `nodes`, and the others."""
        instance = self.instance[nodes]
        counts = self.lengths[instance]
        self.domains.limits.require("max_cells", counts.sum(), "`projective`", self.origin.span)
        return ragged.owners(counts), ragged.spans(ragged.starts(self.lengths)[instance], counts)

    def _crossings(self, assignment: Assignment) -> tuple[Array, Array]:
        """The pairs of nodes whose arcs cross."""
        heads, places = self.values(assignment), self.places
        a, b = self._pairs(np.arange(len(self.ids)))
        crossed = _cross(places[a], heads[a], places[b], heads[b])
        return a[crossed], b[crossed]

    def _forbid_crossing(
        self, encoder: Encoder, nodes: Array, options: Array, others: Array
    ) -> None:
        """One row for each k: a is the option `options[k]` of `nodes[k]`, and w is `others[k]`."""
        domains, ids, places, columns = self.domains, self.ids, self.places, encoder.columns
        sizes = domains.size[ids[others]]
        domains.limits.require("max_cells", sizes.sum(), "`projective`", self.origin.span)
        heads = domains.pool.members[domains.first[ids[nodes]] + options]
        rows = ragged.owners(sizes)
        crossed = _cross(
            places[nodes][rows], heads[rows], places[others][rows], domains.options(ids[others])
        )
        rivals = columns.indicators(ids[others][rows[crossed]], ragged.spans(0, sizes)[crossed])
        taken = columns.indicators(ids[nodes], options) + rivals.sum_into(rows[crossed], len(nodes))
        encoder.builder.at_most_zero(taken - 1, encoder.site(self.origin, self.instance[nodes]))


def _cross(a: Array, a_head: Array, b: Array, b_head: Array) -> Array:
    a_left, a_right = np.minimum(a, a_head), np.maximum(a, a_head)
    b_left, b_right = np.minimum(b, b_head), np.maximum(b, b_head)
    a_first = (a_left < b_left) & (b_left < a_right) & (a_right < b_right)
    return a_first | ((b_left < a_left) & (a_left < b_right) & (b_right < a_right))
