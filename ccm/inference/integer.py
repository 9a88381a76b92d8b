"""An integer program for one instance: the last stage of `auto`, and the solvers by name.

No answer is taken on trust. It is rounded and judged by the formulas; if it falls short of what
the solver claimed, it is cut off and the solver asked again.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ccm.constraints import Regular
from ccm.data.ragged import Array
from ccm.errors import SolverError
from ccm.ground.problem import Problem
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import Backend, Steering
from ccm.inference import costs
from ccm.inference.outcome import Outcome, tolerance
from ccm.inference.relaxation import COST_FLOOR, Relaxation

_MOST_REFUSALS = 200


def solve_integer(
    whole: Problem,
    outcome: Outcome,
    instance: int,
    backend: Backend,
    method: str,
    deadline: float,
    candidates: Sequence[Array] | None = None,
) -> None:
    """Large rules start from the rows that `candidates` violate; without any, all go in."""
    wanted = whole.mask(instance)
    problem = whole.only(wanted)
    for floor in (COST_FLOOR, -math.inf):
        relaxation = Relaxation(problem, floor)
        if candidates is None:
            relaxation.take_everything(wanted)
        else:
            _start_lazily(relaxation, wanted, candidates)
        if _search(relaxation, outcome, instance, backend, method, deadline):
            return


def _start_lazily(relaxation: Relaxation, wanted: Array, candidates: Sequence[Array]) -> None:
    relaxation.take_whole(costs.ROWS_AT_ONCE, costs.ROWS_AT_ONCE)
    for constraint in relaxation.problem.global_constraints:
        if isinstance(constraint, Regular):
            relaxation.encoder.add_global(constraint)
    own = wanted[relaxation.problem.domains.instance]
    for choice in {candidate[own].tobytes(): candidate for candidate in candidates}.values():
        evaluation = relaxation.evaluate(choice)
        evaluation.broken = [each for each in evaluation.broken if not isinstance(each[0], Regular)]
        relaxation.tighten(evaluation, wanted, wanted)


def _search(
    relaxation: Relaxation,
    outcome: Outcome,
    instance: int,
    backend: Backend,
    method: str,
    deadline: float,
) -> bool:
    """Gives False if it has to start again with the true costs."""
    problem, encoder = relaxation.problem, relaxation.encoder
    wanted, refusals, most_rows = problem.mask(instance), 0, costs.ROWS_AT_ONCE
    gap = outcome.options.gap
    while True:
        matrix, steering = steered(relaxation, outcome, instance, gap)
        answer = backend(matrix, deadline - time.monotonic(), steering)
        method = answer.solver or method
        if answer.solution is None:
            if answer.status == "infeasible" and not refusals and _has_answer(outcome, instance):
                raise SolverError(f"{method} calls infeasible an instance that has an answer")
            # Only what was already recorded has been cut off.
            bound = outcome.objective if answer.status == "infeasible" else math.inf
            outcome.record(method, wanted, None, -math.inf, bound)
            return True
        solution = answer.solution.round()
        choice = encoder.columns.choice(solution)
        evaluation = relaxation.evaluate(choice)
        claimed = relaxation.bound(solution, evaluation)
        bound = (
            np.maximum(claimed + answer.gap, outcome.objective)
            if answer.gap < math.inf
            else math.inf
        )
        outcome.record(method, wanted, choice, evaluation.objective, bound)
        if not outcome.is_open[instance] or answer.status != "optimal":
            return True
        if not relaxation.is_complete and relaxation.tighten(evaluation, wanted, wanted).any():
            # Each round starts from scratch, so ever larger rules stop waiting for their turn.
            most_rows = min(costs.GROWTH * most_rows, costs.MOST_ROWS_AT_ONCE)
            relaxation.take_whole(most_rows, most_rows)
            continue
        if encoder.cut_boundaries(evaluation.assignment, solution):
            continue
        if gap:  # The solver measures it in its own way.
            gap = 0.0
            continue
        is_as_claimed = (evaluation.objective >= claimed - tolerance(evaluation.objective))[
            instance
        ]
        if encoder.has_raised_costs and not is_as_claimed:
            return False
        refusals += 1
        if refusals > _MOST_REFUSALS:
            if _has_answer(outcome, instance):
                return True
            raise SolverError(f"{method} keeps returning answers that break the constraints")
        encoder.exclude(
            (encoder.columns.is_made & wanted[problem.domains.instance]).nonzero()[0],
            choice,
            instance,
        )


def steered(
    relaxation: Relaxation, outcome: Outcome, instance: int, gap: float
) -> tuple[Matrix, Steering]:
    """The program so far, with the incumbent or the hint to start from."""
    encoder, best = relaxation.encoder, relaxation.problem.unary.best_choice
    matrix, start, listener = encoder.builder.matrix(), outcome.start, outcome.options.listener
    point = None
    if (start[outcome.owner == instance] >= 0).any():
        point = encoder.columns.point(np.where(start < 0, best, start))
        point = point.clip(matrix.lower, matrix.upper)
    if gap or listener:
        whole = relaxation.bound(np.zeros(len(matrix.cost)), relaxation.evaluate(best))[instance]
        matrix = replace(matrix, offset=whole if math.isfinite(whole) else 0.0)

    def report(objective: float, bound: float) -> None:
        assert listener
        # A solution may break rows that are not there yet.
        objective = objective if relaxation.is_complete else -math.inf
        listener(max(objective, outcome.objective[instance]), min(bound, outcome.bound[instance]))

    # Solvers divide by the objective, where ccm divides by the bound.
    return matrix, Steering(point, gap / (1 + gap), report if listener else None)


def _has_answer(outcome: Outcome, instance: int) -> bool:
    return bool(outcome.objective[instance] > -math.inf)
