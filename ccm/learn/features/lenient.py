"""Constant expressions as features read them: what is missing is `none`, not an error."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE, Kind
from ccm.errors import Fault
from ccm.ground.entries import WORTH_HOISTING, input_array
from ccm.ground.evaluate.nodes import Const, Node
from ccm.ground.evaluate.operations import Operation
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.language.check.program import Aggregate, Binder, Call, Entry, Expr, External, Input
from ccm.language.check.types import STR
from ccm.language.functions import FUNCTIONS
from ccm.language.source import Span

_TAKES_NONE = ("and", "or", "if", "==", "same", "in", "size", "scheme_of", "tuple")
_GIVES_STRINGS = {name for name, function in FUNCTIONS.items() if function.gives == STR}


@dataclass(frozen=True, eq=False)
class _Computed(Expr):
    """An argument whose values are already known."""

    values: Array


class LenientGrounder(Grounder):
    """A missing entry is `none`, and so is a function of it. Conditions and sums take it as 0."""

    _results: dict[Hashable, Array]
    """For a function and its constant arguments: the result for each symbol, or -1."""
    _strict: Grounder

    @classmethod
    def sharing(cls, grounder: Grounder) -> LenientGrounder:
        """A lenient view of a grounder's chunk, which shares its sets, inputs and symbols."""
        lenient = object.__new__(cls)
        lenient.__dict__.update(grounder.__dict__, _results={}, _strict=grounder)
        return lenient

    def for_probes(self) -> Grounder | None:
        # The two agree where the strict one has a value, except on an extern of `none`.
        return None if self.context.functions else self._strict.for_probes()

    def apply(self, operation: Operation, arguments: Sequence[Node], span: Span | None) -> Node:
        """Caches string functions, which a window of features applies to each word many times."""
        text, *rest = (argument.value(self.no_variables) for argument in arguments)
        is_simple = text.ndim and text.dtype == CODE and not any(each.ndim for each in rest)
        if operation.name not in _GIVES_STRINGS or not is_simple:
            return super().apply(operation, arguments, span)
        key = operation, *((each.dtype, each.item()) for each in rest)
        known = self._results.get(key, text[:0])
        known = np.append(known, np.full(len(self.symbols.values) - len(known), -1, CODE))
        if len(rows := np.flatnonzero(known[text] < 0)):
            try:
                known[text[rows]] = operation.compute(self.symbols, text[rows], *rest)
            except Fault as fault:
                raise Fault(fault.message, int(rows[fault.row])) from None
        self._results[key] = known
        return Const(known[text], len(text))

    def _ground(self, expr: Expr, frame: Frame) -> Node:
        match expr:
            case _Computed():
                return Const(expr.values, frame.size)
            case Entry(declaration=Input() as declared):
                return Const(self._entry(declared, expr, frame), frame.size)
            case External():
                return self._function(expr, frame)
            case Call() if expr.operator not in _TAKES_NONE:
                return self._function(expr, frame)
            case Aggregate() if frame.size > WORTH_HOISTING:
                return self._once_each(expr, frame)
        return super()._ground(expr, frame)

    def _once_each(self, aggregate: Aggregate, frame: Frame) -> Node:
        """In a table of pairs, a loop that reads only one of the two runs once for each."""
        bound = list(_binders(frame))
        read = [binder for binder in bound if binder in aggregate.uses]
        if len(read) == len(bound):
            return super()._ground(aggregate, frame)
        firsts, groups = ragged.group(frame.instance, *map(frame.column, read))
        try:
            return super()._ground(aggregate, frame.take(firsts)).take(groups)
        except Fault as fault:
            raise Fault(fault.message, int(firsts[fault.row])) from fault.__cause__

    def _narrow(self, node: Node, kind: Kind, expr: Expr) -> Node:
        values = node.value(self.no_variables)
        if (missing := self._is_none(values)).any():
            node = Const(np.where(missing, self.symbols.intern([0])[0], values), node.size)
        return super()._narrow(node, kind, expr)

    def _entry(self, declared: Input, entry: Entry, frame: Frame) -> Array:
        array = input_array(self, declared)
        slots = array.slots(frame.instance, [self.constant(i, frame) for i in entry.indices])
        missing = slots < 0 if declared.outside is None else np.zeros(frame.size, bool)
        if array.is_missing is not None:
            missing |= array.is_missing[slots]
        if not missing.any():
            return array.values[slots]
        if array.absence and (absent := np.isin(frame.instance, list(array.absence))).any():
            row = int(absent.argmax())
            hint = array.absence[int(frame.instance[row])]
            raise Fault(f"the data has no input `{declared.name}`{hint}", row)
        rows = np.flatnonzero(~missing)
        return self._among_nones(array.values[slots[rows]], rows, frame.size)

    def _function(self, call: Call | External, frame: Frame) -> Node:
        arguments = [self.constant(a, frame) for a in call.arguments if not a.type.is_set]
        missing = np.zeros(frame.size, bool)
        for values in arguments:
            missing |= self._is_none(values)
        if not missing.any():
            return super()._ground(_with_arguments(call, arguments), frame)
        rows = np.flatnonzero(~missing)
        known = _with_arguments(call, [ragged.pick(values, rows) for values in arguments])
        results = self.constant(known, frame.take(rows))
        return Const(self._among_nones(results, rows, frame.size), frame.size)

    def _is_none(self, values: Array) -> Array:
        return values == self.symbols.constant(None) if values.dtype == CODE else np.array(False)

    def _among_nones(self, values: Array, rows: Array, size: int) -> Array:
        codes = np.full(size, self.symbols.constant(None))
        codes[rows] = self.symbols.widen(values, Kind.SYMBOL)
        return codes


def _binders(frame: Frame) -> Iterator[Binder]:
    while frame.parent and frame.binder:
        yield frame.binder
        frame = frame.parent


def _with_arguments(call: Call | External, arguments: list[Array]) -> Expr:
    """Those after the given ones, such as the set of a `position`, stay."""
    computed = (_Computed(a.span, a.type, values) for a, values in zip(call.arguments, arguments))
    return replace(call, arguments=(*computed, *call.arguments[len(arguments) :]))
