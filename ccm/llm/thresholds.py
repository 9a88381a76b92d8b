"""Where the rules change their verdict on a number, or on the length of a text.

`amount < 500` leaves two ranges of amounts, and the rules treat all amounts in one range alike. So
one example of each range tells what can still be written.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

from ccm.language.check.program import (
    Call,
    Entry,
    Expr,
    Input,
    Literal,
    Named,
    Set,
    Var,
    spelled_out,
)
from ccm.language.check.types import BOOL, NUMBERS, STR

Gap = tuple[float, float]
"""An open interval in which a comparison may change. No number is written inside one."""

LARGEST = 1e15
"""Whole numbers up to this size are exact as floats."""
_MARGIN = 1e-8
"""Wider than the tolerance with which reals compare."""
_MOST_LINES = 1000
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "same": "same"}


class Undecidable(Exception):
    """A rule reads an unwritten input in a way that ranges do not capture."""


class _Line(NamedTuple):
    """`slope` × the unwritten input's value or length + `constant`."""

    slope: float
    constant: float


def inputs_read(expr: Expr) -> set[str]:
    return {name for used in expr.uses for name in _inputs_behind(used)}


def _inputs_behind(used: object) -> set[str]:
    if isinstance(used, Input):
        return {used.name} | (inputs_read(used.default) if used.default else set())
    return inputs_read(used.definition) if isinstance(used, Set) and used.definition else set()


def gaps(expr: Expr, unwritten: set[str], known: Mapping[str, Any]) -> dict[str, set[Gap]]:
    """The gaps that a formula puts in each unwritten input's range.

    `known` has the other inputs' values, or a frozen set of those that one may still take.
    """
    names = inputs_read(expr) & unwritten
    if not names:
        return {}
    if len(names) == 1 and isinstance(expr, Call):
        try:
            return {names.pop(): _compared(expr, unwritten, known)}
        except Undecidable:
            pass
    if isinstance(expr, Entry | Named) and _inputs_behind(expr.declaration) & unwritten:
        raise Undecidable
    found: dict[str, set[Gap]] = {}
    for child in expr.children:
        for name, own in gaps(child, unwritten, known).items():
            found.setdefault(name, set()).update(own)
    return found


def ranges(gaps: Iterable[Gap], low: float, high: float) -> list[tuple[float, float]]:
    """The closed ranges that the gaps leave between `low` and `high`."""
    found = []
    for start, stop in sorted(gaps):
        if low <= min(start, high):
            found.append((low, min(start, high)))
        low = max(low, stop)
    return found + ([(low, high)] if low <= high else [])


def gaps_at(threshold: float, operator: str, slope: float = 1.0) -> set[Gap]:
    """For the comparison `x operator threshold`, whose two sides were divided by `slope`."""
    if not abs(threshold) <= 2 * LARGEST:
        return set()
    margin = max(_MARGIN / abs(slope), abs(threshold) * 1e-14)
    below, above = (threshold - margin, threshold), (threshold, threshold + margin)
    return {"<": {below}, ">=": {below}, "<=": {above}, ">": {above}}.get(operator, {below, above})


def _compared(call: Call, unwritten: set[str], known: Mapping[str, Any]) -> set[Gap]:
    operator = call.operator
    if operator == "in" and (members := spelled_out(call.arguments[1])) is not None:
        left = call.arguments[0]
        tests = [(left, Literal(call.span, left.type, member)) for member in members]
        tested = (Call(call.span, call.type, "same", test) for test in tests)
        return {gap for test in tested for gap in _compared(test, unwritten, known)}
    if operator not in _MIRRORED:
        raise Undecidable
    left, right = call.arguments
    for side, other in (left, right), (right, left):
        is_whole = isinstance(side, Entry) and side.declaration.name in unwritten
        if is_whole and isinstance(other, Literal) and operator in ("==", "same"):
            if other.value is None:
                return set()
            if other.value == "":
                return gaps_at(0, "==")
    found: set[Gap] = set()
    for a, b in _pairs(_lines(left, unwritten, known), _lines(right, unwritten, known)):
        if slope := a.slope - b.slope:
            threshold = (b.constant - a.constant) / slope
            # So that 100 - 37.1 is written as 62.9. `same` has no tolerance to allow that.
            if operator != "same" and abs((round(threshold, 9) - threshold) * slope) < 1e-10:
                threshold = round(threshold, 9)
            found |= gaps_at(threshold, operator if slope > 0 else _MIRRORED[operator], slope)
    return found


def _lines(expr: Expr, unwritten: set[str], known: Mapping[str, Any]) -> set[_Line]:
    """Each line that the expression may be, whatever values the variables take."""

    def lines(part: Expr) -> set[_Line]:
        return _lines(part, unwritten, known)

    match expr:
        case Literal(value=value):
            return _constants([value])
        case Entry(declaration=Var(values=values), indices=()):
            return _constants(_members(values))
        case Entry(declaration=Input(name=name, default=default), indices=()):
            if name in unwritten and expr.type in NUMBERS:
                return {_Line(1, 0)}
            if name not in unwritten and (value := known.get(name)) is not None:
                return _constants(value if isinstance(value, frozenset) else [value])
            if name not in unwritten and default is not None:
                return lines(default)
        case Call(operator="length", arguments=(Entry(declaration=Input(name=name)) as text,)):
            if name in unwritten and text.type == STR:
                return {_Line(1, 0)}
            if isinstance(known.get(name), str):
                return _constants([len(known[name])])
        case Call(operator="neg", arguments=(part,)):
            return {_Line(-line.slope, -line.constant) for line in lines(part)}
        case Call(operator="if", arguments=(test, a, b)) if not inputs_read(test) & unwritten:
            return lines(a) | lines(b)
        case Call(operator="+" | "*" | "/" as operator, arguments=(first, *rest)):
            found = lines(first)
            for part in rest:
                found = {_combined(operator, a, b) for a, b in _pairs(found, lines(part))}
            return found
    if expr.type == BOOL and not inputs_read(expr) & unwritten:
        return _constants([0, 1])
    raise Undecidable


def _combined(operator: str, a: _Line, b: _Line) -> _Line:
    if operator == "+":
        return _Line(a.slope + b.slope, a.constant + b.constant)
    if operator == "*" and not (a.slope and b.slope):
        return _Line(a.slope * b.constant + b.slope * a.constant, a.constant * b.constant)
    if operator == "/" and not b.slope and b.constant:
        return _Line(a.slope / b.constant, a.constant / b.constant)
    raise Undecidable


def _pairs(left: set[_Line], right: set[_Line]) -> Iterable[tuple[_Line, _Line]]:
    if len(left) * len(right) > _MOST_LINES:
        raise Undecidable
    return product(left, right)


def _members(values: Expr) -> Iterable[Any]:
    if (members := spelled_out(values)) is not None:
        return members
    if isinstance(values, Call) and values.operator == "range":
        ends = [line.constant for end in values.arguments for line in _lines(end, set(), {})]
        if max(ends) - min(ends) < _MOST_LINES:
            return range(int(min(ends)), int(max(ends)) + 1)
    raise Undecidable


def _constants(values: Iterable[Any]) -> set[_Line]:
    numbers = [value for value in values if value is not None]
    if not all(isinstance(n, int | float) and not math.isnan(n) for n in numbers):
        raise Undecidable
    return {_Line(0, number) for number in numbers}
