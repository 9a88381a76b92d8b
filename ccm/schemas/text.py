"""The declarations of a schema's model, as text."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ccm.explain.repair import shown
from ccm.schemas.fields import MISSING, Field
from ccm.schemas.reading import UNUSABLE, can_be_quoted, fresh

_TYPES = {"text": "str", "number": "real", "integer": "int", "other": "str"}


def spelt(value: Any) -> str | None:
    """As a literal, if there is one."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return None if not can_be_quoted(value) else f"'{value}'" if '"' in value else f'"{value}"'
    return repr(value) if isinstance(value, int | float) and abs(value) < 2**52 else None


def is_numeric(field: Field) -> bool:
    return all(type(option) in (int, float) for option in field.options if option is not None)


def has_null(field: Field) -> bool:
    """Whether it is a variable with a label for null."""
    return field.options[-1:] == (None,)


class Declarations:
    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        taken = {field.name for field in fields} | {field.score or "" for field in fields}
        labels = {each for field in fields for each in field.labels if isinstance(each, str)}
        self.bare = {each for each in labels if each.isidentifier()} - taken - UNUSABLE
        """The labels that need no quotes."""
        taken |= labels
        self.sets = {
            field: fresh("".join(map(str.capitalize, field.name.split("_"))), taken)
            for field in fields
            if field.kind in ("choice", "list") or has_null(field)
        }
        self.numbers = {
            field: fresh(f"{field.name}_value", taken)
            for field in fields
            if has_null(field) and is_numeric(field) and len(field.options) > 1
        }
        """The `def` that gives each of these variables as a number, which is 0 for null."""
        self.item = fresh("item", taken)
        """A name that is free to be bound."""
        self.defaults: dict[str, Any] = {}
        """Those that an `input` statement cannot hold."""
        self.text = "\n\n".join("\n".join(self._statements(field)) for field in fields) + "\n"

    def label(self, label: Any) -> str:
        return label if label in self.bare else spelt(label) or repr(label)

    def size(self, field: Field) -> str:
        """Of a list."""
        return f"count({field.name}[{self.item}] for {self.item} in {self.sets[field]})"

    def is_null(self, field: Field, holds: bool = True) -> str:
        """The formula that says so, or the opposite. It binds as tightly as a comparison."""
        sign = "==" if holds else "!="
        if field.kind == "object":
            return f"(not {field.name})" if holds else field.name
        if field.kind == "list":
            return f"{self.size(field)} {sign} 0"
        if field.is_variable:
            return f"{field.name} {sign} {self.label(field.labels[-1])}"
        if not field.parent:
            return f"{field.name} {sign} none"
        if holds:
            return f"(not {field.parent} or {field.name} == none)"
        return f"({field.parent} and {field.name} != none)"

    def _statements(self, field: Field) -> Iterator[str]:
        name, own = field.name, self.sets.get(field)
        if name != "_".join(field.path):
            yield f"# {field.title}"
        if own:
            yield f"set {own} = {self._members(field)}"
        head = f"{name}: {own or self._members(field)}"
        head = f"{name}[{own}]: bool" if field.kind == "list" else head
        if not field.is_variable:
            yield f"input {head}{self._default(field)}"
            if name in self.defaults:
                yield f"# Its default, {shown(field.default)}, is not in this text: `bind` it."
            return
        yield f"var {head}"
        scored = f"[{self.item} in {own}] on {name}[{self.item}]"
        scored = scored if field.kind == "list" else f" on {name}"
        yield f"score {field.score}{scored} with default = 0"
        if field in self.numbers:
            yield f"def {self.numbers[field]} = {self._number(field)}"
        if field.parent:
            is_needed = has_null(field) and not field.nullable
            link = f"{self.is_null(field, False)} {'<->' if is_needed else '->'} {field.parent}"
            yield f"constraint {name}_presence: {link}"
        if field.kind == "list" and (length := self._length(field)):
            yield f"constraint {name}_length: {length}"

    def _members(self, field: Field) -> str:
        if not field.options and field.kind in _TYPES:
            return _TYPES[field.kind]
        if field.kind in ("boolean", "object") and not has_null(field):
            return "bool"
        if _is_range(field):
            low, high = field.options[0], field.options[-1 - has_null(field)]
            span = f"{low}..{high}"
            return f"({span}) + {{{self.label(field.labels[-1])}}}" if has_null(field) else span
        return "{" + ", ".join(map(self.label, field.labels)) + "}"

    def _number(self, field: Field) -> str:
        name = field.name
        if not _is_range(field):
            return " + ".join(f"{each} * ({name} == {each})" for each in field.options[:-1])
        place = f"position({name}, {self.sets[field]})"
        return f"if {self.is_null(field)} then 0 else {field.options[0]} + {place}"

    def _length(self, field: Field) -> str:
        least = math.ceil(max(field.schema.get("minItems", 0), 0))
        most = math.floor(min(field.schema.get("maxItems", math.inf), len(field.options)))
        if not least and most == len(field.options):
            return ""
        bounded = f"{least} <= " * bool(least) + self.size(field)
        bounded += f" <= {most}" * (most < len(field.options))
        if least and field.nullable:
            return f"{self.is_null(field)} or {bounded}"
        return f"{field.parent} -> {bounded}" if least and field.parent else bounded

    def _default(self, field: Field) -> str:
        default = field.default
        if field.kind == "list":
            if isinstance(default, list) and default:
                self.defaults[field.name] = {field.label(each): True for each in default}
            return " = false" if field.nullable or field.parent or not field.required else ""
        if field.kind == "object":
            return " = false"
        otherwise = " = none" if field.nullable or field.parent else ""
        if default is MISSING or default is None or field.kind == "other":
            return otherwise
        default = field.label(default) if field.options else default
        is_plain = field.options or isinstance(default, str) == (field.kind == "text")
        # To the language, null is a missing entry, so it would take the default.
        if field.nullable or not is_plain or spelt(default) is None:
            self.defaults[field.name] = default
            return otherwise
        return f" = {self.label(default) if field.options else spelt(default)}"


def _is_range(field: Field) -> bool:
    values = [option for option in field.options if option is not None]
    return field.kind == "integer" and values[-1] - values[0] == len(values) - 1
