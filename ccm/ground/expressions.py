"""Checked expressions to ground ones: constants are folded, and what reads variables stays."""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.members import Sets
from ccm.data.ragged import Array
from ccm.data.sets import GivenSet, Instance, read_set
from ccm.data.values import Kind, Symbols, kind_of, refuse
from ccm.errors import CCMError, DataError, Fault, ModelError, show, suggestion
from ccm.ground import guards
from ccm.ground.budget import Budget
from ccm.ground.context import Context
from ccm.ground.entries import WORTH_HOISTING, InputArray, ground_entry
from ccm.ground.evaluate import supports
from ccm.ground.evaluate.bounds import bounds, may_be_infinite
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Node, Pick, Reduce, interleave
from ccm.ground.evaluate.operations import OPERATIONS, Operation, external
from ccm.ground.frame import Frame
from ccm.ground.indexes import Index
from ccm.ground.loops import Grid
from ccm.ground.sets import ground_set
from ccm.ground.variables import VariableArray
from ccm.language import tags
from ccm.language.check import joins, types
from ccm.language.check.loops import guarded_body, is_closed, repacked
from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Declaration,
    Entry,
    Expr,
    External,
    Input,
    Literal,
    Loop,
    Set,
    Var,
)
from ccm.language.source import Span

_REDUCTIONS = {"forall": "and", "exists": "or", "sum": "+"}


@dataclass
class _NoVariables:
    symbols: Symbols

    def read(self, ids: Array, dtype: np.dtype) -> Array:
        raise AssertionError("a constant expression read a variable")


class Grounder:
    """Grounds expressions over one chunk. Sets, indexes and inputs are made when first used."""

    variables: dict[Var, VariableArray]
    domains: Domains

    def __init__(self, context: Context, instances: Sequence[Instance]) -> None:
        self.context = context
        self.program = context.program
        self.limits = context.program.limits
        self.instances = instances
        self.symbols = Symbols()
        self.no_variables = _NoVariables(self.symbols)
        self.root = Frame.of_instances(len(instances))
        self.budget = Budget(self.limits, "this model", None)
        self.given_sets: dict[Set, GivenSet] = {}
        self.sets: dict[Set, Sets] = {}
        self.indexes: dict[Declaration, Index] = {}
        self.inputs: dict[Input, InputArray] = {}
        self.externs: dict[str, Operation] = {}

    def over(self, instances: Sequence[Instance]) -> Grounder:
        """A grounder for other instances, which have the same sets and indexes."""
        other = self._copy()
        other.instances, other.inputs, other.externs = instances, {}, {}
        other.budget = Budget(self.limits, "this model", None)
        return other

    def share_symbols(self, other: Grounder) -> None:
        """Use the other's symbol codes, so that its nodes are valid here. Call before grounding."""
        self.symbols, self.no_variables = other.symbols, other.no_variables

    def for_statement(self, title: str, span: Span | None) -> Grounder:
        """The same grounder with a fresh budget, whose errors name that statement."""
        other = self._copy()
        other.budget = Budget(self.limits, title, span)
        return other

    def for_probes(self) -> Grounder | None:
        """The grounder that evaluates the probes and keys of a join; None to make no look-ups."""
        return self.for_statement(self.budget.title, self.budget.span)

    def _copy(self) -> Grounder:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def given_set(self, declared: Set) -> GivenSet:
        if declared not in self.given_sets:
            self.given_sets[declared] = read_set(declared, self.program, self.instances)
        return self.given_sets[declared]

    def expand(self, loop: Loop, frame: Frame) -> Frame:
        return Grid(self, loop, joins.of_loop(loop)).expand(frame)

    def node(self, expr: Expr, frame: Frame, kind: Kind | None = None) -> Node:
        """The expression in each row of the frame, as a value of that kind."""
        if not frame.size:
            return Const(False, 0)
        try:
            node = self._ground(expr, frame)
            return node if kind is None or node.kind <= kind else self._narrow(node, kind, expr)
        except Fault as fault:
            raise self.error(fault.message, expr, frame, fault.row) from fault.__cause__

    def formula(self, expr: Expr, frame: Frame) -> Node:
        return self.node(expr, frame, Kind.BOOL)

    def number(self, expr: Expr, frame: Frame) -> Node:
        return self.node(expr, frame, Kind.NUMBER)

    def constant(self, expr: Expr, frame: Frame, kind: Kind | None = None) -> Array:
        return self.node(expr, frame, kind).value(self.no_variables)

    def error(self, message: str, expr: Expr, frame: Frame, row: int) -> CCMError:
        bindings = frame.bindings(min(row, frame.size - 1), self.symbols)
        if bindings:
            values = ", ".join(f"{name} = {show(value)}" for name, value in bindings.items())
            message = f"at {values}: {message}"
        from_data = any(isinstance(used, Input) for used in expr.uses)
        return (DataError if from_data else ModelError)(message, expr.span)

    def apply(self, operation: Operation, arguments: Sequence[Node], span: Span | None) -> Node:
        """The operation on these nodes, folded if they are constants.

        If some values of the variables would make it fail, the `Fault` is raised now, so that an
        error never depends on the scores or the solver.
        """
        varying = [argument for argument in arguments if not isinstance(argument, Const)]
        if not varying:
            constants = (argument.value(self.no_variables) for argument in arguments)
            return Const(operation.compute(self.symbols, *constants), arguments[0].size)
        if len(varying) == 1 and isinstance(pick := varying[0], Pick):
            inner = [pick.results if a is pick else a.take(pick.owners) for a in arguments]
            try:
                return Pick(pick.conditions, self.apply(operation, inner, span), pick.counts, span)
            except Fault as fault:
                raise Fault(fault.message, int(pick.owners[fault.row])) from fault.__cause__
        kind = operation.gives
        if operation.may_fail:
            results = supports.try_out(Apply(operation, arguments, Kind.SYMBOL, span), self.domains)
            kind = kind_of(results) if kind is None else kind
        if kind is None:
            kind = max(branch.kind for branch in arguments[1:])
        return Apply(operation, arguments, kind, span)

    def _narrow(self, node: Node, kind: Kind, expr: Expr) -> Node:
        """The node as a formula or as a number, which is a fault if it can be anything else."""
        if node.kind == Kind.NUMBER and expr.type != types.BOOL:
            raise Fault("expected a formula, but this is a number; compare it with something")
        conversion = OPERATIONS["as formula" if kind == Kind.BOOL else "as number"]
        return self.apply(conversion, [node], expr.span)

    def _ground(self, expr: Expr, frame: Frame) -> Node:
        match expr:
            case Bound():
                return Const(frame.column(expr.binder), frame.size)
            case Literal():
                return Const(self.symbols.constant(expr.value), frame.size)
            case Entry():
                return ground_entry(self, expr, frame)
            case Call():
                return self._call(expr, frame)
            case Aggregate():
                return self._aggregate(expr, frame)
        assert isinstance(expr, External)
        operation = self._extern(expr)
        if not expr.arguments:
            return Const(operation.compute(self.symbols), frame.size)
        return self.apply(operation, [self.node(a, frame) for a in expr.arguments], expr.span)

    def _extern(self, call: External) -> Operation:
        name = call.declaration.name
        if name not in self.externs:
            if name not in self.context.functions:
                raise ModelError(
                    f"no function was supplied for the extern `{name}`; pass it in `functions=`, "
                    "or with `--plugin`",
                    call.span,
                )
            self.externs[name] = external(name, self.context.functions[name])
        return self.externs[name]

    def _call(self, call: Call, frame: Frame) -> Node:
        name, operands, span = call.operator, call.arguments, call.span
        match name:
            case "and" | "or":
                return guards.connective(self, name, operands, frame, span)
            case "if":
                return guards.conditional(self, operands[0], operands[1], operands[2], frame, span)
            case "<" | "<=" | ">" | ">=" | "==" | "same":
                return self._comparison(call, frame)
            case "in":
                return self._membership(call, frame)
            case "position":
                return self._position(call, frame)
            case "tuple" if whole := repacked(call):
                return self.node(whole, frame)
            case "size":
                return Const(ground_set(self, operands[0], frame).count, frame.size)
            case "scheme_of":
                return self._scheme_of(ground_set(self, operands[0], frame), frame)
            case "alldifferent" if not operands:
                return Const(True, frame.size)
            case "min" | "max" | "alldifferent":
                kind = None if name == "alldifferent" else Kind.NUMBER
                nodes = [self.node(operand, frame, kind) for operand in operands]
                return self._reduce(name, *interleave(nodes, self.symbols), span)
            case "+" if all(operand.type == types.ANY for operand in operands):
                nodes = [self.node(operand, frame) for operand in operands]
                strings = any(node.kind == Kind.SYMBOL for node in nodes)
                return self.apply(OPERATIONS["plus" if strings else "+"], nodes, span)
        operation = OPERATIONS[name]
        nodes = [self.node(operand, frame, operation.takes) for operand in operands]
        if name == "*" and all(n.kind == Kind.BOOL and not isinstance(n, Const) for n in nodes):
            operation = OPERATIONS["and"]
        if name in ("/", "//", "%"):
            refuse(nodes[1].value(self.no_variables) == 0, "division by zero")
        return self.apply(operation, nodes, span)

    def _scheme_of(self, labels: Sets, frame: Frame) -> Node:
        rows = range(1 if labels.is_shared else frame.size)
        lists = [tuple(labels.members(row, self.symbols)) for row in rows]
        verdicts = {each: tags.scheme_of(each) for each in dict.fromkeys(lists)}
        for doubt in filter(None, (verdict.doubt for verdict in verdicts.values())):
            self.context.warn_once(doubt, doubt)
        schemes = self.symbols.intern([verdicts[each].scheme for each in lists])
        return Const(schemes.reshape(()) if labels.is_shared else schemes, frame.size)

    def _comparison(self, call: Call, frame: Frame) -> Node:
        name, span = call.operator, call.span
        is_order = name not in ("==", "same")
        kind = Kind.NUMBER if is_order and not call.is_constant else None
        sides = [self.node(side, frame, kind) for side in call.arguments]
        for side in () if call.is_constant else sides:
            if (
                side.kind == Kind.NUMBER
                and isinstance(side, Apply | Reduce)
                and may_be_infinite(side)
            ):
                bounds(side, self.domains)  # Refuses `inf - inf`.
        if not is_order:
            self._check_label(*call.arguments)
            self._check_label(*call.arguments[::-1])
            return self.apply(OPERATIONS[name], sides, span)
        at_most = self.apply(OPERATIONS["<="], sides[:: 1 if name in ("<=", ">") else -1], span)
        return self.apply(OPERATIONS["not"], [at_most], span) if name in ("<", ">") else at_most

    def _check_label(self, entry: Expr, label: Expr) -> None:
        """Warn if a variable is compared with a label that its set, from the data, lacks."""
        if not isinstance(label, Literal) or label.type != types.STR:
            return
        if not (isinstance(entry, Entry) and isinstance(variable := entry.declaration, Var)):
            self._check_unicode_form(label)
            return
        if variable.outside and variable.outside.value == label.value:
            return
        values = self.variables[variable].values
        found = values.position(self.symbols.constant(label.value), self.symbols)
        if found.min() < 0:
            hint = suggestion(label.value, values.members(int(found.argmin()), self.symbols))
            self.context.warn_once(
                (variable, label.value),
                f"line {label.span.line}: `{variable.name}` cannot be {show(label.value)}, which "
                f"is not in `{variable.values.span.text}`, so the comparison is false{hint}",
            )

    def _check_unicode_form(self, label: Literal) -> None:
        others = {unicodedata.normalize(form, label.value) for form in ("NFC", "NFD")}
        if any(other in self.symbols.codes for other in others - {label.value}):
            self.context.warn_once(
                ("form", label.value),
                f"line {label.span.line}: the data has {show(label.value)} in another Unicode "
                "form (NFC or NFD), which is not equal to it",
            )

    def _membership(self, call: Call, frame: Frame) -> Node:
        value, sets = (
            self.node(call.arguments[0], frame),
            ground_set(self, call.arguments[1], frame),
        )
        contains = Operation(
            "in",
            lambda symbols, rows, x: sets.take(rows).position(x, symbols) >= 0,
            gives=Kind.BOOL,
        )
        rows = Const(0 if sets.is_shared else np.arange(frame.size), frame.size)
        return self.apply(contains, [rows, value], call.span)

    def _position(self, call: Call, frame: Frame) -> Node:
        member, members = call.arguments
        value, sets = self.node(member, frame), ground_set(self, members, frame)

        def position(symbols: Symbols, rows: Array, x: Array) -> Array:
            found = np.asarray(sets.take(rows).position(x, symbols))
            if ragged.any_negative(found):
                row = int(found.argmin())
                stranger, is_sure = symbols.item(x, row), member.is_constant
                hint = suggestion(stranger, sets.members(symbols.item(rows, row), symbols))
                subject = "" if is_sure else f"`{member.span.text}` can be "
                raise Fault(
                    f"{subject}{show(stranger)}{'' if is_sure else ', which'} is not in "
                    f"`{members.span.text}`, so it has no position there"
                    + (hint if isinstance(stranger, str) else ""),
                    row,
                )
            return found

        rows = Const(0 if sets.is_shared else np.arange(frame.size), frame.size)
        operation = Operation("position", position, gives=Kind.NUMBER, may_fail=True)
        return self.apply(operation, [rows, value], call.span)

    def _aggregate(self, aggregate: Aggregate, frame: Frame) -> Node:
        name = _REDUCTIONS.get(aggregate.operator, aggregate.operator)
        is_repeated = frame.size > WORTH_HOISTING + self.root.size and aggregate.is_constant
        if is_repeated and is_closed(aggregate):
            with contextlib.suppress(CCMError):  # The fault may be in an instance with no row here.
                return self.node(aggregate, self.root).take(frame.instance)
        inner = Grid(self, aggregate.loop, joins.of_aggregate(aggregate), aggregate).expand(frame)
        counts = np.bincount(inner.rows_in(frame), minlength=frame.size)
        if name in ("min", "max"):
            refuse(counts == 0, f"`{name}` of nothing has no value")
        kind = {"and": Kind.BOOL, "or": Kind.BOOL, "alldifferent": None}.get(name, Kind.NUMBER)
        body = self.node(guarded_body(aggregate), inner, kind)
        return self._reduce(name, body, counts, aggregate.span)

    def _reduce(self, name: str, body: Node, counts: Array, span: Span) -> Node:
        node = Reduce(name, body, counts, span)
        if isinstance(body, Const):
            return Const(node.compute(ragged.full(body.constant, body.size)), node.size)
        return node
