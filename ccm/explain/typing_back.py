"""Reading back what ccm prints: `ent[Dole]` names a member that only the data declares."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ccm.data.sets import Instance
from ccm.errors import CCMError, quoted
from ccm.ground.context import Context
from ccm.ground.entries import input_array
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.inference import batch
from ccm.language.check import types
from ccm.language.check.program import Input, Named, Program, Set, Var
from ccm.language.check.scope import Def, Label, target_names
from ccm.language.syntax.tree import Node


def bare_names(program: Program, node: Node) -> list[Node]:
    """The names that stand where a label can, and that are no value of the model's."""
    bound = {name.value for name in _bound(node)}
    return [
        name
        for name in _in_label_places(node, False)
        if name.value not in bound and not _is_value(program, name.value)
    ]


def with_quotes(text: str, names: Sequence[Node]) -> str:
    """The text that the names were parsed from, with each in quotes."""
    for name in sorted(names, key=lambda name: -name.span.start):
        text = text[: name.span.start] + quoted(name.value) + text[name.span.end :]
    return text


def quote_members(
    context: Context, text: str, nodes: Sequence[Node], data: Instance, common: Instance | None
) -> str:
    """The text, which parses to these nodes, with quotes around the strings of this instance."""
    names = [name for node in nodes for name in bare_names(context.program, node)]
    if not names:
        return text
    known = set(_strings(Grounder(context, batch.prepare(context, [data], common))))
    return with_quotes(text, [name for name in names if name.value in known])


def _is_value(program: Program, name: str) -> bool:
    declared = program.declarations.get(name)
    if isinstance(declared, Input | Var):
        return not declared.index.binders
    return isinstance(declared, Label) or (isinstance(declared, Def) and not declared.parameters)


def _bound(node: Node) -> Iterator[Node]:
    if node.kind in ("targets", "parameters"):
        yield from target_names(node)
    else:
        for child in node.children():
            yield from _bound(child)


def _in_label_places(node: Node, is_place: bool) -> Iterator[Node]:
    """The names that are an index, a listed member, or a side of `==` or `!=`."""
    places: Sequence[Node] = ()
    match node.kind:
        case "name" if is_place:
            yield node
        case "entry":
            for index in node.parts[1].parts:
                yield from _in_label_places(index, True)
            return
        case "members" | "tuple":
            places = node.parts
        case "comparison":
            signs = [k for k in range(1, len(node.parts), 2) if node.parts[k].value in ("==", "!=")]
            places = [node.parts[k + side] for k in signs for side in (-1, 1)]
    for child in node.children():
        yield from _in_label_places(child, any(child is each for each in places))


def _strings(grounder: Grounder) -> Iterator[str]:
    """Those in the instance's sets and inputs. A fault in one is for solving to report."""
    for declared in grounder.program.declarations.values():
        with contextlib.suppress(CCMError):
            if isinstance(declared, Set):
                named = Named(declared.span, types.set_of(declared.member), declared)
                members = ground_set(grounder, named, grounder.root)
                yield from _leaves(members.members(0, grounder.symbols))
            elif isinstance(declared, Input) and declared.type == types.STR:
                yield from _leaves(grounder.symbols.unpack(input_array(grounder, declared).values))


def _leaves(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, tuple):
            yield from _leaves(value)
        elif isinstance(value, str):
            yield value
