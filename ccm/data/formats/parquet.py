"""Parquet, through pyarrow."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ccm.data.formats.sheets import Row, Sheet
from ccm.data.text import File
from ccm.errors import DataError

MAGIC = b"PAR1"


def sheet(file: File) -> Sheet:
    """A row's number stands for its line. A row of nulls is a blank one."""
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.content())).read()
        columns = [_plain(column).to_pylist(maps_as_pydicts="strict") for column in table.columns]
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise DataError(f"this is no sound Parquet file: {error}", path=file.path) from None
    labels = _class_labels(table.schema.metadata or {})
    kept = {
        name: _named(column, labels[name]) if name in labels else column
        for name, column in zip(table.column_names, columns)
        if not (name.startswith("__index_level_") and set(map(type, column)) == {int})
    }
    if len(set(table.column_names)) < len(columns):
        raise DataError("two columns have the same name", path=file.path)
    rows, follows_gap = [Row(0, list(kept))], False
    for number, cells in enumerate(zip(*kept.values()), 1):
        if not (is_blank := all(cell is None for cell in cells)):
            rows.append(Row(number, cells, follows_gap))
        follows_gap = is_blank
    return Sheet(file.path, rows, delimiter=None)


def _plain(column: Any) -> Any:
    """Decimals become floats, and dates and times text."""
    from pyarrow import types

    if types.is_decimal(column.type):
        return column.cast("float64" if column.type.scale > 0 else "int64")
    return column.cast("string") if types.is_temporal(column.type) else column


def _class_labels(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """The names that Hugging Face's `datasets` keeps for its columns of integer labels."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"].items()
    except (KeyError, ValueError, TypeError, AttributeError):
        return {}
    labels = {}
    for column, feature in features:
        match feature:
            case {"names": [*names]} | {"feature": {"names": [*names]}} | [{"names": [*names]}]:
                labels[column] = names
    return labels


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names[value] if type(value) is int and 0 <= value < len(names) else None


def encoded(columns: Mapping[str, Sequence[Any]]) -> bytes:
    """The file for these columns. One that mixes types holds text."""
    import pyarrow
    import pyarrow.parquet

    def array(values: Sequence[Any]) -> Any:
        try:
            return pyarrow.array(values)
        except (pyarrow.ArrowException, OverflowError, UnicodeError):
            return pyarrow.array(map(_text, values), pyarrow.string())

    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table({k: array(v) for k, v in columns.items()}), sink)
    return sink.getvalue().to_pybytes()


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return None if value is None else msgspec.json.encode(value).decode()
