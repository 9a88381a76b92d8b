"""Pipelines: the variables are decided stage by stage, and no stage revises an earlier one.

A term counts from the stage of the last variable that it mentions. Hard rules hold in every stage,
so a stage takes the best values among those that leave the later stages an allowed answer.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ccm import clock
from ccm.data.containers import describe
from ccm.data.ragged import Array
from ccm.errors import DataError, escaped, suggestion
from ccm.ground.blocks import Block
from ccm.ground.build import holding
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.evaluate.scopes import scope
from ccm.ground.problem import Problem
from ccm.inference import pipeline, priorities
from ccm.inference.outcome import Outcome
from ccm.language.check.program import Constraint, Expr, Meso, Program, Score, Var

Order = str | Sequence[str | Sequence[str]]
"""As a caller writes it: `"a+b,c"`, `["a+b", "c"]` or `[["a", "b"], "c"]`."""
Stages = tuple[frozenset[str], ...]
"""The names of each stage's variables."""


def read_stages(program: Program, order: Any) -> Stages | None:
    """The variables that `order` does not name are a last stage."""
    if order is None:
        return None
    names = [variable.name for variable in program.variables]
    stages = [_parts(stage, "+") for stage in _parts(order, ",")]
    seen: set[str] = set()
    for name in (name for stage in stages for name in stage):
        if not isinstance(name, str):
            raise DataError(f"`stages` takes the names of variables, not {describe(name)}")
        if name not in names:
            hint = suggestion(name, names) or f"; the variables are {', '.join(names) or 'none'}"
            raise DataError(f"`stages` has `{escaped(name)}`, which is no variable{hint}")
        if name in seen:
            raise DataError(f"`stages` has `{name}` twice")
        seen.add(name)
    return tuple(frozenset(stage) for stage in (*stages, set(names) - seen) if stage)


def _parts(value: Any, separator: str) -> Sequence[Any]:
    parts = list(map(str.strip, value.split(separator))) if isinstance(value, str) else value
    if not isinstance(parts, list | tuple):
        raise DataError(f"`stages` takes a list of variables in order, not {describe(value)}")
    if not parts or any(isinstance(part, str) and not part for part in parts):
        raise DataError("`stages` has an empty place; name a variable there")
    return parts


def mentions(statement: Score | Meso | Constraint | Expr, variables: Collection[str]) -> bool:
    """Whether it reads any of the variables with these names."""
    match statement:
        case Score():
            exprs = [axis.expr for axis in statement.axes]
        case Meso():
            exprs = list(statement.members)
        case Constraint():
            exprs = [statement.formula]
        case _:
            exprs = [statement]
    return any(isinstance(v, Var) and v.name in variables for expr in exprs for v in expr.uses)


def solve(
    problem: Problem,
    stages: Stages,
    solver: str = "auto",
    seconds: float = math.inf,
    outcome: Outcome | None = None,
) -> Outcome:
    """The pipeline's answer, with a bound on the joint problem. `seconds` is for each instance."""
    outcome = outcome or Outcome(problem)
    if len(stages) < 2:
        return pipeline.solve(problem, solver, seconds, outcome)
    deadline = clock.after(seconds * problem.instances)
    wanted, start, is_narrowed = outcome.is_open, outcome.hint, outcome.is_open

    def settle(stage: Problem, seconds: float, found: Outcome) -> Outcome:
        return pipeline.solve(stage, solver, seconds, found)

    def fresh(stage: Problem) -> Outcome:
        found = Outcome(stage, outcome.options._replace(listener=None))
        found.hint = start
        found.leave(~wanted)
        return found

    if problem.ranked:
        problem, is_narrowed = priorities.narrow(problem, settle, seconds, found := fresh(problem))
        start = found.hint
    for number, names in enumerate(stages):
        stage, waiting = _split(problem, frozenset().union(*stages[number + 1 :]))
        share = clock.left(deadline) / problem.instances / (len(stages) - number)
        found = settle(stage, share, fresh(stage))
        if number == 0:
            bound = np.where(is_narrowed, _joint_bound(found, waiting), math.inf)
            outcome.record("stages", wanted, None, -math.inf, bound)
        wanted, start = wanted & (found.objective > -math.inf), found.start
        fixed = [*problem.materialised, *_held(problem, names, found.choice, wanted)]
        problem = replace(problem, materialised=fixed, folded=None)
    outcome.record("stages", wanted, found.choice, found.objective)
    return outcome


def _split(problem: Problem, later: Collection[str]) -> tuple[Problem, Problem]:
    """What a stage solves, and the terms that wait for the `later` variables."""
    program = problem.program
    statements: list[Score | Meso | Constraint] = [*program.scores, *program.mesos]
    spans = {each.span for each in (*statements, *program.constraints) if mentions(each, later)}
    is_later = np.zeros(len(problem.domains), bool)
    for variable, array in problem.variables.items():
        is_later[array.ids] = variable.name in later

    def waits(block: Block) -> Array:
        found = np.full(block.size, not block.is_hard and block.origin.span in spans)
        if block.origin.kind == "objective":  # Each summand of `maximize` is a term of its own.
            rows, ids = scope(block.node)
            found[rows[is_later[ids]]] = True
        return found

    waiting = problem.changed(lambda block: block.where(waits(block)))
    finite = filter(None, (priorities.forbidding(block, problem) for block in waiting.materialised))
    return problem.changed(lambda block: block.where(~waits(block))).plus(*finite), waiting


def _joint_bound(first: Outcome, waiting: Problem) -> Array:
    """No answer beats the first stage's best, plus the most that each other term can add."""
    rest = Outcome(waiting)
    rest.record_argmax("argmax", waiting)
    is_lost = np.minimum(first.bound, rest.bound) == -math.inf
    return np.add(first.bound, rest.bound, out=np.full(len(is_lost), -math.inf), where=~is_lost)


def _held(
    problem: Problem, names: Collection[str], choice: Array, wanted: Array
) -> Iterator[Block]:
    """Rules that keep these variables as they are, in the instances of a mask."""
    assignment = Assignment(problem.domains, choice)
    for variable, array in problem.variables.items():
        if variable.name in names and len(ids := array.ids[wanted[array.instance]]):
            yield holding(array, ids, assignment.read(ids, array.dtype), problem.domains)
