"""Probes: checks on one binder at a time, which show that a condition on several cannot fail.

`word[i] == word[j]` fails only where `word[i]` or `word[j]` does, and `i < j` only where a string
meets a number. So a pass over each set stands in for a pass over their cross product.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from ccm.language.check import types
from ccm.language.check.loops import free_binders, is_closed, stays_inside
from ccm.language.check.program import Binder, Bound, Call, Entry, Expr, Literal, Var
from ccm.language.check.types import BOOL, INT, STR
from ccm.language.functions import FUNCTIONS

_ARITHMETIC = ("+", "neg", "*", "abs", "min", "max")
LARGEST_NUMBER = 1e30
"""Sums and products of a few numbers below this stay finite."""


class Need(Enum):
    VALUE = "has a value"
    ORDERED = "is a number, as all the ordered probes of its step are; or they are all strings"
    NUMBER = "is a number or a Boolean, whose magnitude is below `LARGEST_NUMBER`"


@dataclass(frozen=True)
class Probe:
    """A constant expression, which holds where it has a value of the needed kind."""

    expr: Expr
    need: Need
    binder: Binder | None
    """All that it reads: the join's binder, or a later one whose set reads no bound name.

    None if it reads only what is bound earlier.
    """


class Inseparable(Exception):
    """Only the cross product can tell whether the expression fails."""


class Prober:
    """Collects the probes of conditions, as one binder of a loop sees them."""

    def __init__(self, binder: Binder, later: Sequence[Binder]) -> None:
        self.binder, self.later = binder, later
        self._probes: dict[Probe, None] = {}
        self._exprs: dict[object, Expr] = {}

    def collect(self) -> tuple[Probe, ...]:
        """The probes required since the last call."""
        probes, self._probes = tuple(self._probes), {}
        return probes

    def is_outer(self, expr: Expr) -> bool:
        return expr.is_constant and free_binders(expr).isdisjoint((self.binder, *self.later))

    def is_own(self, expr: Expr) -> bool:
        return self.sole_binder(expr) is self.binder

    def sole_binder(self, expr: Expr) -> Binder | None:
        """This binder or a later one, if the expression is constant and reads no other."""
        read = free_binders(expr)
        is_sole = expr.is_constant and len(read) == 1 and read <= {self.binder, *self.later}
        return read.pop() if is_sole else None

    def shared(self, expr: Expr) -> Expr:
        """The first expression seen that is written like this one."""
        return self._exprs.setdefault(expr.spelling, expr)

    def require(self, expr: Expr, need: Need) -> None:
        """Add probes under which `expr` has such a value, or raise `Inseparable`."""
        binder = self.sole_binder(expr)
        if isinstance(expr, Bound | Literal) and need == Need.VALUE:
            return
        if binder and binder is not self.binder and not is_closed(binder.set):
            if isinstance(expr, Bound) and _is_range(binder.set):
                self._is_number(expr, need)
                return
        elif binder or self.is_outer(expr):
            probed = Call(expr.span, INT, "size", (expr,)) if expr.type.is_set else expr
            self._probes[Probe(self.shared(probed), need, binder)] = None
            return
        if isinstance(expr, Entry) and isinstance(expr.declaration, Var):
            self._require_variable(expr, expr.declaration, need)
            return
        if not isinstance(expr, Call):
            raise Inseparable
        self._require_operands(expr)
        if expr.type == BOOL or expr.operator in _ARITHMETIC:
            self._is_number(expr, need)
        elif need != Need.VALUE:
            raise Inseparable

    def require_formula(self, expr: Expr) -> None:
        if isinstance(expr, Call) and expr.type == BOOL and expr.operator != "if":
            self.require(expr, Need.VALUE)
        elif isinstance(expr, Entry) and isinstance(array := expr.declaration, Var):
            if array.type != BOOL or (array.outside and array.outside.type != BOOL):
                raise Inseparable
            self.require(expr, Need.VALUE)
        else:
            self._require_through(Call(expr.span, BOOL, "not", (expr,)))

    def _require_through(self, call: Expr) -> None:
        """Probe a call that fails unless its operands have the right type."""
        binder = self.sole_binder(call)
        if not (self.is_outer(call) or binder is self.binder or (binder and is_closed(binder.set))):
            raise Inseparable
        self.require(call, Need.VALUE)

    def _is_number(self, expr: Expr, need: Need) -> None:
        """`expr` is known to be a number, so what it is ordered against must be one too."""
        if need == Need.ORDERED:
            self.require(Literal(expr.span, INT, 0), need)

    def _require_operands(self, call: Call) -> None:
        name, span = call.operator, call.span
        takes = FUNCTIONS[name].takes if name in FUNCTIONS and name != "matches" else ()
        for operand in call.arguments:
            if name in ("not", "and", "or", "iff"):
                self.require_formula(operand)
            elif name in ("<", "<=", ">", ">="):
                self.require(operand, Need.ORDERED if call.is_constant else Need.NUMBER)
            elif name in _ARITHMETIC:
                self.require(operand, Need.NUMBER)
            elif name in ("==", "same", "in", "tuple", "members", "union"):
                self.require(operand, Need.VALUE)
            elif name == "range":
                single = Call(span, types.set_of(INT), "range", (operand, operand))
                self._require_through(single)
            elif name == "join" or set(takes) == {STR}:
                self._require_through(Call(span, INT, "length", (operand,)))
            else:
                raise Inseparable

    def _require_variable(self, entry: Entry, array: Var, need: Need) -> None:
        if not all(index.is_constant for index in entry.indices):
            raise Inseparable
        if array.outside is None and not stays_inside(entry):
            raise Inseparable
        is_number = array.type == BOOL or _is_range(array.values)
        is_number = is_number and (array.outside is None or array.outside.type in (BOOL, INT))
        if need != Need.VALUE and not is_number:
            raise Inseparable
        for index in entry.indices:
            self.require(index, Need.VALUE)


def _is_range(members: Expr) -> bool:
    return isinstance(members, Call) and members.operator == "range"
