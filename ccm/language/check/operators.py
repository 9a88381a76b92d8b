"""Typing rules: each function builds one checked expression from checked operands."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ccm.errors import ModelError, show, suggestion
from ccm.language import tags
from ccm.language.check import types
from ccm.language.check.program import Call, Entry, Expr, Input, Literal, Named, Var, spelled_out
from ccm.language.check.types import ANY, BOOL, INT, NUMBERS, REAL, STR, Type
from ccm.language.functions import FUNCTIONS
from ccm.language.source import Span

_FITS = {BOOL: (BOOL,), INT: (BOOL, INT), REAL: NUMBERS, STR: (STR,)}


def expect(expr: Expr, wanted: Type) -> Expr:
    """`expr`, if it can stand where `wanted` is expected. `REAL` stands for any number."""
    if wanted == ANY:
        return expect_value(expr)
    if expr.type == ANY or expr.type in _FITS[wanted]:
        return expr
    hint = "; compare it with something" if wanted == BOOL and expr.type.is_value else ""
    description = "a number" if wanted == REAL else wanted
    raise ModelError(
        f"expected {description}, but `{expr.span.text}` is {expr.type}{hint}", expr.span
    )


def expect_value(expr: Expr) -> Expr:
    if not expr.type.is_value:
        hint = f"; index it, as in `{expr.span.text}[i]`" if expr.type == types.ARRAY else ""
        raise ModelError(
            f"expected a value, but `{expr.span.text}` is {expr.type}{hint}", expr.span
        )
    return expr


def expect_set(expr: Expr) -> Expr:
    if not expr.type.is_set:
        raise ModelError(f"expected a set, but `{expr.span.text}` is {expr.type}", expr.span)
    return expr


def expect_constant(expr: Expr, what: str) -> Expr:
    if not expr.is_constant:
        name = min(used.name for used in expr.uses if isinstance(used, Var))
        raise ModelError(f"{what} must be constant, but this uses the variable `{name}`", expr.span)
    return expr


def connective(operator: str, operands: Sequence[Expr], span: Span) -> Expr:
    """`and` or `or`, with nested uses of the same one flattened."""
    flat = [part for operand in operands for part in split(expect(operand, BOOL), operator)]
    return flat[0] if len(flat) == 1 else Call(span, BOOL, operator, tuple(flat))


def split(expr: Expr, operator: str) -> tuple[Expr, ...]:
    return expr.arguments if isinstance(expr, Call) and expr.operator == operator else (expr,)


def negation(formula: Expr, span: Span) -> Expr:
    return Call(span, BOOL, "not", (expect(formula, BOOL),))


def implication(premise: Expr, conclusion: Expr, span: Span) -> Expr:
    return connective("or", [negation(premise, premise.span), conclusion], span)


def equivalence(left: Expr, right: Expr, span: Span) -> Expr:
    return Call(span, BOOL, "iff", (expect(left, BOOL), expect(right, BOOL)))


def conditional(condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Expr:
    branches = expect_value(then), expect_value(otherwise)
    result = types.common(branch.type for branch in branches)
    return Call(span, result, "if", (expect(condition, BOOL), *branches))


def comparison(operator: str, left: Expr, right: Expr, span: Span) -> Expr:
    if operator in ("!=", "not in"):
        positive = "==" if operator == "!=" else "in"
        return negation(comparison(positive, left, right, span), span)
    if operator == "in":
        return _membership(expect_value(left), expect_set(right), span)
    operands = expect_value(left), expect_value(right)
    if operator == "==":
        _check_label(left, right)
        _check_label(right, left)
    elif STR not in (left.type, right.type):
        operands = expect(left, REAL), expect(right, REAL)
    elif not (left.is_constant and right.is_constant):
        raise ModelError(
            f"labels have no order, so `{operator}` cannot compare a variable's; use `in`, or "
            "`position(x, S)` for the order of a set S",
            span,
        )
    else:
        operands = expect(left, STR), expect(right, STR)
    return Call(span, BOOL, operator, operands)


def _membership(value: Expr, container: Expr, span: Span) -> Expr:
    if value.type == INT and isinstance(container, Call) and container.operator == "range":
        low, high = container.arguments
        ends = Call(span, BOOL, "<=", (low, value)), Call(span, BOOL, "<=", (value, high))
        return connective("and", ends, span)
    if not (isinstance(container, Call) and container.operator == "members"):
        return Call(span, BOOL, "in", (value, container))
    for member in container.arguments:
        _check_label(value, member)
    if not container.arguments:
        return Literal(span, BOOL, False)
    if len(container.arguments) > 4 and container.is_constant:
        return Call(span, BOOL, "in", (value, container))
    tests = [Call(span, BOOL, "same", (value, member)) for member in container.arguments]
    return connective("or", tests, span)


def _check_label(entry: Expr, label: Expr) -> None:
    if not (isinstance(entry, Entry) and isinstance(entry.declaration, Var)):
        return
    variable = entry.declaration
    if not (isinstance(label, Literal) and label.type == STR):
        return
    if not (variable.outside and variable.outside.value == label.value):
        require_label(variable, label.value, label.span)


def require_label(variable: Var, label: str, span: Span) -> None:
    """Raise if the model spells out the variable's set, and the label is not in it."""
    members = () if variable.type in NUMBERS else spelled_out(variable.values)
    if members is not None and label not in members:
        raise ModelError(
            f"`{variable.name}` can never be {show(label)}, which is not in "
            f"`{variable.values.span.text}`{suggestion(label, members)}",
            span,
        )


def addition(operands: Sequence[Expr], span: Span) -> Expr:
    """`+`, which also joins strings and unites sets."""
    if any(operand.type.is_set for operand in operands):
        sets = tuple(expect_constant(expect_set(operand), "a set") for operand in operands)
        return Call(span, types.common(part.type for part in sets), "union", sets)
    if any(operand.type == STR for operand in operands):
        return Call(span, STR, "join", tuple(expect(operand, STR) for operand in operands))
    numbers = tuple(expect(operand, REAL) for operand in operands)
    return Call(span, types.arithmetic(number.type for number in numbers), "+", numbers)


def negative(operand: Expr, span: Span) -> Expr:
    result = types.arithmetic([expect(operand, REAL).type])
    if isinstance(operand, Literal):
        return Literal(span, result, -operand.value)
    return Call(span, result, "neg", (operand,))


def multiplication(operator: str, left: Expr, right: Expr, span: Span) -> Expr:
    operands = expect(left, REAL), expect(right, REAL)
    if operator != "*":
        expect_constant(right, "a divisor")
    result = REAL if operator == "/" else types.arithmetic([left.type, right.type])
    return Call(span, result, operator, operands)


def function(name: str, arguments: Sequence[Expr], span: Span) -> Expr:
    wanted, gives = FUNCTIONS[name].takes, FUNCTIONS[name].gives
    require_count(name, len(wanted), len(arguments), span)
    checked = tuple(map(expect, arguments, wanted))
    if name == "matches" and isinstance(regex := arguments[1], Literal):
        try:
            re.compile(regex.value)
        except (re.error, OverflowError) as error:
            raise ModelError(f"this regular expression is wrong: {error}", regex.span) from None
    scheme = arguments[-1]
    if name == "may_follow" and isinstance(scheme, Literal) and scheme.value not in tags.SCHEMES:
        raise ModelError(tags.not_a_scheme(scheme.value), scheme.span)
    return Call(span, gives or types.arithmetic(each.type for each in checked), name, checked)


def require_count(name: str, wanted: int, given: int, span: Span) -> None:
    if wanted != given:
        arguments = "argument" if wanted == 1 else "arguments"
        raise ModelError(f"`{name}` takes {wanted} {arguments}, not {given}", span)


def tuple_of(components: Sequence[Expr], span: Span) -> Expr:
    return Call(span, Type("tuple", tuple(c.type for c in components)), "tuple", tuple(components))


def unpack(whole: Expr, length: int, span: Span) -> Sequence[Expr]:
    """The components of a tuple."""
    if whole.type != ANY and (whole.type.kind, len(whole.type.items)) != ("tuple", length):
        found = f"a tuple of {len(whole.type.items)}" if whole.type.items else whole.type
        raise ModelError(f"expected a tuple of {length} here, not {found}", span)
    if isinstance(whole, Call) and whole.operator == "tuple":
        return whole.arguments
    total = Literal(span, INT, length)
    return [
        Call(span, kind, "item", (whole, Literal(span, INT, position), total))
        for position, kind in enumerate(whole.type.items or [ANY] * length)
    ]


def entry(array: Expr, indices: Sequence[Expr], span: Span) -> Expr:
    """`array[indices]`, with indices grouped or unpacked to fit the array's axes."""
    if not (isinstance(array, Named) and isinstance(array.declaration, Input | Var)):
        raise ModelError(f"`{array.span.text}` is {array.type}, and takes no index", span)
    declaration = array.declaration
    axes = [binder.set.type.member for binder in declaration.index.binders]
    widths = [len(axis.items) or 1 for axis in axes]
    given = [expect_value(index) for index in indices]
    if len(given) == 1 < len(axes) and given[0].type.kind == "tuple":
        given = list(unpack(given[0], len(given[0].type.items), span))
    if len(axes) != len(given) == sum(widths):
        groups = [[given.pop(0) for _ in range(width)] for width in widths]
        given = [group[0] if len(group) == 1 else tuple_of(group, span) for group in groups]
    if len(given) != len(axes):
        wanted = f"{len(axes)} {'index' if len(axes) == 1 else 'indices'}"
        raise ModelError(f"`{declaration.name}` takes {wanted}, not {len(indices)}", span)
    return Entry(span, declaration.type, declaration, tuple(given))
