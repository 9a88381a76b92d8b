"""What one JSON Schema allows, with its references and unions resolved.

`$ref` within the file, `allOf`, `anyOf`, `oneOf`, `const`, exclusive bounds and `multipleOf` are
understood. A field that is not `required` is not thereby nullable.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any
from urllib.parse import unquote

from ccm.data.containers import describe
from ccm.errors import escaped

MOST_OPTIONS = 1001
"""An integer with more values is a quantity that rules read, and no choice that is scored."""

_LARGEST = 2**52
_UNIONS = ("anyOf", "oneOf")
_REFUSED = (
    *("not", "if", "dependentRequired", "dependentSchemas", "dependencies", "prefixItems"),
    *("contains", "minProperties", "maxProperties", "$dynamicRef", "$recursiveRef"),
)
_NOTES = ("title", "description", "default", "examples", "$comment", "$id", "$schema")
_TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")

Schema = Mapping[str, Any]


class Inexpressible(Exception):
    """Why a field cannot be part of a model."""


@dataclass(frozen=True)
class Shape:
    """`kind` is as for a `Field`, but any nested object is an `object`."""

    kind: str
    schema: Schema
    options: tuple[Any, ...] = ()
    nullable: bool = False
    within: tuple[str, ...] = ()
    """The references that led here."""


def shape_of(schema: Any, root: Schema, within: tuple[str, ...] = ()) -> Shape:
    schema, within = _resolved(schema, root, within)
    for keyword in _REFUSED:
        if keyword in schema:
            raise Inexpressible(f"it uses `{keyword}`; state that as a rule")
    if schema.get("nullable") is True:  # As OpenAPI 3.0 writes it.
        return replace(shape_of({**schema, "nullable": False}, root, within), nullable=True)
    types = _types(schema)
    if keyword := next(filter(schema.__contains__, _UNIONS), ""):
        rest = {key: value for key, value in schema.items() if key != keyword}
        if "properties" in rest:
            raise Inexpressible(f"it uses `{keyword}` beside `properties`; state that as a rule")
        parts = [_resolved(each, root, within) for each in _list(schema, keyword)]
        shapes = [shape_of(_merged(part, rest), root, trail) for part, trail in parts]
        return _union(shapes, rest, is_exclusive=keyword == "oneOf")
    if "const" in schema or "enum" in schema:
        return _choice(schema, types)
    if len(types) > 1:
        return _union([shape_of({**schema, "type": t}, root, within) for t in types], schema)
    match types or ["object" if "properties" in schema else None]:
        case ["null"]:
            return Shape("choice", schema, nullable=True)
        case ["boolean"]:
            return Shape("boolean", schema, (False, True))
        case ["integer"]:
            return Shape("integer", schema, _integers(schema))
        case ["number"]:
            return Shape("number", schema)
        case ["string"]:
            return Shape("text", schema)
        case ["array"]:
            return _list_of_choices(schema, root, within)
        case ["object"] if isinstance(schema.get("properties"), Mapping):
            return Shape("object", schema, within=within)
        case ["object"]:
            raise Inexpressible("it is an object with no `properties`")
    raise Inexpressible("it has no type")


def _types(schema: Schema) -> list[Any]:
    types = schema.get("type", [])
    types = types if isinstance(types, list) else [types]
    for each in types:
        if each not in _TYPES:
            raise Inexpressible(f"its type is {describe(each)}; JSON has {', '.join(_TYPES)}")
    return types


def _list(schema: Schema, keyword: str) -> list[Any]:
    if not isinstance(value := schema[keyword], list | tuple) or not value:
        raise Inexpressible(f"its `{keyword}` must list something, and is {describe(value)}")
    return list(value)


def _resolved(schema: Any, root: Schema, within: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
    """With no `$ref` or `allOf` at its top."""
    if not isinstance(schema, Mapping):
        raise Inexpressible(f"its schema is {describe(schema)}, which says nothing of its type")
    rest = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    if "$ref" in schema:
        if (reference := schema["$ref"]) in within:
            raise Inexpressible("it contains itself")
        target, within = _resolved(_target(reference, root), root, (*within, reference))
        rest = _merged(target, rest)
    trail = within
    for each in _list(schema, "allOf") if "allOf" in schema else ():
        part, followed = _resolved(each, root, within)
        rest, trail = _merged(part, rest), (*trail, *followed)
    return rest, trail


def _target(reference: Any, root: Schema) -> Any:
    if not isinstance(reference, str) or not (reference + "/").startswith("#/"):
        raise Inexpressible(f"it refers to {describe(reference)}; only `#/…` is followed")
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = {str(k): each for k, each in enumerate(target)}
        if not isinstance(target, Mapping) or key not in target:
            raise Inexpressible(f"it refers to `{escaped(reference)}`, which the schema lacks")
        target = target[key]
    return target


def _merged(inner: Schema, outer: Schema) -> dict[str, Any]:
    """One schema that says what both do."""
    merged = {**inner, **outer}
    for key in inner.keys() & outer.keys():
        one, other = inner[key], outer[key]
        if one == other or key in _NOTES or str(key).startswith("x-"):
            continue
        if key == "required" and isinstance(one, list) and isinstance(other, list):
            merged[key] = one + other
        elif key == "properties" and isinstance(one, Mapping) and isinstance(other, Mapping):
            both = {name: {"allOf": [one[name], other[name]]} for name in one if name in other}
            merged[key] = {**one, **other, **both}
        elif key == "type" and (common := [t for t in _types(inner) if t in _types(outer)]):
            merged[key] = common
        elif key in ("minimum", "exclusiveMinimum", "minItems"):
            merged[key] = max(bound(inner, key), bound(outer, key))
        elif key in ("maximum", "exclusiveMaximum", "maxItems"):
            merged[key] = min(bound(inner, key), bound(outer, key))
        else:
            raise Inexpressible(f"it has two different values for `{escaped(str(key))}`")
    return merged


def _union(shapes: list[Shape], rest: Schema, is_exclusive: bool = False) -> Shape:
    nullable = any(shape.nullable for shape in shapes)
    shapes = [each for each in shapes if each.options or each.kind != "choice"] or shapes[:1]
    kinds = {shape.kind for shape in shapes}
    if len(shapes) == 1:
        return replace(shapes[0], nullable=nullable)
    if all(shape.options and shape.kind != "list" for shape in shapes):
        options = [option for shape in shapes for option in shape.options]
        if is_exclusive and len(_distinct(options)) < len(options):
            raise Inexpressible("the alternatives of its `oneOf` overlap")
        return Shape("choice", rest, _distinct(options), nullable)
    # Pydantic writes a Decimal as a number, or a string that spells one.
    if "number" in kinds and kinds <= {"number", "integer", "text"}:
        return Shape("number", rest, nullable=nullable)
    if kinds == {"text"}:
        return Shape("text", rest, nullable=nullable)
    raise Inexpressible(f"it is a union of {' and '.join(shape.kind for shape in shapes)}")


def _distinct(options: list[Any]) -> tuple[Any, ...]:
    return tuple({(type(option) is bool, option): option for option in options}.values())


def _choice(schema: Schema, types: list[str]) -> Shape:
    listed = [schema["const"]] if "const" in schema else _list(schema, "enum")
    for option in listed:
        is_number = isinstance(option, int | float) and abs(option) <= _LARGEST
        if not (is_number or isinstance(option, str | None)):
            raise Inexpressible(f"one of its options is {describe(option)}")
    listed = [option for option in listed if _fits(option, schema, types)]
    if not listed:
        raise Inexpressible("none of its options has its type and is within its bounds")
    options = _distinct([option for option in listed if option is not None])
    if len(options) == 2 and all(type(option) is bool for option in options):
        return Shape("boolean", schema, (False, True), None in listed)
    return Shape("choice", schema, options, None in listed)


def _fits(option: Any, schema: Schema, types: list[str]) -> bool:
    if isinstance(option, bool | str | None):
        own = "null" if option is None else "string" if isinstance(option, str) else "boolean"
        return not types or own in types
    is_typed = not types or "number" in types or ("integer" in types and option == int(option))
    (low, is_above), (high, is_below) = _end(schema, "minimum"), _end(schema, "maximum")
    is_within = (low < option if is_above else low <= option) and (
        option < high if is_below else option <= high
    )
    step = _step(schema)
    return is_typed and is_within and not (step and Fraction(str(option)) % step)


def bound(schema: Schema, keyword: str, absent: float = 0) -> float:
    value = schema.get(keyword, absent)
    if type(value) not in (int, float) or value != value:
        raise Inexpressible(f"its `{keyword}` is {describe(value)}, and must be a number")
    return value


def _end(schema: Schema, keyword: str) -> tuple[float, bool]:
    """The tighter bound on that side, and whether it is exclusive."""
    sign, exclusive = (1 if keyword == "maximum" else -1), f"exclusive{keyword.title()}"
    closed = bound(schema, keyword, sign * math.inf)
    if isinstance(flag := schema.get(exclusive, False), bool):  # As draft 4 writes it.
        return closed, flag
    opened = bound(schema, exclusive)
    return (opened, True) if sign * opened <= sign * closed else (closed, False)


def _step(schema: Schema) -> Fraction | None:
    if "multipleOf" not in schema:
        return None
    if not 0 < (step := bound(schema, "multipleOf")) < math.inf:
        raise Inexpressible("its `multipleOf` must be positive")
    return Fraction(str(step))


def _integers(schema: Schema) -> tuple[int, ...]:
    """None, unless they are bounded and few."""
    (low, is_above), (high, is_below) = _end(schema, "minimum"), _end(schema, "maximum")
    if max(abs(low), abs(high)) > _LARGEST:
        return ()
    first = math.floor(low) + 1 if is_above else math.ceil(low)
    last = math.ceil(high) - 1 if is_below else math.floor(high)
    step = (_step(schema) or Fraction(1)).numerator
    if not (values := range(first + -first % step, last + 1, step)):
        raise Inexpressible("no integer lies within its bounds")
    return tuple(values) if len(values) <= MOST_OPTIONS else ()


def _list_of_choices(schema: Schema, root: Schema, within: tuple[str, ...]) -> Shape:
    if not schema.get("items"):
        raise Inexpressible("it is a list that does not say what it holds")
    item = shape_of(schema["items"], root, within)
    if item.kind != "choice" or item.nullable:
        held = "values that may be null" if item.nullable else f"{item.kind} values"
        raise Inexpressible(f"it is a list of {held}, and only a list of enums can be chosen")
    if bound(schema, "minItems") > min(len(item.options), bound(schema, "maxItems", math.inf)):
        raise Inexpressible("no list without repeats has `minItems` items")
    return Shape("list", schema, item.options)
