"""Integer labels, which stand for positions in a list of names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

IGNORED, UNKNOWN = -100, -1
"""As Hugging Face marks a word's later pieces, and the rows of a test set."""

_DIGITS = re.compile(r"-?[0-9]{1,9}")


def position(label: object) -> int | None:
    """The integer that it is or spells, as a file's cell does; otherwise None."""
    if type(label) is int or (type(label) is float and label.is_integer()):
        return int(label)
    return int(label) if isinstance(label, str) and _DIGITS.fullmatch(label) else None


def are_names(members: Iterable[object]) -> bool:
    """Whether all are strings that no position could be taken for."""
    return all(isinstance(member, str) and position(member) is None for member in members)


def named(label: Any, names: Sequence[str]) -> Any:
    """The name at that position, or None for -100 and -1. Any other label stays as it is."""
    number = position(label)
    if number in (IGNORED, UNKNOWN):
        return None
    return names[number] if number is not None and 0 <= number < len(names) else label
