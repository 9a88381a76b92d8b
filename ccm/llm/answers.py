"""Answers as nested JSON objects, whole or partial."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ccm.data.containers import describe
from ccm.errors import DataError
from ccm.model import Model

Path = tuple[Any, ...]
ABSENT: Any = object()

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


def value_at(answer: Any, path: Path) -> Any:
    """The value there, or `ABSENT`."""
    for key in path:
        if not isinstance(answer, Mapping) or key not in answer:
            return ABSENT
        answer = answer[key]
    return answer


def with_value(answer: Mapping[str, Any], path: Path, value: Any) -> dict[str, Any]:
    """A copy that has this value there."""
    key, rest = path[0], path[1:]
    return {**answer, key: with_value(answer.get(key, {}), rest, value) if rest else value}


def inputs_of(model: Model, answer: Mapping[str, Any]) -> dict[str, Any]:
    """The answer's text and numbers, as data. Its other fields need not be valid."""
    kept: dict[str, Any] = {}
    for field in model.fields:
        if not field.is_variable and (value := value_at(answer, field.path)) is not ABSENT:
            kept = with_value(kept, field.path, value)
    return model.split(kept)[0]


def object_in(reply: str) -> tuple[dict[str, Any], int]:
    """The JSON object in a reply, which may have prose or a fence around it, and its place."""
    start = reply.find("{")
    if start < 0:
        raise DataError(f"the reply has no JSON object: {describe(reply)}")
    try:
        return _DECODER.raw_decode(reply, start)[0], start
    except (ValueError, RecursionError) as error:
        raise DataError(f"the reply's JSON is faulty, or was cut short: {error}") from None


def places(text: str, start: int, path: Path = ()) -> Iterator[tuple[Path, int]]:
    """Where each value starts within the valid JSON value at `start`. Items go by their numbers."""
    yield path, start
    if text[start] not in "{[":
        return
    at, count = start + 1, 0
    while text[at := _next(text, at)] not in "}]":
        key = count
        if text[start] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = _next(text, at)
        yield from places(text, at, (*path, key))
        at, count = _DECODER.raw_decode(text, at)[1], count + 1


def _next(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at
