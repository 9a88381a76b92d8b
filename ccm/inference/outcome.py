"""What is known so far of each instance in a chunk."""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.evaluation import RelaxedEvaluation


def tolerance(objective: Array) -> Array:
    """What `optimal` may leave on the table, less a margin for the solvers' own gaps."""
    return np.maximum(5e-7, 5e-13 * np.where(np.isfinite(objective), abs(objective), 0))


class Outcome:
    """The best allowed assignment found, and a bound that no assignment exceeds.

    An objective of -inf means that none was found, and a bound of -inf that there is none.
    """

    def __init__(self, problem: Problem) -> None:
        self.owner = problem.domains.instance
        self.choice = np.zeros(len(problem.domains), np.intp)
        self.objective = np.full(problem.instances, -math.inf)
        self.bound = np.full(problem.instances, math.inf)
        self.method = np.full(problem.instances, "", object)
        self.is_open = np.ones(problem.instances, bool)
        """The instances that are neither proved optimal nor proved infeasible."""

    def record(
        self,
        method: str | Array,
        wanted: Array,
        choice: Array | None,
        objective: Array | float,
        bound: Array | float,
    ) -> None:
        """Take what is better for the instances in a mask."""
        self.method = np.where(wanted, np.asarray(method, object), self.method)
        self.bound = np.where(wanted, np.minimum(self.bound, bound), self.bound)
        if choice is not None:
            better = wanted & (objective > self.objective)
            self.objective = np.where(better, objective, self.objective)
            self.choice = np.where(better[self.owner], choice, self.choice)
        self.is_open = self.bound > self.objective + tolerance(self.objective)

    def record_argmax(self, method: str, problem: Problem) -> Array:
        """Record each variable's best option, with the bound that follows. Gives that choice."""
        unary = problem.unary
        found = RelaxedEvaluation(problem, unary.best_choice)
        bound = ragged.total(self.owner, unary.best, problem.instances) + found.omitted
        self.record(method, self.is_open, unary.best_choice, found.objective, bound)
        return unary.best_choice

    def statuses(self) -> list[str]:
        names = np.array(["infeasible", "unknown", "optimal", "feasible"], object)
        return names[2 * (self.objective > -math.inf) + self.is_open].tolist()
