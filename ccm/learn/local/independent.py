"""Learning plus inference: each table is trained alone, and the constraints come in afterwards."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ccm.data.options import Options
from ccm.data.sets import misspelling
from ccm.errors import DataError, ModelError, suggestion
from ccm.language.check.program import Meso
from ccm.learn.features.rows import Rows, TableRows
from ccm.learn.gold import read_gold
from ccm.learn.learned import (
    LearnedMeso,
    LearnedScore,
    LearnedTable,
    Part,
    Table,
    clause_of,
    learned_tables,
    rows_by_group,
)
from ccm.learn.local.classifiers import Classifier, Linear
from ccm.learn.local.learner import TableLearner, TrainingSet
from ccm.learn.task import Progress, Task, gather_into, gather_statistics
from ccm.learn.trained import Trained


@dataclass(frozen=True, kw_only=True)
class LocalOptions(Options):
    """The options of local training.

    A `penalty learned` is log((kept + 1) / (violated + 1)), over the gold's groundings. If the
    model has a `weight = learned`, weights and penalties instead make the gold likeliest, or
    minimise the hinge loss where marginals are not exact. Learned tables are weighed on a held-out
    fifth of the examples.
    """

    learners: Mapping[str, Any] | None = None
    """A scikit-learn classifier for any table, in place of the learner that it names."""


def train(task: Task, options: LocalOptions) -> Trained:
    """Fit each table to its observed targets, and count violations for the penalties."""
    program = task.context.program
    chosen = choose_learners(learned_tables(program), options.learners)
    statistics = gather_statistics(task)
    tables = {
        name: fit_table(task, statistics.rows[name], learner) for name, learner in chosen.items()
    }
    statistics.require_gold(task)
    statistics.warn_of_broken_rules(task)
    return Trained(task.sets, tables, statistics.penalties(program))


def choose_learners(
    tables: Iterable[Table], estimators: Mapping[str, Any] | None = None
) -> dict[str, TableLearner]:
    """Each table's learner, with its options checked."""
    clauses = {table.name: clause_of(table) for table in tables}
    if not isinstance(estimators, Mapping | None):
        raise ModelError("`learners` must map the names of learned tables to classifiers")
    for name in (estimators or {}).keys() - clauses.keys():
        hint = suggestion(name, clauses)
        raise ModelError(f"`learners` has `{name}`, which is no learned table{hint}")
    return {n: TableLearner.of(n, learn, (estimators or {}).get(n)) for n, learn in clauses.items()}


def fit_mesos(task: Task, mesos: Sequence[Meso]) -> dict[str, LearnedTable]:
    """Train only these mesos, each with the learner that it names."""
    learners = choose_learners(mesos)
    rows = {meso.name: TableRows(meso, task.seed) for meso in mesos}
    gather_into(rows, task, read_gold)
    return {name: fit_table(task, rows[name], learner) for name, learner in learners.items()}


def fit_table(task: Task, rows: TableRows, learner: TableLearner) -> LearnedTable:
    """Fit a classifier of the last axis for each value of `per` and of the other axes."""
    require_rows(task, rows)
    is_meso = isinstance(rows.table, Meso)
    sizes = [len(rows.classes)] if rows.axes is None else list(map(len, rows.axes))
    stage, parts = f"learning {rows.table.name}", {}
    for done, values in enumerate(rows.groups):
        task.report(Progress(stage, done, len(rows.groups)))
        parts[values] = _fit_part(rows.of(values), sizes, learner, task.seed, is_meso)
    task.report(Progress(stage, len(parts), len(parts)))
    if rows.axes is None:
        return LearnedMeso(parts, tuple(rows.classes))
    return LearnedScore(parts, rows.axes)


def require_rows(task: Task, rows: TableRows) -> None:
    """Refuse a table that has nothing to learn from."""
    if not (rows.groups or task.examples):
        message = f"`{rows.table.name}` has no training row in any unlabelled instance"
        raise DataError(message, rows.table.span)
    if not rows.groups:
        names = [variable.name for variable in task.context.program.variables]
        lacking = [name for name in names if name not in task.examples[0]]
        raise DataError(
            f"`{rows.table.name}` has no training row: no example has gold values for what it "
            f"is `on`, or `sample` kept none{misspelling(lacking, task.examples[0])}",
            rows.table.span,
        )


def _fit_part(
    rows: Rows, sizes: list[int], learner: TableLearner, seed: int, is_meso: bool
) -> Part:
    vocabulary = learner.learner.vocabulary(rows.features)
    encoded = vocabulary.encode(rows.features)
    conditions, targets = np.divmod(rows.targets, sizes[-1])
    classifiers: list[Classifier] = []
    for own in rows_by_group(conditions, math.prod(sizes[:-1])):
        weights = None if rows.weights is None else rows.weights[own]
        training = TrainingSet(encoded.take(own), targets[own], sizes[-1], seed, is_meso, weights)
        classifiers.append(learner.fit(training))
    linear = [each for each in classifiers if isinstance(each, Linear)]
    if len(linear) == len(classifiers) > 1:
        return Part(vocabulary, [Linear.side_by_side(linear)])
    return Part(vocabulary, classifiers)
