"""Words for the numbers that stand for them: token 2 is "chase", wherever it turns up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ccm.constraints import GLOBAL_CONSTRAINTS
from ccm.errors import CCMError, escaped, quoted, show
from ccm.explain import shows
from ccm.ground.entries import input_array
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.sets import ground_set
from ccm.language.check import types
from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Entry,
    Expr,
    Global,
    Input,
    Literal,
    Named,
    Program,
    Set,
    Target,
    Var,
)
from ccm.language.check.scope import Label

_LONGEST_WORD = 40

Key = Set | Expr | None
"""A declared set, or one that is written in place."""


class Wording:
    """Spells an instance's entries and values as they can be typed, each followed by its word."""

    def __init__(self, grounder: Grounder) -> None:
        self._grounder, self._program = grounder, grounder.program
        self._own: dict[Key, dict[Any, str]] = {}
        self._found: dict[Key, dict[Any, str]] = {}

    def typed(self, value: Any) -> str:
        """A value as a formula spells it. A string that the model also declares needs quotes."""
        if isinstance(value, tuple):
            return f"({', '.join(map(self.typed, value))})"
        declared = self._program.declarations.get(value) if isinstance(value, str) else None
        return show(value) if declared is None or isinstance(declared, Label) else quoted(value)

    def place(self, array: Var, index: Sequence[Any]) -> str:
        """Such as `head[2]`."""
        return f"{array.name}[{', '.join(map(self.typed, index))}]" if index else array.name

    def entry(self, array: Var, index: Sequence[Any]) -> str:
        """Such as `head[2] (chase)`."""
        return glossed(self.place(array, index), self.index_words(array, index))

    def value(self, members: Expr, value: Any) -> str:
        """Such as `2 (chase)`."""
        return glossed(self.typed(value), self.word(members, value))

    def word(self, members: Expr, value: Any) -> str | None:
        """The word for a member of the set, if it has one."""
        return self._word(_key(members), value)

    def index_words(self, array: Var, index: Sequence[Any]) -> str | None:
        """The words for an entry's index, if it has any."""
        return self._several([_key(binder.set) for binder in array.index.binders], index)

    def bindings(self, frame: Frame | None, values: dict[str, Any]) -> str:
        """Such as `m = 2 (chase), r = root`."""
        keys: dict[str, Key] = {}
        while frame and frame.binder:
            keys = dict(_targets(frame.binder.target, _key(frame.binder.set))) | keys
            frame = frame.parent
        return ", ".join(
            f"{name} = {glossed(self.typed(value), self._word(keys.get(name), value))}"
            for name, value in values.items()
        )

    def _word(self, key: Key, value: Any) -> str | None:
        if key not in self._found:
            self._found[key] = self._nearest(key)
        if not isinstance(value, bool) and (word := self._found[key].get(value)):
            return word
        return self._several(_components(key), value) if isinstance(value, tuple) else None

    def _several(self, keys: Sequence[Key], values: Sequence[Any]) -> str | None:
        words = [self._word(key, value) for key, value in zip(keys, values)]
        if not any(words):
            return None
        return ", ".join(word or show(value) for word, value in zip(words, values))

    def _nearest(self, key: Key) -> dict[Any, str]:
        """The set's own words, or else those of the one nearest set whose numbers it shares."""
        caches = self._grounder.context.caches
        if "alike sets" not in caches:
            caches["alike sets"] = _alike(self._program)
        level, seen = {key}, {key}
        while level and key is not None:
            if found := [words for words in map(self._own_words, level) if words]:
                return found[0] if len(found) == 1 else {}
            level = {other for each in level for other in caches["alike sets"].get(each, ())} - seen
            seen |= level
        return {}

    def _own_words(self, key: Key) -> dict[Any, str]:
        if key not in self._own:
            self._own[key] = self._read_words(key) if isinstance(key, Set) else {}
        return self._own[key]

    def _read_words(self, declared: Set) -> dict[Any, str]:
        """From `show`, or else from the first input of strings over just this set."""
        grounder = self._grounder
        for statement in reversed(self._program.shows):
            if statement.members is declared:
                return dict(shows.lines(grounder, statement))
        for each in self._program.declarations.values():
            if not (isinstance(each, Input) and each.type == types.STR):
                continue
            axes = [_key(binder.set) for binder in each.index.binders]
            if axes != [declared] or grounder.instances[0].get(each.name) is None:
                continue
            try:
                array = input_array(grounder, each)
                members = ground_set(grounder, each.index.binders[0].set, grounder.root)
            except CCMError:
                # Solving never read this input, so a fault in it is no fault of the answer.
                continue
            if array.is_missing is None or not array.is_missing[:-1].any():
                words = map(str, grounder.symbols.unpack(array.values))
                pairs = zip(members.members(0, grounder.symbols), words)
                return {member: word for member, word in pairs if not isinstance(member, str)}
        return {}


def glossed(text: str, word: str | None) -> str:
    """The text, and the word in parentheses if there is one."""
    if not word:
        return text
    most = _LONGEST_WORD * (1 + word.count(", ") if len(word) < 4 * _LONGEST_WORD else 1)
    return f"{text} ({escaped(word if len(word) <= most else word[: most - 1] + '…')})"


def _key(members: Expr | None) -> Key:
    if isinstance(members, Named) and isinstance(members.declaration, Set):
        return members.declaration
    return members


def _origin(expr: Expr) -> Key:
    """The set that the expression's value is taken from unchanged, if any."""
    match expr:
        case Bound():
            return _key(expr.binder.set)
        case Entry():
            return _key(expr.declaration.values)
        case Call(operator="item", arguments=(whole, Literal() as position, _)):
            parts = _components(_origin(whole))
            return parts[position.value] if position.value < len(parts) else None
    return None


def _components(key: Key) -> list[Key]:
    """The set of each part, for a set of tuples."""
    if isinstance(key, Set):
        return _components(_key(key.definition)) or list(map(_key, key.components))
    match key:
        case Aggregate(operator="set", body=Call(operator="tuple") as member):
            return list(map(_origin, member.arguments))
        case Aggregate(operator="set"):
            return _components(_origin(key.body))
    return []


def _targets(target: Target | None, key: Key) -> Iterator[tuple[str, Key]]:
    if isinstance(target, str):
        yield target, key
    elif target:
        for part, component in zip(target, _components(key)):
            yield from _targets(part, component)


def _alike(program: Program) -> dict[Key, set[Key]]:
    """Two sets number the same things if a member of one indexes an array over the other."""
    alike: dict[Key, set[Key]] = defaultdict(set)
    for expr in (part for whole in _expressions(program) for part in whole.walk()):
        pairs: list[tuple[Key, Key]] = []
        if isinstance(expr, Entry):
            axes = (_key(binder.set) for binder in expr.declaration.index.binders)
            for index, axis in zip(expr.indices, axes):
                if isinstance(index, Call) and index.operator == "tuple":
                    pairs += zip(map(_origin, index.arguments), _components(axis))
                else:
                    pairs.append((_origin(index), axis))
        elif isinstance(expr, Global) and GLOBAL_CONSTRAINTS[expr.operator].signature.has_arcs:
            pairs = [(_key(expr.variable.values), _key(expr.variable.index.binders[0].set))]
        for one, other in pairs:
            if one is not None and other is not None:
                alike[one].add(other)
                alike[other].add(one)
    return alike


def _expressions(program: Program) -> Iterator[Expr]:
    yield from program.terms
    yield from (rule.formula for rule in (*program.constraints, *program.gold))
    yield from (axis.expr for score in program.scores for axis in score.axes)
    yield from (member for meso in program.mesos for member in meso.members)
