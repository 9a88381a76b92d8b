"""Dynamic programming alone: elimination, or Chu-Liu-Edmonds or Eisner for a `tree`."""

from __future__ import annotations

import math

from ccm.core.graphs import FactorGraphs, decode_directly
from ccm.errors import LimitError, SolverError
from ccm.ground.blocks import Origin
from ccm.ground.problem import Problem
from ccm.inference.outcome import Outcome

_ADVICE = "use the solver `auto` or `dual`"


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Exact, or refuses a problem that no decoder takes in whole."""
    wanted, domains = outcome.is_open, problem.domains
    if seconds <= 0:
        outcome.record_argmax("dp", problem)
        return
    domains.limits.require("max_cells", domains.size.sum(dtype=float), "the number of values")
    graphs = FactorGraphs(problem)
    if not graphs.is_whole[wanted].all():
        for number, block in enumerate(problem.coupling()):
            if len(graphs.taken.get(number, ())) < block.size:
                raise _refusal(block.origin)
    chunk = graphs.chunk()
    cost, obstacle = chunk.direct_cost(wanted.nonzero()[0])
    if obstacle is not None:
        raise _refusal(graphs.origins[obstacle])
    if cost == math.inf:
        raise LimitError(
            "this problem is too wide for `dp`: its rules and scores tie too many variables "
            f"together at once; {_ADVICE}"
        )
    found = decode_directly(chunk, wanted, seconds)
    outcome.record("dp", wanted, found.choice, found.objective, found.bound)
    if outcome.is_open.any() and seconds == math.inf:
        raise LimitError(f"this problem's counts have too many states for `dp`; {_ADVICE}")
    if outcome.is_open.any():
        outcome.record_argmax("dp", problem)


def _refusal(origin: Origin) -> SolverError:
    what = f"`{origin.name}`" if origin.name else "this statement"
    reason = "it ties too many variables together, and is no simple count"
    return SolverError(f"`dp` cannot take {what}: {reason}; {_ADVICE}", origin.span)
