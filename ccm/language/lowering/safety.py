"""Which expressions cannot fail.

A fault, such as reading an entry that does not exist, is an error whatever the scores. So a rule
may be run on one assignment, skipping what that assignment decides, only if nothing skipped could
fail. The judgements here hold for an instance whose inputs are complete and finite, and whose sets
are as `assume` is told; the core checks both, and grounds the rules of any other instance.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ccm.language.check.loops import is_closed, stays_inside
from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Entry,
    Expr,
    Input,
    Literal,
    Named,
    Set,
    spelled_out,
)
from ccm.language.check.types import ANY, BOOL, INT, NONE, REAL, STR, Type
from ccm.language.functions import FUNCTIONS

_ARITHMETIC = ("+", "neg", "*", "abs", "min", "max", "sum")
_DIVISIONS = ("/", "//", "%")
_ON_ANY_VALUES = ("==", "same", "tuple", "alldifferent")
_FITS = {BOOL: (BOOL,), INT: (BOOL, INT), REAL: (BOOL, INT, REAL), STR: (STR,)}


class Safety:
    def __init__(self, assume: Callable[[Set, Type], None]) -> None:
        """`assume` is told of each set that must hold only strings (`STR`) or integers (`INT`)."""
        self.assume = assume

    def never_fails(self, expr: Expr) -> bool:
        if expr.type.is_set and is_closed(expr):
            return True  # It is loaded with the data.
        return self._is_safe(expr) and all(map(self.never_fails, expr.children))

    def shows_its_faults(self, expr: Expr) -> bool:
        """Whether evaluating it for one assignment fails if it would for any."""
        if expr.is_constant:
            return True
        parts = expr.children
        if isinstance(expr, Entry) and all(index.is_constant for index in parts):
            return True
        reached = len(parts)
        if _is_guard(expr):
            reached = 1 + next(k for k, part in enumerate(parts) if not part.is_constant)
        return (
            self._is_safe(expr)
            and all(map(self.shows_its_faults, parts[:reached]))
            and all(map(self.never_fails, parts[reached:]))
        )

    def _is_safe(self, expr: Expr) -> bool:
        """Whether the operation has a value whenever its operands do."""
        if _is_tabulated(expr) and sum(not part.is_constant for part in expr.children) > 1:
            return False  # Its table may be past a limit.
        match expr:
            case Literal() | Bound():
                return True
            case Entry():
                return expr.declaration.outside is not None or stays_inside(expr)
            case Aggregate(operator="forall" | "exists" | "sum" | "alldifferent" as name):
                wanted = {"sum": REAL, "alldifferent": ANY}.get(name, BOOL)
                conditions = [*filter(None, [expr.guard]), *_filters(expr)]
                return self._is_a(expr.body, wanted) and self._are(conditions, BOOL)
            case Call():
                return self._is_safe_call(expr.operator, expr.arguments)
        return False

    def _is_safe_call(self, name: str, operands: tuple[Expr, ...]) -> bool:
        if name in _ON_ANY_VALUES or name in ("in", "size", "members"):
            return True
        if name in ("not", "and", "or", "iff", "if"):
            return self._are(operands[:1] if name == "if" else operands, BOOL)
        if name in (*_ARITHMETIC, "<", "<=", ">", ">="):
            return self._are(operands, REAL)
        if name in _DIVISIONS:
            divisor = operands[1]
            return isinstance(divisor, Literal) and divisor.value != 0 and self._are(operands, REAL)
        if name == "position":
            return _is_member(*operands)
        if name == "item":
            return isinstance(operands[0], Bound) and operands[0].type.kind == "tuple"
        if name == "join":
            return self._are(operands, STR)
        if name == "matches" and not isinstance(operands[1], Literal):
            return False
        takes = FUNCTIONS[name].takes if name in FUNCTIONS else ()
        return STR in takes and all(map(self._is_a, operands, takes))

    def _are(self, operands: tuple[Expr, ...] | list[Expr], wanted: Type) -> bool:
        return all(self._is_a(operand, wanted) for operand in operands)

    def _is_a(self, expr: Expr, wanted: Type) -> bool:
        """Whether all its values have that type. `REAL` stands for any finite number."""
        if wanted == ANY:
            return True
        match expr:
            case Literal():
                return expr.type in _FITS[wanted] and expr.value not in (math.inf, -math.inf)
            case Bound():
                return self._holds(expr.binder.set, wanted)
            case Entry(declaration=array):
                default = array.default if isinstance(array, Input) else None
                others = [other for other in (array.outside, default) if other]
                is_typed = array.type in _FITS[wanted] and isinstance(array, Input)
                return all(
                    other.type != NONE and self._is_a(other, wanted) for other in others
                ) and (is_typed or (array.values is not None and self._holds(array.values, wanted)))
            case Call(operator="if"):
                return self._are(expr.arguments[1:], wanted)
            case Call() | Aggregate() if expr.operator in (*_ARITHMETIC, *_DIVISIONS):
                operands = expr.arguments if isinstance(expr, Call) else (expr.body,)
                fits = wanted == REAL or (wanted == INT and expr.operator != "/")
                return fits and self._are(operands, wanted)
            case Call(operator="item"):
                return False
        return expr.type != REAL and expr.type in _FITS[wanted]

    def _holds(self, members: Expr, wanted: Type) -> bool:
        """Whether all members of a set have that type."""
        match members:
            case Named(declaration=Set(definition=Expr() as definition)):
                return self._holds(definition, wanted)
            case Named(declaration=Set(components=()) as given) if wanted != BOOL:
                self.assume(given, STR if wanted == STR else INT)
                return True
            case Call(operator="range"):
                return wanted in (INT, REAL)
            case Call(operator="members"):
                return self._are(members.arguments, wanted)
            case Call(operator="union"):
                return all(self._holds(part, wanted) for part in members.arguments)
            case Aggregate():
                return self._is_a(members.body, wanted)
        return False


def _filters(aggregate: Aggregate) -> list[Expr]:
    return [condition for level in aggregate.loop.filters for condition in level]


def _is_tabulated(expr: Expr) -> bool:
    """Whether grounding tries it on every combination of its operands' values."""
    tabulated = ("tuple", "join", *FUNCTIONS)
    return isinstance(expr, Entry) or (isinstance(expr, Call) and expr.operator in tabulated)


def _is_guard(expr: Expr) -> bool:
    """Whether a part that reads variables decides if the later parts are evaluated."""
    if isinstance(expr, Aggregate):
        return expr.guard is not None
    return isinstance(expr, Call) and expr.operator in ("and", "or", "if")


def _is_member(value: Expr, members: Expr) -> bool:
    """Whether it is listed in the set, or takes its values from that very set."""
    match value:
        case Literal():
            return value.value in (spelled_out(members) or ())
        case Bound():
            own: Expr | None = value.binder.set
        case Entry(declaration=array) if array.outside is None:
            own = None if isinstance(array, Input) and array.default else array.values
        case _:
            return False
    return isinstance(own, Named) and isinstance(members, Named) and own.uses == members.uses
