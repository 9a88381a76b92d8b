"""Lagrangian relaxation and dual decomposition.

The tractable parts are solved exactly, and the rules that they leave out become prices, which
rise while a rule is violated. Every round gives a bound; an answer that meets one is optimal.
"""

from __future__ import annotations

import math
import time

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference import costs
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.methods.decomposition import Decomposition
from ccm.inference.methods.hill_climb import climb
from ccm.inference.methods.prices import CounterPrices, RowPrices
from ccm.inference.outcome import Outcome
from ccm.inference.sharing import together

_ROUNDS = 100


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Where a gap remains, hill climbing starts from the candidate of the lowest bound."""
    closest = outcome.record_argmax("dual", problem).copy()

    def stage(deadline: float) -> None:
        _descend(problem.only(outcome.is_open), outcome, deadline, closest)

    used = together(outcome, costs.SHARE_FOR_PROOFS * seconds, stage) if seconds > 0 else 0.0
    climb("dual", problem, outcome, seconds - used, closest)


def _descend(problem: Problem, outcome: Outcome, deadline: float, closest: Array) -> None:
    parts, domains = Decomposition(problem, outcome.is_open), problem.domains
    counters, rows = CounterPrices(parts.counters, domains.size, parts.first), RowPrices(parts.rest)
    for pairs in parts.pairs:
        counters.add_pairs(*pairs)
    lowest = np.full(problem.instances, math.inf)
    for _ in range(_ROUNDS):
        active, unary = outcome.is_open, parts.unary.copy()
        if not active.any() or time.monotonic() > deadline:
            break
        helpers, bound = rows.charge(unary, parts.first)
        choice, value = parts.best(unary, counters.charge(unary), active)
        for prices in (counters, rows):
            value += prices.multipliers.constant(problem.instances)
        bound += value
        outcome.record("dual", active, choice, RelaxedEvaluation(problem, choice).objective, bound)
        np.copyto(closest, choice, where=(active & (bound < lowest))[domains.instance])
        lowest = np.minimum(lowest, bound)
        rows.tighten(choice, outcome.is_open)
        helpers = np.append(helpers, rows.builder.lower[len(helpers) :])
        rows.multipliers.move(rows.totals(choice, helpers), outcome.is_open)
        counters.multipliers.move(counters.totals(choice), outcome.is_open)
