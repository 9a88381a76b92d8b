"""Columns, sums, rows and ground formulas in the language's own words.

Nothing here runs until someone prints an ILP.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ccm.ground.evaluate.nodes import Node
from ccm.ilp.encode.columns import VariableColumns
from ccm.ilp.encode.formulas import spell_formula
from ccm.ilp.encode.linear import Linear, Side

Terms = Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Notation:
    """The signs with which sums and rows are written."""

    times: str = " * "
    at_most: str = " <= "
    at_least: str = " >= "
    equals: str = " == "
    exponent: str = "e{}"

    def number(self, value: float) -> str:
        digits, _, power = f"{value + 0.0:.15g}".partition("e")
        return digits + (self.exponent.format(int(power)) if power else "")

    def summands(self, terms: Terms, constant: float = 0.0) -> list[str]:
        """Each with its sign. A constant leads only to avoid a leading minus, as in `1 - a`."""
        parts = [
            (factor, name if abs(factor) == 1 else self.number(abs(factor)) + self.times + name)
            for name, factor in terms
        ]
        if constant or not parts:
            leads = constant > 0 and bool(parts) and parts[0][0] < 0
            parts.insert(0 if leads else len(parts), (constant, self.number(abs(constant))))
        (sign, first), *rest = parts
        return ["-" * (sign < 0) + first, *(("- " if s < 0 else "+ ") + text for s, text in rest)]

    def sum(self, terms: Terms, constant: float = 0.0) -> str:
        return " ".join(self.summands(terms, constant))

    def row(self, terms: Terms, bound: float, is_equality: bool) -> str:
        """`terms <= bound`, with each term on the side where it is positive."""
        left = [(name, factor) for name, factor in terms if factor > 0]
        right = [(name, -factor) for name, factor in terms if factor < 0]
        if right and not left:
            sign = self.equals if is_equality else self.at_least
            return self.sum(right) + sign + self.sum([], -bound)
        sign = self.equals if is_equality else self.at_most
        if right and bound < 0:
            return self.sum(left, -bound) + sign + self.sum(right)
        return self.sum(left) + sign + self.sum(right, bound)


PLAIN = Notation()


def only_if(formula: str, side: Side) -> str:
    """What a 0/1 helper means, if it is tied to the formula on that side."""
    return {Side.UNDER: "1 only if ", Side.OVER: "1 whenever "}.get(side, "") + formula


def bounded_by(number: str, side: Side) -> str:
    """What an integer helper means, if it is tied to the number on that side."""
    return {Side.UNDER: "at most ", Side.OVER: "at least "}.get(side, "") + number


class Wording:
    """Helpers are named `h1`, `h2`, …; an indicator is named by its formula, `(tag[2] == B)`."""

    def __init__(self, columns: VariableColumns) -> None:
        self._columns = columns
        self._names: list[str] = []
        self._groups_named = self._helpers_named = 0
        self._terms: dict[Linear, dict[int, dict[int, float]]] = {}

    def names(self) -> list[str]:
        """The name of each column."""
        for group in self._columns.builder.column_groups[self._groups_named :]:
            members = range(group.site.size)
            if group.is_helper:
                stem, first = self._helper_stem(), self._helpers_named + 1
                self._names += [f"{stem}{first + k}" for k in members]
                self._helpers_named += len(members)
            else:
                self._names += map(group.describe, members)
            self._groups_named += 1
        return self._names

    def formula(self, node: Node, row: int) -> str:
        """One row of a ground expression."""
        return spell_formula(node, row, self._columns)

    def sum(self, expressions: Linear, row: int) -> str:
        return PLAIN.sum(self._named(expressions, row), float(expressions.constant[row]))

    def factor(self, expressions: Linear, row: int) -> str:
        """A sum, in parentheses unless it is one column."""
        text = self.sum(expressions, row)
        return text if [(text, 1)] == self._named(expressions, row) else f"({text})"

    def joined(self, word: str, bits: Linear, rows: Iterable[int], negated: bool = False) -> str:
        """Expressions that are 0 or 1, or their opposites, joined by `and` or `or`."""
        return f" {word} ".join(self._bit(bits, row, negated) for row in rows)

    def _bit(self, bits: Linear, row: int, negated: bool) -> str:
        terms, constant = self._named(bits, row), float(bits.constant[row])
        if not terms:
            return "true" if bool(constant) != negated else "false"
        if constant == 1 and all(factor == -1 for _, factor in terms):
            terms, constant, negated = [(name, 1) for name, _ in terms], 0, not negated
        if constant or any(factor != 1 for _, factor in terms):
            return f"{PLAIN.sum(terms, constant)} == {int(not negated)}"
        text = " or ".join(name for name, _ in terms)
        return "not " * negated + (text if len(terms) == 1 else f"({text})")

    def _named(self, expressions: Linear, row: int) -> Terms:
        if expressions not in self._terms:
            rows: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
            arrays = expressions.rows, expressions.columns, expressions.coefficients
            for owner, column, factor in zip(*(array.tolist() for array in arrays)):
                rows[owner][column] += factor
            self._terms[expressions] = rows
        names, terms = self.names(), self._terms[expressions][row]
        return [(names[column], factor) for column, factor in terms.items() if factor]

    def _helper_stem(self) -> str:
        stem, taken = "h", self._columns.problem.program.declarations
        while any(re.fullmatch(rf"{stem}\d+", name) for name in taken):
            stem += "h"
        return stem
