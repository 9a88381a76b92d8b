"""Try every assignment of each independent part."""

from __future__ import annotations

import math
import time

from ccm.data.ragged import Array
from ccm.errors import LimitError
from ccm.ground.problem import Problem
from ccm.inference.methods.search import search_parts
from ccm.inference.outcome import Outcome
from ccm.inference.parts.part import Part


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Refuses a part with more than `max_cells` assignments."""
    search_parts("exhaustive", _try_all, problem, outcome, seconds)


def _try_all(part: Part, deadline: float) -> tuple[Array, float]:
    if part.count > (most := part.domains.limits.max_cells):
        raise LimitError(
            f"`exhaustive` would have to try about 10^{math.log10(part.count):.0f} assignments of "
            f"{len(part.free)} connected variables, which is past the limit max_cells = {most:,}"
        )
    best, top = part.best_state, -math.inf
    for states in part.every_state():
        if time.monotonic() > deadline:
            return best, math.inf
        objectives = part.objective(states)
        if objectives.max() > top:
            best, top = states[objectives.argmax()], objectives.max()
    return best, top
