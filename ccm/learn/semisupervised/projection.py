"""The distribution nearest to the model's under which the rules hold in expectation.

It minimises KL(q ‖ p) + Σ penalty × max(0, E_q[excess]). The dual has a Lagrange multiplier λ for
each inequality, from 0 to its penalty: q ∝ p × exp(−λ · excess), and λ minimises its log Z.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind, Symbols
from ccm.ground.blocks import Block, Origin, Table
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Read
from ccm.ground.evaluate.operations import Operation
from ccm.ground.problem import Problem
from ccm.inference import pipeline
from ccm.inference.marginals import expectations
from ccm.inference.sums import Expectations
from ccm.learn import problems
from ccm.learn.semisupervised.inequalities import linearised

_LAGRANGIAN = Origin("score", None, None)
_TOLERANCE = 1e-4
_FIRST_STEP, _GROWTH, _SHRINKAGE = 2.0, 1.5, 0.5


class _Point(NamedTuple):
    """Multipliers, the expected excess of each inequality there, and each instance's dual value."""

    multipliers: Array
    excess: Array
    dual: Array


class Projection:
    """Projects onto one chunk's rules. Each call starts from the last call's multipliers."""

    def __init__(self, rules: Problem, temperature: float = 1.0, seed: int = 0) -> None:
        self.temperature, self.seed = temperature, seed
        rules, _ = pipeline.narrowed(rules)
        hard = rules.changed(lambda block: block if block.is_hard else None)
        self.is_possible = pipeline.solve(hard).objective > -math.inf
        self.rows, rest = linearised(rules)
        self._rest = tempered(rest, temperature)
        self._cells = [_cell_block(scope, rules.domains) for scope in self.rows.scopes]
        sizes = [rules.domains.size[scope].prod(axis=1) for scope in self.rows.scopes]
        self._starts = [ragged.starts(each) for each in sizes]
        self._ends = np.cumsum([each.sum() for each in sizes], dtype=np.intp)[:-1]
        self._most = np.where(self.is_possible[self.rows.instance], self.rows.penalty, 0)
        self._most /= temperature
        self.multipliers = np.zeros(len(self._most))

    def __call__(self, scores: Problem, blocks: Sequence[Block], steps: int) -> Expectations:
        """The expectations of those blocks, for a problem with no rules over the same variables."""
        problem = problems.with_rules(tempered(scores, self.temperature), self._rest)
        if self._cells:
            self.multipliers = self._search(problem, steps)
        found = expectations(self._lagrangian(problem, self.multipliers), blocks, seed=self.seed)
        return replace(found, log_z=np.where(self.is_possible, found.log_z, -math.inf))

    def _search(self, problem: Problem, steps: int) -> Array:
        """Minimise the dual by the signs of its gradient, as Rprop does.

        Each multiplier's step grows until its inequality's excess changes sign, and then shrinks.
        Multipliers differ by orders of magnitude, and this finds their scale in a few steps. A move
        that raises an instance's dual is undone.
        """
        owner, point = self.rows.instance, self._at(problem, self.multipliers)
        step = np.full(len(owner), _FIRST_STEP / self.temperature)
        for _ in range(steps):
            is_at_bound = np.where(
                point.excess > 0, point.multipliers >= self._most, point.multipliers <= 0
            )
            is_moving = (
                ~is_at_bound & (abs(point.excess) > _TOLERANCE) & np.isfinite(point.dual)[owner]
            )
            if not is_moving.any():
                break
            direction = np.sign(point.excess) * is_moving
            trial = self._at(problem, np.clip(point.multipliers + direction * step, 0, self._most))
            is_better = trial.dual <= point.dual
            taken, has_turned = is_better[owner], direction * trial.excess < 0
            step *= np.select([has_turned, taken & is_moving], [_SHRINKAGE, _GROWTH], 1)
            multipliers, excess = (
                np.where(taken, new, old) for new, old in zip(trial[:2], point[:2])
            )
            point = _Point(multipliers, excess, np.where(is_better, trial.dual, point.dual))
        return point.multipliers

    def _at(self, problem: Problem, multipliers: Array) -> _Point:
        rows = self.rows
        found = expectations(self._lagrangian(problem, multipliers), self._cells, seed=self.seed)
        probabilities = np.zeros(rows.matrix.shape[1])
        tables = np.split(probabilities, self._ends)
        for table, starts, (scope, cell, mass) in zip(tables, self._starts, found.of_blocks):
            table += ragged.total(starts[scope] + cell, mass, len(table))
        dual = found.log_z - ragged.total(
            rows.instance, multipliers * rows.constant, problem.instances
        )
        # A sampled log Z is too rough to judge a move by.
        dual = np.where(found.exact, dual, 0)
        return _Point(multipliers, rows.matrix @ probabilities + rows.constant, dual)

    def _lagrangian(self, problem: Problem, multipliers: Array) -> Problem:
        tables = np.split(-multipliers @ self.rows.matrix, self._ends)
        return problems.with_blocks(
            problem, map(_multiplier_block, self._cells, self._starts, tables)
        )


def tempered(problem: Problem, temperature: float) -> Problem:
    """The problem with its objective divided by a temperature above 0."""

    def scaled(block: Block) -> Block:
        if block.weight is None:
            return block
        table = block.table and replace(block.table, entries=block.table.entries / temperature)
        return replace(block, weight=np.asarray(block.weight / temperature), table=table)

    return problem if temperature == 1 else problem.changed(scaled)


def _cell_block(scope: Array, domains: Domains) -> Block:
    """A block whose value, for each scope, is the cell of its table that the variables select."""

    def cell(_: Symbols, *arguments: Array) -> Array:
        found = np.array(0)
        for first, size, values in zip(*(arguments[k::3] for k in range(3))):
            found = found * size + domains.pool.find(first, values) - first
        return found

    arguments = [
        node
        for ids in scope.T
        for node in (
            Const(domains.first[ids], len(ids)),
            Const(domains.size[ids], len(ids)),
            Read(ids, np.dtype(np.int64), bool(domains.is_outside[ids].any())),
        )
    ]
    node = Apply(Operation("cell", cell, gives=Kind.NUMBER), arguments, Kind.NUMBER)
    return Block(_LAGRANGIAN, node, domains.instance[scope[:, 0]], np.array(1.0))


def _multiplier_block(cells: Block, starts: Array, table: Array) -> Block:
    lookup = Operation("multiplier", lambda _, start, cell: table[start + cell], gives=Kind.NUMBER)
    node = Apply(lookup, [Const(starts, cells.size), cells.node], Kind.NUMBER)
    return replace(cells, node=node, table=Table(table, starts))
