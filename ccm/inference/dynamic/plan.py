"""The order of elimination, and the messages that it passes.

Variables are ordered by maximum cardinality search, which adds no edge to a chain, a tree or a
band of n-grams, and are eliminated from last to first. A factor belongs to the bucket of its
last variable. Eliminating that variable leaves a message over the bucket's other variables,
its separator, which is a factor like any other.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.inference.dynamic.factors import Factors
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.jit import inner, kernel

WIDEST_SEPARATOR = 20
ANY_EFFORT = 1e9
_FEW_CELLS = 1_000_000
_MOST_CELLS = 500_000_000
_MOST_MESSAGE_CELLS = 30_000_000


class Plan(NamedTuple):
    """Factors from `first_message` on are the messages of the positions in `order`.

    Scopes are padded with a variable that has one option. An offset of -1 is a table of zeros.
    """

    size: Array
    order: Array
    position: Array
    """Of each variable; -1 if it is not eliminated."""
    ends: Array
    """Instance k has the positions `ends[k]` to `ends[k + 1]`."""
    is_narrow: Array
    table_cells: Array
    """Of each instance's factors."""
    scope: Array
    stride: Array
    offset: Array
    step: Array
    """The stride of each factor's last variable."""
    first_message: int
    cells: Array
    """Of each position's message."""
    is_root: Array
    input_start: Array
    first_joint: Array
    """A bucket's inputs on its variable alone come first, and end here."""
    inputs: Array
    memory: Array

    @property
    def work(self) -> float:
        wanted = self.is_narrow.repeat(np.diff(self.ends))
        return float((self.cells * self.size[self.order] * np.diff(self.input_start))[wanted].sum())


def make_plan(
    graph: FactorGraph, wanted: Array, effort: float, probes: Sequence[Factors] = ()
) -> Plan:
    """For the instances in a mask. A narrow one's buckets have at most `effort` times the cells of
    its factors, beyond what is always affordable.
    """
    size = np.append(graph.size, 1)
    factors = [*probes, *graph.factors]
    scope, stride, offset, tables = stacked(factors, size)
    offset[: sum(map(len, probes))] = -1
    is_free = np.append((graph.size > 1) & wanted[graph.instance], False)
    seeds = is_free.nonzero()[0]
    seeds = seeds[graph.instance[seeds].argsort(kind="stable")]
    links = scope[is_free[scope].sum(axis=1) > 1]
    order = _search_order.sized(links.size + len(seeds))(
        seeds, is_free, links, *_incidence(links, len(size))
    )
    position = np.full(len(size), -1)
    position[order] = np.arange(len(order))
    placed = position[scope].max(axis=1, initial=-1)
    separators = np.full((len(order), WIDEST_SEPARATOR), len(size) - 1)
    widths = _separators.sized(scope.size)(
        order, position, scope, *_buckets(placed, len(order)), separators
    )
    separators = separators[:, : max(widths.max(initial=0), 0)]
    ends = np.concatenate([[0], np.bincount(graph.instance[order], minlength=len(wanted)).cumsum()])
    owner = graph.instance[order]
    cells = size[separators].prod(axis=1, dtype=float)
    load = ragged.total(owner, np.where(widths < 0, np.inf, cells * size[order]), len(wanted))
    own = ragged.total(
        owner[placed[placed >= 0]], size[scope[placed >= 0]].prod(axis=1), len(wanted)
    )
    is_narrow = wanted & (load <= np.minimum(_FEW_CELLS + effort * own, _MOST_CELLS))
    is_narrow &= ragged.total(owner, cells, len(wanted)) <= _MOST_MESSAGE_CELLS
    cells = np.where(is_narrow[owner], cells, 1).astype(np.intp)
    scratch = ragged.starts(cells)
    scratch -= scratch[ends[owner]]
    width = max(scope.shape[1], separators.shape[1])
    scope = np.concatenate(
        [_padded(scope, width, len(size) - 1), _padded(separators, width, len(size) - 1)]
    )
    stride = np.concatenate(
        [_padded(stride, width, 0), _padded(strides(size[separators]), width, 0)]
    )
    positions = position[scope]
    bucket = positions.max(axis=1, initial=-1)
    is_joint = (positions >= 0).sum(axis=1) > 1
    halves, inputs = _buckets(np.where(bucket < 0, -1, 2 * bucket + is_joint), 2 * len(order))
    return Plan(
        size,
        order,
        position,
        ends,
        is_narrow,
        own,
        scope,
        stride,
        np.concatenate([offset, len(tables) + scratch]),
        (stride * (positions == bucket[:, None])).sum(axis=1),
        len(offset),
        cells,
        widths == 0,
        halves[::2].copy(),
        halves[1::2].copy(),
        inputs,
        np.concatenate([tables, np.empty((scratch + cells).max(initial=0))]),
    )


Planner = Callable[[FactorGraph, Array, float], Plan]


class Replanner:
    """`make_plan` for a graph that keeps coming back with new entries in its tables."""

    def __init__(self) -> None:
        self._layout: list[Array] = []
        self._last: tuple[Plan, int] | None = None
        """A plan without its memory, and how much of that its messages take."""

    def __call__(self, graph: FactorGraph, wanted: Array, effort: float) -> Plan:
        tables = [each.tables for each in graph.factors]
        lengths = np.array(list(map(len, tables)), np.intp)
        layout = [lengths, np.array(effort), wanted.copy(), graph.size, graph.instance]
        layout += [part for each in graph.factors for part in (each.scope, each.offset)]
        if self._last and all(map(np.array_equal, layout, self._layout)):
            plan, scratch = self._last
            return plan._replace(memory=np.concatenate([*tables, np.empty(scratch)]))
        plan = make_plan(graph, wanted, effort)
        self._layout = layout
        self._last = plan._replace(memory=np.empty(0)), len(plan.memory) - lengths.sum()
        return plan


def stacked(factors: Sequence[Factors], size: Array) -> tuple[Array, Array, Array, Array]:
    """Scopes, strides, offsets and tables of all these factors. The last variable pads."""
    width = max((each.scope.shape[1] for each in factors), default=1)
    scope = np.concatenate(
        [
            np.empty((0, width), np.intp),
            *(_padded(each.scope, width, len(size) - 1) for each in factors),
        ]
    )
    firsts = ragged.starts(np.array([len(each.tables) for each in factors], np.intp))
    offset = np.concatenate(
        [np.empty(0, np.intp), *(f.offset + first for f, first in zip(factors, firsts))]
    )
    tables = np.concatenate([np.empty(0), *(each.tables for each in factors)])
    return scope, strides(size[scope]), offset, tables


def strides(sizes: Array) -> Array:
    result = np.ones(sizes.shape, np.intp)
    for axis in range(sizes.shape[1] - 2, -1, -1):
        result[:, axis] = result[:, axis + 1] * sizes[:, axis + 1]
    return result


def _padded(matrix: Array, width: int, filler: int) -> Array:
    result = np.full((len(matrix), width), filler)
    result[:, : matrix.shape[1]] = matrix
    return result


def _incidence(scope: Array, variables: int) -> tuple[Array, Array]:
    start, places = _buckets(scope.ravel(), variables)
    return start, places // scope.shape[1]


def _buckets(bucket: Array, count: int) -> tuple[Array, Array]:
    """The items of bucket b are `items[start[b]:start[b + 1]]`. The bucket -1 is none."""
    start = np.bincount(bucket + 1, minlength=count + 1).cumsum()
    return start, bucket.argsort(kind="stable")


@kernel
def _search_order(
    seeds: Array, is_free: Array, scope: Array, start: Array, incident: Array
) -> Array:
    """Next is the variable with the most neighbours already placed, and then the first one met."""
    order, placed = np.empty(len(seeds), np.intp), 0
    waiting = is_free.copy()
    neighbours, met = np.zeros(len(waiting), np.intp), np.zeros(len(waiting), np.intp)
    counted_for, clock = np.full(len(waiting), -1), 0
    for seed in seeds:
        heap = [(0, 0, seed)]
        while heap:
            variable = heapq.heappop(heap)[2]
            if not waiting[variable]:
                continue
            waiting[variable] = False
            order[placed] = variable
            placed += 1
            for k in range(start[variable], start[variable + 1]):
                for axis in range(scope.shape[1]):
                    other = scope[incident[k], axis]
                    if waiting[other] and counted_for[other] != variable:
                        counted_for[other] = variable
                        clock += 1
                        met[other] = met[other] if neighbours[other] else clock
                        neighbours[other] += 1
                        heapq.heappush(heap, (-neighbours[other], met[other], other))
    return order


@kernel
def _separators(
    order: Array, position: Array, scope: Array, start: Array, factors: Array, out: Array
) -> Array:
    """Fills in each position's separator, and gives its width, or -1 if it is too wide."""
    widths = np.zeros(len(order), np.intp)
    for p in range(len(order) - 1, -1, -1):
        for k in range(start[p], start[p + 1]):
            _unite(scope[factors[k]], p, position, out, widths)
        parent = -1
        for axis in range(widths[p]):
            parent = max(parent, position[out[p, axis]])
        if parent >= 0:
            _unite(out[p], parent, position, out, widths)
    return widths


@inner
def _unite(variables: Array, p: int, position: Array, separators: Array, widths: Array) -> None:
    for variable in variables:
        if widths[p] < 0 or not 0 <= position[variable] < p:
            continue
        axis = 0
        while axis < widths[p] and separators[p, axis] != variable:
            axis += 1
        if axis == separators.shape[1]:
            widths[p] = -1
        elif axis == widths[p]:
            separators[p, axis] = variable
            widths[p] += 1
