"""The least and greatest value that each row can still take, when only some variables are known."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate import intervals
from ccm.ground.evaluate.intervals import Interval
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.inference.parts.copies import Slots


class Reach(NamedTuple):
    """For each row: its value as the reader has it, whether that is final, and its interval."""

    values: Array
    is_known: Array
    low: Array
    high: Array


class Partial:
    """The reader holds some allowed value where a variable is not known."""

    def __init__(self, reader: Slots, is_known: Array, least: Array, greatest: Array) -> None:
        self.reader, self.is_known, self.least, self.greatest = reader, is_known, least, greatest

    def reach(self, node: Node) -> Reach:
        """The interval of a symbol means nothing."""
        if isinstance(node, Const):
            values = ragged.full(node.constant, node.size)
            return Reach(values, np.ones(node.size, bool), values * 1.0, values * 1.0)
        inner = [self.reach(child) for child in node.children]
        values, known = self._value(node, inner)
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = self._interval(node, inner)
        if node.kind != Kind.BOOL:
            low, high = np.fmax(low, -math.inf), np.fmin(high, math.inf)
        return Reach(values, known, np.where(known, values, low), np.where(known, values, high))

    def _value(self, node: Node, inner: list[Reach]) -> tuple[Array, Array]:
        if isinstance(node, Read):
            return node.values(self.reader), self.is_known[node.ids]
        symbols, values = self.reader.symbols, [each.values for each in inner]
        if isinstance(node, Merge):
            widened = [symbols.widen(each, node.kind) for each in values]
            return node.scatter(widened), node.scatter([each.is_known for each in inner])
        known = functools.reduce(np.logical_and, [each.is_known for each in inner])
        if isinstance(node, Apply):
            return ragged.full(node.compute(symbols, values), node.size), known
        assert isinstance(node, Reduce | Pick)
        result = node.compute(values[0]) if isinstance(node, Reduce) else values[1][values[0]]
        return result, np.bincount(node.owners[~known], minlength=node.size) == 0

    def _interval(self, node: Node, inner: list[Reach]) -> Interval:
        if isinstance(node, Reduce) and node.name == "alldifferent":
            known = inner[0].is_known
            so_far = replace(node, counts=np.bincount(node.owners[known], minlength=node.size))
            return np.array(0.0), 1.0 * so_far.compute(inner[0].values[known])
        if all(child.kind != Kind.SYMBOL for child in node.children):
            match node:
                case Read():
                    return self.least[node.ids], self.greatest[node.ids]
                case Merge():
                    return node.scatter([r.low for r in inner]), node.scatter(
                        [r.high for r in inner]
                    )
                case Reduce():
                    return intervals.reduce(node.name, (inner[0].low, inner[0].high), node.counts)
                # A quotient's bounds are rounded, so pruning by them could lose an answer.
                case Apply(name=name) if name in intervals.RULES and name != "/":
                    return intervals.RULES[name](*((each.low, each.high) for each in inner))
        if node.kind == Kind.BOOL:
            return np.array(0.0), np.array(1.0)
        return np.array(-math.inf), np.array(math.inf)
