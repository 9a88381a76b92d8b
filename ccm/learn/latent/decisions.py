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
from ccm.learn.evaluation.evaluator import Yardstick
from ccm.learn.examples import in_chunks
from ccm.learn.latent.alternation import Alternation, Lot
from ccm.learn.latent.structures import Space
from ccm.learn.latent.unlabeled import BATCH_SIZE, HeldOut, MarginOptions, Unlabeled, sizes
from ccm.learn.structured.descent import descend, dev_yardstick
from ccm.learn.structured.minibatches import Parameters, make_batches
from ccm.learn.task import Task, survey
from ccm.learn.trained import Trained
from ccm.result import Result

_WARM_UP_EPOCHS = 4


@dataclass(frozen=True, kw_only=True)
class Decisions(MarginOptions):
    """The options of `lclr`."""

    label: str = "positive"
    """The key under which an instance says yes or no."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.label, str):
            raise DataError(f"`label` must be a key of the data, not {describe(self.label)}")


@dataclass(frozen=True, kw_only=True)
class Companions(Decisions):
    """The options of `indirect`."""

    binary: Iterable[Instance] | None = None
    """The instances with a yes/no label."""
    binary_weight: Positive = 1.0
    """What the loss of one of them counts, beside that of an annotated example."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.binary is None:
            raise DataError(
                f"`indirect` needs `binary`: instances in which `{self.label}` is true or false"
            )


def lclr(task: Task, options: Decisions) -> Trained:
    """Learning over constrained latent representations (Chang et al., 2010)."""
    labels = _labels(task.examples, options.label, "examples")
    if labels.all() or not labels.any():
        raise DataError(
            f"`lclr` needs positive and negative examples, but `{options.label}` is "
            f"{'true' if labels[0] else 'false'} in all of them"
        )
    dev = None if options.dev is None else _held_out(task, options.dev, options.label)
    examples = Unlabeled(task)
    parameters = Parameters(task, examples.found, options.constraints)
    if not parameters.weights:
        return parameters.fixed
    lots = _lots(examples, parameters, labels, options)
    descent = Alternation(task, parameters, Space(parameters), lots, options.C)
    _start(descent, labels.sum(), options)
    return descend(descent, options, np.random.default_rng(task.seed), cast(Yardstick, dev))


def indirect(task: Task, options: Companions) -> Trained:
    """Joint learning from gold structures and a companion yes/no task (Chang et al., 2010)."""
    binary = task.read(cast(Iterable[Instance], options.binary), "binary")
    labels = _labels(binary, options.label, "binary")
    dev = None if options.dev is None else dev_yardstick(task, options.dev)
    found = survey(task, latent_scores=True)
    sound = found.sound_examples(task)
    companions = Unlabeled(replace(task, examples=binary), "binary", found)
    parameters = Parameters(task, found, options.constraints)
    if not parameters.weights:
        return parameters.fixed
    size = options.batch_size or BATCH_SIZE
    annotated = [
        Lot("annotated", batch, np.zeros(batch.size), np.ones(batch.size))
        for batch in make_batches(task, parameters, found, sound, size)
    ]
    lots = [
        _per_variable(lot, options.binary_weight)
        for lot in _lots(companions, parameters, labels, options)
    ]
    space, random = Space(parameters), np.random.default_rng(task.seed)
    # Untrained weights would explain the positive instances by arbitrary structures.
    _warm_up(Alternation(task, parameters, space, annotated, options.C), options, random)
    descent = Alternation(task, parameters, space, [*lots, *annotated], options.C)
    _start(descent, labels.sum(), options)
    return descend(descent, options, random, dev)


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


def _lots(
    examples: Unlabeled, parameters: Parameters, labels: Array, options: Decisions
) -> list[Lot]:
    """The positive examples, then the negative ones."""
    return [
        Lot("positive" if label else "negative", batch, np.ones(batch.size), np.ones(batch.size))
        for label in (True, False)
        for batch in examples.batches(
            parameters, np.flatnonzero(labels == label), options.batch_size
        )
    ]


def _per_variable(lot: Lot, weight: float) -> Lot:
    """As if each objective were divided by its number of variables, so long ones count no more."""
    size = sizes([lot.batch])
    return replace(lot, margins=size, costs=weight / size**2)


def _warm_up(descent: Alternation, options: Decisions, random: np.random.Generator) -> None:
    seconds = options.time_limit or math.inf
    descent.start(seconds)
    for _ in range(_WARM_UP_EPOCHS):
        descent.epoch("annotated examples", random, seconds)


def _start(descent: Alternation, positives: int, options: Decisions) -> None:
    lacking = positives - descent.start(options.time_limit or math.inf)[:positives].sum()
    if not lacking:
        return
    cause = "no structure that the hard constraints allow"
    cause += ", or none that was found in time" if options.time_limit else ""
    if lacking == positives:
        raise DataError(f"the positive examples have {cause}")
    message = f"{lacking:,} of {positives:,} positive examples have {cause}; they are skipped"
    warnings.warn(message, CCMWarning, stacklevel=2)


def _held_out(task: Task, dev: Iterable[Instance], key: str) -> HeldOut:
    instances = task.read(dev, "dev")
    labels = _labels(instances, key, "dev").tolist()

    def is_right(number: int, result: Result) -> bool:
        return labels[number] == (result.objective is not None and result.objective > 0)

    return HeldOut(task, instances, is_right)
