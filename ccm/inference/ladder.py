"""`auto`: cheap methods first. Each rung leaves open only the instances that it cannot prove."""

from __future__ import annotations

import importlib
import math
import time

import numpy as np

from ccm.constraints import Regular
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import SolverError, suggestion
from ccm.ground.blocks import Block
from ccm.ground.evaluate.nodes import Reduce
from ccm.ground.problem import Problem
from ccm.ilp.solvers import registry
from ccm.inference.branching import branch
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.rung import solve_graph, solve_tree
from ccm.inference.dynamic.trees import TreeCore
from ccm.inference.integer import solve_integer
from ccm.inference.linear import solve_linear
from ccm.inference.next_best import try_next_best
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import Review, review
from ccm.inference.timing import stage

METHODS = (
    "lp",
    "cutting_plane",
    "dp",
    "dual",
    "beam",
    "astar",
    "hill_climb",
    "gibbs",
    "exhaustive",
)
QUICK = frozenset(("argmax", "next_best", "dp", "edmonds", "eisner", "dual", "lp"))
_FEW_SLIPS = 3
_MANY_SLIPS = 8
"""A slip is a grounding that the variables' own best values break."""
_ROWS_FOR_A_VARIABLE = 15
_FEW_COUNTS = 16
_FEW_OPTIONS = 8
_BATCH = 8
_EFFORT = 500
"""The LP spends about this many times longer on a cell of a table than elimination does."""


def check_solver(name: str) -> None:
    if name == "auto" or name in METHODS or (isinstance(name, str) and registry.backend(name)):
        return
    names = ("auto", *registry.NAMES, *METHODS)
    hint = suggestion(name, names) or f"; the solvers are {', '.join(names)} and pulp:NAME"
    raise SolverError(f"there is no solver `{name}`{hint}")


def solve(
    problem: Problem,
    solver: str = "auto",
    seconds: float = math.inf,
    outcome: Outcome | None = None,
) -> Outcome:
    """Settle what the outcome leaves open. `seconds` is for each instance."""
    outcome = outcome or Outcome(problem)
    if solver == "auto":
        _climb(problem, outcome, seconds)
        return outcome
    with stage(solver):
        if backend := registry.backend(solver):
            for instance in outcome.is_open.nonzero()[0].tolist():
                solve_integer(
                    problem, outcome, instance, backend, solver, time.monotonic() + seconds
                )
        else:
            importlib.import_module(f"ccm.inference.methods.{solver}").solve(
                problem, outcome, seconds
            )
    return outcome


def _climb(problem: Problem, outcome: Outcome, seconds: float) -> None:
    began = time.monotonic()
    with stage("argmax"):
        reviewed = choose_locally(problem, outcome)
    if not outcome.is_open.any() or seconds <= 0:
        return
    slips = reviewed.misjudged / outcome.is_open.sum()
    if slips <= _FEW_SLIPS and not (
        problem.has_coupled_terms or problem.global_constraints or problem.lazy
    ):
        with stage("next_best"):
            try_next_best(problem := _still_open(problem, outcome), outcome)
        if not outcome.is_open.any():
            return
    with stage("dynamic programs"):
        problem = _still_open(problem, outcome)
        of_core = _solve_core(problem, outcome, slips)
    if not outcome.is_open.any():
        return
    with stage("lp"):
        problem = _still_open(problem, outcome)
        start = reviewed.assignment.choice if of_core is None else of_core
        candidates = solve_linear(problem, outcome, start, began + seconds)
    if of_core is None and time.monotonic() < began + seconds:
        with stage("dynamic programs"):
            _eliminate_fractional(problem, outcome)
    if not len(remaining := outcome.is_open.nonzero()[0]):
        return
    with stage("highs"):
        problem, highs = _still_open(problem, outcome), registry.backend("highs")
        assert highs
        left = seconds - (time.monotonic() - began) / len(remaining)
        for instance in remaining.tolist():
            deadline = time.monotonic() + left
            branch(problem, outcome, instance, candidates, time.monotonic() + left / 2)
            if outcome.is_open[instance]:
                solve_integer(problem, outcome, instance, highs, "highs", deadline, candidates)


def choose_locally(problem: Problem, outcome: Outcome) -> Review:
    """Rung 1: each variable's best value."""
    unary = problem.unary
    reviewed = review(problem, unary.best_choice)
    bound = ragged.total(problem.domains.instance, unary.best, problem.instances) + reviewed.omitted
    outcome.record("argmax", outcome.is_open, unary.best_choice, reviewed.objective, bound)
    return reviewed


def _still_open(problem: Problem, outcome: Outcome) -> Problem:
    """Copying out the open instances pays only if many are settled."""
    is_open = outcome.is_open
    return problem.only(is_open) if 2 * is_open.sum() <= problem.instances else problem


def _solve_core(problem: Problem, outcome: Outcome, slips: float) -> Array | None:
    """Rung 2. Gives its candidate, unless the problem is better left to the LP."""
    if core := TreeCore.of(problem):
        candidate = solve_tree(problem, core, outcome)
        if outcome.is_open.any():
            from ccm.inference.methods.dual import tighten_tree

            tighten_tree(problem, core, outcome)
        return candidate
    return _eliminate(problem, outcome) if _suits_elimination(problem, outcome, slips) else None


def _suits_elimination(problem: Problem, outcome: Outcome, slips: float) -> bool:
    """The LP is quicker at counts and at a few slips, and much slower at tables and automata."""
    if problem.lazy:
        return False
    if any(isinstance(shape, Regular) for shape in problem.global_constraints):
        return True
    if any(block.origin.kind in ("score", "meso") for block in problem.coupling()):
        return True
    if slips <= _MANY_SLIPS or not _is_sparse(problem, outcome):
        return False
    counts = sum(block.size for block in problem.coupling() if _has_count(block))
    is_mostly_local = 2 * counts < sum(block.size for block in problem.coupling())
    return is_mostly_local and counts <= _FEW_COUNTS * int(outcome.is_open.sum())


def _has_count(block: Block) -> bool:
    return any(isinstance(part, Reduce) for part in block.node.walk())


def _is_sparse(problem: Problem, outcome: Outcome) -> bool:
    rows = sum(block.size for block in problem.coupling())
    variables = outcome.is_open[problem.domains.instance].sum()
    return bool(rows <= _ROWS_FOR_A_VARIABLE * variables)


def _eliminate(problem: Problem, outcome: Outcome) -> Array:
    """With the hard rules if that is narrow enough, otherwise the terms alone."""
    candidate, solved = solve_graph(
        FactorGraph(problem, takes_soft_counters=True), outcome, _EFFORT
    )
    is_hard = [block.is_hard for block in problem.coupling()]
    if (outcome.is_open & ~solved).any() and any(is_hard) and not all(is_hard):
        relaxed, _ = solve_graph(FactorGraph(problem, hard_rules=False), outcome, _EFFORT)
        candidate = np.where(solved[problem.domains.instance], candidate, relaxed)
    return candidate


def _eliminate_fractional(problem: Problem, outcome: Outcome) -> None:
    """A budget takes many branches, but few states. Only a batch repays making the tables."""
    if outcome.is_open.sum() < _BATCH or problem.lazy or problem.global_constraints:
        return
    problem = _still_open(problem, outcome)
    if (problem.domains.size <= _FEW_OPTIONS).all() and _is_sparse(problem, outcome):
        solve_graph(FactorGraph(problem, takes_soft_counters=True), outcome, _EFFORT)
