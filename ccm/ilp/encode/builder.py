"""Columns, rows and costs as they are made, each with the grounding that it came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.nodes import Const
from ccm.ilp.encode.linear import Linear
from ccm.ilp.encode.matrix import Matrix, Rows

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Site:
    """Where expressions come from: the k-th being encoded is part of row `rows[k]` of the block."""

    block: Block
    rows: Array

    @staticmethod
    def of(block: Block) -> Site:
        return Site(block, np.arange(block.size))

    @staticmethod
    def unbound(origin: Origin, instance: Array) -> Site:
        """For rows that belong to no grounding: the k-th is in `instance[k]`."""
        return Site.of(Block(origin, Const(True, len(instance)), instance))

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def instance(self) -> Array:
        return self.block.instance[self.rows]

    def take(self, rows: Array) -> Site:
        return Site(self.block, self.rows[rows])


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    first: int
    site: Site
    describe: Callable[[int], str]
    """For the k-th column: a variable's name, such as `(tag[2] == B)`, or what a helper means."""
    is_helper: bool


@dataclass(frozen=True, eq=False)
class RowGroup:
    """Each expression is at most 0, or equal to it."""

    site: Site
    expressions: Linear
    is_equality: bool


class Builder:
    """`cost`, `lower`, `upper` and `instance` are (columns,), and `offset` is (instances,)."""

    def __init__(self, instances: int) -> None:
        self.cost, self.lower, self.upper = np.empty(0), np.empty(0), np.empty(0)
        self.instance = np.empty(0, np.intp)
        self.offset = np.zeros(instances)
        self.column_groups: list[ColumnGroup] = []
        self.row_groups: list[RowGroup] = []

    def add_columns(
        self,
        site: Site,
        describe: Callable[[int], str],
        low: Array | float = 0.0,
        high: Array | float = 1.0,
        is_helper: bool = True,
    ) -> Linear:
        """One integer column for each row of the site."""
        clock.check()
        first, zeros = len(self.cost), np.zeros(site.size)
        low, high = zeros + low, zeros + high
        if site.size:
            self.column_groups.append(ColumnGroup(first, site, describe, is_helper))
            self.cost = np.concatenate([self.cost, zeros])
            self.lower = np.concatenate([self.lower, low])
            self.upper = np.concatenate([self.upper, high])
            self.instance = np.concatenate([self.instance, site.instance])
        return Linear.of_columns(np.arange(first, first + site.size), low, high)

    def at_most_zero(self, expressions: Linear, site: Site) -> None:
        """Add the rows `expressions ≤ 0`, unless their bounds show that all of them hold."""
        clock.check()
        if expressions.high.max(initial=0) > 0:
            self.row_groups.append(RowGroup(site, expressions, is_equality=False))

    def zero(self, expressions: Linear, site: Site) -> None:
        """Add the rows `expressions = 0`."""
        clock.check()
        if expressions.size:
            self.row_groups.append(RowGroup(site, expressions, is_equality=True))

    def impossible(self, site: Site) -> None:
        """Add rows that cannot hold."""
        self.at_most_zero(Linear.of_constants(np.ones(site.size)), site)

    def add_cost(self, expressions: Linear, instance: Array) -> None:
        self.cost += ragged.total(expressions.columns, expressions.coefficients, len(self.cost))
        self.offset += ragged.total(instance, expressions.constant, len(self.offset))

    def objective(self, solution: Array) -> Array:
        """Each instance's part of the objective."""
        return self.offset + ragged.total(self.instance, self.cost * solution, len(self.offset))

    def matrix(self) -> Matrix:
        rows, _ = self.rows()
        return Matrix(self.cost, float(self.offset.sum()), self.lower, self.upper, rows)

    def rows(self, first_group: int = 0) -> tuple[Rows, Array]:
        """The rows of the groups from that one on, less those that always hold.

        Also gives the place of each among all the rows of those groups.
        """
        groups = self.row_groups[first_group:]
        sizes = np.array([group.site.size for group in groups], np.intp)
        parts = [group.expressions for group in groups]

        def joined(arrays: list[Array], dtype: type = float) -> Array:
            return np.concatenate([np.empty(0, dtype), *arrays])

        rows = joined(
            [part.rows + first for part, first in zip(parts, ragged.starts(sizes))], np.intp
        )
        columns = joined([part.columns for part in parts], np.intp)
        clock.check()
        rows, columns, coefficients = _merged(
            rows, columns, joined([p.coefficients for p in parts])
        )
        bound = -joined([part.constant for part in parts]) + 0.0
        is_equality = np.array([group.is_equality for group in groups], bool).repeat(sizes)
        lengths = np.bincount(rows, minlength=len(bound))
        empty_holds = np.where(is_equality, abs(bound) <= _ROUNDING, bound >= -_ROUNDING)
        binds = is_equality | (joined([part.high for part in parts]) > 0)
        kept = np.where(lengths > 0, binds, ~empty_holds)
        terms = kept[rows]
        starts = np.concatenate([[0], lengths[kept].cumsum()])
        lower = np.where(is_equality, bound, -np.inf)[kept]
        return Rows(
            starts, columns[terms], coefficients[terms], lower, bound[kept]
        ), kept.nonzero()[0]


def _merged(rows: Array, columns: Array, coefficients: Array) -> tuple[Array, Array, Array]:
    """Terms in order of row and column, with repeats added up and zeros dropped."""
    if not len(rows):
        return rows, columns, coefficients
    keys = rows * (columns.max() + 1) + columns
    order = keys.argsort(kind="stable")
    clock.check()
    keys = keys[order]
    firsts = np.concatenate([[True], keys[1:] != keys[:-1]]).nonzero()[0]
    sums = np.add.reduceat(coefficients[order], firsts)
    kept = order[firsts[sums != 0]]
    return rows[kept], columns[kept], sums[sums != 0]
