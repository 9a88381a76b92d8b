"""Which rules given values break."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.tables import untabled
from ccm.errors import DataError
from ccm.ground.build import Values, read_values
from ccm.ground.context import Context
from ccm.ground.problem import Problem
from ccm.inference import batch, variants
from ccm.inference.evaluation import evaluate
from ccm.language.check.program import Constraint, Literal, Program
from ccm.language.check.types import INT
from ccm.result import Check


class Breach(NamedTuple):
    rule: Constraint
    groundings: int
    is_hard: bool


class _Counter:
    """A variant in which each rule costs 1, so that solving counts its violations."""

    def __init__(self, context: Context) -> None:
        self.rules: dict[str, tuple[Constraint, bool]] = {}
        """By its name in the variant: a rule, and whether that is its hard part."""
        self.context = variants.variant(context, object(), self._program)

    def _program(self, program: Program) -> Program:
        counted = [self._counted(*each) for rule in program.constraints for each in _parts(rule)]
        return replace(variants.without_objective(program), constraints=tuple(counted))

    def _counted(self, rule: Constraint, part: Constraint) -> Constraint:
        name = rule.title
        while name in self.rules:
            name += " "
        self.rules[name] = rule, not part.is_soft
        clauses = tuple(replace(each, distance=None) for each in part.clauses)
        penalty = Literal(rule.span, INT, 1)
        return Constraint(name, rule.span, rule.formula, clauses, part.globals, penalty)


def _parts(rule: Constraint) -> Iterator[tuple[Constraint, Constraint]]:
    yield rule, rule
    if rule.is_soft and (hard := variants.where_infinite(rule)):
        yield rule, hard


def breaches(context: Context, values: Values, data: Instance) -> list[Breach]:
    """In the model's order. A soft rule is listed again for where its penalty is infinite."""
    counter = context.caches.get("counter") or context.caches.setdefault(
        "counter", _Counter(context)
    )
    data = variants.with_sets(context, data, values, is_whole=True)
    data = untabled(context.program, data, context.bound)
    try:
        result = variants.solve(counter.context, data, values)
        is_whole = result.objective is not None and bool(result.values == values)
    except (DataError, ValueError):  # The slow way words the fault, and compares no arrays.
        is_whole = False
    counts = result.violations if is_whole else _on_arrays(counter.context, values, data)
    if not counts:
        return []
    return [
        Breach(rule, counts[name], is_hard)
        for name, (rule, is_hard) in counter.rules.items()
        if name in counts
    ]


def check(context: Context, values: Values, data: Instance) -> Check:
    violations: dict[str, int] = {}
    feasible = True
    for rule, groundings, is_hard in breaches(context, values, data):
        feasible = feasible and not is_hard
        if is_hard != rule.is_soft:
            violations[rule.title] = violations.get(rule.title, 0) + groundings
    return Check(feasible, violations)


def _on_arrays(context: Context, values: Values, data: Instance) -> dict[str, int]:
    """For values in another form than a result's, or that break a global constraint."""
    problem = batch.ground_safely(context, batch.prepare(context, [data], None))
    counts: Counter[str] = Counter()
    for origin, found in evaluate(problem, choice_of(problem, values)).violations.items():
        counts[origin.title] += int(found[0])
    return +counts


def choice_of(problem: Problem, values: Values) -> Array:
    """The option of each variable of one instance. None may be left out."""
    choice = np.zeros(len(problem.domains), np.intp)
    for array, ids, chosen in read_values(problem.variables, [values], "`values`"):
        if len(missing := np.setdiff1d(array.ids, ids)):
            raise DataError(f"`values` has no value for `{array.place(missing[0])}`")
        choice[ids] = problem.domains.option_of(ids, chosen.astype(np.int64))
    return choice
