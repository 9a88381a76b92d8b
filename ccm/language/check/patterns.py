"""Regular expressions over labels, as position automata (Glushkov's construction)."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ccm.errors import ModelError
from ccm.language.source import Span
from ccm.limits import Limits

_TOKEN = re.compile(r"'[^']*'|\[\^|[.|*+?()\[\]']|[^\s.|*+?()\[\]']+")
_PUNCTUATION = {"[^", *".|*+?()[]'"}


class Position(NamedTuple):
    """One place in the expression: it matches `labels`, or if `negated` all others."""

    labels: frozenset[str]
    negated: bool

    def matches(self, label: str | None) -> bool:
        return (label in self.labels) != self.negated


@dataclass
class Pattern:
    """Position 0 stands before the first label; `follow[p]` may come right after `p`."""

    positions: list[Position] = field(default_factory=lambda: [Position(frozenset(), False)])
    follow: list[set[int]] = field(default_factory=lambda: [set()])
    final: set[int] = field(default_factory=set)

    @property
    def labels(self) -> list[str]:
        return sorted(frozenset().union(*(position.labels for position in self.positions)))


@dataclass(frozen=True)
class Automaton:
    """A deterministic automaton that starts in state 0.

    `moves[state][k]` follows `labels[k]`, and the last column any other label; -1 rejects.
    """

    labels: list[str]
    moves: list[list[int]]
    accepts: list[bool]

    @cached_property
    def columns(self) -> dict[str, int]:
        return {label: column for column, label in enumerate(self.labels)}


def determinise(pattern: Pattern, limits: Limits, span: Span) -> Automaton:
    """Subsets of positions, merged where the same positions may follow."""
    labels = pattern.labels
    states = [(frozenset(pattern.follow[0]), 0 in pattern.final)]
    numbers, moves = {states[0]: 0}, []
    for ahead, _ in states:
        row = []
        for label in (*labels, None):
            reached = {p for p in ahead if pattern.positions[p].matches(label)}
            follow = frozenset().union(*(pattern.follow[p] for p in reached))
            state = follow, bool(reached & pattern.final)
            if reached and state not in numbers:
                numbers[state] = len(states)
                states.append(state)
            row.append(numbers[state] if reached else -1)
        moves.append(row)
        limits.require("max_states", len(states), "this pattern's automaton", span)
    return Automaton(labels, moves, [accepts for _, accepts in states])


class _Fragment(NamedTuple):
    may_be_empty: bool
    first: set[int]
    last: set[int]


def parse_pattern(text: str, span: Span) -> Pattern:
    return _PatternParser(text, span).parse()


class _PatternParser:
    def __init__(self, text: str, span: Span) -> None:
        self.tokens = _TOKEN.findall(text)[::-1]
        self.span = span
        self.pattern = Pattern()

    def parse(self) -> Pattern:
        whole = self.alternatives()
        if self.tokens:
            raise self.error(f"unexpected `{self.tokens[-1]}`")
        self.pattern.follow[0] = whole.first
        self.pattern.final = whole.last | ({0} if whole.may_be_empty else set())
        return self.pattern

    def alternatives(self) -> _Fragment:
        left = self.sequence()
        while self.take("|"):
            right = self.sequence()
            left = _Fragment(
                left.may_be_empty or right.may_be_empty,
                left.first | right.first,
                left.last | right.last,
            )
        return left

    def sequence(self) -> _Fragment:
        left = _Fragment(True, set(), set())
        while self.tokens and self.tokens[-1] not in ("|", ")"):
            right = self.repetition()
            self.link(left.last, right.first)
            left = _Fragment(
                left.may_be_empty and right.may_be_empty,
                left.first | right.first if left.may_be_empty else left.first,
                left.last | right.last if right.may_be_empty else right.last,
            )
        return left

    def repetition(self) -> _Fragment:
        fragment = self.atom()
        while mark := self.take("*", "+", "?"):
            if mark != "?":
                self.link(fragment.last, fragment.first)
            if mark != "+":
                fragment = fragment._replace(may_be_empty=True)
        return fragment

    def atom(self) -> _Fragment:
        if self.take("("):
            inside = self.alternatives()
            if not self.take(")"):
                raise self.error("a `(` has no `)`")
            return inside
        if self.take("."):
            return self.position([], negated=True)
        if opener := self.take("[", "[^"):
            labels = []
            while not self.take("]"):
                if not self.tokens:
                    raise self.error("a `[` has no `]`")
                labels.append(self.label())
            return self.position(labels, negated=opener == "[^")
        return self.position([self.label()], negated=False)

    def label(self) -> str:
        token: str = self.tokens.pop()
        if token in _PUNCTUATION:
            raise self.error(f"expected a label, found `{token}`")
        return token.strip("'")

    def position(self, labels: list[str], negated: bool) -> _Fragment:
        number = len(self.pattern.positions)
        self.pattern.positions.append(Position(frozenset(labels), negated))
        self.pattern.follow.append(set())
        return _Fragment(False, {number}, {number})

    def link(self, sources: set[int], targets: set[int]) -> None:
        for source in sources:
            self.pattern.follow[source] |= targets

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def error(self, message: str) -> ModelError:
        return ModelError(f"in this pattern, {message}", self.span)
