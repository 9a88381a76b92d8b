"""Rules that bound a count, for `dual` to price: `count(…) <= k`, `>=`, `==` and `exists`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Reduce
from ccm.ground.evaluate.operations import TOLERANCE
from ccm.ground.factors import Factors, node_factors


@dataclass(frozen=True, eq=False)
class Counters:
    """Counter c holds when its steps add up to between `low[c]` and `high[c]`, which may be inf.

    A step is a table of whole numbers from 0 up, and its `rows` entry is its counter.
    """

    steps: list[Factors]
    low: Array
    high: Array
    rows: Array
    """The row of the block that each counter belongs to."""

    @property
    def is_open(self) -> Array:
        """The counters that are not lost from the start."""
        has_steps = np.zeros(len(self.rows), bool)
        for step in self.steps:
            has_steps[step.rows] = True
        return (self.low <= self.high) & (self.low < math.inf) & (has_steps | (self.low == 0))


def block_counters(block: Block, rows: Array, domains: Domains) -> tuple[list[Counters], Array]:
    """Counters that those rows of a hard block imply, and the rows that they capture in full."""
    node = block.node if len(rows) == block.size else block.node.take(rows)
    found, is_captured = [], np.ones(len(rows), bool)
    for part_rows, bounded in _conjuncts(node, np.arange(len(rows)), True):
        counters = _counters(*bounded, rows[part_rows], domains) if bounded else None
        if counters:
            found.append(counters)
        else:
            is_captured[part_rows] = False
    return found, rows[is_captured]


Bounded = tuple[Reduce, Array, Array]


def _conjuncts(node: Node, rows: Array, truth: bool) -> Iterator[tuple[Array, Bounded | None]]:
    match node:
        case Apply(name="not"):
            yield from _conjuncts(node.arguments[0], rows, not truth)
        case Merge():
            for part, places in zip(node.parts, node.rows):
                yield from _conjuncts(part, rows[places], truth)
        case Apply(name=name) if name == ("and" if truth else "or"):
            for argument in node.arguments:
                yield from _conjuncts(argument, rows, truth)
        case Const() if (node.constant == truth).all():
            pass
        case _:
            yield rows, _bounded(node, truth)


def _bounded(node: Node, truth: bool) -> Bounded | None:
    nothing, no_end = np.array(0.0), np.array(math.inf)
    match node:
        case Reduce(name="or"):
            return (node, nothing + 1, no_end) if truth else (node, nothing, nothing)
        case Apply(name="<=", arguments=[Reduce(name="+") as total, Const() as limit]):
            most = np.floor(limit.constant + TOLERANCE)
            return (total, nothing, most) if truth else (total, most + 1, no_end)
        case Apply(name="<=", arguments=[Const() as limit, Reduce(name="+") as total]):
            least = np.ceil(limit.constant - TOLERANCE)
            return (total, least, no_end) if truth else (total, nothing, least - 1)
        case Apply(
            name="==",
            arguments=[Reduce(name="+") as total, Const() as limit]
            | [Const() as limit, Reduce(name="+") as total],
        ) if truth and limit.constant.dtype == np.int64:
            return total, limit.constant * 1.0, limit.constant * 1.0
    return None


def _counters(
    total: Reduce, low: Array, high: Array, rows: Array, domains: Domains
) -> Counters | None:
    steps = list(node_factors(total.body, domains))
    if sum(map(len, steps)) < total.body.size:
        return None
    if any(step.tables.dtype.kind == "f" or step.tables.min() < 0 for step in steps):
        return None
    low, high = (ragged.full(np.asarray(end, float), total.size) for end in (low, high))
    open_steps = []
    for step in steps:
        owners, tables = total.owners[step.rows], step.tables.astype(float)
        is_fixed = step.cells(domains.size) == 1
        fixed = ragged.total(owners[is_fixed], tables[step.offset[is_fixed]], total.size)
        low, high = low - fixed, high - fixed
        open_steps.append(
            Factors(step.scope[~is_fixed], step.offset[~is_fixed], tables, owners[~is_fixed])
        )
    return Counters([step for step in open_steps if len(step)], np.maximum(low, 0), high, rows)
