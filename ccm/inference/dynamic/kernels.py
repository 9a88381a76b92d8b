"""Elimination in two semirings, and what reads its messages: draws, rankings and counter search.

They share a file because Numba's cache notices changes only in a kernel's own file.
"""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from ccm.data.ragged import Array
from ccm.inference.dynamic.jit import inner, kernel
from ccm.inference.dynamic.plan import Plan

_LARGEST_KEY = 2.0**62


class Tally(NamedTuple):
    """The counters' steps, in the order of their last variables' positions.

    An instance's counts are the digits of one integer: counter c has the place value `place[c]`.
    """

    start: Array
    scope: Array
    stride: Array
    offset: Array
    tables: Array
    counter: Array
    is_last: Array
    low: Array
    high: Array
    penalty: Array
    """For leaving that range; inf for a hard rule."""
    top: Array
    """Counts above this need not be told apart."""
    place: Array
    radix: Array
    space: Array
    """For each instance, how many such integers there are."""
    last_use: Array
    """For each variable, the last position whose bucket or steps read it."""


@kernel
def maximise(plan: Plan, tally: Tally, most_states: Array, choice: Array, best: Array) -> None:
    """Each narrow instance's best choice, and a bound, which the choice meets if it is allowed."""
    row = np.empty(plan.size.max())
    states = np.empty((most_states.max() if len(tally.counter) else 0, 4), np.int64)
    regrets = np.empty(len(states))
    for instance in range(len(best)):
        if not plan.is_narrow[instance]:
            continue
        first, last = plan.ends[instance], plan.ends[instance + 1]
        best[instance] = _eliminate(plan, first, last, choice, row, False)
        if best[instance] > -math.inf and tally.start[first] < tally.start[last]:
            room = states[: most_states[instance]]
            regret, is_found = _deepen(plan, tally, instance, choice, row, room, regrets)
            best[instance] -= regret
            if is_found:
                continue
        for p in range(first, last):
            choice[plan.order[p]] = np.argmax(row[: _fill_row(plan, p, choice, row)])


@kernel
def marginalise(plan: Plan, belief_offset: Array, beliefs: Array, log_z: Array) -> None:
    """Each narrow instance's log partition function, and the distribution of each factor's cells.

    A factor with a `belief_offset` of -1 is skipped; all messages have one.
    """
    row, choice = np.empty(plan.size.max()), np.zeros(len(plan.size), np.intp)
    for instance in range(len(log_z)):
        if not plan.is_narrow[instance]:
            continue
        first, last = plan.ends[instance], plan.ends[instance + 1]
        log_z[instance] = _eliminate(plan, first, last, choice, row, True)
        if log_z[instance] == -math.inf:
            continue
        for p in range(first, last):
            own = belief_offset[plan.first_message + p]
            beliefs[own : own + plan.cells[p]] = 1.0 if plan.is_root[p] else 0.0
        for p in range(first, last):
            message = plan.first_message + p
            _clear(plan, message, choice)
            for cell in range(plan.cells[p]):
                weight = beliefs[belief_offset[message] + cell]
                if weight > 0:
                    size = _fill_row(plan, p, choice, row)
                    total = plan.memory[plan.offset[message] + cell]
                    for option in range(size):
                        row[option] = weight * math.exp(row[option] - total)
                    _spread_row(plan, p, choice, row, size, belief_offset, beliefs)
                _advance(plan, message, choice)


@kernel
def sample(
    plan: Plan, widest: int, first: int, last: int, marks: Array, choices: Array, logs: Array
) -> None:
    """Draws for the positions from `first` to `last`, by `marks` that are uniform in [0, 1)."""
    row = np.empty(widest)
    _eliminate(plan, first, last, choices[0], row, True)
    for draw in range(len(choices)):
        for p in range(first, last):
            size = _fill_row(plan, p, choices[draw], row)
            top, total = _largest(row, size), 0.0
            for option in range(size):
                row[option] = math.exp(row[option] - top)
                total += row[option]
            option, mark, mass = 0, (1 - marks[draw, p - first]) * total, row[0]
            while mass < mark:
                option += 1
                mass += row[option]
            choices[draw, plan.order[p]] = option
            logs[draw] += math.log(row[option] / total)


@kernel
def list_best(plan: Plan, widest: int, choices: Array, values: Array) -> None:
    """Each narrow instance's best choices in order, and their values."""
    row = np.empty(widest)
    for instance in range(len(plan.is_narrow)):
        if not plan.is_narrow[instance]:
            continue
        first, last = plan.ends[instance], plan.ends[instance + 1]
        best = _eliminate(plan, first, last, choices[0], row, False)
        # The regret, the assignment to follow, where to leave it, and the option's rank there.
        heap = [(0.0, 0, first - 1, 0)]
        for found in range(len(choices) if best > -math.inf else 0):
            if not heap:
                break
            regret, parent, turn, rank = heapq.heappop(heap)
            choice, values[found, instance] = choices[found], best - regret
            for p in range(first, turn):
                choice[plan.order[p]] = choices[parent, plan.order[p]]
            for p in range(max(turn, first), last):
                taken = rank if p == turn else 0
                choice[plan.order[p]], loss = _ranked(row, _fill_row(plan, p, choice, row), taken)
                if loss < math.inf:
                    heapq.heappush(heap, (regret + loss, found, p, taken + 1))


@inner
def _ranked(row: Array, size: int, rank: int) -> tuple[int, float]:
    """The option of that rank, and how much worse the next one is. Spoils the row."""
    option, value = 0, 0.0
    for _ in range(rank + 1):
        option, value = 0, _largest(row, size)
        while row[option] < value:
            option += 1
        row[option] = -math.inf
    return option, value - _largest(row, size)


@inner
def _eliminate(
    plan: Plan, first: int, last: int, choice: Array, row: Array, summing: bool
) -> float:
    total, shared = 0.0, np.empty(len(row))
    for p in range(last - 1, first - 1, -1):
        message = plan.first_message + p
        _clear(plan, message, choice)
        size = _start_row(plan, p, choice, shared)
        for cell in range(plan.cells[p]):
            for option in range(size):
                row[option] = shared[option]
            _add_inputs(plan, plan.first_joint[p], plan.input_start[p + 1], choice, row, size)
            top = _largest(row, size)
            if summing and top > -math.inf:
                mass = 0.0
                for option in range(size):
                    mass += math.exp(row[option] - top)
                top += math.log(mass)
            plan.memory[plan.offset[message] + cell] = top
            _advance(plan, message, choice)
        if plan.is_root[p]:
            total += plan.memory[plan.offset[message]]
    return total


@inner
def _fill_row(plan: Plan, p: int, choice: Array, row: Array) -> int:
    """The bucket's sum for each option of its variable, given the choices in its separator."""
    size = _start_row(plan, p, choice, row)
    _add_inputs(plan, plan.first_joint[p], plan.input_start[p + 1], choice, row, size)
    return size


@inner
def _start_row(plan: Plan, p: int, choice: Array, row: Array) -> int:
    """The part of that sum which does not depend on the separator."""
    variable = plan.order[p]
    size, choice[variable] = plan.size[variable], 0
    for option in range(size):
        row[option] = 0.0
    _add_inputs(plan, plan.input_start[p], plan.first_joint[p], choice, row, size)
    return size


@inner
def _add_inputs(plan: Plan, first: int, last: int, choice: Array, row: Array, size: int) -> None:
    memory = plan.memory
    for k in range(first, last):
        factor = plan.inputs[k]
        if plan.offset[factor] >= 0:
            base = plan.offset[factor] + _cell(plan.scope, plan.stride, factor, choice)
            step = plan.step[factor]
            for option in range(size):
                # An unsigned index spares the test for a negative one.
                row[option] += memory[np.uint64(base + step * option)]


@inner
def _spread_row(
    plan: Plan, p: int, choice: Array, row: Array, size: int, belief_offset: Array, beliefs: Array
) -> None:
    for k in range(plan.input_start[p], plan.input_start[p + 1]):
        factor = plan.inputs[k]
        if belief_offset[factor] >= 0:
            base = belief_offset[factor] + _cell(plan.scope, plan.stride, factor, choice)
            for option in range(size):
                beliefs[np.uint64(base + plan.step[factor] * option)] += row[option]


@inner
def _cell(scope: Array, stride: Array, factor: int, choice: Array) -> int:
    cell = 0
    for axis in range(scope.shape[1]):
        cell += stride[factor, axis] * choice[scope[factor, axis]]
    return cell


@inner
def _largest(row: Array, size: int) -> float:
    top = row[0]
    for option in range(1, size):
        top = row[option] if row[option] > top else top
    return top


@inner
def _clear(plan: Plan, factor: int, choice: Array) -> None:
    for axis in range(plan.scope.shape[1]):
        choice[plan.scope[factor, axis]] = 0


@inner
def _advance(plan: Plan, factor: int, choice: Array) -> None:
    """The choices of the factor's next cell."""
    axis, carry = plan.scope.shape[1] - 1, True
    while carry and axis >= 0:
        variable = plan.scope[factor, axis]
        carry = choice[variable] + 1 == plan.size[variable]
        choice[variable] = 0 if carry else choice[variable] + 1
        axis -= 1


@inner
def _deepen(
    plan: Plan,
    tally: Tally,
    instance: int,
    choice: Array,
    row: Array,
    states: Array,
    regrets: Array,
) -> tuple[float, bool]:
    """The least that the counters cost, and whether `choice` now costs just that.

    The messages say exactly what each partial choice gives up, were there no counters. So the
    search may drop any that gives up more than an allowance, which grows until one gets through.
    """
    allowance, known = 0.0, 0.0
    while True:
        regret, is_found = _sweep(plan, tally, instance, allowance, choice, row, states, regrets)
        if is_found or regret == math.inf:
            return regret, is_found
        if regret < 0:
            return known, False
        known, allowance = regret, max(regret, 1.3 * allowance + 1)


@inner
def _sweep(
    plan: Plan,
    tally: Tally,
    instance: int,
    allowance: float,
    choice: Array,
    row: Array,
    states: Array,
    regrets: Array,
) -> tuple[float, bool]:
    """One pass over the positions. Without success, gives the least regret dropped, or -1 if full.

    A state is the counts, the choices that later positions read, its parent and its option.
    """
    first, last = plan.ends[instance], plan.ends[instance + 1]
    states[0, :], regrets[0] = 0, 0.0
    begin, end, least_dropped = 0, 1, math.inf
    frontier = [plan.order[first]][:0]
    for p in range(first, last):
        variable = plan.order[p]
        ahead = [each for each in frontier + [variable] if tally.last_use[each] > p]  # noqa: RUF005
        space = 1.0
        for each in ahead:
            space *= plan.size[each]
        if space * tally.space[instance] > _LARGEST_KEY:
            return -1.0, False
        state_of, fill = {-1: 0}, end
        for state in range(begin, end):
            rest = states[state, 1]
            for each in frontier:
                rest, choice[each] = divmod(rest, plan.size[each])
            size = _fill_row(plan, p, choice, row)
            top = _largest(row, size)
            for option in range(size):
                regret = regrets[state] + (top - row[option])
                if regret > allowance:
                    least_dropped = min(least_dropped, regret)
                    continue
                choice[variable] = option
                counts, cost = _count(tally, p, states[state, 0], choice)
                regret += cost
                if regret > allowance:
                    least_dropped = min(least_dropped, regret)
                    continue
                seen = 0
                for k in range(len(ahead) - 1, -1, -1):
                    seen = seen * plan.size[ahead[k]] + choice[ahead[k]]
                target = state_of.setdefault(seen * int(tally.space[instance]) + counts, fill)
                if target == len(states):
                    return -1.0, False
                if target == fill or regret < regrets[target]:
                    states[target, 0], states[target, 1] = counts, seen
                    states[target, 2], states[target, 3] = state, option
                    regrets[target] = regret
                    fill = max(fill, target + 1)
        begin, end, frontier = end, fill, ahead
        if begin == end:
            return least_dropped, False
    state = begin
    for p in range(last - 1, first - 1, -1):
        choice[plan.order[p]], state = states[state, 3], states[state, 2]
    return regrets[begin], True


@inner
def _count(tally: Tally, p: int, counts: int, choice: Array) -> tuple[int, float]:
    """The counts after the steps at this position, and the penalties that those incur.

    A finished counter goes back to 0.
    """
    cost = 0.0
    for k in range(tally.start[p], tally.start[p + 1]):
        amount = tally.tables[tally.offset[k] + _cell(tally.scope, tally.stride, k, choice)]
        if amount > 0 or tally.is_last[k]:
            counter = tally.counter[k]
            old = counts // tally.place[counter] % tally.radix[counter]
            new = 0 if tally.is_last[k] else int(min(old + amount, tally.top[counter]))
            counts += (new - old) * tally.place[counter]
            falls_short = tally.is_last[k] and old + amount < tally.low[counter]
            if falls_short or old <= tally.high[counter] < old + amount:
                cost += tally.penalty[counter]
    return counts, cost
