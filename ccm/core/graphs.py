"""A ground problem as the core's factor graphs, for training, queries and the methods by name.

Narrow rows go over as tables. A wide row goes over as a formula whose leaves are tables, and the
core finds the counts and clauses among those. What it cannot take is left out, and recorded.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccm import clock
from ccm.constraints import GlobalConstraint
from ccm.core import native
from ccm.core.engine import Options
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE, Kind
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Merge, Node, Pick, Reduce
from ccm.ground.evaluate.operations import ARITHMETIC, LOGIC
from ccm.ground.factors import WIDEST_FACTOR, Factors, block_factors, node_factors, summed
from ccm.ground.problem import Problem

_MOST_ROWS = 2_000_000
_NO_ROWS = np.empty(0, np.intp)
_NO_OPTIONS = Options()
_KINDS = {"b": 0, "i": 1, "f": 2}
_SYMBOL = 3

_variables: weakref.WeakKeyDictionary[Domains, native.Variables] = weakref.WeakKeyDictionary()


class Decoded(NamedTuple):
    choice: Array
    """(variables,)"""
    objective: Array
    """(instances,): of the choice, in the graph; -inf if it is not allowed there."""
    bound: Array
    """(instances,): inf where nothing is known, and -inf where nothing is allowed."""
    method: Array
    """(instances,)"""
    seconds: Array
    """(instances,): how much of the time limit each used."""


class Effort(NamedTuple):
    """How hard local search tries."""

    work: float
    """In about what the LP would cost."""
    anneals: bool = True
    """Or else it only climbs."""


class FactorGraphs:
    """One for each instance of a problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, domains = problem, problem.domains
        if domains not in _variables:
            _variables[domains] = native.Variables(
                domains.size, domains.instance, problem.instances
            )
        self._variables = _variables[domains]
        self.is_whole = np.full(problem.instances, not problem.lazy)
        """The instances of which nothing is left out."""
        self.taken: dict[int, Array] = {}
        """The rows that are in the graphs, for each block of `problem.coupling()` by its number."""
        self.origins: list[Origin] = []
        self._blocks: list[native.Block] = []
        for number, block in enumerate(problem.materialised_coupling()):
            handed, rows = self._block(block)
            self.taken[number] = rows
            if len(rows) < block.size:
                self.is_whole[np.delete(block.instance, rows)] = False
            self._add(block.origin, handed)
        for constraint in problem.global_constraints:
            self._add(constraint.origin, self._global(constraint))

    def _add(self, origin: Origin, block: native.Block) -> None:
        self.origins.append(origin)
        self._blocks.append(block)

    def _block(self, block: Block) -> tuple[native.Block, Array]:
        """Rules stay the same through all of training, so the block remembers what it became."""
        variables, handed, rows = block.memo.get("core", (None, None, None))
        if variables is not self._variables:
            handed = native.Block(self._variables)
            rows = _hand_over(block, handed, self.problem.domains)
            block.memo["core"] = self._variables, handed, rows
        return handed, rows

    def _global(self, constraint: GlobalConstraint) -> native.Block:
        handed, lengths = native.Block(self._variables), constraint.lengths
        instances = (getattr(constraint, "covered", lengths) > 0).nonzero()[0]
        places = "ends" if constraint.signature.takes_pairs else "places"
        handed.add_globals(
            constraint.name,
            instances,
            lengths[instances],
            constraint.ids,
            constraint.meanings(),
            getattr(constraint, places, _NO_ROWS).ravel() if len(constraint.ids) else _NO_ROWS,
            getattr(constraint, "automaton", None),
        )
        return handed

    def chunk(self, unary: Array | None = None, more: Sequence[Factors] = ()) -> native.Chunk:
        """The graphs, with other unary scores for all options if given, and with more tables."""
        domains, extra = self.problem.domains, native.Block(self._variables)
        for each in more:
            instance = np.where(domains.is_outside, 0, domains.instance)[each.scope].max(axis=1)
            extra.add_tables(each.scope, each.offset, each.tables, instance, False)
        if unary is None:
            unary = self.problem.unary.of(np.arange(len(domains)), domains)
        return native.Chunk(self._variables, unary, [*self._blocks, extra])


def decode(
    chunk: native.Chunk,
    wanted: Array,
    seconds: float = math.inf,
    start: Array = _NO_ROWS,
    options: Options = _NO_OPTIONS,
) -> Decoded:
    """The best choice in the masked instances. `start` has an option for each variable, or -1."""
    return _decoded(*chunk.solve(wanted.nonzero()[0], seconds, start, options))


def decode_directly(chunk: native.Chunk, wanted: Array, seconds: float = math.inf) -> Decoded:
    """Likewise, but only by decoders that leave no rule out."""
    return _decoded(*chunk.solve_directly(wanted.nonzero()[0], seconds))


def search(
    chunk: native.Chunk,
    wanted: Array,
    seconds: float,
    effort: Effort,
    start: Array,
    bounds: Array,
    options: Options,
) -> Decoded:
    """Likewise, but only by local search, which stops near the `bounds`."""
    return _decoded(*chunk.search(wanted.nonzero()[0], seconds, start, options, *effort, bounds))


def _decoded(
    choice: Array, objective: Array, bound: Array, methods: list[str], seconds: Array
) -> Decoded:
    return Decoded(choice.astype(np.intp), objective, bound, np.array(methods, object), seconds)


def _hand_over(block: Block, handed: native.Block, domains: Domains) -> Array:
    """Gives the rows that the core took."""
    is_rule = block.is_hard or block.is_soft_rule
    is_taken = np.zeros(block.size, bool)
    if block.node.widest > _MOST_ROWS and block.table is None:
        return _NO_ROWS
    for factors in block_factors(block, domains):
        clock.check()
        if factors.scope.shape[1] <= WIDEST_FACTOR:
            is_taken[factors.rows] = True
            each = factors if block.table else summed(factors, domains.size)
            handed.add_tables(
                each.scope, each.offset, each.tables, block.instance[each.rows], is_rule
            )
    if len(rows := (~is_taken).nonzero()[0]):
        is_rule = is_rule and block.node.kind == Kind.BOOL
        terms = _Terms(handed, domains).of(block.node.take(rows))
        weights = np.array(math.inf) if block.weight is None else ragged.pick(block.weight, rows)
        if (
            is_rule and not block.is_hard
        ):  # Its node says that it is violated, and its weight is negative.
            terms, weights = _formulas(handed, "not", [terms]), -weights
        weights = ragged.full(weights.astype(float), len(rows))
        is_taken[rows] = handed.add_factors(terms, block.instance[rows], weights, is_rule)
    return is_taken.nonzero()[0]


def _formulas(handed: native.Block, op: str, operands: Sequence[Array]) -> Array:
    """One for each row of the operands."""
    rows = np.stack(operands, axis=1)
    first = handed.add_formulas(op, np.full(len(rows), len(operands)), rows.ravel())
    return first + np.arange(len(rows))


class _Terms:
    def __init__(self, handed: native.Block, domains: Domains) -> None:
        self.handed, self.domains = handed, domains

    def of(self, node: Node) -> Array:
        """The core's term for each row, or -1."""
        clock.check()
        terms = np.full(node.size, -1)
        for factors in node_factors(node, self.domains):
            tables = factors.tables
            kind = _SYMBOL if tables.dtype == CODE else _KINDS[tables.dtype.kind]
            bits = (
                tables.astype(float).view(np.int64)
                if kind == _KINDS["f"]
                else tables.astype(np.int64)
            )
            first = self.handed.add_leaves(factors.scope, factors.offset, bits, kind)
            terms[factors.rows] = first + np.arange(len(factors))
        if len(rows := (terms < 0).nonzero()[0]):
            terms[rows] = self._wide(node if len(rows) == node.size else node.take(rows))
        return terms

    def _wide(self, node: Node) -> Array | int:
        # Among symbols, numbers are codes too. Only the arrays can compare those with plain ones.
        operands = (
            node.arguments[1:] if isinstance(node, Apply) and node.name == "if" else node.children
        )
        symbolic = [each.kind == Kind.SYMBOL for each in operands]
        if any(symbolic) and not isinstance(node, Pick):
            is_order = isinstance(node, Apply) and node.name == "<="
            if not all(symbolic) or is_order or self.domains.symbols.has_reals:
                return -1
        match node:
            case Merge() if any(symbolic) or node.kind != Kind.SYMBOL:
                return node.scatter([self.of(part) for part in node.parts])
            case Reduce():
                first = self.handed.add_formulas(node.name, node.counts, self.of(node.body))
                return first + np.arange(node.size)
            case Pick():
                return self._pick(node)
            case Apply(name="if"):
                condition, then, otherwise = map(self.of, node.arguments)
                return _formulas(self.handed, "select", [condition, otherwise, then])
            case Apply() if node.operation in LOGIC | ARITHMETIC:
                return _formulas(self.handed, node.name, list(map(self.of, node.arguments)))
        return -1

    def _pick(self, node: Pick) -> Array:
        """The number of the alternative that holds is the sum of each one's rank where it does."""
        handed, counts = self.handed, node.counts
        ranks = np.arange(counts.max())
        first = handed.add_leaves(np.empty((len(ranks), 0), np.intp), ranks, ranks, _KINDS["i"])
        products = _formulas(
            handed, "*", [first + ragged.spans(0, counts), self.of(node.conditions)]
        )
        index = handed.add_formulas("+", counts, products) + np.arange(node.size)
        operands = np.insert(self.of(node.results), ragged.starts(counts), index)
        return handed.add_formulas("select", counts + 1, operands) + np.arange(node.size)
