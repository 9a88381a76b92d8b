"""A floating-point solver's verdict on rows with many digits is no proof, so CP-SAT confirms it.

A tolerance of 1e-7 on a column is a whole unit of a row whose coefficient is 1e7. Such a solver
then returns points that break the row, and also cuts off ones that keep it.
"""

from __future__ import annotations

from dataclasses import replace

from ccm import clock
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import Answer, Backend, Steering
from ccm.ilp.solvers.rounding import extents
from ccm.ilp.solvers.stopping import load

LARGEST_COEFFICIENT = 1e6
"""That HiGHS and SCIP are trusted with, at ccm's tolerances."""
LARGEST_THROUGH_FILES = 1e5
"""Likewise for PuLP's solvers, whose tolerances are unknown."""
_WIDEST_THROUGH_FILES = 1e7
"""A solution file may have only eight digits."""
_BRIEF_WORK, _WORK = 0.1, 10.0
"""In CP-SAT's deterministic seconds. It may step through a wide range one value at a time."""


def is_delicate(matrix: Matrix, largest: float) -> bool:
    """Whether a solver that is trusted with this coefficient might misjudge the program."""
    widest = extents(matrix.lower, matrix.upper).max(initial=0)
    is_too_wide = largest <= LARGEST_THROUGH_FILES and widest >= _WIDEST_THROUGH_FILES
    return bool(is_too_wide or abs(matrix.rows.coefficients).max(initial=0) >= largest)


def confirmed(solve: Backend, matrix: Matrix, seconds: float, steering: Steering) -> Answer:
    """Unless CP-SAT reaches a verdict, none is claimed.

    It has a brief try first, since the other solver may fail or circle even on a small program.
    """
    deadline = clock.after(seconds)
    exact = _exactly(matrix, seconds / 4, steering, _BRIEF_WORK)
    if exact.status in ("optimal", "infeasible"):
        return exact
    own = solve(matrix, clock.left(deadline) / 2, steering)
    if own.solution is not None:
        steering = replace(steering, start=own.solution)
    exact = _exactly(matrix, clock.left(deadline), steering, _WORK)
    if exact.status != "unknown":
        return exact
    return Answer("unknown") if own.solution is None else Answer("feasible", own.solution)


def _exactly(matrix: Matrix, seconds: float, steering: Steering, work: float) -> Answer:
    try:
        cpsat = load("ccm.ilp.solvers.cpsat")
        return replace(cpsat.solve(matrix, seconds, steering, work), solver="cpsat")
    except (ImportError, SolverError, clock.OutOfTime):
        return Answer("unknown")
