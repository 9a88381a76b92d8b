"""CP-SAT, from OR-Tools. It takes only integers, so costs and rows are scaled."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from ortools.sat.python import cp_model

from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import Answer
from ccm.ilp.solvers.rounding import hidden_gain, whole_costs, whole_rows
from ccm.ilp.solvers.stopping import stoppable


def build(matrix: Matrix, names: Sequence[str] = (), sign: float = 1.0) -> cp_model.CpModel:
    """A model that reports `sign` times the matrix's objective, in its original units."""
    model = cp_model.CpModel()
    proto = model.proto
    for low, high in zip(matrix.lower.tolist(), matrix.upper.tolist()):
        proto.variables.add().domain.extend((int(low), int(high)))
    for column, name in enumerate(names):
        proto.variables[column].name = name
    for columns, coefficients, low, high in whole_rows(matrix):
        linear = proto.constraints.add().linear
        linear.vars.extend(columns)
        linear.coeffs.extend(list(map(int, coefficients)))
        if low <= high:
            linear.domain.extend((int(low), int(high)))
    costs, scale = whole_costs(matrix)
    used = costs.nonzero()[0]
    proto.objective.vars.extend(used.tolist())
    proto.objective.coeffs.extend((-costs[used]).astype(np.int64).tolist())
    proto.objective.offset = -matrix.offset * scale
    proto.objective.scaling_factor = -sign / scale
    return model


def solve(matrix: Matrix, seconds: float) -> Answer:
    """Solve on one worker."""
    model, solver = build(matrix), cp_model.CpSolver()
    parameters = solver.parameters
    parameters.num_workers = 1
    parameters.absolute_gap_limit = 0.0
    # A lone worker needs the whole linear relaxation to prove bounds on scored problems.
    parameters.linearization_level = 2
    parameters.add_lp_constraints_lazily = False
    parameters.root_lp_iterations = 100_000
    # On large tables, the search for symmetries takes longer than the solve.
    parameters.symmetry_level = 0
    # In OR-Tools 9.15 this step adds coefficients in 32 bits, and so can remove the optimum.
    parameters.presolve_inclusion_work_limit = 0
    parameters.catch_sigint_signal = False
    if seconds < math.inf:
        parameters.max_time_in_seconds = seconds
    status = stoppable(lambda: solver.solve(model), solver.stop_search)
    if status == cp_model.MODEL_INVALID:
        reason = model.validate().partition("\n")[0]
        raise SolverError(f"CP-SAT refused the problem; its numbers may be too large: {reason}")
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Answer("infeasible" if status == cp_model.INFEASIBLE else "unknown")
    solution = np.array(list(solver.response_proto.solution), float)
    costs, scale = whole_costs(matrix)
    gap = hidden_gain(matrix, costs / scale, solution)
    if status == cp_model.OPTIMAL:
        return Answer("optimal", solution, gap)
    return Answer("feasible", solution, gap + solver.best_objective_bound - solver.objective_value)
