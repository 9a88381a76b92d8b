"""Hill climbing: mend the broken rules, and then make compound moves until none gains."""

from __future__ import annotations

from ccm.core.graphs import Effort
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference import costs, incumbents
from ccm.inference.methods.search import propagate
from ccm.inference.outcome import Outcome


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Starts from the hint, and from each variable's best value."""
    climb("hill_climb", problem, outcome, propagate("hill_climb", problem, outcome, seconds))


def climb(
    method: str, problem: Problem, outcome: Outcome, seconds: float, start: Array | None = None
) -> None:
    """In the instances that are still open, perhaps from another method's candidate."""
    effort = Effort(costs.SEARCH_BY_NAME, anneals=False)
    incumbents.search(method, problem, outcome, seconds, effort, start)
