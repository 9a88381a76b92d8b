"""A short branch and bound on the warm LP, for one instance whose relaxation is fractional.

Most such relaxations are a few branches from an integer optimum, and those cost less than a MIP
solver spends at its root. If the search runs long, it stops and leaves the instance open.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Sequence

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.ilp.solvers.highs import Session
from ccm.inference import costs
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import Relaxation

_LARGEST_COST = 1e6
_FRACTION = 1e-7
_GAP = 1e-7

Bounds = dict[int, tuple[float, float]]
"""The bounds of the columns that a node has branched on."""


def branch(
    whole: Problem, outcome: Outcome, instance: int, candidates: Sequence[Array], deadline: float
) -> None:
    """Start from the rows that `candidates` violate, and always take the node of highest bound."""
    if whole.global_constraints:
        return
    with Session() as session:
        search = _Search(whole, outcome, instance, session)
        search.start(candidates)
        # The best bound among the nodes that need no more work.
        closed = -math.inf
        nodes: list[tuple[float, int, Bounds]] = [(-math.inf, 0, {})]
        for count in range(costs.lp_nodes(len(search.builder.cost))):
            if not nodes or -nodes[0][0] <= search.best + _GAP:
                break
            bounds = heapq.heappop(nodes)[2]
            if (solved := search.solve(bounds, deadline)) is None:
                return
            bound, children = solved
            if not children:
                closed = max(closed, bound)
            for side, child in enumerate(children, 1):
                heapq.heappush(nodes, (-bound, -2 * count - side, bounds | child))
    bound = max(closed, search.best, -nodes[0][0] if nodes else -math.inf)
    if bound > -math.inf:
        outcome.record("lp", search.wanted, None, -math.inf, bound)


class _Search:
    def __init__(self, whole: Problem, outcome: Outcome, instance: int, session: Session) -> None:
        self.outcome, self.instance, self.session = outcome, instance, session
        self.wanted = whole.mask(instance)
        self.relaxation = Relaxation(whole.only(self.wanted))
        self.builder = self.relaxation.encoder.builder
        self.sent = 0
        self.bounds: Bounds = {}
        self.inequalities = np.empty(0, np.intp)
        """The column of each term of an inequality."""

    @property
    def best(self) -> float:
        return float(self.outcome.objective[self.instance])

    def start(self, candidates: Sequence[Array]) -> None:
        relaxation = self.relaxation
        relaxation.take_whole(costs.ROWS_AT_ONCE, costs.ROWS_AT_ONCE)
        own = self.wanted[relaxation.problem.domains.instance]
        for choice in {candidate[own].tobytes(): candidate for candidate in candidates}.values():
            relaxation.tighten(relaxation.evaluate(choice), self.wanted, self.wanted)

    def solve(self, bounds: Bounds, deadline: float) -> tuple[float, list[Bounds]] | None:
        """A node's bound and its children, or None if the LP cannot be trusted or finished."""
        relaxation, builder = self.relaxation, self.builder
        self._impose(bounds)
        while self._send():
            answer = self.session.solve_relaxation(deadline - time.monotonic())
            if (solution := answer.solution) is None:
                return (-math.inf, []) if answer.status == "infeasible" else None
            rounded = solution.round()
            fraction = abs(solution - rounded)
            choice = relaxation.encoder.columns.choice(solution)
            evaluation = relaxation.evaluate(choice)
            point = np.where(fraction > _FRACTION, solution, rounded)
            bound = float(relaxation.bound(point, evaluation)[self.instance])
            self.outcome.record("lp", self.wanted, choice, evaluation.objective, math.inf)
            if bound <= self.best + _GAP:
                return bound, []
            if relaxation.tighten(evaluation, self.wanted, self.wanted).any():
                continue
            if fraction.max() <= _FRACTION:
                return None
            # Equalities mostly define helpers and flows; inequalities are what split the optimum.
            weight = 1 + np.bincount(self.inequalities, minlength=len(solution))
            column = int((np.where(fraction > _FRACTION, fraction, 0) * weight).argmax())
            low, high = bounds.get(column, (builder.lower[column], builder.upper[column]))
            below = math.floor(solution[column])
            return bound, [{column: (low, below)}, {column: (below + 1, high)}]
        return None

    def _impose(self, bounds: Bounds) -> None:
        lower, upper = self.builder.lower, self.builder.upper
        for column in self.bounds | bounds:
            self.session.set_bounds(column, *bounds.get(column, (lower[column], upper[column])))
        self.bounds = bounds

    def _send(self) -> bool:
        """Bring the LP up to date. Gives False if it is one for the MIP solver's care."""
        builder = self.builder
        has_all_rows = 0 < self.sent == len(builder.row_groups)
        if has_all_rows and np.array_equal(builder.cost, self.session.cost):
            return True
        rows, _ = builder.rows(self.sent)
        lengths, self.sent = np.diff(rows.starts), len(builder.row_groups)
        if not lengths.all() or not 0 < abs(builder.cost).max(initial=0) <= _LARGEST_COST:
            return False
        loose = rows.columns[(rows.lower < rows.upper).repeat(lengths)]
        self.inequalities = np.concatenate([self.inequalities, loose])
        self.session.grow(builder.cost, builder.lower, builder.upper, rows)
        return True
