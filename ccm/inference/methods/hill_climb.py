"""Hill climbing: make the best change of one variable, until none helps.

Mending a broken hard rule comes before any gain. Where no single change mends one, the climb
walks on, and does not undo its last steps.
"""

from __future__ import annotations

import math
import time

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.methods.search import search_parts
from ccm.inference.outcome import Outcome
from ccm.inference.parts.moves import Moves
from ccm.inference.parts.part import Part

_STEPS_WITHOUT_MENDING = 60
_TABU_STEPS = 7
_NEGLIGIBLE = 1e-9


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Starts from each variable's best value."""

    def search(part: Part, deadline: float) -> tuple[Array, float]:
        return climb(part, part.best_state, deadline), math.inf

    outcome.record_argmax("hill_climb", problem)
    search_parts("hill_climb", search, problem, outcome, seconds)


def repair(method: str, problem: Problem, outcome: Outcome, choice: Array, seconds: float) -> None:
    """Climb from another method's candidate, in the instances that are still open."""

    def search(part: Part, deadline: float) -> tuple[Array, float]:
        return climb(part, part.states_of(choice[part.ids]), deadline), math.inf

    if seconds > 0:
        search_parts(method, search, problem, outcome, seconds)


def climb(part: Part, start: Array, deadline: float) -> Array:
    """A state that no single change improves, if an allowed one is reached."""
    moves, state = Moves(part, part.free, 1), start.copy()
    faults = fewest = part.judge(state[None])[1][0]
    tabu_until, step, mended_at = np.zeros(len(moves.variable)), 0, 0
    while time.monotonic() < deadline and not (
        faults and step > mended_at + _STEPS_WITHOUT_MENDING
    ):
        terms, broken = (each[0] for each in moves.judge(state[None]))
        current = (moves.first + state[moves.variables]).repeat(moves.sizes)
        worth = terms + moves.unary
        gain, harm = worth - worth[current], broken - broken[current]
        if faults:
            is_open = (broken[current] > 0) & (current != np.arange(len(current)))
            is_open &= (tabu_until <= step) | (faults + harm < fewest)
            is_open &= harm == harm[is_open].min(initial=math.inf)
        else:
            is_open = (harm == 0) & (gain > _NEGLIGIBLE * (1 + abs(worth)))
        step += 1
        if is_open.any():
            move = is_open.nonzero()[0][gain[is_open].argmax()]
            state[moves.variable[move]], faults = moves.option[move], faults + harm[move]
            tabu_until[current[move]] = step + _TABU_STEPS
        elif not faults:
            break
        if faults < fewest:
            fewest, mended_at = faults, step
    return state
