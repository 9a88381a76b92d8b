"""One instance's global constraint, judged on many states at once, complete or partial."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.shapes import Circuit, GlobalConstraint, Graph, Projective, Regular, cross


@dataclass(frozen=True, eq=False)
class Outline:
    """Node k is the part's variable `nodes[k]`, and its option o means `meanings[first[k] + o]`.

    That is the node pointed to (-1 for none), the head's place, or the automaton's letter.
    """

    shape: GlobalConstraint
    positions: Array
    """Of the nodes, in the shape's `ids`."""
    nodes: Array
    first: Array
    meanings: Array

    @staticmethod
    def of(
        shape: GlobalConstraint, positions: Array, nodes: Array, sizes: Array, values: Array
    ) -> Outline:
        """`values` has the `sizes` options of each node."""
        meanings = values.astype(shape.array.dtype)
        if isinstance(shape, Graph):
            targets = shape.targets(positions.repeat(sizes), meanings)
            meanings = np.where(targets < 0, -1, targets - positions[0])
        elif isinstance(shape, Regular):
            meanings = shape.letters(meanings, shape.domains.symbols)
        return Outline(shape, positions, nodes, ragged.starts(sizes), meanings)

    def faults(self, states: Array, is_known: Array | None = None) -> Array:
        """How far each state is from the shape. Of a partial one, only what cannot be mended."""
        known = np.ones(len(self.nodes), bool) if is_known is None else is_known[self.nodes]
        chosen = self.meanings[self.first + states[:, self.nodes]]
        match self.shape:
            case Regular():
                return _rejections(self.shape, chosen, known)
            case Projective():
                places, heads = self.shape.places[self.positions][known], chosen[:, known]
                a, b = np.triu_indices(len(places), 1)
                return cross(places[a], heads[:, a], places[b], heads[:, b]).sum(axis=1)
            case Circuit():
                return _circuit_faults(chosen, known)
        return _cycle_leaders(np.where(known, chosen, -1)).sum(axis=1)


def _rejections(shape: Regular, letters: Array, known: Array) -> Array:
    """A rejected letter is counted and skipped."""
    state, faults = np.zeros((2, len(letters)), np.intp)
    for column in letters.T[np.logical_and.accumulate(known)]:
        following = shape.moves[state, column]
        faults += following < 0
        state = np.where(following < 0, state, following)
    return faults + ~shape.accepts[state] if known.all() else faults


def _cycle_leaders(successors: Array) -> Array:
    """Marks the least node of each cycle."""
    states, size = successors.shape
    sink = states * size
    ahead = np.where(successors < 0, sink, successors + np.arange(states)[:, None] * size)
    ahead, least = np.append(ahead, sink), np.arange(sink + 1)
    for _ in range(size.bit_length()):
        least, ahead = np.minimum(least, least[ahead]), ahead[ahead]
    is_leader = np.zeros(sink + 1, bool)
    is_leader[least[ahead]] = True
    return is_leader[:-1].reshape(states, size)


def _circuit_faults(successors: Array, known: Array) -> Array:
    ordered = np.sort(successors[:, known], axis=1)
    clashes = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1) + (ordered < 0).sum(axis=1)
    moving = np.where(known & (successors != np.arange(len(known))), successors, -1)
    return clashes + np.maximum(_cycle_leaders(moving).sum(axis=1) - 1, 0)
