"""Copies of a block's rows that read their variables from other places."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Symbols
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.nodes import Apply, Merge, Node, Pick, Read, Reduce

_MOST_FAULTS = 1_000

Link = Callable[[Array, Array], Array]
"""From variables, and the row that reads each, to the places to read instead."""


class Slots:
    """A reader of values that lie in one flat array."""

    def __init__(self, values: Array, symbols: Symbols) -> None:
        self.values, self.symbols = values, symbols
        self._cast: dict[np.dtype, Array] = {}

    def read(self, ids: Array, dtype: np.dtype) -> Array:
        """The values at these places."""
        if dtype not in self._cast:
            self._cast[dtype] = self.values.astype(dtype, copy=False)
        return self._cast[dtype].take(ids)


def copied(block: Block, rows: Array, link: Link) -> Block:
    """These rows, which may repeat, with their reads redirected."""
    node = _linked(block.node.take(rows), np.arange(len(rows)), link)
    weight = None if block.weight is None else ragged.pick(block.weight, rows)
    return Block(block.origin, node, block.instance[rows], weight)


def tiled(block: Block, copies: int, stride: int, rows: Array | None = None) -> Block:
    """These rows, or all, again and again; copy c reads `c * stride` places further on."""
    rows = np.arange(block.size) if rows is None else rows
    shift = (np.arange(copies) * stride).repeat(len(rows))
    return copied(block, np.tile(rows, copies), lambda ids, row: ids + shift[row])


def _linked(node: Node, rows: Array, link: Link) -> Node:
    match node:
        case Read():
            return Read(link(node.ids, rows), node.dtype)
        case Apply():
            return replace(node, arguments=[_linked(each, rows, link) for each in node.arguments])
        case Reduce():
            return replace(node, body=_linked(node.body, rows.repeat(node.counts), link))
        case Merge():
            parts = [_linked(part, rows[own], link) for part, own in zip(node.parts, node.rows)]
            return Merge(parts, node.rows)
        case Pick():
            conditions, results = (
                _linked(child, rows.repeat(node.counts), link) for child in node.children
            )
            return replace(node, conditions=conditions, results=results)
    return node


def worth(block: Block, reader: Slots) -> Array:
    """What each row adds to the objective; a violated hard rule adds -inf."""
    if block.is_hard:
        return np.where(block.node.values(reader), 0.0, -math.inf)
    return block.contributions(reader)


def judged(block: Block, reader: Slots) -> tuple[Array | None, Array]:
    """Each row's finite worth, if it is a term, and its faults.

    A broken comparison of numbers has as many as it is off by, so that a search sees progress.
    """
    node = block.node
    if not block.is_hard:
        rows = block.contributions(reader)
        return np.where(rows == -math.inf, 0.0, rows), rows == -math.inf
    is_comparison = isinstance(node, Apply) and node.name in ("<=", "==")
    if not (is_comparison and any(isinstance(side, Reduce) for side in node.children)):
        return None, ~node.values(reader)
    assert isinstance(node, Apply)
    left, right = (side.values(reader) for side in node.arguments)
    is_broken = ~node.compute(reader.symbols, [left, right])
    with np.errstate(invalid="ignore"):
        excess = np.ceil(abs(np.subtract(left, right, dtype=float)))
    return None, np.where(is_broken, excess.clip(1, _MOST_FAULTS), 0.0)


def free_scope(block: Block, is_free: Array) -> tuple[Array, Array]:
    """The distinct pairs of a row and a free variable that it reads, in order."""
    rows, ids = scopes.scope(block.node)
    keys = np.sort((rows * len(is_free) + ids)[is_free[ids]])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(len(is_free), 1))
