"""The text of `ccm rule`: declarations, then a formula whose undeclared names are Booleans."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ccm.errors import ModelError
from ccm.language.check import types
from ccm.language.check.constraints import check_constraint
from ccm.language.check.program import Constraint, Program, Var
from ccm.language.check.scope import Scope, target_names
from ccm.language.check.statements import Checker
from ccm.language.source import Source, Span
from ccm.language.syntax.parser import parse_formula, parse_model
from ccm.language.syntax.tree import Node
from ccm.limits import Limits

_QUOTED = r"""("[^"\n]*"|'[^'\n]*'|#[^\n]*)"""
_COEFFICIENT = r"\b\d+(?!\d|[eE][+-]?\d)(?=[\w(])"
_NEGATED = (
    r"(?:\bnot\b|¬)\s*(?:(?:not\b|¬)\s*)*(?:(?!in\b)\w++(?:\[[^][]*\])?+(?![(\[])|\([^()]*\))"
)
_STATEMENT = re.compile(
    r"(?:\s|#[^\n]*\n)*(?:(?:set|input|var|def|extern|score|meso)\s+(?!(?:and|x?or|in|not)\b)\w"
    r"|import\s*[\"']|(?:constraint|gold)\b\s*\w*\s*:|(?:maximize|minimize)\b)"
)
_WITH_FORMULAS = ("constraint", "def", "maximize", "minimize")
_LINEAR_SIGNS = ("<=", ">=", "==", "<", ">")


def read_rule(text: str) -> Checker:
    """A checker that has taken in the text."""
    if not isinstance(text, str):
        raise ModelError(f"a formula must be text, not {type(text).__name__}")
    checker, source = Checker(Limits()), Source.of(text)
    checker.scope.limits.require("max_source", len(source.text), "this formula")
    checker.sources.append(source)
    statements = _statements(source)
    for statement in statements:
        if statement.kind in _WITH_FORMULAS:
            declare_booleans(checker, statement)
        checker.statement(statement)
    if not (checker.constraints or checker.terms):
        raise ModelError("there is no formula here; write one after the declarations")
    return checker


def read_formula(program: Program, text: str) -> Constraint:
    """A formula over a model's declarations, as a hard rule."""
    node, scope = parse_formula(Source.of(text)), Scope(program.limits, program.declarations)
    return check_constraint(None, node, node.span, scope)


def read_inequality(checker: Checker, text: str) -> Constraint:
    """A user's own row, where `a = b`, `2a` and `not b` may stand as they do on paper."""
    text = re.sub(rf"{_QUOTED}|{_NEGATED}", lambda found: found[1] or f"({found[0]})", text)
    text = re.sub(rf"{_QUOTED}|(?<![<>=!])=(?![=>])", lambda found: found[1] or "==", text)
    text = re.sub(rf"{_QUOTED}|{_COEFFICIENT}", lambda found: found[1] or f"{found[0]} * ", text)
    node = parse_formula(Source.of(text))
    _require_inequalities(node)
    declare_booleans(checker, node)
    return check_constraint(None, node, node.span, checker.scope)


def declare_booleans(checker: Checker, node: Node) -> None:
    """Declare each name that the node uses and nothing has declared."""
    for name in list(_free_names(node, checker.scope, frozenset())):
        if name.value not in checker.scope:
            kind = Node("name", ("bool",), name.span)
            checker.statement(Node("var", (name, None, kind, None), name.span))


def _statements(source: Source) -> Sequence[Node]:
    """The formula starts after a `;`, on a new line, or where the declarations cannot go on."""
    text = re.sub(f"{_QUOTED}|;", lambda found: found[1] or " ", source.text)
    marks = [k for k in reversed(range(len(text))) if text[k] != source.text[k]]
    last = next((k for k in marks if text[k:].strip()), None)
    if last is not None and not _STATEMENT.match(text, last):
        if text[:last].strip() and not _STATEMENT.match(text):
            message = "only declarations go before a `;`; join formulas with `and`"
            raise ModelError(message, Span(source, last, last + 1))
        return _split(source, text, last)
    if not _STATEMENT.match(text):
        return _split(source, text, 0) if text.strip() else ()
    lines = [found.start() for found in re.finditer("\n", text)]
    try:
        statements = _declarations(source, text)
    except ModelError as error:
        stuck = error.span.start if error.span else 0
        for start in (*reversed([k for k in lines if k < stuck][-1:]), stuck):
            try:
                return _split(source, text, start)
            except ModelError as other:
                if other.span and error.span and other.span.start > error.span.start:
                    error = other
        raise error from None
    return statements


def _split(source: Source, text: str, start: int) -> Sequence[Node]:
    declarations = _declarations(source, text[:start])
    try:
        formula = _moved(
            parse_formula(Source(re.sub(".", " ", text[:start]) + text[start:])), source
        )
    except ModelError as error:
        raise _moved_error(error, source) from None
    return *declarations, Node("constraint", (None, formula, None), formula.span)


def _declarations(source: Source, text: str) -> Sequence[Node]:
    try:
        return [_moved(statement, source) for statement in parse_model(Source(text))]
    except ModelError as error:
        raise _moved_error(error, source) from None


def _moved(node: Node, source: Source) -> Node:
    """The node with its places in the text as the user wrote it."""
    parts = tuple(_moved(part, source) if isinstance(part, Node) else part for part in node.parts)
    return Node(node.kind, parts, Span(source, node.span.start, node.span.end))


def _moved_error(error: ModelError, source: Source) -> ModelError:
    return ModelError(error.message, error.span and Span(source, error.span.start, error.span.end))


def _free_names(node: Node, scope: Scope, bound: frozenset[str]) -> Iterator[Node]:
    """The names that stand for values. The checker reports a misspelt label or set."""
    children = list(node.children())
    match node.kind:
        case "name":
            if node.value not in bound and node.value != "bool":
                yield node
        case "entry" | "call":
            children = children[1:]
        case "binder":
            children = []
        case "constraint":
            # A penalty is constant.
            children = [node.parts[1]]
        case "def":
            name, parameters, body = node.parts
            bound |= {each.value for each in (name, *(parameters.parts if parameters else ()))}
            children = [body]
        case "comparison" if any(_has_labels(child, scope) for child in children):
            children = [child for child in children if child.kind not in ("name", "members")]
    for loop in (child for child in children if child.kind == "loop"):
        for binder in loop.parts[0].parts:
            bound |= {name.value for name in target_names(binder.parts[0])}
    for child in children:
        yield from _free_names(child, scope, bound)


def _has_labels(node: Node, scope: Scope) -> bool:
    name = node.parts[0] if node.kind == "entry" else node
    declared = scope.declared.get(name.value) if name.kind == "name" else None
    return isinstance(declared, Var) and declared.type == types.STR


def _require_inequalities(node: Node) -> None:
    if node.kind in ("forall", "conjunction"):
        for part in node.parts[1:] if node.kind == "forall" else node.parts:
            _require_inequalities(part)
    elif node.kind != "comparison" or any(s.value not in _LINEAR_SIGNS for s in node.parts[1::2]):
        raise ModelError(
            "expected a linear inequality or equation, such as `a <= b + c`", node.span
        )
