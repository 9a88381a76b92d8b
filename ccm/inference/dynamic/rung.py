"""Solve the tractable core exactly. That gives a bound, and a candidate that may meet it."""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.dynamic.elimination import maximise
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.leaves import Leaves
from ccm.inference.dynamic.plan import Planner, make_plan
from ccm.inference.dynamic.trees import TreeCore
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import review


def solve_tree(problem: Problem, core: TreeCore, outcome: Outcome) -> Array:
    """Gives the candidate."""
    leaves, choice = Leaves(problem, core.tree.ids), problem.unary.best_choice.copy()
    choice[core.tree.ids], fails = core.best(leaves.unary())
    unary = leaves.follow(choice)
    reviewed = review(problem, choice, leaves.taken)
    bound = ragged.total(problem.domains.instance, unary, problem.instances) + reviewed.omitted
    method = "eisner" if core.is_projective else "edmonds"
    outcome.record(
        method, outcome.is_open, choice, reviewed.objective, np.where(fails, -math.inf, bound)
    )
    return choice


def solve_graph(
    graph: FactorGraph, outcome: Outcome, effort: float, planner: Planner = make_plan
) -> tuple[Array, Array]:
    """Gives the candidate, and the open instances that were narrow enough."""
    problem = graph.problem
    choice, bound = maximise(graph, outcome.is_open, effort, planner)
    solved = bound < math.inf
    choice = np.where(solved[problem.domains.instance], choice, problem.unary.best_choice)
    if solved.any():
        reviewed = review(problem, choice, graph.taken)
        outcome.record(
            "dp", solved, choice, reviewed.objective, np.where(solved, bound, 0) + reviewed.omitted
        )
    return choice, solved
