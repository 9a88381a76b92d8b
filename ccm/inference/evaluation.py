"""Scoring an assignment by the ground formulas, from the original floats."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Origin, Ranked
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.problem import Problem


class Evaluation:
    """Of the blocks and global constraints added so far. Arrays have shape (instances,)."""

    def __init__(self, problem: Problem, choice: Array) -> None:
        self.assignment, self._size = Assignment(problem.domains, choice), problem.instances
        self.total = np.zeros(self._size)
        """Of the terms, whether or not the assignment is allowed."""
        self.violations: dict[Origin, Array] = defaultdict(lambda: np.zeros(self._size, np.intp))
        """The violated groundings of each rule, hard or soft."""
        self._keeps_rules = np.ones(self._size, bool)

    @property
    def is_feasible(self) -> Array:
        return self._keeps_rules & (self.total > -math.inf)

    @property
    def objective(self) -> Array:
        """-inf where the assignment is not allowed."""
        return np.where(self._keeps_rules, self.total, -math.inf)

    def add(self, block: Block) -> Array:
        """Gives each row's score, or for a hard rule, whether it holds."""
        values = block.node.values(self.assignment)
        if block.is_hard or block.is_soft_rule:
            violated = block.instance[block.violated(values)]
            self.violations[block.origin] += np.bincount(violated, minlength=self._size)
        if block.is_hard:
            self._keeps_rules[violated] = False
            return values
        scores = block.weighted(values)
        self.total += ragged.total(block.instance, scores, self._size)
        return scores

    def add_ranked(self, ranked: Ranked) -> None:
        """Its violations cost nothing here, and are allowed."""
        violated = ranked.rule.instance[~ranked.rule.node.values(self.assignment)]
        self.violations[ranked.rule.origin] += np.bincount(violated, minlength=self._size)

    def add_global(self, constraint: GlobalConstraint) -> Array:
        """Gives the instances that break it."""
        broken = constraint.broken(self.assignment)
        self.violations[constraint.origin] += broken
        self._keeps_rules &= ~broken
        return broken


def evaluate(problem: Problem, choice: Array) -> Evaluation:
    evaluation = Evaluation(problem, choice)
    for block in problem.blocks():
        evaluation.add(block)
    for constraint in problem.global_constraints:
        evaluation.add_global(constraint)
    for ranked in problem.ranked:
        evaluation.add_ranked(ranked)
    return evaluation


def reported_violations(problem: Problem, choice: Array) -> dict[str, Array]:
    """The violated groundings in each instance: of each named rule that may be broken, and of each
    relaxed one, which is named by its line if it has no name.
    """
    constraints = problem.program.constraints
    if not problem.ranked and not any(each.is_soft and each.name for each in constraints):
        return {}
    evaluation = Evaluation(problem, choice)
    for block in problem.terms():
        if block.is_soft_rule and block.origin.name:
            evaluation.add(block)
    for each in problem.ranked:
        if each.rule.origin.name or each.priority == math.inf:
            evaluation.add_ranked(each)
    found: dict[str, Array] = {}
    for origin, counts in evaluation.violations.items():
        found[origin.title] = found.get(origin.title, 0) + counts
    return found


def is_relaxed(problem: Problem, choice: Array) -> Array:
    """For each instance, whether the choice breaks a hard rule that was relaxed."""
    evaluation = Evaluation(problem, choice)
    for each in problem.ranked:
        if each.priority == math.inf:
            evaluation.add(each.rule)
    return ~evaluation.is_feasible


class RelaxedEvaluation(Evaluation):
    """An evaluation that also finds where a relaxation falls short of the problem.

    The relaxation has the unary scores, and the rows `taken` of each block of `problem.coupling()`.
    """

    def __init__(
        self,
        problem: Problem,
        choice: Array,
        taken: dict[int, Array] | None = None,
        wants_rows: bool = False,
    ) -> None:
        super().__init__(problem, choice)
        self.omitted = np.zeros(self._size)
        """The most that the terms outside the relaxation could add."""
        self.violated: list[tuple[int, Array, Block]] = []
        """With `wants_rows`, the groundings outside it that are violated, or add less than their
        most: a block's number, their rows there, and those rows as a block.
        """
        domains, unary = problem.domains, problem.unary
        chosen = unary.best if choice is unary.best_choice else unary.at(choice)
        self.total += ragged.total(domains.instance, chosen, self._size)
        for number, block in enumerate(problem.coupling()):
            values, inside = self.add(block), taken.get(number) if taken else None
            if inside is not None and len(inside) == block.size:
                continue
            is_short = ~values if block.is_hard else values < block.ceiling(domains)
            if inside is not None:
                is_short[inside] = False
            if not block.is_hard:
                ceiling = block.ceiling(domains).copy()
                ceiling[inside if inside is not None else []] = 0
                self.omitted += ragged.total(block.instance, ceiling, self._size)
            if wants_rows and len(rows := is_short.nonzero()[0]):
                self.violated.append((number, rows, block.take(rows)))
        found = [(each, self.add_global(each)) for each in problem.global_constraints]
        self.broken = [(constraint, broken) for constraint, broken in found if broken.any()]
