"""The losses of inference-based training. Each gives a loss, and minus its gradient."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ccm.errors import ModelError
from ccm.learn import problems
from ccm.learn.structured.minibatches import Counts, MiniBatch

_TIE_BREAK = 1e-4
"""Makes a tie with the gold a mistake; otherwise averaging may settle it either way."""

Loss = Callable[[MiniBatch, float], tuple[float, Counts]]
"""From a mini-batch, and the seconds that inference may take for each example."""


def mistakes(batch: MiniBatch, seconds: float) -> tuple[float, Counts]:
    """The number of examples whose best answer is not gold."""
    problem = batch.problem()
    ties = problems.differing(problem, batch.choice, batch.observed, _TIE_BREAK)
    best = batch.best(problems.with_blocks(problem, ties), seconds)
    gold, is_possible = batch.gold_choice(problem, seconds)
    wrong = 1.0 * (batch.is_wrong(best.choice) & is_possible & np.isfinite(best.objective))
    return wrong.sum(), batch.counts(problem, (gold, wrong), (best.choice, -wrong))


def hinge(batch: MiniBatch, seconds: float) -> tuple[float, Counts]:
    """By how much the gold fails to beat each answer by its number of wrong variables."""
    problem = batch.problem()
    margins = problems.differing(problem, batch.choice, batch.observed)
    rival = batch.best(problems.with_blocks(problem, margins), seconds)
    gold, objective = batch.best_gold(problem, seconds)
    active = batch.is_wrong(rival.choice) & (rival.objective >= objective) & (objective > -math.inf)
    counts = batch.counts(problem, (gold, 1.0 * active), (rival.choice, -1.0 * active))
    return (rival.objective[active] - objective[active]).sum(), counts


def likelihood(batch: MiniBatch, seconds: float) -> tuple[float, Counts]:
    """Minus the log of the summed probability of the gold assignments."""
    problem = batch.problem()
    gold, objective = batch.best_gold(problem, seconds)
    usable = objective > -math.inf
    expected, log_z, exact = batch.expected(problem, 1.0 * usable)
    if batch.observed.all():
        counts = batch.counts(problem, (gold, 1.0 * usable))
    else:
        counts, objective, is_summed = batch.expected(batch.as_gold(problem), 1.0 * usable)
        exact = exact & is_summed
    if not exact[usable].all():
        raise ModelError(
            "`crf` needs exact marginals, and this model's variables are too closely tied for "
            "them; train with `ssvm` or `perceptron`, or without the constraints"
        )
    loss = (log_z[usable] - objective[usable]).sum()
    return loss, {name: counts[name] - expected[name] for name in counts}
