"""Which arrays are Booleans over pairs of one set's members, as `clusters` needs."""

from __future__ import annotations

from ccm.language.check.loops import is_closed
from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Expr,
    Literal,
    Named,
    Set,
    Var,
)
from ccm.language.check.types import BOOL


def why_not_pairs(variable: Var) -> str:
    """What keeps it from being such an array; empty if it is one."""
    sets = [binder.set for binder in variable.index.binders]
    if variable.type != BOOL:
        return f"`{variable.name}` is not Boolean"
    if len(sets) == 1 and len(sets[0].type.member.items) == 2:
        sets = [each for each in end_sets(sets[0]) if isinstance(each, Named)]
    elif len(sets) != 2:
        return f"`{variable.name}` has neither two indices nor a set of pairs as its index"
    for other in sets[1:]:
        if sets[0].spelling != other.spelling:
            return f"`{variable.name}` pairs `{sets[0].span.text}` with `{other.span.text}`"
    return ""


def end_sets(pairs: Expr) -> list[Expr]:
    """The sets that the ends of these pairs are drawn from, as far as the model's text shows."""
    return [*drawn_from(pairs, 0), *drawn_from(pairs, 1)]


def drawn_from(tuples: Expr, position: int) -> list[Expr]:
    match tuples:
        case Named(declaration=Set(definition=Expr() as definition)):
            return drawn_from(definition, position)
        case Named(declaration=Set(components=components)):
            return list(components[position : position + 1])
        case Call(operator="union", arguments=parts):
            return [each for part in parts for each in drawn_from(part, position)]
        case Aggregate(body=Bound(binder=binder)):
            return drawn_from(binder.set, position)
        case Aggregate(body=Call(operator="tuple", arguments=components)):
            return _sets_of(components[position])
    return []


def _sets_of(value: Expr) -> list[Expr]:
    match value:
        case Bound(binder=binder) if is_closed(binder.set):
            return [binder.set]
        case Call(operator="item", arguments=(Bound(binder=binder), Literal(value=position), _)):
            return drawn_from(binder.set, position)
        case Call(operator="min" | "max", arguments=choices):
            return [each for choice in choices for each in _sets_of(choice)]
        case Call(operator="if", arguments=(_, then, otherwise)):
            return _sets_of(then) + _sets_of(otherwise)
    return []
