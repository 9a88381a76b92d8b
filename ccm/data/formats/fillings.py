"""Tables that each fill some of a model's names, as `--table Pairs,log_odds=pairs.csv` asks.

Sets that the keys show need no table of their own. Where the header has the model's names,
`--table pairs.csv` is enough, and a long table with several keys can be DATA itself. A first row
with a number in it is data, so give a table of only text a header.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from ccm.data.formats.cells import Cells, are_integers, is_number, kind_of
from ccm.data.formats.columns import Layout
from ccm.data.formats.names import Names
from ccm.data.formats.rows import headed
from ccm.data.formats.sheets import Field, Sheet, is_filled, is_list
from ccm.data.frames import Table
from ccm.data.tables import depth_of, key_width, untabled
from ccm.errors import DataError, escaped, suggestion
from ccm.language.check.program import Declaration, Input, Meso, Program, Score, Set, Var
from ccm.language.check.program import spelled_out as listed


def is_long(sheet: Sheet, names: Names) -> bool:
    """Whether a column has single entries of an array with several keys, which is no instance."""
    below = sheet.rows[sheet.header_at + 1 : sheet.header_at + 2]
    for title, cell in zip(sheet.titles, below[0].cells) if below else ():
        declared = names.declared.get(names.of_title(title)) if title else None
        if declared and key_width(declared) > 1 and is_filled(cell) and not is_list(cell):
            return True
    return False


def filled(
    sheets: Sequence[tuple[Sequence[str], Sheet]],
    names: Names,
    layout: Layout | None,
) -> dict[str, Any]:
    """The data, from each sheet with the names that it fills."""
    program, known = names.program, names.known
    assert program is not None
    fillings = [_Filling(targets, sheet, names, layout) for targets, sheet in sheets]
    texts = _texts([key for each in fillings for key in each.keys], program, known)
    data: dict[str, Any] = {}
    paths: dict[str, str] = {}
    for filling in fillings:
        for name, table in filling.tables(texts).items():
            if name in data:
                raise DataError(f"two tables fill `{name}`", path=filling.sheet.path)
            data[name], paths[name] = table, filling.sheet.path
    try:
        return dict(untabled(program, data, known))
    except DataError as error:
        blamed = [path for name, path in paths.items() if f"`{name}`" in error.message]
        raise DataError(error.message, path=next(iter(blamed), None)) from None


def _texts(keys: Sequence[Field], program: Program, known: Mapping[str, Any]) -> set[str]:
    """The members that are strings. `7` is one where a column or a set has it beside `007`."""
    sets = [each for each in program.declarations.values() if isinstance(each, Set)]
    lists = [listed(each.definition) if each.definition else known.get(each.name) for each in sets]
    texts = {m for each in lists if isinstance(each, list | tuple) for m in each if type(m) is str}
    columns = [{cell.strip() for cell in key.cells if isinstance(cell, str)} for key in keys]
    while more := [
        c for c in columns if c - texts and not (c.isdisjoint(texts) and are_integers(c))
    ]:
        texts.update(*more)
    return texts


class _Filling:
    def __init__(
        self, targets: Sequence[str], sheet: Sheet, names: Names, layout: Layout | None
    ) -> None:
        self.sheet, self.declared = sheet, names.declared
        for name in targets:
            if not _is_fillable(self.declared.get(name)):
                hint = suggestion(name, [n for n, d in self.declared.items() if _is_fillable(d)])
                raise DataError(
                    f"`{escaped(name)}` is no name that the model takes from data{hint}"
                )
        if not sheet.rows:
            raise DataError("there is no table in it", path=sheet.path)
        self.targets = [self.declared[name] for name in targets]
        layout, has_header = headed(sheet, layout) if layout else (None, False)
        self.columns = sheet.fields(names, layout, has_header or self._has_header(names))
        for position, column in enumerate(self.columns, 1):
            column.name = column.name or f"column {position}"
        if not targets:
            found = (self.declared.get(column.name) for column in self.columns)
            self.targets = [each for each in found if each and _is_fillable(each)]
        if not self.targets:
            message = "no column has a name of the model; say what it fills: `--table NAME=FILE`"
            raise DataError(message, path=sheet.path)
        self.arrays = {each.name: each for each in self.targets if not isinstance(each, Set)}
        self._name_the_values()
        self.keys = self._keys()

    def _name_the_values(self) -> None:
        """Of several arrays, those with no column of their name take the last ones, in order."""
        names = {column.name for column in self.columns}
        lacking = [name for name in self.arrays if name not in names]
        others = [column for column in self.columns if column.name not in self.arrays]
        if len(self.arrays) < 2 or not lacking:
            return
        if len(others) - len(lacking) not in (0, max(map(key_width, self.arrays.values()))):
            message = f"no column is called `{lacking[0]}`; add `--rename TITLE={lacking[0]}`"
            raise DataError(message, path=self.sheet.path)
        for column, name in zip(others[-len(lacking) :], lacking):
            column.name = name

    def _has_header(self, names: Names) -> bool:
        """Numbers are no titles, except those that count the columns of a wide table."""
        titles, sheet = self.sheet.titles, self.sheet
        if sheet.delimiter is None or any(map(names.knows, titles)):
            return True
        if numbers := [title for title in titles if is_number(title)]:
            counts = ([*map(str, range(first, first + len(numbers)))] for first in (0, 1))
            is_wide = not any(
                isinstance(each, Set) or len(titles) == key_width(each) + 1 for each in self.targets
            )
            return not titles[0] or (is_wide and numbers in counts and len(numbers) > 1)
        below = {cell for row in sheet.rows[sheet.header_at + 1 :] for cell in row.cells}
        are_sets = bool(self.targets) and all(isinstance(each, Set) for each in self.targets)
        return not are_sets or below.isdisjoint(titles) or titles == sheet.rows[-1].cells

    def _keys(self) -> list[Field]:
        """The columns that hold members. The others hold the arrays' values."""
        others = [column for column in self.columns if column.name not in self.arrays]
        if not self.arrays:
            return others
        width = max(map(key_width, self.arrays.values()))
        if len(others) < len(self.columns):
            before = list(takewhile(others.__contains__, self.columns))
            if len(before) != width < len(others):
                titles = ", ".join(f"`{escaped(column.name)}`" for column in others)
                raise DataError(
                    f"{width} of the columns {titles} must be the keys; drop each of the others "
                    "with `--rename NAME=_`",
                    path=self.sheet.path,
                )
            return before if len(before) == width else others
        if len(self.columns) == width + 1 and not self._is_wide():
            return self.columns[:-1]
        outer = self.columns[: width - 1]
        return list(takewhile(lambda column: not _has_fractions(column), outer))

    def _is_wide(self) -> bool:
        """As wide as a long table, it has a row for each outer key, and numbers for the last."""
        if len(self.targets) > 1 or depth_of(self.targets[0]) < 2:
            return False
        *outer, last, _ = self.columns
        keys = list(zip(*(column.cells for column in outer)))
        are_numbers = all(is_number(str(cell)) for cell in last.cells if is_filled(cell))
        return _has_fractions(last) or (are_numbers and len(set(map(str, keys))) == len(keys))

    def tables(self, texts: set[str]) -> dict[str, Table]:
        cells, values = Cells(self.sheet, self.columns), {}
        is_named = any(column.name in self.arrays for column in self.columns)
        for column in self.columns:
            if is_named and column.name not in self.arrays and column not in self.keys:
                continue
            if column in self.keys and column.typed is None:
                is_text = any(isinstance(c, str) and c.strip() in texts for c in column.cells)
                kind: str | None = "str" if is_text else "label"
            else:
                array = self.arrays.get(column.name, next(iter(self.arrays.values()), None))
                kind = kind_of(column, array, depth=1)
            values[column.name] = cells.values(column, kind)
        for key in self.keys[: max(map(key_width, self.targets))]:
            if None in values[key.name]:
                message = f"this row lacks its key `{escaped(key.name)}`; is it a total or a note?"
                self.sheet.fault(values[key.name].index(None), message)
        if self.sheet.faults:
            raise self.sheet.faults[min(self.sheet.faults)]
        return {each.name: self._own(each, values) for each in self.targets}

    def _own(self, target: Declaration, values: dict[str, list[Any]]) -> Table:
        """The columns less those of the other names, and less any that follow a set's own."""
        keys, width = [key.name for key in self.keys], key_width(target)
        if isinstance(target, Set):
            own = [target.name] if target.name in keys and not target.components else keys
            is_exact = not self.arrays and target.components
            return Table({name: values[name] for name in (own if is_exact else own[:width])})
        if target.name in values:
            return Table({name: values[name] for name in [*keys, target.name]})
        if len(keys) == width:
            return Table(values)
        entries = {name: cells for name, cells in values.items() if name not in keys}
        return Table(entries, [values[name] for name in keys])


def _has_fractions(column: Field) -> bool:
    cells = [str(cell) for cell in column.cells if is_filled(cell)]
    return all(map(is_number, cells)) and any("." in cell or "," in cell for cell in cells)


def _is_fillable(declared: Declaration | None) -> bool:
    is_given_set = isinstance(declared, Set) and declared.definition is None
    return is_given_set or isinstance(declared, Input | Var | Score | Meso)
