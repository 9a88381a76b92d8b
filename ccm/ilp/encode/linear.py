"""A batch of linear expressions over integer columns, one for each row of a node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Flag

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array

_NO_TERMS = np.empty(0, np.intp)


class Side(Flag):
    """Which way an encoding may err: `UNDER` means encoding ≤ value, and `OVER` encoding ≥ value.

    Either way, some values of the helper columns make the two equal. A hard rule needs only one
    side of each subformula, and so only half of its rows.
    """

    UNDER = 1
    OVER = 2
    EXACT = 3

    @property
    def flipped(self) -> Side:
        return self if self is Side.EXACT else ~self

    def times(self, factors: Array) -> Side:
        """The side needed of something that is multiplied by these factors."""
        if factors.min(initial=0) >= 0:
            return self
        return self.flipped if factors.max() <= 0 else Side.EXACT


@dataclass(frozen=True, eq=False)
class Linear:
    """Row r is `constant[r] + Σ { coefficients[k] × x[columns[k]] for k with rows[k] = r }`.

    `rows`, `columns` and `coefficients` have the shape (terms,), in no particular order.
    `constant`, `low` and `high` have the shape (size,), and row r lies between `low[r]` and
    `high[r]`.
    """

    rows: Array
    columns: Array
    coefficients: Array
    constant: Array
    low: Array
    high: Array

    # Makes `array + linear` reach __radd__.
    __array_ufunc__ = None

    @staticmethod
    def of_constants(values: Array) -> Linear:
        values = values.astype(float, copy=False)
        return Linear(_NO_TERMS, _NO_TERMS, np.empty(0), values, values, values)

    @staticmethod
    def of_columns(columns: Array, low: Array, high: Array) -> Linear:
        """Row r is the column `columns[r]`, which has these bounds."""
        size = len(columns)
        return Linear(np.arange(size), columns, np.ones(size), np.zeros(size), low, high)

    @staticmethod
    def of_bits(columns: Array) -> Linear:
        return Linear.of_columns(columns, np.zeros(len(columns)), np.ones(len(columns)))

    @staticmethod
    def sum(parts: Sequence[Linear]) -> Linear:
        """The sum, row by row, of parts of one size."""
        first, *rest = parts
        if not rest:
            return first
        return Linear(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.coefficients for part in parts]),
            sum((part.constant for part in rest), first.constant),
            sum((part.low for part in rest), first.low),
            sum((part.high for part in rest), first.high),
        )

    @staticmethod
    def merge(parts: Sequence[Linear], rows: Sequence[Array], size: int) -> Linear:
        """`parts[k]` supplies the rows `rows[k]`."""
        return Linear.sum([part.sum_into(places, size) for part, places in zip(parts, rows)])

    @staticmethod
    def stack(parts: Sequence[Linear]) -> Linear:
        """The rows of all parts, one part after another."""
        ends = np.cumsum([part.size for part in parts])
        rows = [np.arange(end - part.size, end) for part, end in zip(parts, ends)]
        return Linear.merge(parts, rows, int(ends[-1]))

    @property
    def size(self) -> int:
        return len(self.constant)

    @property
    def is_integer(self) -> bool:
        return all(
            (numbers == numbers.round()).all() for numbers in (self.coefficients, self.constant)
        )

    @property
    def is_bit(self) -> bool:
        """Whether every row is 0 or 1."""
        return self.low.min(initial=0) >= 0 and self.high.max(initial=0) <= 1 and self.is_integer

    def __add__(self, other: Linear | Array | float) -> Linear:
        if isinstance(other, Linear):
            return Linear.sum([self, other])
        shifted = self.constant + other, self.low + other, self.high + other
        return Linear(self.rows, self.columns, self.coefficients, *shifted)

    __radd__ = __add__

    def __neg__(self) -> Linear:
        return Linear(
            self.rows, self.columns, -self.coefficients, -self.constant, -self.high, -self.low
        )

    def __sub__(self, other: Linear | Array | float) -> Linear:
        return self + -other

    def __rsub__(self, other: Array | float) -> Linear:
        return -self + other

    def __mul__(self, factors: Array | float) -> Linear:
        factors = np.asarray(factors, float)
        coefficients = self.coefficients * ragged.pick(factors, self.rows)
        ends = self.low * factors, self.high * factors
        constant = self.constant * factors
        return Linear(
            self.rows, self.columns, coefficients, constant, np.minimum(*ends), np.maximum(*ends)
        )

    def within(self, low: Array | float, high: Array | float) -> Linear:
        """The same expressions, known to lie between these bounds."""
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    def sum_into(self, owners: Array, size: int) -> Linear:
        """Row r is added to row `owners[r]` of the result."""
        totals = (ragged.total(owners, part, size) for part in (self.constant, self.low, self.high))
        return Linear(owners[self.rows], self.columns, self.coefficients, *totals)

    def take(self, rows: Array) -> Linear:
        """These rows, in this order; they may repeat."""
        lengths = np.bincount(self.rows, minlength=self.size)
        counts = lengths[rows]
        terms = self.rows.argsort(kind="stable")[ragged.spans(ragged.starts(lengths)[rows], counts)]
        return Linear(
            ragged.owners(counts),
            self.columns[terms],
            self.coefficients[terms],
            self.constant[rows],
            self.low[rows],
            self.high[rows],
        )

    def value(self, solution: Array) -> Array:
        """Each row's value, from one for each column: (columns,) to (size,)."""
        terms = self.coefficients * solution[self.columns]
        return self.constant + ragged.total(self.rows, terms, self.size)
