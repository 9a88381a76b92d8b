"""Static types. What only the data can tell is `ANY`, and is checked while grounding."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Type:
    kind: str
    items: tuple[Type, ...] = ()
    """A tuple's components, or a set's one member type."""

    def __str__(self) -> str:
        return _DESCRIPTIONS[self.kind]

    @property
    def is_set(self) -> bool:
        return self.kind == "set"

    @property
    def is_value(self) -> bool:
        return self.kind not in ("set", "array", "vector", "list")

    @property
    def member(self) -> Type:
        return self.items[0]


_DESCRIPTIONS = {
    "bool": "a formula",
    "int": "an integer",
    "real": "a real number",
    "str": "a string",
    "none": "`none`",
    "any": "a value",
    "tuple": "a tuple",
    "set": "a set",
    "array": "a whole array",
    "vector": "a vector, which is only a feature",
    "list": "a list, which is only a feature",
}

BOOL, INT, REAL, STR = Type("bool"), Type("int"), Type("real"), Type("str")
NONE, ANY, ARRAY, VECTOR, LIST = map(Type, ("none", "any", "array", "vector", "list"))
NUMBERS = (BOOL, INT, REAL)
BUILT_IN = {"bool": BOOL, "int": INT, "real": REAL, "str": STR, "vector": VECTOR}


def set_of(member: Type) -> Type:
    return Type("set", (member,))


def type_of(value: object) -> Type:
    return {bool: BOOL, int: INT, float: REAL, str: STR}.get(type(value), NONE)


def common(types: Iterable[Type]) -> Type:
    """The narrowest type that holds all of these."""
    distinct = set(types)
    if len(distinct) == 1:
        return distinct.pop()
    if distinct and distinct <= set(NUMBERS):
        return REAL if REAL in distinct else INT
    if len({(t.kind, len(t.items)) for t in distinct}) == 1:
        columns = zip(*(t.items for t in distinct))
        return Type(distinct.pop().kind, tuple(map(common, columns)))
    return ANY


def arithmetic(types: Iterable[Type]) -> Type:
    """The type of a sum or product of these."""
    return common([INT, *types])
