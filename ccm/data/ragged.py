"""Ragged arrays: a flat array, and the `counts` of its consecutive segments.

With `counts = [2, 0, 3]`, the `starts` are [0, 2, 2], the `owners` are [0, 0, 2, 2, 2], and the
`spans` from 0 are [0, 1, 0, 1, 2].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

_WORTH_PACKING = 10_000


def starts(counts: Array) -> Array:
    """The first element of each segment."""
    return counts.cumsum() - counts


def owners(counts: Array) -> Array:
    """The segment of each element."""
    return np.arange(len(counts)).repeat(counts)


def spans(first: Array | int, counts: Array) -> Array:
    """`first[k], first[k] + 1, …` for each segment k. From 0, these are ranks in the segment."""
    shift = (first - starts(counts)).repeat(counts)
    shift += np.arange(len(shift))
    return shift


def full(values: Array, size: int) -> Array:
    """Broadcast an array of shape (), which stands for one value in every row, to (size,)."""
    return values if values.ndim else np.full(size, values)


def pick(values: Array, rows: Array) -> Array:
    """`values[rows]`, except that an array of shape () stays as it is."""
    return values[rows] if values.ndim else values


def find(ordered: Array, values: Array) -> Array:
    """The place of each value in a sorted array, or -1."""
    if not len(ordered):
        return np.full(values.shape, -1)
    places = np.minimum(ordered.searchsorted(values), len(ordered) - 1)
    return np.where(ordered[places] == values, places, -1)


def any_negative(values: Array) -> bool:
    # On short arrays this is several times quicker than `min` or `any`.
    return bool(np.count_nonzero(values < 0))


def reduce(ufunc: np.ufunc, values: Array, counts: Array, empty: Any) -> Array:
    """Reduce each segment; an empty one gives `empty`."""
    filled = counts > 0
    if filled.all():
        return ufunc.reduceat(values, starts(counts)) if len(counts) else values[:0]
    result = np.full(len(counts), empty, values.dtype)
    result[filled] = ufunc.reduceat(values, starts(counts)[filled]) if len(values) else []
    return result


def argmax(values: Array, counts: Array) -> Array:
    """The rank of the first largest element of each segment, none of which is empty."""
    if len(counts) and len(values) == counts[0] * len(counts) and (counts == counts[0]).all():
        return values.reshape(len(counts), -1).argmax(axis=1)
    first = starts(counts)
    best = np.flatnonzero(values == reduce(np.maximum, values, counts, 0).repeat(counts))
    return best[best.searchsorted(first)] - first


def product(factors: Sequence[Array]) -> tuple[Array, list[Array]]:
    """All combinations of one element from each factor's segment, the last varying fastest.

    Gives their count for each segment, and for each factor the rank that each one takes from it.
    """
    counts = np.prod(factors, axis=0)
    rest, ranks = spans(0, counts), []
    for factor in factors[:0:-1]:
        rest, rank = np.divmod(rest, factor.repeat(counts))
        ranks.append(rank)
    return counts, [rest, *ranks[::-1]]


def group(*columns: Array) -> tuple[Array, Array]:
    """Number the distinct rows of these columns in sorted order.

    Gives the first row of each group, and each row's group.
    """
    if len(columns[0]) > _WORTH_PACKING and (packed := _packed(columns)) is not None:
        columns = (packed,)
    order = np.lexsort(columns[::-1])
    is_new = np.zeros(len(order), bool)
    is_new[:1] = True
    for column in columns:
        ordered = column[order]
        is_new[1:] |= ordered[1:] != ordered[:-1]
    groups = np.empty(len(order), np.intp)
    groups[order] = is_new.cumsum() - 1
    return order[is_new], groups


def _packed(columns: Sequence[Array]) -> Array | None:
    """One integer for each row that sorts as the row does, and more quickly; None if too wide."""
    packed, room = np.zeros(len(columns[0]), np.int64), 2**62
    for column in columns:
        if column.dtype.kind != "i":
            return None
        least = int(column.min())
        size = int(column.max()) - least + 1
        if not (room := room // size):
            return None
        packed = packed * size + (column.astype(np.int64) - least)
    return packed


def total(rows: Array, weights: Array, size: int) -> Array:
    """`result[r]` is the sum of the `weights[k]` with `rows[k]` = r, of shape (size,)."""
    return np.bincount(rows, weights, size).astype(float, copy=False)
