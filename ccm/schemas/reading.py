"""A JSON Schema as a tree of fields, each with a name and labels that a model can spell."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ccm.errors import ModelError, escaped, suggestion
from ccm.language.check.types import BUILT_IN
from ccm.language.syntax.diagnosis import RESERVED
from ccm.schemas.fields import MISSING, Field, Group, title_of
from ccm.schemas.shapes import Inexpressible, Schema, Shape, shape_of

ATTRIBUTE = "x-ccm-name"
"""Where a property has an alias, this keyword holds the name of its attribute."""

UNUSABLE = frozenset((*RESERVED, *BUILT_IN))
"""The words that nothing may be called."""

_MOST_FIELDS = 10_000


def fresh(name: str, taken: set[str]) -> str:
    """A name like this one that is legal and not taken. It is then taken."""
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
    name = name if name.isidentifier() else f"_{name}"
    while name in taken or name in UNUSABLE:
        name += "_"
    taken.add(name)
    return name


def can_be_quoted(text: str) -> bool:
    """The language's strings have no escapes."""
    return text.isprintable() and not ('"' in text and "'" in text)


@dataclass
class _Property:
    path: tuple[str, ...]
    attributes: tuple[str, ...]
    shape: Shape
    required: bool
    is_input: bool
    inner: list[_Property] = field(default_factory=list)
    name: str = ""

    @property
    def is_variable(self) -> bool:
        is_finite = self.shape.options or self.shape.kind in ("choice", "object")
        return bool(is_finite) and not self.is_input

    def walk(self) -> Iterator[_Property]:
        """Those that become fields."""
        if self.shape.kind != "object" or self.shape.nullable:
            yield self
        for each in self.inner:
            yield from each.walk()


def read_schema(schema: Schema, inputs: Collection[str]) -> Group:
    """`inputs` names the fields that are facts, whatever their type."""
    reader = _Reader(schema, inputs)
    try:
        is_schema = not {"type", "properties", "$ref", "allOf", "anyOf", "oneOf"}.isdisjoint(schema)
        shape = shape_of(schema, schema, ("#",)) if is_schema else None
        if shape is None or shape.kind != "object" or shape.nullable:
            raise Inexpressible("it must describe an object with `properties`")
    except Inexpressible as reason:
        raise ModelError(f"this schema cannot become a model: {reason}") from None
    root = _Property((), (), shape, True, False)
    reader.fill(root)
    for name in inputs:
        if name not in reader.spellings:
            hint = suggestion(name, reader.spellings)
            raise ModelError(f"`inputs` has `{escaped(name)}`, which is no field{hint}")
    _name(list(root.walk()))
    return _group(root, None)


class _Reader:
    def __init__(self, root: Schema, inputs: Collection[str]) -> None:
        self.root, self.inputs = root, set(inputs)
        self.spellings: set[str] = set()
        self.count = 0

    def fill(self, outer: _Property) -> None:
        schema = outer.shape.schema
        required = schema.get("required")
        for key, own in schema["properties"].items():
            if (count := self.count + 1) > _MOST_FIELDS:
                raise ModelError(f"this schema has more than {_MOST_FIELDS:,} fields")
            self.count, key = count, str(key)
            attribute = str(own.get(ATTRIBUTE, key)) if isinstance(own, Mapping) else key
            path, attributes = (*outer.path, key), (*outer.attributes, attribute)
            spellings = {".".join(path), ".".join(attributes), "_".join(attributes)}
            self.spellings |= spellings
            is_input = outer.is_input or not spellings.isdisjoint(self.inputs)
            try:
                shape = shape_of(own, self.root, outer.shape.within)
            except Inexpressible as reason:
                if not is_input:
                    raise ModelError(
                        f"the field `{title_of(path)}` cannot be expressed: {reason}. To carry it "
                        "along unread, name it in `inputs`"
                    ) from None
                shape = Shape("other", own if isinstance(own, Mapping) else {})
            is_input = is_input or shape.schema.get("readOnly") is True
            is_required = isinstance(required, list) and key in required
            outer.inner.append(_Property(path, attributes, shape, is_required, is_input))
            if shape.kind == "object":
                self.fill(outer.inner[-1])


def _name(properties: list[_Property]) -> None:
    """A field keeps its own name if it can. A score always has its variable's, so a field that is
    called like a score gives way.
    """
    taken: set[str] = set()

    def rank(each: _Property) -> tuple[bool, int, int]:
        name = "_".join(each.attributes)
        return not name.isidentifier() or name in UNUSABLE, len(each.path), len(name)

    for each in sorted(properties, key=rank):
        each.name = fresh("_".join(each.attributes), taken)
        while each.is_variable and f"{each.name}_score" in taken:
            each.name = fresh(each.name, taken)
        if each.is_variable:
            taken.add(f"{each.name}_score")


def _group(outer: _Property, parent: str | None) -> Group:
    presence = _field(outer, parent) if outer.shape.nullable else None
    parent = presence.name if presence else parent
    members = {
        each.path[-1]: (_group if each.shape.kind == "object" else _field)(each, parent)
        for each in outer.inner
    }
    attributes = {each.attributes[-1]: each.path[-1] for each in outer.inner}
    return Group(outer.path, members, attributes, presence, _default(outer.shape))


def _default(shape: Shape) -> Any:
    default = shape.schema.get("default", MISSING)
    return MISSING if default is None and not shape.nullable else default


def _field(each: _Property, parent: str | None) -> Field:
    shape = each.shape
    options = (False, True) if shape.kind == "object" else shape.options
    if each.is_variable and shape.kind not in ("list", "object") and (shape.nullable or parent):
        options += (None,)
    return Field(
        each.name,
        each.path,
        shape.kind,
        each.is_variable,
        options,
        _labels(options),
        shape.nullable,
        each.required,
        _default(shape),
        parent,
        {key: value for key, value in shape.schema.items() if key != ATTRIBUTE},
    )


def _labels(options: tuple[Any, ...]) -> tuple[Any, ...]:
    """In a set with other values a Boolean would be 0 or 1, and `none` cannot be `given`. So those
    become strings, spelt as in JSON.
    """
    if options == (False, True) and type(options[0]) is bool:
        return options
    taken, labels = set(options), []
    for option in options:
        if isinstance(option, bool | None):
            label = json.dumps(option)
        elif isinstance(option, str) and not can_be_quoted(option):
            label = escaped(option).replace('"', "'")
        else:
            labels.append(option)
            continue
        while label in taken:
            label += "_"
        taken.add(label)
        labels.append(label)
    return tuple(labels)
