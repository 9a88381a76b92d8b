"""A factor graph: the part of a problem that elimination can take in."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ccm.constraints import Regular
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.problem import Problem
from ccm.inference.dynamic.counters import Counters, block_counters, soft_counters
from ccm.inference.dynamic.factors import MOST_CELLS, Factors, block_factors, summed

_MOST_ROWS = 2_000_000
_MOST_COUNT_STATES = 64


class FactorGraph:
    """The problem's variables come first, then the states of automata.

    `is_whole` tells the instances of which nothing was left out. `taken` has the rows of each
    term that are in the graph, by its place in `problem.coupling()`.
    """

    def __init__(
        self, problem: Problem, hard_rules: bool = True, takes_soft_counters: bool = False
    ) -> None:
        """Only `maximise` knows what to do with soft counters."""
        self.takes_soft_counters = takes_soft_counters
        self.problem = problem
        self.size, self.instance = problem.domains.size, problem.domains.instance
        self.factors: list[Factors] = []
        self.counters: list[tuple[Counters, Array]] = []
        """With the instance of each."""
        self.constant = np.zeros(problem.instances)
        self.is_whole = np.ones(problem.instances, bool)
        self.taken: dict[int, Array] = {}
        unary = problem.unary
        scored = unary.counts.nonzero()[0]
        self.add(Factors(scored[:, None], unary.first[scored], unary.values, scored), self.instance)
        for number, block in enumerate(problem.coupling()):
            wanted = (hard_rules or not block.is_hard) and block.node.widest <= _MOST_ROWS
            self.taken[number] = rows = self._add_block(block) if wanted else np.empty(0, np.intp)
            if len(rows) < block.size:
                self.is_whole[np.delete(block.instance, rows)] = False
        for shape in problem.global_constraints:
            if not (isinstance(shape, Regular) and hard_rules and self._add_pattern(shape)):
                self.is_whole[shape.instance] = False
                self.is_whole &= ~shape.covered if isinstance(shape, Regular) else True

    def add(self, factors: Factors, instance_of_row: Array) -> None:
        is_fixed = factors.cells(self.size) == 1
        if is_fixed.any():
            values = factors.tables[factors.offset[is_fixed]]
            instance = instance_of_row[factors.rows[is_fixed]]
            self.constant += ragged.total(instance, values, len(self.constant))
            kept = ~is_fixed
            factors = Factors(
                factors.scope[kept], factors.offset[kept], factors.tables, factors.rows[kept]
            )
        if len(factors):
            self.factors.append(factors)

    def _add_block(self, block: Block) -> Array:
        domains, memo = self.problem.domains, block.memo
        if "graph" not in memo:
            pieces = block_factors(block, domains)
            rows = np.concatenate([np.empty(0, np.intp), *(piece.rows for piece in pieces)])
            counters: list[Counters] = []
            if block.is_hard and len(rows) < block.size:
                counters, counted = block_counters(
                    block, np.delete(np.arange(block.size), rows), domains
                )
                rows = np.concatenate([rows, counted])
            merged = pieces if block.table else [summed(piece, domains.size) for piece in pieces]
            memo["graph"] = merged, counters, rows
        merged, counters, rows = memo["graph"]
        may_count = self.takes_soft_counters and block.is_soft_rule and len(rows) < block.size
        if may_count and (
            soft := soft_counters(block, np.delete(np.arange(block.size), rows), domains)
        ):
            counters, rows = [soft], np.arange(block.size)
        for factors in merged:
            self.add(factors, block.instance)
        for each in counters:
            instance = block.instance[each.rows]
            self.constant[instance[~each.is_open]] = -math.inf
            self.counters.append((each, instance))
        return rows

    def _add_pattern(self, shape: Regular) -> bool:
        domains, moves = shape.domains, shape.moves[:-1]
        _, samples, kinds = np.unique(
            domains.first[shape.ids], return_index=True, return_inverse=True
        )
        sizes = domains.size[shape.ids[samples]]
        values = domains.options(shape.ids[samples]).astype(shape.array.dtype)
        letters = shape.letters(values, domains.symbols)
        chains = shape.covered.nonzero()[0]
        steps = Factors(
            shape.ids[:, None],
            ragged.starts(sizes)[kinds],
            letters,
            chains.searchsorted(shape.instance),
        )
        return self._add_automaton([steps], chains, moves, shape.accepts[:-1])

    def unroll_counters(self) -> None:
        """Make each counter a chain of states, so that sums over assignments respect it."""
        for counters, instance in self.counters:
            firsts, kinds = ragged.group(counters.low, counters.high)
            for kind, first in enumerate(firsts):
                chains = (kinds == kind).nonzero()[0]
                steps = [_of_chains(step, kinds == kind, chains) for step in counters.steps]
                low, high = counters.low[first], counters.high[first]
                if (
                    low <= high
                    and low < math.inf
                    and not self._add_counter(steps, instance[chains], low, high)
                ):
                    self.is_whole[instance[chains]] = False
        self.counters = []

    def _add_counter(self, steps: list[Factors], instance: Array, low: float, high: float) -> bool:
        top = int(low if high == math.inf else high)
        if top >= _MOST_COUNT_STATES:
            return False
        reached = np.add.outer(np.arange(top + 1), np.arange(top + 2))
        moves = np.where(reached > high, -1, np.minimum(reached, top))
        letters = [
            Factors(s.scope, s.offset, np.minimum(s.tables, top + 1).astype(np.intp), s.rows)
            for s in steps
        ]
        return self._add_automaton(letters, instance, moves, np.arange(top + 1) >= low)

    def _add_automaton(
        self, steps: Sequence[Factors], instance: Array, moves: Array, accepts: Array
    ) -> bool:
        """A state before and after each step of each chain. A step's table holds its letters."""
        states, chains = len(moves), len(instance)
        if sum(len(step.tables) for step in steps) * states**2 > MOST_CELLS:
            return False
        chain_of = np.concatenate([np.empty(0, np.intp), *(step.rows for step in steps)])
        latest = np.concatenate(
            [np.empty(0, np.intp), *(self._latest(step.scope) for step in steps)]
        )
        lengths = np.bincount(chain_of, minlength=chains)
        first_state = len(self.size) + ragged.starts(lengths + 1)
        before = np.empty(len(chain_of), np.intp)
        before[np.lexsort((latest, chain_of))] = ragged.spans(first_state, lengths)
        self.size = np.concatenate([self.size, np.full(len(chain_of) + chains, states)])
        self.instance = np.concatenate([self.instance, instance.repeat(lengths + 1)])
        numbers = np.arange(chains)
        for ids, allowed in (
            (first_state, np.arange(states) == 0),
            (first_state + lengths, accepts),
        ):
            self.add(
                Factors(ids[:, None], numbers * 0, np.where(allowed, 0.0, -math.inf), numbers),
                instance,
            )
        for step, own in zip(steps, np.split(before, np.cumsum(list(map(len, steps)))[:-1])):
            follows = moves.T[step.tables][:, :, None] == np.arange(states)
            tables = np.where(follows, 0.0, -math.inf).ravel()
            scope = np.column_stack([step.scope, own, own + 1])
            self.add(Factors(scope, step.offset * states**2, tables, step.rows), instance)
        return True

    def _latest(self, scope: Array) -> Array:
        return np.where(self.problem.domains.is_outside[scope], -1, scope).max(axis=1, initial=-1)


def _of_chains(step: Factors, wanted: Array, chains: Array) -> Factors:
    kept = wanted[step.rows]
    return Factors(
        step.scope[kept], step.offset[kept], step.tables, chains.searchsorted(step.rows[kept])
    )
