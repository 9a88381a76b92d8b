"""Annealed sampling over compound moves and blocks, and then a climb from the best state."""

from __future__ import annotations

from ccm.core.graphs import Effort
from ccm.ground.problem import Problem
from ccm.inference import costs, incumbents
from ccm.inference.methods.search import propagate
from ccm.inference.outcome import Outcome


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Each instance has the same seed, so an answer does not depend on its batch."""
    seconds = propagate("gibbs", problem, outcome, seconds)
    incumbents.search("gibbs", problem, outcome, seconds, Effort(costs.SEARCH_BY_NAME))
