"""`and`, `or` and `if`, which ground their later parts only in the rows that need them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.folding import always
from ccm.ground.evaluate.nodes import Const, Node, merge
from ccm.ground.evaluate.operations import OPERATIONS
from ccm.ground.frame import Frame
from ccm.language.check.program import Expr
from ccm.language.source import Span

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder


def connective(
    grounder: Grounder, name: str, operands: Sequence[Expr], frame: Frame, span: Span
) -> Node:
    """`and` or `or`. Rows that an operand decides by folding are dropped before the next one."""
    decisive, size = name == "or", frame.size
    nodes: list[Node] = []
    live = None
    for operand in operands:
        node = grounder.formula(operand, frame)
        if isinstance(node, Const) or operand is not operands[-1]:
            decided = _always(grounder, node, decisive)
            if decided.any():
                rows = np.flatnonzero(~ragged.full(decided, frame.size))
                live = rows if live is None else live[rows]
                frame, node, nodes = (
                    frame.take(rows),
                    node.take(rows),
                    [n.take(rows) for n in nodes],
                )
        if not isinstance(node, Const):
            nodes.append(node)
    if len(nodes) > 1:
        rest = grounder.apply(OPERATIONS[name], nodes, span)
    else:
        rest = nodes[0] if nodes else Const(not decisive, frame.size)
    if live is None:
        return rest
    is_decided = np.ones(size, bool)
    is_decided[live] = False
    constant = Const(decisive, size - len(live))
    return merge([rest, constant], [live, np.flatnonzero(is_decided)], grounder.symbols)


def conditional(
    grounder: Grounder, test: Expr, then: Expr, otherwise: Expr, frame: Frame, span: Span
) -> Node:
    """`if`. A branch is ground only in the rows where folding does not rule it out."""
    condition = grounder.formula(test, frame)
    yes, no = (ragged.full(_always(grounder, condition, t), frame.size) for t in (True, False))
    rows = [np.flatnonzero(mask) for mask in (yes, no, ~(yes | no))]
    parts = [
        grounder.node(then, frame.take(rows[0])),
        grounder.node(otherwise, frame.take(rows[1])),
    ]
    if len(open_rows := rows[2]):
        branches = [grounder.node(branch, frame.take(open_rows)) for branch in (then, otherwise)]
        parts.append(grounder.apply(OPERATIONS["if"], [condition.take(open_rows), *branches], span))
    for part in parts:
        if part.size == frame.size:
            return part
    return merge(parts, rows, grounder.symbols)


def _always(grounder: Grounder, node: Node, truth: bool) -> Array:
    # Constants are also folded before there are any variables.
    return (
        node.constant == truth if isinstance(node, Const) else always(node, truth, grounder.domains)
    )
