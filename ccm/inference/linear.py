"""The linear relaxation, grown by the rows that its rounded solutions violate.

The open instances of a chunk share one program. They have no column in common, so its optimum
is optimal for each.
"""

from __future__ import annotations

import itertools
import math
import time

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.ilp.solvers.highs import Session
from ccm.inference import costs
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import Relaxation
from ccm.inference.sifting import SiftedLP

_LARGEST_COST = 1e13
_FRACTION = 1e-7


def solve_linear(
    problem: Problem, outcome: Outcome, deadline: float, candidates: list[Array]
) -> None:
    """Settle what the LP can among the open instances. It adds its roundings to `candidates`,
    which has a choice already.
    """
    _solve_group(problem, outcome, outcome.is_open, deadline, candidates)


def _solve_group(
    whole: Problem, outcome: Outcome, group: Array, deadline: float, candidates: list[Array]
) -> None:
    # Rows come in for open instances only, but tables come in whole.
    is_worth_copying = 2 * group.sum() <= whole.instances or whole.has_coupled_terms
    problem = whole.only(group) if is_worth_copying else whole
    with Session() as session:
        status = _rounds(problem, outcome, group.copy(), candidates, session, deadline)
    members = (group & outcome.is_open).nonzero()[0]
    if status != "infeasible" or not len(members):
        return
    if group.sum() == 1:
        outcome.record("lp", group, None, -math.inf, -math.inf)
        return
    for half in np.array_split(members, min(2, len(members))):
        _solve_group(problem, outcome, problem.mask(*half), deadline, candidates)


def _rounds(
    problem: Problem,
    outcome: Outcome,
    active: Array,
    candidates: list[Array],
    session: Session,
    deadline: float,
) -> str:
    relaxation = Relaxation(problem)
    builder, columns = relaxation.encoder.builder, relaxation.encoder.columns
    # With no rows yet, the optimum is each variable's best option.
    best = problem.unary.best_choice
    first = relaxation.evaluate(best)
    most = relaxation.bound(np.empty(0), first)
    outcome.record("lp", active & outcome.is_open, best, first.objective, most)
    active &= outcome.is_open
    relaxation.tighten(first, active, active)
    relaxation.take_whole(most_hard=0, most_soft=costs.SOFT_ROWS_AT_ONCE * active.sum())
    program, sent, is_dear = SiftedLP(session), 0, costs.large_and_sparse(problem)
    for round_ in itertools.count():
        if not active.any():
            break
        if round_ == costs.LAZY_ROUNDS:
            # Along a chain of implications, each round would find only the next link.
            variables = int(active[problem.domains.instance].sum())
            most_rows = costs.ROWS_FOR_A_VARIABLE * variables
            relaxation.take_whole(most_rows, most_rows, active)
        rows, _ = builder.rows(sent)
        sent = len(builder.row_groups)
        if (rows.starts[1:] == rows.starts[:-1]).any():
            return "infeasible"
        if not abs(builder.cost).max(initial=0) <= _LARGEST_COST:
            return "unknown"
        program.grow(builder.cost, builder.lower, builder.upper, rows)
        answer = program.solve(deadline - time.monotonic())
        if answer.solution is None:
            return answer.status
        solution, rounded = answer.solution, answer.solution.round()
        is_fraction = abs(solution - rounded) > _FRACTION
        is_whole = np.bincount(builder.instance[is_fraction], minlength=problem.instances) == 0
        # A half rounds up and then down, since either way may show a violated rule.
        thresholds = (0.5,) if is_whole[active].all() else (0.49, 0.51)
        choices = [columns.choice(solution, threshold) for threshold in thresholds]
        is_active = active[problem.domains.instance]
        candidates.extend(np.where(is_active, choice, candidates[-1]) for choice in choices)
        gained = np.zeros_like(active)
        for choice in choices:
            evaluation = relaxation.evaluate(choice)
            is_first = choice is choices[0]
            bound = (
                relaxation.bound(np.where(is_fraction, solution, rounded), evaluation)
                if is_first
                else math.inf
            )
            outcome.record("lp", active, choice, evaluation.objective, bound)
            active &= outcome.is_open
            gained |= relaxation.tighten(evaluation, active, is_whole & is_first)
        active &= gained & (is_whole | ~is_dear)
    return "optimal"
