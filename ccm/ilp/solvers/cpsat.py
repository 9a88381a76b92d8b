"""CP-SAT, from OR-Tools. It takes only integers, so costs and rows are scaled.

It is called through `cp_model_helper`, since `cp_model` takes ten times as long to import.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from ccm import clock
from ccm.errors import SolverError
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Steering
from ccm.ilp.solvers.rounding import hidden_gain, whole_costs, whole_rows
from ccm.ilp.solvers.stopping import stoppable


def fill(
    proto: sat.CpModelProto, matrix: Matrix, names: Sequence[str] = (), sign: float = 1.0
) -> None:
    """Make an empty model report `sign` times the matrix's objective, in its original units."""
    for low, high in zip(matrix.lower.tolist(), matrix.upper.tolist()):
        clock.check()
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


def solve(
    matrix: Matrix, seconds: float, steering: Steering = UNSTEERED, work: float = math.inf
) -> Answer:
    """Solve on one worker. `work` limits its deterministic time, whose unit is about a second."""
    deadline, proto = clock.after(seconds), sat.CpModelProto()
    fill(proto, matrix)
    if (start := steering.start) is not None:
        known = (~np.isnan(start)).nonzero()[0]
        proto.solution_hint.vars.extend(known.tolist())
        proto.solution_hint.values.extend(start[known].round().astype(np.int64).tolist())
    solver, parameters = sat.SolveWrapper(), _parameters()
    parameters.max_deterministic_time = work
    parameters.max_time_in_seconds = seconds = clock.left(deadline)
    parameters.relative_gap_limit = steering.gap
    solver.set_parameters(parameters)
    if report := steering.report:
        solver.add_best_bound_callback(lambda bound: report(-math.inf, bound))
    response = stoppable(lambda: solver.solve(proto), solver.stop_search, seconds)
    status = response.status.name
    if status == "MODEL_INVALID":
        reason = response.solution_info.partition("\n")[0]
        raise SolverError(f"CP-SAT refused the problem; its numbers may be too large: {reason}")
    if status not in ("OPTIMAL", "FEASIBLE"):
        return Answer("infeasible" if status == "INFEASIBLE" else "unknown")
    solution = np.array(list(response.solution), float)
    costs, scale = whole_costs(matrix)
    gap = hidden_gain(matrix, costs / scale, solution)
    if status == "FEASIBLE" or steering.gap:
        gap += response.best_objective_bound - response.objective_value
    return Answer("optimal" if status == "OPTIMAL" else "feasible", solution, gap)


def _parameters() -> sat.SatParameters:
    parameters = sat.SatParameters()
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
    return parameters
