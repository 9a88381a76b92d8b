"""SCIP, as it ships in OR-Tools."""

from __future__ import annotations

import math

import numpy as np
from ortools.linear_solver import pywraplp

from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import Answer
from ccm.ilp.solvers.stopping import stoppable

_PARAMETERS = """
limits/absgap = 0
numerics/feastol = 1e-7
misc/catchctrlc = FALSE
"""
_INFINITY = 1e20


def solve(matrix: Matrix, seconds: float) -> Answer:
    """Solve on one thread."""
    if abs(matrix.rows.coefficients).max(initial=0) >= _INFINITY:
        raise SolverError("SCIP refused the problem; its coefficients are too large")
    solver, settings = _build(matrix), pywraplp.MPSolverParameters()
    solver.SetSolverSpecificParametersAsString(_PARAMETERS)
    settings.SetDoubleParam(settings.RELATIVE_MIP_GAP, 0.0)
    if seconds < math.inf:
        solver.SetTimeLimit(math.ceil(min(seconds, 1e9) * 1000))  # 0 would mean no limit.
    status = stoppable(lambda: solver.Solve(settings), solver.InterruptSolve)
    if status in (solver.INFEASIBLE, solver.NOT_SOLVED):
        return Answer("infeasible" if status == solver.INFEASIBLE else "unknown")
    if status not in (solver.OPTIMAL, solver.FEASIBLE):
        raise SolverError(f"SCIP stopped with the status {status}")
    solution = np.array([column.solution_value() for column in solver.variables()])
    if status == solver.OPTIMAL:
        return Answer("optimal", solution, 0.0)
    gap = solver.Objective().BestBound() - solver.Objective().Value()
    return Answer("feasible", solution, gap if gap < _INFINITY / 2 else math.inf)


def _build(matrix: Matrix) -> pywraplp.Solver:
    # Of OR-Tools' interfaces to SCIP, this one can be interrupted.
    solver = pywraplp.Solver.CreateSolver("SCIP")
    x = [solver.IntVar(*ends, "") for ends in zip(matrix.lower.tolist(), matrix.upper.tolist())]
    objective = solver.Objective()
    objective.SetMaximization()
    for column, cost in zip(x, matrix.cost.tolist()):
        objective.SetCoefficient(column, cost)
    for columns, coefficients, low, high in matrix.rows:
        row = solver.Constraint(low, high)
        for column, coefficient in zip(columns, coefficients):
            row.SetCoefficient(x[column], coefficient)
    return solver
