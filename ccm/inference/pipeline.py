"""Solving a ground problem: the core's decoders, then the LP, then branch and cut.

Each stage records a candidate and a bound, and leaves open the instances where they do not meet.
Local search supplies candidates between them, and has the last share of a time limit.
"""

from __future__ import annotations

import functools
import importlib
import math
import time

import numpy as np

from ccm import clock
from ccm.core import graphs
from ccm.data.ragged import Array
from ccm.errors import SolverError, suggestion
from ccm.ground.problem import Problem
from ccm.ilp.encode.exclusions import with_cliques
from ccm.ilp.solvers import registry
from ccm.inference import costs, incumbents, priorities
from ccm.inference.branching import branch
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.integer import solve_integer
from ccm.inference.linear import solve_linear
from ccm.inference.outcome import Outcome
from ccm.inference.portfolio import Portfolio
from ccm.inference.sharing import together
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
    outcome = outcome or Outcome(problem)
    if problem.ranked:
        deadline = clock.after(seconds * problem.instances)
        problem, is_proved = priorities.narrow(problem, _stage_solver(solver), seconds, outcome)
        solve(problem, solver, clock.left(deadline) / problem.instances, outcome)
        # A lower cost at some priority may go with any objective.
        outcome.bound = np.where(is_proved, outcome.bound, math.inf)
        return outcome
    if (outcome.hint >= 0).any():
        incumbents.offer("hint", problem, outcome, outcome.hint)
    if solver == "auto":
        relax(problem, outcome, seconds - _decode(problem, outcome, seconds))
        return outcome
    with stage(solver):
        if backend := registry.backend(solver):
            for instance in outcome.is_open.nonzero()[0].tolist():
                with clock.until(deadline := clock.after(seconds)):
                    solve_integer(problem, outcome, instance, backend, solver, deadline)
        elif outcome.is_open.any():
            method = importlib.import_module(f"ccm.inference.methods.{solver}")
            method.solve(problem, outcome, seconds)
    return outcome


def narrowed(
    problem: Problem, solver: str = "auto", seconds: float = math.inf
) -> tuple[Problem, Array]:
    """The problem with hard rules in the place of its priorities, and where those are proved."""
    if not problem.ranked:
        return problem, np.ones(problem.instances, bool)
    return priorities.narrow(problem, _stage_solver(solver), seconds, Outcome(problem))


def _stage_solver(solver: str) -> priorities.Solve:
    return lambda stage, seconds, outcome: solve(stage, solver, seconds, outcome)


def _decode(problem: Problem, outcome: Outcome, seconds: float) -> float:
    """The core's decoders and search, on all that they can take. Gives the seconds that each of the
    instances which are still open may have used.
    """
    began, wanted = time.monotonic(), outcome.is_open
    if seconds <= 0 or not wanted.any() or not costs.suits_the_decoders(problem):
        return 0.0
    with stage("core"):
        whole = graphs.FactorGraphs(problem)
        is_whole, chunk = whole.is_whole[wanted].all(), whole.chunk()
        shared = (time.monotonic() - began) / wanted.sum()
        # An answer that may break a rule which was left out is not worth all the time.
        allowed = (seconds - shared) * (1.0 if is_whole else 1 - costs.SHARE_FOR_PROOFS)
        options = outcome.options if is_whole else outcome.options._replace(gap=0.0, listener=None)
        found = graphs.decode(chunk, wanted, allowed, outcome.start, options)
        if is_whole:
            outcome.record(found.method, wanted, found.choice, found.objective, found.bound)
        else:
            checked = time.monotonic()
            with clock.until(began + seconds * wanted.sum()):
                evaluation = RelaxedEvaluation(problem, found.choice, whole.taken)
                most = np.nan_to_num(found.bound) + evaluation.omitted
                bound = np.where(np.isfinite(found.bound), most, found.bound)
                outcome.record(found.method, wanted, found.choice, evaluation.objective, bound)
            shared += (time.monotonic() - checked) / wanted.sum()
    # One that has used all its time must not take that of the others.
    outcome.leave(found.seconds > costs.SHARE_THAT_IS_ALL * seconds)
    return shared + found.seconds[outcome.is_open].max(initial=0)


def relax(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """The stages after the decoders, for the instances that those left open."""
    if not outcome.is_open.any():
        return
    problem = _still_open(problem, outcome)
    if not costs.suits_the_decoders(problem) or problem.lazy:  # Its LP may take all the time.
        seconds -= together(outcome, seconds, lambda _: _offer_nothing(problem, outcome))
    elif seconds <= 0:
        outcome.record_argmax("argmax", problem)
        _offer_nothing(problem, outcome)
    if seconds <= 0:
        return
    tight, candidates = problem, [problem.unary.best_choice]

    def solve_lp(deadline: float) -> None:
        nonlocal tight
        tight = with_cliques(problem) if tight is problem else tight
        solve_linear(tight, outcome, deadline, candidates)

    with stage("lp"):
        used = together(outcome, costs.SHARE_FOR_PROOFS * seconds, solve_lp)
    if not outcome.is_open.any():
        return
    tight = _still_open(tight, outcome)
    goes_whole = costs.large_and_sparse(tight)
    for instance in outcome.is_open.nonzero()[0].tolist():
        end = clock.after(seconds - used)
        deadline = clock.after(costs.SHARE_FOR_PROOFS * seconds - used)
        with outcome.focused_on(problem.mask(instance)):
            start = None if goes_whole[instance] else candidates
            with stage("integer"), clock.until(deadline):
                clock.check()
                if start is not None:
                    branch(tight, outcome, instance, start, clock.after(clock.left(deadline) / 2))
                rounding = graphs.Effort(costs.SEARCH_AFTER_THE_LP)
                _search(problem, outcome, clock.left(deadline) / 3, rounding, candidates[-1])
                if outcome.is_open.any():
                    backend = functools.partial(registry.guarded, Portfolio().solve)
                    solve_integer(tight, outcome, instance, backend, "lp", deadline, start)
            is_given_up = outcome.options.has_fallback and outcome.objective[instance] == -math.inf
            if end < math.inf and not is_given_up:
                with stage("local search"), clock.until(end):
                    _search(problem, outcome, clock.left(end), graphs.Effort(math.inf))


def _search(
    problem: Problem,
    outcome: Outcome,
    seconds: float,
    effort: graphs.Effort,
    start: Array | None = None,
) -> None:
    _offer_nothing(problem, outcome)
    if outcome.is_open.any() and costs.suits_the_core(problem):
        incumbents.search("local_search", problem, outcome, seconds, effort, start)


def _offer_nothing(problem: Problem, outcome: Outcome) -> None:
    """Many rules hold where nothing is chosen or linked, which is mostly each first option."""
    if (outcome.objective[outcome.is_open] == -math.inf).any():
        incumbents.offer("local_search", problem, outcome, np.zeros_like(outcome.choice))


def _still_open(problem: Problem, outcome: Outcome) -> Problem:
    """Copying out the open instances pays only if many are settled."""
    is_open = outcome.is_open
    return problem.only(is_open) if 2 * is_open.sum() <= problem.instances else problem
