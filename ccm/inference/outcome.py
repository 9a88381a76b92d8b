"""What is known so far of each instance in a chunk."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Origin
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.problem import Problem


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
        method: str,
        wanted: Array,
        choice: Array | None,
        objective: Array | float,
        bound: Array | float,
    ) -> None:
        """Take what is better for the instances in a mask."""
        self.method[wanted] = method
        self.bound = np.where(wanted, np.minimum(self.bound, bound), self.bound)
        if choice is not None:
            better = wanted & (objective > self.objective)
            self.objective = np.where(better, objective, self.objective)
            self.choice = np.where(better[self.owner], choice, self.choice)
        self.is_open = self.bound > self.objective + tolerance(self.objective)

    def statuses(self) -> list[str]:
        names = np.array(["infeasible", "unknown", "optimal", "feasible"], object)
        return names[2 * (self.objective > -math.inf) + self.is_open].tolist()


@dataclass(frozen=True, eq=False)
class Assessment:
    """An assignment's objective and violations in each instance, from the original floats."""

    objective: Array
    is_feasible: Array
    violations: dict[Origin, Array]


def assess(problem: Problem, choice: Array, hard_rules: bool = True) -> Assessment:
    assignment, size = Assignment(problem.domains, choice), problem.instances
    objective, is_feasible = np.zeros(size), np.ones(size, bool)
    violations: dict[Origin, Array] = defaultdict(lambda: np.zeros(size, np.intp))
    for block in problem.blocks() if hard_rules else problem.terms():
        values = block.node.values(assignment)
        if block.is_hard:
            counts = np.bincount(block.instance[~values], minlength=size)
            violations[block.origin] += counts
            is_feasible &= counts == 0
            continue
        objective += ragged.total(block.instance, block.weighted(values), size)
        if block.is_soft_rule:
            violations[block.origin] += np.bincount(block.instance[values], minlength=size)
    for shape in problem.global_constraints if hard_rules else ():
        broken = shape.broken(assignment)
        violations[shape.origin] += broken
        is_feasible &= ~broken
    return Assessment(objective, is_feasible & (objective > -math.inf), dict(violations))


def soft_violations(problem: Problem, choice: Array) -> dict[str, Array]:
    """For each named soft constraint, its violated groundings in each instance."""
    if not any(each.is_soft and each.name for each in problem.program.constraints):
        return {}
    assignment, size = Assignment(problem.domains, choice), problem.instances
    violations: dict[str, Array] = {}
    for block in problem.terms():
        if block.is_soft_rule and (name := block.origin.name):
            counts = np.bincount(block.instance[block.node.values(assignment)], minlength=size)
            violations[name] = violations.get(name, 0) + counts
    return violations
