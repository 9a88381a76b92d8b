"""Blocks as factors: tables over a few variables. Rows that compute the same function share one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Read, Reduce
from ccm.ground.evaluate.operations import OPERATIONS, Operation

WIDEST_FACTOR = 6
MOST_CELLS = 8_000_000
_LONGEST_REDUCTION = 4
_MOST_WIDE_CELLS = 1_000_000
"""Of one table over that many variables. A larger one is far quicker as a formula."""
_MOST_PIECES = 32
_WIDEN = Operation("widen", lambda _, values: values)


@dataclass(frozen=True, eq=False)
class Factors:
    """Factor k is the row-major table over `scope[k]` that begins at `tables[offset[k]]`."""

    scope: Array
    offset: Array
    tables: Array
    rows: Array
    """The row of its node that each factor stands for."""

    def __len__(self) -> int:
        return len(self.offset)

    def cells(self, sizes: Array) -> Array:
        return sizes[self.scope].prod(axis=1)

    def cell(self, sizes: Array, choice: Array) -> Array:
        """The cell of each factor's table that the choice selects."""
        cell = np.zeros(len(self), np.intp)
        for ids in self.scope.T:
            cell = cell * sizes[ids] + choice[ids]
        return cell


def node_factors(node: Node, domains: Domains, weight: Array | None = None) -> Iterator[Factors]:
    """Tables of the node's values in its narrow rows. Rows of different weight share none."""
    for rows, plain in _plain_pieces(node):
        reads = scopes.plain_reads(plain, WIDEST_FACTOR)
        if reads is None:
            continue
        weights = [] if weight is None else [ragged.pick(weight, rows)]
        firsts, groups = scopes.distinct_rows(plain, domains, *weights)
        scope = (
            np.stack([read.ids for read in reads], 1) if reads else np.empty((len(rows), 0), int)
        )
        counts = domains.size[scope[firsts]].prod(axis=1, dtype=float)
        if counts.sum() > min(MOST_CELLS, domains.limits.max_cells):
            continue
        if len(reads) >= _LONGEST_REDUCTION and counts.max() > _MOST_WIDE_CELLS:
            continue
        if reads:
            tables, counts, _ = scopes.tabulate(plain, reads, domains, firsts)
        else:
            tables = plain.values(domains.any_assignment)[firsts]
            counts = np.ones(len(firsts), np.intp)
        yield Factors(scope, ragged.starts(counts)[groups], tables, rows)


def block_factors(block: Block, domains: Domains) -> list[Factors]:
    """What each narrow row adds to the objective; a violated hard rule adds -inf."""
    if "factors" not in block.memo:
        block.memo["factors"] = list(_block_factors(block, domains))
    return block.memo["factors"]


def _block_factors(block: Block, domains: Domains) -> Iterator[Factors]:
    if block.table is not None:
        scope = np.stack([part.ids for part in block.node.walk() if isinstance(part, Read)], axis=1)
        yield Factors(scope, block.table.offset, block.table.entries, np.arange(block.size))
        return
    for factors in node_factors(block.node, domains, block.weight):
        if block.weight is None:
            tables = np.where(factors.tables, 0.0, -math.inf)
        else:
            starts, firsts = np.unique(factors.offset, return_index=True)
            counts = np.diff(starts, append=len(factors.tables))
            tables = block.weighted(factors.tables, factors.rows[firsts].repeat(counts))
        yield Factors(factors.scope, factors.offset, tables.astype(float, copy=False), factors.rows)


def summed(factors: Factors, sizes: Array) -> Factors:
    """One factor for each scope. Scopes with the same tables share their sum."""
    if len(factors) < 2 or not factors.scope.shape[1] or (factors.cells(sizes) == 1).all():
        return factors
    # Rows that read only constants may belong to different instances.
    apart = np.where(factors.cells(sizes) == 1, np.arange(len(factors)), -1)
    firsts, scope_of = ragged.group(*factors.scope.T, apart)
    if len(firsts) == len(factors):
        return factors
    signature = np.zeros(len(firsts), np.uint64)
    np.add.at(signature, scope_of, _scrambled(factors.offset))
    samples, kind_of = ragged.group(signature)
    cells = factors.cells(sizes)[firsts[samples]]
    offsets = ragged.starts(cells)
    members = (samples[kind_of[scope_of]] == scope_of).nonzero()[0]
    kinds = kind_of[scope_of[members]]
    entries = factors.tables[ragged.spans(factors.offset[members], cells[kinds])]
    tables = ragged.total(ragged.spans(offsets[kinds], cells[kinds]), entries, int(cells.sum()))
    return Factors(factors.scope[firsts], offsets[kind_of], tables, factors.rows[firsts])


def _scrambled(numbers: Array) -> Array:
    """SplitMix64, so that sums of different multisets differ."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _plain_pieces(node: Node) -> list[tuple[Array, Node]]:
    """Sets of rows in which the node is made of operations alone."""
    if not node.size:
        return []
    if all(isinstance(part, Apply | Const | Read) for part in node.walk()):
        return [(np.arange(node.size), node)]
    match node:
        case Merge():
            return [
                (
                    rows[inner],
                    plain if plain.kind == node.kind else Apply(_WIDEN, [plain], node.kind),
                )
                for part, rows in zip(node.parts, node.rows)
                for inner, plain in _plain_pieces(part)
            ]
        case Apply():
            return [
                (rows, Apply(node.operation, arguments, node.kind))
                for rows, arguments in _plain_arguments(node.arguments)
            ]
        case Reduce():
            lengths = np.unique(node.counts[node.counts <= _LONGEST_REDUCTION]).tolist()
            groups = [(node.counts == length).nonzero()[0] for length in lengths]
            return [
                (rows[inner], plain) for rows in groups for inner, plain in _short(node.take(rows))
            ]
    return []


def _plain_arguments(arguments: Sequence[Node]) -> list[tuple[Array, list[Node]]]:
    pieces: list[tuple[Array, list[Node]]] = [(np.arange(arguments[0].size), [])]
    for argument in arguments:
        pieces = [
            (rows[inner], [*(earlier.take(inner) for earlier in done), plain])
            for rows, done in pieces[:_MOST_PIECES]
            for inner, plain in _plain_pieces(argument.take(rows))
        ]
    return pieces


def _short(node: Reduce) -> list[tuple[Array, Node]]:
    """A reduction whose rows all have the same few elements."""
    length = int(node.counts[0])
    if not length:
        return [(np.arange(node.size), Const(node.compute(np.empty(0, bool)), node.size))]
    elements = [node.body.take(np.arange(k, node.body.size, length)) for k in range(length)]
    if node.name in ("and", "or", "+"):
        return _plain_pieces(Apply(OPERATIONS[node.name], elements, node.kind))

    def compute(_: object, *columns: Array) -> Array:
        rows = np.stack(np.broadcast_arrays(*map(np.atleast_1d, columns)), axis=1)
        counts = np.full(len(rows), length)
        values = Reduce(node.name, node.body, counts).compute(rows.ravel())
        return values if any(column.ndim for column in columns) else values[0]

    return _plain_pieces(Apply(Operation(node.name, compute), elements, Kind(node.kind)))
