"""Frames: the values of the bound names, with one row for each grounding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Symbols
from ccm.language.check.program import Binder, Target


class Frame:
    """Each row is an instance, and a value for each enclosing binder.

    Only the innermost binder's values are stored. The others are gathered from the parent's
    `rows` when first asked for.
    """

    def __init__(
        self, parent: Frame | None, rows: Array, binder: Binder | None, values: Array
    ) -> None:
        self.parent = parent
        self.rows = rows
        self.size = len(rows)
        self.binder = binder
        self.columns = {binder: values}

    @staticmethod
    def of_instances(count: int) -> Frame:
        numbers = np.arange(count)
        return Frame(None, numbers, None, numbers)

    @property
    def instance(self) -> Array:
        return self.column(None)

    def column(self, binder: Binder | None) -> Array:
        """The binder's value in each row, of shape (size,). The binder None gives the instance."""
        if binder not in self.columns:
            assert self.parent
            self.columns[binder] = self.parent.column(binder).take(self.rows)
        return self.columns[binder]

    def bind(self, binder: Binder, values: Array, counts: Array) -> Frame:
        """An inner frame in which row r has `counts[r]` children, with the next `values`."""
        return Frame(self, ragged.owners(counts), binder, values)

    def take(self, rows: Array) -> Frame:
        return Frame(self.parent, self.rows[rows], self.binder, self.columns[self.binder][rows])

    def rows_in(self, ancestor: Frame) -> Array:
        """The row of an enclosing frame from which each of these rows descends."""
        assert self.parent
        return self.rows if self.parent is ancestor else self.parent.rows_in(ancestor)[self.rows]

    def bindings(self, row: int, symbols: Symbols) -> dict[str, Any]:
        if self.parent is None or self.binder is None:
            return {}
        outer = self.parent.bindings(self.rows[row], symbols)
        value = symbols.item(self.columns[self.binder], row)
        return outer | dict(_unpacked(self.binder.target, value))


def _unpacked(target: Target | None, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, str):
        yield target, value
    elif target and isinstance(value, tuple):
        for part, component in zip(target, value):
            yield from _unpacked(part, component)
