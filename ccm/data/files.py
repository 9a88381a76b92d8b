"""Instances from files: picks the reader for a path."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from ccm.data.formats import conll, jsonfiles
from ccm.data.formats.columns import CONLLU, Layout
from ccm.data.text import STDIN, Line, Record, numbered_lines
from ccm.errors import DataError

__all__ = ["JSON_SUFFIXES", "Record", "instances", "read", "read_object", "records"]

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A bracket that is a token of a column file has a tag after it.
_JSON_START = re.compile(r"""\s*(\{\s*(["'}]|$)|\[\s*([{\]]|$))""")
_LINES_TO_TRY = 5


def read(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] | None = None,
    encoding: str = "utf-8-sig",
) -> Iterator[dict[str, Any]]:
    """The instances of a JSON, JSON Lines, CoNLL or CoNLL-U file, gzipped or not, as they are read.

    `path` is `-` for standard input. `columns` names the columns of a CoNLL file, as in
    `"word,_,tag"`; `"size:int"` gives one a type, and `"tag:BILOU"` converts its tags to that
    scheme. The first fault raises a `DataError` with its path and line.
    """
    return instances(records(path, columns, encoding))


def instances(found: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """The records' data, up to the first fault, which is raised."""
    for record in found:
        if record.error is not None:
            raise record.error
        if record.data is not None:
            yield record.data


def records(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] | None = None,
    encoding: str = "utf-8-sig",
) -> Iterator[Record]:
    """As `read`, with a bad line or sentence as a record that holds its error.

    A fault that ends the reading, such as a truncated file, is the last record, so that a batch
    keeps what came before it. If nothing came before it, it is raised.
    """
    name = _name(path)
    started = False
    with closing(numbered_lines(name, encoding)) as lines:
        try:
            for record in _parse(name, lines, columns):
                started = True
                yield record
        except DataError as error:
            if not started:
                raise
            yield Record(name, error.line, error=error)


def read_object(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> dict[str, Any]:
    """The one JSON object of a file, such as the data that all instances share."""
    name = _name(path)
    return jsonfiles.single_object(name, numbered_lines(name, encoding))


def _name(path: str | os.PathLike[str]) -> str:
    return STDIN if path == "-" else os.fspath(path)


def _parse(
    path: str, lines: Iterator[Line], columns: str | Sequence[str] | None
) -> Iterator[Record]:
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if suffix in JSON_SUFFIXES:
        return jsonfiles.records(path, lines, expect_document=suffix == ".json")
    if columns is not None:
        return conll.records(path, lines, Layout.parse(columns, universal=suffix == ".conllu"))
    if suffix == ".conllu":
        return conll.records(path, lines, CONLLU)
    return _parse_by_content(path, lines)


def _parse_by_content(path: str, lines: Iterator[Line]) -> Iterator[Record]:
    """JSON or CoNLL-U. A few lines may pass first, since JSON Lines may start with a bad one."""
    head: list[Line] = []
    others: list[int] = []
    for number, text in lines:
        head.append((number, text))
        if conll.starts_conllu(text):
            return conll.records(path, chain(head, lines), CONLLU)
        if _JSON_START.match(text):
            return jsonfiles.records(path, chain(head, lines), expect_document=False)
        if text.strip() and not text.startswith("#"):
            others.append(number)
        if len(others) == _LINES_TO_TRY:
            break
    if not others:
        return iter(())
    raise DataError(
        "expected JSON objects or CoNLL-U; for a CoNLL file, name its columns, "
        "as in `--columns word,_,tag`",
        path=path,
        line=others[0],
    )
