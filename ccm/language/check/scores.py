"""Scores and mesos, with their options and `learn` clauses."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ccm.errors import ModelError, suggestion
from ccm.language.check.constraints import without_globals
from ccm.language.check.expressions import booleans, check_constant_loop, check_expr, check_set
from ccm.language.check.indexes import check_index
from ccm.language.check.operators import expect, expect_constant, expect_value
from ccm.language.check.program import (
    Aggregate,
    Axis,
    Entry,
    Expr,
    Learn,
    Literal,
    Loop,
    Meso,
    Score,
    Var,
    Weight,
    spelled_out,
)
from ccm.language.check.scope import Scope
from ccm.language.check.types import BOOL, LIST, REAL
from ccm.language.syntax.tree import Node

SCORE_OPTIONS = ("weight", "default")
MESO_OPTIONS = ("domains", "keep", "constraints", "parts", "ties", "ignore", "weight", "optional")
LEARNERS = ("logistic", "perceptron", "svm", "naive_bayes", "knn")


def check_score(node: Node, scope: Scope) -> Score:
    name, index_node, axes, repeat_node, settings, learn = node.parts
    index, indexed = check_index(index_node, scope)
    repeat, inner = check_constant_loop(repeat_node, indexed) if repeat_node else (Loop(), indexed)
    options = read_options(settings, SCORE_OPTIONS)
    return Score(
        name.value,
        name.span,
        index,
        tuple(_axis(axis, inner, scope) for axis in axes.parts),
        repeat,
        weight=_weight(name.value, options.get("weight"), inner),
        default=_number(options.get("default"), scope, "a default"),
        learn=_learn(learn, inner) if learn else None,
    )


def _axis(node: Node, inner: Scope, outer: Scope) -> Axis:
    expr = _member(node.parts[0], inner)
    if node.parts[1]:
        return Axis(expr, check_set(node.parts[1], outer))
    if isinstance(expr, Entry) and isinstance(expr.declaration, Var):
        return Axis(expr, expr.declaration.values)
    if expr.type == BOOL:
        return Axis(expr, booleans(expr.span))
    raise ModelError(
        "this is neither a variable nor a formula; give its axis with `as`, such as `as 0..4`",
        expr.span,
    )


def check_meso(node: Node, scope: Scope) -> Meso:
    name, index_node, members, settings, learn = node.parts
    index, inner = check_index(index_node, scope)
    options = read_options(settings, MESO_OPTIONS)
    return Meso(
        name.value,
        name.span,
        index,
        tuple(_meso_member(member, inner) for member in members.parts),
        domains=_how_many(options.get("domains"), scope),
        constraints=_how_many(options.get("constraints"), scope),
        parts=_parts(options.get("parts"), scope),
        ties=_switch(options.get("ties"), scope),
        keep=check_set(options["keep"], scope) if "keep" in options else None,
        ignore=check_set(options["ignore"], scope) if "ignore" in options else None,
        weight=_weight(name.value, options.get("weight"), inner),
        optional=_switch(options.get("optional"), scope),
        learn=_learn(learn, inner) if learn else None,
    )


def _member(node: Node, scope: Scope) -> Expr:
    return without_globals(expect_value(check_expr(node, scope)))


def _meso_member(node: Node, scope: Scope) -> Expr:
    if node.kind != "generator":
        return _member(node, scope)
    loop, inner = check_constant_loop(node.parts[1], scope)
    return Aggregate(node.span, LIST, "list", loop, _member(node.parts[0], inner))


def read_options(settings: Node | None, known: Collection[str] | None = None) -> dict[str, Node]:
    options = {}
    for name, value in (setting.parts for setting in settings.parts) if settings else ():
        if known is not None and name.value not in known:
            hint = suggestion(name.value, known) or f"; the options are {', '.join(known)}"
            raise ModelError(f"there is no option `{name.value}`{hint}", name.span)
        if name.value in options:
            raise ModelError(f"the option `{name.value}` is given twice", name.span)
        options[name.value] = value
    return options


def _number(node: Node | None, scope: Scope, what: str) -> Expr | None:
    return expect_constant(expect(check_expr(node, scope), REAL), what) if node else None


def _weight(table: str, node: Node | None, scope: Scope) -> Expr | None:
    if node is None or node.kind != "name" or node.value != "learned" or "learned" in scope:
        return _number(node, scope, "a weight")
    weight = Weight(Weight.key(table), node.span, Loop(), REAL, None, None, None, table)
    return Entry(node.span, REAL, weight, ())


def _literal(node: Node, scope: Scope) -> Any:
    expr = check_expr(node, scope)
    if not isinstance(expr, Literal):
        raise ModelError("this option takes a plain number, string, `true` or `false`", node.span)
    return expr.value


def _how_many(node: Node | None, scope: Scope) -> int | None:
    if node is None:
        return 1
    if node.kind == "name" and node.value == "all":
        return None
    count = _literal(node, scope)
    if type(count) is not int or count < 0:
        raise ModelError("expected `all`, or a count of 0 or more", node.span)
    return count


def _switch(node: Node | None, scope: Scope) -> bool:
    if node is None:
        return False
    value = _literal(node, scope)
    if not isinstance(value, bool):
        raise ModelError("expected `true` or `false`", node.span)
    return value


def _parts(node: Node | None, scope: Scope) -> bool | frozenset[int]:
    if node is None or not (expr := check_expr(node, scope)).type.is_set:
        return _switch(node, scope)
    if node.kind == "range":
        low, high = (_literal(end, scope) for end in node.parts)
        scope.limits.require("max_cells", high - low, "this range", node.span)
        lengths: Collection[Any] | None = range(low, high + 1)
    else:
        lengths = spelled_out(expr)
    if lengths is None or not all(type(length) is int and length > 0 for length in lengths):
        raise ModelError("expected `true`, `false` or lengths such as `{2, 3}`", node.span)
    return frozenset(lengths)


def _learn(node: Node, scope: Scope) -> Learn:
    learner, per, features, sample = node.parts
    name, settings = learner.parts if learner else (None, None)
    if name and name.value not in LEARNERS:
        hint = suggestion(name.value, LEARNERS) or f"; the learners are {', '.join(LEARNERS)}"
        raise ModelError(f"there is no learner `{name.value}`{hint}", name.span)
    for index_name in per.parts if per else ():
        if index_name.value not in scope.bound:
            hint = suggestion(index_name.value, scope.bound)
            raise ModelError(f"`per` takes names from the index{hint}", index_name.span)
    return Learn(
        node.span,
        name.value if name else None,
        {option: _literal(value, scope) for option, value in read_options(settings).items()},
        tuple(check_expr(index_name, scope) for index_name in per.parts) if per else (),
        tuple(_feature(feature, scope) for feature in features.parts) if features else (),
        without_globals(expect(check_expr(sample, scope), REAL)) if sample else None,
    )


def _feature(node: Node, scope: Scope) -> Expr:
    feature = expect_constant(check_expr(node, scope), "a feature")
    return expect_value(feature) if feature.type.kind in ("set", "array") else feature
