"""Mini-batches whose losses the core finds. Only one that it declines is ground on arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ccm.core import native
from ccm.core.engine import LOSSES, Engine, StackedBatch
from ccm.core.transitivity.rewriting import with_clusters
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.learn.examples import in_chunks
from ccm.learn.structured.gradients import Gradients
from ccm.learn.structured.losses import Loss, SoftmaxMargin, likelihood
from ccm.learn.structured.minibatches import SCALARS, Examples, MiniBatch, Parameters
from ccm.learn.task import GoldStatistics, Task


def engine_for(
    task: Task, parameters: Parameters, statistics: GoldStatistics
) -> native.Engine | None:
    """None if the core would decline most examples."""
    program = task.context.program
    is_latent = any(np.concatenate(own).min(initial=0) < 0 for own in statistics.options.values())
    if program.mesos or (is_latent and (program.gold or not parameters.constraints)):
        return None
    learned = {*parameters.scores, *program.scalars}
    first, *others = task.examples
    shared = {
        name: value
        for name, value in first.items()
        if name not in learned and all(other.get(name) is value for other in others)
    }
    program = program if parameters.constraints else replace(program, constraints=())
    return Engine(with_clusters(program), shared).native


class CoreBatch:
    def __init__(
        self, engine: native.Engine, task: Task, parameters: Parameters, examples: Examples
    ) -> None:
        self.size, self.designs = len(examples.instances), examples.designs
        self._engine, self._task, self._parameters = engine, task, parameters
        self._examples, self._instances = examples, tuple(examples.instances)
        self._gold = [np.concatenate(own, dtype=np.int32) for own in zip(*examples.gold.values())]
        self._ground: MiniBatch | None = None

    def differentiate(self, loss: Loss, seconds: float) -> tuple[Array, Gradients]:
        """As `MiniBatch.differentiate`."""
        if self._ground is None and (found := self._in_the_core(loss, seconds)):
            return found
        self._ground = self._ground or self._on_arrays()
        return self._ground.differentiate(loss, seconds)

    def _in_the_core(self, loss: Loss, seconds: float) -> tuple[Array, Gradients] | None:
        weights, scalars = self._parameters.weights, self._parameters.present_scalars()
        rows = {name: weights[name].apply(self.designs[name]) for name in self._parameters.scores}
        tables = {name: (own, self.designs[name].starts) for name, own in rows.items()}
        for name, value in scalars.items():
            tables[name] = np.full((self.size, 1), value), np.arange(self.size + 1)
        find = self._engine.stacked_losses
        if isinstance(loss, SoftmaxMargin):
            find, loss = partial(find, margin=loss.margin), likelihood
        batch = StackedBatch(tables, self._gold)
        values = find(batch, LOSSES[loss.__name__], self._instances, {}, seconds, True, 1)
        if math.isnan(sum(values.tolist())):
            return None
        if scalars:
            rows[SCALARS] = np.array([tables[name][0].sum(axis=0) for name in scalars])
        return values, rows

    def _on_arrays(self) -> MiniBatch:
        """A fault in the data is raised with the number of its example."""
        task, examples = self._task, self._examples

        def ground(chunk: Sequence[Instance], start: int) -> MiniBatch:
            own = slice(start, start + len(chunk))
            gold = {variable: options[own] for variable, options in examples.gold.items()}
            part = examples._replace(instances=examples.instances[own], gold=gold)
            return part.ground(task.context, self._parameters)

        whole, *parts = in_chunks(ground, task.examples, size=self.size, order=examples.numbers)
        return examples.ground(task.context, self._parameters) if parts else whole
