"""What is known about one open model: its statements, its names and its faults."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ccm.errors import CCMError, LimitError
from ccm.language.check.scope import Label
from ccm.language.check.statements import Checker, Reader
from ccm.language.source import Source, Span
from ccm.language.syntax.highlight import NAME
from ccm.language.syntax.tree import Node
from ccm.limits import Limits
from ccm.lsp.recovery import Statement, read_statements

_DECLARATION = re.compile(rf"\s*(set|input|var|def|extern|score|meso)\s+({NAME})")
_SETS = ("data_set", "tuple_set", "defined_set")
_DECLARING = (*_SETS, "input", "var", "def", "extern", "score", "meso")


@dataclass(frozen=True)
class Symbol:
    """A declared or bound name."""

    name: str
    kind: str
    """The keyword that declares it, or `label`, `bound name`, `parameter` or `constraint`."""
    span: Span
    context: Span
    """The statement or binder that introduces it."""
    visible_from: int = 0
    """The place in the open model after which it may be used."""


@dataclass(frozen=True)
class Problem:
    """An error, and where the open model shows it."""

    error: CCMError
    span: Span


class Analysis(Checker):
    """Checks a model statement by statement, and goes on after an error."""

    def __init__(self, source: Source, read: Reader) -> None:
        super().__init__(Limits(), read)
        self.source = source
        self.sources.append(source)
        self.statements: list[Statement] = []
        self.symbols: dict[str, Symbol] = {}
        self.quoted_labels: dict[str, Symbol] = {}
        self.problems: list[Problem] = []
        self._doubtful: set[str] = set()
        """Names that a broken statement may have meant to declare."""
        self._import_failed = False
        self._position = 0
        self._declaring = Span(source, 0, 0)
        try:
            self.scope.limits.require("max_source", len(source.text), "this model")
        except LimitError as error:
            self.problems.append(Problem(error, Span(source, 0, 0)))
            return
        self.statements = read_statements(source)
        for statement in self.statements:
            self._check(statement)

    def statement_at(self, offset: int) -> Statement | None:
        """The last statement that starts at or before this place."""
        return next((s for s in reversed(self.statements) if s.span.start <= offset), None)

    def statement(self, node: Node) -> None:
        """Check a statement of this model or of an imported one, and note what it declares."""
        if node.kind not in _DECLARING:
            super().statement(node)
            return
        kind = "set" if node.kind in _SETS else node.kind
        self._note(node.value.value, kind, node.value.span, node.span)
        super().statement(node)

    def declare_labels(self, node: Node, inside_braces: bool) -> None:
        """Also note where each label is first written."""
        super().declare_labels(node, inside_braces)
        if not inside_braces or node.kind not in ("name", "literal"):
            return
        label = Symbol(node.value, "label", node.span, self._declaring, self._position)
        if node.kind == "literal" and isinstance(node.value, str):
            self.quoted_labels.setdefault(node.value, label)
        elif isinstance(self.scope.declared.get(node.value), Label):
            self.symbols.setdefault(node.value, label)

    def _note(self, name: str, kind: str, span: Span, statement: Span) -> None:
        self._declaring = statement
        self.symbols.setdefault(name, Symbol(name, kind, span, statement, self._position))

    def _check(self, statement: Statement) -> None:
        span, error = statement.span, statement.error
        self._position = span.end
        try:
            if statement.node:
                self.statement(statement.node)
        except CCMError as failure:
            error = failure
        except RecursionError:
            error = LimitError("this statement nests too deeply", span)
        if error is None:
            return
        if statement.error or not self._is_consequence(error):
            here = error.span if error.span and error.span.source is self.source else span
            if not any(known.span == here for known in self.problems):
                self.problems.append(Problem(error, here))
        self._note_failure(span)

    def _is_consequence(self, error: CCMError) -> bool:
        """Whether a name is missing only because an earlier statement is broken."""
        if error.span is None or "is not declared" not in error.message:
            return False
        return self._import_failed or error.span.text in self._doubtful

    def _note_failure(self, span: Span) -> None:
        text = self.source.text[span.start : span.end]
        self._import_failed |= text.lstrip().startswith("import")
        if head := _DECLARATION.match(self.source.text, span.start, span.end):
            self._note(head[2], head[1], Span(self.source, *head.span(2)), span)
            self._doubtful.add(head[2])
            if head[1] in ("set", "input", "var"):
                self._doubtful.update(re.findall(NAME, text.partition("{")[2]))
