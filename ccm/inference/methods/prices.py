"""Lagrange multipliers, and the two kinds of rule that carry them: counters and linear rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.factors import Factors
from ccm.ground.problem import Problem
from ccm.inference.methods.counters import Counters
from ccm.inference.relaxation import Relaxation

_GROWTH, _DECAY, _LONGEST_STEP = 1.5, 0.5, 1e4


class Multipliers:
    """One for each condition `low <= total <= high`. A positive one prices the upper side.

    Each has its own step, which grows while its direction holds and halves when that turns.
    """

    def __init__(self) -> None:
        self.low, self.high, self.values, self.steps, self.heading = np.empty((5, 0))
        self.instance = np.empty(0, np.intp)

    def extend(self, low: Array, high: Array, instance: Array) -> None:
        """Add conditions, at a price of 0."""
        zeros = np.zeros(len(low))
        self.low, self.high = np.append(self.low, low), np.append(self.high, high)
        self.values, self.heading = np.append(self.values, zeros), np.append(self.heading, zeros)
        self.steps = np.append(self.steps, zeros + 1)
        self.instance = np.append(self.instance, instance)

    def constant(self, instances: int) -> Array:
        """What the priced sides add to each instance's bound."""
        sides = np.where(self.values > 0, self.high, np.where(self.values < 0, self.low, 0.0))
        return ragged.total(self.instance, self.values * sides, instances)

    def slopes(self, totals: Array) -> Array:
        """All of an instance's are 0 where its conditions hold and its bound is met."""
        side = np.where(self.values > 0, self.high, totals.clip(self.low, self.high))
        slopes = totals - np.where(self.values < 0, self.low, side)
        return np.where(abs(slopes) > 1e-9, slopes, 0.0)

    def move(self, totals: Array, active: Array) -> None:
        """Take one step along the slopes, in the active instances."""
        heading = np.sign(self.slopes(totals)) * active[self.instance]
        turn = heading * self.heading
        self.steps *= np.where(turn > 0, _GROWTH, np.where(turn < 0, _DECAY, 1.0))
        self.steps = np.minimum(self.steps, _LONGEST_STEP)
        self.heading = np.where(turn < 0, 0.0, np.where(heading == 0, self.heading, heading))
        self.values = (self.values + self.steps * heading).clip(
            np.where(self.low > -math.inf, -math.inf, 0),
            np.where(self.high < math.inf, math.inf, 0),
        )


class CounterPrices:
    """`first` has each variable's place in an array of all options."""

    def __init__(self, groups: Sequence[tuple[Counters, Array]], size: Array, first: Array) -> None:
        self.multipliers, self.size, self.first = Multipliers(), size, first
        self.wide: list[Factors] = []
        self.counter, self.variable, self.option = np.empty((3, 0), np.intp)
        self.amount = np.empty(0)
        for counters, instance in groups:
            known = len(self.multipliers.values)
            for step in counters.steps:
                cells = step.cells(size)
                tables = step.tables[ragged.spans(step.offset, cells)]
                if step.scope.shape[1] > 1:
                    self.wide.append(
                        Factors(step.scope, ragged.starts(cells), tables, step.rows + known)
                    )
                    continue
                kept = tables.nonzero()[0]
                owner = ragged.owners(cells)[kept]
                option = kept - ragged.starts(cells)[owner]
                counter, variable = step.rows[owner] + known, step.scope[owner, 0]
                self._add_terms(counter, variable, option, amount=tables[kept])
            # A count is never negative, and one that cannot hold is left to the final check.
            is_void = (counters.low > counters.high) | (counters.low == math.inf)
            low = np.where((counters.low > 0) & ~is_void, counters.low, -math.inf)
            self.multipliers.extend(low, np.where(is_void, math.inf, counters.high), instance)

    def add_pairs(self, pairs: Factors, instance: Array) -> None:
        """An option needs a partner: its indicator less those of its partners is at most 0.

        For two options with no other partners that is one equality, as when variables must agree.
        """
        cells, sizes = pairs.cells(self.size), self.size[pairs.scope]
        allowed = (pairs.tables[ragged.spans(pairs.offset, cells)] == 0).nonzero()[0]
        row = ragged.owners(cells)[allowed]
        options = np.divmod(allowed - ragged.starts(cells)[row], sizes[row, 1])
        slots = [ragged.starts(sizes[:, side])[row] + options[side] for side in (0, 1)]
        partners = [np.bincount(slots[side], minlength=sizes[:, side].sum()) for side in (0, 1)]
        is_match = (partners[0][slots[0]] == 1) & (partners[1][slots[1]] == 1)
        for side, other in ((0, 1), (1, 0)):
            owner, low = ragged.owners(sizes[:, side]), np.full(len(partners[side]), -math.inf)
            high = np.where(partners[side] < sizes[owner, other], 0.0, math.inf)
            (high if side else low)[slots[side][is_match]] = math.inf if side else 0.0
            binds = (high < math.inf) | (low > -math.inf)
            number = len(self.multipliers.values) + binds.cumsum() - 1
            self.multipliers.extend(low[binds], high[binds], instance[owner[binds]])
            own = number, pairs.scope[owner, side], ragged.spans(0, sizes[:, side])
            self._add_terms(*(each[binds] for each in own), amount=1.0)
            theirs = number[slots[side]], pairs.scope[row, other], options[other]
            self._add_terms(*(each[binds[slots[side]]] for each in theirs), amount=-1.0)

    def _add_terms(self, *terms: Array, amount: Array | float) -> None:
        """Counters, variables and options."""
        known = self.counter, self.variable, self.option
        self.counter, self.variable, self.option = map(np.concatenate, zip(known, terms))
        self.amount = np.append(self.amount, np.broadcast_to(amount, terms[0].shape))

    def charge(self, unary: Array) -> list[Factors]:
        """Takes the prices of single options off `unary`, and gives the others as factors."""
        prices, places = self.multipliers.values, self.first[self.variable] + self.option
        np.subtract.at(unary, places, prices[self.counter] * self.amount)
        return [
            Factors(
                s.scope, s.offset, -prices[s.rows].repeat(s.cells(self.size)) * s.tables, s.rows
            )
            for s in self.wide
        ]

    def totals(self, choice: Array) -> Array:
        """Each counter's count under the choice."""
        taken, count = choice[self.variable] == self.option, len(self.multipliers.values)
        totals = ragged.total(self.counter[taken], self.amount[taken], count)
        for step in self.wide:
            cell = step.cell(self.size, choice)
            totals += ragged.total(step.rows, step.tables[step.offset + cell], count)
        return totals


class RowPrices:
    """The rows of a problem without unary scores, made as candidates violate its hard rules.

    A helper column is free between its bounds, so it takes whichever its price favours.
    """

    def __init__(self, rest: Problem) -> None:
        self.multipliers, self.relaxation = Multipliers(), Relaxation(rest)
        self.builder, self.columns = (
            self.relaxation.encoder.builder,
            self.relaxation.encoder.columns,
        )
        self.row, self.column, self.coefficient = *np.empty((2, 0), np.intp), np.empty(0)
        self.is_impossible, self._sent = np.zeros(rest.instances, bool), 0
        self.relaxation.take_whole(most_hard=0, most_soft=math.inf)
        self._read_rows()

    def tighten(self, choice: Array, active: Array) -> None:
        """Add the rows that the choice violates in the active instances."""
        self.relaxation.tighten(self.relaxation.evaluate(choice), active, active)
        self._read_rows()

    def _read_rows(self) -> None:
        if groups := self.builder.row_groups[self._sent :]:
            rows, places = self.builder.rows(self._sent)
            self._sent += len(groups)
            instance = np.concatenate([group.site.instance for group in groups])[places]
            lengths = np.diff(rows.starts)
            self.is_impossible[instance[lengths == 0]] = True
            self.row = np.append(self.row, ragged.owners(lengths) + len(self.multipliers.values))
            self.column = np.append(self.column, rows.columns)
            self.coefficient = np.append(self.coefficient, rows.coefficients)
            self.multipliers.extend(rows.lower, rows.upper, instance)

    def charge(self, unary: Array, first: Array) -> tuple[Array, Array]:
        """Adds the declared columns' net costs to the unary scores.

        Gives the helpers' values, and what they add to each instance's bound.
        """
        builder, columns, domains = self.builder, self.columns, self.columns.domains
        prices = self.multipliers.values[self.row] * self.coefficient
        costs = builder.cost - ragged.total(self.column, prices, len(builder.cost))
        ids = (columns.own_column >= 0).nonzero()[0]
        own, sizes = columns.own_column[ids], domains.size[ids]
        unary[ragged.spans(first[ids], sizes)] += costs[own].repeat(sizes) * domains.options(ids)
        ids = (columns.first_indicator >= 0).nonzero()[0]
        indicators = ragged.spans(columns.first_indicator[ids], domains.size[ids])
        unary[ragged.spans(first[ids], domains.size[ids])] += costs[indicators]
        costs[own] = costs[indicators] = 0
        helpers = np.where(costs > 0, builder.upper, builder.lower)
        added = ragged.total(builder.instance, costs * helpers, len(builder.offset))
        return helpers, np.where(self.is_impossible, -math.inf, builder.offset + added)

    def totals(self, choice: Array, helpers: Array) -> Array:
        """Each row's sum under the choice and the helpers' values."""
        point = self.columns.point(choice)
        point = np.where(np.isnan(point), helpers, point)
        terms = self.coefficient * point[self.column]
        return ragged.total(self.row, terms, len(self.multipliers.values))
