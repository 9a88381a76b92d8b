"""What every global constraint must supply.

The stages that use a constraint hand it their objects, so it names their types without importing
them at run time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array

if TYPE_CHECKING:
    from ccm.ground.blocks import Origin
    from ccm.ground.evaluate.domains import Assignment, Domains
    from ccm.ground.variables import VariableArray
    from ccm.ilp.encode.encoder import Encoder
    from ccm.language.check.patterns import Automaton
    from ccm.language.source import Span


@dataclass(frozen=True, kw_only=True)
class Signature:
    """How a model writes the constraint. Its first argument is a variable array."""

    usage: str
    """A call of it, such as `tree(head)`."""
    meaning: str
    """One sentence for the editor's hover text."""
    takes_pattern: bool = False
    """Whether a second argument is a regular expression over labels."""
    takes_pairs: bool = False
    """Whether the array is Boolean and over pairs of one set; otherwise it is one-dimensional."""
    has_arcs: bool = False
    """Whether the values point to indices, so that an answer is drawn as a graph."""

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]


@dataclass(frozen=True, eq=False)
class GlobalConstraint(ABC):
    """One constraint for each instance of a chunk, over the variables `ids`.

    `ids` is ordered by instance, then by index. A node is a position in `ids`.
    """

    signature: ClassVar[Signature]

    origin: Origin
    array: VariableArray
    domains: Domains
    ids: Array

    @classmethod
    def over(
        cls,
        array: VariableArray,
        domains: Domains,
        origin: Origin,
        span: Span,
        automaton: Automaton | None,
    ) -> Self:
        """The constraint on a whole array. `automaton` is given if it `takes_pattern`."""
        return cls(origin, array, domains, array.ids)

    @abstractmethod
    def meanings_of(self, nodes: Array, values: Array) -> Array:
        """The integer that `values[k]` stands for when `nodes[k]` takes it; one for each k."""

    @abstractmethod
    def parameters(self) -> tuple[Array, Array]:
        """The integers besides `meanings()` that decide what it allows: (instance, integer) pairs.

        A stored answer is reused only for an instance that agrees in all of them.
        """

    @abstractmethod
    def broken(self, assignment: Assignment) -> Array:
        """Whether the assignment violates it: Booleans of shape (instances,)."""

    @abstractmethod
    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        """How many violations each of several assignments to one instance has; 0 if it holds.

        `nodes` (n,) are all of that instance's, and `chosen` (assignments, n) has the meaning of
        each one's value. Only the nodes in the mask `known` (n,) are assigned, and a violation
        counts only if no values of the others can repair it. The result is (assignments,).
        """

    @abstractmethod
    def add_rows(self, encoder: Encoder) -> None:
        """Add ILP rows that allow exactly the assignments that satisfy it."""

    @abstractmethod
    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        """Add valid ILP rows that cut off the assignment, which is `broken` in every instance."""

    @property
    def name(self) -> str:
        """The language's word for it."""
        return self.signature.name

    @cached_property
    def instance(self) -> Array:
        """The instance of each node."""
        return self.domains.instance[self.ids]

    @cached_property
    def lengths(self) -> Array:
        """The number of nodes in each instance of the chunk."""
        return np.bincount(self.instance, minlength=self.array.index.layout.instances)

    def only(self, wanted: Array) -> Self:
        """The constraint in the instances of a mask."""
        return replace(self, ids=self.ids[wanted[self.instance]])

    def options(self) -> tuple[Array, Array]:
        """The node and the value of every option, one variable after another."""
        values = self.domains.options(self.ids).astype(self.array.dtype)
        return ragged.owners(self.domains.size[self.ids]), values

    def meanings(self) -> Array:
        """One `int64` for every option, one variable after another."""
        return self.meanings_of(*self.options()).astype(np.int64, copy=False)

    def values(self, assignment: Assignment) -> Array:
        """The value of each node."""
        return assignment.read(self.ids, self.array.dtype)

    def instances_with(self, nodes: Array) -> Array:
        """A mask of the instances that hold any of these nodes, which may be a mask too."""
        return np.bincount(self.instance[nodes], minlength=len(self.lengths)) > 0


def by_name(*kinds: type[GlobalConstraint]) -> dict[str, type[GlobalConstraint]]:
    """The classes by their word in the language. One that leaves a part out is refused."""
    for kind in kinds:
        missing = [*sorted(kind.__abstractmethods__), *{"signature"} - vars(kind).keys()]
        if missing:
            raise TypeError(f"the global constraint {kind.__name__} lacks {', '.join(missing)}")
    return {kind.signature.name: kind for kind in kinds}
