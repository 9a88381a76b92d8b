"""Binders and their `where`: which conditions filter which level, and which are guards."""

from __future__ import annotations

from collections.abc import Sequence

from ccm.language.check import operators, types
from ccm.language.check.program import (
    Aggregate,
    Binder,
    Bound,
    Call,
    Entry,
    Expr,
    Literal,
    Loop,
    Named,
    Set,
    Target,
)
from ccm.language.check.scope import Scope
from ccm.language.syntax.tree import Node

_NEVER_FAIL = {"==", "same", "<", "<=", ">", ">=", "not", "and", "or", "iff", "+", "neg", "item"}


def bind(target: Node, values: Expr, scope: Scope) -> tuple[Binder, Scope]:
    """A binder over `values`, and the scope in which its names are visible."""
    binder = Binder(_target(target), values)
    return binder, _bind_names(target, Bound(target.span, values.type.member, binder), scope)


def _target(node: Node) -> Target:
    return node.value if node.kind == "name" else tuple(map(_target, node.parts))


def _bind_names(target: Node, value: Expr, scope: Scope) -> Scope:
    if target.kind == "name":
        return scope.bind(target, value)
    components = operators.unpack(value, len(target.parts), target.span)
    for part, component in zip(target.parts, components):
        scope = _bind_names(part, component, scope)
    return scope


def filtered(binders: Sequence[Binder], where: Expr | None) -> tuple[Loop, Expr | None]:
    """The loop with its constant conditions, and what is left of `where` as a guard.

    A condition that cannot fail is tested as soon as its names are bound. The others wait for
    the innermost level and keep their order, since earlier ones may protect them.
    """
    levels: list[list[Expr]] = [[] for _ in binders]
    guards: list[Expr] = []
    for condition in operators.split(where, "and") if where else ():
        if never_fails(condition):
            depths = [depth for depth, binder in enumerate(binders) if binder in condition.uses]
            levels[max(depths, default=0)].append(condition)
        elif condition.is_constant and not guards:
            levels[-1].append(condition)
        else:
            guards.append(condition)
    guard = operators.connective("and", guards, where.span) if where and guards else None
    return Loop(tuple(binders), tuple(map(tuple, levels))), guard


def never_fails(expr: Expr) -> bool:
    """Whether `expr` only compares and adds bound values and literals."""
    if isinstance(expr, Call):
        return expr.operator in _NEVER_FAIL and all(map(never_fails, expr.arguments))
    return isinstance(expr, Bound | Literal)


def repacked(call: Call) -> Bound | None:
    """The member of a binder `(a, b)`, if this tuple is `(a, b)` again."""
    wholes = []
    for place, part in enumerate(call.arguments):
        match part:
            case Call(operator="item", arguments=(Bound() as whole, Literal() as position, _)):
                if position.value == place and len(whole.type.items) == len(call.arguments):
                    wholes.append(whole)
    is_one = len(wholes) == len(call.arguments) and len({each.binder for each in wholes}) == 1
    return wholes[0] if is_one else None


def guarded_body(aggregate: Aggregate) -> Expr:
    """The body, with a `where` on variables written into it."""
    guard, body, span = aggregate.guard, aggregate.body, aggregate.span
    if guard is None:
        return body
    if aggregate.operator == "forall":
        return operators.implication(guard, body, span)
    if aggregate.operator == "exists":
        return operators.connective("and", [guard, body], span)
    return operators.conditional(guard, body, Literal(span, types.INT, 0), span)


def free_binders(expr: Expr) -> set[Binder]:
    """The binders that it reads and does not bind itself."""
    own = {b for part in expr.walk() if isinstance(part, Aggregate) for b in part.loop.binders}
    return {used for used in expr.uses if isinstance(used, Binder)} - own


def is_closed(expr: Expr) -> bool:
    """Whether it reads no bound name from outside it."""
    return not free_binders(expr)


def stays_inside(entry: Entry) -> bool:
    """Whether each index is a member of the very set that its axis is."""
    index = entry.declaration.index
    return not index.is_filtered and all(
        _runs_over(given, axis.set) for given, axis in zip(entry.indices, index.binders)
    )


def _runs_over(given: Expr, axis: Expr) -> bool:
    match given:
        case Bound():
            return given.binder.set.spelling == axis.spelling and isinstance(axis, Named)
        case Call(operator="tuple") if whole := repacked(given):
            return _runs_over(whole, axis)
        case Call(operator="item", arguments=(Bound() as whole, Literal() as place, _)):
            match whole.binder.set:
                case Named(declaration=Set(components=components)) if components:
                    return components[place.value].spelling == axis.spelling
    return False
