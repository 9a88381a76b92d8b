"""What `ccm rule` says, paragraph by paragraph."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator

from ccm.data.ragged import Array
from ccm.errors import LimitError
from ccm.explain.rules.proof import MOST_ENUMERATED, Formula, Verdict
from ccm.explain.rules.rule import Rule
from ccm.explain.rules.steps import steps
from ccm.explain.rules.systems import System
from ccm.ilp.program import ILP
from ccm.inference.batch import as_errors
from ccm.render.paragraphs import wrapped


class Report:
    """`seconds` limits each verification."""

    def __init__(self, rule: Rule, seconds: float) -> None:
        self.rule, self.seconds = rule, seconds
        self.ilp = ILP(rule.problem)
        with as_errors():
            hard, proposed = rule.both_problems()
            self.formula = Formula(hard, rule.variables)
            self.ours, self.yours = System(hard, rule.variables), System(proposed, rule.variables)
            self.yours_as_written = System(proposed, rule.variables, as_written=True)

    def verification(self) -> tuple[Verdict, str]:
        """Whether ccm's own rows are right."""
        rule = self.rule
        if not rule.hard_rules:
            return Verdict(), "There is no hard rule to verify."
        verdict = self._verify(self.ours)
        if verdict.is_refuted:
            return verdict, self._refutation("The rows", self.ours, verdict)
        if verdict.doubt:
            return verdict, f"Not verified: {verdict.doubt}."
        program = rule.problem.program
        has_more = program.terms or len(rule.hard_rules) < len(program.constraints)
        what = "hard rules" if has_more else "formula"
        return verdict, f"Verified {self._method}: the rows are equivalent to the {what}."

    def check(self) -> tuple[Verdict, str]:
        """Whether the user's inequalities are right, and how tight they are."""
        verdict, helpers = self._verify(self.yours), ", ".join(self.rule.own_helpers)
        lines = [f"Not in the formula, so taken as 0/1 helpers: {helpers}."] if helpers else []
        if verdict.is_refuted:
            lines.append(self._refutation("Your inequalities", self.yours_as_written, verdict))
        elif verdict.doubt:
            lines.append(f"Your inequalities could not be checked: {verdict.doubt}.")
        else:
            lines.append(f"Your inequalities are equivalent to the formula, {self._method}.")
            lines += self._relaxations()
        return verdict, "\n".join(lines)

    def steps(self) -> str:
        """How the encoder came to the rows."""
        return _paragraph("steps", list(steps(self.rule.problem)) or ["nothing is required"])

    def truth_table(self) -> str:
        """Each assignment, with what the formula and each system of rows say of it."""
        formula = self.formula
        if not formula.is_small:
            raise LimitError(f"the truth table would have more than {MOST_ENUMERATED:,} lines")
        systems = {"rows": self.ours} | ({"yours": self.yours} if self.rule.inequalities else {})
        table = [[*formula.names(), "|", "formula", *systems, ""]]
        for point, holds in formula.table:
            says = [each.completed(point, math.inf) is not None for each in systems.values()]
            fault = "" if set(says) == {holds} else "<- cut off" if holds else "<- admitted"
            truths = (str(each).lower() for each in (holds, *says))
            table.append([*formula.labels(point), "|", *truths, fault])
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        return _paragraph("truth table", lines)

    @property
    def _method(self) -> str:
        count = self.formula.assignments
        if not self.formula.is_small:
            return "by solver"
        return f"on all {count:,} assignments" if count > 1 else "on the only assignment"

    def _verify(self, system: System) -> Verdict:
        with as_errors():
            return self.formula.verify(system, time.monotonic() + self.seconds)

    def _refutation(self, subject: str, system: System, verdict: Verdict) -> str:
        lines = [f"{subject} are not equivalent to the formula."]
        if verdict.admitted is not None:
            values = _listed(self.formula.assignment(verdict.admitted))
            lines.append(_paragraph("A wrong assignment is admitted:", values))
        if verdict.cut_off is not None:
            values = _listed(self.formula.assignment(verdict.cut_off))
            blame = _blame(system, verdict.cut_off)
            lines.append(_paragraph("A right assignment is cut off:", [*values, *blame]))
        return "\n".join(lines)

    def _relaxations(self) -> Iterator[str]:
        ours, yours = self.ours, self.yours_as_written
        deadline = time.monotonic() + self.seconds
        weaker, tighter = (
            yours.fractional_point(ours, deadline),
            ours.fractional_point(yours, deadline),
        )
        if weaker is not None:
            title = "Their relaxation is weaker than ccm's. It admits this fractional point:"
            if tighter is not None:
                title = "In one place their relaxation is weaker. It admits this fractional point:"
            yield self._fractional(title, weaker, ours)
        if tighter is not None:
            title = "Their relaxation is tighter than ccm's. It leaves out this fractional point:"
            if weaker is not None:
                title = "In another it is tighter than ccm's. It leaves out this one:"
            yield self._fractional(title, tighter, yours)

    def _fractional(self, title: str, point: Array, strict: System) -> str:
        return _paragraph(title, [*_listed(self.formula.fractions(point)), *_blame(strict, point)])


def _blame(system: System, point: Array) -> list[str]:
    return [f"breaks {system.listing.row(row)}" for row in system.broken_rows(point, 1e-6)[:1]]


def _listed(values: list[str]) -> list[str]:
    return list(wrapped([*(f"{value}," for value in values[:-1]), *values[-1:]]))


def _paragraph(title: str, lines: Iterable[str]) -> str:
    return "\n".join([title, *(f"    {line}" for line in lines if line)])
