"""A least and a greatest value for each row of a ground number, over all assignments."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ccm.data import ragged
from ccm.data.values import Kind, refuse
from ccm.ground.evaluate import intervals
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.intervals import Interval
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ground.evaluate.operations import ARITHMETIC
from ccm.ground.evaluate.supports import support

_CLASH = "this sum can be `inf - inf`, which has no value"


def bounds(node: Node, domains: Domains) -> Interval:
    """Each end has the shape (size,) or (). Raises a `Fault` if a sum can be `inf - inf`."""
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
            return intervals.hull((low, high), node.counts)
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
            operands = [bounds(argument, domains) for argument in node.arguments]
            if node.name == "+":
                return functools.reduce(_sum, operands)
            return intervals.RULES[node.name](*operands)
    values, counts = support(node, domains)
    return intervals.hull((values.astype(float), values.astype(float)), counts)


def _sum(left: Interval, right: Interval) -> Interval:
    refuse((left[0] == -np.inf) & (right[1] == np.inf), _CLASH)
    refuse((left[1] == np.inf) & (right[0] == -np.inf), _CLASH)
    return intervals.RULES["+"](left, right)


def may_be_infinite(node: Node) -> bool:
    """A quick test that errs towards yes, and spares computing `bounds`."""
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
