"""Learning from yes/no labels: a positive instance has a structure that scores above 0."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ccm.data.containers import describe, opened
from ccm.data.options import Positive
from ccm.data.ragged import Array
from ccm.data.sets import Instance, misspelling
from ccm.errors import CCMWarning, DataError
from ccm.learn.examples import in_chunks
from ccm.learn.latent.alternation import ConcaveConvex, MarginBatch
from ccm.learn.latent.structures import WeightVector
from ccm.learn.latent.unlabeled import BATCH_SIZE, MarginOptions, Unlabeled, share_right, sizes
from ccm.learn.structured.descent import DevScore, dev_score, run_epochs
from ccm.learn.structured.minibatches import Parameters, make_batches
from ccm.learn.task import Task, gather_statistics
from ccm.learn.trained import Trained
from ccm.result import Result

_WARM_UP_EPOCHS = 4


@dataclass(frozen=True, kw_only=True)
class LclrOptions(MarginOptions):
    """The options of `lclr`.

    Gold values play no part. `dev` chooses the epoch by the accuracy of yes or no. A positive
    example that the hard constraints leave no structure is skipped, with a warning. For a
    threshold, add `score bias on true as {true} learn`.
    """

    label: str = "positive"
    """The key under which an instance says yes or no: true or false, or 1, and 0 or -1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.label, str):
            raise DataError(f"`label` must be a key of the data, not {describe(self.label)}")


@dataclass(frozen=True, kw_only=True)
class IndirectOptions(LclrOptions):
    """The options of `indirect`.

    Training starts on the examples alone, with a margin of one for each wrong variable. It then
    adds the loss of `lclr` on `binary`, with each objective divided by its number of variables.
    `dev` has gold values.
    """

    binary: Iterable[Instance] | None = None
    """The instances with a yes/no label."""
    binary_weight: Positive = 1.0
    """The weight of such an instance's loss, where an annotated example's is 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.binary is None:
            raise DataError(
                f"`indirect` needs `binary`: instances in which `{self.label}` is true or false"
            )


def lclr(task: Task, options: LclrOptions) -> Trained:
    """Learning over constrained latent representations (Chang et al., 2010)."""
    labels = _labels(task.examples, options.label, "examples")
    if labels.all() or not labels.any():
        raise DataError(
            f"`lclr` needs positive and negative examples, but `{options.label}` is "
            f"{'true' if labels[0] else 'false'} in all of them"
        )
    dev = None if options.dev is None else _label_accuracy(task, options.dev, options.label)
    examples = Unlabeled(task)
    parameters = Parameters(task, examples.statistics, options.constraints)
    if not parameters.weights:
        return parameters.fixed
    parts = _batches(examples, parameters, labels, options)
    optimiser = ConcaveConvex(task, parameters, WeightVector(parameters), parts, options.C)
    _start(optimiser, labels.sum(), options)
    return run_epochs(optimiser, options, np.random.default_rng(task.seed), dev)


def indirect(task: Task, options: IndirectOptions) -> Trained:
    """Joint learning from gold structures and a companion yes/no task (Chang et al., 2010)."""
    binary = task.read(cast(Iterable[Instance], options.binary), "binary")
    labels = _labels(binary, options.label, "binary")
    dev = None if options.dev is None else dev_score(task, options.dev)
    statistics = gather_statistics(task, latent_scores=True)
    feasible = statistics.feasible_examples(task)
    labelled = Unlabeled(replace(task, examples=binary), "binary", statistics)
    parameters = Parameters(task, statistics, options.constraints)
    if not parameters.weights:
        return parameters.fixed
    size = options.batch_size or BATCH_SIZE
    annotated = [
        MarginBatch("annotated", batch, np.zeros(batch.size), np.ones(batch.size))
        for batch in make_batches(task, parameters, statistics, feasible, size)
    ]
    parts = [
        _per_variable(part, options.binary_weight)
        for part in _batches(labelled, parameters, labels, options)
    ]
    vector, random = WeightVector(parameters), np.random.default_rng(task.seed)
    # Untrained weights would explain the positive instances by arbitrary structures.
    _warm_up(ConcaveConvex(task, parameters, vector, annotated, options.C), options, random)
    optimiser = ConcaveConvex(task, parameters, vector, [*parts, *annotated], options.C)
    _start(optimiser, labels.sum(), options)
    return run_epochs(optimiser, options, random, dev)


def _labels(instances: Sequence[Instance], key: str, name: str) -> Array:
    def read(chunk: Sequence[Instance], _: int) -> list[bool]:
        return [_label(instance, key) for instance in chunk]

    return np.concatenate(list(in_chunks(read, instances, name)))


def _label(instance: Instance, key: str) -> bool:
    value: Any = opened(instance.get(key))
    if value is None:
        hint = misspelling([key], instance) or "; the option `label` names another key"
        raise DataError(f"there is no yes/no label `{key}`{hint}")
    if not isinstance(value, int | float) or value not in (1, 0, -1):
        raise DataError(f"`{key}` must be true or false (or 1, and 0 or -1), not {describe(value)}")
    return value == 1


def _batches(
    examples: Unlabeled, parameters: Parameters, labels: Array, options: LclrOptions
) -> list[MarginBatch]:
    """The positive examples, then the negative ones."""
    return [
        MarginBatch(
            "positive" if label else "negative", batch, np.ones(batch.size), np.ones(batch.size)
        )
        for label in (True, False)
        for batch in examples.batches(
            parameters, np.flatnonzero(labels == label), options.batch_size
        )
    ]


def _per_variable(part: MarginBatch, weight: float) -> MarginBatch:
    """Scale as if each objective were divided by its number of variables, to even out sizes."""
    size = sizes([part.batch])
    return replace(part, margins=size, costs=weight / size**2)


def _warm_up(optimiser: ConcaveConvex, options: LclrOptions, random: np.random.Generator) -> None:
    seconds = options.time_limit or math.inf
    optimiser.start(seconds)
    for _ in range(_WARM_UP_EPOCHS):
        optimiser.epoch("annotated examples", random, seconds)


def _start(optimiser: ConcaveConvex, positives: int, options: LclrOptions) -> None:
    """Start the optimiser, and report positive examples with no structure. They come first."""
    lacking = positives - optimiser.start(options.time_limit or math.inf)[:positives].sum()
    if not lacking:
        return
    cause = "no structure that the hard constraints allow"
    cause += ", or none that was found in time" if options.time_limit else ""
    if lacking == positives:
        raise DataError(f"the positive examples have {cause}")
    message = f"{lacking:,} of {positives:,} positive examples have {cause}; they are skipped"
    warnings.warn(message, CCMWarning, stacklevel=2)


def _label_accuracy(task: Task, dev: Iterable[Instance], key: str) -> DevScore:
    instances = task.read(dev, "dev")
    labels = _labels(instances, key, "dev").tolist()

    def is_right(number: int, result: Result) -> bool:
        return labels[number] == (result.objective is not None and result.objective > 0)

    return share_right(task, instances, is_right)
