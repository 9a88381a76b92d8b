"""Which instances keep their labels, and where learning starts if none does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccm.data.containers import opened
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError, escaped, suggestion
from ccm.ground.expressions import Grounder
from ccm.language.check.program import Score
from ccm.learn.examples import in_chunks
from ccm.learn.features.extraction import Extracted
from ccm.learn.features.vocabulary import Encoded, Vocabulary
from ccm.learn.learned import (
    LearnedScore,
    LearnedTable,
    Part,
    Table,
    Values,
    axes_of,
    learned_tables,
)
from ccm.learn.local.classifiers import Linear
from ccm.learn.local.independent import fit_mesos
from ccm.learn.semisupervised.labelling import UnlabeledPool
from ccm.learn.semisupervised.options import RoundOptions
from ccm.learn.task import Task
from ccm.learn.trained import Trained

_NOISE = 0.1
"""The deviation of the first scores. Equal ones would leave EM with labels that stay alike."""


@dataclass(frozen=True, eq=False)
class Supervision:
    """What the rounds learn from. To them, the dictionary's table is part of the data."""

    task: Task
    """With the labelled examples alone, of which there may be none."""
    pool: UnlabeledPool
    dev: Sequence[Instance] | None
    dictionary: Mapping[str, LearnedTable]

    @staticmethod
    def of(task: Task, options: RoundOptions) -> Supervision:
        """Divide the task's examples and the options' instances."""
        variables = {variable.name for variable in task.context.program.variables}
        count = _labelled_count(task, options)
        source, instances, first = "examples", task.examples, count
        if options.unlabeled is not None:
            source, instances, first = "unlabeled", task.read(options.unlabeled, "unlabeled"), 0
        if first >= len(instances):
            raise DataError(
                "this method needs instances to label: pass `unlabeled=` or `--unlabeled FILE`, "
                "or say by the option `labeled` how many examples keep their gold values"
            )
        dictionary = _dictionary(task, options)
        labelled = task.with_predictions(dictionary, task.examples[:count])
        instances = [
            {key: value for key, value in instance.items() if key not in variables}
            for instance in task.with_predictions(dictionary, instances, source)
        ]
        dev = None
        if options.dev is not None:
            dev = task.with_predictions(dictionary, task.read(options.dev, "dev"), "dev")
        task = replace(task, examples=labelled).with_given(dictionary)
        pool = UnlabeledPool(task, instances, options.constraints, source, first)
        return Supervision(task, pool, dev, dictionary)


def _labelled_count(task: Task, options: RoundOptions) -> int:
    """How many of the first examples keep their gold."""
    if options.labeled is not None:
        return options.labeled
    program = task.context.program
    values = (example.get(v.name) for example in task.examples for v in program.variables)
    is_raw = options.unlabeled is None and not program.gold and not any(map(_has_value, values))
    return 0 if is_raw else len(task.examples)


def _has_value(gold: Any) -> bool:
    gold = opened(gold)
    parts = list(gold.values()) if isinstance(gold, Mapping) else gold
    return any(map(_has_value, parts)) if isinstance(parts, list) else gold is not None


def _dictionary(task: Task, options: RoundOptions) -> dict[str, LearnedTable]:
    """The meso that the option names, if any, trained on the gold of all examples."""
    if (name := options.dictionary) is None:
        return {}
    mesos = {meso.name: meso for meso in task.context.program.mesos if meso.learn}
    if name not in mesos:
        hint = suggestion(name, mesos)
        raise DataError(f"`dictionary` has `{escaped(name)}`, which is no learned meso{hint}")
    return fit_mesos(task, [mesos[name]])


def blank_model(pool: UnlabeledPool) -> Trained:
    """A model whose learned scores are near 0, so that all allowed answers are about as good."""
    task, program = pool.task, pool.task.context.program
    scores = [table for table in learned_tables(program) if isinstance(table, Score)]
    if needy := [*(meso.name for meso in program.mesos if meso.learn), *program.scalars]:
        raise ModelError(
            f"`{needy[0]}` cannot be learned with no labelled example; only scores can, so fix "
            "it in the model, or label some examples"
        )
    if not scores:
        raise ModelError("with no labelled example, the model needs a score with `learn`")

    def start(chunk: Sequence[Instance], _: int) -> dict[str, LearnedTable]:
        grounder, random = Grounder(task.context, chunk), np.random.default_rng(task.seed)
        return {s.name: _Blank({}, axes_of(grounder, s, None), random) for s in scores}

    return Trained(task.sets, next(in_chunks(start, pool.instances, pool.source, size=1)))


@dataclass(frozen=True, eq=False)
class _Blank(LearnedScore):
    """A score that knows nothing, whatever the values of `per`."""

    random: np.random.Generator

    def _part(self, table: Table, values: Values) -> Part:
        noise = _Noise(np.zeros((0, self.width)), np.zeros(self.width), 0, self.random)
        return Part(Vocabulary.of(Extracted(0)), [noise])


@dataclass(frozen=True, eq=False)
class _Noise(Linear):
    random: np.random.Generator

    def scores(self, rows: Encoded) -> Array:
        return self.random.normal(0, _NOISE, (len(rows), len(self.bias)))
