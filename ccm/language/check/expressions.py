"""Expressions: names resolved, `def`s opened, and each operator handed to its typing rule."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from ccm.constraints import GLOBAL_CONSTRAINTS
from ccm.errors import ModelError
from ccm.language.check import loops, operators, types
from ccm.language.check.operators import expect, expect_constant, expect_set, expect_value
from ccm.language.check.pairs import why_not_pairs
from ccm.language.check.patterns import parse_pattern
from ccm.language.check.program import (
    Aggregate,
    Call,
    Entry,
    Expr,
    Extern,
    External,
    Global,
    Input,
    Literal,
    Loop,
    Named,
    Set,
    Var,
    spelled_out,
)
from ccm.language.check.scope import Def, Label, Scope, target_names
from ccm.language.check.types import ANY, ARRAY, BOOL, INT, LIST, REAL, STR
from ccm.language.functions import FUNCTIONS
from ccm.language.source import Span
from ccm.language.syntax.tree import Node

AGGREGATES = ("count", "sum", "min", "max", "alldifferent", "bag")
BUILT_INS = (*FUNCTIONS, "size", "scheme_of", "position", *AGGREGATES, *GLOBAL_CONSTRAINTS)


def check_expr(node: Node, scope: Scope) -> Expr:
    expr = _check(node, scope)
    scope.limits.require("max_expansion", expr.size, "this expression", node.span)
    return expr


def check_formula(node: Node, scope: Scope) -> Expr:
    return expect(check_expr(node, scope), BOOL)


def check_set(node: Node, scope: Scope) -> Expr:
    if node.kind == "name" and node.value == "bool" and "bool" not in scope:
        return booleans(node.span)
    return expect_constant(expect_set(check_expr(node, scope)), "a set")


def booleans(span: Span) -> Expr:
    members = Literal(span, BOOL, False), Literal(span, BOOL, True)
    return Call(span, types.set_of(BOOL), "members", members)


def check_loop(node: Node, scope: Scope) -> tuple[Loop, Expr | None, Scope]:
    """A quantifier's loop, the guard from its `where`, and the scope inside it."""
    groups, where = node.parts
    binders = []
    for group in groups.parts:
        targets, values = group.parts
        checked = check_set(values, scope)
        for target in targets.parts:
            binder, scope = loops.bind(target, checked, scope)
            binders.append(binder)
    return *loops.filtered(binders, check_formula(where, scope) if where else None), scope


def check_constant_loop(node: Node, scope: Scope) -> tuple[Loop, Scope]:
    loop, guard, inner = check_loop(node, scope)
    if guard:
        expect_constant(guard, "this `where`")
    return loop, inner


def _check(node: Node, scope: Scope) -> Expr:
    span, parts = node.span, node.parts

    def operands(nodes: tuple[Node, ...] = parts) -> list[Expr]:
        return [check_expr(operand, scope) for operand in nodes]

    match node.kind:
        case "literal":
            return Literal(span, types.type_of(node.value), node.value)
        case "name":
            return _name(node, scope)
        case "entry":
            return operators.entry(_name(parts[0], scope), operands(parts[1].parts), span)
        case "call":
            return _call(parts[0], parts[1], span, scope)
        case "iff":
            left, right = operands()
            return operators.equivalence(left, right, span)
        case "implies":
            premise, conclusion = operands()
            return operators.implication(premise, conclusion, span)
        case "conjunction":
            return operators.connective("and", operands(), span)
        case "not":
            return operators.negation(operands()[0], span)
        case "negative":
            return operators.negative(operands()[0], span)
        case "if":
            condition, then, otherwise = operands()
            return operators.conditional(condition, then, otherwise, span)
        case "forall" | "exists":
            loop, guard, inner = check_loop(parts[0], scope)
            return Aggregate(span, BOOL, node.kind, loop, check_formula(parts[1], inner), guard)
        case "disjunction" | "comparison" | "sum" | "product":
            terms, signs = operands(parts[::2]), [sign.value for sign in parts[1::2]]
            chain = _chain(node, terms, signs)
            _warn_of_ordered_labels(terms, signs, scope)
            _warn_of_none(terms, signs, scope)
            return chain
        case "range":
            ends = [expect_constant(expect(end, INT), "a range") for end in operands()]
            return Call(span, types.set_of(INT), "range", tuple(ends))
        case "tuple":
            return operators.tuple_of([expect_value(part) for part in operands()], span)
        case "members":
            members = tuple(map(expect_value, operands()))
            return Call(
                span, types.set_of(types.common(m.type for m in members)), "members", members
            )
        case "comprehension":
            loop, inner = check_constant_loop(parts[1], scope)
            member = expect_constant(expect_value(check_expr(parts[0], inner)), "a set")
            return Aggregate(span, types.set_of(member.type), "set", loop, member)
        case "list" if parts[0].kind == "items":
            return Call(span, LIST, "list", tuple(operands(parts[0].parts)))
        case "list":
            return _aggregate("list", parts[0], span, scope)
    raise ModelError("a generator needs `count`, `sum`, `min`, `max` or `alldifferent`", span)


def _chain(node: Node, operands: list[Expr], signs: list[str]) -> Expr:
    if node.kind == "comparison":
        links = [
            operators.comparison(sign, left, right, node.span)
            for sign, (left, right) in zip(signs, pairwise(operands))
        ]
        return operators.connective("and", links, node.span)
    if node.kind == "sum":
        signed = [
            operators.negative(operand, operand.span) if sign == "-" else operand
            for sign, operand in zip(["+", *signs], operands)
        ]
        return operators.addition(signed, node.span)
    if set(signs) == {"or"}:
        return operators.connective("or", operands, node.span)
    result = operands[0]
    for sign, operand, last in zip(signs, operands[1:], node.parts[2::2]):
        span = node.span if last is node.parts[-1] else node.parts[0].span.to(last.span)
        if sign == "or":
            result = operators.connective("or", [result, operand], span)
        elif sign == "xor":
            result = operators.negation(operators.equivalence(result, operand, span), span)
        else:
            result = operators.multiplication(sign, result, operand, span)
    return result


def _warn_of_ordered_labels(operands: list[Expr], signs: list[str], scope: Scope) -> None:
    for sign, sides in zip(signs, pairwise(operands)):
        for side in sides if sign in ("<", "<=", ">", ">=") else ():
            if isinstance(side, Literal) and side.type == STR and side.span.text[0] not in "\"'":
                scope.warnings[side.span] = (
                    f"`{sign}` orders the label `{side.value}` by its spelling; for its place in "
                    f"a set S, compare `position({side.value}, S)`"
                )


def _warn_of_none(operands: list[Expr], signs: list[str], scope: Scope) -> None:
    for sign, sides in zip(signs, pairwise(operands)):
        for entry, other in (sides, sides[::-1]) if sign in ("==", "!=", "in", "not in") else ():
            variable = entry.declaration if isinstance(entry, Entry) else None
            is_listed = isinstance(other, Call) and other.operator == "members"
            compared = other.children if is_listed else (other,)
            nones = [each for each in compared if isinstance(each, Literal) and each.value is None]
            if not (nones and isinstance(variable, Var) and variable.type in (*types.NUMBERS, STR)):
                continue
            labels = spelled_out(variable.values) or ()
            if None not in labels and not (variable.outside and variable.outside.value is None):
                advice = '; for its label, write "none"' if "none" in labels else ""
                scope.warnings[nones[0].span] = f"`{variable.name}` can never be `none`{advice}"


def _name(node: Node, scope: Scope) -> Expr:
    name, span = node.value, node.span
    if name in scope.bound:
        meaning = scope.bound[name]
        # A literal keeps its place, so that a wrong label is shown where it was written.
        return meaning if isinstance(meaning, Literal) else replace(meaning, span=span)
    match scope.declared.get(name):
        case None:
            raise scope.unknown(node)
        case Label():
            return Literal(span, STR, name)
        case Set() as declared:
            return Named(span, types.set_of(declared.member), declared)
        case Input() | Var() as declared if declared.index.binders:
            return Named(span, ARRAY, declared)
        case Input() | Var() as declared:
            return Entry(span, declared.type, declared, ())
        case Def() as definition:
            return _open(definition, [], span)
        case Extern():
            raise ModelError(f"`{name}` is a function; call it, as in `{name}(x)`", span)
    raise ModelError(f"`{name}` is a table of scores, which expressions cannot read", span)


def _open(definition: Def, arguments: list[Expr], span: Span) -> Expr:
    operators.require_count(definition.name, len(definition.parameters), len(arguments), span)
    scope = definition.scope
    for parameter, argument in zip(definition.parameters, arguments):
        scope = scope.bind(parameter, argument)
    return check_expr(definition.body, scope)


def _call(callee: Node, inside: Node | None, span: Span, scope: Scope) -> Expr:
    name = callee.value
    declared = scope.declared.get(name)
    if isinstance(declared, Def) and not declared.parameters and inside and name in BUILT_INS:
        declared = None
    if not isinstance(declared, Def | Extern) and name not in BUILT_INS:
        if name in scope:
            raise ModelError(f"`{name}` is no function; an index goes in `[…]`", callee.span)
        raise scope.unknown(callee, BUILT_INS)
    if inside and inside.kind == "generator":
        if name not in AGGREGATES or isinstance(declared, Def | Extern):
            raise ModelError(f"`{name}` takes arguments, not a generator", span)
        return _aggregate(name, inside, span, scope)
    arguments = [check_expr(argument, scope) for argument in inside.parts] if inside else []
    if isinstance(declared, Def):
        return _open(declared, arguments, span)
    if isinstance(declared, Extern):
        return External(span, ANY, declared, tuple(map(expect_value, arguments)))
    if name in AGGREGATES:
        return _listed_aggregate(name, arguments, span)
    if name in GLOBAL_CONSTRAINTS:
        return _global(name, arguments, span)
    if name in ("size", "scheme_of"):
        operators.require_count(name, 1, len(arguments), span)
        members = expect_constant(expect_set(arguments[0]), "a set")
        return Call(span, INT if name == "size" else STR, name, (members,))
    if name == "position":
        operators.require_count(name, 2, len(arguments), span)
        members = expect_constant(expect_set(arguments[1]), "a set")
        return Call(span, INT, name, (expect_value(arguments[0]), members))
    return operators.function(name, arguments, span)


def _aggregate(name: str, generator: Node, span: Span, scope: Scope) -> Expr:
    loop, guard, inner = check_loop(generator.parts[1], scope)
    if guard and name not in ("count", "sum"):
        expect_constant(guard, f"the `where` of `{name}`")
    body = check_expr(generator.parts[0], inner)
    result = _aggregate_type(name, [body])
    if name == "count":
        body = operators.connective("and", [guard, body] if guard else [body], generator.span)
        return Aggregate(span, result, "sum", loop, _as_formula(body))
    return Aggregate(span, result, name, loop, body, guard)


def _listed_aggregate(name: str, arguments: list[Expr], span: Span) -> Expr:
    result = _aggregate_type(name, arguments)
    if not arguments and name in ("min", "max"):
        raise ModelError(f"`{name}` of nothing has no value", span)
    if name in ("count", "sum"):
        summands = list(map(_as_formula, arguments)) if name == "count" else arguments
        return Call(span, result, "+", tuple(summands) or (Literal(span, INT, 0),))
    return Call(span, result, name, tuple(arguments))


def _as_formula(expr: Expr) -> Expr:
    """Makes grounding check that a value of unknown type is true or false."""
    return expr if expr.type == BOOL else Call(expr.span, BOOL, "and", (expr,))


def _aggregate_type(name: str, operands: list[Expr]) -> types.Type:
    if name in ("list", "bag"):
        return LIST
    for operand in operands:
        if name == "alldifferent":
            expect_value(operand)
        else:
            expect(operand, BOOL if name == "count" else REAL)
    if name in ("alldifferent", "count"):
        return BOOL if name == "alldifferent" else INT
    return types.arithmetic(operand.type for operand in operands)


def _global(name: str, arguments: list[Expr], span: Span) -> Expr:
    signature = GLOBAL_CONSTRAINTS[name].signature
    operators.require_count(name, 2 if signature.takes_pattern else 1, len(arguments), span)
    variable = arguments[0].declaration if isinstance(arguments[0], Named) else None
    if signature.takes_pairs:
        wanted = f"`{name}` takes a Boolean variable array over pairs of one set's members"
        if not isinstance(variable, Var):
            raise ModelError(wanted, arguments[0].span)
        if reason := why_not_pairs(variable):
            raise ModelError(f"{wanted}, but {reason}", arguments[0].span)
    elif not isinstance(variable, Var) or len(variable.index.binders) != 1:
        raise ModelError(f"`{name}` takes a one-dimensional variable array", arguments[0].span)
    if not signature.takes_pattern:
        return Global(span, BOOL, name, variable)
    text = arguments[1]
    if not (isinstance(text, Literal) and text.type == STR):
        raise ModelError("a pattern is a quoted string", text.span)
    pattern = parse_pattern(text.value, text.span)
    for label in pattern.labels if variable.type == STR else ():
        operators.require_label(variable, label, text.span)
    return Global(span, BOOL, name, variable, pattern)


def check_names(node: Node, scope: Scope) -> None:
    """Check only the names in the body of a `def`, whose parameters have no types yet."""
    if node.kind == "name" and node.value not in scope and node.value != "bool":
        raise scope.unknown(node)
    children = list(node.children())
    if node.kind == "call" and (callee := children.pop(0)).value not in (
        *BUILT_INS,
        *scope.declared,
    ):
        raise scope.unknown(callee, BUILT_INS)
    for loop in [child for child in children if child.kind == "loop"]:
        groups, where = loop.parts
        for targets, values in (group.parts for group in groups.parts):
            check_names(values, scope)
            for name in target_names(targets):
                scope = scope.bind(name, Expr(name.span, ANY))
        children = [child for child in (*children, where) if child and child is not loop]
    for child in children:
        check_names(child, scope)
