"""Global constraints: shapes that a whole variable array must have."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Symbols
from ccm.errors import ModelError, show
from ccm.ground.blocks import Origin
from ccm.ground.evaluate.domains import Assignment, Domains
from ccm.ground.expressions import Grounder
from ccm.ground.variables import VariableArray
from ccm.language.check.patterns import Automaton, determinise
from ccm.language.check.program import Global


@dataclass(frozen=True, eq=False)
class GlobalConstraint:
    """One shape for each instance among the variables `ids`, which are in index order."""

    origin: Origin
    array: VariableArray
    domains: Domains
    ids: Array

    @cached_property
    def instance(self) -> Array:
        return self.domains.instance[self.ids]

    @cached_property
    def lengths(self) -> Array:
        """The number of variables in each instance of the chunk."""
        return np.bincount(self.instance, minlength=self.array.index.layout.instances)

    def only(self, wanted: Array) -> Self:
        """The shape in the instances of a mask."""
        return replace(self, ids=self.ids[wanted[self.instance]])

    def broken(self, assignment: Assignment) -> Array:
        """For each instance, whether the assignment lacks the shape."""
        raise NotImplementedError

    def values(self, assignment: Assignment) -> Array:
        return assignment.read(self.ids, self.array.dtype)

    def _instances_of(self, wrong: Array) -> Array:
        return np.bincount(self.instance[wrong], minlength=len(self.lengths)) > 0


class Graph(GlobalConstraint):
    """Each variable points to the index that is its value."""

    def targets(self, nodes: Array, values: Array) -> Array:
        """The position in `ids` to which each of those nodes' values points, or -1."""
        entries = self.array.index.entries(self.instance[nodes], [values])
        return np.where(entries < 0, -1, nodes + (entries + self.array.first - self.ids[nodes]))

    def successors(self, assignment: Assignment) -> Array:
        return self.targets(np.arange(len(self.ids)), self.values(assignment))

    def cycles(self, successors: Array) -> Array:
        """For each node on a cycle, that cycle's least node; -1 for the others."""
        size = len(successors)
        ahead = np.append(np.where(successors < 0, size, successors), size)
        least = np.arange(size + 1)
        for _ in range(int(self.lengths.max(initial=0)).bit_length()):
            least, ahead = np.minimum(least, least[ahead]), ahead[ahead]
        labels = np.full(size + 1, -1)
        labels[ahead] = least[ahead]
        return labels[:-1]


class Tree(Graph):
    def broken(self, assignment: Assignment) -> Array:
        return self._instances_of(self.cycles(self.successors(assignment)) >= 0)


class Circuit(Graph):
    def broken(self, assignment: Assignment) -> Array:
        successors, nodes = self.successors(assignment), np.arange(len(self.ids))
        cycles = self.cycles(successors)
        leaders = (cycles == nodes) & (successors != nodes)
        several = np.bincount(self.instance[leaders], minlength=len(self.lengths)) > 1
        return several | self._instances_of(cycles < 0)


class Projective(GlobalConstraint):
    @cached_property
    def places(self) -> Array:
        """The integer index of each variable."""
        layout = self.array.index.layout
        members = layout.dimensions[0].sets.flatten(layout.instances)
        return members[self.array.index.slots[self.ids - self.array.first]]

    def pairs(self, nodes: Array) -> tuple[Array, Array]:
        """Each of `nodes` with every node of its instance: positions in `nodes`, and the others."""
        instance = self.instance[nodes]
        counts = self.lengths[instance]
        self.domains.limits.require("max_cells", counts.sum(), "`projective`", self.origin.span)
        return ragged.owners(counts), ragged.spans(ragged.starts(self.lengths)[instance], counts)

    def crossings(self, assignment: Assignment) -> tuple[Array, Array]:
        """The pairs of nodes whose arcs cross."""
        heads, places = self.values(assignment), self.places
        a, b = self.pairs(np.arange(len(self.ids)))
        crossed = cross(places[a], heads[a], places[b], heads[b])
        return a[crossed], b[crossed]

    def broken(self, assignment: Assignment) -> Array:
        return self._instances_of(self.crossings(assignment)[0])


def cross(a: Array, a_head: Array, b: Array, b_head: Array) -> Array:
    a_left, a_right = np.minimum(a, a_head), np.maximum(a, a_head)
    b_left, b_right = np.minimum(b, b_head), np.maximum(b, b_head)
    a_first = (a_left < b_left) & (b_left < a_right) & (a_right < b_right)
    return a_first | ((b_left < a_left) & (a_left < b_right) & (b_right < a_right))


@dataclass(frozen=True, eq=False)
class Regular(GlobalConstraint):
    """`pattern`. It binds the instances of `covered`, even those with no variables."""

    automaton: Automaton
    covered: Array

    @cached_property
    def moves(self) -> Array:
        """With a last row, which -1 selects, for staying rejected."""
        moves = self.automaton.moves
        return np.array([*moves, [-1] * len(moves[0])])

    @cached_property
    def accepts(self) -> Array:
        return np.array([*self.automaton.accepts, False])

    def only(self, wanted: Array) -> Self:
        return replace(super().only(wanted), covered=self.covered & wanted)

    def letters(self, values: Array, symbols: Symbols) -> Array:
        """The automaton's column for each value."""
        columns = {label: column for column, label in enumerate(self.automaton.labels)}

        def column(value: Any) -> int:
            return columns.get(value if isinstance(value, str) else show(value), len(columns))

        return symbols.map(column, values)

    def broken(self, assignment: Assignment) -> Array:
        letters = self.letters(self.values(assignment), assignment.symbols)
        first, state = ragged.starts(self.lengths), np.zeros(len(self.lengths), np.intp)
        for step in range(self.lengths.max(initial=0)):
            running = (self.lengths > step).nonzero()[0]
            state[running] = self.moves[state[running], letters[first[running] + step]]
        return self.covered & ~self.accepts[state]


def ground_global(grounder: Grounder, shape: Global, origin: Origin) -> GlobalConstraint:
    array = grounder.variables[shape.variable]
    basis = origin, array, grounder.domains, array.ids
    if shape.pattern:
        automaton = determinise(shape.pattern, grounder.limits, shape.span)
        return Regular(*basis, automaton, np.ones(grounder.root.size, bool))
    if shape.operator != "projective":
        return (Tree if shape.operator == "tree" else Circuit)(*basis)
    projective = Projective(*basis)
    if len(array.ids) and not array.dtype == projective.places.dtype == np.int64:
        raise ModelError("`projective` needs integers as both indices and values", shape.span)
    return projective
