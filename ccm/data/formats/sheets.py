"""A CSV, TSV or Parquet file as rows of cells, and those as named columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ccm.data.formats.columns import Column, Layout
from ccm.data.formats.names import GROUPS, Names, folded
from ccm.errors import DataError, counted, show


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]
    follows_gap: bool = False
    """Whether a blank row comes before it."""
    id: str | None = None
    """From a comment `# sent_id = …` before it."""


@dataclass(eq=False)
class Field:
    """A column with its name in the model. `typed` is set if the user wrote its type."""

    name: str
    cells: list[Any]
    typed: Column | None = None


@dataclass
class Sheet:
    """The rows that are not blank."""

    path: str
    rows: list[Row]
    delimiter: str | None
    """None where the cells have their types already."""
    header_at: int = 0
    """The row that is the header, if there is one. Those above it are titles."""
    faults: dict[int, DataError] = field(default_factory=dict)
    """By position in `rows`, the first that was found."""

    @property
    def titles(self) -> list[str]:
        """The cells of that row, up to the last that is filled."""
        cells = [cell.strip() for cell in self.rows[self.header_at].cells]
        return cells[: extent(cells)]

    def fault(self, row: int, message: str) -> None:
        self.faults.setdefault(row, self.error(message, row))

    def error(self, message: str, row: int) -> DataError:
        return DataError(message, path=self.path, line=self.rows[row].line or None)

    def fields(self, names: Names, layout: Layout | None, has_header: bool) -> list[Field]:
        """Take the header off the rows, and give the columns that it or the layout names."""
        titles, top = self.titles if has_header else [], self.rows[self.header_at]
        if has_header:  # Files that were joined have it again further down.
            self.rows = [row for row in self.rows[self.header_at :] if row.cells != top.cells]
        if layout is None:
            columns = self._columns(len(titles) or extent(top.cells), "the header has")
            titled = zip(titles or [""] * len(columns), columns)
            found = [_titled(names, title, cells) for title, cells in titled]
            found = [each for each in found if each.name or not _says_nothing(each, has_header)]
        else:
            width = max(layout.width, len(titles) * layout.open_ended)
            columns = self._columns(width, "`columns` names", layout.open_ended)
            found = [
                Field(names.of(c.name), columns[c.position], c if c.is_typed else None)
                for c in layout.columns
            ]
            read = {column.position for column in layout.columns}
            for position, name in enumerate(map(folded, titles or layout.names)):
                if position not in read and position < width and name in {*GROUPS, "id"}:
                    found.append(Field(name, columns[position]))
        try:
            names.require_distinct(each.name for each in found if each.name)
        except DataError as error:
            raise DataError(error.message, path=self.path, line=top.line or None) from None
        return [each for each in found if each.name != "_"]

    def _columns(self, width: int, expectation: str, is_open: bool = False) -> list[list[Any]]:
        blank = None if self.delimiter is None else ""
        padded = []
        for position, (_, cells, *_) in enumerate(self.rows):
            if len(cells) > width and not is_open and extent(cells) > width:
                advice = f"; a cell that holds {show(self.delimiter)} needs quotes around it"
                message = (
                    f"this row has {counted(extent(cells), 'cell')}, and {expectation} {width}"
                )
                self.fault(position, message + advice * (self.delimiter is not None))
            padded.append(cells if len(cells) == width else [*cells, *[blank] * width][:width])
        return [list(column) for column in zip(*padded)] or [[] for _ in range(width)]


def extent(cells: Sequence[Any]) -> int:
    """The number of cells up to the last that is filled."""
    return next((k for k in range(len(cells), 0, -1) if is_filled(cells[k - 1])), 0)


def is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def holds_lists(cells: Sequence[Any]) -> bool:
    """Whether the filled cells are lists or objects, or are written like them."""
    filled = filter(is_filled, cells)
    return any(map(is_filled, cells)) and all(map(is_list, filled))


def is_list(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip()[:1] + cell.strip()[-1:] in ("[]", "{}")
    return isinstance(cell, list | dict)


def _titled(names: Names, title: str, cells: list[Any]) -> Field:
    name, _, kind = title.rpartition(":")
    if kind.strip() in ("str", "int", "real", "bool") and name:
        typed = Layout.parse(f"cell:{kind}").columns[0]
        return Field(names.of_title(name.strip()), cells, typed)
    is_named = title and not title.startswith("Unnamed: ")
    return Field(names.of_title(title, holds_lists(cells)) if is_named else "", cells)


def _says_nothing(column: Field, has_header: bool) -> bool:
    """Whether it is empty, or holds the row numbers that pandas and R write with no title."""
    counts = ([*map(str, range(first, first + len(column.cells)))] for first in (0, 1))
    return not any(map(is_filled, column.cells)) or (has_header and column.cells in counts)
