"""Costs and rows for solvers that take only integers, or only so many digits.

Rounding never loses a solution, and what it may hide of the objective is reported.
"""

from __future__ import annotations

import decimal

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ilp.encode.matrix import Matrix, Rows

_OBJECTIVE_BITS = 60
_EXACT_BITS = 52
_ROUNDED_ROW_BITS = 40
_NOISE = 4e-16
_FAINT = 1e-8
_SMALL = 1e-3
_WIDE = 100
_MAGNIFIED_ROW_BITS = 24
_MAGNIFIED_COST_BITS = 16


def whole_costs(matrix: Matrix) -> tuple[Array, float]:
    """The costs times a scale, as whole numbers, and that scale.

    It is the least power of ten that is exact, or else the greatest power of two that fits.
    """
    cost, reach = matrix.cost, float(abs(matrix.cost) @ extents(matrix.lower, matrix.upper))
    for digits in range(10):
        scaled = cost * 10.0**digits
        is_exact = (abs(scaled - scaled.round()) <= _NOISE * abs(scaled)).all()
        if is_exact and reach * 10.0**digits < 2.0**_OBJECTIVE_BITS:
            return scaled.round(), 10.0**digits
    scale = float(_scale(np.array(reach), _OBJECTIVE_BITS))
    return np.ceil(cost * scale), scale


def short_costs(matrix: Matrix, digits: int) -> Array:
    """The costs rounded up to so many significant digits."""
    context = decimal.Context(digits, decimal.ROUND_CEILING)
    return np.array([float(context.create_decimal(repr(c))) for c in matrix.cost.tolist()])


def hidden_gain(matrix: Matrix, used: Array, solution: Array) -> float:
    """A bound on how far from optimal a solution can be that is optimal under rounded costs.

    It is the most that `(cost − used) · (x − solution)` can be within the columns' bounds.
    """
    error = matrix.cost - used
    moves = error * (matrix.lower - solution), error * (matrix.upper - solution)
    return float(np.maximum(*moves).sum())


def whole_rows(matrix: Matrix) -> Rows:
    """Rows of whole numbers, with finite sides, that admit all that the matrix's rows admit."""
    rows = matrix.rows
    owners = ragged.owners(np.diff(rows.starts))

    def total(terms: Array) -> Array:
        return ragged.total(owners, terms, len(rows))

    def extremes(factors: Array) -> tuple[Array, Array]:
        ends = factors * matrix.lower[rows.columns], factors * matrix.upper[rows.columns]
        return total(np.minimum(*ends)), total(np.maximum(*ends))

    reach = total(abs(rows.coefficients) * extents(matrix.lower, matrix.upper)[rows.columns])
    is_whole = total(rows.coefficients != rows.coefficients.round()) == 0
    is_exact = is_whole & (reach < 2.0**_EXACT_BITS)
    scale = np.where(is_exact, 1.0, _scale(reach, _ROUNDED_ROW_BITS))
    scaled = rows.coefficients * scale[owners]
    coefficients = scaled.round()
    least_error, most_error = extremes(coefficients - scaled)
    margin = np.where(is_exact, 0.0, 1.0)
    lower = np.ceil(rows.lower * scale + least_error - margin)
    upper = np.floor(rows.upper * scale + most_error + margin)
    low, high = extremes(coefficients)
    sides = (np.clip(side, low - 1, high + 1) for side in (lower, upper))
    return Rows(rows.starts, rows.columns, coefficients, *sides)


def magnified_rows(rows: Rows, extent: Array) -> Rows:
    """The same rows, scaled up where all coefficients are small, or tiny ones can add up.

    HiGHS's presolve loses solutions of a row that is as small as its tolerance. And HiGHS and SCIP
    take a coefficient of 1e-9 or less for zero, however large its column can be.
    """
    sizes = abs(rows.coefficients)
    if sizes.min(initial=1) > _SMALL:
        return rows
    lengths = np.diff(rows.starts)
    largest = ragged.reduce(np.maximum, sizes, lengths, 0.0)
    owners, reach = ragged.owners(lengths), sizes * extent[rows.columns]
    matters = ragged.total(owners, reach * (sizes <= _FAINT), len(rows)) > _FAINT
    scale = _scale(ragged.total(owners, reach, len(rows)), _MAGNIFIED_ROW_BITS)
    least_scale = np.where(largest <= _SMALL, _scale(largest, 0), 1.0)
    scale = np.maximum(np.where(matters, scale, 1.0), least_scale)
    sides = rows.lower * scale, rows.upper * scale
    return Rows(rows.starts, rows.columns, rows.coefficients * scale[owners], *sides)


def centred(matrix: Matrix) -> tuple[Matrix, Array]:
    """The program over columns whose ranges include 0, and what to add to its solutions.

    A range such as 123456700..123456799 then needs two digits. Nothing moves unless that is exact.
    """
    origin, rows = np.clip(0.0, matrix.lower, matrix.upper), matrix.rows
    origin[abs(origin) < _WIDE] = 0
    if not origin.any():
        return matrix, origin
    owners = ragged.owners(np.diff(rows.starts))
    terms = rows.coefficients * origin[rows.columns]
    is_whole = (rows.coefficients % 1 == 0) | (terms == 0)
    if (
        not is_whole.all()
        or ragged.total(owners, abs(terms), len(rows)).max(initial=0) > 2.0**_EXACT_BITS
    ):
        return matrix, np.zeros_like(origin)
    shift = ragged.total(owners, terms, len(rows))
    moved = Rows(
        rows.starts, rows.columns, rows.coefficients, rows.lower - shift, rows.upper - shift
    )
    offset = matrix.offset + float(matrix.cost @ origin)
    return Matrix(matrix.cost, offset, matrix.lower - origin, matrix.upper - origin, moved), origin


def cost_magnifier(cost: Array, extent: Array) -> float:
    """A factor that scales the costs up if a column is wide.

    A solver ignores a tiny reduced cost, which can matter over a range of millions.
    """
    if extent.max(initial=1) <= _WIDE:
        return 1.0
    return max(float(_scale(abs(cost).max(initial=0), _MAGNIFIED_COST_BITS)), 1.0)


def extents(lower: Array, upper: Array) -> Array:
    """How far from zero each column can be, and at least 1."""
    return np.maximum(np.maximum(abs(lower), abs(upper)), 1)


def _scale(reach: Array, bits: int) -> Array:
    """Powers of two, by which floats multiply exactly, that bring the reach to so many bits."""
    return np.ldexp(1.0, np.minimum(bits - np.frexp(reach)[1], 200))
