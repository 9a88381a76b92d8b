"""What a model declares, as read-only records. Sets and types are spelt as in its text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ccm.errors import CCMError
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.language.check.program import (
    Constraint,
    Expr,
    Input,
    Learn,
    Literal,
    Loop,
    Meso,
    Program,
    Score,
    Set,
    Var,
    arrays_indexed_by,
    needs_data,
)


@dataclass(frozen=True)
class SetInfo:
    """An entry of `Model.sets`."""

    name: str
    members: tuple[Any, ...] | None
    """None unless they are the same in every instance."""
    from_data: bool
    required: bool
    """Whether an instance must give it, since it cannot be read off an array."""


@dataclass(frozen=True)
class InputInfo:
    """An entry of `Model.inputs`."""

    name: str
    index: tuple[str, ...]
    type: str
    default: Any
    """A value, or the text of an expression. None also stands for no default."""
    is_read: bool
    """By anything that solving evaluates."""
    required: bool


@dataclass(frozen=True)
class VariableInfo:
    """An entry of `Model.variables`."""

    name: str
    index: tuple[str, ...]
    type: str
    values: tuple[Any, ...] | None
    """None unless they are the same in every instance."""


@dataclass(frozen=True)
class ScoreInfo:
    """An entry of `Model.scores`."""

    name: str
    kind: str
    """`score` or `meso`."""
    index: tuple[str, ...]
    on: tuple[str, ...]
    learned: bool
    required: bool


@dataclass(frozen=True)
class RuleInfo:
    """An entry of `Model.rules`."""

    name: str
    """As in `violations`, so a rule with no name has its line, as in `line 7`."""
    text: str
    """All after the colon."""
    hard: bool
    priority: int | None
    line: int


def members_of(context: Context, values: Expr) -> tuple[Any, ...] | None:
    """Of a set that needs no data."""
    if needs_data(values):
        return None
    grounder = Grounder(context, [{}])
    try:
        return tuple(ground_set(grounder, values, grounder.root).members(0, grounder.symbols))
    except CCMError:  # Solving will word it.
        return None


class Listing:
    def __init__(self, context: Context) -> None:
        self.context, program = context, context.program
        self._read = _read_by_solving(program, context.trained is not None)
        self._supplied = {name for name, value in context.bound.items() if value is not None}
        self._supplied |= context.trained.names if context.trained else set()
        declared = program.declarations.values()
        self.sets = tuple(self._set(each) for each in declared if isinstance(each, Set))
        self.inputs = tuple(self._input(each) for each in declared if type(each) is Input)
        self.variables = tuple(map(self._variable, program.variables))
        self.scores = tuple(
            self._score(each) for each in declared if isinstance(each, Score | Meso)
        )
        self.rules = tuple(map(_rule, program.constraints))

    def is_lacking(self, name: str) -> bool:
        """Whether neither bound data nor training gives it."""
        return name not in self._supplied

    def _set(self, declared: Set) -> SetInfo:
        name, definition = declared.name, declared.definition
        if definition:
            return SetInfo(name, members_of(self.context, definition), False, False)
        is_implied = declared.default or arrays_indexed_by(declared, self.context.program)
        is_needed = declared in self._read and self.is_lacking(name)
        return SetInfo(name, None, True, is_needed and not is_implied)

    def _input(self, declared: Input) -> InputInfo:
        name, default, is_read = declared.name, declared.default, declared in self._read
        kind = declared.values.span.text if declared.values else declared.type.kind
        shown = default.value if isinstance(default, Literal) else default and default.span.text
        required = is_read and default is None and self.is_lacking(name)
        return InputInfo(name, _index(declared.index), kind, shown, is_read, required)

    def _variable(self, declared: Var) -> VariableInfo:
        values = members_of(self.context, declared.values)
        return VariableInfo(
            declared.name, _index(declared.index), declared.values.span.text, values
        )

    def _score(self, table: Score | Meso) -> ScoreInfo:
        if isinstance(table, Score):
            kind, on = "score", tuple(axis.expr for axis in table.axes)
            is_optional = table.default is not None and table.learn is None
        else:
            kind, on, is_optional = "meso", table.members, table.optional
        texts, is_learned = tuple(each.span.text for each in on), table.learn is not None
        required = not is_optional and self.is_lacking(table.name)
        return ScoreInfo(table.name, kind, _index(table.index), texts, is_learned, required)


def _index(loop: Loop) -> tuple[str, ...]:
    return tuple(binder.set.span.text for binder in loop.binders)


def _rule(rule: Constraint) -> RuleInfo:
    text = rule.span.text.partition(":")[2].strip()
    return RuleInfo(rule.title, text, not rule.is_soft, rule.priority, rule.span.line)


def _read_by_solving(program: Program, is_trained: bool) -> set[object]:
    pending: list[object] = [*program.variables, *program.scores, *program.mesos]
    for rule in program.constraints:
        pending += [*rule.formula.uses, *(rule.penalty.uses if rule.penalty else ())]
    pending += (used for term in program.terms for used in term.uses)
    read: set[object] = set()
    while pending:
        if (each := pending.pop()) not in read:
            read.add(each)
            pending += (used for e in _expressions(each, is_trained) if e for used in e.uses)
    return read


def _expressions(declared: object, is_trained: bool) -> Iterator[Expr | None]:
    if isinstance(declared, Input | Var | Score | Meso):
        yield from declared.index.expressions
    match declared:
        case Set():
            yield from (declared.definition, *declared.components)
        case Input():
            yield from (declared.values, declared.default)
        case Var():
            yield declared.values
        case Score():
            yield from (e for axis in declared.axes for e in (axis.expr, axis.values))
            yield from (*declared.repeat.expressions, declared.weight, declared.default)
        case Meso():
            yield from (*declared.members, declared.keep, declared.ignore, declared.weight)
    if is_trained and isinstance(learn := getattr(declared, "learn", None), Learn):
        yield from learn.features
