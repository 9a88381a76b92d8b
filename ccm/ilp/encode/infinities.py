"""A number that can be infinite, as a finite number and two formulas: it is +inf, it is -inf."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ccm.data.values import Kind
from ccm.ground.evaluate.bounds import bounds
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Reduce, call
from ccm.ground.evaluate.operations import ARITHMETIC, Operation

_FINITE_PART = Operation("finite", lambda _, x: np.where(np.isinf(x), 0.0, x), gives=Kind.NUMBER)
_IS_PLUS = Operation("is inf", lambda _, x: x == np.inf, gives=Kind.BOOL)
_IS_MINUS = Operation("is -inf", lambda _, x: x == -np.inf, gives=Kind.BOOL)


class Split(NamedTuple):
    finite: Node
    plus: Node
    minus: Node


def has_infinity(node: Node, domains: Domains) -> bool:
    """Whether the number, or a part of its arithmetic, can be infinite."""
    if node.kind != Kind.NUMBER:
        return False
    if isinstance(node, Const):
        return bool(np.isinf(node.constant).any())
    if isinstance(node, Apply) and node.operation not in ARITHMETIC:
        return any(np.isinf(end).any() for end in bounds(node, domains))
    return any(has_infinity(child, domains) for child in node.children)


def finite_comparison(node: Apply, domains: Domains) -> Node | None:
    """The same comparison on finite numbers, if it has infinite ones."""
    if node.name not in ("<=", "==") or not any(has_infinity(a, domains) for a in node.arguments):
        return None
    if any(argument.kind == Kind.SYMBOL for argument in node.arguments):
        return None
    a, b = (split(argument, domains) for argument in node.arguments)
    both_finite = _none(a.plus, a.minus, b.plus, b.minus)
    ordinary = call("and", both_finite, call(node.name, a.finite, b.finite, span=node.span))
    if node.name == "<=":
        return call("or", a.minus, b.plus, ordinary)
    return call("or", call("and", a.plus, b.plus), call("and", a.minus, b.minus), ordinary)


def split(node: Node, domains: Domains) -> Split:
    never = Const(False, node.size)
    if not has_infinity(node, domains):
        return Split(node, never, never)
    match node:
        case Const():
            operations = _FINITE_PART, _IS_PLUS, _IS_MINUS
            return Split(*(Const(o.compute(None, node.constant), node.size) for o in operations))
        case Merge():
            parts = zip(*(split(part, domains) for part in node.parts))
            return Split(*(Merge(each, node.rows) for each in parts))
        case Pick():
            return Split(
                *(Pick(node.conditions, p, node.counts) for p in split(node.results, domains))
            )
        case Reduce():
            return _reduction(node, split(node.body, domains), domains)
    assert isinstance(node, Apply)
    if node.name in ("//", "%") or node.operation not in ARITHMETIC:
        return Split(
            Apply(_FINITE_PART, [node], Kind.NUMBER),
            Apply(_IS_PLUS, [node], Kind.BOOL),
            Apply(_IS_MINUS, [node], Kind.BOOL),
        )
    return _operation(node, domains)


def _operation(node: Apply, domains: Domains) -> Split:
    if node.name == "/":
        reciprocal = 1 / node.arguments[1].value(domains.any_assignment)
        return split(call("*", node.arguments[0], Const(reciprocal, node.size)), domains)
    parts = [split(argument, domains) for argument in node.arguments]
    finite, plus, minus = zip(*parts)
    match node.name:
        case "+":
            return Split(call("+", *finite), call("or", *plus), call("or", *minus))
        case "neg":
            return Split(call("neg", *finite), minus[0], plus[0])
        case "abs":
            return Split(call("abs", *finite), call("or", *plus, *minus), Const(False, node.size))
        case "if":
            return Split(
                *(call("if", node.arguments[0], *each[1:]) for each in (finite, plus, minus))
            )
    (a, b), (a_up, a_down), (b_up, b_down) = parts, *(_signs(part) for part in parts)

    def any_pair(*pairs: tuple[Node, Node]) -> Node:
        return call("or", *(call("and", *pair) for pair in pairs))

    return Split(
        call("*", a.finite, b.finite),
        any_pair((a.plus, b_up), (a.minus, b_down), (b.plus, a_up), (b.minus, a_down)),
        any_pair((a.plus, b_down), (a.minus, b_up), (b.plus, a_down), (b.minus, a_up)),
    )


def _signs(number: Split) -> tuple[Node, Node]:
    zero = Const(0, number.finite.size)
    is_finite = _none(number.plus, number.minus)
    above = call("and", is_finite, call("not", call("<=", number.finite, zero)))
    below = call("and", is_finite, call("not", call("<=", zero, number.finite)))
    return call("or", number.plus, above), call("or", number.minus, below)


def _reduction(node: Reduce, body: Split, domains: Domains) -> Split:
    def over(name: str, part: Node) -> Node:
        return Reduce(name, part, node.counts, node.span)

    if node.name == "+":
        return Split(over("+", body.finite), over("or", body.plus), over("or", body.minus))
    low, high = bounds(body.finite, domains)
    is_max = node.name == "max"
    # In a `max`, the least finite value replaces -inf; in a `min`, the greatest replaces +inf.
    loser = Const(np.floor(low.min()) if is_max else np.ceil(high.max()), body.finite.size)
    finite = over(node.name, call("if", body.minus if is_max else body.plus, loser, body.finite))
    plus, minus = ("or", "and") if is_max else ("and", "or")
    return Split(finite, over(plus, body.plus), over(minus, body.minus))


def _none(*formulas: Node) -> Node:
    return call("not", call("or", *formulas))
