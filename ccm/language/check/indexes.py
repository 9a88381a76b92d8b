"""The index of a declaration: a list of sets, or binders with a `where`."""

from __future__ import annotations

from ccm.errors import ModelError
from ccm.language.check import loops, operators
from ccm.language.check.expressions import check_formula, check_set
from ccm.language.check.program import Binder, Loop, Set
from ccm.language.check.scope import Scope
from ccm.language.syntax.tree import Node


def check_index(node: Node | None, scope: Scope) -> tuple[Loop, Scope]:
    """The index as a loop, and the scope in which its names are visible."""
    if node is None:
        return Loop(), scope
    items, where = node.parts
    binders: list[Binder] = []
    waiting: list[Node] = []
    for position, item in enumerate(items.parts):
        if _binds(item):
            values = check_set(item.parts[2], scope)
            if values.uses & set(binders):
                raise ModelError(
                    "the sets of an index may not depend on each other; use `where`", values.span
                )
            for target in (*waiting, item.parts[0]):
                binder, scope = loops.bind(_as_target(target), values, scope)
                binders.append(binder)
            waiting = []
        elif _is_new_target(item, scope) and any(map(_binds, items.parts[position:])):
            waiting.append(item)
        else:
            binders.append(Binder(None, check_set(item, scope)))
    condition = check_formula(where, scope) if where else None
    if condition:
        operators.expect_constant(condition, "the `where` of an index")
    return loops.filtered(binders, condition)[0], scope


def _binds(item: Node) -> bool:
    return item.kind == "comparison" and len(item.parts) == 3 and item.parts[1].value == "in"


def _is_new_target(item: Node, scope: Scope) -> bool:
    if item.kind == "name" and item.value in scope.declared:
        return not isinstance(scope.declared[item.value], Set)
    return item.kind in ("name", "tuple")


def _as_target(node: Node) -> Node:
    if node.kind == "tuple":
        return Node("targets", tuple(map(_as_target, node.parts)), node.span)
    if node.kind != "name":
        raise ModelError("expected a name, or a tuple of names, before `in`", node.span)
    return node
