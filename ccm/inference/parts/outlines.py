"""One instance's global constraint, judged on many states at once, complete or partial."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array


@dataclass(frozen=True, eq=False)
class Outline:
    """Node k is the part's variable `nodes[k]`, and its option o means `meanings[first[k] + o]`."""

    constraint: GlobalConstraint
    positions: Array
    """Of the nodes, in the constraint's `ids`."""
    nodes: Array
    first: Array
    meanings: Array

    @staticmethod
    def of(
        constraint: GlobalConstraint, positions: Array, nodes: Array, sizes: Array, values: Array
    ) -> Outline:
        """`values` has the `sizes` options of each node."""
        typed = values.astype(constraint.array.dtype)
        meanings = constraint.meanings_of(positions.repeat(sizes), typed)
        return Outline(constraint, positions, nodes, ragged.starts(sizes), meanings)

    def faults(self, states: Array, is_known: Array | None = None) -> Array:
        """The violations of each state. Of a partial one, only those that cannot be repaired."""
        known = np.ones(len(self.nodes), bool) if is_known is None else is_known[self.nodes]
        chosen = self.meanings[self.first + states[:, self.nodes]]
        return self.constraint.violations(self.positions, chosen, known)
