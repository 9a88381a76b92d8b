"""CoDL, posterior regularisation and unified EM: label, learn from the labels, mix, and repeat."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ccm.data.sets import Instance
from ccm.errors import CCMWarning
from ccm.language.check.program import Score
from ccm.learn import training
from ccm.learn.examples import in_chunks
from ccm.learn.gold import read_gold
from ccm.learn.learned import LearnedTable, learned_tables
from ccm.learn.local.independent import choose_learners, fit_table
from ccm.learn.semisupervised.mixing import mixed_penalties, mixed_score
from ccm.learn.semisupervised.options import CodlOptions, PrOptions, RoundOptions, UemOptions
from ccm.learn.semisupervised.supervision import Supervision, blank_model
from ccm.learn.structured.descent import dev_score
from ccm.learn.task import Progress, Task, gather_statistics
from ccm.learn.trained import Trained


def codl(task: Task, options: CodlOptions) -> Trained:
    """Constraint-driven learning, from each instance's best answers under the constraints."""
    loop = _SelfTraining(task, options, options.base, options.base_options or {})
    return loop.repeat(lambda model, stage: loop.hard_round(model, stage, options.top_k))


def pr(task: Task, options: PrOptions) -> Trained:
    """Posterior regularisation: EM in which the constraints hold in expectation."""
    return _unified(task, options, 1.0)


def uem(task: Task, options: UemOptions) -> Trained:
    """Unified EM, which is `pr` at a temperature of 1 and `codl` at 0."""
    return _unified(task, options, options.temperature)


def _unified(task: Task, options: PrOptions, temperature: float) -> Trained:
    loop = _SelfTraining(task, options, "local", {})
    if temperature == 0:
        return loop.repeat(loop.hard_round)
    return loop.repeat(partial(loop.soft_round, temperature=temperature, steps=options.steps))


class _SelfTraining:
    """Trains the supervised model, and improves it in rounds with the unlabelled instances.

    With no labelled example it starts from a blank model, which has no share in the later ones.
    """

    def __init__(
        self, task: Task, options: RoundOptions, base: str, settings: Mapping[str, Any]
    ) -> None:
        if options.learners is not None:
            settings = {**settings, "learners": options.learners}
        settings = _reusable(settings)
        self.options, self.learn = options, training.configured(base, settings)
        given = Supervision.of(task, options)
        self.task = task = given.task
        self.pool, self.dictionary = given.pool, given.dictionary
        self.dev = None if given.dev is None else dev_score(task, given.dev)
        self.start = self.learn(task) if task.examples else blank_model(self.pool)
        self.gamma = options.gamma if task.examples else 0.0
        program, estimators = task.context.program, settings.get("learners")
        tables = learned_tables(program)
        self.learners = choose_learners(tables, estimators)
        self.linear = [
            table.name
            for table in tables
            if isinstance(table, Score)
            and (base != "local" or self.learners[table.name].learner.is_linear)
        ]
        """The tables whose weights can be averaged. The `others` are fitted again instead."""
        self.others = [table.name for table in tables if table.name not in self.linear]

    def repeat(self, improve: Callable[[Trained, str], Trained]) -> Trained:
        """The model after the last round, or after the one that is best on `dev`."""
        options, model, size = self.options, self.start, len(self.pool)
        best, best_value = model, -math.inf
        for number in range(1, options.rounds + 1 if self.gamma < 1 else 1):
            stage = f"round {number}"
            model = improve(model, stage)
            value = self.dev(model, options.time_limit) if self.dev else number
            remark = f"dev {100 * value:.2f}" if self.dev else "done"
            self.task.report(Progress(stage, size, size, remark))
            if value > best_value:
                best, best_value = model, value
        if skipped := self.pool.skipped:
            message = (
                f"{len(skipped):,} of {size:,} unlabelled instances had no answer that the "
                f"constraints allow, and were skipped; the first is number {min(skipped) + 1}"
            )
            warnings.warn(message, CCMWarning, stacklevel=2)
        return replace(best, tables={**best.tables, **self.dictionary})

    def hard_round(self, model: Trained, stage: str, k: int = 1) -> Trained:
        """Learn from the k best answers, as if they were gold."""
        examples, start = self._best(model, stage, k), self.start
        with warnings.catch_warnings():
            # Answers found without the constraints may break them, which is no fault in the data.
            warnings.filterwarnings("ignore", "the gold of", CCMWarning)
            learned = self.learn(self._task_of(examples))
        tables = {**self._mixed(learned.tables), **self._refitted(examples)}
        penalties = mixed_penalties(start.penalties, learned.penalties, self.gamma)
        if not self.options.constraints:
            penalties = dict(start.penalties)
        return replace(start, tables=tables, penalties=penalties)

    def soft_round(self, model: Trained, stage: str, temperature: float, steps: int) -> Trained:
        """Learn from expected counts. The penalties stay as the labelled examples gave them."""
        tables = dict(self.start.tables)
        if self.linear:
            rows = self.pool.expected(model, stage, self.linear, temperature, steps)
            if self.task.examples:  # A table with no new rows then stays as it was.
                rows = {name: own for name, own in rows.items() if own.groups}
            fitted = {n: fit_table(self.task, own, self.learners[n]) for n, own in rows.items()}
            tables |= self._mixed(fitted)
        if self.others:
            tables |= self._refitted(self._best(model, stage, 1))
        return replace(self.start, tables=tables)

    def _best(self, model: Trained, stage: str, k: int) -> list[Instance]:
        options = self.options
        return self.pool.best(model, stage, k, options.solver, options.time_limit or math.inf)

    def _task_of(self, examples: Sequence[Instance]) -> Task:
        """The task for self-labelled examples, which lack what the `gold` formulas read."""
        context = self.task.context
        if context.program.gold:
            context = replace(context, program=replace(context.program, gold=()))
        return replace(self.task, context=context, examples=examples, report=self._without_remarks)

    def _without_remarks(self, step: Progress) -> None:
        self.task.report(step._replace(remark=""))

    def _mixed(self, learned: Mapping[str, LearnedTable]) -> dict[str, LearnedTable]:
        if not self.task.examples:
            return {name: learned[name] for name in self.linear}
        tables, gamma = self.start.tables, self.gamma
        return {n: mixed_score(tables[n], learned[n], gamma) for n in self.linear if n in learned}

    def _refitted(self, examples: Sequence[Instance]) -> dict[str, LearnedTable]:
        """The tables with no weights to average, fitted to a sample whose share γ is labelled."""
        if not self.others:
            return {}
        task, labelled = self.task, self.task.examples
        size = len(labelled) + len(examples)
        share = round(self.gamma * size)
        random = np.random.default_rng(task.seed)
        sample = [
            source[number]
            for source, count in ((self._labelled, share), (examples, size - share))
            for number in np.resize(random.permutation(len(source)), count).tolist()
        ]
        rows = gather_statistics(self._task_of(sample)).rows
        return {name: fit_table(task, rows[name], self.learners[name]) for name in self.others}

    @cached_property
    def _labelled(self) -> list[Instance]:
        """The labelled examples, with the values that their `gold` formulas fix written out."""
        context = self.task.context

        def written_out(chunk: Sequence[Instance], _: int) -> list[Instance]:
            gold = read_gold(context, chunk)
            values = {v.name: gold.values(v) for v in context.program.variables}
            return [{**e, **{n: own[k] for n, own in values.items()}} for k, e in enumerate(chunk)]

        return [each for chunk in in_chunks(written_out, self.task.examples) for each in chunk]


def _reusable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options with iterators as lists, since the supervised method runs in every round."""
    return {k: list(v) if isinstance(v, Iterator) else v for k, v in settings.items()}
