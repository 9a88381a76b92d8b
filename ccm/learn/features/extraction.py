"""The features after `from`, for all rows of a frame at once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.containers import describe
from ccm.data.layout import Layout
from ccm.data.nesting import flatten
from ccm.data.ragged import Array
from ccm.data.sets import misspelling
from ccm.data.values import CODE
from ccm.errors import DataError
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.indexes import ground_index
from ccm.language.check import types
from ccm.language.check.program import (
    Aggregate,
    Call,
    Entry,
    Expr,
    Input,
    Learn,
)
from ccm.learn.features import fingerprints
from ccm.learn.features.fingerprints import KEY, NONE, Fingerprinter
from ccm.learn.features.lenient import LenientGrounder

_LARGEST_NUMBER = 1e18


@dataclass(eq=False)
class Extracted:
    """Rows of features, before a vocabulary numbers them.

    A feature is named by its position after `from`: "2" is the third, and if that is a list, "2.0"
    is its first item.

    A feature whose type only the data can tell is among both the categories and the numbers;
    it is a number if its name is in `reals`.
    """

    size: int
    categories: dict[str, Array] = field(default_factory=dict)
    """A fingerprint for each row."""
    numbers: dict[str, Array] = field(default_factory=dict)
    """Rows × width."""
    reals: set[str] = field(default_factory=set)
    bag_rows: Array = field(default_factory=lambda: np.empty(0, np.intp))
    """For each member of any bag, its row, in rising order."""
    bag_keys: Array = field(default_factory=lambda: np.empty(0, KEY))
    """For each of those members, its fingerprint."""

    def take(self, rows: Array) -> Extracted:
        """These rows, in this order."""
        first = self.bag_rows.searchsorted(rows)
        counts = self.bag_rows.searchsorted(rows, side="right") - first
        return Extracted(
            len(rows),
            {name: keys[rows] for name, keys in self.categories.items()},
            {name: values[rows] for name, values in self.numbers.items()},
            self.reals,
            ragged.owners(counts),
            self.bag_keys[ragged.spans(first, counts)],
        )

    @staticmethod
    def stacked(parts: Sequence[Extracted]) -> Extracted:
        """The rows of all parts, one after another."""
        builder, start = _Builder(sum(part.size for part in parts)), 0
        for part in parts:
            rows = np.arange(start, start + part.size)
            for name, keys in part.categories.items():
                builder.category(name, rows, keys)
            for name, values in part.numbers.items():
                builder.number(name, rows, values, name in part.reals)
            builder.bags.append((part.bag_rows + start, part.bag_keys))
            start += part.size
        return builder.finish()


class _Builder:
    """Gathers features that each cover some rows. The other rows hold `none`, or zeros."""

    def __init__(self, size: int) -> None:
        self.result = Extracted(size)
        self.bags = [(self.result.bag_rows, self.result.bag_keys)]

    def category(self, name: str, rows: Array, keys: Array) -> None:
        columns, size = self.result.categories, self.result.size
        if len(rows) == size:
            columns[name] = keys
            return
        if name not in columns:
            columns[name] = np.full(size, NONE)
        columns[name][rows] = keys

    def number(self, name: str, rows: Array, values: Array, is_real: bool) -> None:
        columns, width = self.result.numbers, values.shape[1]
        if not width:
            return
        if name not in columns:
            columns[name] = np.zeros((self.result.size, width))
        if (known := columns[name].shape[1]) != width:
            raise DataError(f"a vector has {known} numbers in some examples and {width} in others")
        columns[name][rows] = values
        if is_real:
            self.result.reals.add(name)

    def finish(self) -> Extracted:
        rows, keys = map(np.concatenate, zip(*self.bags))
        order = rows.argsort(kind="stable")
        self.result.bag_rows, self.result.bag_keys = rows[order], keys[order]
        return self.result


def extract(grounder: Grounder, learn: Learn, frame: Frame) -> Extracted:
    """The features of a `learn` clause in each row of the frame."""
    own = LenientGrounder.sharing(grounder.for_statement("this `learn`", learn.span))
    extractor, rows = _Extractor(own, frame), np.arange(frame.size)
    for position, feature in enumerate(learn.features if frame.size else ()):
        extractor.add(str(position), feature, frame, rows)
    return extractor.builder.finish()


class _Extractor:
    def __init__(self, grounder: Grounder, frame: Frame) -> None:
        self.grounder = grounder
        self.frame = frame
        self.builder = _Builder(frame.size)
        self.fingerprint = Fingerprinter(grounder.symbols)
        self.known: dict[Hashable, Array] = {}
        self.vectors: dict[Input, Array] = {}

    def add(self, name: str, expr: Expr, frame: Frame, rows: Array) -> None:
        """Add a feature. `rows` says where the frame's rows stand in the result."""
        if isinstance(expr, Call | Aggregate) and expr.operator == "bag":
            self._add_bag(name, expr, frame, rows)
        elif expr.type == types.LIST:
            for position, (item, inner, owners) in enumerate(self._items(expr, frame)):
                self.add(f"{name}.{position}", item, inner, rows[owners])
        elif expr.type == types.VECTOR:
            self.builder.number(name, rows, self._vector(expr, frame), is_real=True)
        else:
            if expr.type in (types.REAL, types.ANY):
                self.builder.number(name, rows, *self._number(expr, frame))
            if expr.type != types.REAL:
                self.builder.category(name, rows, self._keys(expr, frame))

    def _items(self, expr: Expr, frame: Frame) -> Iterator[tuple[Expr, Frame, Array]]:
        """For each position of a list: what stands there, its frame, and the rows that have it."""
        if not isinstance(expr, Aggregate):
            yield from ((item, frame, np.arange(frame.size)) for item in expr.children)
            return
        inner = self.grounder.expand(expr.loop, frame)
        counts = np.bincount(inner.rows_in(frame), minlength=frame.size)
        first = ragged.starts(counts)
        for position in range(counts.max(initial=0)):
            owners = np.flatnonzero(counts > position)
            yield expr.body, inner.take(first[owners] + position), owners

    def _add_bag(self, name: str, expr: Expr, frame: Frame, rows: Array) -> None:
        if expr.type == types.VECTOR:
            raise self.grounder.error("a bag holds categories, not vectors", expr, frame, 0)
        if expr.type != types.LIST:
            keys = fingerprints.joined([fingerprints.of_values([name]), self._keys(expr, frame)])
            self.builder.bags.append((rows, keys))
        elif isinstance(expr, Aggregate):
            inner = self.grounder.expand(expr.loop, frame)
            if inner.size:
                self._add_bag(name, expr.body, inner, rows[inner.rows_in(frame)])
        else:
            for item in expr.children:
                self._add_bag(name, item, frame, rows)

    def _keys(self, expr: Expr, frame: Frame) -> Array:
        if isinstance(expr, Call) and expr.operator == "tuple":
            return fingerprints.joined(self._keys(part, frame) for part in expr.arguments)
        if frame is not self.frame:
            return self.fingerprint(self._values(expr, frame))
        # The same expression tends to recur in many tuples, so it is evaluated once.
        if (signature := expr.spelling) not in self.known:
            self.known[signature] = self.fingerprint(self._values(expr, frame))
        return self.known[signature]

    def _values(self, expr: Expr, frame: Frame) -> Array:
        return ragged.full(self.grounder.constant(expr, frame), frame.size)

    def _number(self, expr: Expr, frame: Frame) -> tuple[Array, bool]:
        """A column with 0 for what is no number, and whether it holds a real."""
        values = self._values(expr, frame)
        if values.dtype == CODE:
            values = self.grounder.symbols.map(
                lambda v: v if isinstance(v, int | float) else 0, values
            )
        is_real = values.dtype.kind == "f" or expr.type == types.REAL or _is_optional_real(expr)
        if is_real and (wrong := ~(abs(values) < _LARGEST_NUMBER)).any():
            message = "this feature is infinite or too large"
            raise self.grounder.error(message, expr, frame, int(wrong.argmax()))
        return values[:, None], is_real

    def _vector(self, expr: Expr, frame: Frame) -> Array:
        assert isinstance(expr, Entry) and isinstance(expr.declaration, Input)
        grounder, declared = self.grounder, expr.declaration
        index = ground_index(grounder, declared)
        if declared not in self.vectors:
            self.vectors[declared] = _read_vectors(declared, index.layout, grounder.instances)
        entries = index.entries(frame.instance, [grounder.constant(i, frame) for i in expr.indices])
        return self.vectors[declared][np.append(index.slots, -1)[entries]]


def _is_optional_real(expr: Expr) -> bool:
    """Whether it is a choice with a real in one branch, such as `if c then 0.5 else none`."""
    if not (isinstance(expr, Call) and expr.operator == "if"):
        return False
    return any(b.type == types.REAL or _is_optional_real(b) for b in expr.arguments[1:])


def _read_vectors(declared: Input, layout: Layout, instances: Sequence[Any]) -> Array:
    """(slots + 1) × width. Missing vectors are zeros, as is the last, for indices out of range."""
    tables = [instance.get(declared.name) for instance in instances]
    for instance, table, count in zip(instances, tables, layout.counts.tolist()):
        if table is None and count:
            hint = misspelling([declared.name], instance)
            raise DataError(f"the data has no input `{declared.name}`{hint}", declared.span)
    entries = _vector_entries(layout, tables)
    slots = [slot for slot, entry in enumerate(entries) if entry is not None]
    given = _as_matrix([entries[slot] for slot in slots]) if slots else np.empty((0, 0))
    if given is None:
        first = entries[slots[0]]
        slot = next(s for s in slots if _as_matrix([first, entries[s]]) is None)
        raise DataError(
            f"`{layout.place(slot)}` is {describe(entries[slot])}, but the vectors of "
            f"`{declared.name}` are lists of finite numbers, all of one length",
            declared.span,
        )
    vectors = np.zeros((layout.total + 1, given.shape[1]))
    vectors[slots] = given
    return vectors


def _vector_entries(layout: Layout, tables: list[Any]) -> list[Any]:
    shapes = [tuple(int(size[k]) for size in layout.sizes) for k in range(len(tables))]
    keyed = any(dimension.given and dimension.given.has_keys for dimension in layout.dimensions)
    if (
        keyed
        or layout.cells
        or not all(
            isinstance(table, np.ndarray)
            and table.ndim
            and table.size
            and table.shape[:-1] == shape
            for table, shape in zip(tables, shapes)
        )
    ):
        return flatten(layout, tables)
    return [row for table in tables for row in table.reshape(-1, table.shape[-1])]


def _as_matrix(vectors: list[Any]) -> Array | None:
    try:
        matrix = np.array(vectors, float)
    except (TypeError, ValueError, OverflowError):
        return None
    return matrix if matrix.ndim == 2 and (abs(matrix) < _LARGEST_NUMBER).all() else None
