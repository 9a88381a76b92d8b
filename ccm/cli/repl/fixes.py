"""Fixed variables: from what is typed to `given`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ccm.data.sets import Instance
from ccm.errors import CCMError, place, show, suggestion
from ccm.ground.build import read_values
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.variables import declare_variables
from ccm.inference import batch
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_formula
from ccm.language.syntax.tree import Node

Place = tuple[str, tuple[Any, ...]]
Fixes = Mapping[Place, Any]

_ASSIGNMENT = re.compile(r"""((?:"[^"]*"|'[^']*'|[^="'])+)==?(.+)""", re.DOTALL)


def parse_fix(context: Context, text: str) -> tuple[Place, Any]:
    """Read an assignment, such as `tag[2] = O`."""
    if not (sides := _ASSIGNMENT.fullmatch(text)):
        raise CCMError("expected a variable and its value, as in `:fix tag[2] = O`")
    return parse_place(context, sides[1]), _constant(parse_formula(Source(sides[2].strip())))


def parse_place(context: Context, text: str) -> Place:
    """Read one entry of a variable, such as `tag[2]`."""
    node = parse_formula(Source(text.strip()))
    if node.kind not in ("name", "entry"):
        raise CCMError("expected a variable, such as `tag[2]`", node.span)
    name = node.value if node.kind == "name" else node.parts[0].value
    index = () if node.kind == "name" else tuple(map(_constant, node.parts[1].parts))
    axes = {each.name: len(each.index.binders) for each in context.program.variables}
    if name not in axes:
        raise CCMError(f"there is no variable `{name}`{suggestion(name, axes)}")
    if axes[name] == 1 and len(index) > 1:
        return name, (index,)
    if len(index) != axes[name]:
        wanted = {0: "no index", 1: "one index"}.get(axes[name], f"{axes[name]} indices")
        raise CCMError(f"`{name}` takes {wanted}")
    return name, index


def _constant(node: Node) -> Any:
    if node.kind == "tuple":
        return tuple(map(_constant, node.parts))
    if node.kind == "sum" and all(sign.value == "+" for sign in node.parts[1::2]):
        parts = [part.value for part in node.parts[::2] if part.kind == "literal"]
        if len(parts) == len(node.parts[::2]) and all(isinstance(part, str) for part in parts):
            return "".join(parts)  # A string with both kinds of quotes.
    if node.kind == "negative" and isinstance(number := _constant(node.value), int | float):
        return -number
    if node.kind in ("name", "literal") and node.value is not None:
        return node.value
    raise CCMError("expected a label, a number or a Boolean; put `B-X` in quotes", node.span)


def as_given(fixes: Fixes) -> dict[str, Any] | None:
    """The fixes in the form that `solve` takes."""
    given: dict[str, Any] = {}
    for (name, index), value in fixes.items():
        level, keys = given, (name, *index)
        for key in keys[:-1]:
            level = level.setdefault(key, {})
        level[keys[-1]] = value
    return given or None


def as_constraint(where: Place, value: Any) -> str:
    """A fix as a statement of a model."""
    name, index = where
    entry = f"{name}[{', '.join(map(_literal, index))}]" if index else name
    return f"constraint: {entry} == {_literal(value)}"


def _literal(value: Any) -> str:
    """A label from the data has no bare name, so every string gets quotes."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))})"
    if isinstance(value, str) and not ('"' in value and "'" in value):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return show(value)


def check_fix(context: Context, data: Instance, where: Place, value: Any) -> None:
    """Raise unless the variable exists in this instance and can take the value."""
    arrays, _ = declare_variables(Grounder(context, batch.prepare(context, [data], None)))
    if not any(len(ids) for _, ids, _ in read_values(arrays, [as_given({where: value})], "`:fix`")):
        raise CCMError(f"`{place(*where)}` does not exist")
