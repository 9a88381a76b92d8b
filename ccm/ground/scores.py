"""Scores, ground in two steps: which entries a score reads, and then the table from the data.

The first step depends on the sets alone, so it can be cached and used with many tables.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.layout import Layout
from ccm.data.members import Sets
from ccm.data.ragged import Array
from ccm.data.scores import read_scores
from ccm.data.sets import Instance, misspelling
from ccm.data.values import Kind, Symbols
from ccm.errors import DataError
from ccm.ground.blocks import Block, Origin, Table
from ccm.ground.evaluate.nodes import Apply, Const, Node, Read
from ccm.ground.evaluate.operations import Operation
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.indexes import Index, extended, ground_index
from ccm.language.check import types
from ccm.language.check.program import Axis, Entry, Expr, Named, Score, Set, Var, Weight

_ONE = np.array(1.0)
_LARGE_SET = 100_000
_ENOUGH_TO_SUSPECT = 3


@dataclass(frozen=True, eq=False)
class ScoreSite:
    """Where a score reads its flat table. It has a row for each index, and each value of `for`.

    The table has one cell for each slot of the index, and a cell has an entry for each combination
    of the axes' members. Row r reads the entry of `cell[r]` at the `positions` of its `on`
    expressions.
    """

    score: Score
    index: Index
    layout: Layout
    frame: Frame
    cell: Array
    """Of shape (rows,)."""
    cell_sizes: Array
    """The number of entries in each cell, of shape (slots of the index,)."""
    positions: Sequence[Node]
    """For each axis, where the expression's value stands on it; -1 if it is no member."""
    weight: Array
    """Of shape (rows,) or ()."""
    default: Array | None
    """Of shape (instances,)."""
    always_on_axes: bool
    """Whether no position can be -1."""
    is_direct: bool
    """Whether each axis is the options of a variable, and all rows have one weight."""

    @cached_property
    def cell_starts(self) -> Array:
        return ragged.starts(self.cell_sizes)

    @cached_property
    def row_starts(self) -> Array:
        return self.cell_starts[self.cell]

    @cached_property
    def needed(self) -> Array | None:
        """A mask of the entries that the index's `where` keeps; None for all."""
        kept = self.index.is_kept
        return None if kept is None else kept.repeat(self.cell_sizes)

    @cached_property
    def arguments(self) -> list[Node]:
        """The cell, the weight, the size of each axis but the first, and the positions."""
        later = self.layout.dimensions[len(self.layout.dimensions) - len(self.positions) + 1 :]
        sizes = [ragged.pick(dimension.sets.count, self.frame.instance) for dimension in later]
        constants = [Const(a, self.frame.size) for a in (self.cell, self.weight, *sizes)]
        return [*constants, *self.positions]

    @cached_property
    def origin(self) -> Origin:
        return Origin("score", self.score.name, self.score.span)

    @cached_property
    def is_on_one_boolean(self) -> bool:
        axes = self.score.axes
        is_boolean = len(axes) == 1 and axes[0].values.type.member == types.BOOL
        return is_boolean and bool((self.layout.sizes[-1] == 2).all())

    def looks_like_probabilities(self, table: Array) -> bool:
        """Whether `false` always scores 0, and `true` between 0 and 1."""
        if not self.is_on_one_boolean or not 0 <= table.min(initial=0) <= table.max(initial=0) <= 1:
            return False
        return not table[::2].any() and int(np.count_nonzero(table % 1)) >= _ENOUGH_TO_SUSPECT

    def read_table(self, instances: Sequence[Instance]) -> Array:
        """The instances' tables as one flat array, of shape (layout.total,)."""
        score = self.score
        tables: list[Any] = [instance.get(score.name) for instance in instances]
        if score.learn or self.default is None:
            for number in [k for k, table in enumerate(tables) if table is None]:
                if (self.frame.instance == number).any():
                    raise missing_table(score, instances[number])
        try:
            return read_scores(
                self.layout, tables, self.needed, self.default, self.is_on_one_boolean
            )
        except DataError as error:
            raise DataError(error.message, score.span) from None

    def block(self, table: Array) -> Block:
        """The term that this flat table adds to the objective."""
        lookup = _Lookup(self, table)
        operation = Operation("score", lookup.compute, gives=Kind.NUMBER, bounds=lookup.bounds)
        node = Apply(operation, self.arguments, Kind.NUMBER, self.score.span)
        direct = None
        if self.is_direct:
            is_in_order = self.index.kept is None and not self.score.repeat.binders
            direct = Table(weighted(table, self.weight), self.row_starts, is_in_order)
        return Block(self.origin, node, self.frame.instance, _ONE, self.frame, table=direct)

    def slot_block(self) -> Block:
        """Its node's value is the slot of the table that each row selects, or -1 off the axes."""
        return self._slot_block

    @cached_property
    def _slot_block(self) -> Block:
        operation = Operation("slot", self.slots, gives=Kind.NUMBER)
        node = Apply(operation, self.arguments, Kind.NUMBER, self.score.span)
        return Block(self.origin, node, self.frame.instance, _ONE, self.frame)

    def slots(self, _: Symbols, cell: Array, __: Array, *rest: Array) -> Array:
        sizes, positions = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        offset = positions[0]
        for size, position in zip(sizes, positions[1:]):
            offset = offset * size + position
        slots = self.cell_starts[cell] + offset
        for position in () if self.always_on_axes else positions:
            slots = np.where(position < 0, -1, slots)
        return slots


def require_lengths(grounder: Grounder, score: Score) -> None:
    """Refuse a table that is short of a large set, before anything of that size is made."""
    sets = [*(binder.set for binder in score.index.binders), *(axis.values for axis in score.axes)]
    for depth, own in enumerate(sets):
        if (
            not isinstance(own, Named)
            or not isinstance(own.declaration, Set)
            or own.declaration.definition
        ):
            continue
        for instance in grounder.instances:
            count = instance.get(own.declaration.name)
            part: Any = instance.get(score.name)
            if type(count) is not int or count < _LARGE_SET:
                continue
            for _ in range(depth):
                part = part[0] if _is_listed(part) and len(part) else None
            if _is_listed(part) and len(part) != count:
                entries = "1 entry" if len(part) == 1 else f"{len(part):,} entries"
                table = "a row of " * (depth > 0) + f"`{score.name}`"
                members = f"`{own.span.text}` has {count:,} members"
                raise DataError(f"{table} has {entries}, but {members}", score.span)


def _is_listed(part: Any) -> bool:
    return isinstance(part, list) or (isinstance(part, np.ndarray) and part.ndim > 0)


def weighted(entries: Array, weight: Array) -> Array:
    """The entries times the weight, except that -inf stays -inf, since it forbids."""
    if not weight.ndim and weight == 1:
        return entries
    forbidden = entries == -math.inf
    return np.where(forbidden, -math.inf, np.where(forbidden, 0.0, entries) * weight)


def missing_table(declared: Any, instance: Instance) -> DataError:
    name, hint = declared.name, misspelling([declared.name], instance)
    if declared.learn:
        message = f"`{name}` is learned, but the model is not trained and the data has no `{name}`"
        return DataError(message + hint, declared.span)
    return DataError(f"the data has no table `{name}`{hint}", declared.span)


@dataclass(eq=False)
class _Lookup:
    site: ScoreSite
    table: Array

    def compute(self, symbols: Symbols, cell: Array, weight: Array, *rest: Array) -> Array:
        table = self.table if self.site.always_on_axes else self._padded
        return weighted(table[self.site.slots(symbols, cell, weight, *rest)], weight)

    @cached_property
    def _padded(self) -> Array:
        return np.append(self.table, 0.0)

    def bounds(self, cell: Array, weight: Array, *_: Array) -> tuple[Array, Array]:
        sizes, finite = self.site.cell_sizes, self.table > -math.inf
        greatest = ragged.reduce(np.maximum, self.table, sizes, 0.0)
        least = ragged.reduce(np.minimum, np.where(finite, self.table, math.inf), sizes, 0.0)
        least = np.minimum(least, greatest)
        high = np.maximum(weighted(greatest[cell], weight), weighted(least[cell], weight))
        return np.array(-math.inf), high if self.site.always_on_axes else np.maximum(high, 0)


def score_site(grounder: Grounder, score: Score) -> ScoreSite:
    grounder = grounder.for_statement(f"the score `{score.name}`", score.span)
    index = ground_index(grounder, score)
    assert index.frame
    layout = extended(grounder, index.layout, [axis.values for axis in score.axes])
    frame = grounder.expand(score.repeat, index.frame)
    cell = index.slots[frame.rows_in(index.frame)] if score.repeat.binders else index.slots
    cell_sizes = np.multiply.reduce(layout.sizes[-len(score.axes) :]).repeat(index.layout.counts)
    nodes = [grounder.node(axis.expr, frame) for axis in score.axes]
    dimensions = layout.dimensions[-len(score.axes) :]
    positions = [_position(grounder, node, d.sets, frame) for node, d in zip(nodes, dimensions)]
    on_axes = all(map(_is_whole_axis, score.axes, nodes)) and bool(cell_sizes.all())
    weight = finite_weight(grounder, score.weight, frame)
    options = [grounder.domains.size[node.ids] for node in nodes if isinstance(node, Read)]
    is_direct = on_axes and not weight.ndim
    is_direct = is_direct and bool((np.multiply.reduce(options) == cell_sizes[cell]).all())
    default = _default(grounder, score.default)
    return ScoreSite(
        score,
        index,
        layout,
        frame,
        cell,
        cell_sizes,
        positions,
        weight,
        default,
        on_axes,
        is_direct,
    )


def _is_whole_axis(axis: Axis, node: Node) -> bool:
    """Whether the axis is the declared set of the variable that the node reads."""
    variable = axis.expr.declaration if isinstance(axis.expr, Entry) else None
    is_inside = isinstance(node, Read) and not node.reaches_outside
    return is_inside and isinstance(variable, Var) and axis.values is variable.values


def _position(grounder: Grounder, node: Node, sets: Sets, frame: Frame) -> Node:
    def position(symbols: Symbols, instance: Array, values: Array) -> Array:
        return sets.take(instance).position(values, symbols)

    instance = Const(0 if sets.is_shared else frame.instance, frame.size)
    return grounder.apply(
        Operation("position", position, gives=Kind.NUMBER), [instance, node], None
    )


def finite_weight(grounder: Grounder, expr: Expr | None, frame: Frame) -> Array:
    if expr is None or not frame.size:
        return _ONE
    if isinstance(expr, Entry) and isinstance(learned := expr.declaration, Weight):
        for number in np.unique(frame.instance).tolist():
            if (instance := grounder.instances[number]).get(learned.name) is None:
                raise DataError(
                    f"the weight of `{learned.table}` is learned, but the model is not trained and "
                    f"the data has no `{learned.name}`{misspelling([learned.name], instance)}",
                    expr.span,
                )
    weight = np.asarray(grounder.constant(expr, frame, Kind.NUMBER), float)
    if not (finite := np.isfinite(weight)).all():
        raise grounder.error("a weight must be finite", expr, frame, int(finite.argmin()))
    return weight


def _default(grounder: Grounder, expr: Expr | None) -> Array | None:
    if expr is None:
        return None
    default = np.asarray(grounder.constant(expr, grounder.root, Kind.NUMBER), float)
    if default.max() == math.inf:
        raise grounder.error("a default is a finite number or -inf", expr, grounder.root, 0)
    return ragged.full(default, grounder.root.size)
