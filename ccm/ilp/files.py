"""The LP and free MPS file formats."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ccm.ilp.encode.matrix import Matrix, Rows
from ccm.ilp.listing import Listing
from ccm.ilp.names import distinct, row_names
from ccm.render.paragraphs import wrapped

_LONGEST_COMMENT = 200


@dataclass(frozen=True, eq=False)
class Export:
    """A program as other tools want it: with plain names, and with at least one column."""

    matrix: Matrix
    sign: float
    names: list[str]
    row_names: list[str]

    @staticmethod
    def of(listing: Listing) -> Export:
        """The export of a listing."""
        matrix = listing.matrix
        if not len(matrix.cost):
            matrix = replace(matrix, cost=np.zeros(1), lower=np.zeros(1), upper=np.zeros(1))
        names = distinct(listing.names) or ["unused"]
        return Export(matrix, listing.sign, names, row_names(listing))

    def portable(self) -> Export:
        """With a last column, fixed at 1, for the objective's constant, which some readers refuse,
        drop or negate. GLPK also needs a row.
        """
        matrix, names, rows = self.matrix, self.names, self.row_names
        if matrix.offset:
            columns = (matrix.cost, matrix.offset), (matrix.lower, 1.0), (matrix.upper, 1.0)
            cost, lower, upper = (np.append(*each) for each in columns)
            matrix = Matrix(cost, 0.0, lower, upper, matrix.rows)
            names = distinct([*names, "constant"])
        if not rows:
            first, one = np.zeros(1, np.intp), np.ones(1)
            idle = Rows(np.arange(2), first, one, -np.inf * one, matrix.upper[:1])
            matrix, rows = replace(matrix, rows=idle), ["idle"]
        return Export(matrix, self.sign, names, rows)


def lp_lines(listing: Listing) -> Iterator[str]:
    """The lines of a file in the LP format."""
    export = Export.of(listing).portable()
    matrix, names, sign = export.matrix, export.names, export.sign

    def terms(columns: Sequence[int], factors: Sequence[float]) -> list[str]:
        return [f"{_signed(factor)} {names[column]}" for column, factor in zip(columns, factors)]

    def statement(*words: str) -> Iterator[str]:
        return (f" {line}" for line in wrapped(words))

    yield from _legend("\\", listing, names)
    yield listing.sense.capitalize()
    # Naming every column here keeps their order.
    objective = terms(range(len(names)), (sign * matrix.cost).tolist())
    yield from statement("obj:", *objective)
    yield "Subject To"
    for name, (columns, factors, low, high) in zip(export.row_names, matrix.rows):
        side = f"{'=' if low == high else '<='} {_number(high)}"
        yield from statement(f"{name}:", *terms(columns or [0], factors or [0.0]), side)
    yield "Bounds"
    for name, low, high in zip(names, matrix.lower.tolist(), matrix.upper.tolist()):
        yield f" {_number(low)} <= {name} <= {_number(high)}"
    yield "Generals"
    yield from statement(*names)
    yield "End"


def mps_lines(listing: Listing) -> Iterator[str]:
    """The lines of a file in the free MPS format, with an `OBJSENSE` section if it maximises."""
    export = Export.of(listing).portable()
    matrix, names, sign = export.matrix, export.names, export.sign
    yield from _legend("*", listing, names)
    yield "NAME ccm FREE"
    if sign > 0:
        yield from ("OBJSENSE", "    MAX")
    yield from ("ROWS", " N obj")
    entries = [[("obj", cost)] for cost in (sign * matrix.cost).tolist()]
    for name, (columns, factors, low, high) in zip(export.row_names, matrix.rows):
        yield f" {'E' if low == high else 'L'} {name}"
        for column, factor in zip(columns, factors):
            entries[column].append((name, factor))
    yield from ("COLUMNS", "    MARKER 'MARKER' 'INTORG'")
    for name, own in zip(names, entries):
        yield from (f"    {name} {row} {_number(factor)}" for row, factor in own)
    yield from ("    MARKER 'MARKER' 'INTEND'", "RHS")
    sides = zip(export.row_names, matrix.rows.upper.tolist())
    yield from (f"    RHS {row} {_number(side)}" for row, side in sides if side)
    yield "BOUNDS"
    for name, low, high in zip(names, matrix.lower.tolist(), matrix.upper.tolist()):
        yield from (f" LO BOUND {name} {_number(low)}", f" UP BOUND {name} {_number(high)}")
    yield "ENDATA"


def _legend(mark: str, listing: Listing, names: Sequence[str]) -> Iterator[str]:
    """Comments that say what each renamed column and each helper stands for."""
    meanings = {column: meaning for column, meaning, _ in listing.helpers()}
    for column, (name, original) in enumerate(zip(names, listing.names)):
        if (meaning := meanings.get(column, original)) != name:
            yield f"{mark} {name}: {meaning.encode('unicode_escape').decode()}"[:_LONGEST_COMMENT]


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {_number(abs(value))}"
