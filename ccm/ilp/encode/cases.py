"""Any expression as cases: its possible values, each with an indicator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ground.evaluate.operations import ARITHMETIC, LOGIC, OPERATIONS, Operation
from ccm.ground.evaluate.supports import support
from ccm.ilp.encode import products, tabulation
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.tabulation import Cases

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder

_FEW_CASES = 2


def cases(encoder: Encoder, node: Node, site: Site) -> Cases:
    if read := scopes.sole_read(node):
        return tabulation.unary_cases(encoder, node, read)
    match node:
        case Const():
            ones = np.ones(node.size, np.intp)
            return Cases(ragged.full(node.constant, node.size), ones, Linear.of_constants(ones))
        case Merge():
            parts = [cases(encoder, p, site.take(rows)) for p, rows in zip(node.parts, node.rows)]
            return _gathered(encoder, parts, node.rows, node)
        case Pick():
            inner = site.take(node.owners)
            gate = encoder.truth(node.conditions, inner, Side.EXACT)
            return _gathered(
                encoder, [gated(encoder, node.results, gate, inner)], [node.owners], node
            )
        case Apply() if is_opaque(node):
            return _tabulated(encoder, node, site)
        case _ if node.kind == Kind.BOOL:
            truth = encoder.truth(node, site, Side.EXACT)
            indicators = Linear.stack([1 - truth, truth]).take(_alternating(node.size))
            return Cases(np.tile([False, True], node.size), np.full(node.size, 2), indicators)
        case Apply(name="if", arguments=[condition, then, otherwise]):
            gate, rows = encoder.truth(condition, site, Side.EXACT), np.arange(node.size)
            parts = [gated(encoder, then, gate, site), gated(encoder, otherwise, 1 - gate, site)]
            return _gathered(encoder, parts, [rows, rows], node)
        case _ if not may_be_real(node):
            return _channelled(encoder, node, site)
        case Reduce():
            return _folded(encoder, OPERATIONS[node.name], node.operands(), site, node)
    assert isinstance(node, Apply)
    if node.name == "+" and len(node.arguments) > 1:
        return _folded(encoder, node.operation, node.arguments, site, node)
    return _tabulated(encoder, node, site)


def is_opaque(node: Apply) -> bool:
    """Whether the operation has no linear encoding, so that it must be tabulated."""
    if node.name == "same":
        return any(part.kind == Kind.NUMBER and may_be_real(part) for part in node.arguments)
    return node.operation not in ARITHMETIC and node.operation not in LOGIC


def may_be_real(node: Node) -> bool:
    if isinstance(node, Const):
        return node.constant.dtype.kind == "f"
    if node.kind == Kind.BOOL:
        return False
    if isinstance(node, Apply) and (node.name == "/" or node.operation not in ARITHMETIC):
        return True
    return any(map(may_be_real, node.children))


def _alternating(size: int) -> Array:
    return np.arange(2 * size).reshape(2, size).T.ravel()


def gated(encoder: Encoder, node: Node, gate: Linear, site: Site) -> Cases:
    """The node's cases, with indicators h that are all 0 where the 0/1 `gate` is 0.

    Exactly one case holds, so `h ≤ its indicator` and `Σ h = gate` are enough. Their LP relaxation
    is tighter than that of one conjunction for each case.
    """
    inner = cases(encoder, node, site).distinct()
    owners, builder, wording = inner.owners, encoder.builder, encoder.wording
    if inner.counts.max(initial=0) <= _FEW_CASES:
        factors = [inner.indicators, gate.take(owners)]
        both = products.conjunction(encoder, factors, site.take(owners))
        return Cases(inner.values, inner.counts, both)

    def describe(k: int) -> str:
        parts = (gate, owners[k]), (inner.indicators, k)
        return " and ".join(wording.joined("and", bits, [row]) for bits, row in parts)

    both = builder.add_columns(site.take(owners), describe)
    builder.at_most_zero(both - inner.indicators, site.take(owners))
    builder.zero(both.sum_into(owners, node.size) - gate, site)
    return Cases(inner.values, inner.counts, both)


def _gathered(encoder: Encoder, parts: Sequence[Cases], rows: Sequence[Array], node: Node) -> Cases:
    owners = np.concatenate([places.repeat(part.counts) for places, part in zip(rows, parts)])
    values = np.concatenate([encoder.domains.symbols.widen(p.values, node.kind) for p in parts])
    order = owners.argsort(kind="stable")
    indicators = Linear.stack([part.indicators for part in parts]).take(order)
    return Cases(values[order], np.bincount(owners, minlength=node.size), indicators)


def _channelled(encoder: Encoder, node: Node, site: Site) -> Cases:
    """An integer e with indicators z: Σ z = 1 and Σ value × z = e."""
    values, counts = support(node, encoder.domains)
    owners = ragged.owners(counts)
    indicators = encoder.builder.add_columns(
        site.take(owners), lambda k: f"({encoder.wording.formula(node, owners[k])}) == {values[k]}"
    )
    encoder.builder.zero(indicators.sum_into(owners, node.size) - 1, site)
    number = encoder.number(node, site, Side.EXACT)
    encoder.builder.zero((indicators * values).sum_into(owners, node.size) - number, site)
    return Cases(values, counts, indicators)


def _tabulated(encoder: Encoder, node: Apply, site: Site) -> Cases:
    reads = scopes.plain_reads(node, tabulation.WIDEST_JOINT)
    if reads and all(map(_tells_options_apart, node.arguments)):
        return tabulation.joint_cases(encoder, node, reads, site)
    parts = [a if isinstance(a, Const) else cases(encoder, a, site) for a in node.arguments]
    result = _combined(encoder, node.operation, parts, site, node)
    values = encoder.domains.symbols.widen(result.values, node.kind)
    return Cases(
        values.astype(bool) if node.kind == Kind.BOOL else values, result.counts, result.indicators
    )


def _tells_options_apart(argument: Node) -> bool:
    if isinstance(argument, Apply) and argument.name == "position":
        argument = argument.arguments[-1]
    return isinstance(argument, Const | Read)


def _folded(
    encoder: Encoder, operation: Operation, operands: Sequence[Node], site: Site, node: Node
) -> Cases:
    result = cases(encoder, operands[0], site)
    for operand in operands[1:]:
        result = _combined(encoder, operation, [result, cases(encoder, operand, site)], site, node)
    return result


def _combined(
    encoder: Encoder, operation: Operation, parts: Sequence[Cases | Const], site: Site, node: Node
) -> Cases:
    varying = [part.distinct() for part in parts if isinstance(part, Cases)]
    if len(varying) > 1:
        counts, chosen, indicators = tabulation.joint(encoder, varying, site, node)
    elif varying:
        counts, indicators = varying[0].counts, varying[0].indicators
        chosen = [np.arange(indicators.size)]
    else:
        counts, chosen = np.ones(node.size, np.intp), []
        indicators = Linear.of_constants(counts)
    values = iter(part.values[case] for part, case in zip(varying, chosen))
    owners = ragged.owners(counts)
    arguments = [
        ragged.pick(p.constant, owners) if isinstance(p, Const) else next(values) for p in parts
    ]
    results = operation.compute(encoder.domains.symbols, *arguments)
    return Cases(ragged.full(results, len(owners)), counts, indicators)
