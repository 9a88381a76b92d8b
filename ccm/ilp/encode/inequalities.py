"""`e ≤ 0` within the language's tolerance, or its negation, unless a relaxation term r is ≥ 1.

    e ≤ M × r,     where M is the most that e can be

The tolerance is finer than any solver's, so e is scaled to integers where that is exact; its
negation is then `1 − e ≤ 0`. Any other row admits the boundary on both sides, and answers are
checked afterwards. In an exported ILP, a short row is instead moved to the nearest values that
e can take on each side of the boundary.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.operations import TOLERANCE
from ccm.ilp.encode.builder import Builder, Site
from ccm.ilp.encode.linear import Linear

_SCALES = (1, 2, 3, 4, 6, 10, 12, 60, 100, 300, 840, 1000, 2520, 10_000, 25_200, 100_000, 252_000)
_LARGEST_COEFFICIENT = 1e7
# Rounding in sums of reals must not make a row tighter than its formula.
_SLACK = 1e-13
_MOST_VALUES = 4096
_CLEAR_GAP = 1e-5
CHECKED_MARGIN = 1e-5
"""The margin where answers are checked. Without one, near misses can derail a solver's presolve."""


class Inequality:
    """`holds ≤ 0` says that the expression is at most 0, and `fails ≤ 0` that it is not.

    Given the builder of its `columns`, it looks for a gap in the expression's values around 0. A
    row that is still not exact admits what lies within `margin` of the boundary.
    """

    def __init__(
        self, expressions: Linear, columns: Builder | None = None, margin: float = 0.0
    ) -> None:
        if expressions.is_integer:
            self.is_exact = np.ones(expressions.size, bool)
            self.holds = _whole_bounds(expressions)
            self.fails = 1 - self.holds
            return
        scale = _integer_scales(expressions)
        self.is_exact = exact = scale > 0
        scale = np.where(exact, scale, 1.0)
        terms = (expressions - expressions.constant) * scale
        terms = _rounded(terms, exact)
        limit = (TOLERANCE - expressions.constant) * scale
        # Each near miss that the margin admits costs a cut, so keep it far below any coefficient.
        slack = np.minimum(margin, _least_coefficients(expressions) / 1000)
        slack += _SLACK * np.maximum(abs(expressions.low), abs(expressions.high))
        below = np.where(exact, np.floor(limit), limit + slack)
        above = np.where(exact, np.floor(limit) + 1, limit - slack)
        if columns:
            for row, values in _values(terms, (~exact).nonzero()[0], columns):
                if gap := _gap_around(limit[row], values):
                    below[row], above[row], exact[row] = *gap, True
        self.holds, self.fails = terms - below, above - terms

    def post(self, builder: Builder, site: Site, truth: bool, relaxation: Linear | None) -> None:
        excess = self.holds if truth else self.fails
        if relaxation is not None:
            excess = excess - relaxation * np.maximum(excess.high, 0)
        builder.at_most_zero(excess, site)


def _gap_around(limit: float, values: Array) -> tuple[float, float] | None:
    """The values next to the limit, if a solver can tell them apart."""
    padded = np.concatenate([[values[0] - 1], values, [values[-1] + 1]])
    place, size = values.searchsorted(limit, side="right"), abs(values).max()
    below, above = padded[place] + _SLACK * size, padded[place + 1] - _SLACK * size
    return (below, above) if above - below > _CLEAR_GAP * max(size, 1.0) else None


def _values(terms: Linear, rows: Array, builder: Builder) -> Iterator[tuple[int, Array]]:
    """Each of these rows that has few values, with all that its columns' bounds allow, in order."""
    chosen = terms.take(rows)
    ends = chosen.rows.searchsorted(np.arange(len(rows) + 1))
    for row, start, end in zip(rows.tolist(), ends, ends[1:]):
        values = np.zeros(1)
        for column, factor in zip(chosen.columns[start:end], chosen.coefficients[start:end]):
            low, high = builder.lower[column], builder.upper[column]
            if len(values) * (high - low + 1) > _MOST_VALUES:
                break
            values = np.unique(values[:, None] + factor * np.arange(low, high + 1))
        else:
            yield row, values


def _whole_bounds(expressions: Linear) -> Linear:
    return replace(
        expressions, low=np.ceil(expressions.low - 1e-6), high=np.floor(expressions.high + 1e-6)
    )


def _rounded(terms: Linear, exact: Array) -> Linear:
    whole = _whole_bounds(terms)
    return replace(
        terms,
        coefficients=np.where(exact[terms.rows], terms.coefficients.round(), terms.coefficients),
        low=np.where(exact, whole.low, terms.low),
        high=np.where(exact, whole.high, terms.high),
    )


def _least_coefficients(expressions: Linear) -> Array:
    least, sizes = np.full(expressions.size, np.inf), abs(expressions.coefficients)
    np.minimum.at(least, expressions.rows[sizes > 0], sizes[sizes > 0])
    return least


def _integer_scales(expressions: Linear) -> Array:
    """For each row, a factor that makes all its coefficients integers, or 0."""
    rows, sizes = expressions.rows, abs(expressions.coefficients)
    rows, sizes = rows[sizes > 0], sizes[sizes > 0]
    least = _least_coefficients(expressions)
    scales = np.where(least == np.inf, 1.0, 0.0)
    for unit in (np.ones(expressions.size), least):
        for multiple in _SCALES:
            if not len(rows):
                return scales
            scaled = sizes * multiple / unit[rows]
            wrong = (abs(scaled - scaled.round()) > 1e-14 * scaled) | (scaled < 0.5)
            if multiple > 1 or unit is least:
                wrong |= scaled > _LARGEST_COEFFICIENT
            fits = (ragged.total(rows, wrong, expressions.size) == 0) & (scales == 0)
            scales[fits] = multiple / unit[fits]
            rows, sizes = rows[~fits[rows]], sizes[~fits[rows]]
    return scales
