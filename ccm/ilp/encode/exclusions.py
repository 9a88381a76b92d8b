"""Pairwise exclusions as cliques.

A literal is one option of one variable. Where hard rules say of each pair of some literals that
not both hold, one row says it all, and its relaxation does not admit a half for each:

    a + b ≤ 1,  a + c ≤ 1,  b + c ≤ 1        become        a + b + c ≤ 1

The pairs are read off the rules' tables, so their spelling does not matter. `!=` between all pairs
gives the rows of `alldifferent`, and overlapping spans give a row for each maximal clique.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Read, Reduce, call
from ccm.ground.factors import block_factors
from ccm.ground.problem import Problem
from ccm.ilp.encode.tabulation import FEW_OPTIONS

_MOST_PAIRS = 10_000_000
_MOST_SEARCHED_PAIRS = 1_000_000


@dataclass(frozen=True, eq=False)
class _Exclusions:
    """Row `rows[k]` of the block forbids the two literals `pairs[k]`, and nothing but its pairs."""

    block: Block
    rows: Array
    pairs: Array


def with_cliques(problem: Problem) -> Problem:
    """The same problem, with counts in place of the exclusions that form cliques."""
    first_literal = ragged.starts(problem.domains.size)
    found = {
        block: [_exclusions(problem, part, first_literal) for part in _conjuncts(block)]
        for block in problem.materialised
        if block.is_hard and block.size
    }
    parts = [part for own in found.values() for part in own]
    if not 3 <= sum(len(part.rows) for part in parts) <= _MOST_PAIRS:
        return problem
    literals, pairs = np.unique(np.concatenate([p.pairs for p in parts]), return_inverse=True)
    variables = first_literal.searchsorted(literals, side="right") - 1
    options, size = literals - first_literal[variables], len(literals)
    # Implications alone join a true literal to a false one, and so close no triangle.
    if (options[pairs].sum(axis=1) % 2).all():
        return problem
    keys, firsts, edge_of = np.unique(pairs @ [size, 1], return_index=True, return_inverse=True)
    members, counts, is_covered = _cover(pairs[firsts], size)
    if not len(counts):
        return problem

    blocks = [block for block in problem.materialised if block not in found]
    sizes = [len(part.rows) for part in parts]
    edges, loose = iter(np.split(edge_of, np.cumsum(sizes))), np.zeros(len(keys), bool)
    for block, own in found.items():
        rest = []
        for part, edge in zip(own, edges):
            is_replaced = np.zeros(part.block.size, bool)
            is_replaced[part.rows[is_covered[edge]]] = True
            loose[edge[is_replaced[part.rows] & ~is_covered[edge]]] = True
            rest.append(part.block.where(~is_replaced))
        is_unchanged = all(kept is part.block for kept, part in zip(rest, own))
        blocks += [block] if is_unchanged else [kept for kept in rest if kept.size]
    members = np.concatenate([members, pairs[firsts[loose]].ravel()])
    counts = np.concatenate([counts, np.full(loose.sum(), 2)])

    # A clique stands under the statement of the pair that it grew from.
    seeds = np.sort(members[ragged.starts(counts)[:, None] + [0, 1]], axis=1) @ [size, 1]
    sources = ragged.owners(np.array(sizes))[firsts[keys.searchsorted(seeds)]]
    cliques = _at_most_one(problem.domains, variables[members], options[members], counts)
    instance = problem.domains.instance[variables[members[ragged.starts(counts)]]]
    for source in np.unique(sources).tolist():
        origin = replace(parts[source].block.origin, kind="cliques")
        blocks.append(Block(origin, cliques, instance).where(sources == source))
    return replace(problem.plus(), materialised=blocks)


def _at_most_one(domains: Domains, ids: Array, options: Array, counts: Array) -> Node:
    values = domains.pool.members[domains.first[ids] + options]
    holds = call("same", Read(ids, values.dtype), Const(values, len(ids)))
    return call("<=", Reduce("+", holds, counts), Const(1, len(counts)))


def _conjuncts(block: Block) -> Iterator[Block]:
    """Blocks that together say what this one says, each as narrow as it can be."""

    def walk(node: Node, rows: Array, wanted: bool, unless: Node | None) -> Iterator[Block]:
        def inside(part: Node, places: Array) -> Iterator[Block]:
            return walk(part, rows[places], wanted, unless and unless.take(places))

        both, either = ("and", "or") if wanted else ("or", "and")
        name = getattr(node, "name", None)
        if name == "not":
            yield from walk(node.children[0], rows, not wanted, unless)
        elif isinstance(node, Merge):
            for part, places in zip(node.parts, node.rows):
                yield from inside(part, places)
        elif isinstance(node, Reduce) and name == both:
            yield from inside(node.body, node.owners)
        elif name == both and not scopes.sole_read(node):
            for argument in node.children:
                yield from walk(argument, rows, wanted, unless)
        elif name == either and unless is None and (guarded := _guarded(node)):
            guard, body = guarded
            yield from walk(body, rows, wanted, guard if wanted else call("not", guard))
        elif node.size:
            formula = node if wanted else call("not", node)
            formula = call("or", unless, formula) if unless else formula
            in_frame = rows if block.rows is None else block.rows[rows]
            yield Block(block.origin, formula, block.instance[rows], None, block.frame, in_frame)

    if scopes.plain_reads(block.node, 2) is not None:
        return iter([block])
    return walk(block.node, np.arange(block.size), True, None)


def _guarded(node: Node) -> tuple[Node, Node] | None:
    """Of two operands, one that reads a single variable, and then the other."""
    if isinstance(node, Apply) and len(node.arguments) == 2:
        for guard, body in (node.arguments, node.arguments[::-1]):
            if scopes.sole_read(guard):
                return guard, body
    return None


def _exclusions(problem: Problem, block: Block, first_literal: Array) -> _Exclusions:
    """A row in which one option rules out several is a clique already, and is left as it is."""
    size, nothing = problem.domains.size, np.empty(0, np.intp)
    none = _Exclusions(block, nothing, nothing.reshape(0, 2))
    reads = scopes.plain_reads(block.node, 2) or []
    if len(reads) < 2 or any(_is_wide_number(problem, read) for read in reads):
        return none
    for factors in block_factors(block, problem.domains):
        starts, samples, table_of = np.unique(
            factors.offset, return_index=True, return_inverse=True
        )
        cells = (factors.tables == -math.inf).nonzero()[0]
        tables = starts.searchsorted(cells, side="right") - 1
        options = np.divmod(cells - starts[tables], size[factors.scope[samples[tables], 1]])
        counts = np.bincount(tables, minlength=len(starts))
        lengths = counts.copy()
        for side in options:
            distinct = np.bincount(tables[ragged.group(tables, side)[0]], minlength=len(starts))
            lengths[distinct < counts] = 0
        left, right = factors.scope.T
        lengths = lengths[table_of] * ((left != right) & (size[left] > 1) & (size[right] > 1))
        if lengths.sum() > _MOST_PAIRS:
            break
        rows, own = ragged.owners(lengths), ragged.spans(ragged.starts(counts)[table_of], lengths)
        pairs = first_literal[factors.scope[rows]] + np.stack(options, axis=1)[own]
        return _Exclusions(block, factors.rows[rows], np.sort(pairs, axis=1))
    return none


def _is_wide_number(problem: Problem, read: Read) -> bool:
    """Such a variable is one column, and indicators would cost more than cliques gain."""
    is_wide = problem.domains.size[read.ids] > FEW_OPTIONS
    return read.kind == Kind.NUMBER and bool(
        (is_wide & (problem.unary.counts[read.ids] == 0)).any()
    )


def _cover(edges: Array, size: int) -> tuple[Array, Array, Array]:
    """Maximal cliques of three or more: their members, their sizes, and the edges that they cover.

    `edges` is (edges, 2), sorted, with the lower end first.
    """
    # A vertex is named after its least neighbour. A name that no edge leaves, and that has all the
    # edges which it can have, is a clique that stands alone.
    names = np.arange(size)
    np.minimum.at(names, edges[:, 1], edges[:, 0])
    low, high = names[edges].T
    sizes = np.bincount(names, minlength=size)
    is_alone = (sizes > 2) & (np.bincount(low, minlength=size) == sizes * (sizes - 1) // 2)
    is_alone[low[low != high]] = is_alone[high[low != high]] = False
    alone, is_covered = is_alone[names].nonzero()[0], is_alone[low]
    members, counts = alone[names[alone].argsort(kind="stable")], sizes[is_alone]

    degrees = np.bincount(edges.ravel())
    searched = (~is_covered & (degrees[edges].min(axis=1) > 1)).nonzero()[0]
    if not 3 <= len(searched) <= _MOST_SEARCHED_PAIRS:
        return members, counts, is_covered
    cliques, left = _greedy_cover(edges[searched].tolist())
    keys = np.array([a * size + b for a, b in left], np.int64)
    is_covered[searched] = ~np.isin(edges[searched] @ [size, 1], keys)
    members = np.concatenate([members, np.array([v for each in cliques for v in each], np.intp)])
    return members, np.concatenate([counts, np.array(list(map(len, cliques)), np.intp)]), is_covered


def _greedy_cover(edges: list[list[int]]) -> tuple[list[list[int]], list[tuple[int, int]]]:
    """Grows a maximal clique from each edge that none has yet. Also gives the edges left over.

    It stops once the cliques have more terms than the pairs had, to keep the program's size linear.
    """
    neighbours: dict[int, set[int]] = defaultdict(set)
    for a, b in edges:
        neighbours[a].add(b)
        neighbours[b].add(a)
    uncovered = {vertex: set(others) for vertex, others in neighbours.items()}
    cliques, left, room = [], [], 2 * len(edges)
    for vertex in sorted(neighbours, key=lambda each: len(neighbours[each])):
        own = uncovered[vertex]
        while own:
            clique = [vertex, own.pop()]
            candidates = neighbours[vertex] & neighbours[clique[1]] if room > 0 else set()
            while candidates:
                clique.append(min(candidates & own or candidates))
                candidates &= neighbours[clique[-1]]
            for member in clique:
                uncovered[member].difference_update(clique)
            if len(clique) > 2:
                cliques.append(clique)
                room -= len(clique)
            else:
                left.append((min(clique), max(clique)))
    return cliques, left
