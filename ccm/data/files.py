"""Instances from files: the readers by name, and which of them a file needs."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from ccm.data.formats import conll, delimited, fillings, jsonfiles, offsets, parquet, rows
from ccm.data.formats.columns import CONLL_2012, CONLLU, Layout
from ccm.data.formats.names import WORDS, Names, folded
from ccm.data.formats.sheets import Sheet
from ccm.data.text import File, Record, Source, suffix_of
from ccm.errors import CCMWarning, DataError, escaped, suggestion
from ccm.limits import Limits

ENCODING = "utf-8-sig"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

# A bracket that is a token of a column file has a tag after it.
_JSON_START = re.compile(r"""\s*(\{\s*(["'}]|$)|\[\s*([{\]]|\[?\s*"[^\t]*",|\[?\s*$))""")
_LINES_TO_TRY = 5
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(
    path: Source,
    columns: str | Sequence[str] | None = None,
    encoding: str = ENCODING,
    *,
    reader: str | None = None,
    rename: Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> Iterator[dict[str, Any]]:
    """The instances of a JSON, CoNLL, CSV, TSV or Parquet file, gzipped or not, as they are read.

    `path` may be `-` for standard input, or an open file. `columns` names the columns of a file
    with no header, as in `"word,_,tag"`; `"size:int"` gives one a type, and `"tag:BILOU"` converts
    its tags to that scheme. `reader` names the format where the file does not show it. `rename`
    maps the data's names to the model's. The first fault raises a `DataError` with its line.

    `columns` also picks among those of a table that has a header. An option that does not apply to
    the file draws a warning. Strings are not normalised, so `é` differs in NFC and NFD.
    """
    reading = Reading(columns, encoding, reader, Names(rename), limits or Limits())
    return instances(records(path, reading))


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    columns: str | Sequence[str] | None = None
    encoding: str = ENCODING
    reader: str | None = None
    names: Names = field(default_factory=lambda: Names(None))
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if self.reader is not None and str(self.reader).lower() not in READERS:
            hint = suggestion(self.reader, READERS) or f"; the readers are {', '.join(READERS)}"
            raise DataError(f"there is no reader `{escaped(str(self.reader))}`{hint}")

    @property
    def layout(self) -> Layout | None:
        return None if self.columns is None else Layout.parse(self.columns)

    def open(self, source: Source) -> closing[File]:
        return closing(File(source, self.encoding, self.limits.max_line))


def instances(found: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """The records' data, up to the first fault, which is raised."""
    for record in found:
        if record.error is not None:
            raise record.error
        if record.data is not None:
            yield record.data


def records(source: Source, reading: Reading | None = None) -> Iterator[Record]:
    """As `read`, with a bad line or sentence as a record that holds its error.

    A fault that ends the reading, such as a truncated file, is the last record, so that a batch
    keeps what came before it. If nothing came before it, it is raised.
    """
    reading, started = reading or Reading(), False
    with reading.open(source) as file:
        try:
            for record in READERS[reader_for(file, reading)](file, reading):
                started = True
                yield record
        except DataError as error:
            if not started:
                raise
            yield Record(file.path, error.line, error=error)
    reading.names.warn_of_unused(file.path)


def read_object(source: Source, reading: Reading | None = None) -> dict[str, Any]:
    """The one JSON object of a file, such as the data that all instances share."""
    with (reading or Reading()).open(source) as file:
        if file.starts_with(parquet.MAGIC) or suffix_of(file.path) in (".csv", ".tsv"):
            message = "expected one JSON object; a table can fill a name with `--table NAME=FILE`"
            raise DataError(message, path=file.path)
        return jsonfiles.single_object(file.path, file.text("this JSON document"))


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """The rows of a CSV, TSV or Parquet file."""
    with reading.open(source) as file:
        if suffix_of(file.path) in JSON_SUFFIXES:
            raise DataError("expected a table; JSON goes in DATA or `--common`", path=file.path)
        return _sheet(file, reading)


def _json(file: File, reading: Reading, is_text: bool = False) -> Iterator[Record]:
    _warn_if_given(reading.columns is not None, "columns", file, "JSON; `rename` names its keys")
    found = jsonfiles.records(file, expect_document=suffix_of(file.path) == ".json")
    if reading.names.rename:
        found = map(partial(_renamed, reading.names), found)
    return offsets.with_tokens(found, reading.names, is_text)


def _renamed(names: Names, record: Record) -> Record:
    try:
        record.data = record.data and names.applied(record.data)
    except DataError as error:
        located = DataError(error.message, path=record.path, line=record.line)
        record.data, record.error = None, located
    return record


def _spans(file: File, reading: Reading) -> Iterator[Record]:
    if suffix_of(file.path) == ".spacy":
        _warn_if_given(reading.columns is not None, "columns", file, "spaCy's")
        _warn_if_given(reading.encoding != ENCODING, "encoding", file, "spaCy's")
        return offsets.with_tokens(offsets.doc_bin(file), reading.names, is_forced=True)
    if suffix_of(file.path) in _TABLE_SUFFIXES:
        return _table(file, reading, are_tokens=False, is_text=True)
    return _json(file, reading, is_text=True)


def _conll(file: File, reading: Reading, usual: Layout | None = None) -> Iterator[Record]:
    """The columns are those that the user, the file or the format names, in that order."""
    first = next((text for _, text in file.preview() if text.strip()), "")
    declared = conll.PLUS_COLUMNS.match(first)
    if declared and (reading.columns is None or folded(declared[1].split()[0]) != "id"):
        layout = Layout.of_plus(declared[1].split())
        layout = layout if reading.columns is None else Layout.parse(reading.columns)
    elif reading.columns is not None:
        layout = Layout.parse(reading.columns, universal=usual is CONLLU or bool(declared))
    elif usual is not None:
        layout = usual
    elif _is_header(header := next(_first_rows(file), (0, ""))[1]):
        layout = Layout.of_titles(header.split())
    else:
        message = "name this file's columns, as in `--columns word,_,tag`"
        raise DataError(message, path=file.path)
    return conll.records(file.path, file.lines(), layout, reading.names)


def _table(
    file: File, reading: Reading, are_tokens: bool | None = None, is_text: bool = False
) -> Iterator[Record]:
    sheet, names = _sheet(file, reading), reading.names
    if are_tokens is None and reading.columns is None and fillings.is_long(sheet, names):
        return iter(
            [rows.TableRecord(file.path, None, fillings.filled([((), sheet)], names, None))]
        )
    found = rows.records(sheet, names, reading.layout, are_tokens)
    return offsets.with_tokens(found, names, is_text)


def _sheet(file: File, reading: Reading) -> Sheet:
    _refuse_workbook(file)
    named = (reading.reader or "").lower()
    if "parquet" in (named, suffix_of(file.path)[1:]) or file.starts_with(parquet.MAGIC):
        _warn_if_given(reading.encoding != ENCODING, "encoding", file, "Parquet")
        return parquet.sheet(file)
    is_tabbed = "tsv" in (named, suffix_of(file.path)[1:])
    return delimited.sheet(file, reading.names, "\t" if is_tabbed else ",")


READERS: dict[str, Callable[[File, Reading], Iterator[Record]]] = {
    "json": _json,
    "jsonl": _json,
    "conll": _conll,
    "conllu": partial(_conll, usual=CONLLU),
    "conll2012": partial(_conll, usual=CONLL_2012),
    "csv": _table,
    "tsv": _table,
    "parquet": _table,
    "instances": partial(_table, are_tokens=False),
    "tokens": partial(_table, are_tokens=True),
    "spans": _spans,
    "doccano": _spans,
    "label-studio": _spans,
    "spacy": _spans,
}
"""A file is opened only when a reader asks for its content, so one may take just its `path`."""

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_BY_SUFFIX = dict.fromkeys(JSON_SUFFIXES, "json") | {
    ".conllu": "conllu",
    ".conllup": "conllu",
    ".parquet": "parquet",
    ".spacy": "spacy",
}


def reader_for(file: File, reading: Reading) -> str:
    if reading.reader is not None:
        return reading.reader.lower()
    if file.starts_with(parquet.MAGIC):
        return "parquet"
    _refuse_workbook(file)
    suffix = suffix_of(file.path)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if reading.columns is None:
        return _reader_by_content(file, reading.names, is_table=suffix in _TABLE_SUFFIXES)
    if suffix not in _TABLE_SUFFIXES:
        return "conll"
    layout, texts = Layout.parse(reading.columns), [text for _, text in _first_rows(file)]
    if suffix == ".csv":
        is_spaced = layout.width > 1 and not delimited.delimiter_of("".join(texts))
        return "conll" if is_spaced else "csv"
    # A title above the header, or quotes in it, show the hand of a spreadsheet.
    head = [text.rstrip().split("\t") for text in texts[:_LINES_TO_TRY]]
    is_saved = any(layout.under(cells) and (k or '"' in cells[0]) for k, cells in enumerate(head))
    return "tsv" if is_saved else "conll"


def _reader_by_content(file: File, names: Names, is_table: bool) -> str:
    """A few lines may pass first, since JSON Lines may start with a bad one."""
    others: list[tuple[int, str]] = []
    for number, text in file.preview():
        if conll.starts_conllu(text) and not (is_table and others):
            return "conllu"
        if conll.PLUS_COLUMNS.match(text):
            return "conllu"
        if text.startswith("#begin document"):
            return "conll2012"
        if _JSON_START.match(text) and not (is_table and others):
            return "json"
        if text.strip() and not text.startswith("#"):
            others.append((number, text))
            cells = re.split("[,;\t]", text.replace('"', "").strip())
            if len(others) == 1 and len(cells) == 1 and _is_header(text) and not is_table:
                return "conll"
            if len(others) == 1 and len(cells) > 1 and any(map(names.knows, cells)):
                return "csv"
        if len(others) == _LINES_TO_TRY:
            break
    if is_table or not others:
        return "csv"
    raise DataError(
        "expected JSON objects, CoNLL-U or a header; for a CoNLL file, name its columns, "
        "as in `--columns word,_,tag`, and for a table add `--reader csv`",
        path=file.path,
        line=others[0][0],
    )


def _first_rows(file: File) -> Iterator[tuple[int, str]]:
    filled = (line for line in file.preview() if line[1].strip() and not line[1].startswith("#"))
    return islice(filled, 10 * _LINES_TO_TRY)


def _is_header(text: str) -> bool:
    titles = text.split()
    has_words = not WORDS.isdisjoint(map(folded, titles))
    return has_words and sum(map(Names(None).knows, titles)) > 1


def _refuse_workbook(file: File) -> None:
    if any(map(file.starts_with, _WORKBOOKS)):
        message = "this is a workbook or a zip archive; save the sheet as CSV, or unpack the file"
        raise DataError(message, path=file.path)


def _warn_if_given(is_given: bool, option: str, file: File, kind: str) -> None:
    if is_given:
        message = f"`{option}` does not apply to {file.path}, which is {kind}"
        warnings.warn(message, CCMWarning, stacklevel=2)
