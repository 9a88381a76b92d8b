"""CP-SAT and HiGHS in turns that grow, since either can be a hundred times quicker than the other.

Clause learning wins on most small programs, and wherever the relaxation is weak. A turn is counted
in work and not by the clock, so the same solver ends it on every run.
"""

from __future__ import annotations

import math
import sys
import time
from dataclasses import replace

from ccm.clock import OutOfTime
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers import highs
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Steering
from ccm.ilp.solvers.rounding import extents
from ccm.ilp.solvers.stopping import load
from ccm.inference import costs

_ROUNDING = 1e-7
_WIDEST_FOR_CPSAT = 1e6


class Portfolio:
    """For one program, which may grow between calls. The last call's winner goes on first."""

    def __init__(self) -> None:
        self.order: list[str] = []
        self.turns = {"cpsat": costs.FIRST_CPSAT_TURN, "highs": costs.FIRST_HIGHS_TURN}

    def solve(self, matrix: Matrix, seconds: float, steering: Steering = UNSTEERED) -> Answer:
        deadline, best, bound = time.monotonic() + seconds, Answer("unknown"), math.inf
        self.order = self.order or _first_order(matrix, seconds)
        while (left := deadline - time.monotonic()) > 0:
            name = self.order[0]
            try:
                answer = self._turn(name, matrix, left, steering)
            except OutOfTime:
                break
            if answer.status in ("optimal", "infeasible"):
                return replace(answer, solver=name)
            if answer.solution is not None:
                bound = min(bound, _worth(matrix, answer) + answer.gap)
            if _worth(matrix, answer) > _worth(matrix, best):
                best, steering = (
                    replace(answer, solver=name),
                    replace(steering, start=answer.solution),
                )
            self.turns[name] *= costs.GROWTH
            self.order.reverse()
        return replace(best, gap=max(bound - _worth(matrix, best), 0.0))

    def _turn(self, name: str, matrix: Matrix, seconds: float, steering: Steering) -> Answer:
        if name == "highs":
            nodes = self.turns[name] if len(self.order) > 1 else math.inf
            return highs.solve(matrix, seconds, steering, nodes)
        # CP-SAT leaves if it cannot be loaded, refuses the numbers, or has to round them too much.
        try:
            cpsat = load("ccm.ilp.solvers.cpsat")
            answer = cpsat.solve(matrix, seconds, steering, self.turns[name])
        except (ImportError, SolverError):
            self.order.remove(name)
            return Answer("unknown")
        if answer.status == "optimal" and answer.gap > _ROUNDING and not steering.gap:
            self.order.remove(name)
            return replace(answer, status="feasible")
        return answer


def _first_order(matrix: Matrix, seconds: float) -> list[str]:
    if seconds < costs.SECONDS_TO_LOAD_CPSAT and "ccm.ilp.solvers.cpsat" not in sys.modules:
        return ["highs"]
    # Propagation may step through a wide range one value at a time.
    if extents(matrix.lower, matrix.upper).max() > _WIDEST_FOR_CPSAT:
        return ["highs"]
    is_large = len(matrix.rows.columns) > costs.TERMS_FOR_HIGHS
    return ["highs", "cpsat"] if is_large else ["cpsat", "highs"]


def _worth(matrix: Matrix, answer: Answer) -> float:
    return -math.inf if answer.solution is None else float(matrix.cost @ answer.solution)
