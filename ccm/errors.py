"""The one family of errors that ccm raises, and helpers for wording them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ccm.language.source import Span

RESERVED = (
    *("and", "or", "xor", "not", "in", "for", "where", "if", "then", "else"),
    *("forall", "exists", "true", "false", "none", "inf"),
)


class CCMError(Exception):
    """A fault in a model, its data or a solver. `path`, `line` and `column` may be None."""

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        *,
        path: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.path = span.source.path if span else path
        self.line = span.line if span else line
        self.column = span.column if span else column

    def __str__(self) -> str:
        if self.path is not None:
            parts = (self.path, self.line, self.column)
            place = ":".join(str(part) for part in parts if part is not None) + ": "
        else:
            place = "" if self.line is None else f"line {self.line}: "
        return place + self.message + (f"\n{self.span.excerpt()}" if self.span else "")


class ModelError(CCMError):
    """The model's text is wrong."""


class DataError(CCMError):
    """The data does not fit the model."""


class LimitError(CCMError):
    """A size is past one of the stated limits."""


class SolverError(CCMError):
    """A solver is unknown, missing or failed."""


class CCMWarning(UserWarning):
    """Something is legal, and probably not what was meant."""


class Fault(Exception):
    """An operation has no value in some row. Grounding turns this into a located `CCMError`."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.row = row


def closest(word: str, candidates: Iterable[object], cutoff: float = 0.6) -> str | None:
    """The candidate that `word` most likely misspells."""
    by_folded = {_folded(str(candidate)): str(candidate) for candidate in candidates}
    matches = difflib.get_close_matches(_folded(word), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: object, candidates: Iterable[object]) -> str:
    """A "did you mean" clause to end a message with, or nothing."""
    match = closest(str(word), candidates)
    if match is None or match == str(word):
        return ""
    if unicodedata.normalize("NFC", match) == unicodedata.normalize("NFC", str(word)):
        return f"; did you mean `{match}`? The two differ in their Unicode form (NFC or NFD)"
    return f"; did you mean `{match}`?"


def show(value: object) -> str:
    """A value as a model would spell it."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    if isinstance(value, str) and (value in RESERVED or not value.isidentifier()):
        return quoted(value)
    return str(value)


def quoted(text: str) -> str:
    """A string in quotes. The language has no escapes, so one with both kinds is a sum."""
    if '"' not in text:
        return f'"{escaped(text)}"'
    if "'" not in text:
        return f"'{escaped(text)}'"
    return " + ".join(quoted(part) for part in re.split('("+)', text) if part)


def escaped(text: str) -> str:
    """The text with each character that cannot be printed written as its Python escape."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    """Such as `1 rule` or `2 rules`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def place(name: str, indices: Iterable[object]) -> str:
    """An entry of an array, such as `s[1, B]`."""
    inside = ", ".join(map(show, indices))
    return f"{name}[{inside}]" if inside else name


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()
