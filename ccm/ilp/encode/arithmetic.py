"""Finite numbers as linear expressions.

    m = max(a, b, …)     m ≥ each,  and  m ≤ the one that a selector picks
    q = a // d           0 ≤ a − d q ≤ d − 1      (for d > 0),   and  a % d = a − d q

`min` and `abs` are maxima. A product spells out its narrower factor as cases.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate import intervals
from ccm.ground.evaluate.bounds import bounds
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ilp.encode import products, tabulation
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.cases import cases, gated, is_opaque, may_be_real
from ccm.ilp.encode.inequalities import Inequality
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.wording import bounded_by

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder


def number(encoder: Encoder, node: Node, site: Site, side: Side) -> Linear:
    """A linear expression for each row's value, up to `side`."""
    if isinstance(node, Const):
        return Linear.of_constants(ragged.full(node.constant, node.size))
    if node.kind == Kind.BOOL:
        return encoder.truth(node, site, side)
    if isinstance(node, Read):
        return encoder.columns.values(node.ids)
    if read := tabulation.table_read(encoder, node):
        return tabulation.unary_number(encoder, node, read)
    match node:
        case Merge():
            parts = [number(encoder, p, site.take(r), side) for p, r in zip(node.parts, node.rows)]
            return Linear.merge(parts, node.rows, node.size)
        case Pick():
            return picked(encoder, node, site, side)
        case Reduce():
            body = number(encoder, node.body, site.take(node.owners), side)
            if node.name == "+":
                return body.sum_into(node.owners, node.size)
            if node.name == "max":
                return _maximum(encoder, body, node.counts, node, site, side)
            return -_maximum(encoder, -body, node.counts, node, site, side.flipped, negated=True)
    assert isinstance(node, Apply)
    if is_opaque(node):
        return cases(encoder, node, site).number()
    return _operation(encoder, node, site, side)


def _operation(encoder: Encoder, node: Apply, site: Site, side: Side) -> Linear:
    match node.name, node.arguments:
        case "+", arguments:
            return Linear.sum([number(encoder, argument, site, side) for argument in arguments])
        case "neg", [argument]:
            return -number(encoder, argument, site, side.flipped)
        case "*", [Const() as factor, other] | [other, Const() as factor]:
            return number(encoder, other, site, side.times(factor.constant)) * factor.constant
        case "*", [left, right]:
            return _product(encoder, left, right, site)
        case "/", [dividend, Const() as divisor]:
            return number(encoder, dividend, site, side.times(divisor.constant)) * (
                1 / divisor.constant
            )
        case "//" | "%", [dividend, Const() as divisor] if not may_be_real(node):
            return _division(
                encoder, node, number(encoder, dividend, site, Side.EXACT), divisor, site
            )
        case "abs", [argument]:
            inner = number(encoder, argument, site, Side.EXACT)
            both = Linear.stack([inner, -inner]).take(
                np.arange(2 * node.size).reshape(2, -1).T.ravel()
            )
            return _maximum(encoder, both, np.full(node.size, 2), node, site, side).within(
                0, np.inf
            )
        case "if", _:
            return conditional(encoder, node, site, side)
    return cases(encoder, node, site).number()


def conditional(encoder: Encoder, node: Apply, site: Site, side: Side) -> Linear:
    gate = encoder.truth(node.arguments[0], site, Side.EXACT)

    def when(bit: Linear, branch: Node) -> tuple[Linear, Array, Array]:
        """The bit times the branch, and the branch's extremes."""
        if isinstance(branch, Apply) and branch.kind == Kind.NUMBER and is_opaque(branch):
            table = gated(encoder, branch, bit, site)
            product = (table.indicators * table.values).sum_into(table.owners, node.size)
            return product, *table.extremes
        value = number(encoder, branch, site, side)
        return products.times_bit(encoder, bit, value, site), value.low, value.high

    (then, otherwise), lows, highs = zip(*map(when, (gate, 1 - gate), node.arguments[1:]))
    return (then + otherwise).within(np.minimum(*lows), np.maximum(*highs))


def picked(encoder: Encoder, node: Pick, site: Site, side: Side) -> Linear:
    inner = site.take(node.owners)
    gates = encoder.truth(node.conditions, inner, Side.EXACT)
    return _selected(encoder, gates, number(encoder, node.results, inner, side), node.counts, inner)


def _selected(
    encoder: Encoder, gates: Linear, numbers: Linear, counts: Array, site: Site
) -> Linear:
    """For each segment, the number whose gate is 1."""
    chosen = products.times_bit(encoder, gates, numbers, site)
    low, high = intervals.hull((numbers.low, numbers.high), counts)
    return chosen.sum_into(ragged.owners(counts), len(counts)).within(low, high)


def _product(encoder: Encoder, left: Node, right: Node, site: Site) -> Linear:
    def breadth(node: Node) -> tuple[bool, bool, float]:
        low, high = bounds(node, encoder.domains)
        is_sum_of_reals = may_be_real(node) and tabulation.table_read(encoder, node) is None
        return node.kind != Kind.BOOL, is_sum_of_reals, float((high - low).sum())

    narrow, wide = sorted((left, right), key=breadth)
    factor = number(encoder, wide, site, Side.EXACT)
    if narrow.kind == Kind.BOOL:
        return products.times_bit(encoder, encoder.truth(narrow, site, Side.EXACT), factor, site)
    options = cases(encoder, narrow, site).distinct()
    used = options.values.nonzero()[0]
    owners = options.owners[used]
    parts = products.times_bit(
        encoder, options.indicators.take(used), factor.take(owners), site.take(owners)
    )
    limits = intervals.product((factor.low, factor.high), bounds(narrow, encoder.domains))
    return (parts * options.values[used]).sum_into(owners, site.size).within(*limits)


def _division(
    encoder: Encoder, node: Apply, dividend: Linear, divisor: Const, site: Site
) -> Linear:
    by = ragged.full(divisor.constant, node.size).astype(float)
    ends = dividend.low // by, dividend.high // by
    quotient = encoder.builder.add_columns(
        site,
        lambda k: f"the quotient in {encoder.wording.formula(node, k)}",
        np.minimum(*ends),
        np.maximum(*ends),
    )
    remainder = dividend - quotient * by
    least, most = np.minimum(by + 1, 0), np.maximum(by - 1, 0)
    encoder.builder.at_most_zero(least - remainder, site)
    encoder.builder.at_most_zero(remainder - most, site)
    return quotient if node.name == "//" else remainder.within(least, most)


def _maximum(
    encoder: Encoder,
    numbers: Linear,
    counts: Array,
    node: Node,
    site: Site,
    side: Side,
    negated: bool = False,
) -> Linear:
    builder, owners = encoder.builder, ragged.owners(counts)
    inner, text = site.take(owners), functools.partial(encoder.wording.formula, node)
    low, high = intervals.reduce("max", (numbers.low, numbers.high), counts)
    if isinstance(node, Apply) and node.name == "abs":
        low = np.maximum(low, 0)

    def selectors() -> Linear:
        ranks = ragged.spans(1, counts)
        gates = builder.add_columns(inner, lambda k: f"part {ranks[k]} decides {text(owners[k])}")
        builder.zero(gates.sum_into(owners, site.size) - 1, site)
        return gates

    if not numbers.is_integer:
        result = _selected(encoder, selectors(), numbers, counts, inner)
    else:
        result = builder.add_columns(
            site, lambda k: bounded_by("-" * negated + text(k), side), np.floor(low), np.ceil(high)
        )
        if Side.UNDER in side:
            Inequality(result.take(owners) - numbers).post(builder, inner, True, 1 - selectors())
    if Side.OVER in side:
        Inequality(numbers - result.take(owners)).post(builder, inner, True, None)
    return result if Side.OVER not in side else result.within(low, high)
