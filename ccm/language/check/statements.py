"""Statements, checked in order into a `Program`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ccm.errors import LimitError, ModelError, show
from ccm.language.check import types
from ccm.language.check.constraints import check_constraint, without_globals
from ccm.language.check.expressions import check_expr, check_names, check_set
from ccm.language.check.indexes import check_index
from ccm.language.check.operators import expect, expect_constant, expect_value
from ccm.language.check.program import (
    Constraint,
    Declaration,
    Entry,
    Expr,
    Extern,
    Input,
    Literal,
    Meso,
    Program,
    Score,
    Set,
    Show,
    Var,
    Weight,
    spelled_out,
)
from ccm.language.check.scope import Def, Label, Scope
from ccm.language.check.scores import check_meso, check_score
from ccm.language.check.shows import check_show
from ccm.language.source import Source, Span
from ccm.language.syntax.parser import parse_model
from ccm.language.syntax.tree import Node
from ccm.limits import Limits

Reader = Callable[[str], Source]


def read_source(path: str) -> Source:
    try:
        return Source(Path(path).read_text("utf-8-sig"), path)
    except OSError as error:
        raise ModelError(f"cannot read this model: {error.strerror}", path=path) from None
    except ValueError as error:
        raise ModelError(f"this model is not UTF-8 text: {error}", path=path) from None


def check_program(sources: Iterable[Source], limits: Limits, read: Reader = read_source) -> Program:
    """Check the sources as one model; `read` fetches the files that they import."""
    checker = Checker(limits, read)
    try:
        for source in sources:
            checker.include(source)
    except RecursionError:
        raise LimitError("this model nests too deeply", checker.current) from None
    return checker.program()


def _taken(weight: Weight, span: Span) -> ModelError:
    key = f"`{weight.name}` is the data's key for the learned weight of `{weight.table}`"
    return ModelError(f"{key}, so nothing else can have that name", span)


class Checker:
    def __init__(self, limits: Limits, read: Reader = read_source) -> None:
        self.read = read
        self.scope = Scope(limits)
        self.sources: list[Source] = []
        self.constraints: list[Constraint] = []
        self.weights: dict[str, Weight] = {}
        self.gold: list[Constraint] = []
        self.shows: list[Show] = []
        self.terms: list[Expr] = []
        self.senses: dict[str, Node] = {}
        """The first statement that maximises, and the first that minimises."""
        self.current: Span | None = None

    def program(self) -> Program:
        return Program(
            tuple(self.sources),
            self.scope.limits,
            {**self.scope.declared, **self.weights},
            tuple(self.constraints),
            tuple(self.terms),
            "minimize" in self.senses,
            tuple(self.gold),
            self.scope.warnings,
            tuple(self.shows),
        )

    def include(self, source: Source) -> None:
        self.scope.limits.require("max_source", len(source.text), source.path or "this model")
        self.sources.append(source)
        for statement in parse_model(source):
            self.current = statement.span
            self.statement(statement)

    def statement(self, node: Node) -> None:
        match node.kind:
            case "data_set" | "tuple_set" | "defined_set":
                self.declare(self.set(node))
            case "input":
                self.declare(self.input(node))
            case "var":
                self.declare(self.var(node))
            case "def":
                self.declare(self.definition(node))
            case "extern":
                self.declare(Extern(node.value.value, node.value.span))
            case "import":
                self.import_(node.value)
            case "score" | "meso":
                self.sense("maximize", node)
                self.table((check_score if node.kind == "score" else check_meso)(node, self.scope))
            case "maximize" | "minimize":
                self.sense(node.kind, node)
                term = expect(check_expr(node.value, self.scope), types.REAL)
                self.terms.append(without_globals(term))
            case "constraint":
                self.constraint(node)
            case "gold":
                self.gold.append(check_constraint("gold", node.value, node.span, self.scope))
            case "show" | "show_members":
                self.shows.append(check_show(node, self.scope))

    def declare(self, declaration: Declaration) -> None:
        if declaration.name in self.weights:
            raise _taken(self.weights[declaration.name], declaration.span)
        self.scope = self.scope.declare(declaration)

    def table(self, table: Score | Meso) -> None:
        self.declare(table)
        if isinstance(table.weight, Entry) and isinstance(own := table.weight.declaration, Weight):
            rules = (rule.name for rule in self.constraints)
            if own.name in self.scope or own.name in rules:
                raise _taken(own, own.span)
            self.weights[own.name] = own

    def set(self, node: Node) -> Set:
        name, body = node.parts
        if node.kind == "data_set":
            default = spelled_out(self.labelled_set(body)) if body else None
            if body and set(map(type, default or [None])) != {str}:
                raise ModelError("after `or`, list the set's labels, as in `{a, b}`", body.span)
            return Set(name.value, name.span, types.ANY, default=default)
        if node.kind == "defined_set":
            definition = self.labelled_set(body)
            return Set(name.value, name.span, definition.type.member, definition)
        if body.kind != "tuple":
            raise ModelError(
                "expected sets such as `(Nodes, Nodes)`; to define, use `=`", body.span
            )
        components = tuple(check_set(part, self.scope) for part in body.parts)
        member = types.Type("tuple", tuple(part.type.member for part in components))
        return Set(name.value, name.span, member, components=components)

    def labelled_set(self, node: Node) -> Expr:
        """A set in a declaration, where a new bare name between braces declares a label."""
        self.declare_labels(node, inside_braces=False)
        return check_set(node, self.scope)

    def declare_labels(self, node: Node, inside_braces: bool) -> None:
        if node.kind in ("members", "tuple") or (node.kind == "sum" and not inside_braces):
            for part in node.parts:
                self.declare_labels(part, inside_braces or node.kind == "members")
        elif inside_braces and node.kind == "name" and node.value not in self.scope:
            self.declare(Label(node.value, node.span))
        elif inside_braces and node.kind == "literal" and node.span.text.isalpha():
            word = node.span.text
            raise ModelError(f'`{word}` is a reserved word; as a label, write "{word}"', node.span)

    def input(self, node: Node) -> Input:
        name, index, kind, outside, default = node.parts
        values = None
        if kind.kind == "name" and kind.value not in self.scope:
            if kind.value not in types.BUILT_IN:
                raise self.scope.unknown(kind, types.BUILT_IN)
            value_type = types.BUILT_IN[kind.value]
        else:
            values = self.labelled_set(kind)
            value_type = values.type.member
        fallback = None
        if default:
            fallback = expect_constant(expect_value(check_expr(default, self.scope)), "a default")
            if value_type in (*types.NUMBERS, types.STR) and fallback.type != types.NONE:
                expect(fallback, value_type)
        loop = check_index(index, self.scope)[0]
        return Input(
            name.value, name.span, loop, value_type, values, self.outside(outside), fallback
        )

    def var(self, node: Node) -> Var:
        name, index, kind, outside = node.parts
        if (
            kind.kind == "name"
            and kind.value in ("int", "real", "str")
            and kind.value not in self.scope
        ):
            raise ModelError("a variable needs a finite set, such as `0..9` or `bool`", kind.span)
        values = self.labelled_set(kind)
        loop = check_index(index, self.scope)[0]
        return Var(name.value, name.span, loop, values.type.member, values, self.outside(outside))

    def outside(self, node: Node | None) -> Literal | None:
        if node is None:
            return None
        value = check_expr(node, self.scope)
        if not isinstance(value, Literal):
            raise ModelError("`outside` takes a label, a number, a Boolean or `none`", node.span)
        return value

    def definition(self, node: Node) -> Def:
        name, parameters, body = node.parts
        names = parameters.parts if parameters else ()
        inner = self.scope
        for parameter in names:
            inner = inner.bind(parameter, Expr(parameter.span, types.ANY))
        try:
            check_names(body, inner) if names else check_expr(body, inner)
        except ModelError as error:
            if error.span and error.span.text == name.value and name.value not in inner:
                raise ModelError(
                    f"`{name.value}` cannot use itself: no recursion", error.span
                ) from None
            raise
        return Def(name.value, name.span, names, body, self.scope)

    def import_(self, target: Node) -> None:
        folder = os.path.dirname(target.span.source.path or "")
        path = os.path.normpath(os.path.join(folder, target.value))
        try:
            source = self.read(path)
        except ModelError as error:
            raise ModelError(f"cannot import {show(path)}: {error.message}", target.span) from None
        included = {os.path.realpath(known.path) for known in self.sources if known.path}
        if os.path.realpath(source.path or path) not in included:
            self.include(source)

    def sense(self, sense: str, node: Node) -> None:
        self.senses.setdefault(sense, node)
        if len(self.senses) > 1:
            other = self.senses["maximize"]
            raise ModelError(
                f"`minimize` cannot stand with the `{other.kind}` on line {other.span.line}; "
                "write `maximize -(…)`",
                node.span,
            )

    def constraint(self, node: Node) -> None:
        name, body, *softness = node.parts
        for earlier in self.constraints if name else ():
            if earlier.name == name.value:
                message = f"line {earlier.span.line} already has a constraint `{name.value}`"
                raise ModelError(message, name.span)
        title = name.value if name else None
        if title in self.weights:
            raise _taken(self.weights[title], name.span)
        self.constraints.append(check_constraint(title, body, node.span, self.scope, *softness))
