"""All that can rule an assignment out, behind one interface, so that any part can be left out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.explain.case import Case, statement_rule
from ccm.explain.findings import GroundRule
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.scores import ScoreSite


class Requirements(Protocol):
    """Rows from one statement, each of which must hold."""

    @property
    def origin(self) -> Origin:
        """The statement."""

    @property
    def size(self) -> int:
        """The number of rows."""

    def broken(self, assignment: Assignment) -> Array:
        """The rows that do not hold."""

    def around(self, rows: Array) -> Requirements:
        """These rows, and any that are likely to be needed with them."""

    def posted(self, rows: Array) -> Block | GlobalConstraint:
        """These rows, for a solver."""

    def describe(self, case: Case, row: int) -> GroundRule:
        """One row, as the user would name it."""


@dataclass(frozen=True, eq=False)
class Groundings:
    """The rows of a hard rule, which must hold, or of a term, which must not be -inf."""

    block: Block

    @property
    def origin(self) -> Origin:
        return self.block.origin

    @property
    def size(self) -> int:
        return self.block.size

    def broken(self, assignment: Assignment) -> Array:
        if self.block.is_hard:
            return np.flatnonzero(~self.block.node.values(assignment))
        return np.flatnonzero(self.block.contributions(assignment) == -math.inf)

    def around(self, rows: Array) -> Groundings:
        return Groundings(self.block.take(rows))

    def posted(self, rows: Array) -> Block:
        return self.block.take(rows)

    def describe(self, case: Case, row: int) -> GroundRule:
        return case.describe(self.block, row)


@dataclass(frozen=True, eq=False)
class GlobalRule:
    """A global constraint, which is one row."""

    constraint: GlobalConstraint
    size = 1

    @property
    def origin(self) -> Origin:
        return self.constraint.origin

    def broken(self, assignment: Assignment) -> Array:
        return np.flatnonzero(self.constraint.broken(assignment))

    def around(self, rows: Array) -> GlobalRule:
        return self

    def posted(self, rows: Array) -> GlobalConstraint:
        return self.constraint

    def describe(self, case: Case, row: int) -> GroundRule:
        return case.describe_global(self.constraint)


@dataclass(frozen=True, eq=False)
class ForbiddenEntries:
    """The `slots` of a score's table that hold -inf."""

    site: ScoreSite
    slots: Array

    @property
    def origin(self) -> Origin:
        return self.site.origin

    @property
    def size(self) -> int:
        return len(self.slots)

    @cached_property
    def _cells(self) -> Array:
        return ragged.owners(self.site.cell_sizes)[self.slots]

    def broken(self, assignment: Assignment) -> Array:
        selected = self.site.slot_block().node.values(assignment)
        return np.flatnonzero(np.isin(self.slots, selected))

    def around(self, rows: Array) -> ForbiddenEntries:
        return ForbiddenEntries(self.site, self.slots[np.isin(self._cells, self._cells[rows])])

    def posted(self, rows: Array) -> Block:
        table = np.zeros(self.site.layout.total)
        table[self.slots[rows]] = -math.inf
        return self.site.block(table).where(np.isin(self.site.cell, self._cells[rows]))

    def describe(self, case: Case, row: int) -> GroundRule:
        entry = self.site.layout.place(self.slots[row])
        return statement_rule(self.origin, text=f"{entry} is -inf")


def requirements_of(case: Case) -> Iterator[Requirements]:
    """All that can rule an assignment of the case out."""
    for block in case.problem.blocks():
        if block.is_hard or block.origin.kind == "objective":
            yield Groundings(block)
    yield from globals_and_entries(case)


def globals_and_entries(case: Case) -> Iterator[Requirements]:
    """The requirements that are in no block: global constraints, and scores of -inf."""
    yield from map(GlobalRule, case.problem.global_constraints)
    for site, table in zip(case.template.sites, case.tables):
        if site.frame.size and len(slots := np.flatnonzero(table == -math.inf)):
            yield ForbiddenEntries(site, slots)
