"""Ground rules as linear inequalities over small tables, so that they have an expectation.

A comparison of sums is already such an inequality, and a clause says that its literals add up to at
least 1. Any other rule is left as it is.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Reduce, call
from ccm.ground.factors import Factors, node_factors
from ccm.ground.problem import Problem

Term = tuple[Node, Array, Array]
"""A node, the inequality that each of its rows belongs to, and each row's coefficient."""


@dataclass(frozen=True, eq=False)
class Inequalities:
    """`matrix @ x + constant <= 0`, where x indicates the cell that each scope's values select.

    Each of `scopes` is scopes × variables; their row-major tables follow one another in x.
    """

    matrix: sparse.csr_array
    constant: Array
    instance: Array
    penalty: Array
    """The cost of each unit of excess, which is inf for a hard rule."""
    scopes: list[Array]


def linearised(rules: Problem) -> tuple[Inequalities, Problem]:
    """The rules that have a linear form, and the problem of the others."""
    builder, rest = _Builder(rules.domains), []
    for block in rules.blocks():
        if block.node.kind != Kind.BOOL:  # A penalty per unit
            rest.append(block)
            continue
        if block.weight is not None and (block.weight > 0).any():
            is_reward = ragged.full(block.weight > 0, block.size)
            rest.append(block.where(is_reward))
            block = block.where(~is_reward)
        rows = np.arange(block.size)
        for piece in _pieces(block.node, rows, block.is_hard, block.is_hard):
            rest.append(builder.add(block, *piece))
    materialised = [block for block in rest if block.size]
    return builder.finish(), replace(rules, materialised=materialised, lazy=[], folded=None)


def _pieces(node: Node, rows: Array, truth: bool, split: bool) -> list[tuple[Node, Array, bool]]:
    """Pieces (node, rows, truth value) that all hold where this node has the value `truth`.

    With `split`, a conjunction gives a piece for each operand. That would not do for a soft rule,
    which is to cost its penalty once however many of its operands fail.
    """
    if not node.size:
        return []
    if isinstance(node, Merge):
        pairs = [(part, rows[own]) for part, own in zip(node.parts, node.rows)]
    elif isinstance(node, Apply) and node.name == "not":
        pairs, truth = [(node.arguments[0], rows)], not truth
    elif split and _is_connective(node, "and" if truth else "or"):
        pairs = _operands(node, rows)
    else:
        return [(node, rows, truth)]
    return [piece for part, own in pairs for piece in _pieces(part, own, truth, split)]


def _is_connective(node: Node, name: str) -> bool:
    return isinstance(node, Apply | Reduce) and node.name == name


def _operands(node: Node, rows: Array) -> list[tuple[Node, Array]]:
    if isinstance(node, Reduce):
        return [(node.body, rows[node.owners])]
    return [(argument, rows) for argument in node.children]


def _forms(node: Node, truth: bool, domains: Domains) -> list[list[Term]]:
    """Sums that are all at most 0 where the node has that truth value; none if it is not linear."""
    rows, one = np.arange(node.size), np.ones(node.size)
    if not isinstance(node, Apply | Reduce) or scopes.sole_read(node):
        return []
    if _is_connective(node, "or" if truth else "and"):
        return [[(Const(1, node.size), rows, one), *_literals(node, rows, truth)]]
    if node.name not in ("<=", "==") or any(side.kind > Kind.NUMBER for side in node.children):
        return []
    left, right = node.children
    over = [*_summands(left, rows, one), *_summands(right, rows, -one)]
    under = [(part, own, -coefficient) for part, own, coefficient in over]
    if node.name == "==":
        return [over, under] if truth and any(_is_connective(s, "+") for s in (left, right)) else []
    if truth:
        return [over]
    is_whole = all(side.values(domains.any_assignment).dtype.kind != "f" for side in (left, right))
    return [[*under, (Const(int(is_whole), node.size), rows, one)]]


def _literals(node: Node, rows: Array, truth: bool) -> Iterator[Term]:
    """Minus the number of a clause's literals that hold."""
    for literal, own, is_plain in _pieces(node, rows, not truth, split=True):
        one = np.ones(len(own))
        if is_plain:
            yield Const(-1, len(own)), own, one
        yield literal, own, one if is_plain else -one


def _summands(node: Node, rows: Array, coefficient: Array) -> Iterator[Term]:
    match node:
        case Merge():
            for part, own in zip(node.parts, node.rows):
                yield from _summands(part, rows[own], coefficient[own])
        case Apply(name="+") | Reduce(name="+"):
            for part, own in _operands(node, np.arange(node.size)):
                yield from _summands(part, rows[own], coefficient[own])
        case Apply(name="neg"):
            yield from _summands(node.arguments[0], rows, -coefficient)
        case Apply(name="*", arguments=[Const() as by, other] | [other, Const() as by]):
            yield from _summands(other, rows, coefficient * by.constant)
        case Apply(name="/", arguments=[other, Const() as by]):
            yield from _summands(other, rows, coefficient / by.constant)
        case _:
            yield node, rows, coefficient


class _Builder:
    """Gathers inequalities, with one table for each scope however many of them read it."""

    def __init__(self, domains: Domains) -> None:
        self.domains, self.size = domains, 0
        self.instance, self.penalty = [np.empty(0, np.intp)], [np.empty(0)]
        self.factors: defaultdict[int, list[tuple[Factors, Array]]] = defaultdict(list)
        """Factors and their coefficients, by width of scope. Their `rows` number inequalities."""

    def add(self, block: Block, node: Node, rows: Array, truth: bool) -> Block:
        """Take in a piece of a block, and give back the rows that are not linear."""
        weight = None if block.weight is None else ragged.pick(block.weight, rows)
        penalty = ragged.full(np.array(math.inf) if weight is None else -weight, len(rows))
        is_linear = np.zeros(len(rows), bool)
        for terms in _forms(node, truth, self.domains):
            is_linear = self._add_form(terms, block.instance[rows], penalty)
        node = node if truth == block.is_hard else call("not", node)
        return Block(block.origin, node, block.instance[rows], weight).where(~is_linear)

    def _add_form(self, terms: list[Term], instance: Array, penalty: Array) -> Array:
        is_linear, tabulated = np.ones(len(instance), bool), []
        for node, rows, coefficient in terms:
            is_narrow = np.zeros(node.size, bool)
            for factors in node_factors(node, self.domains):
                is_finite = np.logical_and.reduceat(np.isfinite(factors.tables), _starts(factors))
                is_narrow[factors.rows] = is_finite[_starts(factors).searchsorted(factors.offset)]
                tabulated.append((factors, rows[factors.rows], coefficient[factors.rows]))
            is_linear[rows[~(is_narrow & np.isfinite(coefficient))]] = False
        numbers = self.size + is_linear.cumsum() - 1
        for factors, rows, coefficient in tabulated:
            if (kept := is_linear[rows]).any():
                scope, offset = factors.scope[kept], factors.offset[kept]
                own = Factors(scope, offset, factors.tables, numbers[rows[kept]])
                self.factors[scope.shape[1]].append((own, coefficient[kept]))
        self.size += int(is_linear.sum())
        self.instance.append(instance[is_linear])
        self.penalty.append(penalty[is_linear])
        return is_linear

    def finish(self) -> Inequalities:
        constant = np.zeros(self.size)
        for factors, coefficient in self.factors.pop(0, ()):
            values = coefficient * factors.tables[factors.offset]
            constant += ragged.total(factors.rows, values, self.size)
        parts = [self._matrix(each) for each in self.factors.values()]
        matrices = [sparse.csr_array((self.size, 0)), *(matrix for matrix, _ in parts)]
        instance, penalty = np.concatenate(self.instance), np.concatenate(self.penalty)
        matrix = sparse.hstack(matrices, format="csr")
        return Inequalities(matrix, constant, instance, penalty, [scope for _, scope in parts])

    def _matrix(self, parts: list[tuple[Factors, Array]]) -> tuple[sparse.csr_array, Array]:
        """Inequalities × the cells of the distinct scopes of one width; and those scopes."""
        every = np.concatenate([factors.scope for factors, _ in parts])
        firsts, groups = ragged.group(*every.T)
        cells = self.domains.size[every[firsts]].prod(axis=1)
        ends = np.cumsum([len(factors) for factors, _ in parts])[:-1]
        entries = []
        for (factors, coefficient), own in zip(parts, np.split(groups, ends)):
            filled = np.flatnonzero(factors.tables)
            low, high = filled.searchsorted([factors.offset, factors.offset + cells[own]])
            places, owner = filled[ragged.spans(low, high - low)], ragged.owners(high - low)
            columns = places + (ragged.starts(cells)[own] - factors.offset)[owner]
            values = coefficient[owner] * factors.tables[places]
            entries.append((values, factors.rows[owner], columns))
        values, rows, columns = map(np.concatenate, zip(*entries))
        return sparse.csr_array((values, (rows, columns)), (self.size, cells.sum())), every[firsts]


def _starts(factors: Factors) -> Array:
    return np.unique(factors.offset)
