"""Priorities, one stage for each: find the least cost at that level, and allow no more.

The limit is put on each group of variables that the rules tie together, since each has its own
least cost. Where that is 0, the rules are simply hard. So the problem keeps its structure.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ccm import clock
from ccm.data import graphs, ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Ranked
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.bounds import bounds, may_be_infinite
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.evaluate.nodes import Const, Node, Reduce, call, merge
from ccm.ground.problem import Problem
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.outcome import Outcome

Solve = Callable[[Problem, float, Outcome], object]
"""Settles a problem with no priorities, in so many seconds for each instance."""

_ROUNDING = 1e-13


def narrow(
    problem: Problem, solve: Solve, seconds: float, outcome: Outcome
) -> tuple[Problem, Array]:
    """The problem of the assignments that the priorities leave, and where that is proved.

    Elsewhere it has those that cost no more than the best that was found. The outcome gets one of
    them, or is closed if none was found. Each stage may take half of the time that is left.
    """
    wanted, deadline = outcome.is_open, clock.after(seconds * problem.instances)
    ranked, problem = problem.ranked, replace(problem, ranked=())
    rules, is_proved, start = (
        problem.changed(lambda b: forbidding(b, problem)),
        wanted,
        outcome.start,
    )
    start = np.where(start < 0, problem.unary.best_choice, start)
    for level in sorted({each.priority for each in ranked}, reverse=True):
        own = _in_units([each for each in ranked if each.priority == level], problem.instances)
        stage = rules.plus(*(each.cost for each in own))
        found = Outcome(stage, outcome.options._replace(gap=0.0, listener=None))
        found.hint = start
        found.leave(~wanted)
        solve(stage, clock.left(deadline) / problem.instances / 2, found)
        is_lost = wanted & (found.objective == -math.inf)
        outcome.record(
            found.method, is_lost, None, -math.inf, np.where(found.is_proved, -math.inf, math.inf)
        )
        outcome.leave(is_lost)
        wanted, is_proved, start = (
            wanted & ~is_lost,
            is_proved & (found.is_proved | ~wanted),
            found.choice,
        )
        limits = [each for each in _limits(own, rules, start, wanted) if each.size]
        if len(lost := is_lost.nonzero()[0]):
            limits.append(Block(ranked[0].rule.origin, Const(False, len(lost)), lost))
        rules, problem = rules.plus(*limits), problem.plus(*limits)
    outcome.hint = np.where(wanted[outcome.owner], start, -1)
    objective = RelaxedEvaluation(problem, start).objective
    outcome.record("priorities", wanted, start, objective)
    return problem, is_proved


def forbidding(block: Block, problem: Problem) -> Block | None:
    """A hard rule as it is. Of a term, only the rule that it is not -inf."""
    if block.is_hard:
        return block
    if block.table is not None and block.table.entries.min(initial=0) > -math.inf:
        return None
    if not may_be_infinite(block.node):
        return None
    low, high = (block.weighted(end) for end in bounds(block.node, problem.domains))
    block = block.where(ragged.full(np.minimum(low, high) == -math.inf, block.size))
    if not block.size:
        return None
    assert block.weight is not None
    worst = Const(np.copysign(math.inf, -block.weight), block.size)
    return Block(block.origin, call("not", call("same", block.node, worst)), block.instance)


def _in_units(ranked: Sequence[Ranked], instances: int) -> list[Ranked]:
    """The costs as multiples of each instance's least penalty, which are mostly whole numbers."""
    least = np.full(instances, math.inf)
    penalties = [ragged.full(each.penalty, each.rule.size) for each in ranked]
    for each, penalty in zip(ranked, penalties):
        np.minimum.at(least, each.rule.instance, np.where(penalty > 0, penalty, math.inf))
    scaled = []
    for each, penalty in zip(ranked, penalties):
        units = penalty / least[each.rule.instance]
        units = np.where(abs(units - units.round()) <= _ROUNDING * units, units.round(), units)
        scaled.append(replace(each, cost=replace(each.cost, weight=-units)).where(units > 0))
    return [each for each in scaled if each.rule.size]


def _limits(
    ranked: Sequence[Ranked], rules: Problem, choice: Array, wanted: Array
) -> Iterator[Block]:
    """Rules that keep each group's cost at what it is under the choice."""
    ranked = [each.where(wanted[each.rule.instance]) for each in ranked]
    if not (ranked := [each for each in ranked if each.rule.size]):
        return
    domains = rules.domains
    assignment = Assignment(domains, choice)
    paid = [
        each.penalty * each.cost.node.values(assignment) * ~each.rule.node.values(assignment)
        for each in ranked
    ]
    if not any(each.any() for each in paid):
        yield from (each.rule for each in ranked)
        return
    groups = _groups([each.cost for each in ranked], rules)
    totals = ragged.total(np.concatenate(groups), np.concatenate(paid), len(domains) + 1)
    # The last group has the groundings that read no variable, which no limit can change.
    is_limited = np.append(totals[:-1] > 0, False)
    is_kept = np.append(totals[:-1] == 0, False)
    yield from (each.rule.where(is_kept[own]) for each, own in zip(ranked, groups))
    costs = [each.cost.where(is_limited[own]) for each, own in zip(ranked, groups)]
    group = np.concatenate([own[is_limited[own]] for own in groups])
    if len(group):
        limited, counts = np.unique(group, return_counts=True)
        places = np.split(
            group.argsort(kind="stable").argsort(), np.cumsum([c.size for c in costs])[:-1]
        )
        body = merge([_amount(each) for each in costs], places, domains.symbols)
        most = totals[limited]
        is_whole = (most == most.round()) & (most < 2.0**40)
        limit = Const(
            most.astype(np.int64) if is_whole.all() else most * (1 + _ROUNDING), len(most)
        )
        origin = ranked[0].rule.origin
        yield Block(origin, call("<=", Reduce("+", body, counts), limit), domains.instance[limited])


def _amount(cost: Block) -> Node:
    assert cost.weight is not None
    penalty = -cost.weight
    is_whole = ((penalty == penalty.round()) & (penalty < 2.0**40)).all()
    return call("*", Const(penalty.astype(np.int64) if is_whole else penalty, cost.size), cost.node)


def _groups(costs: Sequence[Block], rules: Problem) -> list[Array]:
    """For each row of the costs, the least variable that rules tie to it; else their number."""
    domains = rules.domains
    is_free, reads = domains.size > 1, []
    for block in (*costs, *rules.materialised):
        rows, ids = scopes.scope(block.node)
        reads.append((rows[is_free[ids]], ids[is_free[ids]], block.size))
    for each in rules.global_constraints:
        reads.append((each.instance, each.ids, rules.instances))
    if rules.lazy:  # They are too large to look into.
        reads.append((domains.instance[is_free], is_free.nonzero()[0], rules.instances))
    leaders = []
    for rows, ids, size in reads:
        leaders.append(np.full(size, len(domains)))
        leaders[-1][rows] = ids
    members = np.concatenate([ids for _, ids, _ in reads])
    theirs = np.concatenate([leader[rows] for (rows, _, _), leader in zip(reads, leaders)])
    labels = graphs.components(members, theirs, len(domains) + 1)
    return [labels[leader] for leader in leaders[: len(costs)]]
