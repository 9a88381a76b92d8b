"""`explain` and `why_not`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ccm import clock
from ccm.data.containers import describe
from ccm.data.sets import Instance
from ccm.errors import CCMError, ModelError
from ccm.explain import findings, shows
from ccm.explain.case import Case, ground_case
from ccm.explain.changes import find_broken, find_changes, find_penalties
from ccm.explain.conflicts import find_conflict
from ccm.explain.findings import Change, Difference, GroundRule
from ccm.explain.panels import panels_of
from ccm.explain.shows import Shown
from ccm.explain.typing_back import quote_members
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import batch
from ccm.inference.request import Request
from ccm.inference.solving import solve_one
from ccm.language.source import Source, Span
from ccm.language.syntax.parser import parse_formula
from ccm.render.panels import Panel
from ccm.result import Result

_QUESTION = "constraint: "


@dataclass(frozen=True)
class Explanation:
    """Why a result is what it is.

    With an answer, `changes` are the decisions that differ from their local choices, and
    `penalties` the groundings of soft rules that it breaks. `broken` has those of rules with a
    priority, and of relaxed ones. `shown` has the lines of the `show` statements.

    If the instance is infeasible, the rules in `conflict` cannot hold together, but can without any
    one of them. There may be other conflicts, and smaller ones. `is_minimal` is false only if the
    time ran out: the conflict may then have spare members, or be empty.
    """

    result: Result
    conflict: list[GroundRule] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    penalties: list[GroundRule] = field(default_factory=list)
    is_minimal: bool = True
    broken: list[GroundRule] = field(default_factory=list)
    shown: Shown = field(default_factory=dict, repr=False, compare=False)
    _panels: list[Panel] = field(default_factory=list, repr=False, compare=False)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        result = self.result
        if result.error is not None:
            yield f"error: {result.error}"
            return
        if result.objective is None:
            yield from _without_answer(result.status, self.conflict, self.is_minimal)
            return
        yield f"{result.status}, objective {result.objective:.10g}"
        yield from shows.as_lines(self.shown)
        yield findings.changes_heading(self.changes)
        for change in self.changes:
            yield f"  {change.worded}, which costs {change.cost:.6g}"
            yield from (f"      {reason}" for reason in findings.reasons(change))
        yield from _violation_lines(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: the result's, with `changes` and `penalties`, or with `conflict`."""
        fields = self.result.to_dict()
        if self.result.objective is not None:
            fields |= {"changes": _dicts(self.changes), "penalties": _dicts(self.penalties)}
            fields |= {"broken": _dicts(self.broken)} if self.broken else {}
        elif self.result.status == "infeasible":
            fields |= {"conflict": _dicts(self.conflict), "is_minimal": self.is_minimal}
        return fields

    def _repr_html_(self) -> str:
        from ccm.explain import html

        return html.explanation_html(self)


@dataclass(frozen=True)
class Alternative:
    """The best answer in which a formula holds.

    `status` is that of the search for it. `result` is the answer, `cost` how much worse it is than
    `best`, `differences` where the two part, and `penalties` and `broken` the rules that it breaks.
    If there is none, `result` and `cost` are None, and `conflict` says why.

    The formula ranks above all priorities. So `cost` is negative if that answer scores better, and
    breaks a rule that has one.
    """

    formula: str
    status: str
    best: Result
    result: Result | None = None
    cost: float | None = None
    differences: list[Difference] = field(default_factory=list)
    penalties: list[GroundRule] = field(default_factory=list)
    conflict: list[GroundRule] = field(default_factory=list)
    is_minimal: bool = True
    broken: list[GroundRule] = field(default_factory=list)
    shown: Shown = field(default_factory=dict, repr=False, compare=False)
    _panels: list[Panel] = field(default_factory=list, repr=False, compare=False)

    def __str__(self) -> str:
        if self.result is None:
            return "\n".join(_without_answer(self.status, self.conflict, self.is_minimal))
        lines = [f"  {each.worded}" for each in self.differences]
        verdict = self._verdict(f"`{self.formula}`")
        return "\n".join([verdict, *shows.as_lines(self.shown), *lines, *_violation_lines(self)])

    def _verdict(self, subject: str) -> str:
        assert self.result
        objective = f"objective {self.result.objective:.10g}"
        if self.cost is None:
            return f"{subject} can hold, with {objective}; the time ran out to compare it."
        unproved = "" if self.status == self.best.status == "optimal" else " (not proved best)"
        if not self.differences:
            return f"{subject} already holds in the best answer{unproved}."
        costs = f"costs {self.cost:.6g}: {objective} instead of {self.best.objective:.10g}"
        return f"{subject} {costs}{unproved}."

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that do not apply."""
        fields = {"id": self.best.id, "formula": self.formula, "status": self.status}
        if self.result:
            fields |= {"cost": self.cost, "result": self.result.to_dict()}
            fields |= {"differences": _dicts(self.differences), "penalties": _dicts(self.penalties)}
            fields |= {"broken": _dicts(self.broken)} if self.broken else {}
        elif self.status == "infeasible":
            fields |= {"conflict": _dicts(self.conflict), "is_minimal": self.is_minimal}
        return findings.present(fields)

    def _repr_html_(self) -> str:
        from ccm.explain import html

        return html.alternative_html(self)


def explain(context: Context, data: Instance | None, request: Request) -> Explanation:
    """Solve one instance and account for the result, both within the time limit."""
    deadline = clock.after(request.seconds)
    result = _solve(context, data, request)
    return account(context, data, request.common, request.given, result, deadline)


def account(
    context: Context,
    data: Instance | None,
    common: Instance | None,
    given: Values | None,
    result: Result,
    deadline: float = math.inf,
) -> Explanation:
    """The explanation of a result that is already there."""
    with batch.as_errors():
        if result.status == "infeasible":
            conflict, is_minimal = find_conflict(
                ground_case(context, data, common, given), deadline
            )
            return Explanation(result, conflict, is_minimal=is_minimal)
        if result.objective is None:
            return Explanation(result)
        own = batch.relaxed(context) if result.status == "relaxed" else context
        case = _answered_case(own, data, common, given)
        choice = case.choice_of(result.values)
        changes, penalties = find_changes(case, choice), find_penalties(case, choice)
        broken, panels = find_broken(case, choice), panels_of(case, choice)
        shown = _shown(case, result)
        return Explanation(result, [], changes, penalties, True, broken, shown, panels)


def why_not(
    context: Context,
    extended: Callable[[str], Context],
    data: Instance | None,
    formula: str,
    common: Instance | None,
    given: Values | None,
    time_limit: float | None,
) -> Alternative:
    """`extended` gives the model with more statements."""
    if not isinstance(formula, str):
        raise ModelError(f"`why_not` takes a formula as text, not {describe(formula)}")
    request = Request(common, "auto", time_limit, given)
    deadline, question = clock.after(request.seconds), Source.of(formula)
    text = findings.one_line(Span(question, 0, len(question.text)))
    with batch.as_errors():
        node = parse_formula(question)  # Parsed alone first, so that it holds no second statement.
        instance = {} if data is None else data
        question = Source(quote_members(context, question.text, [node], instance, common))
    with _errors_placed_in(question), batch.as_errors():
        asked = extended(_QUESTION + question.text)
        asked.warned.update(context.warned)
        result = _solve(asked, data, replace(request, time_limit=request.seconds / 2))
        context.warned.update(key for key in asked.warned if isinstance(key, str))
        best = _solve(context, data, replace(request, time_limit=clock.left(deadline)))
        found = Alternative(text, result.status, best)
        if result.status == "infeasible":
            case = ground_case(asked, data, common, given)
            case = replace(case, question=asked.program.constraints[-1].span)
            conflict, is_minimal = find_conflict(case, deadline)
            return replace(found, conflict=conflict, is_minimal=is_minimal)
        if result.objective is None:
            return found
        return _compared(found, result, _answered_case(asked, data, common, given))


def _compared(found: Alternative, result: Result, case: Case) -> Alternative:
    best, choice = found.best, case.choice_of(result.values)
    if best.objective is not None and result.objective is not None:
        usual = case.choice_of(best.values)
        if case.allows(usual) and best.status == "optimal":
            # Among equally good answers, keep the one that the user already has.
            found, result, choice = replace(found, status=best.status), best, usual
        differences = [
            Difference(
                *case.locate(v),
                case.value(v, usual[v]),
                case.value(v, choice[v]),
                case.worded(v, choice[v], usual[v]),
            )
            for v in np.flatnonzero(usual != choice).tolist()
        ]
        sign = -1.0 if case.problem.program.minimize else 1.0
        cost = sign * (best.objective - (result.objective or 0.0)) + 0.0
        # At a higher cost under some priority, the objective may be better.
        is_best = best.status == "optimal" and not case.problem.ranked
        cost = max(cost, 0.0) if is_best else cost
        found = replace(found, cost=cost, differences=differences)
    penalties, panels = find_penalties(case, choice), panels_of(case, choice)
    found = replace(found, shown=_shown(case, result))
    return replace(
        found, result=result, penalties=penalties, broken=find_broken(case, choice), _panels=panels
    )


def _shown(case: Case, result: Result) -> Shown:
    grounder = case.template.grounder
    return shows.shown(grounder.context, grounder.instances[0], result)


def _solve(context: Context, data: Instance | None, request: Request) -> Result:
    return solve_one(context, {} if data is None else data, request)


def _answered_case(
    context: Context, data: Instance | None, common: Instance | None, given: Values | None
) -> Case:
    """The case for an instance that has an answer.

    A score may prefer a value that a meso removes, and showing that needs the full domains. A model
    with no scores can use the shrunk ones, which are far smaller.
    """
    return ground_case(context, data, common, given, shrink=not context.program.scores)


@contextmanager
def _errors_placed_in(question: Source) -> Iterator[None]:
    """Errors point into the formula as the user wrote it, not into the rule made of it."""
    try:
        yield
    except CCMError as error:
        span, shift = error.span, len(_QUESTION)
        if span is None or span.source.text != _QUESTION + question.text:
            raise
        moved = Span(question, max(span.start - shift, 0), span.end - shift)
        raise type(error)(error.message, moved) from None


def _without_answer(status: str, conflict: list[GroundRule], is_minimal: bool) -> Iterator[str]:
    if status != "infeasible":
        yield f"{status}: no answer was found in time."
        return
    yield f"infeasible. {findings.conflict_heading(conflict, is_minimal)}"
    yield from findings.listing(conflict)


def _violation_lines(answer: Explanation | Alternative) -> Iterator[str]:
    for heading, rules in findings.violations(answer.broken, answer.penalties):
        yield heading
        yield from findings.listing(rules)


def _dicts(items: list[Any]) -> list[dict[str, Any]]:
    return [item.to_dict() for item in items]
