"""A table's instances: one for each row, or one for each run of rows that are tokens.

With a model, rows are tokens if a column holds single entries of one of its arrays. With none, they
are if a column such as `word` holds single words, most rows repeat the id above, or there is no
header. The first of these that a table of tokens has marks its sentences:

1. Columns such as `sentence` or `doc_id`, or an `id` that repeats. They give the instance's `id`,
   and an empty cell continues the one above.
2. Blank rows, `-DOCSTART-` rows, or comments such as `# sent_id = a1`.
3. An `id` that numbers the tokens and starts again.

In an instance's row, a list is JSON, or as pandas or Parquet has it. Words and tags may also have
spaces between them, if each row has as many of both.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ccm.data import frames
from ccm.data.formats.cells import Cells, is_number, kind_of
from ccm.data.formats.columns import Layout
from ccm.data.formats.conll import Sentence
from ccm.data.formats.names import GROUPS, WORDS, Names, folded
from ccm.data.formats.sheets import Field, Sheet, holds_lists, is_filled
from ccm.data.tables import depth_of
from ccm.data.text import Record
from ccm.errors import CCMWarning, DataError, escaped
from ccm.language.check.program import Set

_TOTALS = ("total", "totals", "grand_total", "sum")
_LONGEST_SENTENCE = 1000
"""A file that is one longer sentence probably lacks a column that says where sentences end."""


@dataclass(slots=True)
class TableRecord(Record):
    """An instance from a table. Its `id` is known even if it has an error."""

    id: Any = None


class RowRecord(TableRecord):
    """An instance from one row."""


class TokensRecord(TableRecord):
    """An instance from a row for each token."""


def headed(sheet: Sheet, layout: Layout) -> tuple[Layout, bool]:
    """The layout as the sheet's header orders it, and whether there is a header."""
    titles = sheet.titles
    under = layout.under(titles)
    is_named = list(map(folded, titles)) == list(map(folded, layout.names))
    if under or is_named or sheet.delimiter is None:
        return under or layout, True
    # A column of numbers with text on top has a title.
    below = sheet.rows[sheet.header_at + 1 :]
    places = [c.position for c in layout.columns if c.name not in WORDS]
    return layout, bool(below) and any(
        k < len(titles)
        and titles[k][:1].isalpha()
        and not any(map(is_number, titles))
        and all(k < len(row.cells) and is_number(row.cells[k]) for row in below)
        for k in places
    )


def records(
    sheet: Sheet, names: Names, layout: Layout | None, are_tokens: bool | None = None
) -> Iterator[Record]:
    """Without `are_tokens`, the model or else the columns show what a row is."""
    if not sheet.rows:
        return iter(())
    layout, has_header = headed(sheet, layout) if layout else (None, True)
    if layout is None:
        _require_header(sheet, names)
    columns = sheet.fields(names, layout, has_header)
    if columns and not columns[0].name and all(column.name != "id" for column in columns):
        columns[0].name = "id"
    table = _Table(sheet, [column for column in columns if column.name], names)
    if are_tokens is None:
        are_tokens = table.has_tokens(is_usual=not has_header)
    return table.sentences() if are_tokens else table.instances()


def _require_header(sheet: Sheet, names: Names) -> None:
    titles = sheet.titles
    is_tagged = any(re.fullmatch(r"O|[BIESLUM]-\w+", title) for title in titles)
    if (is_tagged or any(map(is_number, titles))) and not any(map(names.knows, titles)):
        message = "this row is no header; add one, or name the columns, as in `--columns word,tag`"
        raise sheet.error(message, sheet.header_at)


class _Table:
    def __init__(self, sheet: Sheet, columns: list[Field], names: Names) -> None:
        self.sheet, self.columns, self.names = sheet, columns, names
        self.paths = {c.name: frames.path_of(c.name, [c.name for c in columns]) for c in columns}
        self.declared = {name: names.declared.get(path[0]) for name, path in self.paths.items()}
        self.depths = {
            name: depth_of(declared) - len(self.paths[name]) + 1
            for name, declared in self.declared.items()
            if declared is not None
        }
        """For the model's names, the indices that a title leaves open."""
        self.words = [c for c in columns if folded(c.name) in WORDS and not holds_lists(c.cells)]

    def has_tokens(self, is_usual: bool) -> bool:
        if self._split_sentences():
            return False
        arrays = [
            column
            for column in self.columns
            if self.depths.get(column.name) and not isinstance(self.declared[column.name], Set)
        ]
        if any(any(map(is_filled, c.cells)) and not holds_lists(c.cells) for c in arrays):
            return True
        if arrays or any(column.name in self.depths for column in self.words):
            return False
        if self.words or self.depths:
            return bool(self.words)
        return is_usual or any(_is_mostly_runs(column.cells) for column in self._groups())

    def _split_sentences(self) -> bool:
        """If a row has all its words in one cell and as many tags in another, make those lists."""
        texts = [c for c in self.columns if all(isinstance(cell, str) for cell in c.cells)]
        for words in (column for column in self.words if column in texts):
            lengths = [len(cell.split()) for cell in words.cells]
            if max(lengths, default=0) < 2:
                continue
            alike = [c for c in texts if [len(cell.split()) for cell in c.cells] == lengths]
            alike = [c for c in alike if folded(c.name) not in ("text", "sentence", "lemma")]
            if len(alike) > 1 and not any(_is_mostly_runs(c.cells) for c in self._groups()):
                for column in alike:
                    column.cells = [cell.split() for cell in column.cells]
                return True
        return False

    def instances(self) -> Iterator[Record]:
        path, rows = self.sheet.path, self._rows(self.columns)
        self._warn_of_footer()
        for position, (row, data) in enumerate(zip(self.sheet.rows, rows)):
            error = self.sheet.faults.get(position)
            yield RowRecord(path, row.line, None if error else data, error, data.get("id"))

    def sentences(self) -> Iterator[Record]:
        sheet, groups = self.sheet, self._groups()
        self._check_quotes()
        self._warn_of_footer()
        columns = [c for c in self.columns if c not in groups and c.name != "id"]
        if self.words and not self.names.has_model:
            for column in columns:
                column.name = column.name.lower() if column.name.isalpha() else column.name
        tokens = list(self._rows(columns))
        ids = self._ids(groups)
        bounds = [*self._starts(ids if groups else None), len(sheet.rows)]
        for start, stop in pairwise(bounds):
            record = TokensRecord(sheet.path, sheet.rows[start].line, id=ids[start])
            record.error = next(filter(None, map(sheet.faults.get, range(start, stop))), None)
            try:
                if record.error is None:
                    record.data = self._sentence(ids[start], tokens[start:stop], columns)
            except DataError as error:
                record.error = sheet.error(error.message, start)
            yield record

    def _rows(self, columns: Sequence[Field]) -> Iterator[dict[str, Any]]:
        cells, values = Cells(self.sheet, [c for c in columns if _is_text(c)]), {}
        for column in columns:
            declared = self.declared.get(column.name)
            kind = kind_of(column, declared, self.depths.get(column.name, 0))
            is_needed = declared is not None or not self.names.has_model
            is_text = _is_text(column)
            values[column.name] = cells.values(column, kind, is_needed) if is_text else column.cells
        if not values:
            return iter([{} for _ in self.sheet.rows])
        return frames.instances(frames.Table(values))

    def _groups(self) -> list[Field]:
        """The columns that name a token's instance. An `id` may number the tokens instead."""
        found = [c for c in self.columns if folded(c.name) in GROUPS and c.name not in self.depths]
        ids = [c for c in self.columns if c.name == "id" and _has_runs(c.cells)]
        has_gaps = any(row.follows_gap for row in self.sheet.rows[1:])
        if has_gaps and all(folded(column.name).startswith("doc") for column in found):
            return ids  # The blank rows say more than the documents do.
        return found if any("doc" not in folded(c.name) for c in found) else [*found, *ids]

    def _ids(self, groups: Sequence[Field]) -> list[Any]:
        """For each row, its instance's id. An empty cell continues the one above."""
        if not groups:
            return [row.id for row in self.sheet.rows]
        cells = Cells(self.sheet, groups)
        columns = [_filled_down(cells.values(column, "label")) for column in groups]
        return columns[0] if len(groups) == 1 else ["/".join(map(str, r)) for r in zip(*columns)]

    def _starts(self, ids: Sequence[Any] | None) -> list[int]:
        rows, later = self.sheet.rows, range(1, len(self.sheet.rows))
        if ids is not None:
            starts = [k for k in later if ids[k] != ids[k - 1]]
            if len({str(ids[k]) for k in [0, *starts] if rows}) < len(starts) + bool(rows):
                self._warn("rows with one id lie apart, and each run of them is an instance")
        elif not (starts := [k for k in later if rows[k].follows_gap]):
            numbers = next((c.cells for c in self.columns if c.name == "id"), None)
            starts = [k for k in later if numbers and numbers[k] == numbers[0]]
            if not starts and len(rows) > _LONGEST_SENTENCE and self.words:
                self._warn(
                    "all rows are read as one sentence; put a blank row between sentences, "
                    "or name their column, as in `--rename utterance=sentence`"
                )
        return [0, *starts] if rows else []

    def _warn_of_footer(self) -> None:
        if len(self.sheet.rows) > 1 and len(self.columns) > 1:
            line, (first, *others), *_ = self.sheet.rows[-1]
            if not others or (folded(str(first)) in _TOTALS and not self.words):
                self._warn(f"line {line} is read as data; remove it if it is a total or a note")

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.sheet.path}: {message}", CCMWarning, stacklevel=2)

    def _sentence(
        self, name: Any, tokens: list[dict[str, Any]], columns: Sequence[Field]
    ) -> dict[str, Any]:
        data = Sentence({} if name is None else {"id": name}, n=len(tokens))
        for key in dict.fromkeys(key for token in tokens for key in token):
            values = [token.get(key) for token in tokens]
            if (declared := self.names.declared.get(key)) and not depth_of(declared):
                first, *others = (value for value in values if value is not None)
                if any(value != first for value in others):
                    raise DataError(
                        f"`{escaped(key)}` takes one value, but these rows differ in it"
                    )
                data[key] = first
            else:
                data[key] = values
        for column in columns:
            if column.typed and column.name in data and column.typed.is_spelling:
                data[column.name] = column.typed.whole(data[column.name])
        return data

    def _check_quotes(self) -> None:
        """A token `"` that is not quoted itself swallows the rows up to the next one."""
        for column in self.words if self.sheet.delimiter else ():
            for position, cell in enumerate(column.cells):
                if "\n" in cell and self.sheet.delimiter in cell:
                    message = 'a quote here takes in the next lines; write the token `"` as `""""`'
                    self.sheet.fault(position, message)


def _is_text(column: Field) -> bool:
    return all(isinstance(cell, str) for cell in column.cells[:1])


def _filled_down(values: list[Any]) -> list[Any]:
    for k in range(1, len(values)):
        values[k] = values[k - 1] if values[k] is None else values[k]
    return values


def _continues(cells: Sequence[Any]) -> Iterator[bool]:
    return (cell == above or not is_filled(cell) for above, cell in pairwise(cells))


def _has_runs(cells: Sequence[Any]) -> bool:
    return any(map(is_filled, cells)) and any(_continues(cells))


def _is_mostly_runs(cells: Sequence[Any]) -> bool:
    return _has_runs(cells) and 2 * sum(_continues(cells)) >= len(cells)
