"""The ground problem of a chunk of instances. Its objective is always maximised."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Ranked
from ccm.ground.evaluate.domains import Assignment, Domains
from ccm.ground.unary import UnaryScores, fold
from ccm.ground.variables import VariableArray
from ccm.language.check.program import Program, Var

LazyRule = Callable[[], Iterator[Block]]


@dataclass(frozen=True, eq=False)
class Problem:
    """Variables, rules and terms for several instances at once, which share no variable.

    An assignment is a `choice` of shape (variables,) that holds the number of each one's option. A
    mask of instances has the shape (instances,).
    """

    program: Program
    instances: int
    variables: Mapping[Var, VariableArray]
    domains: Domains
    materialised: Sequence[Block]
    """The rules and terms that are kept in memory."""
    lazy: Sequence[LazyRule]
    """Rules too large to keep in memory, which are ground again in slices at each use."""
    global_constraints: Sequence[GlobalConstraint]
    cells: int
    """Roughly how many array elements it holds."""
    ranked: Sequence[Ranked] = ()
    """The rules with priorities. `inference/priorities.py` turns them into hard ones."""
    has_huge_scores: bool = False
    """Whether a sum of finite ones might overflow to -inf."""
    folded: tuple[UnaryScores, list[Block]] | None = None
    """The unary scores and the remaining terms, if known; else they come from `materialised`."""
    covered: Array | None = None
    """The mask that `only` was given, if this problem came from it."""

    def blocks(self) -> Iterator[Block]:
        """Every rule and term, lazy ones included."""
        yield from self.materialised
        for rule in self.lazy:
            yield from rule()

    def terms(self) -> Iterator[Block]:
        """The blocks of the objective, soft rules included."""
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
        """Whether some materialised term is not part of the unary scores."""
        return bool(self._folded[1])

    def materialised_coupling(self) -> Iterator[Block]:
        """The terms that are not among the unary scores, then the hard rules."""
        yield from self._folded[1]
        yield from (block for block in self.materialised if block.is_hard)

    def coupling(self) -> Iterator[Block]:
        """All but the unary scores: the other terms, the hard rules, then the lazy rules."""
        yield from self.materialised_coupling()
        for rule in self.lazy:
            yield from rule()

    def only(self, wanted: Array) -> Problem:
        """The problem with the rules and terms of just the instances in a mask.

        Instances and variables keep their numbers, so one `choice` serves both problems.
        """
        if wanted.all() if self.covered is None else (wanted == self.covered).all():
            return self

        def kept(blocks: Iterator[Block] | Sequence[Block]) -> Iterator[Block]:
            taken = (block.where(wanted[block.instance]) for block in blocks)
            return (block for block in taken if block.size)

        def narrowed(rule: LazyRule) -> LazyRule:
            return lambda: kept(rule())

        return replace(
            self,
            materialised=list(kept(self.materialised)),
            lazy=list(map(narrowed, self.lazy)),
            global_constraints=[each.only(wanted) for each in self.global_constraints],
            ranked=[each.where(wanted[each.rule.instance]) for each in self.ranked],
            covered=wanted.copy(),
            folded=(self.unary, list(kept(self._folded[1]))),
        )

    def changed(self, change: Callable[[Block], Block | None]) -> Problem:
        """The problem with each block replaced, or dropped where `change` gives None, and with no
        priorities.
        """

        def blocks(source: Iterable[Block]) -> Iterator[Block]:
            return (block for block in map(change, source) if block and block.size)

        def changed_rule(source: LazyRule) -> LazyRule:
            return lambda: blocks(source())

        materialised, lazy = list(blocks(self.materialised)), list(map(changed_rule, self.lazy))
        return replace(self, materialised=materialised, lazy=lazy, ranked=(), folded=None)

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
        """The declared array to which a ground variable belongs."""
        return next(a for a in reversed(list(self.variables.values())) if a.first <= variable)

    def mask(self, *instances: int) -> Array:
        """A mask that holds just these instances."""
        wanted = np.zeros(self.instances, bool)
        wanted[list(instances)] = True
        return wanted
