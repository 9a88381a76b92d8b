"""Sentences of Roth and Yih's CoNLL04 as instances of the ready model `entity_relation`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ccm.data import schemes
from ccm.data.files import ENCODING, Reading, records
from ccm.data.text import decoded_lines, suffix_of
from ccm.errors import DataError, escaped

__all__ = ["read"]

_ENTITIES = {"Peop": "person", "Loc": "location", "Org": "organization", "Other": "other"}
_RELATIONS = {
    "Live_In": "lives_in",
    "Work_For": "works_for",
    "OrgBased_In": "based_in",
    "Located_In": "located_in",
    "Kill": "kills",
}
_COLUMNS = 9


def read(path: str | os.PathLike[str], encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """An instance for each sentence, with the gold boundaries of its mentions.

    The file is the original `conll04.corp`, or JSON with `tokens`, `relations`, and either `tags`
    or SpERT's `entities`.
    """
    name = os.fspath(path)
    if suffix_of(name) == ".corp":
        yield from _original(name, encoding)
        return
    for number, record in enumerate(records(name, Reading(encoding=encoding, reader="json")), 1):
        if record.error is not None:
            raise record.error
        try:
            yield _converted(record.data or {})
        except (KeyError, TypeError):
            message = "expected `tokens`, `tags` or `entities`, and `relations` as in CoNLL04"
            raise DataError(f"sentence {number}: {message}", path=name, line=record.line) from None
        except DataError as error:
            message = f"sentence {number}: {error.message}"
            raise DataError(message, path=name, line=record.line) from None


def _converted(data: Mapping[str, Any]) -> dict[str, Any]:
    if "entities" in data:
        mentions = [(each["start"], each["end"], each["type"]) for each in data["entities"]]
    else:
        mentions = [(span.start, span.stop, span.type) for span in schemes.spans(data["tags"])]
    links = {(each["head"], each["tail"]): each["type"] for each in data.get("relations", ())}
    return _instance(data["tokens"], mentions, links)


def _original(path: str, encoding: str) -> Iterator[dict[str, Any]]:
    """A row is a word or a whole mention. The relations after a sentence count its rows."""
    rows: list[list[str]] = []
    links: dict[tuple[int, int], str] = {}
    start = 1
    for number, text in decoded_lines(path, encoding):
        cells = text.split()
        if len(cells) == 3 and cells[0].isdecimal() and cells[1].isdecimal():
            links[int(cells[0]), int(cells[1])] = cells[2]
        elif len(cells) >= _COLUMNS:
            if cells[2] == "0" and rows:
                yield _sentence(rows, links, path, start)
                rows, links, start = [], {}, number
            rows.append(cells)
        elif cells:
            message = f"expected {_COLUMNS} columns, or a relation such as `7 0 Live_In`"
            raise DataError(message, path=path, line=number)
    if rows:
        yield _sentence(rows, links, path, start)


def _sentence(
    rows: list[list[str]], links: dict[tuple[int, int], str], path: str, line: int
) -> dict[str, Any]:
    words, mentions, numbers = list[str](), list[tuple[int, int, str]](), {}
    for k, (_, kind, _, _, _, text, *_) in enumerate(rows):
        own = [text] if kind == "O" else [*filter(None, text.split("/"))] or [text]
        if kind != "O":
            numbers[k] = len(mentions)
            mentions.append((len(words), len(words) + len(own), kind))
        words += ["," if word == "COMMA" else word for word in own]
    renumbered = {(numbers.get(a, -1), numbers.get(b, -1)): r for (a, b), r in links.items()}
    try:
        return _instance(words, mentions, renumbered)
    except DataError as error:
        raise DataError(error.message, path=path, line=line) from None


def _instance(
    words: Sequence[str],
    mentions: Sequence[tuple[int, int, str]],
    links: Mapping[tuple[int, int], str],
) -> dict[str, Any]:
    numbers = range(len(mentions))
    if any(end not in numbers for pair in links for end in pair):
        raise DataError("an end of a relation is no entity")
    gold = {pair: _label(relation, _RELATIONS) for pair, relation in links.items()}
    return {
        "word": words,
        "first": [start for start, _, _ in mentions],
        "last": [stop - 1 for _, stop, _ in mentions],
        "ent": [_label(kind, _ENTITIES) for _, _, kind in mentions],
        "rel": [
            [None if i == j else gold.get((i, j), "irrelevant") for j in numbers] for i in numbers
        ],
    }


def _label(written: str, known: Mapping[str, str]) -> str:
    if written not in known:
        raise DataError(f"`{escaped(str(written))}` is none of {', '.join(known)}")
    return known[written]
