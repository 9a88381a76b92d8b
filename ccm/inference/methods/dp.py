"""Dynamic programming alone: elimination, or Chu-Liu-Edmonds or Eisner for a `tree`."""

from __future__ import annotations

import math

import numpy as np

from ccm.constraints import Projective, Regular
from ccm.data import ragged
from ccm.errors import LimitError, SolverError
from ccm.ground.blocks import Origin
from ccm.ground.problem import Problem
from ccm.inference.dynamic.elimination import maximise
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import ANY_EFFORT
from ccm.inference.dynamic.trees import TreeCore
from ccm.inference.methods.search import start_locally
from ccm.inference.outcome import Outcome
from ccm.inference.parts.split import Split
from ccm.inference.relaxation import review

_ADVICE = "use the solver `auto` or `dual`"
_EFFORT_IN_A_SECOND = 1_000


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Exact, or refuses a problem that it cannot take in whole."""
    if seconds <= 0:
        start_locally("dp", problem, outcome)
    elif outcome.is_open.any():
        problem = problem.only(outcome.is_open)
        if core := TreeCore.of(problem):
            _span(problem, core, outcome)
        else:
            _eliminate(problem, outcome, seconds)


def _span(problem: Problem, core: TreeCore, outcome: Outcome) -> None:
    split, domains, ids = Split(problem, outcome.is_open), problem.domains, core.tree.ids
    beside = [block.origin for block in split.links]
    for shape in problem.global_constraints:
        is_projection = isinstance(shape, Projective) and shape.array is core.tree.array
        if shape is not core.tree and not (is_projection and core.is_projective):
            beside.append(shape.origin)
    if beside:
        raise _refusal(beside[0], "it ties variables together, beside a `tree`")
    choice = split.choice.copy()
    choice[ids], fails = core.best(split.unary[ragged.spans(split.first[ids], core.sizes)])
    unary = ragged.total(domains.instance, split.unary[split.first + choice], problem.instances)
    bound = np.where(fails, -math.inf, unary + split.constant)
    outcome.record("dp", outcome.is_open, choice, review(problem, choice).objective, bound)


def _eliminate(problem: Problem, outcome: Outcome, seconds: float) -> None:
    graph, wanted = FactorGraph(problem), outcome.is_open
    if not graph.is_whole[wanted].all():
        for number, block in enumerate(problem.coupling()):
            if len(graph.taken[number]) < block.size:
                raise _refusal(block.origin, "it is too wide for a table, and no simple count")
        shape = min(problem.global_constraints, key=lambda shape: isinstance(shape, Regular))
        raise _refusal(shape.origin, "it has no dynamic program of a workable size")
    # A kernel cannot be interrupted, so the time limit caps its tables beforehand.
    choice, bound = maximise(graph, wanted, min(ANY_EFFORT, seconds * _EFFORT_IN_A_SECOND))
    if (bound[wanted] == math.inf).any():
        within = " within the time limit" if seconds < math.inf else ""
        raise LimitError(
            f"this problem is too wide for `dp`{within}: its rules and scores tie too many "
            f"variables together at once; {_ADVICE}"
        )
    outcome.record("dp", wanted, choice, review(problem, choice).objective, bound)
    if outcome.is_open.any():
        raise LimitError(f"this problem's counts have too many states for `dp`; {_ADVICE}")


def _refusal(origin: Origin, reason: str) -> SolverError:
    what = f"`{origin.name}`" if origin.name else "this statement"
    return SolverError(f"`dp` cannot take {what}: {reason}; {_ADVICE}", origin.span)
