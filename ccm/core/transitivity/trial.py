"""Running rules in the core, on every assignment over a few integers."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ccm.core.engine import Engine
from ccm.core.transitivity.form import Form, Unfit
from ccm.language.check.program import Clause, Constraint, Literal, Named, Program, Set
from ccm.language.check.types import BOOL, INT, Type
from ccm.result import Result

Pair = tuple[int, int]

# No model has a name with a space.
_MEMBERS, _CANDIDATES = "the members", "the candidates"
_MOST_ENTRIES = 10


class Case(NamedTuple):
    """An assignment to the array, on a set of so many members."""

    size: int
    entries: tuple[Pair, ...]
    true: frozenset[Pair]


class Trial:
    def __init__(self, program: Program, form: Form, most_members: int) -> None:
        self.program, self.form, self.name = program, form, form.link.name
        self.cases: list[Case] = []
        """All those of up to `cases[-1].size` members, which is at least 3."""
        for size, entries in self._indexes(most_members):
            for truths in itertools.product((False, True), repeat=len(entries)):
                true = frozenset(itertools.compress(entries, truths))
                self.cases.append(Case(size, entries, true))

    def _indexes(self, most_members: int) -> Iterator[tuple[int, tuple[Pair, ...]]]:
        if self.form.candidates:
            # Two members are a candidate pair in one direction, in the other, or not at all.
            for size in (1, 2, 3):
                ways = [(None, (a, b), (b, a)) for a, b in itertools.combinations(range(size), 2)]
                for chosen in itertools.product(*ways):
                    yield size, tuple(filter(None, chosen))
            return
        engine = self._engine()
        for size in range(1, most_members + 1):
            if (result := _solve(engine, {_MEMBERS: size}, None)) is None:
                raise Unfit
            pairs = itertools.product(range(size), repeat=2)
            entries = tuple((a, b) for a, b in pairs if result[self.name][a][b] is not None)
            if len(entries) > _MOST_ENTRIES:
                return
            yield size, entries

    def verdicts(self, clause: Clause) -> dict[Case, bool]:
        """Whether the rule holds, in each case where it is not faulty."""
        engine, verdicts = self._engine(clause), {}
        for case in self.cases:
            data: dict[str, Any] = {_MEMBERS: case.size}
            values: list[Any]
            if self.form.candidates:
                data[_CANDIDATES] = list(case.entries)
                values = [pair in case.true for pair in case.entries]
            else:
                values = [[None] * case.size for _ in range(case.size)]
                for a, b in case.entries:
                    values[a][b] = (a, b) in case.true
            if (result := _solve(engine, data, {self.name: values})) is not None:
                verdicts[case] = result.status == "optimal"
        return verdicts

    def _engine(self, *clauses: Clause) -> Engine:
        """For these rules alone, with sets from the data in place of the model's own."""
        form, span = self.form, self.form.link.span
        members = Set(_MEMBERS, span, INT)
        ends = (Named(span, Type("set", (INT,)), members),) * 2
        candidates = Set(_CANDIDATES, span, Type("tuple", (INT, INT)), components=ends)
        stand_ins = {
            id(mention): Named(span, mention.type, declared)
            for mentions, declared in [
                (form.mentions_of_members, members),
                (form.mentions_of_candidates, candidates),
            ]
            for mention in mentions
        }
        link, clauses = copy.deepcopy((form.link, clauses), stand_ins)
        small = replace(
            self.program,
            declarations={each.name: each for each in (members, candidates, link)},
            constraints=(Constraint(None, span, Literal(span, BOOL, True), clauses),),
            terms=(),
        )
        return Engine(small, {})


def _solve(engine: Engine, data: dict[str, Any], given: dict[str, Any] | None) -> Result | None:
    found = engine.native and engine.native.solve(data, None, given, math.inf, None)
    return found if isinstance(found, Result) else None
