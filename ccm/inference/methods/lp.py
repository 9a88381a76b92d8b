"""The linear relaxation, rounded. It proves its answer where its optimum is whole."""

from __future__ import annotations

import time

from ccm.ground.problem import Problem
from ccm.ilp.encode.exclusions import with_cliques
from ccm.inference.linear import solve_linear
from ccm.inference.methods.hill_climb import repair
from ccm.inference.outcome import Outcome


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """A rounded solution that breaks a rule is mended by hill climbing."""
    outcome.record_argmax("lp", problem)
    if seconds > 0 and (count := int(outcome.is_open.sum())):
        deadline = time.monotonic() + seconds * count
        candidates = solve_linear(with_cliques(problem), outcome, deadline)
        repair("lp", problem, outcome, candidates[-1], (deadline - time.monotonic()) / count)
