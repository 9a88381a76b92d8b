"""Mesos in inference-based training.

Given which predictions are listed and in what order, the objective is linear in their confidences.
So the loss of the whole model has a gradient by a linear meso's weights, through its softmax.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from scipy import sparse

from ccm.data.predictions import Prediction
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.expressions import Grounder
from ccm.ground.mesos import meso_site, supported_rewards
from ccm.language.check.program import Meso, Program
from ccm.learn.learned import LearnedMeso, LearnedTable, least_listed
from ccm.learn.local.classifiers import Linear, log_softmax, worth_listing
from ccm.learn.local.independent import fit_mesos
from ccm.learn.structured.weights import Design, LinearTable
from ccm.learn.task import Task
from ccm.learn.trained import Trained


class LinearMeso(LinearTable):
    """Its `weights` are added to those of local training, towards which they are regularised."""

    def __init__(self, meso: Meso, local: LearnedMeso) -> None:
        super().__init__(meso, local)
        self.meso, self.local = meso, local
        self.numbers = {values: number for number, values in enumerate(local.classes)}
        linear = [cast(Linear, part.classifiers[0]) for part in local.parts.values()]
        self._start = np.vstack([own for each in linear for own in (each.weights, each.bias)])

    def probabilities(self, design: Design) -> Array:
        """Rows × classes, under the present weights."""
        logits = design.matrix(len(self._start)) @ self._start + self.weights.apply(design)
        return np.exp(log_softmax(logits))

    def learned(self, weights: Array, run: int = 0) -> LearnedTable:
        return super().learned(self._start + weights, self.local.width)


def linear_mesos(program: Program, tables: Mapping[str, LearnedTable]) -> dict[str, LinearMeso]:
    """The mesos among these tables that have weights to move, and rewards that show them."""
    return {
        meso.name: LinearMeso(meso, local)
        for meso in program.mesos
        if isinstance(local := tables.get(meso.name), LearnedMeso)
        and meso.constraints != 0
        and all(isinstance(part.classifiers[0], Linear) for part in local.parts.values())
    }


class MesoRewards:
    """A linear meso in one mini-batch. Its gradients are by the confidences, rows × classes."""

    def __init__(self, meso: LinearMeso, grounder: Grounder, design: Design) -> None:
        self._meso, self._grounder, self._design = meso, grounder, design
        self._site = meso_site(grounder, meso.meso)
        self._earned: dict[int, sparse.csr_array] = {}
        """By a block's `id`: how much of each confidence each of its rows earns."""

    def ground(self) -> list[Block]:
        """The rewards under the present weights, which also decide what is rewarded."""
        meso, site = self._meso, self._site
        self._probabilities = meso.probabilities(self._design)
        confidences = worth_listing(self._probabilities, least_listed(site.meso))
        predictions = [
            [Prediction(tuple(values), confidence) for values, confidence in own]
            for own in meso.local.listed(confidences, site.widths)
        ]
        grounder = self._grounder.for_statement(f"the meso `{site.meso.name}`", site.meso.span)
        blocks, self._earned = [], {}
        for block, weights, supporters in supported_rewards(grounder, site, predictions):
            counts = np.array(list(map(len, supporters)))
            classes = [meso.numbers[each.values] for own in supporters for each in own]
            cells = cast(Array, block.rows).repeat(counts) * meso.local.width + classes
            parts = weights.repeat(counts), cells, np.append(0, counts.cumsum())
            self._earned[id(block)] = sparse.csr_array(
                parts, (block.size, self._probabilities.size)
            )
            blocks.append(block)
        return blocks

    def zeros(self) -> Array:
        return np.zeros(self._probabilities.shape)

    def add(self, into: Array, block: Block, matches: Array) -> None:
        """Count that much of a match in each row of a block from `ground`."""
        into += (matches @ self._earned[id(block)]).reshape(into.shape)

    def by_logit(self, gradient: Array) -> Array:
        """The same gradient, taken back through the softmax."""
        scaled = self._probabilities * gradient
        return scaled - self._probabilities * scaled.sum(axis=1, keepdims=True)


def trained_apart(task: Task, train_rest: Callable[[Task], Trained]) -> Trained:
    """The learned mesos from local training, and the rest as if the model had none of those."""
    program = task.context.program
    tables = fit_mesos(task, [meso for meso in program.mesos if meso.learn])
    units = {weight.name: 1.0 for weight in program.weights if weight.table in tables}
    kept = {n: d for n, d in program.declarations.items() if n not in {*tables, *units}}
    context = replace(task.context, program=replace(program, declarations=kept))
    rest = train_rest(replace(task, context=context))
    return replace(rest, tables={**rest.tables, **tables}, weights={**rest.weights, **units})


def cross_fitted(task: Task, moving: Collection[str]) -> Task:
    """The task with predictions of the mesos that do not move, made without their own example.

    A memory-based learner is always right about those, which would leave the rest nothing to learn.
    """
    mesos = [meso for meso in task.context.program.mesos if meso.learn and meso.name not in moving]
    if not mesos:
        return task
    return replace(task, examples=task.held_out(partial(fit_mesos, mesos=mesos)))
