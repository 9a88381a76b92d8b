"""Pydantic's classes. Pydantic is imported only once the caller has passed one."""

from __future__ import annotations

import functools
from typing import Any

from ccm.data.containers import describe
from ccm.errors import DataError, ModelError, escaped
from ccm.schemas.reading import ATTRIBUTE


@functools.lru_cache(maxsize=256)
def _adapter(kind: type) -> Any:
    try:
        from pydantic import TypeAdapter
    except ImportError:
        raise ModelError("a class as a schema needs Pydantic 2: pip install pydantic") from None
    return TypeAdapter(kind)


def schema_of(kind: type) -> dict[str, Any]:
    """Its JSON Schema, in which a property that has an alias also names its attribute."""
    try:
        adapter = _adapter(kind)
        schema, plain = adapter.json_schema(), adapter.json_schema(by_alias=False)
    except (TypeError, RuntimeError, NameError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"`{_culprit(kind)}` has no JSON Schema: {cause}") from None
    pairs = [(each, plain["$defs"][name]) for name, each in schema.get("$defs", {}).items()]
    for aliased, named in [(schema, plain), *pairs]:
        properties = aliased.get("properties", {})
        for (key, own), attribute in zip(properties.items(), named.get("properties", ())):
            if key != attribute:
                own[ATTRIBUTE] = attribute
    return dict(schema)


def _culprit(kind: type) -> str:
    """The first field whose type has no schema."""
    for name, field in getattr(kind, "model_fields", {}).items():
        try:
            _adapter(field.annotation).json_schema()
        except (TypeError, RuntimeError, NameError):
            return f"{name}.{_culprit(field.annotation)}" if _has_fields(field.annotation) else name
    return kind.__name__


def _has_fields(kind: Any) -> bool:
    return hasattr(kind, "model_fields")


def plain(value: Any) -> Any:
    """A date, a decimal or the like as JSON has it."""
    try:
        from pydantic_core import to_jsonable_python
    except ImportError:
        return value
    return to_jsonable_python(value, fallback=describe)


def _version() -> tuple[int, ...]:
    from pydantic import VERSION

    return tuple(map(int, VERSION.split(".")[:2]))


def instance_of(kind: type, answer: dict[str, Any]) -> Any:
    from pydantic import ValidationError
    from pydantic_core import to_json

    adapter = _adapter(kind)
    # A schema cannot show an `AliasPath`, so it has the attribute's name. Pydantic 2.11 takes that.
    options = {"by_name": True} if _version() >= (2, 11) else {}
    try:
        # As JSON, since a strict class takes an enum's value only from there.
        return adapter.validate_json(to_json(answer), **options)
    except ValidationError as error:
        faults = (
            f"`{'.'.join(map(str, each['loc']))}`: " * bool(each["loc"]) + each["msg"]
            for each in error.errors()
        )
        raise DataError(escaped(f"`{kind.__name__}` refuses this: {'; '.join(faults)}")) from None
