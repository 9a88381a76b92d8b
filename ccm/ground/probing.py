"""Evaluating the probes and keys of a join, whose faults are noted rather than raised."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE, Symbols
from ccm.errors import CCMError
from ccm.ground.frame import Frame
from ccm.language.check.probes import LARGEST_NUMBER, Need
from ccm.language.check.program import Expr

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

_MOST_ATTEMPTS = 128
_OTHER, _INTEGER, _REAL, _STRING = range(4)


@dataclass(eq=False)
class Column:
    """An expression's value in each row of a frame. Where it is not `known`, any value stands."""

    values: Array
    known: Array
    symbols: Symbols

    @cached_property
    def _sorts(self) -> Array:
        if self.values.dtype != CODE:
            return np.full(len(self.values), _REAL if self.values.dtype.kind == "f" else _INTEGER)
        return self.symbols.map(_sort, self.values)

    @cached_property
    def is_number(self) -> Array:
        return self.known & ((self._sorts == _INTEGER) | (self._sorts == _REAL))

    @cached_property
    def is_string(self) -> Array:
        return self.known & (self._sorts == _STRING)

    @cached_property
    def is_real(self) -> Array:
        return self.known & (self._sorts == _REAL)

    @cached_property
    def numbers(self) -> Array:
        """The values as integers or reals, with 0 for what is no number."""
        values = self.values
        if values.dtype == CODE:
            values = self.symbols.map(lambda v: v if _sort(v) in (_INTEGER, _REAL) else 0, values)
        return values.astype(np.int64) if values.dtype == bool else values

    @cached_property
    def magnitude(self) -> float:
        """The largest finite one."""
        sizes = np.abs(self.numbers)
        return float(sizes.max(initial=0, where=sizes < np.inf))

    def meets(self, need: Need, strings: bool) -> Array:
        """Where a probe holds. `strings` says which kind the ordered probes of its step are."""
        if need == Need.NUMBER:
            return self.is_number & (np.abs(self.numbers) < LARGEST_NUMBER)
        if need == Need.ORDERED:
            return self.is_string if strings else self.is_number
        return self.known


def _sort(value: object) -> int:
    if isinstance(value, int):
        return _INTEGER if abs(value) < LARGEST_NUMBER else _OTHER
    return _REAL if isinstance(value, float) else _STRING if isinstance(value, str) else _OTHER


class Side:
    """The members or the outer rows of a join.

    Each is `live` until a filter drops it, or until a probe fails on it. Then it is `unsure`, and
    no look-up may skip it.
    """

    def __init__(self, grounder: Grounder, frame: Frame) -> None:
        self.grounder, self.frame = grounder, frame
        self.live, self.unsure = np.ones(frame.size, bool), np.zeros(frame.size, bool)
        self._columns: dict[Expr, Column] = {}

    def column(self, expr: Expr) -> Column:
        """The values in the rows that are live when it is first asked for."""
        if expr not in self._columns:
            self._columns[expr] = self._evaluated(expr)
        return self._columns[expr]

    def doubt(self, holds: Array) -> None:
        self.unsure, self.live = self.unsure | (self.live & ~holds), self.live & holds

    def _evaluated(self, expr: Expr) -> Column:
        """Rows that fail are singled out by halving, for as long as they are few."""
        symbols, size = self.grounder.symbols, self.frame.size
        waiting, places, pieces = deque([self.live.nonzero()[0]]), [], []
        for _ in range(_MOST_ATTEMPTS):
            if not waiting:
                break
            rows = waiting.popleft()
            frame = self.frame if len(rows) == size else self.frame.take(rows)
            try:
                pieces.append(ragged.full(self.grounder.constant(expr, frame), len(rows)))
                places.append(rows)
            except CCMError:
                waiting += np.array_split(rows, 2) if len(rows) > 1 else ()
        known = np.zeros(size, bool)
        if not pieces:
            return Column(known, known, symbols)
        found = np.concatenate(symbols.unify(pieces))
        values, rows = np.full(size, found[0] if len(found) else 0), np.concatenate(places)
        values[rows], known[rows] = found, True
        return Column(values, known, symbols)
