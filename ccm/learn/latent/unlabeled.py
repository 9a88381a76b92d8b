"""Instances whose variables are all latent: their features, mini-batches and held-out score."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ccm.data.options import Positive
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.variables import declare_variables
from ccm.learn.evaluation.evaluator import solve_examples
from ccm.learn.gold import Gold, ground_rules, with_unit_scalars
from ccm.learn.structured.descent import DevScore, EpochOptions
from ccm.learn.structured.minibatches import MiniBatch, Parameters, make_batches
from ccm.learn.task import GoldStatistics, Task, gather_into, training_rows
from ccm.learn.trained import Trained
from ccm.result import Result

BATCH_SIZE = 256
"""The weights do not move between mini-batches, so their size only bears on speed."""


@dataclass(frozen=True, kw_only=True)
class MarginOptions(EpochOptions):
    """The options of the methods that minimise the summed squared hinge loss plus |w|² / 2C.

    Here `batch_size` is 256 by default, and bears only on speed.
    """

    C: Positive = 1.0


class Unlabeled:
    """The task's examples, with any gold in them ignored. `name` is their argument's, for errors.

    Their features join those of `labeled`, so that one set of weights serves both.
    """

    def __init__(
        self, task: Task, name: str = "examples", labeled: GoldStatistics | None = None
    ) -> None:
        program = replace(task.context.program, gold=())
        self._task, self._name = replace(task, context=replace(task.context, program=program)), name
        rows = labeled.rows if labeled else training_rows(task, latent_scores=True)
        self.statistics = gather_into(rows, self._task, _all_latent, name)

    def batches(self, parameters: Parameters, numbers: Array, size: int | None) -> list[MiniBatch]:
        """The examples with these numbers, in that order."""
        size = size or BATCH_SIZE
        return make_batches(self._task, parameters, self.statistics, numbers, size, self._name)


def _all_latent(context: Context, examples: Sequence[Instance]) -> Gold:
    """Gold that fixes nothing. `read_gold` would solve many times, to find what the rules imply."""
    grounder = Grounder(context, with_unit_scalars(context, examples))
    grounder.variables, grounder.domains = declare_variables(grounder)
    choice = np.zeros(len(grounder.domains), np.intp)
    return Gold(grounder, choice, choice.astype(bool), ground_rules(grounder, ()))


def sizes(batches: Sequence[MiniBatch]) -> Array:
    """Each example's number of variables, or 1 if it has none."""
    counts = [np.bincount(each.domains.instance, minlength=each.size) for each in batches]
    return np.maximum(np.concatenate([np.empty(0), *counts]), 1)


def share_right(
    task: Task, dev: Sequence[Instance], is_right: Callable[[int, Result], bool]
) -> DevScore:
    """Scores a model by the share of the instances for which `is_right(number, result)` holds."""

    def score(trained: Trained, time_limit: float | None) -> float:
        results = solve_examples(replace(task.context, trained=trained), dev, "dev", time_limit)
        return sum(map(is_right, range(len(dev)), results)) / len(dev)

    return score
