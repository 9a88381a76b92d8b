"""NumPy arrays, torch tensors and pandas objects as the lists and mappings that JSON has."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any


def opened(value: Any) -> Any:
    """The outermost level of a container as a list or a mapping; a scalar as a Python one."""
    if value is None or isinstance(value, list | dict | Mapping):
        return value
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, Enum):
        return opened(value.value)
    if hasattr(value, "iloc"):
        rows = [row for _, row in value.iterrows()] if value.ndim == 2 else value.tolist()
        return _labelled(rows, value.index)
    return value.tolist() if hasattr(value, "tolist") else value


def _labelled(rows: list[Any], index: Any) -> Any:
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return rows
    # With a repeated label the rows cannot be told apart, so the result fits no set.
    return dict(zip(index.tolist(), rows)) if index.is_unique else "labels that repeat"


def frozen(value: Any) -> Any:
    """A member of a set: lists become tuples."""
    value = opened(value)
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def describe(value: Any) -> str:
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
