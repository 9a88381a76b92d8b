"""Whether rows allow just what a formula does: by enumeration when small, else by solver."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ccm.data.ragged import Array
from ccm.explain.rules.systems import System, Undecided, started
from ccm.ground.problem import Problem
from ccm.inference.evaluation import evaluate
from ccm.language.check.program import Var

MOST_ENUMERATED = 4096


@dataclass(frozen=True, eq=False)
class Verdict:
    """The rows are equivalent unless there is a counterexample, or a reason for `doubt`."""

    admitted: Array | None = None
    """A point that breaks the formula and satisfies the rows."""
    cut_off: Array | None = None
    """A point that satisfies the formula and breaks the rows."""
    doubt: str | None = None

    @property
    def is_refuted(self) -> bool:
        """Whether a point shows that the rows and the formula differ."""
        return self.admitted is not None or self.cut_off is not None

    @property
    def is_equivalent(self) -> bool:
        """Whether they are proved to admit the same points."""
        return not (self.is_refuted or self.doubt)


class Formula:
    """Hard rules over some variables. A point has a value for each column of those variables."""

    def __init__(self, problem: Problem, variables: Sequence[Var]) -> None:
        self.problem, self.variables = problem, variables
        self.encoder = started(problem, variables)
        self.ids = [number for each in variables for number in problem.variables[each].ids.tolist()]
        self.assignments = math.prod(problem.domains.size[self.ids].tolist())
        self.is_small = self.assignments <= MOST_ENUMERATED

    @cached_property
    def table(self) -> list[tuple[Array, bool]]:
        """Every point, and whether the formula holds there, evaluated without any encoding."""
        return [(self.encoder.columns.point(c), self._holds(c)) for c in self._choices()]

    def verify(self, system: System, deadline: float) -> Verdict:
        """Look for a counterexample of each kind."""
        found: dict[bool, Array] = {}
        try:
            search = self._enumerate if self.is_small else self._solve
            for point, holds in search(system, deadline):
                found.setdefault(holds, point)
        except Undecided as reason:
            return Verdict(found.get(False), found.get(True), str(reason))
        return Verdict(found.get(False), found.get(True))

    def names(self) -> list[str]:
        """The ground variables."""
        return list(map(self.encoder.columns.name, self.ids))

    def labels(self, point: Array) -> list[str]:
        """Each ground variable's value, with a Boolean as 0 or 1."""
        columns = self.encoder.columns
        choice = columns.choice(point)
        return [
            str(int(point[columns.own_column[v]]))
            if columns.is_bit[v]
            else columns.label(v, choice[v])
            for v in self.ids
        ]

    def assignment(self, point: Array) -> list[str]:
        """Such as `a = 1`, for each ground variable."""
        return [f"{name} = {label}" for name, label in zip(self.names(), self.labels(point))]

    def fractions(self, point: Array) -> list[str]:
        """Such as `a = 1/2`, for each column."""
        values = (Fraction(value).limit_denominator(100_000) for value in point.tolist())
        return [f"{name} = {value}" for name, value in zip(self.encoder.wording.names(), values)]

    def _choices(self) -> Iterator[Array]:
        domains = self.problem.domains
        for options in itertools.product(*map(range, domains.size[self.ids])):
            choice = np.zeros(len(domains), np.intp)
            choice[self.ids] = options
            yield choice

    def _holds(self, choice: Array) -> bool:
        return bool(evaluate(self.problem, choice).is_feasible[0])

    def _enumerate(self, system: System, deadline: float) -> Iterator[tuple[Array, bool]]:
        for point, holds in self.table:
            if (system.completed(point, deadline) is not None) != holds:
                yield point, holds

    def _solve(self, system: System, deadline: float) -> Iterator[tuple[Array, bool]]:
        for search, holds in (system.wrongly_admitted, False), (system.wrongly_cut_off, True):
            if (point := search(self.problem, deadline)) is not None:
                if self._holds(self.encoder.columns.choice(point)) != holds:
                    raise Undecided("a comparison of reals is closer than the solver can tell")
                yield point, holds
