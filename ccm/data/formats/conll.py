"""Column CoNLL and CoNLL-U: one instance for each sentence, and predictions written back.

These lines are no tokens:

- Before a sentence's first row, `# key = value`, and any other line that starts with `# ` and
  cannot be a row. Otherwise `#` is a word. `sent_id` gives the sentence's `id`.
- `1-2` and `8.1` rows, where the first column is not read and numbers the words.
- Lines such as `7 0 Live_In` in Roth and Yih's format, which become the sentence's `relations`.

In CoNLL-U, `_` is null except in `form` and `lemma`, and `head` counts words from 1, with 0 for the
root. On the command line, `form` fills a model's `word`, and `ner` or `ne` its span `tag`.

Written back, a variable with no column of its name gets a last one, and no answer is `_`. For gold
and prediction side by side, as conlleval takes them, name the gold column `_`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ccm.data.formats import brackets
from ccm.data.formats.columns import CONLL_2012, CONLLU, Column, Layout
from ccm.data.formats.names import Names
from ccm.data.text import Line, Record, check_decoded
from ccm.errors import DataError, LimitError, show

_MOST_LINES = 1_000_000
DOCSTART = "-DOCSTART-"
_DOCUMENT_MARK = re.compile(r"#(begin|end) document\b")
_METADATA = re.compile(r"# *\w[\w .]*? += |# +[\w.]+ *=")
SENT_ID = re.compile(r"# *sent_id *= *(.*)")
PLUS_COLUMNS = re.compile(r"# *global\.columns *= *(\S.*)")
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
    header: Row | None = None
    """The file's."""


def starts_conllu(text: str) -> bool:
    """Whether a line could be the first row of a CoNLL-U sentence."""
    return text.startswith(("1\t", "1-", "0.1\t")) and text.count("\t") >= CONLLU.width - 1


def records(
    path: str, lines: Iterator[Line], layout: Layout, names: Names
) -> Iterator[SentenceRecord]:
    """The sentences. Each is yielded once the next starts, so it also holds the lines between."""
    waiting: SentenceRecord | None = None
    preamble: list[Line] = []
    header: Row | None = None
    try:
        for paragraph in _paragraphs(path, lines):
            if waiting is not None and _add_relations(waiting, paragraph):
                continue
            rows = _rows(paragraph, layout)
            # Above a header, `# note` is a comment even where it could be a row.
            top = next((row for row in rows if row.cells[0] != "#"), None)
            if top and not (waiting or header) and (headed := layout.under(top.cells)):
                header, layout = top, headed
            if top and header and top.cells == header.cells and top in (header, rows[0]):
                rows = _rows([line for line in paragraph if line[0] > top.line], layout)
            if not rows:
                (preamble if waiting is None else waiting.lines).extend(paragraph)
                continue
            if waiting is not None:
                yield waiting
            else:
                layout = _settled(layout, rows, names)
            waiting = _sentence(path, preamble + paragraph, rows, layout, names)
            waiting.header = header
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
        columns = {column.name: column for column in record.layout.columns}
        added = [name for name, value in values.items() if name not in columns and _is_flat(value)]
        for name in [*filter(columns.__contains__, values), *added]:
            cells = _predicted_cells(record, name, values[name], separators)
            _fill(rows, columns.get(name), cells)
        for row, separator in zip(rows, separators):
            texts[row.line] = separator.join(row.cells) + "\n"
        for number, text in record.lines if added else ():
            if cells := _cells_beside(record, number, text, added, len(rows[0].cells)):
                mark = "\t" if "\t" in text else " " if " " in text else separators[0]
                texts[number] = mark.join([text.rstrip(), *cells]) + "\n"
    return "".join(texts.values())


def _cells_beside(
    record: SentenceRecord, number: int, text: str, added: list[str], width: int
) -> list[str]:
    """What a line that is no token needs, once the tokens have more columns."""
    if text.startswith(DOCSTART):
        return ["O"] * (width - len(text.split()))
    if PLUS_COLUMNS.match(text):
        return [name.upper() for name in added]
    if record.header and number == record.header.line:
        return added
    return []


def _settled(layout: Layout, first: list[Row], names: Names) -> Layout:
    """The layout under the model's names. The first sentence shows if the tags are brackets."""

    def settle(column: Column) -> Column:
        name = names.of_universal(column.name) if layout.universal else names.of(column.name)
        cells = [row.cells[column.position] for row in first if layout.fits(row.cells)]
        if name == "tag" and not column.is_typed and brackets.spell(cells):
            return replace(column, name=name, type="brackets", nullable=True)
        return replace(column, name=name)

    settled = layout.changed(settle)
    names.require_distinct([column.name for column in settled.columns])
    return settled


def _paragraphs(path: str, lines: Iterator[Line]) -> Iterator[list[Line]]:
    """Runs of lines, each up to a blank line or a document's start."""
    paragraph: list[Line] = []
    for line in lines:
        paragraph.append(line)
        if line[1].isspace() or line[1].startswith(DOCSTART):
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
        if not text.strip() or text.startswith(DOCSTART):
            continue
        if text[0] == "#" and _is_comment(text, layout, tabbed, leading=not rows):
            continue
        rows.append(Row(number, _cells(text, layout)))
    # In a column of words, `1-2` and `8.1` are words.
    has_ids = layout.is_numbered and all(column.position for column in layout.columns)
    if (layout.universal and layout.is_numbered) or (has_ids and _is_numbered(rows)):
        return [row for row in rows if not _SPECIAL_ID.fullmatch(row.cells[0])]
    return rows


def _is_numbered(rows: list[Row]) -> bool:
    ids = [row.cells[0] for row in rows if not _SPECIAL_ID.fullmatch(row.cells[0])]
    return bool(ids) and all(cell == str(count) for count, cell in enumerate(ids, 1))


def _is_comment(text: str, layout: Layout, tabbed: bool, leading: bool) -> bool:
    """In a column file `#` and `#hashtag` are tokens, so a comment must not pass for a row."""
    if (layout.universal and layout.is_numbered) or _DOCUMENT_MARK.match(text):
        return True
    if not leading or "\t" in text.rstrip():
        return False
    if _METADATA.match(text) or SENT_ID.match(text):
        return True
    if not text.startswith("# ") or not text[1:].strip():
        return False
    return tabbed or not layout.fits(_cells(text, layout))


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


def _sentence(
    path: str, lines: list[Line], rows: list[Row], layout: Layout, names: Names
) -> SentenceRecord:
    record = SentenceRecord(path, rows[0].line, layout=layout, lines=lines, rows=rows)
    try:
        check_decoded(path, lines)
        _check_rows(record)
        data = Sentence(_identifier(record), n=len(rows))
        if _has_relations(rows):
            data["relations"] = []
        if names.rename:
            data = Sentence(names.applied(data))
        data.update((c.name, _values(record, c)) for c in layout.columns if c.name != "_")
        record.data = data
    except DataError as error:
        record.error = error
    return record


def _check_rows(record: SentenceRecord) -> None:
    layout = record.layout
    for count, (line, cells) in enumerate(record.rows, 1):
        if not layout.fits(cells):
            raise DataError(_misfit(cells, layout), path=record.path, line=line)
        if layout.universal and layout.is_numbered and cells[0] != str(count):
            hint = "; is a blank line missing before it?" if cells[0] == "1" else ""
            message = f"word {count} of the sentence is numbered {show(cells[0])}{hint}"
            raise DataError(message, path=record.path, line=line)


def _misfit(cells: list[str], layout: Layout) -> str:
    found = f"this row has {len(cells)} column{'s' * (len(cells) != 1)}"
    if len(cells) == 1 and re.search(".[,;].", cells[0]):
        return f"{found}; if commas or semicolons separate its cells, add `--reader csv`"
    if layout.names == CONLLU.names:
        return f"{found}, and CoNLL-U has {layout.width}, with tabs between them"
    if layout.names == CONLL_2012.names:
        return f"{found}, and CoNLL-2012 has {layout.width} or more; name them with `--columns`"
    hint = "; `_` skips a column, and a final `...` all the rest" * (len(cells) > layout.width)
    return f"{found}, and `columns` names {layout.width}{hint}"


def _identifier(record: SentenceRecord) -> dict[str, str]:
    for number, text in record.lines:
        if number == record.line:
            break
        if found := SENT_ID.match(text):
            return {"id": found[1].strip()}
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
    try:
        return column.whole(values)
    except DataError as error:
        raise DataError(error.message, path=record.path, line=record.line) from None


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
    is_free = all(column.name != "relations" for column in record.layout.columns)
    if record.data is not None and is_free and "relations" in record.data:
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


def _fill(rows: list[Row], column: Column | None, cells: list[str]) -> None:
    if column and column.type == "brackets":
        cells = brackets.cells_of(cells)
    for row, cell in zip(rows, cells):
        if column is None:
            row.cells.append(cell)
        else:
            row.cells[column.position] = cell
