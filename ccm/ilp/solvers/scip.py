"""SCIP, as it ships in OR-Tools."""

from __future__ import annotations

import math

import numpy as np
from ortools.linear_solver import pywraplp

from ccm import clock
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Steering
from ccm.ilp.solvers.stopping import stoppable

_PARAMETERS = """
limits/absgap = 0
numerics/feastol = 1e-7
misc/catchctrlc = FALSE
"""
_INFINITY = 1e20


def solve(matrix: Matrix, seconds: float, steering: Steering = UNSTEERED) -> Answer:
    """Solve on one thread."""
    if abs(matrix.rows.coefficients).max(initial=0) >= _INFINITY:
        raise SolverError("SCIP refused the problem; its coefficients are too large")
    deadline = clock.after(seconds)
    solver, settings = _build(matrix), pywraplp.MPSolverParameters()
    solver.SetSolverSpecificParametersAsString(_PARAMETERS)
    settings.SetDoubleParam(settings.RELATIVE_MIP_GAP, steering.gap)
    if (start := steering.start) is not None:
        known = (~np.isnan(start)).nonzero()[0].tolist()
        solver.SetHint(list(map(solver.variable, known)), start[known].tolist())
    if (seconds := clock.left(deadline)) < math.inf:
        solver.SetTimeLimit(1 + int(seconds * 1000))  # 0 would mean no limit.
    status = stoppable(lambda: solver.Solve(settings), solver.InterruptSolve, seconds)
    if status in (solver.INFEASIBLE, solver.NOT_SOLVED):
        return Answer("infeasible" if status == solver.INFEASIBLE else "unknown")
    if status not in (solver.OPTIMAL, solver.FEASIBLE):
        raise SolverError(f"SCIP stopped with the status {status}")
    solution = np.array([column.solution_value() for column in solver.variables()])
    if status == solver.OPTIMAL and not steering.gap:
        return Answer("optimal", solution, 0.0)
    gap = max(solver.Objective().BestBound() - solver.Objective().Value(), 0.0)
    gap = gap if gap < _INFINITY / 2 else math.inf
    return Answer("optimal" if status == solver.OPTIMAL else "feasible", solution, gap)


def _build(matrix: Matrix) -> pywraplp.Solver:
    # Of OR-Tools' interfaces to SCIP, this one can be interrupted.
    solver = pywraplp.Solver.CreateSolver("SCIP")
    x = []
    objective = solver.Objective()
    objective.SetMaximization()
    objective.SetOffset(matrix.offset)
    for low, high, cost in zip(matrix.lower.tolist(), matrix.upper.tolist(), matrix.cost.tolist()):
        clock.check()
        x.append(solver.IntVar(low, high, ""))
        objective.SetCoefficient(x[-1], cost)
    for columns, coefficients, low, high in matrix.rows:
        row = solver.Constraint(low, high)
        for column, coefficient in zip(columns, coefficients):
            row.SetCoefficient(x[column], coefficient)
    return solver
