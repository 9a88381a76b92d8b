"""Blocks: many groundings of one hard rule, or of one term of the objective."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Symbols
from ccm.ground.evaluate import intervals, scopes
from ccm.ground.evaluate.bounds import bounds
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Node, Reader
from ccm.ground.evaluate.operations import TOLERANCE, multiply
from ccm.ground.evaluate.supports import support
from ccm.ground.frame import Frame
from ccm.language.check.program import Constraint
from ccm.language.source import Span


@dataclass(frozen=True)
class Origin:
    """The statement behind a block.

    `kind` is `constraint`, `score`, `meso`, `objective`, `given`, or `domain` for what a meso
    or an empty set does to a variable.
    """

    kind: str
    name: str | None
    span: Span | None

    @staticmethod
    def of(constraint: Constraint) -> Origin:
        return Origin("constraint", constraint.name, constraint.span)

    @property
    def title(self) -> str:
        return self.name or (f"line {self.span.line}" if self.span else self.kind)


@dataclass(frozen=True, eq=False)
class Table:
    """The scores of a block: row r has the row-major table that begins at `entries[offset[r]]`."""

    entries: Array
    offset: Array
    is_in_order: bool = False
    """Whether the rows' tables are all the entries, one after another."""


@dataclass(frozen=True, eq=False)
class Block:
    """With no `weight`, each row of the node must hold; with one, it adds weight × node.

    A soft rule's node says that it is violated, or under a penalty per unit by how much, and its
    weight is minus the penalty.
    """

    origin: Origin
    node: Node
    instance: Array
    """The instance of each row, of shape (size,)."""
    weight: Array | None = None
    """Of shape (size,) or ()."""
    frame: Frame | None = None
    """The bound values behind the rows, for messages and explanations."""
    rows: Array | None = None
    """The frame's row for each of the block's; None if the two are numbered alike."""
    table: Table | None = None
    """For a score whose axes are its variables' options: the table that each row reads."""
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    """A cache for later stages, which pays when the block is solved again."""

    @property
    def size(self) -> int:
        return self.node.size

    @property
    def is_hard(self) -> bool:
        return self.weight is None

    @property
    def is_soft_rule(self) -> bool:
        return self.weight is not None and self.origin.kind == "constraint"

    def violated(self, values: Array) -> Array:
        """Which rows of a rule are violated, if its node has these values."""
        return ~values if self.is_hard else values if values.dtype == bool else values > TOLERANCE

    def take(self, rows: Array) -> Block:
        """These rows, in this order; they may repeat."""
        weight = None if self.weight is None else ragged.pick(self.weight, rows)
        in_frame = rows if self.rows is None else self.rows[rows]
        table = self.table and Table(self.table.entries, self.table.offset[rows])
        node, instance = self.node.take(rows), self.instance[rows]
        return Block(self.origin, node, instance, weight, self.frame, in_frame, table)

    def where(self, mask: Array) -> Block:
        return self if mask.all() else self.take(mask.nonzero()[0])

    def bindings(self, row: int, symbols: Symbols) -> dict[str, Any]:
        """The bound names of one row with their values, such as `{"i": 2}`."""
        if self.frame is None:
            return {}
        return self.frame.bindings(row if self.rows is None else self.rows[row], symbols)

    def weighted(self, values: Array, rows: Array | None = None) -> Array:
        """`weight[rows[k]] × values[k]` for each k. By default `values` has one for each row."""
        assert self.weight is not None
        if not self.weight.ndim and self.weight == 1:
            return values.astype(float, copy=False)
        return multiply(self.weight if rows is None else ragged.pick(self.weight, rows), values)

    def contributions(self, reader: Reader) -> Array:
        """What each row adds to the objective, of shape (size,)."""
        return self.weighted(self.node.values(reader))

    def ceiling(self, domains: Domains) -> Array:
        """An upper bound on what each row can add to the objective, of shape (size,)."""
        if "ceiling" not in self.memo:
            self.memo["ceiling"] = self._ceiling(domains)
        return self.memo["ceiling"]

    def _ceiling(self, domains: Domains) -> Array:
        node = self.node
        if isinstance(node, Apply) and node.operation.bounds and scopes.sole_read(node):
            values, counts = support(node, domains)
            extremes = intervals.hull((values, values), counts)
        else:
            extremes = bounds(node, domains)
        low, high = (self.weighted(extreme) for extreme in extremes)
        return ragged.full(np.maximum(low, high), self.size)


@dataclass(frozen=True, eq=False)
class Ranked:
    """Groundings of a rule with a priority, which is inf for a hard rule that is relaxed."""

    priority: float
    rule: Block
    """As if it were hard."""
    cost: Block
    """The same rows, as if it were soft."""

    @property
    def penalty(self) -> Array:
        assert self.cost.weight is not None
        return -self.cost.weight

    def where(self, mask: Array) -> Ranked:
        return Ranked(self.priority, self.rule.where(mask), self.cost.where(mask))
