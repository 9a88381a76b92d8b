"""Gibbs sampling with annealing, on several chains at once, and then a climb from the best state.

A broken hard rule is a penalty that grows as the chains cool.
"""

from __future__ import annotations

import math
import time

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.methods.hill_climb import climb
from ccm.inference.methods.search import search_parts
from ccm.inference.outcome import Outcome
from ccm.inference.parts.moves import independent_moves, score_scale, sweep_cells
from ccm.inference.parts.part import Part

_SWEEPS = 50
_MOST_CHAINS, _CELLS_IN_A_SWEEP = 16, 100_000
_HOT, _COLD = (0.5, 0.1), (0.02, 4.0)
"""A temperature and a penalty, in units of the typical difference between a variable's scores."""


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Each part has the same seed, so an answer does not depend on its batch."""
    outcome.record_argmax("gibbs", problem)
    search_parts("gibbs", _anneal, problem, outcome, seconds)


def _anneal(part: Part, deadline: float) -> tuple[Array, float]:
    best = climb(part, part.best_state, deadline)
    top = part.objective(best[None])[0]
    if top >= part.ceiling or time.monotonic() > deadline:
        return best, math.inf
    chains = int(np.clip(_CELLS_IN_A_SWEEP / sweep_cells(part), 1, _MOST_CHAINS))
    groups, states = independent_moves(part, chains), np.tile(part.best_state, (chains, 1))
    random = np.random.default_rng(0)
    for temperature, penalty in np.geomspace(_HOT, _COLD, _SWEEPS) * score_scale(part):
        for moves in groups:
            if time.monotonic() > deadline:
                return best, math.inf
            terms, faults = moves.judge(states)
            noise = temperature * random.gumbel(size=terms.shape)
            moves.take_best(states, moves.unary + terms - penalty * faults + noise)
        objectives = part.objective(states)
        if objectives.max() > top:
            best, top = states[objectives.argmax()].copy(), objectives.max()
    ends = np.array([climb(part, start, deadline) for start in (best, states[0])])
    return ends[part.objective(ends).argmax()], math.inf
