"""Sequential training (Roth, Small and Titov, 2009): each stage learns beside the earlier ones.

A stage solves its own variables and the earlier ones together, as joint training does. But the
earlier tables are data to it: predictions that it must learn to live with, or to overrule.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ccm.errors import DataError
from ccm.inference.stages import Stages, mentions
from ccm.language.check.program import Meso, Program, Score, Weight
from ccm.learn import training
from ccm.learn.learned import LearnedTable, learned_tables
from ccm.learn.task import Progress, Task
from ccm.learn.trained import Trained

_METHODS = ("perceptron", "ssvm", "crf")


def configured(stages: Stages, method: str, options: Mapping[str, Any]) -> training.Method:
    """Training in these stages, each by this method."""
    if method not in _METHODS:
        raise DataError(
            f"`stages` needs one of the methods {', '.join(_METHODS)}, not `{method}`; a model "
            "that is trained in any way can still be solved in stages"
        )
    return partial(_train, stages=stages, method=method, options=options)


def _train(task: Task, stages: Stages, method: str, options: Mapping[str, Any]) -> Trained:
    """Each stage's tables in turn. Penalties and weights are those that the last stage learns."""
    dev = None if options.get("dev") is None else task.read(options["dev"], "dev")
    tables: dict[str, LearnedTable] = {}
    trained = Trained(task.sets)
    for number in range(1, len(stages) + 1):
        stage = _stage(task, number, frozenset().union(*stages[number:]))
        program, is_last = stage.context.program, number == len(stages)
        if not (learned_tables(program) or (is_last and program.scalars)):
            continue
        learn = training.configured(method, {**options, "dev": dev})
        trained = learn(stage)
        tables |= trained.tables
        if not is_last:
            dev = dev and stage.with_predictions(trained.tables, dev, "dev")
            # A model is nearly always right about its own examples, and would be trusted so.
            held_out = stage.held_out(partial(_tables, learn))
            examples = stage.with_predictions(trained.tables, held_out)
            task = replace(task, examples=examples).with_given(trained.tables)
    return replace(trained, tables=tables)


def _stage(task: Task, number: int, later: Collection[str]) -> Task:
    def report(step: Progress) -> None:
        task.report(step._replace(stage=f"stage {number}, {step.stage}"))

    program = task.context.program
    # The examples still have the later keys, which are no misspellings.
    known = task.context.warned | program.data_keys
    context = replace(task.context, program=_without(program, later), warned=known)
    return replace(task, context=context, report=report)


def _without(program: Program, variables: Collection[str]) -> Program:
    """Less these variables, and every statement that mentions one."""
    tables: list[Score | Meso] = [*program.scores, *program.mesos]
    gone = {*variables, *(table.name for table in tables if mentions(table, variables))}
    declarations = {
        name: each
        for name, each in program.declarations.items()
        if (each.table if isinstance(each, Weight) else name) not in gone
    }
    return replace(
        program,
        declarations=declarations,
        constraints=tuple(each for each in program.constraints if not mentions(each, variables)),
        terms=tuple(each for each in program.terms if not mentions(each, variables)),
        gold=tuple(each for each in program.gold if not mentions(each, variables)),
    )


def _tables(learn: training.Method, task: Task) -> Mapping[str, LearnedTable]:
    return learn(task).tables
