"""Inference-based training: one loop over mini-batches, for any model and any loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ccm.data.options import Count, Flag, Options, Positive
from ccm.data.sets import Instance
from ccm.learn.evaluation.evaluator import Yardstick
from ccm.learn.structured import losses
from ccm.learn.structured.minibatches import MiniBatch, Parameters, make_batches
from ccm.learn.structured.weights import AdaptiveSteps, Design, PlainSteps, Weights
from ccm.learn.task import Progress, Task, survey
from ccm.learn.trained import Trained

Steps = Callable[[Weights, Sequence[Design]], PlainSteps]


@dataclass(frozen=True, kw_only=True)
class Schedule(Options):
    """The options of every inference-based method."""

    epochs: Count = 10
    batch_size: Count | None = None
    """By default, a 64th of the examples, from 1 to 32."""
    constraints: Flag = True
    """Whether inference keeps the constraints in training, as it will afterwards."""
    dev: Iterable[Instance] | None = None
    """Examples by which the best epoch is chosen."""
    patience: Count = 3
    """Training stops after this many epochs that are no better on `dev`."""
    time_limit: Positive | None = None
    """Seconds for each example in each step."""


@dataclass(frozen=True, kw_only=True)
class Regularised(Schedule):
    """The options of the methods that minimise the summed loss plus |w|² / 2C."""

    C: Positive = 1.0
    rate: Positive = 0.1

    @property
    def steps(self) -> Steps:
        """AdaGrad with these options."""
        return partial(AdaptiveSteps, C=self.C, rate=self.rate)


def perceptron(task: Task, options: Schedule) -> Trained:
    """The averaged structured perceptron."""
    return train(task, options, losses.mistakes, PlainSteps)


def ssvm(task: Task, options: Regularised) -> Trained:
    """A structured support vector machine, with the Hamming loss as its margin."""
    return train(task, options, losses.hinge, options.steps)


def crf(task: Task, options: Regularised) -> Trained:
    """A conditional random field over the assignments that the hard constraints allow."""
    return train(task, options, losses.likelihood, options.steps)


def train(task: Task, schedule: Schedule, loss: losses.Loss, steps: Steps) -> Trained:
    """Minimise a loss over the examples whose gold keeps the hard constraints."""
    dev = None if schedule.dev is None else dev_yardstick(task, schedule.dev)
    found, random = survey(task, latent_scores=True), np.random.default_rng(task.seed)
    sound = found.sound_examples(task)
    parameters = Parameters(task, found, schedule.constraints)
    if not parameters.weights:
        return parameters.fixed
    order = random.permutation(sound)
    size = schedule.batch_size or min(max(len(order) // 64, 1), 32)
    batches = make_batches(task, parameters, found, order, size)
    del found  # Its rows are large, and the mini-batches have their own.
    descent = Descent(task, parameters, batches, loss, steps)
    return descend(descent, schedule, random, dev)


def dev_yardstick(task: Task, dev: Iterable[Instance]) -> Yardstick:
    """The gold of the development examples, which may have labels that the task lacks."""
    context = replace(task.context, trained=Trained(task.sets))
    return Yardstick(context, task.read(dev, "dev"), name="dev")


class Descent:
    """Moves the weights against the gradient of a loss, one mini-batch at a time."""

    def __init__(
        self,
        task: Task,
        parameters: Parameters,
        batches: Sequence[MiniBatch],
        loss: losses.Loss,
        steps: Steps,
    ) -> None:
        self.task, self.parameters, self.batches, self.loss = task, parameters, batches, loss
        self._steps = {
            name: steps(weights, [batch.designs[name] for batch in batches])
            for name, weights in parameters.weights.items()
        }

    def epoch(self, stage: str, random: np.random.Generator, seconds: float) -> float:
        """One pass in a random order; gives the mean loss of an example."""
        total = 0.0
        for done, number in enumerate(random.permutation(len(self.batches)).tolist()):
            self.task.report(Progress(stage, done, len(self.batches)))
            batch = self.batches[number]
            values, gradients, _ = self.loss(batch, seconds)
            for name, step in self._steps.items():
                step(batch.designs[name], -batch.by_row(gradients, name))
            total += values.sum()
        return total / sum(batch.size for batch in self.batches)


def descend(
    descent: Descent, schedule: Schedule, random: np.random.Generator, dev: Yardstick | None
) -> Trained:
    """The averaged weights after the last epoch, or after the one that is best on `dev`."""
    best, best_value, best_epoch = None, -math.inf, 0
    for epoch in range(1, schedule.epochs + 1):
        stage, size = f"epoch {epoch}", len(descent.batches)
        remark = f"loss {descent.epoch(stage, random, schedule.time_limit or math.inf):.4f}"
        if dev:
            trained = descent.parameters.trained()
            value = dev.headline(trained, schedule.time_limit)
            remark += f", dev {100 * value:.2f}"
            if value > best_value:
                best, best_value, best_epoch = trained, value, epoch
        descent.task.report(Progress(stage, size, size, remark))
        if dev and epoch - best_epoch >= schedule.patience:
            break
    return best or descent.parameters.trained()
