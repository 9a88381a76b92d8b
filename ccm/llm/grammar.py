"""Grammars for llguidance, which turns them into masks over a vocabulary."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import Any

from llguidance import LLMatcher

from ccm.errors import ModelError
from ccm.schemas.fields import Field

_PLACES = 9
"""After the point, unless a range is so narrow that it needs more."""
_NARROWING = ("multipleOf", "exclusiveMinimum", "exclusiveMaximum")
_TYPES = {"text": "string", "number": "number", "integer": "integer"}
_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def spelt(value: Any) -> str:
    """As the answer writes it."""
    return json.dumps(value, ensure_ascii=False, default=str)


def literal(text: str) -> str:
    return json.dumps(text)


def value(schemas: Iterable[Mapping[str, Any]]) -> str:
    """A JSON value that fits one of the schemas."""
    return " | ".join(map(_value, schemas))


def _value(schema: Mapping[str, Any]) -> str:
    if schema.keys() == {"enum"}:
        return " | ".join(literal(spelt(option)) for option in schema["enum"])
    is_range = {"minimum", "maximum"} <= schema.keys() and schema.keys().isdisjoint(_NARROWING)
    if is_range and schema.get("type") == "number" and schema["minimum"] <= schema["maximum"]:
        # llguidance's own ranges leave numbers out, such as 9.3 below a maximum of 9.39.
        return f"/{decimals(schema['minimum'], schema['maximum'])}/"
    return f"%json {json.dumps({**schema, 'x-guidance': _STYLE})}"


@lru_cache(maxsize=1024)
def decimals(low: float, high: float) -> str:
    """A regular expression for the numbers from `low` to `high`, written with no exponent."""
    least, most = Fraction(repr(low)), Fraction(repr(high))
    places = next(p for p in count(_PLACES) if math.ceil(least * 10**p) <= most * 10**p)
    first, last = math.ceil(least * 10**places), math.floor(most * 10**places)
    patterns = []
    for sign, start, stop in ("", max(first, 0), last), ("-", max(-last, 1), -first):
        for whole in range(1, max(len(str(stop)) - places, 1) + 1):
            width = whole + places
            a, b = max(start, 10 ** (width - 1) * (whole > 1)), min(stop, 10**width - 1)
            if a <= b:
                patterns.append(sign + _digits(f"{a:0{width}}", f"{b:0{width}}", places))
    return "|".join(patterns)


def _digits(low: str, high: str, places: int) -> str:
    """For the digits between these two of one length, of which the last `places` follow a point."""
    left, may_stop = len(low), not low.strip("0")
    if may_stop and not high.strip("9"):
        if left < places:
            return f"[0-9]{{0,{left}}}"
        return f"[0-9]{{{left - places}}}(\\.[0-9]{{1,{places}}})?"
    a, b, zeros, nines = int(low[0]), int(high[0]), "0" * (left - 1), "9" * (left - 1)
    parts = [(a, a, low[1:], nines), (a + 1, b - 1, zeros, nines), (b, b, zeros, high[1:])]
    parts = [(a, a, low[1:], high[1:])] if a == b else parts
    options = "|".join(f"[{i}-{j}]{_digits(x, y, places)}" for i, j, x, y in parts if i <= j)
    point = "\\." * (left == places)
    return f"({point}({options}))" + "?" * (may_stop and left <= places)


def is_satisfiable(schema: Mapping[str, Any]) -> bool:
    return not _fault(value([schema]))


def writable(field: Field, root: Mapping[str, Any]) -> dict[str, Any]:
    """The field's schema, standing alone, or an error if no grammar can follow it."""
    schema = {key: part for key, part in field.schema.items() if key != "nullable"}
    for bound in "minimum", "maximum":  # Draft 4 has a flag where later drafts have the bound.
        exclusive = f"exclusive{bound.title()}"
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if field.kind in _TYPES:
        schema["type"] = _TYPES[field.kind]
    else:
        schema |= {key: root[key] for key in ("$defs", "definitions") if key in root}
    # A `format` only describes, so one that has no grammar is no fault.
    if "format" in schema and not is_satisfiable({"type": "string", "format": schema["format"]}):
        del schema["format"]
    if fault := _fault(value([schema])):
        raise ModelError(f"the field `{field.title}` cannot be generated: {fault}")
    return schema


@lru_cache(maxsize=1024)
def _fault(rule: str) -> str:
    is_faulty, messages = LLMatcher.validate_grammar_with_warnings(f"start: {rule}")
    return messages[0].partition("\n")[0] if is_faulty else ""
