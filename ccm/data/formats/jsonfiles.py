"""JSON and JSON Lines: one record for each line, or for each object of a document."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from ccm.data.text import File, Line, Record, check_decoded, joined
from ccm.errors import DataError

_SPACE = re.compile(r"[ \t\n\r]*")
_KINDS = {list: "a list", str: "a string", bool: "a Boolean", type(None): "null"}
_HINTS = {
    "'": "strings take straight double quotes",
    "“": "strings take straight double quotes",
    "”": "strings take straight double quotes",
    "True": "write `true`",
    "False": "write `false`",
    "None": "write `null`",
    "-inf": 'write `-Infinity` or `"-inf"`',
    "```": "remove the Markdown fence",
    "//": "JSON has no comments",
    "#": "JSON has no comments",
    "\ufeff": "remove the byte order mark, which joining files leaves behind",
    "}": "look for a comma or a missing value before `}`",
    "]": "look for a comma or a missing value before `]`",
}


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return made


_STRICT = json.JSONDecoder(object_pairs_hook=_object)
_LENIENT = json.JSONDecoder()
_FAULTS = (ValueError, RecursionError, _RepeatedKey)
_decode_quickly = msgspec.json.Decoder(dict).decode


def records(file: File, expect_document: bool) -> Iterator[Record]:
    """The records of JSON Lines or of a document; files are often named as the other kind."""
    path, lines = file.path, file.lines()
    head = _take(lines, 1)
    if head and (expect_document or not _is_object(head[-1][1])):
        head += _take(lines, 2)
        if _is_document([text for _, text in head if not text.isspace()], expect_document):
            text = joined(path, chain(head, lines), "this JSON document", file.limit)
            return _Document(path, text).records()
    return _line_records(path, chain(head, lines))


def single_object(path: str, text: str) -> dict[str, Any]:
    """The one object that the text holds."""
    try:
        value = _STRICT.decode(text)
    except _FAULTS as fault:
        raise _explained(fault, path, 1) from None
    if not isinstance(value, dict):
        raise DataError(f"expected one JSON object, {{…}}, and found {_kind(value)}", path=path)
    return value


def _take(lines: Iterator[Line], count: int) -> list[Line]:
    """Lines up to the `count`-th that is not blank; none if only blanks are left."""
    taken: list[Line] = []
    filled = 0
    for line in lines:
        taken.append(line)
        filled += bool(line[1].strip())
        if filled == count:
            break
    return taken if filled else []


def _is_object(text: str) -> bool:
    try:
        return isinstance(_LENIENT.decode(text), dict)
    except _FAULTS:
        return False


def _is_document(head: list[str], expected: bool) -> bool:
    """Tell a value that spans lines from JSON Lines whose first line is bad."""
    if len(head) == 1:
        return True
    if expected or head[1][0].isspace():
        return not _is_object(head[0])
    text = "".join(head)
    try:
        _LENIENT.decode(text)
    except _FAULTS as fault:
        return isinstance(fault, json.JSONDecodeError) and fault.pos == len(text)
    return True


def _line_records(path: str, lines: Iterable[Line]) -> Iterator[Record]:
    """msgspec reads the usual line. The standard library's decoder, several times slower, reads
    what that refuses, such as `-Infinity`, and finds the faults."""
    for number, text in lines:
        try:
            data = _decode_quickly(text)
            # Each key has a colon, so a flat object with no more colons than keys repeats none.
            is_sound = text.count(":") == len(data) or _keeps_all_colons(text, data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            is_sound = False
        if is_sound:
            yield Record(path, number, data)
        elif text.strip():
            yield _line(path, number, text)


def _keeps_all_colons(text: str, data: object) -> bool:
    """If so, no key is repeated, since msgspec silently drops a repeated key and its colon."""
    may_escape_a_colon = "\\u003" in text
    return not may_escape_a_colon and msgspec.json.encode(data).count(b":") == text.count(":")


def _line(path: str, number: int, text: str) -> Record:
    try:
        check_decoded(path, [(number, text)])
        return _record(path, number, _STRICT.decode(text))
    except DataError as error:
        return Record(path, number, error=error)
    except _FAULTS as fault:
        return Record(path, number, error=_explained(fault, path, number, number))


def _record(path: str, line: int, value: object) -> Record:
    match value:
        case dict():
            return Record(path, line, value)
        case [str(text), {"entities": list(spans)}]:  # spaCy's training pairs
            return Record(path, line, {"text": text, "entities": spans})
    message = f"an instance is a JSON object, {{…}}, and this is {_kind(value)}"
    return Record(path, line, error=DataError(message, path=path, line=line))


class _Document:
    """Values one after another, a top-level list standing for its items, each with its line."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.position = 0
        self.line = 1

    def records(self) -> Iterator[Record]:
        try:
            self._move_to(0)
            while self.position < len(self.text):
                if self._accept("["):
                    yield from self._items()
                else:
                    yield self._value()
        except _FAULTS as fault:
            raise _explained(fault, self.path, self.line) from None

    def _items(self) -> Iterator[Record]:
        if self._accept("]"):
            return
        yield self._value()
        while self._accept(","):
            yield self._value()
        if not self._accept("]"):
            raise json.JSONDecodeError("Expecting ',' or ']'", self.text, self.position)

    def _value(self) -> Record:
        try:
            value, end = _STRICT.raw_decode(self.text, self.position)
            record = _record(self.path, self.line, value)
        except _RepeatedKey as fault:
            _, end = _LENIENT.raw_decode(self.text, self.position)
            record = Record(self.path, self.line, error=_explained(fault, self.path, self.line))
        self._move_to(end)
        return record

    def _accept(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.position)
        if found:
            self._move_to(self.position + 1)
        return found

    def _move_to(self, position: int) -> None:
        space = _SPACE.match(self.text, position)
        end = space.end() if space else position
        self.line += self.text.count("\n", self.position, end)
        self.position = end


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")


def _explained(fault: Exception, path: str, line: int, only_line: int | None = None) -> DataError:
    """Word a decoder's fault in the value at `line`; `only_line` is set if that was all it saw."""
    column = None
    if isinstance(fault, json.JSONDecodeError):
        at = json.JSONDecodeError("", fault.doc, min(fault.pos, len(fault.doc.rstrip())))
        line, column = only_line or at.lineno, at.colno
        message = f"not valid JSON: {_syntax_cause(fault)}"
    elif isinstance(fault, _RepeatedKey):
        message = f"the key {json.dumps(fault.args[0], ensure_ascii=False)} is twice in one object"
    elif isinstance(fault, RecursionError):
        message = "the JSON is nested too deeply"
    else:
        message = "a number has too many digits"
    return DataError(message, path=path, line=line, column=column)


def _syntax_cause(fault: json.JSONDecodeError) -> str:
    cause = fault.msg[0].lower() + fault.msg[1:].removesuffix(" at").removesuffix(" starting")
    if fault.doc.startswith("\n", fault.pos):
        return "a string is not closed"
    if fault.pos == len(fault.doc):
        return "it ends too early"
    hints = [hint for start, hint in _HINTS.items() if fault.doc.startswith(start, fault.pos)]
    return "; ".join([cause, *hints])
