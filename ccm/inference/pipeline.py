"""Solving a ground problem: the core's decoders, then the LP, then branch and cut.

Each stage records a candidate and a bound, and leaves open the instances where they do not meet.
"""

from __future__ import annotations

import functools
import importlib
import math
import time

import numpy as np

from ccm.core import graphs
from ccm.errors import SolverError, suggestion
from ccm.ground.problem import Problem
from ccm.ilp.encode.exclusions import with_cliques
from ccm.ilp.solvers import registry
from ccm.inference import costs
from ccm.inference.branching import branch
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.integer import solve_integer
from ccm.inference.linear import solve_linear
from ccm.inference.outcome import Outcome
from ccm.inference.portfolio import Portfolio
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
    outcome, began = outcome or Outcome(problem), time.monotonic()
    if solver == "auto":
        _decode(problem, outcome, seconds)
        relax(problem, outcome, seconds - (time.monotonic() - began) / problem.instances)
        return outcome
    with stage(solver):
        if backend := registry.backend(solver):
            for instance in outcome.is_open.nonzero()[0].tolist():
                deadline = time.monotonic() + seconds
                solve_integer(problem, outcome, instance, backend, solver, deadline)
        else:
            method = importlib.import_module(f"ccm.inference.methods.{solver}")
            method.solve(problem, outcome, seconds)
    return outcome


def _decode(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """The core's decoders and search, on all of the problem that they can take."""
    if seconds <= 0 or not costs.suits_the_decoders(problem):
        return
    with stage("core"):
        whole, wanted = graphs.FactorGraphs(problem), outcome.is_open
        choice, objective, bound, method = graphs.decode(whole.chunk(), wanted, seconds)
        if not whole.is_whole[wanted].all():
            found = RelaxedEvaluation(problem, choice, whole.taken)
            objective = found.objective
            bound = np.where(np.isfinite(bound), np.nan_to_num(bound) + found.omitted, bound)
        outcome.record(method, wanted, choice, objective, bound)


def relax(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """The stages after the decoders, for the instances that those left open."""
    if not outcome.is_open.any():
        return
    began = time.monotonic()
    with stage("lp"):
        problem = _still_open(problem, outcome)
        if seconds <= 0:
            outcome.record_argmax("argmax", problem)
            return
        problem = with_cliques(problem)
        candidates = solve_linear(problem, outcome, began + seconds)
    if not len(remaining := outcome.is_open.nonzero()[0]):
        return
    with stage("integer"):
        problem = _still_open(problem, outcome)
        goes_whole = costs.large_and_sparse(problem)
        left = seconds - (time.monotonic() - began) / len(remaining)
        for instance in remaining.tolist():
            deadline = time.monotonic() + left
            start = None if goes_whole[instance] else candidates
            if start is not None:
                branch(problem, outcome, instance, start, time.monotonic() + left / 2)
            if outcome.is_open[instance]:
                backend = functools.partial(registry.guarded, Portfolio().solve)
                solve_integer(problem, outcome, instance, backend, "lp", deadline, start)


def _still_open(problem: Problem, outcome: Outcome) -> Problem:
    """Copying out the open instances pays only if many are settled."""
    is_open = outcome.is_open
    return problem.only(is_open) if 2 * is_open.sum() <= problem.instances else problem
