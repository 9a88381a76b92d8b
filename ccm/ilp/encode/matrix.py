"""An integer linear program as plain arrays, which is all that a solver sees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ccm import clock
from ccm.data.ragged import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """`lower[r] <= Σ coefficients[k] × x[columns[k]] <= upper[r]`, over row r's terms k.

    Those are `starts[r]:starts[r + 1]`. Each row is an equality, or has a `lower` of -inf. No
    column occurs twice in a row. A row with no terms is one that cannot hold.
    """

    starts: Array
    columns: Array
    coefficients: Array
    lower: Array
    upper: Array

    def __len__(self) -> int:
        return len(self.upper)

    def __iter__(self) -> Iterator[tuple[list[int], list[float], float, float]]:
        """Each row's columns, coefficients, lower side and upper side."""
        starts, columns = self.starts.tolist(), self.columns.tolist()
        coefficients, sides = self.coefficients.tolist(), (self.lower.tolist(), self.upper.tolist())
        for start, end, low, high in zip(starts, starts[1:], *sides):
            clock.check()
            yield columns[start:end], coefficients[start:end], low, high


@dataclass(frozen=True, eq=False)
class Matrix:
    """Maximise `cost · x + offset` over integers x between the finite `lower` and `upper`."""

    cost: Array
    offset: float
    lower: Array
    upper: Array
    rows: Rows
