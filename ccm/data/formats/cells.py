"""The values that a table's text stands for. A column's cells are read together.

A title such as `code:str` sets a column's type. `NA`, `NaN` and `null` are missing values only
among numbers and Booleans. `1,234` is a decimal among semicolons, and `1.234` among commas or tabs;
the other way round it is an error, unless other cells show the decimal mark.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from ccm.data.formats.names import TITLES, WORDS, folded
from ccm.data.formats.sheets import Field, Sheet, holds_lists, is_list
from ccm.errors import DataError, escaped
from ccm.language.check.program import Declaration, Input, Meso, Score, Var

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
"""Written as it would be printed, so that `007` and `+31` stay text."""
_CODE = re.compile(r"-?0[0-9].*|\+[0-9]+|-?[0-9]{19,}|.*[\s'’].*")
"""What looks more like an identifier than a number."""
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{other}\s'’][0-9]{{3}})+)"
        rf"([{mark}][0-9]*)?([eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_MISSING = frozenset({"", "_", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"})
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False}
_PYTHON_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_TEXTS = WORDS | {"text", "lemma"}


def kind_of(column: Field, declared: Declaration | None, depth: int = 0) -> str | None:
    """`str`, `int`, `real`, `bool`, `label` or `list`; None leaves it to the cells.

    `depth` is the number of indices that a cell's value may have.
    """
    if column.typed is not None:
        return column.typed.type if column.typed.type in ("int", "real", "bool") else "str"
    if isinstance(declared, Meso) or (depth and holds_lists(column.cells)):
        return "list"
    if isinstance(declared, Score):
        return "real"
    if isinstance(declared, Input | Var):
        kind = {"vector": "list"}.get(declared.type.kind, declared.type.kind)
        return kind if kind in ("str", "int", "real", "bool", "list") else "label"
    if declared is not None or column.name == "id":
        return "label"
    if holds_lists(column.cells):
        return None
    name = folded(column.name)
    return "str" if name in _TEXTS else "label" if name in TITLES else None


def is_number(cell: str) -> bool:
    return any(_number(cell.strip(), mark) is not None for mark in ".,")


def are_integers(cells: Iterable[str]) -> bool:
    return all(_INTEGER.fullmatch(cell) for cell in map(str.strip, set(cells)) if cell)


class Cells:
    """Reads the columns of one sheet. A cell that does not fit is a fault of its row."""

    def __init__(self, sheet: Sheet, columns: Sequence[Field]) -> None:
        self.sheet, self.columns = sheet, columns

    def values(self, column: Field, kind: str | None, is_needed: bool = True) -> list[Any]:
        """A column that is not needed stays text where its numbers are ambiguous."""
        if self.sheet.delimiter is None:
            return column.cells
        if kind == "str" and column.name == "text":  # Offsets may count its spaces.
            return [cell or None for cell in column.cells]
        cells = [cell.strip(" \t\xa0") for cell in column.cells]
        distinct = set(cells) - {""}
        is_guess = kind is None
        read = self._reader(kind or _guess(distinct), distinct)
        values: dict[str, Any] = {}
        faults: dict[str, str] = {}
        for cell in distinct:
            try:
                values[cell] = read(cell)
            except DataError as error:
                faults[cell] = error.message
        if faults and is_guess and (not is_needed or holds_lists(cells)):
            return [cell or None for cell in cells]
        for row, cell in enumerate(cells) if faults else ():
            if cell in faults:
                shown = escaped(cell if len(cell) <= 60 else cell[:57] + "...")
                self.sheet.fault(row, f"`{column.name}` holds `{shown}`, {faults[cell]}")
        return list(map(values.get, cells))

    def _reader(self, kind: str, cells: set[str]) -> Callable[[str], Any]:
        if kind in ("int", "real"):
            mark = _mark_shown(cells)
            return lambda cell: self._number(cell, mark, kind == "int")
        if kind == "label" and are_integers(cells):
            return int
        return {"bool": _boolean, "list": _list}.get(kind, str)

    def _number(self, cell: str, mark: str | None, is_whole: bool) -> float | None:
        if cell.lower() in _MISSING:
            return None
        readings = {each: _number(cell, each) for each in ".,"}
        found = {value for value in readings.values() if value is not None}
        if is_whole:
            found = {value for value in found if value % 1 == 0}
        if not found:
            raise DataError(f"which is no {'integer' if is_whole else 'number'}")
        if len(found) == 1:
            return (int if is_whole else float)(found.pop())
        usual = "," if self.sheet.delimiter == ";" else "."
        if mark := mark or self._mark or (usual if usual in cell else None):
            return readings[mark]
        raise DataError(
            f"which may be {min(found, key=abs)} or {max(found, key=abs)}; "
            "write it with no mark for thousands, or with one more decimal"
        )

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark that the columns of numbers agree on."""
        columns = (set(map(str.strip, column.cells)) - {""} for column in self.columns)
        return _mark_shown({cell for cells in columns if _guess(cells) == "real" for cell in cells})


def _guess(cells: set[str]) -> str:
    if cells and all(map(is_list, cells)):
        return "list"
    if cells and all(cell.lower() in ("true", "false") for cell in cells):
        return "bool"
    if not are_integers(cells) and all(is_number(c) and not _CODE.fullmatch(c) for c in cells):
        return "real"
    return "label"


def _mark_shown(cells: set[str]) -> str | None:
    """The decimal mark, if some cells allow only the one and none only the other."""
    marked = [cell for cell in cells if "." in cell or "," in cell]
    shown = {
        mark
        for mark, other in (".,", ",.")
        if any(_number(c, other) is None and _number(c, mark) is not None for c in marked)
    }
    return shown.pop() if len(shown) == 1 else None


def _number(cell: str, mark: str) -> float | None:
    cell = cell.replace("−", "-")
    if not _NUMBERS[mark].fullmatch(cell):
        return float(cell.replace("∞", "inf")) if _INFINITY.fullmatch(cell) else None
    plain = re.sub(rf"[^-+0-9eE{mark}]", "", cell).replace(",", ".")
    return int(plain) if _INTEGER.fullmatch(plain) else float(plain)


def _boolean(cell: str) -> bool | None:
    if cell.lower() not in _BOOLEANS and cell.lower() not in _MISSING:
        raise DataError("which is none of true, false, 1 and 0")
    return _BOOLEANS.get(cell.lower())


def _list(cell: str) -> Any:
    """JSON, or a list as pandas writes it."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        # NumPy prints ['a' 'b'], which to Python is one string.
        if not re.search(r'"\s*"', _PYTHON_STRING.sub('"', cell)):
            return ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        pass
    raise DataError('which is no JSON, such as `["a", "b"]`')
