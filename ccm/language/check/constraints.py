"""Constraints, taken apart into the clauses over which they are grounded."""

from __future__ import annotations

import math
from dataclasses import replace

from ccm.errors import ModelError
from ccm.language.check import operators
from ccm.language.check.expressions import check_expr, check_formula, check_loop
from ccm.language.check.program import Aggregate, Clause, Constraint, Expr, Global, Literal, Loop
from ccm.language.check.scope import Scope
from ccm.language.check.types import BOOL, REAL
from ccm.language.source import Span
from ccm.language.syntax.tree import Node


def check_constraint(
    name: str | None, body: Node, penalty: Node | None, span: Span, scope: Scope
) -> Constraint:
    formula, inner = _with_written_binders(body, scope)
    if penalty is None:
        return _hard(name, formula, span)
    if penalty.kind == "name" and penalty.value == "learned":
        if name is None:
            raise ModelError("a constraint with `penalty learned` needs a name", penalty.span)
        return Constraint(name, span, formula, (_clause(formula),), learned=True)
    cost = operators.expect(check_expr(penalty, inner), REAL)
    if isinstance(cost, Literal) and cost.value == math.inf:
        return _hard(name, formula, span)
    operators.expect_constant(without_globals(cost), "a penalty")
    return Constraint(name, span, formula, (_clause(formula),), penalty=cost)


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


def _clause(formula: Expr) -> Clause:
    without_globals(formula)
    if not (isinstance(formula, Aggregate) and formula.operator == "forall"):
        return Clause(Loop(), formula)
    inner = _clause(formula.body)
    if formula.guard:
        guarded = operators.implication(formula.guard, inner.formula, formula.span)
        inner = replace(inner, formula=guarded)
    return Clause(formula.loop + inner.loop, inner.formula)
