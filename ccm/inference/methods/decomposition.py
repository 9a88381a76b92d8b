"""A problem as parts that the decoders solve exactly, and the rest, for `dual` to price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ccm.constraints import GlobalConstraint, Projective, Regular, Tree
from ccm.core.graphs import FactorGraphs, decode_directly
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.factors import MOST_CELLS, Factors, block_factors
from ccm.ground.problem import Problem
from ccm.ground.unary import UnaryScores
from ccm.inference.methods.counters import Counters, block_counters

# The parts are solved in every round, so they may cost little more than reading their tables.
# These are in the core's estimated nanoseconds.
_COST_OF_A_CELL, _COST_OF_A_VARIABLE, _COST_OF_AN_INSTANCE = 8, 200, 40_000


class Decomposition:
    """Each `tree` is a part, and a narrow factor graph holds the other variables.

    The graph takes all the tables that it can; failing that, only those within one variable array;
    then only such terms; then none. Counts and pairs are kept apart, and `rest` has all else.
    """

    def __init__(self, problem: Problem, wanted: Array) -> None:
        self.problem, domains = problem, problem.domains
        domains.limits.require("max_cells", domains.size.sum(dtype=float), "the number of values")
        self.first = ragged.starts(domains.size)
        self.unary = problem.unary.of(np.arange(len(domains)), domains)
        self.instances = wanted.nonzero()[0]
        self.trees: list[GlobalConstraint] = []
        self.in_tree = np.zeros(len(domains), bool)
        for tree in problem.global_constraints:
            if isinstance(tree, Tree) and not self.in_tree[tree.ids].any():
                self._take_tree(tree)
        self.cost_of_trees = self._cost(self._graphs([], self.trees))
        for reach in (3, 2, 1, 0):
            if self._divide(reach):
                break

    def _graphs(self, blocks: list[Block], constraints: Sequence[GlobalConstraint]) -> FactorGraphs:
        return FactorGraphs(replace(_without_unary(self.problem, blocks, constraints), lazy=[]))

    def _cost(self, graphs: FactorGraphs, more: Sequence[Factors] = ()) -> float:
        return graphs.chunk(self.unary, more).direct_cost(self.instances)[0]

    def _take_tree(self, tree: Tree) -> None:
        """With its `projective`, if a decoder fits the two."""
        constraints = self.problem.global_constraints
        own = [
            each
            for each in constraints
            if isinstance(each, Projective) and each.array is tree.array
        ]
        for taken in ([tree, *own], [tree]):
            if self._cost(self._graphs([], taken)) < math.inf:
                self.trees += taken
                self.in_tree[tree.ids] = True
                return

    def _divide(self, reach: int) -> bool:
        """Gives whether the graph is cheap enough."""
        problem = self.problem
        inside: list[Block] = []
        outside: list[Block] = []
        self.counters: list[tuple[Counters, Array]] = []
        self.pairs: list[tuple[Factors, Array]] = []
        """Hard rules over two variables. Both lists give the instance of each row too."""
        sizes, cells = problem.domains.size, len(self.unary)
        for block in problem.materialised_coupling():
            is_inside = np.zeros(block.size, bool)
            if reach >= (2 if block.is_hard else 1):
                for factors in block_factors(block, problem.domains):
                    fits = is_inside[factors.rows] = self._fits(factors, reach)
                    cells += factors.cells(sizes)[fits].sum()
            is_outside = ~is_inside
            if block.is_hard and is_outside.any():
                is_outside[self._count(block, is_outside.nonzero()[0], reach)] = False
                is_outside[self._pair(block, is_outside)] = False
            inside.append(block.where(is_inside))
            outside.append(block.where(is_outside))
        taken = list(self.trees)
        for each in problem.global_constraints:
            if isinstance(each, Regular) and reach >= 2 and not self.in_tree[each.ids].any():
                taken.append(each)
                cells += sizes[each.ids].sum() * len(each.accepts) ** 2
        others = [each for each in problem.global_constraints if each not in taken]
        self.rest = _without_unary(problem, outside, others)
        self.graphs = self._graphs(inside, taken)
        steps = [
            step for each, _ in self.counters for step in each.steps if step.scope.shape[1] > 1
        ]
        allowed = self.cost_of_trees + _COST_OF_AN_INSTANCE * len(self.instances)
        allowed += _COST_OF_A_VARIABLE * len(sizes)
        allowed += _COST_OF_A_CELL * (cells + sum(step.cells(sizes).sum() for step in steps))
        is_whole = self.graphs.is_whole[self.instances].all()
        return bool(is_whole and self._cost(self.graphs, steps) <= allowed)

    def _fits(self, factors: Factors, reach: int) -> Array:
        fits = self.in_tree[factors.scope].sum(axis=1) == 0
        if reach < 3 and factors.scope.shape[1]:
            firsts = np.array([array.first for array in self.problem.variables.values()])
            arrays = firsts.searchsorted(factors.scope, side="right")
            fits &= (arrays == arrays[:, :1]).all(axis=1)
        return fits

    def _count(self, block: Block, rows: Array, reach: int) -> Array:
        """Gives the rows that became counters."""
        found, captured = block_counters(block, rows, self.problem.domains)
        wide = [step for each in found for step in each.steps if step.scope.shape[1] > 1]
        if not all(reach and self._fits(step, reach).all() for step in wide):
            return rows[:0]
        self.counters += [(each, block.instance[each.rows]) for each in found]
        return captured

    def _pair(self, block: Block, is_left: Array) -> Array:
        """Gives the rows that became pairs."""
        taken, domains = [np.empty(0, np.intp)], self.problem.domains
        for factors in block_factors(block, domains):
            own = is_left[factors.rows]
            if (
                factors.scope.shape[1] == 2
                and 0 < factors.cells(domains.size)[own].sum() < MOST_CELLS
            ):
                taken.append(factors.rows[own])
                pairs = Factors(factors.scope[own], factors.offset[own], factors.tables, taken[-1])
                self.pairs.append((pairs, block.instance[pairs.rows]))
        return np.concatenate(taken)

    def best(self, unary: Array, factors: Sequence[Factors], wanted: Array) -> tuple[Array, Array]:
        """The best choice, and its value, under these unary scores and with these tables added."""
        found = decode_directly(self.graphs.chunk(unary, factors), wanted)
        return found.choice, np.where(wanted, found.bound, 0.0)


def _without_unary(
    problem: Problem, blocks: list[Block], constraints: Sequence[GlobalConstraint]
) -> Problem:
    blocks = [block for block in blocks if block.size]
    none = np.zeros(len(problem.domains), np.intp)
    unary = UnaryScores(np.empty(0), none, none, problem.unary.arrays)
    terms = [block for block in blocks if not block.is_hard]
    return replace(
        problem, materialised=blocks, global_constraints=constraints, folded=(unary, terms)
    )
