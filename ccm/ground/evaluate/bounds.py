"""Interval arithmetic: a least and a greatest value for each row of a ground number."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind, refuse
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ground.evaluate.operations import ARITHMETIC, multiply
from ccm.ground.evaluate.supports import support

Interval = tuple[Array, Array]
_CLASH = "this sum can be `inf - inf`, which has no value"


def bounds(node: Node, domains: Domains) -> Interval:
    match node:
        case Const():
            return node.constant.astype(float), node.constant.astype(float)
        case Merge():
            lows, highs = zip(*(bounds(part, domains) for part in node.parts))
            return node.scatter(lows), node.scatter(highs)
        case _ if node.kind == Kind.BOOL:
            return np.array(0.0), np.array(1.0)
        case Read():
            least, greatest = domains.extremes
            return least[node.ids].astype(float), greatest[node.ids].astype(float)
        case Pick():
            low, high = (ragged.full(b, node.results.size) for b in bounds(node.results, domains))
            return _hull(low, high, node.counts)
        case Reduce():
            low, high = (ragged.full(b, node.body.size) for b in bounds(node.body, domains))
            if node.name == "+":
                falls, rises = node.compute(low == -np.inf), node.compute(high == np.inf)
                refuse((falls > 0) & (rises > 0) & (node.counts > 1), _CLASH)
            return node.compute(low), node.compute(high)
        case Apply() if node.operation.bounds:
            constants = itertools.takewhile(lambda a: isinstance(a, Const), node.arguments)
            return node.operation.bounds(*(a.value(domains.any_assignment) for a in constants))
        case Apply() if node.operation in ARITHMETIC:
            return _arithmetic(node.name, [bounds(a, domains) for a in node.arguments])
    values, counts = support(node, domains)
    return _hull(values.astype(float), values.astype(float), counts)


def _hull(low: Array, high: Array, counts: Array) -> Interval:
    return ragged.reduce(np.minimum, low, counts, 0), ragged.reduce(np.maximum, high, counts, 0)


def _arithmetic(name: str, operands: list[Interval]) -> Interval:
    low, high = operands[0]
    if name == "+":
        for other_low, other_high in operands[1:]:
            refuse((low == -np.inf) & (other_high == np.inf), _CLASH)
            refuse((high == np.inf) & (other_low == -np.inf), _CLASH)
            low, high = low + other_low, high + other_high
        return low, high
    if name == "neg":
        return -high, -low
    if name == "abs":
        return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)
    if name == "if":
        return np.minimum(operands[1][0], operands[2][0]), np.maximum(
            operands[1][1], operands[2][1]
        )
    if name == "%":
        return np.minimum(operands[1][0], 0), np.maximum(operands[1][0], 0)
    factors = operands[1] if name == "*" else (1 / operands[1][0],)
    return product_bounds((low, high), factors, widen=name == "//")


def product_bounds(left: Interval, right: tuple[Array, ...], widen: bool = False) -> Interval:
    corners = [multiply(a, b) for a in left for b in right]
    low, high = functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)
    return (np.floor(low) - 1, np.ceil(high)) if widen else (low, high)


def may_be_infinite(node: Node) -> bool:
    for part in node.walk():
        if isinstance(part, Const) and part.constant.dtype.kind == "f":
            if np.isinf(part.constant).any():
                return True
        elif (
            isinstance(part, Apply)
            and part.kind == Kind.NUMBER
            and part.operation not in ARITHMETIC
        ):
            return True
    return False
