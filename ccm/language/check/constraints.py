"""Constraints, taken apart into the clauses over which they are grounded."""

from __future__ import annotations

import math
from dataclasses import replace

from ccm.errors import ModelError
from ccm.language.check import operators
from ccm.language.check.expressions import check_expr, check_formula, check_loop
from ccm.language.check.program import (
    Aggregate,
    Call,
    Clause,
    Constraint,
    Expr,
    Global,
    Literal,
    Loop,
    Program,
)
from ccm.language.check.scope import Scope
from ccm.language.check.types import ANY, BOOL, INT, NUMBERS, REAL
from ccm.language.source import Span
from ccm.language.syntax.tree import Node


def check_constraint(
    name: str | None,
    body: Node,
    span: Span,
    scope: Scope,
    penalty: Node | None = None,
    priority: Node | None = None,
) -> Constraint:
    formula, inner = _with_written_binders(body, scope)
    if penalty is None and priority is None:
        return _hard(name, formula, span)
    amount, per_unit = penalty.parts if penalty else (None, None)
    level = _level(priority.value, scope) if priority else None
    amount, untrained = _with_default(amount, inner)
    is_learned = _is_learned(amount)
    if amount and is_learned and name is None:
        raise ModelError("a constraint with `penalty learned` needs a name", amount.span)
    cost = None if is_learned else _cost(amount, span, inner)
    if isinstance(cost, Literal) and cost.value == math.inf:
        if per_unit:
            _clause(formula, per_unit=True)  # For its errors.
        return _hard(name, formula, span)
    if isinstance(written := cost or untrained, Literal) and written.value < 0 and priority:
        raise ModelError("a penalty with a priority cannot be negative", written.span)
    clause = _clause(formula, per_unit is not None)
    return Constraint(name, span, formula, (clause,), (), cost, is_learned, level, untrained)


def relaxed(program: Program) -> Program:
    """The program in which hard rules may be broken. They are counted as for a penalty."""

    def counted(constraint: Constraint) -> Constraint:
        if constraint.is_soft or not constraint.clauses:
            return constraint
        rest = [p for p in operators.split(constraint.formula, "and") if not isinstance(p, Global)]
        whole = operators.connective("and", rest, constraint.formula.span)
        clause = Clause(Loop(), whole) if constraint.globals else _clause(whole)
        return replace(constraint, clauses=(clause,))

    return replace(program, constraints=tuple(map(counted, program.constraints)), is_relaxed=True)


def _level(node: Node, scope: Scope) -> int:
    level = check_expr(node, scope) if node.kind in ("literal", "negative") else None
    if not (isinstance(level, Literal) and level.type == INT):
        raise ModelError("`priority` takes an integer, as in `priority 2`", node.span)
    return int(level.value)


def _is_learned(amount: Node | None) -> bool:
    return amount is not None and amount.kind == "name" and amount.value == "learned"


def _with_default(amount: Node | None, scope: Scope) -> tuple[Node | None, Literal | None]:
    """The two sides of `learned or 2`. Any other penalty has no default."""
    if amount is None or amount.kind != "disjunction" or "learned" in scope:
        return amount, None
    if not _is_learned(amount.parts[0]):
        return amount, None
    first, sign, *rest = amount.parts
    default = check_expr(rest[0], scope) if sign.value == "or" and len(rest) == 1 else None
    if not (isinstance(default, Literal) and default.type in (INT, REAL)) or (
        default.value == -math.inf
    ):
        raise ModelError("`learned or` takes a number or `inf`, as in `learned or 2`", amount.span)
    return first, Literal(default.span, REAL, float(default.value))


def _cost(amount: Node | None, span: Span, scope: Scope) -> Expr:
    if amount is None:
        return Literal(span, INT, 1)
    cost = operators.expect(check_expr(amount, scope), REAL)
    return operators.expect_constant(without_globals(cost), "a penalty")


def without_globals(expr: Expr) -> Expr:
    for part in expr.walk():
        if isinstance(part, Global):
            raise ModelError(
                f"`{part.operator}` is supported only as a hard constraint, "
                "alone or joined by `and`",
                part.span,
            )
    return expr


def _with_written_binders(node: Node, scope: Scope) -> tuple[Expr, Scope]:
    """The formula, and the scope inside the `forall`s that it is written with."""
    if node.kind != "forall":
        return check_formula(node, scope), scope
    loop, guard, inner = check_loop(node.parts[0], scope)
    body, innermost = _with_written_binders(node.parts[1], inner)
    return Aggregate(node.span, BOOL, "forall", loop, body, guard), innermost


def _hard(name: str | None, formula: Expr, span: Span) -> Constraint:
    conjuncts = operators.split(formula, "and")
    globals_ = tuple(part for part in conjuncts if isinstance(part, Global))
    rest = [part for part in conjuncts if not isinstance(part, Global)]
    clauses = []
    # Any other conjunct may guard the ones after it, so they stay together.
    while rest and isinstance(rest[0], Aggregate) and rest[0].operator == "forall":
        clauses.append(_clause(rest.pop(0)))
    if rest:
        clauses.append(_clause(operators.connective("and", rest, formula.span)))
    return Constraint(name, span, formula, tuple(clauses), globals_)


def _clause(formula: Expr, per_unit: bool = False) -> Clause:
    without_globals(formula)
    if not (isinstance(formula, Aggregate) and formula.operator == "forall"):
        return Clause(Loop(), formula, _distance(formula) if per_unit else None)
    inner = _clause(formula.body, per_unit)
    if formula.guard:
        guarded = operators.implication(formula.guard, inner.formula, formula.span)
        inner = Clause(inner.loop, guarded, _distance(guarded) if per_unit else None)
    return replace(inner, loop=formula.loop + inner.loop)


def _distance(formula: Expr) -> Expr:
    """Of `a <= b`, `a >= b` or `a == b`, perhaps after `f ->`, which is `not f or`."""
    *unless, last = operators.split(formula, "or")
    span = formula.span
    if not (
        isinstance(last, Call)
        and last.operator in ("<=", ">=", "==")
        and all(side.type in (*NUMBERS, ANY) for side in last.arguments)
        and all(isinstance(each, Call) and each.operator == "not" for each in unless)
    ):
        raise ModelError(
            "`per unit` needs one comparison of numbers by `<=`, `>=` or `==`, which may follow "
            "`forall`s and `->`",
            span,
        )
    left, right = last.arguments[:: -1 if last.operator == ">=" else 1]
    excess = operators.addition([left, operators.negative(right, span)], span)
    zero = Literal(span, INT, 0)
    if last.operator == "==":
        distance: Expr = operators.function("abs", [excess], span)
    else:
        distance = Call(span, excess.type, "max", (zero, excess))
    for each in reversed(unless):
        distance = operators.conditional(each.children[0], distance, zero, span)
    return distance
