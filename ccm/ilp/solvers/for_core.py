"""HiGHS for the decoders. `core/bindings/linear.cpp` imports this when one first needs it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ccm.clock import OutOfTime
from ccm.data.ragged import Array
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Rows
from ccm.ilp.solvers.answer import Answer
from ccm.ilp.solvers.highs import Session


class Program:
    """Maximises `cost · x`. A long solve asks `must_stop` now and then, in the calling thread."""

    def __init__(
        self, cost: Array, lower: Array, upper: Array, must_stop: Callable[[], bool]
    ) -> None:
        self._columns, self._must_stop = (cost, lower, upper), must_stop
        self._session: Session | None = None
        self._new_rows: list[Rows] = []
        self._has_failed = False

    def add_rows(self, *arrays: Array) -> None:
        """The fields of `Rows`."""
        self._new_rows.append(Rows(*arrays))

    def solve(self, in_integers: bool, seconds: float) -> Answer:
        """A failure is `unknown`, so that the array path meets it again and words it."""
        if self._has_failed:
            return Answer("unknown")
        try:
            if self._session is None:
                cost, lower, upper = self._columns
                self._session = Session()
                self._session.must_stop = self._must_stop
                self._session.add_columns(lower, upper, np.full(len(cost), -1))
                self._session.set_costs(cost)
            while self._new_rows:
                self._session.add_rows(self._new_rows.pop(0))
            solve = self._session.solve_integers if in_integers else self._session.solve_relaxation
            return solve(seconds)
        except (SolverError, OutOfTime):
            self._has_failed = True  # HiGHS may still be running.
            return Answer("unknown")
