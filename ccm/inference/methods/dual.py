"""Lagrangian relaxation and dual decomposition.

The tractable cores are solved exactly, and the rules that they leave out become prices, which
rise while a rule is violated. Every round gives a bound; an answer that meets one is optimal.
"""

from __future__ import annotations

import math
import time

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.dynamic.counters import Counters, block_counters
from ccm.inference.dynamic.leaves import Leaves
from ccm.inference.dynamic.trees import TreeCore
from ccm.inference.methods.cores import Cores
from ccm.inference.methods.hill_climb import repair
from ccm.inference.methods.prices import CounterPrices, RowPrices
from ccm.inference.methods.search import start_locally
from ccm.inference.outcome import Outcome
from ccm.inference.relaxation import review

_ROUNDS = 100
_TREE_ROUNDS = 12
_SHARE_FOR_ROUNDS = 0.8


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Where a gap remains, hill climbing starts from the candidate of the lowest bound."""
    start_locally("dual", problem, outcome)
    if seconds > 0 and (count := int(outcome.is_open.sum())):
        began, allowed = time.monotonic(), seconds * count
        closest = _descend(
            problem.only(outcome.is_open), outcome, began + allowed * _SHARE_FOR_ROUNDS
        )
        repair("dual", problem, outcome, closest, (began + allowed - time.monotonic()) / count)


def _descend(problem: Problem, outcome: Outcome, deadline: float) -> Array:
    cores, domains = Cores(problem, outcome.is_open), problem.domains
    counters, rows = CounterPrices(cores.counters, domains.size, cores.first), RowPrices(cores.rest)
    for pairs in cores.pairs:
        counters.add_pairs(*pairs)
    closest, lowest = problem.unary.best_choice, np.full(problem.instances, math.inf)
    for _ in range(_ROUNDS):
        active, unary = outcome.is_open, cores.unary.copy()
        if not active.any() or time.monotonic() > deadline:
            break
        helpers, bound = rows.charge(unary, cores.first)
        choice, value = cores.best(unary, counters.charge(unary), active)
        for prices in (counters, rows):
            value += prices.multipliers.constant(problem.instances)
        bound += value
        outcome.record("dual", active, choice, review(problem, choice).objective, bound)
        closest = np.where((active & (bound < lowest))[domains.instance], choice, closest)
        lowest = np.minimum(lowest, bound)
        rows.tighten(choice, outcome.is_open)
        helpers = np.append(helpers, rows.builder.lower[len(helpers) :])
        rows.multipliers.move(rows.totals(choice, helpers), outcome.is_open)
        counters.multipliers.move(counters.totals(choice), outcome.is_open)
    return closest


def tighten_tree(problem: Problem, core: TreeCore, outcome: Outcome) -> None:
    """A few rounds of prices on the counters of single variables, such as "one root"."""
    wanted, domains = outcome.is_open, problem.domains
    if not wanted.any():
        return
    problem = problem.only(wanted)
    if not (groups := _unary_counters(problem)):
        return
    core, ids = TreeCore(problem, core.tree.only(wanted)), np.arange(len(domains))
    ids = ids[wanted[domains.instance]]
    sizes = np.where(wanted[domains.instance], domains.size, 0)
    first, base = ragged.starts(sizes), problem.unary.of(ids, domains)
    in_tree, leaves = ragged.spans(first[core.tree.ids], core.sizes), Leaves(problem, core.tree.ids)
    # A leaf's gain is counted with its node's.
    base[in_tree], base[ragged.spans(first[leaves.ids], sizes[leaves.ids])] = leaves.unary(), 0.0
    counters, active = CounterPrices(groups, domains.size, first), wanted.copy()
    multipliers, owner, count = counters.multipliers, domains.instance, problem.instances
    choice, best = problem.unary.best_choice.copy(), problem.unary.best_choice
    top, lowest = np.full(count, -math.inf), np.full(count, math.inf)
    for _ in range(_TREE_ROUNDS):
        unary = base.copy()
        counters.charge(unary)
        choice[ids] = ragged.argmax(unary, sizes[ids])
        choice[core.tree.ids], fails = core.best(unary[in_tree])
        chosen, totals = first[ids] + choice[ids], counters.totals(choice)
        bound = ragged.total(owner[ids], unary[chosen], count) + multipliers.constant(count)
        lowest = np.minimum(lowest, np.where(fails, -math.inf, bound))
        worth = ragged.total(owner[ids], base[chosen], count)
        is_broken = (totals < multipliers.low) | (totals > multipliers.high)
        worth[multipliers.instance[is_broken]] = -math.inf
        best, top = np.where((worth > top)[owner], choice, best), np.maximum(top, worth)
        active &= lowest > top + 1e-9
        if not active.any():
            break
        multipliers.move(totals, active)
    leaves.follow(best := best.copy())
    reviewed = review(problem, best, leaves.taken)
    outcome.record("dual", wanted, best, reviewed.objective, lowest + reviewed.omitted)


def _unary_counters(problem: Problem) -> list[tuple[Counters, Array]]:
    return [
        (counters, block.instance[counters.rows])
        for block in problem.materialised
        if block.is_hard and block.size
        for counters in block_counters(block, np.arange(block.size), problem.domains)[0]
        if all(step.scope.shape[1] == 1 for step in counters.steps)
    ]
