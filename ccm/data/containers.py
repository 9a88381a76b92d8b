"""Arrays, tensors, series and frames as the lists and mappings that JSON has."""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

_MISSING = ("NoneType", "NAType", "NaTType")
_SCALARS = frozenset({type(None), bool, int, float, str})
_PLAIN = _SCALARS | {list, dict}


def opened(value: Any) -> Any:
    """The outermost level of a container as a list or a mapping; a scalar as a Python one."""
    if type(value) in _PLAIN or isinstance(value, list | Mapping):
        return value
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, Enum):
        return opened(value.value)
    if hasattr(value, "iloc"):
        rows = [row for _, row in value.iterrows()] if value.ndim == 2 else series_items(value)
        return _labelled(rows, value.index)
    if is_series(value):
        return series_items(value)
    if hasattr(value, "as_py"):
        return value.as_py()
    if type(value).__name__ in _MISSING:
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def is_missing(label: Any) -> bool:
    """Whether it is None, or what a list made from a pandas series has in its place."""
    return math.isnan(label) if isinstance(label, float) else type(label).__name__ in _MISSING


def is_series(value: Any) -> bool:
    """Whether it is one column of pandas, polars or Arrow."""
    is_column = hasattr(value, "isna") or hasattr(value, "null_count")
    return is_column and not is_frame(value) and not hasattr(value, "nlevels")


def is_frame(value: Any) -> bool:
    """Whether it is a table of pandas, polars or Arrow."""
    kind = type(value)
    return hasattr(kind, "columns") and (hasattr(kind, "iloc") or hasattr(kind, "schema"))


def is_sparse(value: Any) -> bool:
    """Whether it is one of SciPy's sparse arrays or matrices."""
    return hasattr(type(value), "tocoo")


def series_items(series: Any) -> list[Any]:
    """None stands for what the library counts as missing, which in pandas includes NaN."""
    if not hasattr(series, "isna"):
        return series.to_pylist() if hasattr(series, "to_pylist") else series.to_list()
    items, lacking = series.tolist(), series.isna()
    if not lacking.any():
        return items
    # pandas turns integers into floats to make room for NaN.
    kept = [item for item, lacks in zip(items, lacking.tolist()) if not lacks]
    if series.dtype == float and all(item.is_integer() and abs(item) < 2**53 for item in kept):
        kept = list(map(int, kept))
    present = iter(kept)
    return [None if lacks else next(present) for lacks in lacking.tolist()]


def _labelled(rows: list[Any], index: Any) -> Any:
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return rows
    # With a repeated label the rows cannot be told apart, so the result fits no set.
    return dict(zip(index.tolist(), rows)) if index.is_unique else "labels that repeat"


def frozen(value: Any) -> Any:
    """A member of a set: lists become tuples."""
    value = opened(value)
    if not isinstance(value, list):
        return value
    return tuple(value if _SCALARS.issuperset(map(type, value)) else map(frozen, value))


def describe(value: Any) -> str:
    if is_frame(value) or is_sparse(value):
        return "a table"
    value = opened(value)
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, Mapping):
        return "an object"
    text = "null" if value is None else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def copied(value: Any) -> Any:
    """A copy that no later change to the original reaches. A tensor leaves its graph behind."""
    if isinstance(value, Mapping):
        return {key: copied(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if hasattr(value, "detach"):
        return value.detach().clone()
    return value.copy() if hasattr(value, "copy") else value
