"""Mini-batches that are ground once, and solved again for each value of the weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.blocks import Block
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.scores import ScoreSite
from ccm.language.check.program import Var
from ccm.learn.examples import CHUNK, in_chunks
from ccm.learn.gold import with_unit_penalties
from ccm.learn.learned import learned_tables
from ccm.learn.local.independent import choose_learners, fit_table, require_rows
from ccm.learn.structured.gradients import GoldBatch, Gradients
from ccm.learn.structured.losses import Loss
from ccm.learn.structured.weights import Design, LinearScore, Weights
from ccm.learn.task import GoldStatistics, Progress, Task
from ccm.learn.trained import Trained

Batch = TypeVar("Batch")

PENALTIES = ""
"""The key in `Parameters.weights` that holds the learned penalties. No score has this name."""


class Parameters:
    """The weights of all learned scores and penalties. Mesos are trained locally, and held fixed.

    Without `constraints`, inference ignores the rules, so the penalties cannot be learned from it.
    They then come from counting the violations in the gold, as in local training.
    """

    def __init__(self, task: Task, statistics: GoldStatistics, constraints: bool = True) -> None:
        program = task.context.program
        tables = learned_tables(program)
        learners = choose_learners(table for table in tables if table in program.mesos)
        mesos = {
            name: fit_table(task, statistics.rows[name], fit) for name, fit in learners.items()
        }
        rows = [statistics.rows[table.name] for table in tables if table.name not in mesos]
        for each in rows:
            require_rows(task, each)
        self.constraints = constraints
        self.fixed = Trained(task.sets, mesos, statistics.penalties(program))
        self.scores = {each.table.name: LinearScore(each) for each in rows}
        self.penalties = list(self.fixed.penalties) if constraints else []
        self.weights = {name: score.weights for name, score in self.scores.items()}
        if self.penalties:
            self.weights[PENALTIES] = Weights(len(self.penalties), 1)

    def trained(self, values: Mapping[str, Array] | None = None) -> Trained:
        """The model with these values of the weights; by default, their averages."""
        values = values or {name: weights.averaged() for name, weights in self.weights.items()}
        scores = {name: score.learned(values[name]) for name, score in self.scores.items()}
        joint = zip(self.penalties, values[PENALTIES][:, 0].tolist()) if self.penalties else ()
        fixed = self.fixed
        return Trained(fixed.sets, {**fixed.tables, **scores}, {**fixed.penalties, **dict(joint)})


class MiniBatch(GoldBatch):
    """Examples whose learned tables and penalties come from the present weights."""

    def __init__(
        self,
        context: Context,
        parameters: Parameters,
        examples: Sequence[Instance],
        designs: Mapping[str, Design],
        gold: Mapping[Var, Array],
    ) -> None:
        names = [*parameters.scores, *parameters.penalties]
        super().__init__(context, examples, gold, names, parameters.constraints)
        self.parameters, self.designs, template = parameters, designs, self._template
        self._given = {s: s.read_table(examples) for s in template.sites if not s.score.learn}

    def problem(self) -> Problem:
        """The problem under the present weights."""
        sites = self._template.sites
        tables = [self._given[s] if s in self._given else self._table(s) for s in sites]
        problem = self._narrowed(self._template.problem_with(tables))
        if not (names := self.parameters.penalties):
            return problem
        costs = dict(zip(names, self.parameters.weights[PENALTIES].values[:, 0]))

        def with_present_penalty(block: Block) -> Block:
            if not self._is_learned_rule(block):
                return block
            return replace(block, weight=np.array(-costs[block.origin.title]))

        return problem.changed(with_present_penalty)

    def _table(self, site: ScoreSite) -> Array:
        name = site.score.name
        entries = self.parameters.weights[name].apply(self.designs[name])
        if site.index.kept is None:
            return entries.reshape(-1)
        table = np.zeros((site.index.layout.total, entries.shape[1]))
        table[site.index.kept] = entries
        return table.reshape(-1)

    def by_row(self, gradients: Gradients, name: str) -> Array:
        """The gradient for one key of `Parameters.weights`, as the rows of its design × classes."""
        if name == PENALTIES:
            return np.array([[gradients[title].sum()] for title in self.parameters.penalties])
        table = gradients[name].reshape(-1, self.parameters.weights[name].values.shape[1])
        kept = self._sites[name].index.kept
        return table if kept is None else table[kept]

    def differentiate(self, loss: Loss, seconds: float) -> tuple[Array, Gradients]:
        """Each example's loss, and `by_row` for all weights."""
        values, gradients, _ = loss(self, seconds)
        return values, {name: self.by_row(gradients, name) for name in self.parameters.weights}


class Examples(NamedTuple):
    """What a mini-batch is made of."""

    instances: Sequence[Instance]
    designs: Mapping[str, Design]
    gold: Mapping[Var, Sequence[Array]]
    numbers: Sequence[int]
    """Among the task's examples."""

    def ground(self, context: Context, parameters: Parameters) -> MiniBatch:
        gold = {variable: np.concatenate(options) for variable, options in self.gold.items()}
        return MiniBatch(context, parameters, self.instances, self.designs, gold)


def cut_batches(
    task: Task,
    parameters: Parameters,
    statistics: GoldStatistics,
    numbers: Array,
    size: int,
    make: Callable[[Examples], Batch],
    name: str = "examples",
) -> list[Batch]:
    """The examples with these numbers, in that order, `size` at a time. `name` is for errors."""
    context, count = task.context, len(parameters.penalties)
    identity = Design.of(sparse.eye_array(count, format="csr"), np.array([0, count]))
    shared = {PENALTIES: identity} if count else {}

    def work(chunk: Sequence[Instance], start: int) -> list[Batch]:
        examples = parameters.fixed.complete(context, with_unit_penalties(context, chunk))
        grounder, batches = Grounder(context, examples), []
        features = {key: score.features(grounder) for key, score in parameters.scores.items()}
        for first in range(0, len(examples), size):
            own = examples[first : first + size]
            designs = {key: each.part(first, first + size) for key, each in features.items()}
            members = numbers[start + first :][: len(own)].tolist()
            gold = {v: [options[k] for k in members] for v, options in statistics.options.items()}
            batches.append(make(Examples(own, designs | shared, gold, members)))
        task.report(Progress("grounding", start + len(chunk), len(numbers)))
        return batches

    step = size * max(1, CHUNK // size)
    chunks = in_chunks(work, task.examples, name, size=step, order=numbers.tolist())
    return [batch for batches in chunks for batch in batches]


def make_batches(
    task: Task,
    parameters: Parameters,
    statistics: GoldStatistics,
    numbers: Array,
    size: int,
    name: str = "examples",
) -> list[MiniBatch]:
    """Likewise, each ground by the array evaluator."""

    def ground(examples: Examples) -> MiniBatch:
        return examples.ground(task.context, parameters)

    return cut_batches(task, parameters, statistics, numbers, size, ground, name)
