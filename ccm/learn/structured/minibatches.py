"""Mini-batches that are ground once, and solved again for each value of the weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.blocks import Block
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.scores import ScoreSite, weighted
from ccm.language.check.program import Var
from ccm.learn.examples import CHUNK, in_chunks
from ccm.learn.gold import with_unit_scalars
from ccm.learn.learned import LearnedTable, learned_tables
from ccm.learn.local.independent import choose_learners, fit_table, require_rows
from ccm.learn.problems import with_blocks
from ccm.learn.structured.gradients import GoldBatch, Gradients
from ccm.learn.structured.losses import Loss
from ccm.learn.structured.mesos import MesoRewards, linear_mesos
from ccm.learn.structured.weights import Design, LinearScore, LinearTable, Weights
from ccm.learn.task import GoldStatistics, Progress, Task
from ccm.learn.trained import Trained

Batch = TypeVar("Batch")

SCALARS = ""
"""The key in `Parameters.weights` of the learned penalties and weights. No score has this name."""


class Parameters:
    """All that inference-based training moves. The `held` tables stay as they are.

    Mesos are trained locally, and with `joint_mesos` the linear ones move on from there. A score
    that is trained here has no use for a learned weight, which stays 1. Without `constraints`,
    inference ignores the rules, so the penalties cannot be learned from it. They then come from
    counting the violations in the gold, as in local training.
    """

    def __init__(
        self,
        task: Task,
        statistics: GoldStatistics,
        constraints: bool = True,
        held: Mapping[str, LearnedTable] | None = None,
        joint_mesos: bool = False,
    ) -> None:
        program, held = task.context.program, dict(held or {})
        tables = [table for table in learned_tables(program) if table.name not in held]
        for name, learner in choose_learners(t for t in tables if t in program.mesos).items():
            held[name] = fit_table(task, statistics.rows[name], learner)
        rows = [statistics.rows[table.name] for table in tables if table.name not in held]
        for each in rows:
            require_rows(task, each)
        self.constraints = constraints
        units = {weight.name: 1.0 for weight in program.weights}
        self.fixed = Trained(task.sets, held, statistics.penalties(program), units)
        self.scores = {each.table.name: LinearScore(each) for each in rows}
        self.scalars = dict.fromkeys(self.fixed.penalties if constraints else (), 0.0)
        """Where each starts. `weights` holds how far it has moved, which is what is regularised."""
        self.scalars |= {w.name: 1.0 for w in program.weights if w.table not in self.scores}
        self.mesos = linear_mesos(program, held) if joint_mesos else {}
        self.tables: dict[str, LinearTable] = {**self.scores, **self.mesos}
        self.weights = {name: table.weights for name, table in self.tables.items()}
        if self.scalars:
            self.weights[SCALARS] = Weights(len(self.scalars), 1)

    def present_scalars(self) -> dict[str, float]:
        """The values of `scalars` now."""
        return self._moved(self.weights[SCALARS].values) if self.scalars else {}

    def _moved(self, changes: Array) -> dict[str, float]:
        pairs = zip(self.scalars.items(), changes[:, 0].tolist())
        return {name: start + change for (name, start), change in pairs}

    def trained(self, values: Mapping[str, Array] | None = None) -> Trained:
        """The model with these values of the weights; by default, their averages."""
        values = values or {name: weights.averaged() for name, weights in self.weights.items()}
        tables = {name: table.learned(values[name]) for name, table in self.tables.items()}
        moved, fixed = self._moved(values[SCALARS]) if self.scalars else {}, self.fixed
        penalties, weights = (
            {name: moved.get(name, value) for name, value in own.items()}
            for own in (fixed.penalties, fixed.weights)
        )
        return Trained(fixed.sets, {**fixed.tables, **tables}, penalties, weights)


class MiniBatch(GoldBatch):
    """Examples whose learned tables, penalties and weights come from the present parameters.

    The examples themselves have 1 for each learned penalty and weight.
    """

    def __init__(
        self,
        context: Context,
        parameters: Parameters,
        examples: Sequence[Instance],
        designs: Mapping[str, Design],
        gold: Mapping[Var, Array],
    ) -> None:
        names = [*parameters.scores, *parameters.scalars]
        super().__init__(context, examples, gold, names, parameters.constraints)
        self.parameters, self.designs = parameters, designs
        given = [s for s in self._template.sites if s.score.name not in parameters.scores]
        self._given = {site: site.read_table(examples) for site in given}
        self._mesos = {
            name: MesoRewards(meso, self._template.grounder, designs[name])
            for name, meso in parameters.mesos.items()
        }
        self._template.materialised = list(filterfalse(self._moves, self._template.materialised))

    def _moves(self, block: Block) -> bool:
        return block.origin.kind == "meso" and block.origin.title in self._mesos

    def problem(self) -> Problem:
        """The problem under the present weights."""
        scalars = self.parameters.present_scalars()
        factors = {table: scalars[name] for table, name in self._weights.items()}

        def table_of(site: ScoreSite) -> Array:
            if site not in self._given:
                return self._table(site)
            return weighted(self._given[site], np.array(factors.get(site.score.name, 1.0)))

        def with_present_scalar(block: Block) -> Block:
            title = block.origin.title
            if block.origin.kind == "meso" and title in factors:
                assert block.weight is not None
                return replace(block, weight=factors[title] * block.weight)
            if self._is_learned_rule(block):
                return replace(block, weight=np.array(-scalars[title]))
            return block

        tables = list(map(table_of, self._template.sites))
        problem = self._template.problem_with(tables)
        if self._mesos:
            rewards = [block for meso in self._mesos.values() for block in meso.ground()]
            self._rewards = [*filterfalse(self._moves, self._rewards), *rewards]
            problem = with_blocks(problem, rewards)
        problem = self._narrowed(problem)
        return problem.changed(with_present_scalar) if scalars else problem

    def _table(self, site: ScoreSite) -> Array:
        name = site.score.name
        entries = self.parameters.weights[name].apply(self.designs[name])
        if site.index.kept is None:
            return entries.reshape(-1)
        table = np.zeros((site.index.layout.total, entries.shape[1]))
        table[site.index.kept] = entries
        return table.reshape(-1)

    def _zeros(self) -> Gradients:
        return super()._zeros() | {name: meso.zeros() for name, meso in self._mesos.items()}

    def _add(self, into: Gradients, block: Block, rows: Array, values: Array, mass: Array) -> None:
        super()._add(into, block, rows, values, mass)
        if self._moves(block):
            title = block.origin.title
            self._mesos[title].add(into[title], block, np.bincount(rows, mass * values, block.size))

    def by_row(self, gradients: Gradients, name: str) -> Array:
        """The gradient for one key of `Parameters.weights`, as the rows of its design × classes."""
        if name == SCALARS:
            return np.array([[gradients[each].sum()] for each in self.parameters.scalars])
        if name in self._mesos:
            weight = self.parameters.present_scalars().get(self._weights.get(name, ""), 1.0)
            return self._mesos[name].by_logit(weight * gradients[name])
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
    context, count = task.context, len(parameters.scalars)
    identity = Design.of(sparse.eye_array(count, format="csr"), np.array([0, count]))
    shared = {SCALARS: identity} if count else {}

    def work(chunk: Sequence[Instance], start: int) -> list[Batch]:
        examples = parameters.fixed.complete(context, with_unit_scalars(context, chunk))
        grounder, batches = Grounder(context, examples), []
        features = {key: table.features(grounder) for key, table in parameters.tables.items()}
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
