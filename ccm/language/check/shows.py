"""`show`: how a model words its answers, and the members of its sets."""

from __future__ import annotations

from dataclasses import replace

from ccm.errors import ModelError
from ccm.language.check import loops, types
from ccm.language.check.expressions import check_constant_loop, check_expr, check_set
from ccm.language.check.operators import expect_constant, expect_value
from ccm.language.check.program import (
    Aggregate,
    Call,
    Declaration,
    Expr,
    Input,
    Literal,
    Loop,
    Named,
    Set,
    Show,
    Var,
)
from ccm.language.check.scope import Def, Scope
from ccm.language.check.scores import read_options
from ccm.language.syntax.tree import Node

OBJECTIVE = "objective"
SHOW_OPTIONS = ("separator", "along")


def check_show(node: Node, scope: Scope) -> Show:
    """Check either form of the statement."""
    loop, named = Loop(), None
    if node.kind == "show_members":
        name, values, items, settings = node.parts
        members = check_set(values, scope)
        if not (isinstance(members, Named) and isinstance(members.declaration, Set)):
            raise ModelError("expected the name of a set", values.span)
        named = members.declaration
        binder, scope = loops.bind(name, members, scope)
        loop = loops.filtered([binder], None)[0]
    else:
        name, items, repeat, settings = node.parts
        scope = _answered(scope, {})
        if OBJECTIVE not in scope:
            objective = Input(OBJECTIVE, node.span, Loop(), types.REAL, None, None, None)
            scope = scope.declare(objective)
        if repeat:
            loop, scope = check_constant_loop(repeat, scope)
    pieces = tuple(_piece(check_expr(item, scope)) for item in items.parts)
    options = read_options(settings, SHOW_OPTIONS)
    separator, along = " ", None
    if option := options.get("separator"):
        text = check_expr(option, scope)
        if not (isinstance(text, Literal) and text.type == types.STR):
            raise ModelError("`separator` takes a quoted string", option.span)
        separator = text.value
    if option := options.get("along"):
        along = _successors(check_expr(option, scope))
    title = name.value if named is None else named.name
    return Show(title, node.span, loop, pieces, separator, along, named)


def _successors(array: Expr) -> Input:
    declared = array.declaration if isinstance(array, Named) else None
    if not (isinstance(declared, Input) and len(declared.index.binders) == 1):
        raise ModelError("`along` takes a one-dimensional array of successors", array.span)
    return declared


def _piece(expr: Expr) -> Expr:
    if isinstance(expr, Aggregate | Call) and expr.operator == "list":
        for part in (expr.body,) if isinstance(expr, Aggregate) else expr.arguments:
            _piece(part)
        return expect_constant(expr, "a member's name")
    return expect_constant(expect_value(expr), "a member's name")


def _answered(scope: Scope, twins: dict[Declaration, Declaration]) -> Scope:
    """The scope once there is an answer: each variable is an input, also inside `def`s."""
    for each in scope.declared.values():
        if isinstance(each, Var) and each not in twins:
            twins[each] = Input(
                each.name, each.span, each.index, each.type, None, each.outside, None
            )
        elif isinstance(each, Def) and each not in twins:
            twins[each] = replace(each, scope=_answered(each.scope, twins))
    return replace(scope, declared={n: twins.get(each, each) for n, each in scope.declared.items()})
