"""Sentence pairs for `ccm.tasks.translation`, each as its `source` and its `target`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from ccm.data.files import ENCODING
from ccm.data.text import decoded_lines
from ccm.errors import DataError

__all__ = ["read", "read_tatoeba", "tokenize"]

_Path = str | os.PathLike[str]


def tokenize(text: str) -> str:
    """In lower case, with spaces around punctuation."""
    return " ".join(re.findall(r"'?\w+|\S", text.lower()))


def read(source: _Path, target: _Path, encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """From two tokenised files whose lines go together. A pair with an empty side is left out."""
    sides = [[text.strip() for _, text in decoded_lines(p, encoding)] for p in (source, target)]
    for lines in sides:
        while lines and not lines[-1]:
            lines.pop()
    if len(sides[0]) != len(sides[1]):
        message = f"the file has {len(sides[0]):,} lines, and {target} has {len(sides[1]):,}"
        raise DataError(message, path=os.fspath(source))
    return ({"source": a, "target": b} for a, b in zip(*sides) if a and b)


def read_tatoeba(path: _Path, encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """From lines of raw English, a tab and another language. English is the target."""
    for number, text in decoded_lines(path, encoding):
        target, source, *_ = map(tokenize, [*text.split("\t"), ""])
        if source and target:
            yield {"source": source, "target": target, "was_raw": True}
        elif text.strip():
            message = "expected a sentence and its translation, with a tab between"
            raise DataError(message, path=os.fspath(path), line=number)
