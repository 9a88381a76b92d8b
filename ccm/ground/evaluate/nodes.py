"""Ground expressions. A node stands for `size` groundings of one expression, its rows.

An array of values has the shape (size,), or the shape () where all rows have the same value.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import KINDS, LARGEST_INTEGER, Kind, Symbols, kind_of, refuse
from ccm.ground.evaluate.operations import OPERATIONS, Operation, magnitude
from ccm.language.source import Span


class Reader(Protocol):
    """Gives variables their values: `read` returns an array of the shape of `ids`."""

    symbols: Symbols

    def read(self, ids: Array, dtype: np.dtype) -> Array: ...


class Node:
    """A ground expression. `kind` says whether its values are Booleans, numbers or symbols."""

    size: int
    kind: Kind
    _widest = 0

    @property
    def children(self) -> Sequence[Node]:
        return ()

    def value(self, reader: Reader) -> Array:
        """The values, of shape (size,) or ()."""
        raise NotImplementedError

    def take(self, rows: Array) -> Node:
        """These rows, in this order; they may repeat."""
        raise NotImplementedError

    def values(self, reader: Reader) -> Array:
        """The values, always of shape (size,)."""
        return ragged.full(self.value(reader), self.size)

    @property
    def widest(self) -> int:
        """The most rows that any node in its tree has, which is a measure of its memory."""
        if not self._widest:
            self._widest = max([self.size] + [child.widest for child in self.children])
        return self._widest

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


class Const(Node):
    """Values that depend on no variable. `constant` has the shape (size,) or ()."""

    def __init__(self, constant: Any, size: int) -> None:
        self.constant: Array = np.asarray(constant)
        self.size = size
        self.kind = kind_of(self.constant)

    def value(self, reader: Reader) -> Array:
        return self.constant

    def take(self, rows: Array) -> Const:
        return Const(ragged.pick(self.constant, rows), len(rows))


class Read(Node):
    """Row r is the value of the variable `ids[r]`.

    `reaches_outside` says that some of the ids may be that of the array's `outside` value.
    """

    def __init__(self, ids: Array, dtype: np.dtype, reaches_outside: bool = False) -> None:
        self.ids = ids
        self.dtype = dtype
        self.reaches_outside = reaches_outside
        self.size = len(ids)
        self.kind = KINDS.get(dtype, Kind.NUMBER)

    def value(self, reader: Reader) -> Array:
        return reader.read(self.ids, self.dtype)

    def take(self, rows: Array) -> Read:
        return Read(self.ids[rows], self.dtype, self.reaches_outside)


@dataclass(eq=False)
class Apply(Node):
    """Row r is `operation(a[r], b[r], …)`, for the arguments a, b, …, which all have one size."""

    operation: Operation
    arguments: Sequence[Node]
    kind: Kind
    span: Span | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.size = self.arguments[0].size
        self.name = self.operation.name
        self._is_typed = self.kind == self.operation.gives and not self.operation.may_fail
        self._is_short_count = self.name in _COMPARISONS and _is_short_count(*self.arguments)

    @property
    def children(self) -> Sequence[Node]:
        return self.arguments

    def value(self, reader: Reader) -> Array:
        if self._is_short_count:
            # Counting and comparing in bytes is several times quicker.
            count, limit = self.arguments
            total = functools.reduce(
                np.add, [a.value(reader).view(np.int8) for a in count.children]
            )
            return _COMPARISONS[self.name](total, limit.value(reader).item())
        return self.compute(reader.symbols, [a.value(reader) for a in self.arguments])

    def compute(self, symbols: Symbols, arguments: Sequence[Array]) -> Array:
        result = self.operation.compute(symbols, *arguments)
        if self._is_typed:
            return result
        return result.astype(bool) if self.kind == Kind.BOOL else symbols.widen(result, self.kind)

    def take(self, rows: Array) -> Apply:
        return Apply(self.operation, [a.take(rows) for a in self.arguments], self.kind, self.span)


_COMPARISONS: dict[str, np.ufunc] = {"==": np.equal, "<=": np.less_equal}


def _is_short_count(count: Node, limit: Node) -> bool:
    """Whether this compares a sum of formulas that fits in a byte with one integer."""
    if not (isinstance(count, Apply) and count.name == "+" and len(count.arguments) < 127):
        return False
    is_whole = isinstance(limit, Const) and not limit.constant.ndim and limit.constant.dtype == int
    return is_whole and all(argument.kind == Kind.BOOL for argument in count.arguments)


@dataclass(eq=False)
class Reduce(Node):
    """Row r is the `and`, `or`, `+`, `min`, `max` or `alldifferent` of a segment of the body.

    `counts` has the shape (size,), and row r owns the next `counts[r]` rows of the body.
    """

    name: str
    body: Node
    counts: Array
    span: Span | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.size = len(self.counts)
        self.kind = Kind.NUMBER if self.name in ("+", "min", "max") else Kind.BOOL

    @property
    def children(self) -> Sequence[Node]:
        return (self.body,)

    @cached_property
    def owners(self) -> Array:
        """The row that owns each row of the body."""
        return ragged.owners(self.counts)

    def value(self, reader: Reader) -> Array:
        return self.compute(self.body.values(reader))

    def compute(self, values: Array) -> Array:
        """Reduce the body's values: (body.size,) to (size,)."""
        if self.name == "alldifferent":
            firsts = ragged.group(self.owners, values)[0]
            return np.bincount(self.owners[firsts], minlength=self.size) == self.counts
        if values.dtype == bool:
            true = np.bincount(self.owners[values], minlength=self.size)
            if self.name == "+":
                return true
            result = true > 0 if self.name in ("or", "max") else true == self.counts
            return result if self.kind == Kind.BOOL else result.astype(np.int64)
        if self.name == "+" and magnitude(values) * self.counts.max(initial=0) > LARGEST_INTEGER:
            values = values.astype(float)  # Integers would wrap around.
        with np.errstate(invalid="ignore", over="ignore"):
            result = ragged.reduce(_UFUNCS[self.name], values, self.counts, 0)
        refuse(np.isnan(result), "`inf - inf` has no value")
        return result

    def take(self, rows: Array) -> Reduce:
        counts = self.counts[rows]
        body = self.body.take(ragged.spans(ragged.starts(self.counts)[rows], counts))
        return Reduce(self.name, body, counts, self.span)

    def operands(self) -> list[Node]:
        """The same reduction as operands: each row's first element, its second, and so on.

        A row with fewer elements is padded with one that leaves its result unchanged.
        """
        first, operands = ragged.starts(self.counts), []
        for rank in range(max(self.counts.max(initial=0), 1)):
            if self.name in ("min", "max"):
                operands.append(self.body.take(first + np.minimum(rank, self.counts - 1)))
                continue
            rows = (self.counts > rank).nonzero()[0], (self.counts <= rank).nonzero()[0]
            element = self.body.take(first[rows[0]] + rank)
            padding = Const(0 if self.name == "+" else self.name == "and", len(rows[1]))
            operands.append(Merge([element, padding], rows) if padding.size else element)
        return operands


_UFUNCS: dict[str, np.ufunc] = {"+": np.add, "min": np.minimum, "max": np.maximum}


@dataclass(eq=False)
class Merge(Node):
    """Rows from several nodes: row j of `parts[k]` is row `rows[k][j]` of this one."""

    parts: Sequence[Node]
    rows: Sequence[Array]

    def __post_init__(self) -> None:
        self.size = sum(part.size for part in self.parts)
        self.kind = max(part.kind for part in self.parts)

    @property
    def children(self) -> Sequence[Node]:
        return self.parts

    def value(self, reader: Reader) -> Array:
        values = [reader.symbols.widen(part.value(reader), self.kind) for part in self.parts]
        return self.scatter(values)

    def scatter(self, arrays: Sequence[Array]) -> Array:
        """One array over all rows, from one for each part."""
        result = np.empty(self.size, np.result_type(*arrays))
        for rows, values in zip(self.rows, arrays):
            result[rows] = values
        return result

    def take(self, rows: Array) -> Node:
        part_of = self.scatter([np.array(k) for k in range(len(self.parts))])[rows]
        rank = self.scatter([np.arange(part.size) for part in self.parts])[rows]
        places = [np.flatnonzero(part_of == k) for k in range(len(self.parts))]
        parts = [part.take(rank[place]) for part, place in zip(self.parts, places)]
        for part in parts:
            if part.size == len(rows) and part.kind == self.kind:
                return part
        return Merge(parts, places)


@dataclass(eq=False)
class Pick(Node):
    """An entry at a variable index, such as `tag[head[i]]`, as a choice among alternatives.

    Row r owns the next `counts[r]` rows of `conditions` and of `results`. Exactly one of those
    conditions holds, and the result beside it is the row's value.
    """

    conditions: Node
    results: Node
    counts: Array
    span: Span | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.size = len(self.counts)
        self.kind = self.results.kind

    @property
    def children(self) -> Sequence[Node]:
        return (self.conditions, self.results)

    @cached_property
    def owners(self) -> Array:
        return ragged.owners(self.counts)

    def value(self, reader: Reader) -> Array:
        return self.results.values(reader)[self.conditions.values(reader)]

    def take(self, rows: Array) -> Pick:
        counts = self.counts[rows]
        inner = ragged.spans(ragged.starts(self.counts)[rows], counts)
        return Pick(self.conditions.take(inner), self.results.take(inner), counts, self.span)


def call(name: str, *arguments: Node, span: Span | None = None) -> Apply:
    """A built-in operation on arguments that are known to suit it."""
    operation = OPERATIONS[name]
    kind = operation.gives if operation.gives is not None else max(a.kind for a in arguments[1:])
    return Apply(operation, arguments, kind, span)


def merge(parts: Sequence[Node], rows: Sequence[Array], symbols: Symbols) -> Node:
    """A `Merge`, or a simpler node that is the same."""
    filled = [(part, places) for part, places in zip(parts, rows) if part.size]
    if not filled:
        return parts[0]
    if len(filled) == 1 and (np.diff(filled[0][1]) > 0).all():
        return filled[0][0]
    merged = Merge(*zip(*filled))
    if all(isinstance(part, Const) for part in merged.parts):
        constants = [part.constant for part in merged.parts if isinstance(part, Const)]
        return Const(merged.scatter(symbols.unify(constants)), merged.size)
    reads = [part for part in merged.parts if isinstance(part, Read)]
    if len(reads) == len(filled) and len({read.dtype for read in reads}) == 1:
        outside = any(read.reaches_outside for read in reads)
        return Read(merged.scatter([read.ids for read in reads]), reads[0].dtype, outside)
    return merged


def interleave(nodes: Sequence[Node], symbols: Symbols) -> tuple[Node, Array]:
    """Several nodes as the body and counts of a `Reduce` whose row r joins their rows r."""
    width, size = len(nodes), nodes[0].size
    rows = [np.arange(k, width * size, width) for k in range(width)]
    return merge(nodes, rows, symbols), np.full(size, width)
