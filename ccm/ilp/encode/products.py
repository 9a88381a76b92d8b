"""Products with a 0/1 factor.

    h = a ∧ b ∧ …     h ≤ a,  h ≤ b, …     and     h ≥ a + b + … − (n − 1)
    p = b × y         L b ≤ p ≤ U b        and     y − U (1 − b) ≤ p ≤ y − L (1 − b)

for y between L and U. Every helper is an integer, so a real y is multiplied term by term.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ccm.data.ragged import Array
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.wording import only_if

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder


def conjunction(
    encoder: Encoder, factors: Sequence[Linear], site: Site, side: Side = Side.EXACT
) -> Linear:
    owners = np.tile(np.arange(site.size), len(factors))
    return all_of(encoder, Linear.stack(factors), owners, site, side)


def any_of(encoder: Encoder, bits: Linear, owners: Array, site: Site, side: Side) -> Linear:
    return 1 - all_of(encoder, 1 - bits, owners, site, side.flipped, negated=True)


def all_of(
    encoder: Encoder, bits: Linear, owners: Array, site: Site, side: Side, negated: bool = False
) -> Linear:
    """For each row r, the conjunction of the `bits[k]` with `owners[k]` = r.

    A row in which at most one bit is not fixed needs no helper. If `negated`, the helper column
    holds the opposite, so that a disjunction is printed as one.
    """
    size, builder = site.size, encoder.builder
    is_false = np.bincount(owners[bits.high < 0.5], minlength=size) > 0
    is_open = (bits.low < 0.5) & ~is_false[owners]
    counts = np.bincount(owners[is_open], minlength=size)
    alone = (is_open & (counts[owners] == 1)).nonzero()[0]
    result = bits.take(alone).sum_into(owners[alone], size) + 1.0 * ((counts == 0) & ~is_false)
    rows = (counts > 1).nonzero()[0]
    if not len(rows):
        return result
    joined = (is_open & (counts[owners] > 1)).nonzero()[0]
    factors, helper_of = bits.take(joined), rows.searchsorted(owners[joined])

    def describe(k: int) -> str:
        parts = (helper_of == k).nonzero()[0].tolist()
        meaning = encoder.wording.joined("or" if negated else "and", factors, parts, negated)
        return only_if(meaning, side.flipped if negated else side)

    helpers = builder.add_columns(site.take(rows), describe)
    helpers = 1 - helpers if negated else helpers
    if Side.UNDER in side:
        builder.at_most_zero(helpers.take(helper_of) - factors, site.take(owners[joined]))
    if Side.OVER in side:
        excess = factors.sum_into(helper_of, len(rows)) - (counts[rows] - 1.0)
        builder.at_most_zero(excess - helpers, site.take(rows))
    return result + helpers.sum_into(rows, size)


def times_bit(encoder: Encoder, bit: Linear, number: Linear, site: Site) -> Linear:
    """`bit × number`, row by row."""
    if not len(number.rows):
        return bit * number.constant
    if number.is_bit:
        return conjunction(encoder, [bit, number], site)
    low, high = np.minimum(number.low, 0), np.maximum(number.high, 0)
    if not number.is_integer:
        return _term_by_term(encoder, bit, number, site).within(low, high)
    builder, wording = encoder.builder, encoder.wording
    product = builder.add_columns(
        site, lambda k: f"{wording.factor(bit, k)} * {wording.factor(number, k)}", low, high
    )
    builder.at_most_zero(product - bit * number.high, site)
    builder.at_most_zero(bit * number.low - product, site)
    builder.at_most_zero(product - number + (1 - bit) * number.low, site)
    builder.at_most_zero(number - (1 - bit) * number.high - product, site)
    return product


def _term_by_term(encoder: Encoder, bit: Linear, number: Linear, site: Site) -> Linear:
    builder, columns = encoder.builder, number.columns
    terms = Linear.of_columns(columns, builder.lower[columns], builder.upper[columns])
    products = times_bit(encoder, bit.take(number.rows), terms, site.take(number.rows))
    return (products * number.coefficients).sum_into(number.rows, site.size) + bit * number.constant
