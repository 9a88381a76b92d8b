"""Comparisons, `<->` and `alldifferent`.

A relation encodes its operands once, and can then be posted as true, as false, or both ways under a
helper. Each row may have a relaxation term: an integer that switches it off by being at least 1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate.nodes import Apply, Node, Read, Reduce
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.cases import cases
from ccm.ilp.encode.inequalities import CHECKED_MARGIN, Inequality
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.wording import only_if

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder

Relation = Callable[[bool, Linear | None], None]
"""Adds the rows that give it a truth value wherever the relaxation term is 0."""


def relation(encoder: Encoder, node: Node, site: Site, side: Side) -> Relation:
    """`side` is UNDER if it will only be posted as true, and OVER if only as false."""
    if isinstance(node, Reduce):
        return _alldifferent(encoder, node, site)
    assert isinstance(node, Apply)
    left, right = node.arguments
    if node.name == "<=":
        gap = encoder.number(left, site, side.flipped) - encoder.number(right, site, side)
        return _order(encoder, node, gap, site)
    if left.kind == right.kind == Kind.BOOL:
        return _equivalence(encoder, left, right, site)
    if Kind.SYMBOL in (left.kind, right.kind) or all(_is_label(encoder, n) for n in (left, right)):
        return _same_label(encoder, left, right, site)
    gap = encoder.number(left, site, Side.EXACT) - encoder.number(right, site, Side.EXACT)
    return _equality(encoder, node, gap, site)


def relaxed(excess: Linear, relaxation: Linear | None) -> Linear:
    """`excess ≤ 0` as `excess ≤ relaxation`, for an excess that is at most 1."""
    return excess if relaxation is None else excess - relaxation


def either(first: Linear | None, second: Linear) -> Linear:
    """A relaxation term that is positive where either of these is."""
    return second if first is None else first + second


def spread(relaxation: Linear | None, rows: Array) -> Linear | None:
    """These rows of the relaxation term, if there is one."""
    return None if relaxation is None else relaxation.take(rows)


def _is_label(encoder: Encoder, node: Node) -> bool:
    return isinstance(node, Read) and not encoder.columns.is_number[node.ids].any()


def _inequality(encoder: Encoder, gap: Linear) -> Inequality:
    if encoder.stands_alone:
        return Inequality(gap, encoder.builder)
    return Inequality(gap, margin=CHECKED_MARGIN)


def _order(encoder: Encoder, node: Node, gap: Linear, site: Site) -> Relation:
    inequality = _inequality(encoder, gap)

    def post(truth: bool, relaxation: Linear | None) -> None:
        inequality.post(encoder.builder, site, truth, relaxation)
        if not inequality.is_exact.all():
            encoder.watch(node, site, truth, relaxation)

    return post


def _equality(encoder: Encoder, node: Node, gap: Linear, site: Site) -> Relation:
    """`!=` is `<` or `>`, with a helper to say which where both are possible."""
    below, above, builder = _inequality(encoder, gap), _inequality(encoder, -gap), encoder.builder

    def describe(row: int) -> str:
        left, right = (encoder.wording.formula(side, row) for side in node.children)
        return f"1 to make {left} greater than {right}, and 0 to make it less"

    def post(truth: bool, relaxation: Linear | None) -> None:
        if truth and relaxation is None and gap.is_integer:
            builder.zero(gap, site)
        elif truth:
            below.post(builder, site, True, relaxation)
            above.post(builder, site, True, relaxation)
        else:
            may_exceed, may_fall_short = below.fails.low <= 0, above.fails.low <= 0
            rows = (may_exceed & may_fall_short).nonzero()[0]
            helpers = builder.add_columns(site.take(rows), lambda k: describe(rows[k]))
            exceeds = helpers.sum_into(rows, site.size) + 1.0 * ~may_fall_short
            below.post(builder, site, False, either(relaxation, 1 - exceeds))
            above.post(builder, site, False, either(relaxation, exceeds))
        if not (below.is_exact.all() and above.is_exact.all()):
            encoder.watch(node, site, truth, relaxation)

    return post


def _equivalence(encoder: Encoder, left: Node, right: Node, site: Site) -> Relation:
    a, b = encoder.truth(left, site, Side.EXACT), encoder.truth(right, site, Side.EXACT)
    return lambda truth, relaxation: _equal_bits(
        encoder, a, b if truth else 1 - b, site, relaxation
    )


def _equal_bits(
    encoder: Encoder, a: Linear, b: Linear, site: Site, relaxation: Linear | None
) -> None:
    if relaxation is None:
        encoder.builder.zero(a - b, site)
    else:
        encoder.builder.at_most_zero(a - b - relaxation, site)
        encoder.builder.at_most_zero(b - a - relaxation, site)


def _same_label(encoder: Encoder, left: Node, right: Node, site: Site) -> Relation:
    """For each value v: [A = v] = [B = v], or for `!=`, [A = v] + [B = v] ≤ 1."""
    sides = cases(encoder, left, site), cases(encoder, right, site)
    owners = np.concatenate([side.owners for side in sides])
    values = np.concatenate(encoder.domains.symbols.unify([side.values for side in sides]))
    firsts, groups = ragged.group(owners, values)
    a, b = (
        side.indicators.sum_into(part, len(firsts)).within(0, 1)
        for side, part in zip(sides, np.split(groups, [len(sides[0].values)]))
    )
    rows = owners[firsts]

    def post(truth: bool, relaxation: Linear | None) -> None:
        if truth:
            _equal_bits(encoder, a, b, site.take(rows), spread(relaxation, rows))
        else:
            encoder.builder.at_most_zero(
                relaxed(a + b - 1, spread(relaxation, rows)), site.take(rows)
            )

    return post


def _alldifferent(encoder: Encoder, node: Reduce, site: Site) -> Relation:
    """Each value is taken at most once; or, to be false, some value is taken twice."""
    taken = cases(encoder, node.body, site.take(node.owners)).distinct()
    owners = node.owners[taken.owners]
    firsts, groups = ragged.group(owners, taken.values)
    uses = taken.indicators.sum_into(groups, len(firsts))
    shared = (uses.high > 1).nonzero()[0]
    uses, rows, builder = uses.take(shared), owners[firsts][shared], encoder.builder

    def post(truth: bool, relaxation: Linear | None) -> None:
        inner = site.take(rows)
        if truth:
            Inequality(uses - 1).post(builder, inner, True, spread(relaxation, rows))
            return
        repeats = builder.add_columns(
            inner, lambda k: only_if(f"{encoder.wording.sum(uses, k)} >= 2", Side.UNDER)
        )
        builder.at_most_zero(repeats * 2 - uses, inner)
        builder.at_most_zero(relaxed(1 - repeats.sum_into(rows, site.size), relaxation), site)

    return post
