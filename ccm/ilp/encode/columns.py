"""The columns of declared variables, made when a row first needs them.

A Boolean is one column. So is an integer from a range that no table scores; it gets indicators
only if some function needs them. Any other variable has one indicator for each option, and
these add up to 1. A variable with one option is a constant.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import show
from ccm.ground.blocks import Origin
from ccm.ground.problem import Problem
from ccm.ilp.encode.builder import Builder, Site
from ccm.ilp.encode.linear import Linear

VARIABLES = Origin("variable", None, None)
FORBIDDEN = Origin("forbidden", None, None)


class VariableColumns:
    def __init__(self, problem: Problem, builder: Builder, price: Callable[[Array], Array]) -> None:
        self.problem, self.domains, self.builder = problem, problem.domains, builder
        self.price = price
        size = len(self.domains)
        self.is_made = np.zeros(size, bool)
        self.is_bit, self.is_number = np.zeros(size, bool), np.zeros(size, bool)
        self.own_column, self.first_indicator = np.full(size, -1), np.full(size, -1)
        for array in problem.variables.values():
            ids = array.ids
            if array.dtype == bool:
                self.is_bit[ids] = self.domains.size[ids] == 2
            elif array.is_range:
                whole = self.domains.size[ids] == ragged.pick(array.values.count, array.instance)
                self.is_number[ids] = whole & (problem.unary.counts[ids] == 0)

    def make(self, ids: Array) -> None:
        new = ids[~self.is_made[ids]]
        if not len(new):
            return
        new = np.unique(new)
        self.is_made[new] = True
        has_column = self.is_bit[new] | self.is_number[new]
        self._add_own_columns(new[has_column])
        self._add_indicators(new[~has_column & (self.domains.size[new] > 1)])
        self._add_unary_scores(new[self.problem.unary.counts[new] > 0])

    def indicators(self, ids: Array, options: Array) -> Linear:
        """Row k is 1 if `ids[k]` takes `options[k]`, and else 0. The option -1 is never taken."""
        clock.check()
        self.make(ids)
        first = self.first_indicator[ids]
        if first.min(initial=0) >= 0 and options.min(initial=0) >= 0:
            return Linear.of_bits(first + options)
        lacking = ids[self.is_number[ids] & (first < 0)]
        if len(lacking):
            self._channel(np.unique(lacking))
        is_bit, possible = self.is_bit[ids], options >= 0
        columns = np.where(is_bit, self.own_column[ids], self.first_indicator[ids] + options)
        is_open = possible & (is_bit | (self.first_indicator[ids] >= 0))
        negated = is_bit & (self.domains.pool.members[self.domains.first[ids] + options] == 0)
        constant = (possible & (negated | ~is_open)).astype(float)
        rows = is_open.nonzero()[0]
        signs = 1.0 - 2 * negated[rows]
        return Linear(rows, columns[rows], signs, constant, constant * ~is_open, possible * 1.0)

    def all_indicators(self, ids: Array) -> Linear:
        """The indicator of every option of these variables, one variable after another."""
        sizes = self.domains.size[ids]
        return self.indicators(ids.repeat(sizes), ragged.spans(0, sizes))

    def values(self, ids: Array) -> Linear:
        """Variables that are Booleans or integers, as numbers."""
        self.make(ids)
        low, high = (extreme[ids].astype(float) for extreme in self.domains.extremes)
        columns = self.own_column[ids]
        own, other = (columns >= 0).nonzero()[0], (columns < 0).nonzero()[0]
        direct = Linear.of_columns(columns[own], low[own], high[own])
        if not len(other):
            return direct
        weighted = self.all_indicators(ids[other]) * self.domains.options(ids[other])
        summed = weighted.sum_into(other.repeat(self.domains.size[ids[other]]), len(ids))
        return (direct.sum_into(own, len(ids)) + summed).within(low, high)

    def choice(self, solution: Array, threshold: float = 0.5) -> Array:
        """The options that a solution rounds to. A variable with no column takes its best."""
        choice, domains = self.problem.unary.best_choice.copy(), self.domains
        own = (self.own_column >= 0).nonzero()[0]
        rounded = np.floor(solution[self.own_column[own]] + (1 - threshold)).astype(np.int64)
        distance = abs(rounded - domains.pool.members[domains.first[own]])
        choice[own] = np.minimum(distance, domains.size[own] - 1)
        spread = ((self.first_indicator >= 0) & (self.own_column < 0)).nonzero()[0]
        sizes = domains.size[spread]
        weights = solution[ragged.spans(self.first_indicator[spread], sizes)]
        choice[spread] = ragged.argmax(weights, sizes)
        return choice

    def point(self, choice: Array) -> Array:
        """The value of each column under these options; NaN for a helper."""
        point, domains = np.full(len(self.builder.cost), np.nan), self.domains
        own, spread = (self.own_column >= 0).nonzero()[0], (self.first_indicator >= 0).nonzero()[0]
        point[self.own_column[own]] = domains.pool.members[domains.first[own] + choice[own]]
        point[ragged.spans(self.first_indicator[spread], domains.size[spread])] = 0
        point[self.first_indicator[spread] + choice[spread]] = 1
        return point

    def name(self, variable: int) -> str:
        """Such as `tag[2]`, or the value of an `outside`."""
        if self.domains.is_outside[variable]:
            return self.label(variable, 0)
        return self.problem.array_of(variable).place(variable)

    def label(self, variable: int, option: int) -> str:
        """One of the variable's values, as a model would spell it."""
        value = self.domains.pool.members[self.domains.first[variable] + option]
        dtype = self.problem.array_of(variable).dtype
        return show(self.domains.symbols.item(value.astype(dtype), 0))

    def _site(self, ids: Array, origin: Origin = VARIABLES) -> Site:
        return Site.unbound(origin, self.domains.instance[ids])

    def _add_own_columns(self, ids: Array) -> None:
        if len(ids):
            low, high = (extreme[ids] for extreme in self.domains.extremes)
            self.own_column[ids] = self.builder.add_columns(
                self._site(ids), lambda k: self.name(ids[k]), low, high, is_helper=False
            ).columns

    def _add_indicators(self, ids: Array) -> None:
        if not len(ids):
            return
        sizes = self.domains.size[ids]
        self.domains.limits.require("max_cells", sizes.sum(), "the number of indicators")
        owners, first = ragged.owners(sizes), ragged.starts(sizes)

        def name(k: int) -> str:
            variable, option = ids[owners[k]], k - first[owners[k]]
            return f"({self.name(variable)} == {self.label(variable, option)})"

        indicators = self.builder.add_columns(self._site(ids[owners]), name, is_helper=False)
        self.first_indicator[ids] = indicators.columns[first]
        self.builder.zero(indicators.sum_into(owners, len(ids)) - 1, self._site(ids))

    def _channel(self, ids: Array) -> None:
        """Give integer columns indicators too, tied to them by Σ value × indicator = column."""
        self._add_indicators(ids)
        weighted = self.all_indicators(ids) * self.domains.options(ids)
        summed = weighted.sum_into(ragged.owners(self.domains.size[ids]), len(ids))
        self.builder.zero(summed - self.values(ids), self._site(ids))

    def _add_unary_scores(self, ids: Array) -> None:
        if not len(ids):
            return
        unary, indicators = self.problem.unary.of(ids, self.domains), self.all_indicators(ids)
        variables = ids.repeat(self.domains.size[ids])
        forbidden = unary == -math.inf
        if forbidden.any():
            unary = np.where(forbidden, 0.0, unary)
            has_column = self.first_indicator[variables] >= 0
            self.builder.upper[indicators.take((forbidden & has_column).nonzero()[0]).columns] = 0
            others = (forbidden & ~has_column).nonzero()[0]
            self.builder.at_most_zero(
                indicators.take(others), self._site(variables[others], FORBIDDEN)
            )
        self.builder.add_cost(indicators * self.price(unary), self.domains.instance[variables])
