"""Column CoNLL and CoNLL-U: one instance for each sentence, and predictions written back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ccm.data.formats.columns import CONLLU, Column, Layout
from ccm.data.schemes import SCHEMES, convert
from ccm.data.text import Line, Record, check_decoded
from ccm.errors import DataError, LimitError, show

_MOST_LINES = 1_000_000
_DOCSTART = "-DOCSTART-"
_DOCUMENT_MARK = re.compile(r"#(begin|end) document\b")
_METADATA = re.compile(r"# *(\w[\w .]*?) += +(.*)")
_SPECIAL_ID = re.compile(r"\d+[-.]\d+")
_RELATION = re.compile(r"([0-9]{1,9})\s+([0-9]{1,9})\s+(\S+)\s*")


class Sentence(dict[str, Any]):
    """An instance from a CoNLL file, whose `head` therefore counts words from 1."""


class Row(NamedTuple):
    """A token's line number and cells."""

    line: int
    cells: list[str]


@dataclass(slots=True)
class SentenceRecord(Record):
    """A sentence with its share of the file: `lines` also holds whatever follows its tokens."""

    layout: Layout = CONLLU
    lines: list[Line] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


def starts_conllu(text: str) -> bool:
    """Whether a line could be the first row of a CoNLL-U sentence."""
    return text.startswith(("1\t", "1-", "0.1\t")) and text.count("\t") >= CONLLU.width - 1


def records(path: str, lines: Iterator[Line], layout: Layout) -> Iterator[SentenceRecord]:
    """The sentences. Each is yielded once the next starts, so it also holds the lines between."""
    waiting: SentenceRecord | None = None
    preamble: list[Line] = []
    try:
        for paragraph in _paragraphs(path, lines):
            if waiting is not None and _add_relations(waiting, paragraph):
                continue
            rows = _rows(paragraph, layout)
            if not rows:
                (preamble if waiting is None else waiting.lines).extend(paragraph)
                continue
            if waiting is not None:
                yield waiting
            waiting = _sentence(path, preamble + paragraph, rows, layout)
            preamble = []
    except (DataError, LimitError):
        if waiting is not None:
            yield waiting
        raise
    if waiting is not None:
        yield waiting


def write(record: Record, values: Mapping[str, Any]) -> str:
    """A sentence's text with `values` in their columns; the texts of all records make the file.

    A variable with no column gets a new one at the end, unless it is not a flat list. `None`, for
    a token or a whole variable, is written `_`. A sentence that could not be read is unchanged,
    so encode the text with `errors="surrogateescape"`.
    """
    if not isinstance(record, SentenceRecord):
        if record.error is not None:
            return ""
        raise DataError("only CoNLL input can be written back as CoNLL", path=record.path)
    texts = dict(record.lines)
    if record.error is None:
        rows = [Row(row.line, list(row.cells)) for row in record.rows]
        separators = ["\t" if "\t" in texts[row.line] else " " for row in rows]
        positions = {column.name: column.position for column in record.layout.columns}
        for name, value in values.items():
            if name in positions or _is_flat(value):
                cells = _predicted_cells(record, name, value, separators)
                _fill(rows, positions.get(name), cells)
        for row, separator in zip(rows, separators):
            texts[row.line] = separator.join(row.cells) + "\n"
    return "".join(texts.values())


def _paragraphs(path: str, lines: Iterator[Line]) -> Iterator[list[Line]]:
    """Runs of lines, each up to a blank line or a document's start."""
    paragraph: list[Line] = []
    for line in lines:
        paragraph.append(line)
        if line[1].isspace() or line[1].startswith(_DOCSTART):
            yield paragraph
            paragraph = []
        elif len(paragraph) > _MOST_LINES:
            message = f"this sentence has over {_MOST_LINES:,} lines; a blank line ends a sentence"
            raise LimitError(message, path=path, line=paragraph[0][0])
    if paragraph:
        yield paragraph


def _rows(paragraph: list[Line], layout: Layout) -> list[Row]:
    """The rows that are tokens."""
    tabbed = layout.universal or any("\t" in text for _, text in paragraph[-2:] if text.strip())
    rows: list[Row] = []
    for number, text in paragraph:
        if not text.strip() or text.startswith(_DOCSTART):
            continue
        if text[0] == "#" and _is_comment(text, layout, tabbed, leading=not rows):
            continue
        rows.append(Row(number, _cells(text, layout)))
    # In a column of words, `1-2` and `8.1` are words.
    if layout.universal or (layout.columns[0].position > 0 and _is_numbered(rows)):
        return [row for row in rows if not _SPECIAL_ID.fullmatch(row.cells[0])]
    return rows


def _is_numbered(rows: list[Row]) -> bool:
    ids = [row.cells[0] for row in rows if not _SPECIAL_ID.fullmatch(row.cells[0])]
    return bool(ids) and all(cell == str(count) for count, cell in enumerate(ids, 1))


def _is_comment(text: str, layout: Layout, tabbed: bool, leading: bool) -> bool:
    """In a column file `#` and `#hashtag` are tokens, so a comment must not pass for a row."""
    if layout.universal or _DOCUMENT_MARK.match(text):
        return True
    if not leading or "\t" in text:
        return False
    if _METADATA.match(text):
        return True
    return text.startswith("# ") and (tabbed or not layout.fits(_cells(text, layout)))


def _cells(text: str, layout: Layout) -> list[str]:
    """Split at tabs if there are any, so that a cell may hold spaces or nothing."""
    text = text.rstrip("\n")
    if "\t" not in text:
        cells = text.split(" ")
        return [cell for cell in cells if cell] if "" in cells else cells
    cells = text.split("\t")
    if " " in text:
        cells = [cell.strip(" ") for cell in cells]
    if not layout.fits(cells) and layout.fits(filled := [cell for cell in cells if cell]):
        return filled
    return cells


def _sentence(path: str, lines: list[Line], rows: list[Row], layout: Layout) -> SentenceRecord:
    record = SentenceRecord(path, rows[0].line, layout=layout, lines=lines, rows=rows)
    try:
        check_decoded(path, lines)
        _check_rows(record)
        data = Sentence(_identifier(record), n=len(rows))
        if _has_relations(rows):
            data["relations"] = []
        data.update((column.name, _values(record, column)) for column in layout.columns)
        record.data = data
    except DataError as error:
        record.error = error
    return record


def _check_rows(record: SentenceRecord) -> None:
    layout = record.layout
    for count, (line, cells) in enumerate(record.rows, 1):
        if not layout.fits(cells):
            raise DataError(_misfit(cells, layout), path=record.path, line=line)
        if layout.universal and cells[0] != str(count):
            hint = "; is a blank line missing before it?" if cells[0] == "1" else ""
            message = f"word {count} of the sentence is numbered {show(cells[0])}{hint}"
            raise DataError(message, path=record.path, line=line)


def _misfit(cells: list[str], layout: Layout) -> str:
    found = f"this row has {len(cells)} column{'s' * (len(cells) != 1)}"
    if layout is CONLLU:
        return f"{found}, and CoNLL-U has {layout.width}, with tabs between them"
    hint = "; `_` skips a column, and a final `...` all the rest" * (len(cells) > layout.width)
    return f"{found}, and `columns` names {layout.width}{hint}"


def _identifier(record: SentenceRecord) -> dict[str, str]:
    for number, text in record.lines:
        if number == record.line:
            break
        if (found := _METADATA.match(text)) and found[1] == "sent_id":
            return {"id": found[2].strip()}
    return {}


def _values(record: SentenceRecord, column: Column) -> list[Any]:
    if column.type == "str" and not column.nullable:
        return [row.cells[column.position] for row in record.rows]
    values: list[Any] = []
    for line, cells in record.rows:
        try:
            values.append(column.value(cells[column.position]))
        except DataError as error:
            raise DataError(error.message, path=record.path, line=line) from None
    return convert(values, column.type) if column.type.upper() in SCHEMES else values


def _has_relations(rows: list[Row]) -> bool:
    """Roth and Yih's layout: nine columns, the first numbering sentences and the third rows."""
    cells = rows[0].cells
    return len(cells) == 9 and cells[0].isdigit() and cells[2] == "0"


def _add_relations(record: SentenceRecord, paragraph: list[Line]) -> bool:
    """Give a sentence the lines such as `7 0 Live_In` that follow it, if that is what they are."""
    if not _has_relations(record.rows):
        return False
    matches = [_RELATION.fullmatch(text) for _, text in paragraph if text.strip()]
    if not all(matches):
        return False
    record.lines += paragraph
    if record.data is not None and all(c.name != "relations" for c in record.layout.columns):
        record.data["relations"] += [[int(m[1]), int(m[2]), m[3]] for m in matches if m]
    return True


def _is_flat(value: object) -> bool:
    if isinstance(value, list):
        return not any(isinstance(item, list | dict) for item in value)
    return value is None


def _predicted_cells(record: SentenceRecord, name: str, value: Any, marks: list[str]) -> list[str]:
    """A variable's values as cells, for rows whose separators are `marks`."""
    size = len(record.rows)
    if value is None:
        return ["_"] * size
    if not _is_flat(value) or len(value) != size:
        message = f"`{name}` cannot be a column: it needs one value for each of the {size} tokens"
        raise DataError(message, path=record.path, line=record.line)
    cells = [_cell(item) for item in value]
    for cell, mark, row in zip(cells, marks, record.rows):
        if any(character in cell for character in f"{mark}\t\n\r"):
            message = f"the value {show(cell)} of `{name}` would split its column"
            raise DataError(message, path=record.path, line=row.line)
    return cells


def _cell(value: object) -> str:
    if value is None or value == "":
        return "_"
    return value if isinstance(value, str) else show(value)


def _fill(rows: list[Row], position: int | None, cells: list[str]) -> None:
    for row, cell in zip(rows, cells):
        if position is None:
            row.cells.append(cell)
        else:
            row.cells[position] = cell
