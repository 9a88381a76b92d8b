"""An answer's text as a row of stages, each of which writes one field or one item of a list.

A stage's grammar runs on to the start of the next value, so that a token such as `",` can end a
value and start the next key. No token can settle two values, so each is judged given all before it.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ccm.llm import grammar
from ccm.llm.answers import Path, with_value
from ccm.llm.lookahead import Answer, Lookahead, is_under_null
from ccm.llm.options import shared_length
from ccm.schemas.fields import Field

_DECODER = json.JSONDecoder()
_Next = Callable[[str], "Stage"]
"""Makes the next stage from the text that is still due before its value."""


class _Branch(NamedTuple):
    text: str
    tail: str
    then: _Next


class Stage:
    """This one only ends the answer. Others write a value after the `head`."""

    closer: bytes | None = None
    """If the grammar may end a value that breaks a rule, a byte that every such token holds."""

    def __init__(self, head: str) -> None:
        self.head = head

    def rule(self) -> str | None:
        """The grammar's text, or None if nothing can be written."""
        return grammar.literal(self.head)

    def after(self, written: bytes) -> Stage | None:
        """The next stage, once this text has settled the value."""
        return None

    def refuses(self, written: bytes) -> bool:
        """Whether the text ends a value after which the rules cannot hold."""
        return False


class _Listed(Stage):
    def __init__(self, head: str, branches: list[_Branch]) -> None:
        self.head, self._branches = head, branches

    def rule(self) -> str | None:
        texts = [grammar.literal(self.head + each.text + each.tail) for each in self._branches]
        return " | ".join(texts) or None

    def after(self, written: bytes) -> Stage | None:
        rest = _text(written)[len(self.head) :]
        for text, tail, then in self._branches:
            if rest.startswith(text + tail[0]):
                return then((text + tail)[len(rest) :])
        return None


@dataclass
class _Valued(Stage):
    head: str
    schemas: list[dict[str, Any]]
    tail: str
    then: Callable[[Any, str], Stage]
    is_possible: Callable[[Any], bool]
    closer: bytes | None

    def rule(self) -> str | None:
        if not self.schemas:
            return None
        head, tail = grammar.literal(self.head), grammar.literal(self.tail)
        return f"{head} ({grammar.value(self.schemas)}) {tail}"

    def after(self, written: bytes) -> Stage | None:
        value, rest = self._read(_text(written))
        return (
            self.then(value, self.tail[len(rest) :]) if rest and rest[0] == self.tail[0] else None
        )

    def refuses(self, written: bytes) -> bool:
        value, rest = self._read(written.decode(errors="ignore"))
        if rest is None or (isinstance(value, int | float) and rest[:1] != self.tail[0]):
            return False
        return not self.is_possible(value)

    def _read(self, text: str) -> tuple[Any, str | None]:
        try:
            value, end = _DECODER.raw_decode(text, len(self.head))
        except ValueError:
            return None, None
        return value, text[end:]


class Script:
    """Makes the stages for one prompt."""

    def __init__(self, fields: tuple[Field, ...], lookahead: Lookahead) -> None:
        self._lookahead = lookahead
        self._fields = _ordered(fields, lookahead.waiting({}))

    def first(self) -> Stage:
        return self._stage(0, {}, "{" + self._lead((), 0, ""))

    def _stage(self, k: int, answer: Answer, head: str) -> Stage:
        if k == len(self._fields):
            return Stage(head)
        field, lookahead = self._fields[k], self._lookahead
        if field.kind == "object":
            presences, present = lookahead.presences(field), with_value(answer, field.path, {})
            branches = self._whole(k, answer, "null", None) if None in presences else []
            if {} in presences and lookahead.is_possible(present):
                lead = self._lead(field.path, k + 1, "")
                branches.append(_Branch("{", lead, partial(self._stage, k + 1, present)))
            return _Listed(head, branches)
        if field.kind == "list" and field.is_variable:
            return self._list(k, answer, [], head)
        verdicts: dict[str, bool] = {}

        def is_possible(value: Any) -> bool:
            if (key := repr(value)) not in verdicts:
                verdicts[key] = lookahead.is_possible(with_value(answer, field.path, value))
            return verdicts[key]

        def then(value: Any, due: str) -> Stage:
            return self._stage(k + 1, with_value(answer, field.path, value), due)

        tail, closer = self._lead(field.path[:-1], k + 1), None
        schemas = lookahead.schemas(field, answer)
        if lookahead.needs_check(field, answer):
            closer = b'"' if field.kind == "text" else tail[:1].encode()
            if field.nullable and not is_possible(None):
                schemas = [schema for schema in schemas if schema != {"type": "null"}]
        return _Valued(head, schemas, tail, then, is_possible, closer)

    def _list(self, k: int, answer: Answer, held: list[Any], head: str) -> Stage:
        field, branches = self._fields[k], []
        if not held:
            branches += self._whole(k, answer, "[]", [])
            branches += self._whole(k, answer, "null", None) if field.nullable else []
        for item in self._lookahead.items(field, answer, held):
            text, more = ("" if held else "[") + grammar.spelt(item), [*held, item]
            branches += self._whole(k, answer, text + "]", more)
            if self._lookahead.is_possible(answer, (field, more)):
                branches.append(_Branch(text, ", ", partial(self._list, k, answer, more)))
        return _Listed(head, branches)

    def _whole(self, k: int, answer: Answer, text: str, value: Any) -> list[_Branch]:
        """The branch that ends field k with this value, if the rules allow it."""
        path = self._fields[k].path
        answer = with_value(answer, path, value)
        if not self._lookahead.is_possible(answer):
            return []
        k += 1
        while k < len(self._fields) and is_under_null(self._fields[k], answer):
            k += 1
        return [_Branch(text, self._lead(path[:-1], k), partial(self._stage, k, answer))]

    def _lead(self, inside: Path, k: int, comma: str = ", ") -> str:
        """The text from within the object at `inside` to field k's value, or to the end."""
        if k == len(self._fields):
            return "}" * (len(inside) + 1)
        path = self._fields[k].path
        shared = shared_length(inside, path[:-1])
        closing = "}" * (len(inside) - shared)
        keys = "{".join(f"{grammar.spelt(key)}: " for key in path[shared:])
        return closing + (", " if closing else comma) + keys


def _ordered(fields: tuple[Field, ...], early: set[str]) -> list[Field]:
    """The schema's order, except that in each object the keys that lead to `early` come first."""
    places: dict[Path, tuple[bool, int]] = {}
    for k, field in enumerate(fields):
        for depth in range(1, len(field.path) + 1):
            is_late, place = places.get(field.path[:depth], (True, k))
            places[field.path[:depth]] = is_late and field.name not in early, place
    return sorted(fields, key=lambda f: [places[f.path[: d + 1]] for d in range(len(f.path))])


def _text(written: bytes) -> str:
    """Nothing if the last character is unfinished, since a stage must start with a whole one."""
    try:
        return written.decode()
    except UnicodeDecodeError:
        return ""
