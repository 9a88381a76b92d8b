"""What explanations are made of, and how they read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from ccm.errors import counted, escaped, show
from ccm.language.source import Span

_STRING_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*""")
_GROUNDINGS_SHOWN = 12
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class GroundRule:
    """One grounding of a rule, or one fact that acts as a rule.

    `kind` is `constraint`, `given`, `score` (an entry of a table), `domain` (what a meso or an
    empty set leaves to a variable), `meso`, `objective`, or `question` for the formula of
    `why_not`. `cost` is what it takes from the objective, and None if it must hold.
    """

    kind: str
    name: str | None
    text: str
    path: str | None = None
    line: int | None = None
    bindings: dict[str, Any] = field(default_factory=dict)
    cost: float | None = None
    worded: str = field(default="", repr=False, compare=False)
    """The bindings as a person reads them."""

    @property
    def title(self) -> str:
        """Its name and place, such as `bio (ner.ccm:7)`."""
        name = self.name or self.kind
        if self.line is None:
            return name
        where = f"{os.path.basename(self.path)}:{self.line}" if self.path else f"line {self.line}"
        return f"{name} ({where})"

    def __str__(self) -> str:
        if self.bindings:
            return f"{self.title} for {self.worded or spell(self.bindings)}"
        return self.title if self.text == self.name else f"{self.title}: {self.text}"

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that do not apply."""
        return present(_data(self))


class Worded(NamedTuple):
    """A decision as a person reads it: its entry, its value, and the one passed over."""

    entry: str
    chosen: str
    other: str

    def __str__(self) -> str:
        return f"{self.entry} is {self.chosen}, not {self.other}"


@dataclass(frozen=True)
class Change:
    """A decision that differs from the best value under the scores on that variable alone.

    `cost` is the part of those scores that was given up. `rules` stand in the way of going back
    to `local` while the rest of the answer stays: they would break, or take their `cost`.

    To let the rest adapt, ask `why_not`. A variable that nothing scores alone has no local choice,
    and neither has an integer that only `maximize` or `minimize` values.
    """

    variable: str
    index: tuple[Any, ...]
    local: Any
    final: Any
    cost: float
    rules: list[GroundRule]
    worded: Worded = field(default=Worded("", "", ""), repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        rules = [rule.to_dict() for rule in self.rules]
        return _data(self) | {"index": list(self.index), "rules": rules}


@dataclass(frozen=True)
class Difference:
    """A decision in which an alternative leaves the best answer."""

    variable: str
    index: tuple[Any, ...]
    best: Any
    instead: Any
    worded: Worded = field(default=Worded("", "", ""), repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return _data(self) | {"index": list(self.index)}


def _data(finding: object) -> dict[str, Any]:
    return {name: value for name, value in vars(finding).items() if name != "worded"}


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def one_line(span: Span) -> str:
    """A model's text without its comments and line breaks."""
    code = _STRING_OR_COMMENT.sub(r"\1", span.source.text[span.start : span.end])
    joined = " ".join(line.strip() for line in code.expandtabs(1).split("\n") if line.strip())
    return escaped(joined)


def spell(bindings: Mapping[str, Any]) -> str:
    """Such as `i = 0, j = 2`."""
    return ", ".join(f"{name} = {show(value)}" for name, value in bindings.items())


def by_statement(rules: Iterable[GroundRule]) -> Iterator[list[GroundRule]]:
    """Runs of groundings of one statement."""
    for _, run in groupby(rules, lambda rule: (rule.kind, rule.name, rule.path, rule.line)):
        yield list(run)


def abridged(lines: Sequence[str], most: int) -> list[str]:
    """The first lines, and a count of the rest if there are several."""
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"and {len(lines) - most:,} more"]


def listing(rules: Iterable[GroundRule]) -> Iterator[str]:
    """Each statement once, with its groundings under it."""
    for run in by_statement(rules):
        for text, same in groupby(run, lambda rule: rule.text):
            yield f"  {run[0].title}: {text}"
            lines = list(filter(None, map(grounding, same)))
            yield from (f"      {line}" for line in abridged(lines, _GROUNDINGS_SHOWN))


def grounding(rule: GroundRule) -> str:
    """Its bound values and its cost, as far as it has any."""
    bound = f"for {rule.worded or spell(rule.bindings)}" if rule.bindings else ""
    cost = "" if rule.cost is None else f"costs {rule.cost:.6g}"
    return ": ".join(filter(None, (bound, cost)))


def reasons(change: Change) -> list[str]:
    """What going back to the local choice would do."""
    lines = []
    for run in by_statement(change.rules):
        effects = [f"{change.worded.other} {_effect(rule)} {rule}" for rule in _summed(run)]
        lines += abridged(effects, _REASONS_SHOWN)
    return lines


def _summed(run: Sequence[GroundRule]) -> list[GroundRule]:
    """One for those that read alike, as the parts of one meso's prediction do."""
    merged: dict[tuple[str, bool], GroundRule] = {}
    for rule in run:
        key = str(rule), rule.cost is None
        if key in merged and rule.cost is not None:
            rule = replace(rule, cost=rule.cost + (merged[key].cost or 0))
        merged[key] = rule
    return list(merged.values())


def _effect(rule: GroundRule) -> str:
    if rule.cost is None:
        return "would break" if rule.kind == "constraint" else "is ruled out by"
    if rule.kind == "constraint":
        return f"would cost {rule.cost:.6g} under"
    return f"would lose {rule.cost:.6g} of"


def conflict_heading(conflict: Sequence[GroundRule], is_minimal: bool) -> str:
    """The sentence above a conflict's rules."""
    if not conflict:
        return "The time ran out before a conflict was found."
    if len(conflict) == 1:
        return "This cannot hold:"
    if is_minimal:
        return f"These {len(conflict):,} cannot hold together; without any one, the rest can:"
    return f"These {len(conflict):,} cannot hold together; the time ran out to try fewer:"


def changes_heading(changes: Sequence[Change]) -> str:
    """The sentence above the changed decisions."""
    if not changes:
        return "No decision differs from its local choice."
    cost = sum(change.cost for change in changes)
    verb = "differs from its" if len(changes) == 1 else "differ from their"
    return f"{counted(len(changes), 'decision')} {verb} local choice, at a cost of {cost:.6g}:"


def violations(
    broken: Sequence[GroundRule], penalties: Sequence[GroundRule]
) -> Iterator[tuple[str, Sequence[GroundRule]]]:
    """The rules that an answer breaks, each kind with the sentence above it."""
    if broken:
        yield "Not all rules can be kept, and it breaks these:", broken
    if penalties:
        yield f"Soft rules cost {sum(rule.cost or 0 for rule in penalties):.6g}:", penalties
