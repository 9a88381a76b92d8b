"""What every training method starts from: the model, its examples, and one pass over them."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ccm.data.containers import opened
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, DataError, ModelError
from ccm.ground.context import Context
from ccm.language.check.program import Bound, Entry, Expr, Program, Score, Var
from ccm.learn.broken_gold import BrokenGold, is_most, likely_cause
from ccm.learn.examples import collect_sets, in_chunks, no_gold, read_examples
from ccm.learn.features.rows import TableRows
from ccm.learn.gold import Gold, read_gold
from ccm.learn.learned import (
    LearnedTable,
    Table,
    clause_of,
    data_sets,
    generator_sets,
    learned_tables,
)
from ccm.learn.tagging import gold_schemes
from ccm.learn.trained import Trained, with_defaults

_FOLDS = 5


class Progress(NamedTuple):
    """`done` of the `total` steps of a stage of training, with a remark such as an epoch's loss."""

    stage: str
    done: int
    total: int
    remark: str = ""


Listener = Callable[[Progress], None]


@dataclass(frozen=True, eq=False)
class Task:
    """A model and its training examples.

    Each example already holds the common data and the label sets. `sets` has the sets and the
    tag schemes that are saved with the trained model.
    """

    context: Context
    examples: Sequence[Instance]
    common: Instance | None
    sets: Mapping[str, Any]
    seed: int
    report: Listener

    @staticmethod
    def of(
        context: Context,
        examples: Iterable[Instance],
        common: Instance | None,
        seed: int,
        progress: Listener | None = None,
        name: str = "examples",
    ) -> Task:
        """The task of training from scratch. What the model has learned before is ignored."""
        context = replace(context, trained=None)
        _check_clauses(context.program)
        listed = read_examples(context, examples, common, name)
        collected = collect_sets(context.program, listed)
        listed = [with_defaults(example, collected) for example in listed]
        if schemes := gold_schemes(context, listed):
            listed = [with_defaults(example, schemes) for example in listed]
        sets = {**_constant_sets(context.program, listed), **collected, **schemes}
        return Task(context, listed, common, sets, seed, progress or (lambda _: None))

    def read(self, instances: Iterable[Instance], name: str) -> list[Instance]:
        """Other instances, such as `dev`, with the common data and the label sets added."""
        listed = read_examples(self.context, instances, self.common, name)
        return [with_defaults(instance, self.sets) for instance in listed]

    def with_predictions(
        self,
        tables: Mapping[str, LearnedTable],
        instances: Sequence[Instance],
        name: str = "examples",
    ) -> list[Instance]:
        """The instances with what these tables predict. `name` is for errors."""

        def complete(chunk: Sequence[Instance], _: int) -> list[Instance]:
            return Trained(self.sets, tables).complete(self.context, chunk)

        return [each for chunk in in_chunks(complete, instances, name) for each in chunk]

    def held_out(self, fit: Callable[[Task], Mapping[str, LearnedTable]]) -> list[Instance]:
        """The examples with the tables that `fit` learns, each from folds that lack that example.

        A fold gets none if the others cannot predict it, as when they lack a value of `per`.
        """
        examples, size = list(self.examples), len(self.examples)
        folds = np.random.default_rng(self.seed).permutation(size) % _FOLDS
        for fold in range(min(size, _FOLDS) if size > 1 else 0):
            self.report(Progress("held-out predictions", fold, _FOLDS))
            own, others = (np.flatnonzero(each).tolist() for each in (folds == fold, folds != fold))
            rest = replace(self, examples=[self.examples[k] for k in others], report=lambda _: None)
            with contextlib.suppress(DataError), warnings.catch_warnings():
                warnings.simplefilter("ignore", CCMWarning)  # Training on all examples gives them.
                found = self.with_predictions(fit(rest), [self.examples[k] for k in own])
                for number, example in zip(own, found):
                    examples[number] = example
        return examples

    def with_given(self, names: Collection[str]) -> Task:
        """The task in which the tables with these names come with the data, and are not learned."""
        program = self.context.program
        given = {t.name: replace(t, learn=None) for t in learned_tables(program) if t.name in names}
        program = replace(program, declarations={**program.declarations, **given})
        return replace(self, context=replace(self.context, program=program))


def _check_clauses(program: Program) -> None:
    tables = learned_tables(program)
    if not tables and not program.scalars:
        raise ModelError(
            "there is nothing to train: the model has no `learn`, `penalty learned` or "
            "`weight = learned`"
        )
    for score in (table for table in tables if isinstance(table, Score)):
        learn = clause_of(score)
        for expr in (*learn.per, *learn.features):
            if expr.uses & set(score.repeat.binders):
                raise ModelError(
                    f"`{score.name}` is one table for all values of the names after `for`, so "
                    f"it cannot depend on them; move them into its index, as in "
                    f"`{score.name}[i in …]`",
                    expr.span,
                )


def _constant_sets(program: Program, examples: Sequence[Instance]) -> dict[str, Any]:
    """The sets from which learned tables take their classes, if all examples agree on them."""
    exprs = [expr for table in learned_tables(program) for expr in _class_sets(table)]
    found = {}
    for name in sorted({declared.name for expr in exprs for declared in data_sets(expr)}):
        first = opened(examples[0].get(name))
        if first is not None and all(opened(e.get(name)) == first for e in examples):
            found[name] = _plain(first)
    return found


def _plain(value: Any) -> Any:
    value = opened(value)
    return list(map(_plain, value)) if isinstance(value, list) else value


def _class_sets(table: Table) -> Iterator[Expr]:
    for part in (part for name in clause_of(table).per for part in name.walk()):
        if isinstance(part, Bound):
            yield part.binder.set
    if isinstance(table, Score):
        yield from (axis.values for axis in table.axes)
        return
    yield from generator_sets(table)
    for part in (part for member in table.members for part in member.walk()):
        if isinstance(part, Entry) and isinstance(part.declaration, Var):
            yield part.declaration.values


@dataclass(eq=False)
class GoldStatistics:
    """What one pass over the gold annotation finds."""

    rows: dict[str, TableRows]
    """For each learned table, its training rows."""
    options: dict[Var, list[Array]] = field(default_factory=dict)
    """For each variable array and example, the gold options; -1 where latent."""
    is_feasible: list[bool] = field(default_factory=list)
    """For each example, whether its gold keeps the hard rules."""
    broken: Counter[str] = field(default_factory=Counter)
    """For each hard rule, the examples whose gold breaks it."""
    violated: Counter[str] = field(default_factory=Counter)
    """For each soft rule, the observed groundings that the gold violates; likewise `kept`."""
    kept: Counter[str] = field(default_factory=Counter)

    def add(self, gold: Gold) -> None:
        """Count a chunk's gold. Its training rows are added to `rows` separately."""
        size = gold.rules.instances
        for variable, options in gold.options().items():
            owners = gold.grounder.variables[variable].instance
            ends = np.bincount(owners, minlength=size).cumsum()[:-1]
            self.options.setdefault(variable, []).extend(np.split(options, ends))
        self.is_feasible += (sum(gold.broken.values(), np.zeros(size)) == 0).tolist()
        self.broken.update({rule: np.count_nonzero(n) for rule, n in gold.broken.items()})
        for rule, violated in gold.soft_violations():
            self.violated[rule] += int(violated.sum())
            self.kept[rule] += int((~violated).sum())

    def penalties(self, program: Program) -> dict[str, float]:
        """-log(P(violated) / P(kept)) for each learned penalty, with one added to both counts."""
        titles = [rule.title for rule in program.constraints if rule.learned]
        return {t: math.log((self.kept[t] + 1) / (self.violated[t] + 1)) for t in titles}

    def require_gold(self, task: Task) -> None:
        """Refuse examples with no gold at all, which would leave every weight at 0."""
        is_observed = ((each >= 0).any() for own in self.options.values() for each in own)
        if not (task.context.program.gold or any(is_observed)):
            raise no_gold(task.context.program, task.examples)

    def feasible_examples(self, task: Task) -> Array:
        """The numbers of the examples whose gold keeps the hard rules. It warns of the others."""
        self.require_gold(task)
        if not any(self.is_feasible):
            rules = ", ".join(f"`{rule}`" for rule in self.broken)
            raise DataError(
                f"the gold of every example breaks a hard constraint ({rules}); {self._cause(task)}"
            )
        self.warn_of_broken_rules(task, are_skipped=True)
        return np.flatnonzero(self.is_feasible)

    def warn_of_broken_rules(self, task: Task, are_skipped: bool = False) -> None:
        """One warning with the count for each hard rule that the gold breaks."""
        if not self.broken:
            return
        counts = ", ".join(f"`{rule}` in {count:,}" for rule, count in self.broken.items())
        infeasible, total = self.is_feasible.count(False), len(self.is_feasible)
        message = (
            f"the gold of {infeasible:,} of {total:,} examples breaks hard constraints ({counts}); "
            f"they are {'skipped' if are_skipped else 'used all the same'}"
        )
        if is_most(infeasible, total):
            alarm = BrokenGold(f"{message}, and no answer can match them; {self._cause(task)}")
            alarm.are_skipped = are_skipped
            warnings.warn(alarm, stacklevel=2)
        else:
            warnings.warn(message, CCMWarning, stacklevel=2)

    def _cause(self, task: Task) -> str:
        return likely_cause(task.context.program, task.examples, self.broken.most_common(1)[0][0])


def training_rows(task: Task, latent_scores: bool) -> dict[str, TableRows]:
    """Empty rows for each learned table. With `latent_scores`, scores keep rows with no class."""
    return {
        table.name: TableRows(table, task.seed, latent_scores and isinstance(table, Score))
        for table in learned_tables(task.context.program)
    }


def gather_statistics(task: Task, latent_scores: bool = False) -> GoldStatistics:
    """Read the gold and the training rows of all examples."""
    return gather_into(training_rows(task, latent_scores), task, read_gold)


def gather_into(
    tables: dict[str, TableRows],
    task: Task,
    gold_of: Callable[[Context, Sequence[Instance]], Gold],
    name: str = "examples",
) -> GoldStatistics:
    """The same, adding to these rows, with the gold that `gold_of` finds in each chunk."""

    def read(examples: Sequence[Instance], _: int) -> tuple[Gold, list[Any]]:
        gold = gold_of(task.context, examples)
        return gold, [rows.read(gold) for rows in tables.values()]

    statistics = GoldStatistics(tables)
    for gold, chunks in in_chunks(read, task.examples, name):
        statistics.add(gold)
        for rows, chunk in zip(tables.values(), chunks):
            rows.add(chunk)
        task.report(Progress("reading", len(statistics.is_feasible), len(task.examples)))
    return statistics
