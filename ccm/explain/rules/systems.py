"""Systems of rows over the same variables, each with helpers of its own, and how two differ."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ccm.data import graphs, ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.errors import ModelError
from ccm.ground.evaluate.nodes import Apply, Merge, Node, Reduce
from ccm.ground.problem import Problem
from ccm.ilp.encode import logic
from ccm.ilp.encode.builder import Builder, Site
from ccm.ilp.encode.encoder import CUT, Encoder
from ccm.ilp.encode.inequalities import Inequality
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.listing import Listing
from ccm.ilp.solvers import highs, registry
from ccm.ilp.solvers.answer import UNSTEERED
from ccm.language.check.program import Var

_RANDOM_DIRECTIONS = 50
_PROVER = "cpsat"
"""Learning clauses refutes a long disjunction far sooner than branching does."""


class Undecided(Exception):
    """The solver could not settle the question; the message says why."""


def started(problem: Problem, variables: Sequence[Var]) -> Encoder:
    """An encoder whose first columns, those of these variables, are the same for every problem."""
    encoder = Encoder(problem, stands_alone=True)
    for variable in variables:
        encoder.columns.make(problem.variables[variable].ids)
    return encoder


class System:
    """The rows of a problem. The first `shared` columns are the variables, the rest helpers."""

    def __init__(
        self, problem: Problem, variables: Sequence[Var], as_written: bool = False
    ) -> None:
        self.problem, self.variables = problem, variables
        self.encoder = started(problem, variables)
        self.shared = len(self.encoder.builder.cost)
        if as_written:
            _add_as_written(self.encoder)
        else:
            self.encoder.add_coupling()
        self.listing = Listing(self.encoder)
        self.matrix = self.listing.matrix
        self.owners = ragged.owners(np.diff(self.matrix.rows.starts))
        self.is_helper = self.matrix.rows.columns >= self.shared
        self.has_helper = ragged.total(self.owners, self.is_helper, len(self.matrix.rows)) > 0

    def broken_rows(self, point: Array, tolerance: float = 1e-11) -> Array:
        """The rows without helpers that these values of the shared columns break."""
        rows = self.matrix.rows
        values = np.concatenate([point, self.matrix.lower[self.shared :]])
        activity = ragged.total(self.owners, rows.coefficients * values[rows.columns], len(rows))
        is_broken = (activity > rows.upper + tolerance) | (activity < rows.lower - tolerance)
        return (is_broken & ~self.has_helper).nonzero()[0]

    def completed(self, point: Array, deadline: float) -> Array | None:
        """The point with values for the helpers that satisfy every row, if there are any."""
        if len(self.broken_rows(point)):
            return None
        if not self.has_helper.any():
            return np.concatenate([point, self.matrix.lower[self.shared :]])
        return _any_solution(self._fixed(point), deadline)

    def wrongly_admitted(self, formula: Problem, deadline: float) -> Array | None:
        """A solution of the rows under which some grounding of the formula is false."""
        if formula.global_constraints:
            raise Undecided("a global constraint is verified only by enumeration")
        encoder = System(self.problem, self.variables).encoder
        false = Linear.of_constants(np.zeros(1))
        for block in formula.blocks():
            truth = encoder.truth(block.node, Site.of(block), Side.OVER)
            false += (1 - truth).sum_into(np.zeros(block.size, np.intp), 1)
        encoder.builder.at_most_zero(1 - false, _site(1))
        found = _any_solution(encoder.builder.matrix(), deadline, _PROVER)
        return None if found is None else found[: self.shared]

    def wrongly_cut_off(self, formula: Problem, deadline: float) -> Array | None:
        """A solution of the formula for which no values of the helpers satisfy the rows.

        For each group of rows that helpers link, the search asks for a solution that breaks the
        group under every setting of its helpers seen so far, until there is none.
        """
        reference = _by_truth_values(formula, self.variables)
        for rows in self._linked_rows():
            search, helpers, seen = _forked(reference), self.matrix.lower, set()
            while True:
                _demand_one_positive(search, self._excesses(rows, helpers))
                if (found := _any_solution(search.matrix(), deadline, _PROVER)) is None:
                    break
                point = found[: self.shared]
                if (completed := self.completed(point, deadline)) is None:
                    return point
                if point.tobytes() in seen:
                    raise Undecided("a comparison of reals is closer than the solver can tell")
                helpers = completed
                seen.add(point.tobytes())
        return None

    def fractional_point(self, other: System, deadline: float) -> Array | None:
        """A point of this linear relaxation that the other's leaves out.

        It pushes against each of the other's rows, which is exhaustive if they have no helpers.
        """
        for direction in other._directions():
            if time.monotonic() > deadline:
                break
            cost = np.concatenate([direction, np.zeros(len(self.matrix.cost) - self.shared)])
            vertex = _relaxed_optimum(replace(self.matrix, cost=cost))
            if vertex is not None and not other._admits_fraction(vertex[: self.shared]):
                return vertex[: self.shared]
        return None

    def _admits_fraction(self, point: Array) -> bool:
        if len(self.broken_rows(point, 1e-6)):
            return False
        return not self.has_helper.any() or _relaxed_optimum(self._fixed(point)) is not None

    def _directions(self) -> Iterator[Array]:
        for columns, coefficients, low, high in self.matrix.rows if self.shared else ():
            normal = np.zeros(len(self.matrix.cost))
            normal[columns] = coefficients
            yield from (sign * normal[: self.shared] for sign in (1, -1)[: 1 + (low == high)])
        if self.shared and self.has_helper.any():
            yield from np.random.default_rng(0).normal(size=(_RANDOM_DIRECTIONS, self.shared))

    def _fixed(self, point: Array) -> Matrix:
        bounds = self.matrix.lower, self.matrix.upper
        lower, upper = (np.concatenate([point, bound[self.shared :]]) for bound in bounds)
        return replace(self.matrix, lower=lower, upper=upper)

    def _linked_rows(self) -> Iterator[Array]:
        """The rows without helpers, then each group of rows that share helpers."""
        rows, count = self.matrix.rows, len(self.matrix.rows)
        ends = self.owners[self.is_helper], count + rows.columns[self.is_helper]
        size = count + len(self.matrix.cost)
        labels = np.where(self.has_helper, graphs.components(*ends, size)[:count], -1)
        return ((labels == label).nonzero()[0] for label in np.unique(labels))

    def _excesses(self, wanted: Array, helpers: Array) -> Linear:
        """How far these rows are exceeded, over the shared columns, with the helpers fixed."""
        rows, shared = self.matrix.rows, ~self.is_helper
        columns, fixed = rows.columns[shared], self.is_helper * helpers[rows.columns]
        terms = Linear.of_columns(columns, self.matrix.lower[columns], self.matrix.upper[columns])
        constant = ragged.total(self.owners, rows.coefficients * fixed, len(rows)) - rows.upper
        excess = (terms * rows.coefficients[shared]).sum_into(self.owners[shared], len(rows))
        excess += constant
        equalities = wanted[rows.lower[wanted] == rows.upper[wanted]]
        return Linear.stack([excess.take(wanted), -excess.take(equalities)])


def _by_truth_values(formula: Problem, variables: Sequence[Var]) -> Builder:
    """A second encoding of the formula, with an exact helper for each subformula."""
    encoder = started(formula, variables)
    for block in formula.blocks():
        site = Site.of(block)
        encoder.builder.at_most_zero(1 - encoder.truth(block.node, site, Side.EXACT), site)
    for constraint in formula.global_constraints:
        encoder.add_global(constraint)
    return encoder.builder


def _add_as_written(encoder: Encoder) -> None:
    """The problem's inequalities with no rounding, which would tighten their relaxation."""
    for block in encoder.problem.blocks():
        _post(encoder, block.node, Site.of(block))
        if any(group.is_helper for group in encoder.builder.column_groups):
            raise ModelError(
                "this is not linear; use sums of variables times constants", block.origin.span
            )


def _post(encoder: Encoder, node: Node, site: Site) -> None:
    match node:
        case Merge():
            for part, rows in zip(node.parts, node.rows):
                _post(encoder, part, site.take(rows))
        case Reduce(name="and"):
            _post(encoder, node.body, site.take(node.owners))
        case Apply(name="and"):
            for part in node.arguments:
                _post(encoder, part, site)
        case Apply(name="<=" | "==" | "iff") if all(a.kind != Kind.SYMBOL for a in node.arguments):
            left, right = (encoder.number(side, site, Side.EXACT) for side in node.arguments)
            add = encoder.builder.at_most_zero if node.name == "<=" else encoder.builder.zero
            add(left - right, site)
        case _:
            logic.require(encoder, node, site, True, None)


def _forked(builder: Builder) -> Builder:
    fork = copy.copy(builder)
    fork.column_groups, fork.row_groups = [*builder.column_groups], [*builder.row_groups]
    return fork


def _site(size: int) -> Site:
    return Site.unbound(CUT, np.zeros(size, np.intp))


def _demand_one_positive(builder: Builder, excesses: Linear) -> None:
    site = _site(excesses.size)
    chosen = builder.add_columns(site, lambda _: "this row is broken")
    Inequality(excesses).post(builder, site, False, 1 - chosen)
    builder.at_most_zero(1 - chosen.sum_into(site.instance, 1), _site(1))


def _any_solution(matrix: Matrix, deadline: float, solver: str = "highs") -> Array | None:
    solve = registry.backend(solver)
    assert solve
    answer = solve(matrix, deadline - time.monotonic(), UNSTEERED)
    if answer.status == "unknown":
        raise Undecided("the time limit was reached")
    return None if answer.solution is None else answer.solution.round() + 0.0


def _relaxed_optimum(matrix: Matrix) -> Array | None:
    with highs.Session() as session:
        session.grow(matrix.cost, matrix.lower, matrix.upper, matrix.rows)
        return session.solve_relaxation(np.inf).solution
