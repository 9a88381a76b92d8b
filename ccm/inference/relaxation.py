"""A relaxation that takes in only the groundings which candidates turn out to need."""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.ilp.encode.encoder import Encoder
from ccm.inference.evaluation import RelaxedEvaluation

COST_FLOOR = -1e9
"""Scores such as -1e30 stand for "never", and would swamp the others inside a solver."""


class Relaxation:
    def __init__(self, problem: Problem, floor: float = COST_FLOOR) -> None:
        self.problem = problem
        self.encoder = Encoder(problem, floor)
        self.taken: dict[int, Array] = {}
        self.is_complete = False

    def take_everything(self, instances: Array) -> None:
        self.encoder.add_everything(instances)
        self.taken = {k: np.arange(block.size) for k, block in enumerate(self.problem.coupling())}
        self.is_complete = True

    def take_whole(
        self, most_hard: float, most_soft: float, instances: Array | None = None
    ) -> None:
        """Take in all tables, and each rule with at most so many rows in the masked instances."""
        for number, block in enumerate(self.problem.coupling()):
            most = most_hard if block.is_hard else most_soft if block.is_soft_rule else math.inf
            if not most:
                continue
            is_new = np.ones(block.size, bool) if instances is None else instances[block.instance]
            inside = self.taken.get(number, np.empty(0, np.intp))
            is_new[inside] = False
            rows = is_new.nonzero()[0]
            if len(rows) and block.node.widest * len(rows) <= most * block.size:
                self.encoder.add(block.where(is_new))
                self.taken[number] = np.concatenate([inside, rows])

    def evaluate(self, choice: Array) -> RelaxedEvaluation:
        return RelaxedEvaluation(self.problem, choice, self.taken, wants_rows=True)

    def tighten(self, evaluation: RelaxedEvaluation, instances: Array, cut_globals: Array) -> Array:
        """Take in the violated groundings of the masked instances. Gives those that had any."""
        gained = np.zeros(self.problem.instances, bool)
        for number, rows, block in evaluation.violated:
            is_wanted = instances[block.instance]
            if is_wanted.any():
                self.encoder.add(block.where(is_wanted))
                known = self.taken.get(number, rows[:0])
                self.taken[number] = np.concatenate([known, rows[is_wanted]])
                gained[block.instance[is_wanted]] = True
        for constraint, broken in evaluation.broken:
            if (broken := broken & instances & cut_globals).any():
                self.encoder.cut_global(constraint.only(broken), evaluation.assignment)
                gained |= broken
        return gained

    def bound(self, solution: Array, evaluation: RelaxedEvaluation) -> Array:
        """The value of an optimal solution, plus the best of all that was left out."""
        problem, encoder = self.problem, self.encoder
        free = np.where(encoder.columns.is_made, 0.0, problem.unary.best)
        outside = ragged.total(problem.domains.instance, free, problem.instances)
        return encoder.builder.objective(solution) + outside + evaluation.omitted
