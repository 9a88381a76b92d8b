"""A table that is given for one name of a model, as the lists and objects that JSON would have.

A set takes a column for each part of its members. An array takes a long table, which has columns
of keys and then one of values; or a wide one, which has a column for each member of its last axis.

A pandas frame or series goes by its labels, unless they are the default 0, 1, 2 and so on. An entry
that a SciPy sparse array does not store is the score's `default`, or else 0.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ccm.data.containers import is_sparse, opened
from ccm.data.frames import Table, as_table, is_table, nested
from ccm.data.sets import Instance
from ccm.errors import DataError, counted, show
from ccm.language.check.program import (
    Declaration,
    Expr,
    Input,
    Meso,
    Named,
    Program,
    Score,
    Set,
    Var,
    arrays_indexed_by,
    spelled_out,
)
from ccm.language.check.types import BOOL

_Array = Input | Var | Score | Meso
_Form = tuple[Sequence[Expr], list[list[Any]], list[Any]]
"""The axes that a table's rows run over, the columns of their keys, and each row's value."""

_PLAIN = frozenset((str, int, float, bool, list, tuple, dict, type(None)))
"""Types that are surely no tables."""


def has_tables(data: Instance) -> bool:
    return any(type(value) not in _PLAIN and is_table(value) for value in data.values())


def untabled(program: Program, data: Instance, known: Instance) -> Instance:
    """The data with no table under a name of the model. `known` is other data of the instance.

    A set of tuples that both lack is taken from the keys of a table over it. So are the sets that
    the tuples are drawn from, in the order in which the rows mention their members.
    """
    if not has_tables(data):
        return data
    reader = _Reader(program, data, known)
    for name, declared in program.declarations.items():
        if isinstance(declared, Set | _Array) and is_table(data.get(name)):
            reader.read(declared, data[name])
    reader.add_components()
    return reader.data


class _Reader:
    def __init__(self, program: Program, data: Instance, known: Instance) -> None:
        self.program, self.given, self.known, self.data = program, data, known, dict(data)
        self.tuples: list[Set] = []
        """The sets of tuples that came from tables."""

    def get(self, name: str) -> Any:
        return self.data.get(name, self.known.get(name))

    def read(self, declared: Set | _Array, value: Any) -> None:
        try:
            table = as_table(value)
        except DataError as error:
            raise DataError(f"`{declared.name}`: {error.message}") from None
        if isinstance(declared, Set):
            self.data[declared.name] = self.members(declared, value, table)
        elif is_sparse(value):
            self.data[declared.name] = self.sparse(declared, value, table)
        else:
            self.data[declared.name] = self.array(declared, table)

    def members(self, declared: Set, value: Any, table: Table) -> list[Any]:
        width, columns = len(declared.components) or 1, list(table.columns.values())
        is_shared = sum(each is value for each in self.given.values()) > 1
        if is_sparse(value):
            columns = self.labelled(declared.name, declared.components, value.shape, table.index)
        elif len(columns) != width and len(table.index) == width:
            columns = list(table.index)
        elif is_shared:  # Its other columns are for the other name.
            columns = columns[:width]
        if len(columns) != width:
            raise DataError(
                f"the set `{declared.name}` needs a table of {counted(width, 'column')}, and this "
                f"one has {_listed(table)}"
            )
        _require_keys(declared.name, columns)
        if not declared.components:
            return columns[0]
        self.tuples.append(declared)
        return list(zip(*columns))

    def sparse(self, declared: _Array, value: Any, table: Table) -> Any:
        """What is not stored is the default, or else 0, as it is to SciPy."""
        axes = axes_of(declared)
        axes = axes[:-1] if _is_on_a_boolean(declared) and _width(axes) > value.ndim else axes
        parts = [part for axis in axes for part in _components(axis) or [axis]]
        keys = self.labelled(declared.name, parts, value.shape, table.index)
        entries = self.keyed(declared, axes, keys, table.columns["value"])
        if getattr(declared, "default", None) is not None:
            return entries
        if len(parts) == len(axes):
            what = f"`{declared.name}`, which has no default for the entries that are not stored,"
            self.program.limits.require("max_cells", value.shape[0] * value.shape[-1], what)
            return value.toarray()
        listed = self.listed(axes[0]) if len(axes) == 1 else None
        return dict.fromkeys(map(tuple, listed or ()), 0) | entries

    def labelled(
        self, name: str, sets: Sequence[Expr], shape: Sequence[int], positions: Sequence[list[int]]
    ) -> list[list[Any]]:
        """A sparse array's coordinates as members. A set that the data lacks gets its size."""
        if len(sets) != len(shape):
            raise DataError(f"`{name}` needs {len(sets)} axes, not the shape {tuple(shape)}")
        columns = []
        for each, size, column in zip(sets, shape, positions):
            if (declared := _data_set(each)) and self.get(declared.name) is None:
                self.data[declared.name] = size
            members = self.listed(each)
            if members is None:
                raise DataError(
                    f"`{name}` cannot be a sparse array, since the data does not list "
                    f"`{each.span.text}`; give a table with a column for each index"
                )
            if len(members) != size:
                raise DataError(
                    f"`{name}` has the shape {tuple(shape)}, but `{each.span.text}` has "
                    f"{counted(len(members), 'member')}"
                )
            columns.append(list(map(members.__getitem__, column)))
        return columns

    def listed(self, members: Expr) -> Sequence[Any] | None:
        """A set's members, if the model or the data lists them."""
        if (declared := _data_set(members)) is None:
            return spelled_out(members)
        given = self.get(declared.name)
        given = None if is_table(given) else opened(given)
        return range(given) if type(given) is int else given if isinstance(given, list) else None

    def array(self, declared: _Array, table: Table) -> Any:
        axes = axes_of(declared)
        if not axes:
            raise DataError(f"`{declared.name}` needs one value, not a table")
        forms = [(self.wide, axes), (_long, axes)]
        if _is_on_a_boolean(declared):
            forms = [(self.wide, axes[:-1]), (_long, axes[:-1]), *forms]
        for form, own in forms:
            if own and (found := form(declared.name, own, table)):
                outer, keys, values = found
                if keys:
                    return self.keyed(declared, outer, keys, values)
                return values if outer else values[0]
        raise DataError(
            f"`{declared.name}` needs a table with a column for each index and then one of values, "
            f"or with a column for each member of `{axes[-1].span.text}`; this one has "
            f"{_listed(table)}"
        )

    def wide(self, name: str, axes: Sequence[Expr], table: Table) -> _Form | None:
        """If the last columns are named after members of the last axis."""
        *outer, last = axes
        names, members = list(table.columns), self.listed(last)
        members = (False, True) if last.type.member == BOOL else members
        if last.type.member.items or (not outer and len(table) != 1):
            return None
        if members is None:
            # Its members are read off the names, so only the cells can tell a long table.
            cells = {type(cell) for column in list(table.columns.values())[:-1] for cell in column}
            is_labelled = any(isinstance(key, str) for column in table.index for key in column[:1])
            is_long = len(names) == _width(axes) + 1 and cells <= {int, str} and not is_labelled
            if is_long and all(isinstance(each, str) for each in names):
                return None
            first = 0
        elif names == list(range(len(members))):
            first = 0
        else:
            spelt = {*members, *map(show, members)}
            if names and names[-1] not in spelt and _long(name, axes, table):
                return None
            first = next((k for k, each in enumerate(names) if each in spelt), len(names))
        columns = list(table.columns.values())
        keys = _keys(outer, table.index, columns[:first])
        if keys is None or first == len(names):
            return None
        rows = zip(*columns[first:])
        if names == list(range(len(names))) and (members is None or len(members) == len(names)):
            return outer, keys, list(map(list, rows))
        return outer, keys, [dict(zip(names[first:], row)) for row in rows]

    def keyed(
        self, declared: _Array, axes: Sequence[Expr], keys: Sequence[list[Any]], values: list[Any]
    ) -> dict[Any, Any]:
        _require_keys(declared.name, keys)
        levels, columns = [], iter(keys)
        for axis in axes:
            parts = [next(columns) for _ in range(_width([axis]))]
            levels.append(list(zip(*parts)) if axis.type.member.items else parts[0])
            tuples = _data_set(axis)
            if tuples and tuples.components and self.get(tuples.name) is None:
                self.data[tuples.name] = list(dict.fromkeys(levels[-1]))
                self.tuples.append(tuples)
        return nested(declared.name, levels, values)

    def add_components(self) -> None:
        mentioned: dict[Set | None, dict[Any, None]] = defaultdict(dict)
        for declared in self.tuples:
            sets = [mentioned[_data_set(each)] for each in declared.components]
            for member in self.data[declared.name]:
                for members, part in zip(sets, member):
                    members[part] = None
        for each in filter(None, mentioned):
            names = [each.name, *(name for name, _ in arrays_indexed_by(each, self.program))]
            if all(self.get(name) is None for name in names):
                self.data[each.name] = list(mentioned[each])


def _long(name: str, axes: Sequence[Expr], table: Table) -> _Form | None:
    """If the columns are the keys and the values, which are last unless they bear the name."""
    columns = dict(table.columns)
    if not columns:
        return None
    values = columns.pop(name) if name in columns else columns.popitem()[1]
    keys = _keys(axes, table.index, list(columns.values()))
    is_sound = keys is not None and not any(type(column[0]) is float for column in keys if column)
    return (axes, keys or [], values) if is_sound else None


def _keys(
    axes: Sequence[Expr], index: Sequence[list[Any]], columns: list[list[Any]]
) -> list[list[Any]] | None:
    """The columns that hold the axes' keys. The rows of one axis need none: they are in order."""
    for keys in (columns, [*index, *columns]):
        if len(keys) == _width(axes):
            return keys
    return [] if len(axes) == 1 and not columns else None


def axes_of(declared: _Array) -> list[Expr]:
    """The sets of its index, and then those of what a score is on."""
    own = [axis.values for axis in declared.axes] if isinstance(declared, Score) else []
    return [*(binder.set for binder in declared.index.binders), *own]


def depth_of(declared: Declaration) -> int:
    """How deeply its data nests. A score on a Boolean takes one number for each entry."""
    if not isinstance(declared, _Array):
        return 1
    return len(axes_of(declared)) - _is_on_a_boolean(declared)


def key_width(declared: Declaration) -> int:
    """The columns of keys in its long table."""
    if isinstance(declared, _Array):
        return _width(axes_of(declared)[: depth_of(declared)])
    return len(getattr(declared, "components", ())) or 1


def _is_on_a_boolean(declared: _Array) -> bool:
    axes = declared.axes if isinstance(declared, Score) else ()
    return len(axes) == 1 and axes[0].values.type.member == BOOL


def _width(axes: Sequence[Expr]) -> int:
    """The columns that their keys take."""
    return sum(len(axis.type.member.items) or 1 for axis in axes)


def _data_set(members: Expr) -> Set | None:
    match members:
        case Named(declaration=Set(definition=None) as declared):
            return declared
    return None


def _components(members: Expr) -> Sequence[Expr]:
    declared = _data_set(members)
    return declared.components if declared else ()


def _require_keys(name: str, columns: Sequence[list[Any]]) -> None:
    for column in columns:
        if None in column:
            raise DataError(f"row {column.index(None) + 1} of `{name}` lacks a key")
        if not set(map(type, column)).isdisjoint((list, dict)):
            raise DataError(f"`{name}` has a list or an object where a key belongs")


def _listed(table: Table) -> str:
    names = ", ".join(map(show, list(table.columns)[:8]))
    return f"{counted(len(table.columns), 'column')}: {names}{', …' * (len(table.columns) > 8)}"
