"""Inference-based training: one loop over mini-batches, for any model and any loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Protocol

import numpy as np

from ccm.data.options import Count, Flag, Options, Positive
from ccm.data.sets import Instance
from ccm.learn.evaluation.evaluator import Evaluator
from ccm.learn.structured import losses
from ccm.learn.structured.core_batches import CoreBatch, engine_for
from ccm.learn.structured.mesos import cross_fitted, trained_apart
from ccm.learn.structured.minibatches import MiniBatch, Parameters, cut_batches, make_batches
from ccm.learn.structured.weights import AdaGradUpdate, Design, PerceptronUpdate, Weights
from ccm.learn.task import Progress, Task, gather_statistics
from ccm.learn.trained import Trained

_REPORTS = 200
"""Of progress, in an epoch."""

UpdateRule = Callable[[Weights, Sequence[Design]], PerceptronUpdate]
"""Makes the update of one matrix of weights, given its design in each mini-batch."""

DevScore = Callable[[Trained, float | None], float]
"""How good a model is on development data, from 0 to 1, under a time limit for each instance."""


@dataclass(frozen=True, kw_only=True)
class EpochOptions(Options):
    """The options of every inference-based method."""

    epochs: Count = 10
    batch_size: Count | None = None
    """By default, a 64th of the examples, from 1 to 32; and 1 for the perceptron in the core."""
    constraints: Flag = True
    """Whether inference keeps the constraints in training, as it will afterwards."""
    dev: Iterable[Instance] | None = None
    """Examples by which the best epoch is chosen."""
    patience: Count = 3
    """Training stops after this many epochs that are no better on `dev`."""
    time_limit: Positive | None = None
    """Seconds for each example in each step."""


@dataclass(frozen=True, kw_only=True)
class DescentOptions(EpochOptions):
    """The options of `perceptron`, `ssvm` and `crf`.

    Each score is a linear function of its features, whichever learner it names, and the weights are
    averaged over the steps. Latent variables take their best values, and `crf` sums over them.
    `sample` only chooses the rows that features are collected from. Mesos shrink no domains in
    training.
    """

    mesos: Literal["local", "joint", "apart"] = "local"
    """Whether mesos are only trained alone, or also with the rest, or are hidden from the rest."""


@dataclass(frozen=True, kw_only=True)
class RegularisedOptions(DescentOptions):
    """The options of the methods that minimise the summed loss plus |w|² / 2C."""

    C: Positive = 1.0
    rate: Positive = 0.1
    """AdaGrad's step."""

    @property
    def rule(self) -> UpdateRule:
        """AdaGrad with these options."""
        return partial(AdaGradUpdate, C=self.C, rate=self.rate)


@dataclass(frozen=True, kw_only=True)
class CrfOptions(RegularisedOptions):
    """The options of `crf`."""

    margin: Positive | None = None
    """What each wrong variable adds to a rival's score in training: the softmax-margin loss."""


def perceptron(task: Task, options: DescentOptions) -> Trained:
    """The averaged structured perceptron."""
    return train(task, options, losses.mistakes, PerceptronUpdate)


def ssvm(task: Task, options: RegularisedOptions) -> Trained:
    """A structured support vector machine, with the Hamming loss as its margin."""
    return train(task, options, losses.hinge, options.rule)


def crf(task: Task, options: CrfOptions) -> Trained:
    """A conditional random field over the assignments that the hard constraints allow."""
    if options.margin:
        return train(task, options, losses.SoftmaxMargin(options.margin), options.rule)
    return train(task, options, losses.likelihood, options.rule)


def train(task: Task, options: DescentOptions, loss: losses.Loss, rule: UpdateRule) -> Trained:
    """Minimise a loss over the examples whose gold keeps the hard constraints."""
    if options.mesos == "apart":
        rest = partial(train, options=replace(options, mesos="local"), loss=loss, rule=rule)
        return trained_apart(task, rest)
    dev = None if options.dev is None else dev_score(task, options.dev)
    statistics, random = (
        gather_statistics(task, latent_scores=True),
        np.random.default_rng(task.seed),
    )
    feasible = statistics.feasible_examples(task)
    is_joint = options.mesos == "joint"
    parameters = Parameters(task, statistics, options.constraints, joint_mesos=is_joint)
    if not parameters.weights:
        return parameters.fixed
    if is_joint:
        task = cross_fitted(task, parameters.mesos.keys())
    order = random.permutation(feasible)
    engine = engine_for(task, parameters, statistics)
    is_online = engine and rule is PerceptronUpdate
    size = options.batch_size or (1 if is_online else min(max(len(order) // 64, 1), 32))
    batches: Sequence[MiniBatch | CoreBatch]
    if engine:
        make = partial(CoreBatch, engine, task, parameters)
        batches = cut_batches(task, parameters, statistics, order, size, make)
    else:
        batches = make_batches(task, parameters, statistics, order, size)
    del statistics  # Its rows are large, and the mini-batches have their own.
    return run_epochs(Descent(task, parameters, batches, loss, rule), options, random, dev)


def dev_score(task: Task, dev: Iterable[Instance]) -> DevScore:
    """The main metric on development examples, which may have labels that the task lacks."""
    context = replace(task.context, trained=Trained(task.sets))
    return Evaluator(context, task.read(dev, "dev"), name="dev").score


class Optimiser(Protocol):
    """Whatever improves the weights in `parameters`, an epoch at a time."""

    task: Task
    parameters: Parameters
    batches: Sequence[MiniBatch | CoreBatch]

    def epoch(self, stage: str, random: np.random.Generator, seconds: float) -> float:
        """Run an epoch, with `seconds` for each example's inference, and give the mean loss."""


class Descent(Optimiser):
    """Moves the weights against the gradient of a loss, one mini-batch at a time."""

    def __init__(
        self,
        task: Task,
        parameters: Parameters,
        batches: Sequence[MiniBatch | CoreBatch],
        loss: losses.Loss,
        rule: UpdateRule,
    ) -> None:
        self.task, self.parameters, self.batches, self.loss = task, parameters, batches, loss
        self._updates = {
            name: rule(weights, [batch.designs[name] for batch in batches])
            for name, weights in parameters.weights.items()
        }

    def epoch(self, stage: str, random: np.random.Generator, seconds: float) -> float:
        """One pass in a random order; gives the mean loss of an example."""
        total, interval = 0.0, max(len(self.batches) // _REPORTS, 1)
        for done, number in enumerate(random.permutation(len(self.batches)).tolist()):
            if done % interval == 0:
                self.task.report(Progress(stage, done, len(self.batches)))
            batch = self.batches[number]
            values, gradients = batch.differentiate(self.loss, seconds)
            for name, update in self._updates.items():
                update(batch.designs[name], gradients[name])
            total += sum(values.tolist())
        return total / sum(batch.size for batch in self.batches)


def run_epochs(
    optimiser: Optimiser, options: EpochOptions, random: np.random.Generator, dev: DevScore | None
) -> Trained:
    """The averaged weights after the last epoch, or after the one that is best on `dev`."""
    best, best_value, best_epoch = None, -math.inf, 0
    for epoch in range(1, options.epochs + 1):
        stage, size = f"epoch {epoch}", len(optimiser.batches)
        remark = f"loss {optimiser.epoch(stage, random, options.time_limit or math.inf):.4f}"
        if dev:
            trained = optimiser.parameters.trained()
            value = dev(trained, options.time_limit)
            remark += f", dev {100 * value:.2f}"
            if value > best_value:
                best, best_value, best_epoch = trained, value, epoch
        optimiser.task.report(Progress(stage, size, size, remark))
        if dev and epoch - best_epoch >= options.patience:
            break
    return best or optimiser.parameters.trained()
