"""Cutting planes (Riedel and Clarke, 2006): solve the integer program with no rules, add the
groundings that its answer violates, and solve again.
"""

from __future__ import annotations

import math
import time

from ccm import clock
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.ilp.solvers import registry
from ccm.inference.integer import solve_integer, steered
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import Relaxation

_NAME = "cutting_plane"


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Exact, given time."""
    start = outcome.record_argmax(_NAME, problem)
    for instance in outcome.is_open.nonzero()[0].tolist() if seconds > 0 else ():
        with clock.until(deadline := clock.after(seconds)):
            _cut(problem, outcome, instance, start, deadline)


def _cut(whole: Problem, outcome: Outcome, instance: int, start: Array, deadline: float) -> None:
    wanted, highs = whole.mask(instance), registry.backend("highs")
    assert highs
    relaxation, candidates = Relaxation(whole.only(wanted)), [start]
    relaxation.take_whole(most_hard=0, most_soft=0)
    relaxation.tighten(relaxation.evaluate(start), wanted, wanted)
    while True:
        matrix, steering = steered(relaxation, outcome, instance, outcome.options.gap)
        answer = highs(matrix, deadline - time.monotonic(), steering)
        if answer.solution is None:
            if answer.status == "infeasible":
                outcome.record(_NAME, wanted, None, -math.inf, outcome.objective)
            return
        solution = answer.solution.round()
        candidates.append(relaxation.encoder.columns.choice(solution))
        evaluation = relaxation.evaluate(candidates[-1])
        bound = relaxation.bound(solution, evaluation)[instance] + answer.gap
        outcome.record(_NAME, wanted, candidates[-1], evaluation.objective, bound)
        if not outcome.is_open[instance] or answer.status != "optimal":
            return
        if not relaxation.tighten(evaluation, wanted, wanted).any():
            break
    # No rule is left to add, so the solver's tolerances are in the way.
    solve_integer(whole, outcome, instance, highs, _NAME, deadline, candidates)
