"""Lowering expressions and loops, and the items that they read."""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ccm.errors import CCMWarning
from ccm.language import tags
from ccm.language.check import joins
from ccm.language.check import program as checked
from ccm.language.check.loops import free_binders, guarded_body, is_closed, never_fails, repacked
from ccm.language.check.program import Declaration, Input, Set, Var
from ccm.language.check.types import BOOL, NUMBERS, STR, Type
from ccm.language.functions import FUNCTIONS, require
from ccm.language.lowering import lowered
from ccm.language.lowering.joins import lower_join
from ccm.language.lowering.lowered import Binder, Expr, Item, Kind, Limit, Lowered
from ccm.language.lowering.safety import Safety

Converter = Callable[[Declaration], Callable[[Any], Any]]
"""Gives the `Item.convert` of a set, an input or a variable."""

_DEEPEST_LOOP = 64
_NATIVE_FUNCTIONS = ("abs", "log", "exp")
_AGGREGATES = {"forall": "and", "exists": "or", "sum": "+", "set": "members"}
_LIMITS = {"<": (None, 1), "<=": (None, 0), ">": (1, None), ">=": (0, None), "==": (0, 0)}


class NeedsPython(Exception):
    """The core cannot run this model. The message says why."""


class Lowerer:
    def __init__(self, program: checked.Program, converter: Converter) -> None:
        self.program, self.converter = program, converter
        limits = program.limits
        self.result = Lowered(
            program.minimize, min(limits.max_cells, 1e18), min(limits.max_groundings, 1e18)
        )
        self.result.functions += [_join, _precedes]
        self.safety = Safety(self._assume)
        self._items: dict[object, int] = {}
        self._slots: dict[object, int] = {}
        self._functions: dict[str, int] = {}
        self._indexes: dict[checked.Loop, list[Binder]] = {}
        self.extremes: dict[checked.Expr, int] = {}
        """The slot of each expression that the join being lowered computes once."""

    def add(self, item: Item) -> int:
        self.result.items.append(item)
        return len(self.result.items) - 1

    def function(self, name: str, compute: Callable[..., Any]) -> int:
        if name not in self._functions:
            self._functions[name] = len(self.result.functions)
            self.result.functions.append(compute)
        return self._functions[name]

    def _assume(self, declared: Set, kind: Type) -> None:
        item = self.result.items[self.item(declared)]
        item.needs_strings |= kind == STR
        item.needs_integers |= kind != STR

    def item(self, declared: Set | Input | Var) -> int:
        if declared not in self._items:
            made = self._set(declared) if isinstance(declared, Set) else self._array(declared)
            self._items[declared] = self.add(made)
        return self._items[declared]

    def _set(self, declared: Set) -> Item:
        if declared.definition:
            return Item(Kind.SET, definition=self._members(declared.definition))
        return Item(
            Kind.DATA_SET,
            declared.name,
            axes=list(map(self.set_item, declared.components)),
            arrays=checked.arrays_indexed_by(declared, self.program),
            convert=self.converter(declared),
        )

    def _array(self, declared: Input | Var) -> Item:
        default = declared.default if isinstance(declared, Input) else None
        return Item(
            Kind.INPUT if isinstance(declared, Input) else Kind.VARIABLE,
            declared.name,
            lowered.Type.__members__.get(declared.type.kind.upper(), lowered.Type.MEMBER),
            index=self.index(declared.index),
            values=self.set_item(declared.values),
            definition=self.optional(default),
            outside=self.optional(declared.outside),
            convert=self.converter(declared),
            is_learned=isinstance(declared, checked.Weight),
            lists_tuples=bool(declared.type.items),
        )

    def index(self, loop: checked.Loop) -> int:
        axes = [self.set_item(binder.set) for binder in loop.binders]
        return self.add(
            Item(Kind.INDEX, axes=axes, loop=self.loop(loop) if loop.is_filtered else ())
        )

    def set_item(self, expr: checked.Expr | None) -> int:
        """The item of a set that reads no bound name from outside it."""
        if expr is None:
            return -1
        if isinstance(expr, checked.Named) and isinstance(expr.declaration, Set):
            return self.item(expr.declaration)
        if expr not in self._items:
            self._items[expr] = self.add(Item(Kind.SET, definition=self._members(expr)))
        return self._items[expr]

    def _members(self, expr: checked.Expr) -> Expr:
        match expr:
            case checked.Call():
                return Expr(expr.operator, list(map(self.expr, expr.arguments)))
            case checked.Aggregate():
                return self._aggregate(expr)
        return Expr("named", number=self.set_item(expr))

    def optional(self, expr: checked.Expr | None) -> Expr | None:
        return None if expr is None else self.expr(expr)

    def expr(self, expr: checked.Expr) -> Expr:
        if expr in self.extremes:
            return Expr("bound", number=self.extremes[expr])
        if expr.type.is_set:
            return (
                Expr("named", number=self.set_item(expr))
                if is_closed(expr)
                else self._members(expr)
            )
        match expr:
            case checked.Literal():
                return Expr("literal", literal=expr.value)
            case checked.Bound():
                return Expr("bound", number=self.slot(expr.binder))
            case checked.Entry(declaration=array):
                op, indices = "input" if isinstance(array, Input) else "variable", expr.indices
                operands = list(map(self.expr, indices))
                return Expr(op, operands, self.item(array), is_constant=expr.is_constant)
            case checked.Call():
                return self._call(expr)
            case checked.Aggregate():
                return self._aggregate(expr)
        assert isinstance(expr, checked.External)
        raise NeedsPython(f"the extern `{expr.declaration.name}` is a Python function")

    def _call(self, call: checked.Call) -> Expr:
        if call.operator == "tuple" and (whole := repacked(call)):
            return self.expr(whole)
        name, operands = call.operator, list(map(self.expr, call.arguments))
        are_numbers = all(each.type in NUMBERS for each in call.arguments)

        def made(op: str, *parts: Expr, number: int = 0) -> Expr:
            return Expr(op, parts, number, is_constant=all(part.is_constant for part in parts))

        if name in ("<", "<=", ">", ">="):
            op = "precedes" if call.is_constant and not are_numbers else "<="
            at_most = made(op, *operands[:: 1 if name in ("<=", ">") else -1])
            return made("not", at_most) if name in ("<", ">") else at_most
        if name == "if":
            return made("select", operands[0], operands[2], operands[1])
        if name == "position":  # The number asks the same look-up for the place.
            return made("in", *operands, number=1)
        if name == "scheme_of":
            slot = self.slot(call)
            loop = [Binder(slot, operands[0], (), [], [])]
            labels = Expr("tuple", [Expr("bound", number=slot)], loop=loop)
            return made("call", labels, number=self.function(name, _scheme_of))
        if name == "join":
            text = operands[0]
            for part in operands[1:]:
                text = made("call", text, part, number=0)
            return text
        if name in FUNCTIONS and name not in _NATIVE_FUNCTIONS:
            return made("call", *operands, number=self.function(name, FUNCTIONS[name].compute))
        if name in ("==", "same"):
            self._note_literal(*call.arguments)
            self._note_literal(*call.arguments[::-1])
        # Members of sets from the data may turn out to be strings, which `+` joins.
        may_join = name == "+" and all(each.type.kind == "any" for each in call.arguments)
        return made("plus" if may_join else name, *operands)

    def _note_literal(self, other: checked.Expr, literal: checked.Expr) -> None:
        if not isinstance(literal, checked.Literal) or literal.type != STR:
            return
        text = literal.value
        if not (isinstance(other, checked.Entry) and isinstance(array := other.declaration, Var)):
            self.result.lookalikes |= {unicodedata.normalize(f, text) for f in ("NFC", "NFD")} - {
                text
            }
            return
        label = self.set_item(array.values), text
        is_outside = array.outside is not None and array.outside.value == text
        if not is_outside and label not in self.result.labels:
            self.result.labels.append(label)

    def _aggregate(self, aggregate: checked.Aggregate) -> Expr:
        name = _AGGREGATES.get(aggregate.operator, aggregate.operator)
        loop = self.loop(aggregate.loop, joins.of_aggregate(aggregate), not is_closed(aggregate))
        body = self.expr(guarded_body(aggregate))
        may_stop = aggregate.type == BOOL and self.safety.never_fails(aggregate)
        return Expr(name, [body], loop=loop, is_constant=body.is_constant, may_stop_early=may_stop)

    def slot(self, owner: object) -> int:
        slot = self._slots.setdefault(owner, len(self._slots))
        self.result.slots = len(self._slots)
        return slot

    def loop(
        self, loop: checked.Loop, found: Sequence[joins.Join] = (), is_nested: bool = False
    ) -> list[Binder]:
        """`found` are its joins, if they come from more than its `where`."""
        if len(loop.binders) > _DEEPEST_LOOP:
            raise NeedsPython("a quantifier has too many binders for the core")
        if found:
            return self._binders(loop, found, is_nested)
        # An index is lowered for its array and for its statement, which share its joins' indexes.
        if loop not in self._indexes:
            self._indexes[loop] = self._binders(loop, joins.of_loop(loop), is_nested)
        return self._indexes[loop]

    def _binders(
        self, loop: checked.Loop, found: Sequence[joins.Join], is_nested: bool
    ) -> list[Binder]:
        hoisted = self._hoisted(loop)
        binders: list[Binder] = []
        for binder, conditions, join in zip(loop.binders, loop.filters, found):
            slot, members = self.slot(binder), self.expr(binder.set)
            if own := [self.expr(each) for each, owner in hoisted.items() if owner is binder]:
                kept = Expr(
                    "members",
                    [Expr("bound", number=slot)],
                    loop=[Binder(slot, members, (), own, own)],
                )
                members = Expr("named", number=self.add(Item(Kind.SET, definition=kept)))
            limits, filters, tests = [], [], []
            for condition in (each for each in conditions if each not in hoisted):
                tests.append(self.expr(condition))
                if limit := join.limits.get(condition):
                    limits.append(Limit(self.expr(limit.value), *_LIMITS[limit.operator]))
                else:
                    filters.append(tests[-1])
            # A filter pays only if it spares an inner loop, or would be tested many times.
            idle: set[checked.Expr | None] = {*hoisted, *join.limits}
            if not (is_nested or binders):
                idle |= set(conditions) if len(loop.binders) > 1 else {s.filter for s in join.steps}
            lookup = lower_join(self, binder, members, join, idle)
            binders.append(Binder(slot, members, limits, filters, tests, lookup))
        return binders

    def _hoisted(self, loop: checked.Loop) -> dict[checked.Expr, checked.Binder]:
        """Conditions on one binder alone, which filter its set once rather than in the loop.

        None may pass anything that can fail, since that would then fail in fewer groundings.
        """
        hoisted: dict[checked.Expr, checked.Binder] = {}
        for binder, conditions in zip(loop.binders, loop.filters):
            if not is_closed(binder.set):
                break
            for condition in conditions:
                if never_fails(condition):
                    continue
                if not self.safety.never_fails(condition):
                    return hoisted
                if len(read := free_binders(condition)) == 1 and read <= set(loop.binders):
                    hoisted[condition] = read.pop()
        return hoisted


def _join(left: Any, right: Any) -> str:
    return str(require(left, STR) + require(right, STR))


def _scheme_of(labels: tuple[Any, ...]) -> str:
    scheme, doubt = tags.scheme_of(labels)
    if doubt:  # The core remembers a call's result, so this is said once.
        warnings.warn(doubt, CCMWarning, stacklevel=2)
    return scheme


def _precedes(left: Any, right: Any) -> bool:
    return bool(require(left, STR) <= require(right, STR))
