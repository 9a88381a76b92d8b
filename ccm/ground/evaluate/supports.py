"""The values that each row of a ground expression can take over its variables' domains.

The result is exact for a function of one variable, and where no variable occurs twice. Otherwise it
is a superset.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.errors import Fault
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ground.evaluate.operations import OPERATIONS, Operation


class Support(NamedTuple):
    """Row r can take the next `counts[r]` of the `values`."""

    values: Array
    counts: Array

    @staticmethod
    def of(values: Array, rows: Array, size: int) -> Support:
        firsts = ragged.group(rows, values)[0]
        return Support(values[firsts], np.bincount(rows[firsts], minlength=size))


def support(node: Node, domains: Domains) -> Support:
    symbols = domains.symbols
    match node:
        case Const():
            return Support(ragged.full(node.constant, node.size), np.ones(node.size, np.intp))
        case Read():
            scopes.require_cells([domains.size[node.ids]], domains, node)
            return Support(domains.options(node.ids).astype(node.dtype), domains.size[node.ids])
        case Apply() if read := scopes.sole_read(node):
            values, counts, _ = scopes.tabulate(node, [read], domains)
            return Support.of(values, ragged.owners(counts), node.size)
        case Merge():
            parts = [support(part, domains) for part in node.parts]
            values = np.concatenate([symbols.widen(part.values, node.kind) for part in parts])
            rows = [places.repeat(part.counts) for places, part in zip(node.rows, parts)]
            return Support.of(values, np.concatenate(rows), node.size)
        case Pick():
            results = support(node.results, domains)
            return Support.of(results.values, node.owners.repeat(results.counts), node.size)
        case _ if node.kind == Kind.BOOL:
            return Support(np.tile([False, True], node.size), np.full(node.size, 2))
        case Reduce():
            return _reduced(node, domains)
    assert isinstance(node, Apply)
    first, *rest = (support(argument, domains) for argument in node.arguments)
    # Adding one argument at a time keeps a long sum's combinations few.
    for others in [[other] for other in rest] if node.name == "+" and rest else [rest]:
        first = image(node.operation, [first, *others], domains, node)
    return Support(symbols.widen(first.values, node.kind), first.counts)


def combinations(
    supports: Sequence[Support], domains: Domains, node: Node
) -> tuple[Array, list[Array]]:
    """How many combinations of values each row has, and their value from each support."""
    sizes = [part.counts for part in supports]
    scopes.require_cells(sizes, domains, node)
    counts, ranks = ragged.product(sizes)
    firsts = [ragged.starts(size).repeat(counts) for size in sizes]
    return counts, [part.values[first + rank] for part, first, rank in zip(supports, firsts, ranks)]


def image(
    operation: Operation, supports: Sequence[Support], domains: Domains, node: Node
) -> Support:
    """The operation's results on every combination of the supports' values, row by row."""
    counts, arguments = combinations(supports, domains, node)
    rows = ragged.owners(counts)
    try:
        values = operation.compute(domains.symbols, *arguments)
    except Fault as fault:
        fault.row = int(rows[fault.row])
        raise
    return Support.of(values, rows, len(counts))


def try_out(node: Apply, domains: Domains) -> Array:
    """The operation's results on all values of its arguments. Raises its `Fault`, if any."""
    rows = np.arange(node.size)
    if scopes.plain_reads(node, most=8):
        rows = np.sort(scopes.distinct_rows(node, domains)[0])
        node = node.take(rows)
    try:
        possible = [support(argument, domains) for argument in node.arguments]
        return image(node.operation, possible, domains, node).values
    except Fault as fault:
        fault.row = int(rows[min(fault.row, len(rows) - 1)])
        raise


def _reduced(node: Reduce, domains: Domains) -> Support:
    if node.name == "+" and node.body.kind == Kind.BOOL:
        body = support(node.body, domains)
        least, most = (
            node.compute(ragged.reduce(ufunc, body.values, body.counts, False))
            for ufunc in (np.logical_and, np.logical_or)
        )
        return Support(ragged.spans(least, most - least + 1), most - least + 1)
    result, *others = (support(operand, domains) for operand in node.operands())
    for other in others:
        result = image(OPERATIONS[node.name], [result, other], domains, node)
    return result
