"""Interval arithmetic. An interval is the arrays `(low, high)`, and a formula's lies in [0, 1]."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.operations import TOLERANCE, multiply

Interval = tuple[Array, Array]

# These rise with each operand, so they map the lows to the low and the highs to the high.
_MONOTONE: dict[str, np.ufunc] = {
    "and": np.minimum,
    "or": np.maximum,
    "+": np.add,
    "min": np.minimum,
    "max": np.maximum,
}


def reduce(name: str, elements: Interval, counts: Array) -> Interval:
    """The interval of `and`, `or`, `+`, `min` or `max` over each segment of the elements."""
    ufunc, empty = _MONOTONE[name], float(name == "and")
    low, high = (ragged.reduce(ufunc, end, counts, empty) for end in elements)
    return low, high


def hull(elements: Interval, counts: Array) -> Interval:
    """The least interval that holds all the elements of each segment."""
    low, high = elements
    return ragged.reduce(np.minimum, low, counts, 0), ragged.reduce(np.maximum, high, counts, 0)


def product(left: Interval, right: tuple[Array, ...]) -> Interval:
    """`right` is an interval, or one number."""
    corners = [multiply(a, b) for a in left for b in right]
    return functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)


def _monotone(ufunc: np.ufunc, *operands: Interval) -> Interval:
    lows, highs = zip(*operands)
    return functools.reduce(ufunc, lows), functools.reduce(ufunc, highs)


def _absolute(operand: Interval) -> Interval:
    low, high = operand
    return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)


def _quotient(dividend: Interval, divisor: Interval) -> Interval:
    return product(dividend, (1 / divisor[0],))


def _floored_quotient(dividend: Interval, divisor: Interval) -> Interval:
    # One wider than it need be, since the reciprocal is rounded.
    low, high = _quotient(dividend, divisor)
    return np.floor(low) - 1, np.ceil(high)


def _at_most(left: Interval, right: Interval) -> Interval:
    # Integers past 2**53 are not exact as reals, so nothing is concluded from them.
    is_exact = np.maximum(abs(left[1]), abs(right[0])) < 2**53
    is_apart = (left[0] - right[1] > TOLERANCE) & (np.maximum(abs(left[0]), abs(right[1])) < 2**53)
    return 1.0 * (is_exact & (left[1] - right[0] <= TOLERANCE)), 1.0 * ~is_apart


RULES: dict[str, Callable[..., Interval]] = {
    **{name: functools.partial(_monotone, ufunc) for name, ufunc in _MONOTONE.items()},
    "not": lambda a: (1 - a[1], 1 - a[0]),
    "neg": lambda a: (-a[1], -a[0]),
    "abs": _absolute,
    "if": lambda _, a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])),
    "*": product,
    "/": _quotient,
    "//": _floored_quotient,
    "%": lambda _, divisor: (np.minimum(divisor[0], 0), np.maximum(divisor[0], 0)),
    "<=": _at_most,
    "==": lambda a, b: _monotone(np.minimum, _at_most(a, b), _at_most(b, a)),
}
"""The interval of each operation, from those of its operands. A divisor is a constant."""
