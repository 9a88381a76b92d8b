"""Back ends by name, behind one wrapper that handles trivial programs and extreme numbers."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from ccm.clock import OutOfTime
from ccm.errors import CCMError, SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers import confirming
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Backend, Steering
from ccm.ilp.solvers.rounding import centred, cost_magnifier, extents, magnified_rows
from ccm.ilp.solvers.stopping import load

NAMES = ("highs", "cpsat", "scip", "cbc")
_LARGEST_COST = 1e15
_RESOLUTION = 1e-7


def backend(name: str) -> Backend | None:
    """The back end of that name, or None if the name is no solver's."""
    is_pulp = name == "cbc" or name.startswith("pulp:")
    if not is_pulp and name not in NAMES:
        return None
    try:
        module = load(f"ccm.ilp.solvers.{'pulp' if is_pulp else name}")
    except ImportError as error:
        raise SolverError(f"the solver `{name}` cannot be loaded: {error}") from error
    solve = module.backend(name.removeprefix("pulp:")) if is_pulp else module.solve
    largest = confirming.LARGEST_THROUGH_FILES if is_pulp else confirming.LARGEST_COEFFICIENT
    return functools.partial(guarded, solve, largest=math.inf if name == "cpsat" else largest)


def guarded(
    solve: Backend,
    matrix: Matrix,
    seconds: float,
    steering: Steering = UNSTEERED,
    largest: float = confirming.LARGEST_COEFFICIENT,
) -> Answer:
    """Settles programs with empty rows or no columns, and scales numbers into solvers' range.

    The solver's proofs are taken only on coefficients below `largest`.
    """
    if (np.diff(matrix.rows.starts) == 0).any():
        return Answer("infeasible")
    if not len(matrix.cost):
        return Answer("optimal", np.empty(0), 0.0)
    if seconds <= 0:
        return Answer("unknown")
    matrix, origin = centred(matrix)
    if steering.start is not None:
        steering = replace(steering, start=steering.start - origin)
    if confirming.is_delicate(matrix, largest):
        solve = functools.partial(confirming.confirmed, solve)
    dearest, extent = abs(matrix.cost).max(), extents(matrix.lower, matrix.upper)
    if not np.isfinite(dearest):  # HiGHS would never return.
        raise SolverError("the scores overflow when they are weighted and added; scale them down")
    is_huge = dearest > _LARGEST_COST
    unit = dearest / 1e9 if is_huge else 1 / cost_magnifier(matrix.cost, extent)
    rows = magnified_rows(matrix.rows, extent)
    # Only a gap and a report need the offset, which could swamp the costs.
    offset, report = (
        matrix.offset / unit if steering.gap or steering.report else 0.0,
        steering.report,
    )
    if report:
        steering = replace(steering, report=lambda *ends: report(*(end * unit for end in ends)))
    scaled = replace(matrix, cost=matrix.cost / unit, offset=offset, rows=rows)
    answer = _checked(solve, scaled, seconds, steering)
    solution = None if answer.solution is None else answer.solution + origin
    return replace(answer, solution=solution, gap=(answer.gap + _RESOLUTION * is_huge) * unit)


def _checked(solve: Backend, matrix: Matrix, seconds: float, steering: Steering) -> Answer:
    try:
        answer = solve(matrix, seconds, steering)
    except OutOfTime:
        return Answer("unknown")
    except (CCMError, MemoryError):
        raise
    except Exception as error:
        raise SolverError(f"the solver failed: {type(error).__name__}: {error}") from error
    if (x := answer.solution) is not None and not (
        x.shape == matrix.cost.shape and ((x > matrix.lower - 0.5) & (x < matrix.upper + 0.5)).all()
    ):
        raise SolverError("the solver returned values outside the variables' bounds")
    return answer
