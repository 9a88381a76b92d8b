"""CSV and TSV, as programs and spreadsheets write them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from statistics import median_high
from typing import Any

import msgspec

from ccm.data.formats.cells import is_number
from ccm.data.formats.conll import DOCSTART, SENT_ID
from ccm.data.formats.names import Names
from ccm.data.formats.sheets import Row, Sheet, extent, is_filled
from ccm.data.text import File
from ccm.errors import DataError

_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_LONE_QUOTE = re.compile(r'(^|\t)"(\t|$)', re.MULTILINE)
_FORMULA = re.compile(r"'*\s*[-=+@\t\r](?=.*\w)(?!\d*\.?\d*\Z)", re.DOTALL)
"""What a spreadsheet would run, after any apostrophes that already mark it as text."""
_ROWS_TO_TRY = 50
_MOST_TITLES = 20


def sheet(file: File, names: Names, delimiter: str) -> Sheet:
    """`delimiter` is taken unless the file names another, or another splits its rows better."""
    text = file.text("this table")
    with _long_cells():
        if named := _SEP_LINE.match(text):
            delimiter, text = named[1], text[named.end() - 1 :]
        else:
            delimiter = delimiter_of(text) or delimiter
        # Most TSV has no quoting, so there a quote may be a token or start one.
        is_bare = delimiter == "\t" and _LONE_QUOTE.search(text)
        try:
            rows = list(_rows(file.path, text, delimiter, quoted=not is_bare))
        except DataError:
            if delimiter != "\t":
                raise
            rows = list(_rows(file.path, text, delimiter, quoted=False))
    if "'" in text:
        rows = _unmarked(rows)
    return Sheet(file.path, rows, delimiter, _header_at(rows, names))


def delimiter_of(text: str) -> str | None:
    """The one that gives most of the first rows the same number of cells, if any does."""
    best, most = None, 0
    for delimiter in _DELIMITERS:
        quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        lines = islice(re.finditer(r"(?m)^(?!# ).*\S.*\n?", text), _ROWS_TO_TRY)
        with _long_cells():
            rows = list(csv.reader((m[0] for m in lines), delimiter=delimiter, quoting=quoting))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        score = widths.total() + max(widths.values(), default=0)
        if score > most and 2 * widths.total() >= len(rows):
            best, most = delimiter, score
    return best


@contextmanager
def _long_cells() -> Iterator[None]:
    previous = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _rows(path: str, text: str, delimiter: str, quoted: bool) -> Iterator[Row]:
    if delimiter in '"\r\n':
        raise DataError("`sep=` must name a separator such as `;`", path=path, line=1)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=quoted and f'{delimiter} "' in text,
        strict=True,
    )
    line, follows_gap, name = 1, False, None
    try:
        for cells in reader:
            width = extent(cells)
            if not width or DOCSTART in cells:
                follows_gap = True
            elif width == 1 and (found := SENT_ID.match(cells[0])):
                follows_gap, name = True, found[1].strip()
            elif not (cells[0].startswith("# ") and _is_comment(cells[:width], delimiter)):
                yield Row(line, cells, follows_gap, name)
                follows_gap, name = False, None
            line = reader.line_num + 1
    except csv.Error:
        raise DataError(
            'a quote in this row is not closed at the end of its cell; a `"` in a cell is written '
            'twice, with quotes around the cell, as in `"say ""hi"""`',
            path=path,
            line=line,
        ) from None


def _is_comment(cells: Sequence[str], delimiter: str) -> bool:
    is_metadata = " = " in cells[0] and delimiter != "\t"  # Its text may hold the delimiter.
    return is_filled(cells[0][1:]) and (len(cells) == 1 or is_metadata)


def _header_at(rows: Sequence[Row], names: Names) -> int:
    """The first row that is no title. A title is narrower than the table, or is set apart."""
    if not rows:
        return 0
    head = rows[:_MOST_TITLES]
    widths = [extent(row.cells) for row in head]
    usual = median_high(extent(row.cells) for row in rows[:_ROWS_TO_TRY])
    fills = [sum(map(is_filled, row.cells)) for row in head]
    candidates = [k for k, filled in enumerate(fills) if filled > 1 or widths[k] >= usual]
    for k in candidates:
        is_apart = head[k].follows_gap or max(widths[:k], default=0) < widths[k]
        if is_apart and any(names.knows(cell.strip()) for cell in head[k].cells):
            return k
    wide = next((k for k in candidates if widths[k] >= usual), None)
    if wide is None or any(map(is_number, head[wide].cells)):
        return next(iter(candidates), 0)
    return wide


def _unmarked(rows: list[Row]) -> list[Row]:
    """Less the apostrophes that `encoded` adds. Where some formula has none, they are text."""
    formulas = {c for row in rows for c in row.cells if _FORMULA.match(c) and not is_number(c)}
    if not formulas or not all(cell.startswith("'") for cell in formulas):
        return rows
    return [row._replace(cells=[c[1:] if c in formulas else c for c in row.cells]) for row in rows]


def encoded(columns: Mapping[str, Sequence[Any]], delimiter: str) -> bytes:
    """The file for these columns. A list or an object is JSON, and None is an empty cell."""
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    # The csv module quotes a carriage return only where it is part of the line's end.
    quoter = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in (columns, *zip(*columns.values())):
        cells = list(map(_cell, row))
        (quoter if any("\r" in cell for cell in cells) else writer).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    if isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)
