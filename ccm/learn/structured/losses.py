"""The structured losses on the array evaluator, for the examples that the core declines: those
that need a solver, an `extern` or `gold` formulas. `core/learning/losses.hpp` has the notation.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ccm.data.ragged import Array
from ccm.errors import ModelError
from ccm.learn.structured.gradients import GoldBatch, Gradients

_TIE_BREAK = 1e-4
"""Makes a tie with the gold a mistake; otherwise averaging may settle it either way."""


class Losses(NamedTuple):
    """Each example's loss, and their gradient. An example with no allowed gold has no loss."""

    values: Array
    gradients: Gradients
    has_gold: Array


Loss = Callable[[GoldBatch, float], Losses]
"""From a batch, and the seconds that inference may take for each example."""


def mistakes(batch: GoldBatch, seconds: float) -> Losses:
    """1 where the best answer is not gold, with the gradient of max f(y) - max f(g)."""
    problem = batch.problem()
    best = batch.best(batch.loss_augmented(problem, _TIE_BREAK), seconds)
    gold, has_gold = batch.gold_choice(problem, seconds)
    wrong = 1.0 * (batch.is_wrong(best.choice) & has_gold & np.isfinite(best.objective))
    return Losses(wrong, batch.gradients(problem, (gold, -wrong), (best.choice, wrong)), has_gold)


def hinge(batch: GoldBatch, seconds: float) -> Losses:
    """max (f(y) + Δ(y)) - max f(g)."""
    problem = batch.problem()
    rival = batch.best(batch.loss_augmented(problem), seconds)
    gold, objective = batch.best_gold(problem, seconds)
    has_gold = objective > -math.inf
    # Under a time limit, the rival may be worse than the gold.
    active = has_gold & batch.is_wrong(rival.choice) & (rival.objective >= objective)
    gradients = batch.gradients(problem, (gold, -1.0 * active), (rival.choice, 1.0 * active))
    return Losses(_excess(rival.objective, objective, active), gradients, has_gold)


def likelihood(batch: GoldBatch, seconds: float, margin: float = 0) -> Losses:
    """log Σ exp (f(y) + margin Δ(y)) - log Σ exp f(g)."""
    problem = batch.problem()
    if batch.observed.all():
        choice, log_gold = batch.best_gold(problem, seconds)
        of_gold = batch.gradients(problem, (choice, 1.0 * (log_gold > -math.inf)))
    else:
        log_gold, of_gold = batch.log_partition(batch.as_gold(problem), np.ones(batch.size))
    has_gold = log_gold != -math.inf
    rivals = batch.loss_augmented(problem, margin) if margin else problem
    log_all, of_all = batch.log_partition(rivals, 1.0 * has_gold)
    values = _excess(log_all, log_gold, has_gold)
    _require_exact(values)
    return Losses(values, {name: of_all[name] - of_gold[name] for name in of_all}, has_gold)


@dataclass(frozen=True)
class SoftmaxMargin:
    """`likelihood` with a margin, as a `Loss`."""

    margin: float

    def __call__(self, batch: GoldBatch, seconds: float) -> Losses:
        return likelihood(batch, seconds, self.margin)


def log_z(batch: GoldBatch, seconds: float) -> Losses:
    """log Σ exp f(y)."""
    values, gradients = batch.log_partition(batch.problem(), np.ones(batch.size))
    _require_exact(values)
    return Losses(values, gradients, np.ones(batch.size, bool))


def _require_exact(values: Array) -> None:
    if np.isnan(values).any():
        raise ModelError(
            "the likelihood (`crf`) needs exact marginals, and this model's variables are too "
            "closely tied for them; use the hinge loss (`ssvm`), or train with `perceptron` or "
            "without the constraints"
        )


def _excess(first: Array, second: Array, wanted: Array) -> Array:
    """max(0, first - second) where wanted, and 0 elsewhere, where both may be -inf."""
    return np.maximum(np.subtract(first, second, out=np.zeros(len(wanted)), where=wanted), 0)
