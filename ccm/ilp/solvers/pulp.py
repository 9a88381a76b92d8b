"""CBC, and any other solver that PuLP 3 or 4 knows."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pulp

from ccm import clock
from ccm.errors import SolverError, suggestion
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.solvers.answer import UNSTEERED, Answer, Backend, Steering
from ccm.ilp.solvers.highs import own_scheduler
from ccm.ilp.solvers.rounding import hidden_gain, short_costs
from ccm.ilp.solvers.stopping import stoppable

_IS_PULP_3 = hasattr(pulp, "PULP_CBC_CMD")
_DIGITS_IN_FILES = 13
_SHARE_OF_THE_LIMIT = 0.8
"""The rest is for the files."""
_WHERE_ACCEPTED = {"gapRel": 0.0, "gapAbs": 0.0, "threads": 1}
_OPTIONS: dict[str, dict[str, Any]] = {
    # By default CBC skips solutions that are better by less than 1e-5, and its Gomory cuts can
    # remove the optimum.
    "COIN_CMD": {"threads": None, "options": ["increment 0", "dualTolerance 1e-9", "gomory off"]},
    "CPSAT": {"num_workers": 1, "absolute_gap_limit": 0.0},
    "HiGHS": {
        "mip_feasibility_tolerance": 1e-7,
        "dual_feasibility_tolerance": 1e-9,
    },
}


@functools.cache
def backend(name: str) -> Backend:
    """The back end for `cbc`, or for a name in `pulp.listSolvers()`."""
    known = pulp.listSolvers()
    if name != "cbc" and name not in known:
        hint = suggestion(name, known) or f"; it knows {', '.join(sorted(set(known)))}"
        raise SolverError(f"PuLP has no solver `{name}`{hint}")
    try:
        is_available = _solver(name, math.inf).available()
    except pulp.PulpSolverError:
        is_available = False
    if not is_available:
        hint = "; `pip install 'pulp[cbc]'` adds it" if name == "cbc" else ""
        raise SolverError(f"PuLP knows the solver `{name}`, but it is not installed{hint}")
    return functools.partial(_solve, name)


def build(
    matrix: Matrix, names: Sequence[str], row_names: Sequence[str], sign: float = 1.0
) -> tuple[pulp.LpProblem, list[pulp.LpVariable]]:
    """A problem whose objective is `sign` times the matrix's, and its variables in order."""
    problem = pulp.LpProblem("ccm", pulp.LpMaximize if sign > 0 else pulp.LpMinimize)
    variables = []
    for name, low, high in zip(names, matrix.lower.tolist(), matrix.upper.tolist()):
        clock.check()
        variables.append(problem.add_variable(name, low, high, pulp.LpInteger))
    expression = pulp.LpAffineExpression if _IS_PULP_3 else pulp.LpAffineExpression.from_list
    objective = expression(list(zip(variables, (sign * matrix.cost).tolist())))
    problem.setObjective(objective + sign * matrix.offset)
    for name, (columns, coefficients, low, high) in zip(row_names, matrix.rows):
        total = expression([(variables[c], factor) for c, factor in zip(columns, coefficients)])
        problem.addConstraint(total == high if low == high else total <= high, name)
    return problem, variables


def _solver(name: str, seconds: float) -> Any:
    options: dict[str, Any] = {"msg": False}
    if name in ("cbc", "PULP_CBC_CMD"):
        name = "COIN_CMD"
        if _IS_PULP_3:
            options["path"] = pulp.PULP_CBC_CMD.pulp_cbc_path
    accepted = inspect.signature(type(pulp.getSolver(name, **options))).parameters
    options |= {key: value for key, value in _WHERE_ACCEPTED.items() if key in accepted}
    if seconds < math.inf:
        options["timeLimit"] = (
            math.ceil(seconds) if name == "GLPK_CMD" else _SHARE_OF_THE_LIMIT * seconds
        )
    return pulp.getSolver(name, **options | _OPTIONS.get(name, {}))


def _solve(name: str, matrix: Matrix, seconds: float, _: Steering = UNSTEERED) -> Answer:
    deadline, costs = clock.after(seconds), short_costs(matrix, _DIGITS_IN_FILES)
    problem, variables = build(
        replace(matrix, cost=costs, offset=0.0),
        [f"x{column}" for column in range(len(costs))],
        [f"r{row}" for row in range(len(matrix.rows))],
        sign=-1.0,
    )
    began, seconds = time.monotonic(), clock.left(deadline)
    run = functools.partial(_run, name, problem, seconds)
    # Writing the files takes time that the solver's own limit does not count.
    status = run() if seconds == math.inf else stoppable(run, lambda: None, seconds)
    # Some solvers say "optimal" or "infeasible" when their time is up.
    is_in_time = time.monotonic() - began < 0.9 * _SHARE_OF_THE_LIMIT * seconds
    if status in ("infeasible", "unknown"):
        if status == "unknown" and seconds == math.inf:
            raise SolverError(f"{name} stopped without an answer")
        return Answer("infeasible" if status == "infeasible" and is_in_time else "unknown")
    values = np.array([variable.varValue for variable in variables], float)
    values = np.where(np.isnan(values), matrix.lower, values)
    solution = values.round().clip(matrix.lower, matrix.upper)
    is_whole = abs(values - solution).max() <= 1e-4
    if status == "feasible" or not is_in_time:
        return Answer("feasible", solution) if is_whole else Answer("unknown")
    if not is_whole:
        raise SolverError(f"{name} gave a fractional answer; it may not solve integer programs")
    return Answer("optimal", solution, hidden_gain(matrix, costs, solution))


def _run(name: str, problem: pulp.LpProblem, seconds: float) -> str:
    solver = _solver(name, seconds)
    scheduler = own_scheduler() if name == "HiGHS" else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as solver.tmpDir, scheduler:
        try:
            outcome = problem.solve(solver)
        except pulp.PulpSolverError as error:
            raise SolverError(f"{name} failed: {error}") from None
    if _IS_PULP_3:
        if outcome == pulp.LpStatusInfeasible:
            return "infeasible"
        found = {pulp.LpSolutionOptimal: "optimal", pulp.LpSolutionIntegerFeasible: "feasible"}
        return found.get(problem.sol_status, "unknown")
    # The gap limit is set to zero, so reaching it proves optimality.
    proved = {"Optimal": "optimal", "GapLimit": "optimal", "Infeasible": "infeasible"}
    return proved.get(outcome.status.name, "feasible" if outcome.has_solution else "unknown")
