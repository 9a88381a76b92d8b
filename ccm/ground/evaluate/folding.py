"""Constant folding: the rows of a formula that its constant parts decide.

Where they decide an `and`, `or` or `if`, the parts that follow are not ground.
"""

from __future__ import annotations

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Read, Reduce

_NO_ROW, _EVERY_ROW = np.array(False), np.array(True)


def always(node: Node, truth: bool, domains: Domains) -> Array:
    """A mask, of shape (size,) or (), of the rows that fold to this truth value."""
    known = _known(node, domains)
    if not known.any():
        return _NO_ROW
    result = ragged.full(known, node.size).copy()
    rows = np.flatnonzero(result)
    result[rows] = node.take(rows).value(domains.any_assignment) == truth
    return result


def _known(node: Node, domains: Domains) -> Array:
    """A mask of the rows that folding shows to have one value under every assignment."""
    match node:
        case Const():
            return _EVERY_ROW
        case Read():
            return domains.is_outside[node.ids] if node.reaches_outside else _NO_ROW
        case Merge():
            return node.scatter([_known(part, domains) for part in node.parts])
        case Apply():
            return _known_operation(node, domains)
        case Reduce():
            body = ragged.full(_known(node.body, domains), node.body.size)
            known = np.bincount(node.owners[body], minlength=node.size) == node.counts
            if node.name in ("and", "or") and body.any():
                decisive = body & (node.body.value(domains.any_assignment) == (node.name == "or"))
                known[node.owners[decisive]] = True
            return known
    return _NO_ROW


def _known_operation(node: Apply, domains: Domains) -> Array:
    every, decisive = _EVERY_ROW, _NO_ROW
    for argument in node.arguments:
        known = _known(argument, domains)
        every = every & known
        if node.name in ("and", "or") and known.any():
            value = argument.value(domains.any_assignment)
            decisive = decisive | (known & (value == (node.name == "or")))
    return every | decisive
