"""The JSON Schema of a model's instance.

It cannot say that one array is as long as another, so solving may still refuse what fits it.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from ccm.errors import show
from ccm.ground.variables import as_json
from ccm.language.check.program import Expr, Input, Meso, Score, Set, Var
from ccm.language.check.types import BOOL, Type
from ccm.schemas.fields import MISSING, Field
from ccm.schemas.form import Form
from ccm.schemas.listing import Listing, members_of

Schema = dict[str, Any]

_MOST_LISTED = 2000
_TYPES = {"bool": "boolean", "int": "integer", "real": "number", "str": "string"}
_KEPT_FROM_FIELDS = (
    *("description", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format"),
)


def instance_schema(listing: Listing, form: Form | None) -> Schema:
    context, writer = listing.context, _Writer(listing)
    program = context.program
    keys = context.keys or program.data_keys
    properties: Schema = {}
    for name, declared in program.declarations.items():
        if name in keys and isinstance(declared, Set | Input | Var | Score | Meso):
            properties[name] = writer.of(declared)
    properties |= {rule.title: _number("inf") for rule in program.constraints if rule.learned}
    required = [each.name for each in listing.sets if each.required]
    required += [each.name for each in listing.inputs if each.required]
    required += [each.name for each in listing.scores if each.required]
    optional = {rule.title for rule in program.constraints if rule.default}
    required += (n for n in program.scalars if listing.is_lacking(n) and n not in optional)
    for name in properties.keys() - required:
        properties[name] = _or_null(properties[name])
    for field in form.fields if form else ():
        _add_notes(field, properties)
    properties.setdefault("id", {"description": "Copied to the result."})
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
    return copy.deepcopy(schema)


def _add_notes(field: Field, properties: Schema) -> None:
    """What the user's schema says of an input, and the model does not."""
    if field.is_variable:
        return
    own = {} if field.kind == "other" else properties[field.name]
    if field.kind == "number":  # The user's schema has no strings for the infinities.
        own = (
            _or_null({"type": "number"}) if {"type": "null"} in own["anyOf"] else {"type": "number"}
        )
    notes = {key: field.schema[key] for key in _KEPT_FROM_FIELDS if key in field.schema}
    for key in ("Minimum", "Maximum"):  # Draft 4 has flags here.
        if isinstance(notes.get(f"exclusive{key}"), bool) and notes.pop(f"exclusive{key}"):
            notes[f"exclusive{key}"] = notes.pop(key.lower(), 0)
    default = {} if field.default is MISSING or field.options else {"default": field.default}
    properties[field.name] = own | notes | default


def _number(*spelt: str) -> Schema:
    """JSON has no infinities, so they may be strings."""
    return {"anyOf": [{"type": "number"}, {"enum": list(spelt)}]}


def _or_null(schema: Schema) -> Schema:
    if "anyOf" in schema:
        is_nullable = {"type": "null"} in schema["anyOf"]
        return schema if is_nullable else {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    return {"anyOf": [schema, {"type": "null"}]} if schema else schema


class _Writer:
    def __init__(self, listing: Listing) -> None:
        self.context = listing.context

    def of(self, declared: Set | Input | Var | Score | Meso) -> Schema:
        if isinstance(declared, Set):
            return _set(declared)
        axes, has_gaps = [each.set for each in declared.index.binders], declared.index.is_filtered
        match declared:
            case Input():
                entry = self._value(declared.type, declared.values)
                has_gaps = has_gaps or declared.default is not None
            case Var():
                entry, has_gaps = self._value(declared.type, declared.values), True
            case Score():
                has_gaps = has_gaps or declared.default is not None
                entry = self._score(declared, has_gaps)
            case Meso():
                pair = {"type": "array", "prefixItems": [{}, {"type": "number"}]}
                entry = {"type": "array", "items": pair | {"minItems": 2, "maxItems": 2}}
        return self._array(axes, entry, has_gaps)

    def _score(self, score: Score, has_gaps: bool) -> Schema:
        axes, number = [axis.values for axis in score.axes], _number("-inf", "-Infinity")
        table = self._array(axes, number, has_gaps)
        if len(axes) == 1 and axes[0].type.member == BOOL:
            return {"anyOf": [*number["anyOf"], *table["anyOf"]]}
        return table

    def _members(self, values: Expr) -> tuple[Any, ...] | None:
        members = members_of(self.context, values)
        return members if members is not None and len(members) <= _MOST_LISTED else None

    def _value(self, kind: Type, values: Expr | None) -> Schema:
        members = None if values is None or kind == BOOL else self._members(values)
        if members and kind.kind == "int" and max(members) - min(members) == len(members) - 1:
            return {"type": "integer", "minimum": min(members), "maximum": max(members)}
        if members:
            return {"enum": list(map(as_json, members))}
        if kind.kind == "real":
            return _number("inf", "-inf", "Infinity", "-Infinity")
        if kind.kind == "vector":
            return {"type": "array", "items": {"type": "number"}}
        return {"type": _TYPES[kind.kind]} if kind.kind in _TYPES else {}

    def _array(self, axes: Sequence[Expr], entry: Schema, has_gaps: bool) -> Schema:
        for axis in reversed(axes):
            entry = _or_null(entry) if has_gaps else entry
            listed: Schema = {"type": "array", "items": entry}
            keyed: Schema = {"type": "object", "additionalProperties": entry}
            if (members := self._members(axis)) is not None:
                keys = [each if isinstance(each, str) else show(each) for each in members]
                listed |= {"minItems": len(members), "maxItems": len(members)}
                keyed |= {
                    "propertyNames": {"enum": keys},
                    **({} if has_gaps else {"required": keys}),
                }
            entry = {"anyOf": [listed] if axis.type.member.kind == "tuple" else [listed, keyed]}
        return entry


def _set(declared: Set) -> Schema:
    listed: Schema = {"type": "array", "uniqueItems": True}
    if width := len(declared.components):
        return listed | {"items": {"type": "array", "minItems": width, "maxItems": width}}
    listed["items"] = {"type": ["string", "integer"]}
    return {"anyOf": [{"type": "integer", "minimum": 0}, listed]}
