"""Functions as tables over indicators.

A function of one variable is a weighted sum of its indicators, and needs no helper. A function
of several has one column z for each combination, tied to them by marginal equalities:

    Σ { z[a, b] for all b } = [A = a]        Σ { z[a, b] for all a } = [B = b]

Any later formula over the same variables is a sum of those columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE, Kind
from ccm.ground.evaluate import intervals, scopes
from ccm.ground.evaluate.nodes import Apply, Const, Node, Read
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.linear import Linear

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder

WIDEST_JOINT = 4
FEW_OPTIONS = 100
_MOST_PAIR_CELLS = 1024
_MOST_NUMBER_PAIR_CELLS = 100


@dataclass(frozen=True, eq=False)
class Cases:
    """For each row, `counts[r]` values with an indicator each, of which exactly one is 1."""

    values: Array
    counts: Array
    indicators: Linear

    @property
    def owners(self) -> Array:
        return ragged.owners(self.counts)

    @property
    def extremes(self) -> tuple[Array, Array]:
        values = self.values.astype(float)
        return intervals.hull((values, values), self.counts)

    def distinct(self) -> Cases:
        owners = self.owners
        firsts, groups = ragged.group(owners, self.values)
        indicators = self.indicators.sum_into(groups, len(firsts)).within(0, 1)
        return Cases(
            self.values[firsts], np.bincount(owners[firsts], minlength=len(self.counts)), indicators
        )

    def number(self) -> Linear:
        """Each row's value. A formula that is mostly true is 1 less its false cases."""
        values, size, owners = self.values.astype(float), len(self.counts), self.owners
        base: Array = np.zeros(size)
        if self.values.dtype == bool:
            base = 1.0 * (2 * ragged.total(owners, values, size) > self.counts)
        weights = values - base[owners]
        used = weights.nonzero()[0]
        summed = (self.indicators.take(used) * weights[used]).sum_into(owners[used], size) + base
        return summed.within(*self.extremes)


def joint(
    encoder: Encoder, parts: Sequence[Cases], site: Site, meaning: Node | None
) -> tuple[Array, list[Array], Linear]:
    """Columns for all combinations of cases: their counts, the cases of each, and the columns."""
    sizes = [part.counts for part in parts]
    scopes.require_cells(sizes, encoder.domains, meaning)
    counts, ranks = ragged.product(sizes)
    chosen = [ragged.starts(size).repeat(counts) + rank for size, rank in zip(sizes, ranks)]

    def describe(k: int) -> str:
        return " and ".join(
            encoder.wording.joined("and", part.indicators, [case[k]])
            for part, case in zip(parts, chosen)
        )

    columns = encoder.builder.add_columns(site.take(ragged.owners(counts)), describe)
    for part, case in zip(parts, chosen):
        marginal = columns.sum_into(case, len(part.values))
        encoder.builder.zero(marginal - part.indicators, site.take(part.owners))
    return counts, chosen, columns


class Joints:
    """The joint columns made for tuples of variables, which are kept in ascending order."""

    def __init__(self) -> None:
        self.variables: dict[int, Array] = {}
        self.first_column: dict[int, Array] = {}

    def find(self, variables: Array) -> Array:
        """The first column of each tuple, or -1."""
        width = variables.shape[1]
        if width not in self.variables:
            return np.full(len(variables), -1)
        known = self.variables[width]
        firsts, groups = ragged.group(*np.concatenate([known, variables]).T)
        columns = np.full(len(firsts), -1)
        columns[groups[: len(known)]] = self.first_column[width]
        return columns[groups[len(known) :]]

    def make(self, encoder: Encoder, variables: Array, site: Site, node: Node) -> None:
        new = (self.find(variables) < 0).nonzero()[0]
        new = new[ragged.group(*variables[new].T)[0]]
        if not len(new):
            return
        parts = [read_cases(encoder, Read(ids, np.dtype(np.int64))) for ids in variables[new].T]
        counts, _, columns = joint(encoder, parts, site.take(new), node)
        width, first = variables.shape[1], columns.columns[ragged.starts(counts)]
        self.variables[width] = np.concatenate(
            [self.variables.get(width, variables[:0]), variables[new]]
        )
        self.first_column[width] = np.concatenate([self.first_column.get(width, first[:0]), first])


def read_cases(encoder: Encoder, read: Read) -> Cases:
    values = encoder.domains.options(read.ids).astype(read.dtype)
    return Cases(values, encoder.domains.size[read.ids], encoder.columns.all_indicators(read.ids))


def unary_cases(encoder: Encoder, node: Node, read: Read) -> Cases:
    values, counts, _ = scopes.tabulate(node, [read], encoder.domains)
    return Cases(values, counts, encoder.columns.all_indicators(read.ids))


def joint_cases(encoder: Encoder, node: Node, reads: Sequence[Read], site: Site) -> Cases:
    """The node's table on the joint columns of its reads, which are made if need be."""
    ids = np.stack([read.ids for read in reads], axis=1)
    order = ids.argsort(axis=1, kind="stable")
    variables = np.take_along_axis(ids, order, axis=1)
    encoder.joints.make(encoder, variables, site, node)
    sizes = encoder.domains.size[variables]
    later = np.cumprod(sizes[:, ::-1], axis=1)[:, ::-1] // sizes
    strides = np.take_along_axis(later, order.argsort(axis=1), axis=1)
    values, counts, options = scopes.tabulate(node, reads, encoder.domains)
    columns = encoder.joints.find(variables).repeat(counts)
    for option, stride in zip(options, strides.T):
        columns += option * stride.repeat(counts)
    return Cases(values, counts, Linear.of_bits(columns))


def compared_pair(encoder: Encoder, node: Node, weight: Array) -> list[Read] | None:
    """The two variables that a weighted formula compares, if it is best written as their table.

    One helper is as tight as the table for logic over two literals, and for a cost on being equal.
    """
    reads = scopes.plain_reads(node, 2) or []
    if len(reads) < 2 or not any(map(_compares_variables, node.walk())):
        return None
    while isinstance(node, Apply) and node.name == "not":
        node, weight = node.arguments[0], -weight
    is_equality = isinstance(node, Apply) and node.name in ("==", "same")
    has_numbers = any(encoder.columns.is_number[read.ids].any() for read in reads)
    if is_equality and list(node.children) == reads and not has_numbers and weight.max() <= 0:
        return None
    cells = np.prod([encoder.domains.size[read.ids] for read in reads], axis=0, dtype=float).max()
    return (
        reads if cells <= (_MOST_NUMBER_PAIR_CELLS if has_numbers else _MOST_PAIR_CELLS) else None
    )


def _compares_variables(node: Node) -> bool:
    reads = scopes.plain_reads(node, 2) or []
    takes_values = any(operand.kind != Kind.BOOL for operand in node.children)
    return takes_values and len(reads) == 2 and all(read.kind != Kind.BOOL for read in reads)


def table_read(encoder: Encoder, node: Node) -> Read | None:
    """The one variable over whose indicators the node is best written."""
    read = scopes.sole_read(node)
    if read is None or not encoder.columns.is_number[read.ids].any():
        return read
    is_label_test = isinstance(node, Apply) and node.name in ("==", "same") and _tested_value(node)
    return read if is_label_test and encoder.domains.size[read.ids].max() <= FEW_OPTIONS else None


def unary_number(encoder: Encoder, node: Node, read: Read) -> Linear:
    """A function of one variable."""
    if node is read:
        return encoder.columns.values(read.ids)
    if isinstance(node, Apply) and node.name == "not":
        return 1 - unary_number(
            encoder, node.arguments[0], scopes.sole_read(node.arguments[0]) or read
        )
    # A weighted test of one label has one term, where its table would have one for each label.
    if (gated := _weighted_test(node)) and scopes.sole_read(gated[0]):
        return unary_number(encoder, gated[0], read) * gated[1].constant.astype(float)
    is_equality = isinstance(node, Apply) and node.name in ("==", "same")
    tested = _tested_value(node) if isinstance(node, Apply) and is_equality else None
    compares_exactly = read.dtype != CODE or not encoder.domains.symbols.has_reals
    if tested and tested.constant.dtype == read.dtype and compares_exactly:
        options = encoder.domains.option_of(read.ids, tested.constant.astype(np.int64))
        return encoder.columns.indicators(read.ids, options)
    return unary_cases(encoder, node, read).number()


def _weighted_test(node: Node) -> tuple[Node, Const] | None:
    match node:
        case Apply(name="if", arguments=[test, Const() as weight, Const() as other]):
            is_plain = other.kind != Kind.SYMBOL and not other.constant.any()
        case Apply(name="*", arguments=[test, Const() as weight] | [Const() as weight, test]):
            is_plain = True
        case _:
            return None
    is_test = isinstance(test, Apply) and test.name in ("==", "same")
    is_finite = weight.kind != Kind.SYMBOL and np.isfinite(weight.constant).all()
    return (test, weight) if is_plain and is_test and is_finite else None


def _tested_value(node: Apply) -> Const | None:
    match node.arguments:
        case [Read(), Const() as value] | [Const() as value, Read()]:
            return value
    return None


def covered_rows(encoder: Encoder, node: Node) -> Array | None:
    """The rows whose variables already have joint columns, if any do."""
    reads = scopes.plain_reads(node, WIDEST_JOINT) if encoder.joints.variables else None
    if not reads or len(reads) not in encoder.joints.variables:
        return None
    variables = np.sort(np.stack([read.ids for read in reads], axis=1), axis=1)
    covered = encoder.joints.find(variables) >= 0
    return covered if covered.any() else None


def covered_number(encoder: Encoder, node: Node, site: Site) -> Linear:
    return joint_cases(encoder, node, scopes.plain_reads(node, WIDEST_JOINT) or [], site).number()
