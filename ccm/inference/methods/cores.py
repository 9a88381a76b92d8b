"""A problem as tractable cores that share no variable, and the rest, for `dual` to price."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ccm.constraints import GlobalConstraint, Projective, Regular, Tree
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.problem import Problem
from ccm.ground.unary import UnaryScores
from ccm.inference.dynamic.counters import Counters, block_counters
from ccm.inference.dynamic.elimination import maximise
from ccm.inference.dynamic.factors import MOST_CELLS, Factors, block_factors
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import make_plan
from ccm.inference.dynamic.trees import TreeCore

_EFFORT = 20
_WORK_FOR_A_CELL, _LITTLE_WORK = 4, 20_000


class Cores:
    """Each `tree` is a core, and a narrow factor graph holds the other variables.

    The graph takes all that it can; failing that, only what stays within one variable array;
    then only such terms; then nothing. Counters and pairs are kept apart, and `rest` has all else.
    """

    def __init__(self, problem: Problem, wanted: Array) -> None:
        self.problem, domains = problem, problem.domains
        domains.limits.require("max_cells", domains.size.sum(dtype=float), "the number of values")
        self.first = ragged.starts(domains.size)
        self.unary = problem.unary.of(np.arange(len(domains)), domains)
        self.trees = list(_tree_cores(problem))
        self.in_tree = np.zeros(len(domains), bool)
        for core in self.trees:
            self.in_tree[core.tree.ids] = True
        for reach in (3, 2, 1, 0):
            if self._divide(reach, wanted):
                break

    def _divide(self, reach: int, wanted: Array) -> bool:
        problem = self.problem
        inside: list[Block] = []
        outside: list[Block] = []
        self.counters: list[tuple[Counters, Array]] = []
        self.pairs: list[tuple[Factors, Array]] = []
        """Hard rules over two variables. Both lists give the instance of each row too."""
        for block in replace(problem, lazy=[]).coupling():
            is_inside = np.zeros(block.size, bool)
            if reach >= (2 if block.is_hard else 1):
                for factors in block_factors(block, problem.domains):
                    is_inside[factors.rows] = self._fits(factors, reach)
            is_outside = ~is_inside
            if block.is_hard and is_outside.any():
                is_outside[self._count(block, is_outside.nonzero()[0], reach)] = False
                is_outside[self._pair(block, is_outside)] = False
            inside.append(block.where(is_inside))
            outside.append(block.where(is_outside))
        patterns = [
            shape
            for shape in problem.global_constraints
            if isinstance(shape, Regular) and reach >= 2 and not self.in_tree[shape.ids].any()
        ]
        others = [
            s for s in problem.global_constraints if s not in patterns and not self._is_spanned(s)
        ]
        self.rest = _without_unary(problem, outside, others)
        self.graph = FactorGraph(replace(_without_unary(problem, inside, patterns), lazy=[]))
        steps = [step for counters, _ in self.counters for step in counters.steps]
        graph = self._with([step for step in steps if step.scope.shape[1] > 1])
        plan = make_plan(graph, wanted, _EFFORT)
        # It is solved in every round, so it may cost little more than reading its tables.
        cells = sum(each.cells(graph.size).sum() for each in graph.factors)
        is_cheap = plan.work <= _WORK_FOR_A_CELL * cells + _LITTLE_WORK * wanted.sum()
        return bool(is_cheap and (plan.is_narrow & graph.is_whole)[wanted].all())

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

    def _is_spanned(self, shape: GlobalConstraint) -> bool:
        return any(
            shape.array is core.tree.array
            and (isinstance(shape, Tree) or (isinstance(shape, Projective) and core.is_projective))
            for core in self.trees
        )

    def _with(self, factors: Sequence[Factors]) -> FactorGraph:
        graph = copy.copy(self.graph)
        graph.factors = [*graph.factors, *factors]
        return graph

    def best(self, unary: Array, factors: Sequence[Factors], wanted: Array) -> tuple[Array, Array]:
        """The best choice, and its value, under these gains and with these factors added."""
        domains = self.problem.domains
        is_direct = self.in_tree | (domains.size == 1)
        if self.graph.factors or factors:
            ids = (~is_direct).nonzero()[0]
            graph = self._with([Factors(ids[:, None], self.first[ids], unary, ids), *factors])
            choice, value = maximise(graph, wanted, _EFFORT)
        else:
            choice, value = ragged.argmax(unary, domains.size), self.graph.constant.copy()
            is_direct[:] = True
        for core in self.trees:
            ids = core.tree.ids
            choice[ids], fails = core.best(unary[ragged.spans(self.first[ids], core.sizes)])
            value[fails] = -math.inf
        direct = np.where(is_direct, unary[self.first + choice], 0.0)
        value = np.where(wanted, value, 0.0)
        return choice, value + ragged.total(domains.instance, direct, len(wanted))


def _tree_cores(problem: Problem) -> Iterator[TreeCore]:
    for array in problem.variables.values():
        own = [shape for shape in problem.global_constraints if shape.array is array]
        if core := TreeCore.of(replace(problem, global_constraints=own)):
            yield core


def _without_unary(
    problem: Problem, blocks: list[Block], global_constraints: Sequence[GlobalConstraint]
) -> Problem:
    blocks, none = (
        [block for block in blocks if block.size],
        np.zeros(len(problem.domains), np.intp),
    )
    unary = UnaryScores(np.empty(0), none, none, problem.unary.arrays)
    terms = [block for block in blocks if not block.is_hard]
    return replace(
        problem, materialised=blocks, global_constraints=global_constraints, folded=(unary, terms)
    )
