"""Score tables as one flat array of floats."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.containers import describe, opened
from ccm.data.layout import Layout
from ccm.data.nesting import as_lists, flatten
from ccm.data.ragged import Array
from ccm.errors import DataError


def read_scores(
    layout: Layout,
    tables: Sequence[Any],
    needed: Array | None,
    default: Array | None,
    boolean: bool,
) -> Array:
    """Every entry is finite or -inf; one that is not `needed` is 0.

    `default` has a value for each instance. A `boolean` table may leave its last axis out.
    """
    values = _from_arrays(layout, tables, boolean)
    if values is None:
        try:
            values = _from_lists(layout, tables, boolean)
        except (TypeError, ValueError, OverflowError):
            values = np.array(list(map(_number, _entries(layout, tables, boolean))), float)
    if needed is not None:
        values = np.where(needed, values, 0.0)
    if not values.max(initial=0.0) < math.inf:
        values = _repaired(layout, values, _entries(layout, tables, boolean), default)
    return values


def _from_arrays(layout: Layout, tables: Sequence[Any], boolean: bool) -> Array | None:
    """The quick way, for NumPy arrays of just the right shapes; None for anything else."""
    if set(map(type, tables)) != {np.ndarray} or layout.cells:
        return None
    if any(dimension.given and dimension.given.has_keys for dimension in layout.dimensions):
        return None
    log_odds = boolean and tables[0].ndim < len(layout.sizes)
    sizes = [size.tolist() for size in layout.sizes[: -1 if log_odds else None]]
    if [table.shape for table in tables] != list(zip(*sizes)):
        return None
    # Stacking is quicker than flattening each table, where they differ in length alone.
    is_stack = sizes and all(size.count(size[0]) == len(size) for size in sizes[1:])
    try:
        values = np.concatenate(tables, axis=0 if is_stack else None, dtype=float).ravel()
    except TypeError:
        return None
    return _with_false(values) if log_odds else values


def _from_lists(layout: Layout, tables: Sequence[Any], boolean: bool) -> Array:
    last = len(layout.dimensions) - 1
    rows = flatten(layout, tables, last)
    if boolean and rows and isinstance(rows[len(rows) // 2 - 1], float | int | None):
        with contextlib.suppress(TypeError, ValueError):
            return _with_false(np.fromiter(rows, float, len(rows)))
    rows = as_lists(layout, _as_pairs(layout, rows) if boolean else rows, last)
    return np.fromiter(chain.from_iterable(rows), float, layout.total)


def _with_false(log_odds: Array) -> Array:
    """Scores for `true` alone as (false, true) pairs, in which `false` scores 0."""
    pairs = np.zeros(2 * len(log_odds))
    pairs[1::2] = log_odds
    return pairs


def _as_pairs(layout: Layout, rows: list[Any]) -> list[Any]:
    """Rows of a Boolean table as (false, true) pairs. A bare number scores `true`.

    A missing row counts as a missing score for `true`, unless its instance gives pairs.
    """
    rows = list(map(opened, rows))
    instances = ragged.owners(layout.count_to(len(layout.dimensions) - 1)).tolist()
    paired = {k for k, row in zip(instances, rows) if isinstance(row, list | Mapping)}
    return [
        row if isinstance(row, list | Mapping) or (row is None and k in paired) else [0.0, row]
        for k, row in zip(instances, rows)
    ]


def _entries(layout: Layout, tables: Sequence[Any], boolean: bool) -> list[Any]:
    last = len(layout.dimensions) - 1
    rows = flatten(layout, tables, last)
    rows = as_lists(layout, _as_pairs(layout, rows) if boolean else rows, last)
    return list(chain.from_iterable(rows))


def _number(entry: Any) -> float:
    try:
        return float(opened(entry))
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _repaired(layout: Layout, values: Array, entries: list[Any], default: Array | None) -> Array:
    """Put the default in each missing entry. Any other that is NaN or +inf is an error."""
    wrong = np.flatnonzero(~(values < math.inf))
    for slot in wrong.tolist():
        if entries[slot] is not None:
            raise DataError(
                f"`{layout.place(slot)}` is {describe(entries[slot])}, "
                "but a score is a finite number or -inf"
            )
        if default is None:
            raise DataError(
                f"`{layout.place(slot)}` is missing or null; give it, or add `with default = …`"
            )
    assert default is not None
    values[wrong] = default[ragged.owners(layout.counts)[wrong]]
    return values
