"""The best assignment of a factor graph."""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.inference.dynamic import kernels
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import Plan, Planner, make_plan, stacked

_FEW_STATES, _MOST_STATES = 2_000, 400_000
_CELLS_FOR_A_STATE = 100
"""A state of the search over counters costs about as much as eliminating so many cells."""
_SEARCH_STEPS = 10
"""A search over counters costs about this many eliminations."""


def maximise(
    graph: FactorGraph, wanted: Array, effort: float, planner: Planner = make_plan
) -> tuple[Array, Array]:
    """A choice, and for each instance a bound on the graph's value: inf if it is too wide."""
    plan = planner(graph, wanted, effort)
    choice, best = np.zeros(len(plan.size), np.intp), np.zeros(len(wanted))
    if plan.is_narrow.any():
        steps = plan.work * (_SEARCH_STEPS if graph.counters else 1)
        states = np.clip(effort * plan.table_cells / _CELLS_FOR_A_STATE, _FEW_STATES, _MOST_STATES)
        kernels.maximise.sized(steps)(plan, _tally(graph, plan), states.astype(int), choice, best)
    bound = np.where(plan.is_narrow, best + graph.constant, math.inf)
    return choice[: len(graph.problem.domains)], bound


def _tally(graph: FactorGraph, plan: Plan) -> kernels.Tally:
    groups = [counters for counters, _ in graph.counters]
    steps = [step for counters in groups for step in counters.steps]
    scope, stride, offset, tables = stacked(steps, plan.size)
    firsts = ragged.starts(np.array([len(counters.low) for counters in groups], np.intp))
    counter = _joined(
        [s.rows + first for c, first in zip(groups, firsts) for s in c.steps], np.intp
    )
    position = plan.position[scope].max(axis=1)
    order = position.argsort(kind="stable")[np.count_nonzero(position < 0) :]
    scope, counter, position = scope[order], counter[order], position[order]
    is_last = np.zeros(len(order), bool)
    is_last[len(order) - 1 - np.unique(counter[::-1], return_index=True)[1]] = True
    low, high = _joined([c.low for c in groups], float), _joined([c.high for c in groups], float)
    instance = _joined([each for _, each in graph.counters], np.intp)
    penalty = _joined([ragged.full(np.asarray(c.penalty), len(c.low)) for c in groups], float)
    top = np.clip(np.where(high == math.inf, low, high + (penalty < math.inf)), 0, 2**40)
    radix = top + 1
    place, space = _places(radix, instance, len(plan.is_narrow))
    last_use = np.full(len(plan.size), -1)
    if groups:
        np.maximum.at(last_use, scope, position[:, None])
        np.maximum.at(
            last_use, plan.scope[plan.first_message :], np.arange(len(plan.order))[:, None]
        )
    start = position.searchsorted(np.arange(len(plan.order) + 1))
    return kernels.Tally(
        start, scope, stride[order], offset[order], tables, counter, is_last,
        low, high, penalty, top, place, radix.astype(np.int64), space, last_use,
    )  # fmt: skip


def _places(radix: Array, instance: Array, instances: int) -> tuple[Array, Array]:
    """Each counter's place value, a power of two, and each instance's product of them all."""
    bits = np.ceil(np.log2(radix))
    radix[:] = 2**bits
    order = instance.argsort(kind="stable")
    totals = ragged.total(instance, bits, instances)
    before = np.empty(len(bits))
    before[order] = ragged.starts(bits[order]) - ragged.starts(totals)[instance[order]]
    return (2 ** np.minimum(before, 62)).astype(np.int64), 2 ** np.minimum(totals, 100)


def _joined(arrays: list[Array], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *arrays])
