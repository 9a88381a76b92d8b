"""The linear relaxation, rounded. It proves its answer where its optimum is whole."""

from __future__ import annotations

from ccm.ground.problem import Problem
from ccm.ilp.encode.exclusions import with_cliques
from ccm.inference import costs
from ccm.inference.linear import solve_linear
from ccm.inference.methods.hill_climb import climb
from ccm.inference.outcome import Outcome
from ccm.inference.sharing import together


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """A rounded solution that breaks a rule is mended by hill climbing."""
    candidates = [outcome.record_argmax("lp", problem)]

    def stage(deadline: float) -> None:
        solve_linear(with_cliques(problem), outcome, deadline, candidates)

    used = together(outcome, costs.SHARE_FOR_PROOFS * seconds, stage) if seconds > 0 else 0.0
    climb("lp", problem, outcome, seconds - used, candidates[-1])
