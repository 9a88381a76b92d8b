"""The fields of an answer, and what each one is in the model."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ccm.data.containers import describe
from ccm.errors import DataError, escaped, suggestion
from ccm.explain.repair import shown


class _Missing(enum.Enum):
    MISSING = enum.auto()


MISSING = _Missing.MISSING
"""No value at all, which null is not."""

_OPTIONS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Field:
    """One field of a schema.

    `kind` is `choice`, `boolean`, `integer`, `list` (of choices), `object` (one that may be null),
    `text`, `number` or `other`.

    It is named after its Python attribute, and an alias serves in the JSON. `in`, `due-date` and
    `customer.tier` become `in_`, `due_date` and `customer_tier`. An object that may be null is a
    Boolean, and its fields are null when that is false. In a result, null is the label `"null"`,
    and a Boolean that may be null is `"false"` or `"true"`. A list has no repeats, and a rule for
    `minItems` and `maxItems`.
    """

    name: str
    """Of its variable or input."""
    path: tuple[str, ...]
    """Its keys in the JSON."""
    kind: str
    is_variable: bool
    options: tuple[Any, ...] = field(repr=False)
    """JSON values, in the order of its score. None is last, if a variable can be null. A list has
    those of its items, and an object false and true, for null and present.
    """
    labels: tuple[Any, ...] = field(repr=False)
    """What the model calls each option."""
    nullable: bool = field(repr=False)
    required: bool = field(repr=False)
    default: Any = field(repr=False)
    parent: str | None = field(repr=False)
    """The name of the nearest object around it that may be null."""
    schema: Mapping[str, Any] = field(repr=False)

    @property
    def score(self) -> str | None:
        """The key of a variable's scores: a list in the order of `options`, or a mapping from them.

        What is left out scores 0. A Boolean's score may be one number, its log-odds.
        """
        return f"{self.name}_score" if self.is_variable else None

    @property
    def title(self) -> str:
        """Such as `customer.tier`."""
        return title_of(self.path)

    @cached_property
    def _labels(self) -> dict[tuple[bool, Any], Any]:
        """Python takes true for 1, and JSON does not, so a key says which it is."""
        pairs = [*zip(self.labels, self.labels), *zip(self.options, self.labels)]
        return {(type(value) is bool, value): label for value, label in pairs}

    @cached_property
    def _options(self) -> dict[Any, Any]:
        return dict(zip(self.labels, self.options))

    def find(self, option: Any) -> Any:
        """The label of an option, or else `MISSING`. A label stands for itself."""
        try:
            return self._labels.get((type(option) is bool, option), MISSING)
        except TypeError:
            return MISSING

    def label(self, option: Any) -> Any:
        """What the model calls this JSON value."""
        if (label := self.find(option)) is MISSING:
            verb = "holds" if self.kind == "list" else "is"
            names = [each for each in self.options if isinstance(each, str)]
            hint = suggestion(option, names) if isinstance(option, str) else ""
            raise DataError(
                f"`{self.title}` {verb} {describe(option)}, but must be {self.wanted}{hint}"
            )
        return label

    def option(self, label: Any) -> Any:
        """The JSON value that the model calls so."""
        return self._options[self.label(label)]

    @property
    def wanted(self) -> str:
        """Its values, in words."""
        if self.kind == "object":
            return "an object or null"
        values = [each for each in self.options if each is not None]
        or_null = " or null" * self.nullable
        if self.kind == "integer" and values:
            return f"an integer from {values[0]} to {values[-1]}{or_null}"
        listed = [*map(shown, values[:_OPTIONS_SHOWN]), *["…"] * (len(values) > _OPTIONS_SHOWN)]
        start = "a list drawn from" if self.kind == "list" else "one of"
        return f"{start} {', '.join(listed)}{or_null}" if values else "null"


@dataclass(frozen=True, eq=False)
class Group:
    """An object of the schema."""

    path: tuple[str, ...]
    members: dict[str, Field | Group]
    """By their keys in the JSON."""
    attributes: dict[str, str]
    """The key of each attribute of its Python class."""
    presence: Field | None
    """If it may be null."""
    default: Any

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """At any depth, each object before what it holds."""
        found = [self.presence] if self.presence else []
        for member in self.members.values():
            found += member.fields if isinstance(member, Group) else [member]
        return tuple(found)


def title_of(path: tuple[str, ...]) -> str:
    return escaped(".".join(path))
