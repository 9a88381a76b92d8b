"""A growing LP of which the solver sees only the columns that can matter.

Most indicators occur in no row but the one that says "exactly one of these". Of those, only the
best can be in an optimal solution, so the others wait until some later row mentions them.
"""

from __future__ import annotations

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ilp.encode.matrix import Rows
from ccm.ilp.solvers.answer import Answer
from ccm.ilp.solvers.highs import Session


class SiftedLP:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.sent = np.empty(0, np.intp)
        """The column behind each of the solver's."""
        self.number = np.empty(0, np.intp)
        """The solver's number for each column, or -1."""
        self.home = np.empty(0, np.intp)
        """The solver's number for the "exactly one" row of each column, or -1."""
        self.is_mentioned = np.empty(0, bool)
        self.rows = 0

    def grow(self, cost: Array, lower: Array, upper: Array, rows: Rows) -> None:
        known, lengths = len(self.home), rows.starts[1:] - rows.starts[:-1]
        fresh = np.full(len(cost) - known, -1)
        self.home, self.number = (np.concatenate([old, fresh]) for old in (self.home, self.number))
        self.is_mentioned = np.concatenate([self.is_mentioned, fresh > 0])
        is_choice = _choices(rows, lengths, known, lower, upper)
        in_choice, choices = is_choice.repeat(lengths), int(is_choice.sum())
        self.home[rows.columns[in_choice]] = self.rows + ragged.owners(lengths[is_choice])
        self.is_mentioned[rows.columns[~in_choice]] = True
        new = (self._needed(cost, upper) & (self.number < 0)).nonzero()[0]
        self.number[new] = len(self.sent) + np.arange(len(new))
        self.sent = np.concatenate([self.sent, new])
        self.session.add_empty_equalities(choices)
        self.session.add_columns(lower[new], upper[new], self.home[new])
        self.session.set_costs(cost[self.sent])
        other, columns = ~is_choice, self.number[rows.columns[~in_choice]]
        starts = np.concatenate([[0], lengths[other].cumsum()])
        self.session.add_rows(
            Rows(
                starts, columns, rows.coefficients[~in_choice], rows.lower[other], rows.upper[other]
            )
        )
        self.rows += len(rows)

    def solve(self, seconds: float) -> Answer:
        answer = (
            self.session.solve_relaxation(seconds)
            if len(self.sent)
            else Answer("optimal", self.sent)
        )
        if answer.solution is None:
            return answer
        solution = np.zeros(len(self.number))
        solution[self.sent] = answer.solution
        return Answer(answer.status, solution, answer.gap)

    def _needed(self, cost: Array, upper: Array) -> Array:
        needed = self.is_mentioned | (self.home < 0)
        if len(spare := (~needed).nonzero()[0]):
            spare = spare[self.home[spare].argsort(kind="stable")]
            counts = np.bincount(self.home[spare])
            counts = counts[counts > 0]
            worth = np.where(upper[spare] > 0, cost[spare], -np.inf)
            needed[spare[ragged.starts(counts) + ragged.argmax(worth, counts)]] = True
        return needed


def _choices(rows: Rows, lengths: Array, known: int, lower: Array, upper: Array) -> Array:
    """The rows that say "exactly one" of 0/1 columns which no earlier row has."""
    columns, owners = rows.columns, ragged.owners(lengths)
    first_row = np.empty(len(lower), np.intp)
    first_row[columns[::-1]] = owners[::-1]
    fits = (columns >= known) & (first_row[columns] == owners) & (rows.coefficients == 1)
    fits &= (lower[columns] == 0) & (upper[columns] <= 1)
    return (rows.lower == 1) & (np.bincount(owners[~fits], minlength=len(rows)) == 0)
