"""HiGHS: whole integer programs, and a linear program that grows between solves."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ccm import clock
from ccm.data.ragged import Array
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix, Rows
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Steering
from ccm.ilp.solvers.confirming import LARGEST_COEFFICIENT
from ccm.ilp.solvers.rounding import cost_magnifier, extents, magnified_rows
from ccm.ilp.solvers.stopping import load, stoppable

_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "mip_abs_gap": 1e-7,
    "mip_feasibility_tolerance": 1e-7,
    "dual_feasibility_tolerance": 1e-9,
    "mip_heuristic_run_feasibility_jump": False,
}
_QUICK_LP = 50_000
_MOST_NODES = 2**31 - 1
_idle = threading.local()


class Session:
    """A HiGHS model. Each thread reuses its HiGHS object, since making one outlasts most solves."""

    def __init__(self) -> None:
        self.highs = _idle.__dict__.pop("highs", None) or _new_highs()
        self.cost, self.extent = np.empty(0), np.empty(0)
        self.magnifier = 1.0
        self.terms = 0
        self.is_delicate = False
        self.must_stop: Callable[[], bool] | None = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.highs.clearModel()
            _idle.highs = self.highs

    def grow(self, cost: Array, lower: Array, upper: Array, rows: Rows) -> None:
        """Bring the columns up to date, and add these rows."""
        old = len(self.cost)
        self.add_columns(lower[old:], upper[old:], np.full(len(cost) - old, -1))
        self.set_costs(cost)
        self.add_rows(rows)

    def add_columns(self, lower: Array, upper: Array, row: Array) -> None:
        """Each has no cost, and the coefficient 1 in its `row` unless that is -1."""
        has_row, zeros = row >= 0, np.zeros(len(row))
        rows = row[has_row]
        terms = len(rows), has_row.cumsum() - has_row, rows, np.ones(len(rows))
        self._check(self.highs.addCols(len(row), zeros, lower, upper, *terms))
        self.cost = np.concatenate([self.cost, zeros])
        self.extent = np.concatenate([self.extent, extents(lower, upper)])

    def set_costs(self, cost: Array) -> None:
        """Maximise these, one for each column. Only those that changed are sent."""
        self.magnifier = cost_magnifier(cost, self.extent)
        cost = cost * self.magnifier
        changed = (cost != self.cost).nonzero()[0]
        self._check(self.highs.changeColsCost(len(changed), changed, -cost[changed]))
        self.cost = cost

    def set_bounds(self, column: int, lower: float, upper: float) -> None:
        self._check(self.highs.changeColBounds(column, lower, upper))

    def add_rows(self, rows: Rows) -> None:
        """Add rows over the columns so far."""
        rows = magnified_rows(rows, self.extent)
        terms = len(rows.columns), rows.starts[:-1], rows.columns, rows.coefficients
        self._check(self.highs.addRows(len(rows), rows.lower, rows.upper, *terms))
        self.terms += len(rows.columns)
        self.is_delicate |= abs(rows.coefficients).max(initial=0) >= LARGEST_COEFFICIENT

    def add_empty_equalities(self, count: int) -> None:
        """Rows in which columns that are added later sum to 1."""
        if count:
            ones, starts = np.ones(count), np.zeros(count + 1, np.int32)
            self.add_rows(Rows(starts, starts[:0], ones[:0], ones, ones))

    def solve_relaxation(self, seconds: float) -> Answer:
        """Solve without integrality, from the last basis."""
        self.highs.setOptionValue("presolve", "off")
        # For a linear program, the limit counts the time of all runs of this object.
        status = self._run(seconds, self.highs.getRunTime(), self.terms < _QUICK_LP)
        if status == "kOptimal":
            return Answer("optimal", self._solution(), 0.0)
        return Answer(
            "infeasible" if status == "kInfeasible" and not self.is_delicate else "unknown"
        )

    def solve_integers(
        self,
        seconds: float,
        steering: Steering = UNSTEERED,
        nodes: float = math.inf,
        offset: float = 0.0,
    ) -> Answer:
        """Solve with every column an integer, which it then stays."""
        highs, size = self.highs, len(self.cost)
        highs.setOptionValue("presolve", "choose")
        highs.changeColsIntegrality(size, np.arange(size), np.ones(size, np.uint8))
        highs.setOptionValue("mip_max_nodes", int(min(nodes, _MOST_NODES)))
        highs.setOptionValue("mip_rel_gap", steering.gap)
        highs.changeObjectiveOffset(-offset * self.magnifier)
        if (start := steering.start) is not None:
            known = (~np.isnan(start)).nonzero()[0].astype(np.int32)
            highs.setSolution(len(known), known, start[known].round())
        with self._reporting(steering.report):
            status = self._run(seconds, 0.0, is_quick=False)
        info = highs.getInfo()
        gap = max(info.objective_function_value - info.mip_dual_bound, 0.0) / self.magnifier
        if status == "kOptimal":
            return Answer("optimal", self._solution(), gap if steering.gap else 0.0)
        # Every column is bounded, so the program is not unbounded.
        if status in ("kInfeasible", "kUnboundedOrInfeasible"):
            return Answer("infeasible")
        if status not in ("kTimeLimit", "kSolutionLimit"):
            raise SolverError(f"HiGHS stopped with the status {status.removeprefix('k')}")
        if not highs.getSolution().value_valid:
            return Answer("unknown")
        return Answer("feasible", self._solution(), gap)

    @contextlib.contextmanager
    def _reporting(self, report: Callable[[float, float], object] | None) -> Iterator[None]:
        if report is None:
            yield
            return

        def tell(event: Any) -> None:
            ends = event.data_out.mip_primal_bound, event.data_out.mip_dual_bound
            report(*(-end / self.magnifier for end in ends))

        self.highs.cbMipInterrupt.subscribe(tell)
        yield
        self.highs.cbMipInterrupt.unsubscribe(tell)

    def _run(self, seconds: float, used: float, is_quick: bool) -> str:
        highs, seconds = self.highs, max(seconds, 0.0)
        highs.setOptionValue("time_limit", float(used + seconds))

        def run() -> None:
            with own_scheduler():
                highs.run()

        if is_quick:
            run()
        else:
            highs.HandleUserInterrupt = True
            stoppable(run, highs.cancelSolve, seconds, self.must_stop)
            highs.HandleUserInterrupt = False
        return str(highs.getModelStatus().name)

    def _solution(self) -> Array:
        return np.array(self.highs.getSolution().col_value)

    def _check(self, status: Any) -> None:
        if status.name == "kError":
            raise SolverError("HiGHS refused the problem; its coefficients may be too large")


@contextlib.contextmanager
def own_scheduler() -> Iterator[None]:
    """HiGHS refuses any number of threads but that of a thread's first run, ours or the user's."""
    highspy = load("highspy")
    highspy.Highs.resetGlobalScheduler(False)
    try:
        yield
    finally:
        highspy.Highs.resetGlobalScheduler(False)


def _new_highs() -> Any:
    try:
        highspy = load("highspy")
    except ImportError as error:
        raise SolverError(f"HiGHS cannot be loaded: {error}") from error

    highs = highspy.Highs()
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    return highs


def solve(
    matrix: Matrix, seconds: float, steering: Steering = UNSTEERED, nodes: float = math.inf
) -> Answer:
    """Solve a whole integer program."""
    deadline = clock.after(seconds)
    with Session() as session:
        session.grow(matrix.cost, matrix.lower, matrix.upper, matrix.rows)
        return session.solve_integers(clock.left(deadline), steering, nodes, matrix.offset)
