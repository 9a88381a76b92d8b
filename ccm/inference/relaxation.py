"""A relaxation that takes in only the groundings which candidates turn out to need."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.problem import Problem
from ccm.ilp.encode.encoder import Encoder

COST_FLOOR = -1e9
"""Scores such as -1e30 stand for "never", and would swamp the others inside a solver."""


@dataclass(eq=False)
class Review:
    """What one candidate is worth, and where the relaxation misjudged it."""

    assignment: Assignment
    objective: Array
    """For each instance; -inf where the candidate is not allowed."""
    omitted: Array
    """The most that the terms outside the relaxation could add."""
    misjudged: int = 0
    """How many groundings are violated, or add less than their most."""
    wanted: list[tuple[int, Array, Block]] = field(default_factory=list)
    """Groundings to take in: a block's number, their rows there, and those rows as a block."""
    broken: list[tuple[GlobalConstraint, Array]] = field(default_factory=list)


def review(
    problem: Problem, choice: Array, taken: dict[int, Array] | None = None, wants_rows: bool = False
) -> Review:
    """`taken` has the rows of each block that the relaxation holds."""
    domains, unary, size = problem.domains, problem.unary, problem.instances
    assignment = Assignment(domains, choice)
    objective = ragged.total(
        domains.instance, unary.best if choice is unary.best_choice else unary.at(choice), size
    )
    result = Review(assignment, objective, np.zeros(size))
    for number, block in enumerate(problem.coupling()):
        inside = None if taken is None else taken.get(number)
        if block.is_hard:
            rows = (~block.node.values(assignment)).nonzero()[0]
            if not len(rows):
                continue
            objective[block.instance[rows]] = -math.inf
        else:
            worth = block.contributions(assignment)
            objective += ragged.total(block.instance, worth, size)
            if inside is not None and len(inside) == block.size:
                continue
            ceiling = block.ceiling(domains)
            rows = (worth < ceiling).nonzero()[0]
            if inside is not None:
                ceiling = ceiling.copy()
                ceiling[inside] = 0
            result.omitted += ragged.total(block.instance, ceiling, size)
        result.misjudged += len(rows)
        if wants_rows and len(rows):
            if inside is not None:
                is_new = np.ones(block.size, bool)
                is_new[inside] = False
                rows = rows[is_new[rows]]
            result.wanted.append((number, rows, block.take(rows)))
    for shape in problem.global_constraints:
        if (broken := shape.broken(assignment)).any():
            objective[broken] = -math.inf
            result.broken.append((shape, broken))
    return result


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

    def review(self, choice: Array) -> Review:
        return review(self.problem, choice, self.taken, wants_rows=True)

    def tighten(self, reviewed: Review, instances: Array, cut_globals: Array) -> Array:
        """Take in what a review wants for the instances in a mask; gives those that gained rows."""
        gained = np.zeros(self.problem.instances, bool)
        for number, rows, block in reviewed.wanted:
            is_wanted = instances[block.instance]
            if is_wanted.any():
                self.encoder.add(block.where(is_wanted))
                known = self.taken.get(number, rows[:0])
                self.taken[number] = np.concatenate([known, rows[is_wanted]])
                gained[block.instance[is_wanted]] = True
        for shape, broken in reviewed.broken:
            if (broken := broken & instances & cut_globals).any():
                self.encoder.cut_global(shape.only(broken), reviewed.assignment)
                gained |= broken
        return gained

    def bound(self, solution: Array, reviewed: Review) -> Array:
        """The value of an optimal solution, plus the best of all that was left out."""
        problem, encoder = self.problem, self.encoder
        free = np.where(encoder.columns.is_made, 0.0, problem.unary.best)
        outside = ragged.total(problem.domains.instance, free, problem.instances)
        return encoder.builder.objective(solution) + outside + reviewed.omitted
