"""Fitting the learned weights, and with them the penalties, to tables that stay as they are."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ccm.data.ragged import Array
from ccm.errors import CCMWarning, DataError, ModelError
from ccm.learn.gold import read_gold
from ccm.learn.learned import LearnedTable, learned_tables
from ccm.learn.local import independent
from ccm.learn.local.independent import LocalOptions
from ccm.learn.structured import losses
from ccm.learn.structured.core_batches import CoreBatch, engine_for
from ccm.learn.structured.minibatches import (
    SCALARS,
    MiniBatch,
    Parameters,
    cut_batches,
    make_batches,
)
from ccm.learn.task import GoldStatistics, Progress, Task, gather_into
from ccm.learn.trained import Trained

_VARIANCE = 100.0
"""Of the prior around a weight of 1 and a penalty of 0. It keeps them finite on separable data."""
_BATCH_SIZE = 64
_MOST_PASSES = 100
_HELD_OUT = 5
"""One example in this many is held out."""
_FEWEST_HELD_OUT = 4


def local(task: Task, options: LocalOptions) -> Trained:
    """Train each table alone, and then the weights if the model has any."""
    program = task.context.program
    if not program.weights:
        return independent.train(task, options)
    statistics = gather_into({}, task, read_gold)
    if not (learned_tables(program) or options.learners):
        return _calibrated(task, statistics, {}, statistics.feasible_examples(task))
    tables = independent.train(task, options).tables
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CCMWarning)  # Training on all examples has given them.
        feasible = statistics.feasible_examples(task)
        # A table is too sure of the examples that it was trained on.
        held = np.random.default_rng(task.seed).permutation(feasible)[::_HELD_OUT]
        if len(held) >= _FEWEST_HELD_OUT:
            others = np.delete(np.arange(len(task.examples)), held).tolist()
            rest = replace(task, examples=[task.examples[number] for number in others])
            with contextlib.suppress(DataError, ModelError):  # The rest may lack a value of `per`.
                stand_ins = independent.train(rest, options).tables
                return replace(_calibrated(task, statistics, stand_ins, held), tables=tables)
    return _calibrated(task, statistics, tables, feasible)


def _calibrated(
    task: Task, statistics: GoldStatistics, tables: Mapping[str, LearnedTable], numbers: Array
) -> Trained:
    """The weights and penalties that make the gold of these examples likeliest."""
    parameters = Parameters(task, statistics, held=tables)
    batches: Sequence[MiniBatch | CoreBatch]
    if engine := engine_for(task, parameters, statistics):
        make = partial(CoreBatch, engine, task, parameters)
        batches = cut_batches(task, parameters, statistics, numbers, _BATCH_SIZE, make)
    else:
        batches = make_batches(task, parameters, statistics, numbers, _BATCH_SIZE)
    try:
        changes = _minimise(task, parameters, batches, losses.likelihood)
    except ModelError:  # The model has no exact marginals.
        changes = _minimise(task, parameters, batches, losses.hinge)
    trained = parameters.trained({SCALARS: changes[:, None]})
    # A penalty with a priority is no part of the objective, so it is counted.
    ranked = [r.title for r in task.context.program.constraints if r.priority is not None]
    counted = {name: own for name, own in parameters.fixed.penalties.items() if name in ranked}
    return replace(trained, penalties={**trained.penalties, **counted})


def _minimise(
    task: Task, parameters: Parameters, batches: Sequence[MiniBatch | CoreBatch], loss: losses.Loss
) -> Array:
    """How far each scalar moves. There are few, and the loss is convex, so L-BFGS finds them."""
    from scipy.optimize import minimize

    stage, size = "fitting weights", sum(batch.size for batch in batches)
    tried: list[tuple[float, Array]] = []

    def objective(changes: Array) -> tuple[float, Array]:
        task.report(Progress(stage, min(len(tried), _MOST_PASSES), _MOST_PASSES))
        parameters.weights[SCALARS].values[:, 0] = changes
        total, gradient = changes @ changes / (2 * _VARIANCE), changes / _VARIANCE
        for batch in batches:
            values, gradients = batch.differentiate(loss, math.inf)
            total, gradient = total + values.sum(), gradient + gradients[SCALARS][:, 0]
        tried.append((total / size, changes.copy()))
        return total / size, gradient / size

    start = np.zeros(len(parameters.scalars))
    minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": _MOST_PASSES})
    # At a kink of the hinge loss, the search may end on a worse point than it has seen.
    least, changes = min(tried, key=lambda each: each[0])
    task.report(Progress(stage, _MOST_PASSES, _MOST_PASSES, f"loss {least:.4f}"))
    return changes
