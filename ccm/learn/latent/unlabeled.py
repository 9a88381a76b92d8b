"""Instances whose variables are all latent: their features, mini-batches and held-out score."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccm.data.options import Positive
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.expressions import Grounder
from ccm.ground.variables import declare_variables
from ccm.inference import batch
from ccm.language.check.program import Score
from ccm.learn.examples import ExampleError, in_chunks
from ccm.learn.features.rows import TableRows
from ccm.learn.gold import Gold, ground_rules, with_unit_penalties
from ccm.learn.learned import learned_tables
from ccm.learn.structured.descent import Schedule
from ccm.learn.structured.minibatches import MiniBatch, Parameters, make_batches
from ccm.learn.task import Progress, Survey, Task
from ccm.learn.trained import Trained
from ccm.result import Result

BATCH_SIZE = 256
"""The weights do not move between mini-batches, so their size only bears on speed."""


@dataclass(frozen=True, kw_only=True)
class MarginOptions(Schedule):
    """The options of the methods that minimise the summed squared hinge loss plus |w|² / 2C."""

    C: Positive = 1.0


class Unlabeled:
    """The task's examples, whatever gold they hold. `name` is their argument's, for errors.

    Their features join those of `labeled`, so that one set of weights serves both.
    """

    def __init__(self, task: Task, name: str = "examples", labeled: Survey | None = None) -> None:
        program = replace(task.context.program, gold=())
        self._task, self._name = replace(task, context=replace(task.context, program=program)), name
        tables = learned_tables(program)
        rows = {
            table.name: TableRows(table, task.seed, isinstance(table, Score)) for table in tables
        }
        self.found = Survey(labeled.rows if labeled else rows)
        for gold, chunks in in_chunks(self._read, task.examples, name):
            self.found.add(gold)
            for own, chunk in zip(self.found.rows.values(), chunks):
                own.add(chunk)
            task.report(Progress("reading", len(self.found.is_sound), len(task.examples)))

    def _read(self, examples: Sequence[Instance], _: int) -> tuple[Gold, list[Any]]:
        # `survey` would solve each example many times over, to find what the rules fix.
        context = self._task.context
        grounder = Grounder(context, with_unit_penalties(context, examples))
        grounder.variables, grounder.domains = declare_variables(grounder)
        choice = np.zeros(len(grounder.domains), np.intp)
        gold = Gold(grounder, choice, choice.astype(bool), ground_rules(grounder, ()))
        return gold, [rows.read(gold) for rows in self.found.rows.values()]

    def batches(self, parameters: Parameters, numbers: Array, size: int | None) -> list[MiniBatch]:
        """The examples with these numbers, in that order."""
        with _from_argument(self._name):
            return make_batches(self._task, parameters, self.found, numbers, size or BATCH_SIZE)


@contextmanager
def _from_argument(name: str) -> Iterator[None]:
    try:
        yield
    except ExampleError as error:
        if error.source == name:
            raise
        renamed = ExampleError(f"`{name}` {error.message}", error.span)
        renamed.number, renamed.source = error.number, name
        raise renamed from None


def sizes(batches: Sequence[MiniBatch]) -> Array:
    """Each example's number of variables, or 1 if it has none."""
    counts = [np.bincount(each.domains.instance, minlength=each.size) for each in batches]
    return np.maximum(np.concatenate([np.empty(0), *counts]), 1)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Stands in for a `Yardstick` where `is_right(number, result)` judges, and no gold."""

    task: Task
    instances: Sequence[Instance]
    is_right: Callable[[int, Result], bool]

    def headline(self, trained: Trained, time_limit: float | None) -> float:
        """The share of the instances that the model gets right."""
        context = replace(self.task.context, trained=trained)
        request = batch.Request(time_limit=time_limit)

        def solve(chunk: Sequence[Instance], _: int) -> list[Result]:
            return batch.solve_chunk(context, chunk, request)[0]

        chunks = in_chunks(solve, self.instances, "dev", BATCH_SIZE)
        results = [result for chunk in chunks for result in chunk]
        return sum(map(self.is_right, range(len(results)), results)) / len(results)
