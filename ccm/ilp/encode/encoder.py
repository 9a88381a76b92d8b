"""The encoder: blocks and global constraints go in one by one, so an ILP can grow."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.evaluate.nodes import Apply, Node
from ccm.ground.problem import Problem
from ccm.ilp.encode import arithmetic, logic
from ccm.ilp.encode.builder import Builder, Site
from ccm.ilp.encode.cases import cases, is_opaque
from ccm.ilp.encode.columns import VariableColumns
from ccm.ilp.encode.exclusions import with_cliques
from ccm.ilp.encode.infinities import has_infinity, split
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.relations import relaxed, spread
from ccm.ilp.encode.tabulation import Cases, Joints, compared_pair, joint_cases
from ccm.ilp.encode.wording import Wording

CUT = Origin("cut", None, None)


@dataclass(frozen=True, eq=False)
class _Watched:
    """A comparison of reals whose rows may admit a near miss, so that answers must be checked."""

    node: Node
    site: Site
    truth: bool
    relaxation: Linear | None


class Encoder:
    """Turns rules and terms into the builder's columns and rows.

    Costs below `floor` are raised to it, which relaxes the problem and keeps huge numbers from the
    solver. An ILP that `stands_alone` is exported, so ccm cannot check its answers; more work then
    goes into making its comparisons of reals exact.
    """

    def __init__(
        self, problem: Problem, floor: float = -math.inf, stands_alone: bool = False
    ) -> None:
        self.problem, self.domains = problem, problem.domains
        self.floor, self.stands_alone = floor, stands_alone
        self.has_raised_costs = False
        self.builder = Builder(problem.instances)
        self.columns = VariableColumns(problem, self.builder, self._price)
        self.joints = Joints()
        self.wording = Wording(self.columns)
        self._watched: list[_Watched] = []

    def add_everything(self, instances: Array | None = None) -> None:
        """The whole problem, with columns for all variables of the instances in a mask."""
        declared = ~self.domains.is_outside
        wanted = declared if instances is None else declared & instances[self.domains.instance]
        for array in self.problem.variables.values():
            self.columns.make(array.ids[wanted[array.ids]])
        self.add_coupling()

    def add_coupling(self) -> None:
        """All rules and terms, with columns for only the variables that they read."""
        for block in with_cliques(self.problem).coupling():
            self.add(block)
        for constraint in self.problem.global_constraints:
            self.add_global(constraint)

    def add(self, block: Block) -> None:
        if not block.size:
            return
        if block.weight is None:
            logic.require(self, block.node, Site.of(block), True, None)
        else:
            self._add_term(block, block.weight)

    def add_global(self, constraint: GlobalConstraint) -> None:
        constraint.add_rows(self)

    def cut_global(self, constraint: GlobalConstraint, assignment: Assignment) -> None:
        """Add rows that cut off an assignment that violates the constraint."""
        constraint.add_cuts(self, assignment)

    def site(self, origin: Origin, instance: Array) -> Site:
        """Where a global constraint's rows belong: row k is in `instance[k]`."""
        return Site.unbound(origin, instance)

    def exclude(self, ids: Array, choice: Array, instance: int) -> None:
        """Add a no-good cut: the variables `ids` do not all take their options in `choice`."""
        differences = 1 - self.columns.indicators(ids, choice[ids])
        total = differences.sum_into(np.zeros(len(ids), np.intp), 1)
        self.builder.at_most_zero(1 - total, Site.unbound(CUT, np.array([instance])))

    def watch(self, node: Node, site: Site, truth: bool, relaxation: Linear | None) -> None:
        self._watched.append(_Watched(node, site, truth, relaxation))

    def cut_boundaries(self, assignment: Assignment, solution: Array) -> bool:
        """Cut off each watched comparison that the solver got wrong; say if there was one."""
        found = False
        for watched in self._watched:
            is_wrong = watched.node.values(assignment) != watched.truth
            if watched.relaxation is not None:
                is_wrong &= watched.relaxation.value(solution) < 0.5
            if len(wrong := is_wrong.nonzero()[0]):
                rows, ids = scopes.scope(watched.node.take(wrong))
                differences = 1 - self.columns.indicators(ids, assignment.choice[ids])
                relaxation = spread(watched.relaxation, wrong)
                excess = relaxed(1 - differences.sum_into(rows, len(wrong)), relaxation)
                self.builder.at_most_zero(excess, watched.site.take(wrong))
                found = True
        return found

    @property
    def admits_boundaries(self) -> bool:
        return bool(self._watched)

    def note(self, step: str, node: Node, wanted: bool, relaxation: Linear | None) -> None:
        """A hook that is told how each formula is about to be required; `ccm rule` overrides it."""

    def truth(self, node: Node, site: Site, side: Side) -> Linear:
        return logic.truth(self, node, site, side)

    def number(self, node: Node, site: Site, side: Side) -> Linear:
        return arithmetic.number(self, node, site, side)

    def _add_term(self, block: Block, weight: Array) -> None:
        node, site = block.node, Site.of(block)
        if node.kind == Kind.BOOL and (pair := compared_pair(self, node, weight)):
            value = self._worth(block, joint_cases(self, node, pair, site), site)
        elif node.kind == Kind.BOOL:
            value = self.truth(node, site, Side.UNDER.times(weight)) * self._price(weight)
        elif isinstance(node, Apply) and is_opaque(node):
            value = self._worth(block, cases(self, node, site), site)
        else:
            if has_infinity(node, self.domains):
                node, plus, minus = split(node, self.domains)
                signs = ragged.full(weight, node.size)
                for infinite, rows in (
                    (minus, (signs > 0).nonzero()[0]),
                    (plus, (signs < 0).nonzero()[0]),
                ):
                    logic.require(self, infinite.take(rows), site.take(rows), False, None)
            value = self.number(node, site, Side.UNDER.times(weight)) * weight
        self.builder.add_cost(value, block.instance)

    def _worth(self, block: Block, table: Cases, site: Site) -> Linear:
        """What each row adds to the objective. A case that would add -inf is forbidden."""
        owners = table.owners
        worth = block.weighted(table.values, owners)
        forbidden = (worth == -math.inf).nonzero()[0]
        self.builder.at_most_zero(
            table.indicators.take(forbidden).sum_into(owners[forbidden], block.size), site
        )
        worth = self._price(np.where(worth == -math.inf, 0.0, worth))
        return (table.indicators * worth).sum_into(owners, block.size)

    def _price(self, costs: Array) -> Array:
        """The costs, raised to the floor."""
        if costs.min(initial=0) >= self.floor:
            return costs
        self.has_raised_costs = True
        return np.maximum(costs, self.floor)
