"""Tables of pandas, polars and Arrow, and SciPy's sparse arrays, as named columns of plain values.

None of these libraries is imported unless the caller has handed over one of its objects.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ccm.data.containers import is_frame, is_series, is_sparse, series_items
from ccm.errors import DataError, show

_ENTRY = re.compile(r"(\w+)(?:\[(.+)\]|\.(.+))")


@dataclass(frozen=True)
class Table:
    """Columns of equal length, in which None is a missing value."""

    columns: dict[Any, list[Any]]
    index: Sequence[list[Any]] = ()
    """The columns that label the rows, if pandas or SciPy has any."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


def is_table(value: Any) -> bool:
    """Whether its meaning depends on what it is given for."""
    if is_series(value):
        return getattr(getattr(value, "index", None), "nlevels", 1) > 1
    return isinstance(value, Table) or is_frame(value) or is_sparse(value)


def as_table(value: Any) -> Table:
    if isinstance(value, Table):
        return value
    if is_sparse(value):
        stored = value.tocoo(copy=True)
        stored.sum_duplicates()
        return Table({"value": stored.data.tolist()}, [axis.tolist() for axis in stored.coords])
    if is_series(value):
        return Table({"value": series_items(value)}, _index(value))
    return Table(_columns(value), _index(value) if hasattr(value, "iloc") else ())


def _columns(frame: Any) -> dict[Any, list[Any]]:
    import narwhals

    if hasattr(frame, "to_struct_array") and not hasattr(frame, "to_batches"):
        import pyarrow

        frame = pyarrow.table(frame)  # narwhals takes no record batch.
    try:
        read = narwhals.from_native(frame)
    except narwhals.exceptions.DuplicateError:
        raise DataError("two columns of the table have the same name") from None
    read = read.collect() if isinstance(read, narwhals.LazyFrame) else read
    return {name: series_items(read.get_column(name).to_native()) for name in read.columns}


def _index(frame: Any) -> list[list[Any]]:
    index = frame.index
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return []
    return [index.get_level_values(level).tolist() for level in range(index.nlevels)]


def rows(batch: Any) -> Any:
    """The instances of a table that has a row for each; any other batch as it is."""
    return instances(as_table(batch)) if isinstance(batch, Table) or is_frame(batch) else batch


def instances(table: Table) -> Iterator[dict[Any, Any]]:
    """A column such as `emit[PER]` or `emit.PER` holds one entry of an array.

    A missing value is left out, so that shared data or a default can stand for it.
    """
    paths = [path_of(name, table.columns) for name in table.columns]
    for row in zip(*table.columns.values()):
        instance: dict[Any, Any] = {}
        for (*outer, last), cell in zip(paths, row):
            if cell is not None:
                part = instance
                for key in outer:
                    part = part.setdefault(key, {})
                part[last] = cell
        yield instance


def path_of(name: Any, columns: Container[Any]) -> list[Any]:
    if isinstance(name, tuple):  # pandas' columns in several levels
        return [key for key in name if key != ""]
    found = _ENTRY.fullmatch(name) if isinstance(name, str) else None
    if found is None or found[1] in columns:
        return [name]
    return [found[1], *(map(str.strip, found[2].split(",")) if found[2] else [found[3]])]


def nested(name: str, keys: Sequence[Sequence[Any]], values: Sequence[Any]) -> dict[Any, Any]:
    """Objects within objects, with a level for each column of keys."""
    table: dict[Any, Any] = {}
    for number, (value, *outer, last) in enumerate(zip(values, *keys), 1):
        part = table
        for key in outer:
            part = part.setdefault(key, {})
        if last in part:
            entry = ", ".join(show(key) for key in (*outer, last))
            raise DataError(f"`{name}` has a second row for [{entry}]: row {number}")
        part[last] = value
    return table
