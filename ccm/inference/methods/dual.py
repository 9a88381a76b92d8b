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
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.methods.decomposition import Decomposition
from ccm.inference.methods.hill_climb import repair
from ccm.inference.methods.prices import CounterPrices, RowPrices
from ccm.inference.outcome import Outcome

_ROUNDS = 100
_SHARE_FOR_ROUNDS = 0.8


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Where a gap remains, hill climbing starts from the candidate of the lowest bound."""
    outcome.record_argmax("dual", problem)
    if seconds > 0 and (count := int(outcome.is_open.sum())):
        began, allowed = time.monotonic(), seconds * count
        closest = _descend(
            problem.only(outcome.is_open), outcome, began + allowed * _SHARE_FOR_ROUNDS
        )
        repair("dual", problem, outcome, closest, (began + allowed - time.monotonic()) / count)


def _descend(problem: Problem, outcome: Outcome, deadline: float) -> Array:
    parts, domains = Decomposition(problem, outcome.is_open), problem.domains
    counters, rows = CounterPrices(parts.counters, domains.size, parts.first), RowPrices(parts.rest)
    for pairs in parts.pairs:
        counters.add_pairs(*pairs)
    closest, lowest = problem.unary.best_choice, np.full(problem.instances, math.inf)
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
        closest = np.where((active & (bound < lowest))[domains.instance], choice, closest)
        lowest = np.minimum(lowest, bound)
        rows.tighten(choice, outcome.is_open)
        helpers = np.append(helpers, rows.builder.lower[len(helpers) :])
        rows.multipliers.move(rows.totals(choice, helpers), outcome.is_open)
        counters.multipliers.move(counters.totals(choice), outcome.is_open)
    return closest
