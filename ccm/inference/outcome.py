"""What is known so far of each instance in a chunk."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from ccm.core.engine import Options
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.evaluation import RelaxedEvaluation

_NO_OPTIONS = Options()


def tolerance(objective: Array) -> Array:
    """What `optimal` may leave on the table, less a margin for the solvers' own gaps."""
    return np.maximum(5e-7, 5e-13 * np.where(np.isfinite(objective), abs(objective), 0))


class Outcome:
    """The best allowed assignment found, and a bound that no assignment exceeds.

    An objective of -inf means that none was found, and a bound of -inf that there is none.
    """

    def __init__(self, problem: Problem, options: Options = _NO_OPTIONS) -> None:
        self.owner, self.options = problem.domains.instance, options
        self.choice = np.zeros(len(problem.domains), np.intp)
        self.hint = np.full(len(problem.domains), -1)
        """An option to start from for each variable, or -1. It need not be allowed."""
        self.objective = np.full(problem.instances, -math.inf)
        self.bound = np.full(problem.instances, math.inf)
        self.method = np.full(problem.instances, "", object)
        self.is_open = np.ones(problem.instances, bool)
        """The instances to work on: those in focus that are neither proved nor within the gap."""
        self._focus = self.is_open

    @property
    def is_proved(self) -> Array:
        """The instances that are known to be optimal, or infeasible."""
        return self.bound <= self.objective + tolerance(self.objective)

    @property
    def start(self) -> Array:
        """The best answer where there is one, and elsewhere the hint."""
        return np.where((self.objective > -math.inf)[self.owner], self.choice, self.hint)

    def record(
        self,
        method: str | Array,
        wanted: Array,
        choice: Array | None,
        objective: Array | float,
        bound: Array | float = math.inf,
    ) -> None:
        """Take what is better for the instances in a mask."""
        self.method = np.where(wanted, np.asarray(method, object), self.method)
        self.bound = np.where(wanted, np.minimum(self.bound, bound), self.bound)
        if choice is not None:
            better = wanted & (objective > self.objective)
            self.objective = np.where(better, objective, self.objective)
            self.choice = np.where(better[self.owner], choice, self.choice)
        self._update()
        if self.options.listener and self.is_open.any():
            first = self.is_open.argmax()
            self.options.listener(self.objective[first], self.bound[first])

    def _update(self) -> None:
        self.is_open = self._focus & ~self.is_proved
        if self.options.gap:
            size = abs(np.where(np.isfinite(self.bound), self.bound, 0.0))
            self.is_open &= self.bound > self.objective + self.options.gap * size

    def leave(self, unwanted: Array) -> None:
        """Work no more on the instances in this mask."""
        self._focus = self._focus & ~unwanted
        self._update()

    @contextlib.contextmanager
    def focused_on(self, wanted: Array) -> Iterator[None]:
        """While it lasts, only the instances in this mask can be open."""
        before, self._focus = self._focus, wanted
        self._update()
        try:
            yield
        finally:
            self._focus = before
            self._update()

    def record_argmax(self, method: str, problem: Problem) -> Array:
        """Record each variable's best option, with the bound that follows. Gives that choice."""
        unary = problem.unary
        found = RelaxedEvaluation(problem, unary.best_choice)
        bound = ragged.total(self.owner, unary.best, problem.instances) + found.omitted
        self.record(method, self.is_open, unary.best_choice, found.objective, bound)
        return unary.best_choice

    def statuses(self) -> list[str]:
        names = np.array(["unknown", "infeasible", "feasible", "optimal"], object)
        return names[2 * (self.objective > -math.inf) + self.is_proved].tolist()
