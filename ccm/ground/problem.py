"""The ground problem of a chunk of instances. Its objective is always maximised."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.domains import Assignment, Domains
from ccm.ground.unary import UnaryScores, fold
from ccm.ground.variables import VariableArray
from ccm.language.check.program import Program, Var

LazyRule = Callable[[], Iterator[Block]]


@dataclass(frozen=True, eq=False)
class Problem:
    program: Program
    instances: int
    variables: Mapping[Var, VariableArray]
    domains: Domains
    materialised: Sequence[Block]
    lazy: Sequence[LazyRule]
    """Rules too large to hold, which are ground again in slices at each use."""
    global_constraints: Sequence[GlobalConstraint]
    cells: int
    """A measure of its size."""
    folded: tuple[UnaryScores, list[Block]] | None = None
    """The unary scores and the other terms, where they are not worked out from `materialised`."""
    covered: Array | None = None
    """The instances that `only` left."""

    def blocks(self) -> Iterator[Block]:
        yield from self.materialised
        for stream in self.lazy:
            yield from stream()

    def terms(self) -> Iterator[Block]:
        has_soft_rules = any(constraint.is_soft for constraint in self.program.constraints)
        blocks = self.blocks() if has_soft_rules else self.materialised
        return (block for block in blocks if not block.is_hard)

    @cached_property
    def _folded(self) -> tuple[UnaryScores, list[Block]]:
        return self.folded or fold(self.materialised, list(self.variables.values()), self.domains)

    @property
    def unary(self) -> UnaryScores:
        return self._folded[0]

    @property
    def has_coupled_terms(self) -> bool:
        return bool(self._folded[1])

    def coupling(self) -> Iterator[Block]:
        """The terms that are not among the gains, then the hard rules."""
        yield from self._folded[1]
        yield from (block for block in self.materialised if block.is_hard)
        for stream in self.lazy:
            yield from stream()

    def only(self, wanted: Array) -> Problem:
        """The problem with the rules and terms of the instances in a mask. Numbers stay."""
        if wanted.all() if self.covered is None else (wanted == self.covered).all():
            return self

        def kept(blocks: Iterator[Block] | Sequence[Block]) -> Iterator[Block]:
            taken = (block.where(wanted[block.instance]) for block in blocks)
            return (block for block in taken if block.size)

        def narrowed(stream: LazyRule) -> LazyRule:
            return lambda: kept(stream())

        return replace(
            self,
            materialised=list(kept(self.materialised)),
            lazy=list(map(narrowed, self.lazy)),
            global_constraints=[shape.only(wanted) for shape in self.global_constraints],
            covered=wanted.copy(),
            folded=(self.unary, list(kept(self._folded[1]))),
        )

    def plus(self, *blocks: Block) -> Problem:
        """The problem with more rules or terms."""
        if all(block.is_hard for block in blocks):
            return replace(
                self, materialised=[*self.materialised, *blocks], folded=self._folded, covered=None
            )
        return replace(self, materialised=[*self.materialised, *blocks], folded=None, covered=None)

    def decode(self, choice: Array) -> list[dict[str, Any]]:
        """Each instance's values, by the variables' names."""
        assignment = Assignment(self.domains, choice)
        tables: list[dict[str, Any]] = [{} for _ in range(self.instances)]
        for variable, array in self.variables.items():
            for table, values in zip(tables, array.decode(assignment)):
                table[variable.name] = values
        return tables

    def array_of(self, variable: int) -> VariableArray:
        return next(a for a in reversed(list(self.variables.values())) if a.first <= variable)

    def mask(self, *instances: int) -> Array:
        wanted = np.zeros(self.instances, bool)
        wanted[list(instances)] = True
        return wanted
