"""Parsing a model that is being typed: one broken statement leaves the others readable."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ccm.errors import CCMError, LimitError, ModelError
from ccm.language.source import Source, Span
from ccm.language.syntax.diagnosis import RESERVED, STATEMENTS
from ccm.language.syntax.highlight import CLAUSES, NAME, one_of
from ccm.language.syntax.parser import parse_model
from ccm.language.syntax.tree import Node

# On an indented line, a word such as `score` may be a name; what follows it tells.
_STATEMENT_START = re.compile(
    rf"^(?:{one_of(STATEMENTS)}(?!\[)"
    rf"|[ \t]+{one_of(STATEMENTS)}[ \t]+(?!{one_of((*RESERVED, *CLAUSES))})(?:{NAME}|[\"'])"
    rf"|[ \t]+(?:constraint|gold)[ \t]*:)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Statement:
    """A statement's text, with its tree or else its syntax error."""

    span: Span
    node: Node | None = None
    error: CCMError | None = None


def read_statements(source: Source) -> list[Statement]:
    """The statements of a model, broken ones included."""
    whole = _attempt(Span(source, 0, len(source.text)))
    if not isinstance(whole, CCMError):
        return whole
    starts = sorted({0, *(match.start() for match in _STATEMENT_START.finditer(source.text))})
    pieces = [Span(source, *ends) for ends in zip(starts, [*starts[1:], len(source.text)])]
    return [statement for piece in pieces for statement in _salvage(piece)]


def _salvage(piece: Span) -> Iterator[Statement]:
    outcome = _attempt(piece)
    if not isinstance(outcome, CCMError):
        yield from outcome
        return
    # A fault on an unindented line, such as a misspelt keyword, spares what is above it.
    source, fault = piece.source, outcome.span or piece
    line_start = source.text.rfind("\n", 0, fault.start) + 1
    if line_start > piece.start and not source.text[line_start : line_start + 1].isspace():
        above = _attempt(replace(piece, end=line_start))
        if not isinstance(above, CCMError):
            yield from above
            piece = replace(piece, start=line_start)
    yield Statement(piece, error=outcome)


def _attempt(piece: Span) -> list[Statement] | CCMError:
    """Parse a part of a source, with the positions and line numbers of the whole."""
    padding = "\n" * (piece.line - 1)
    shift = piece.start - len(padding)

    def placed(span: Span) -> Span:
        return Span(piece.source, span.start + shift, span.end + shift)

    def moved(node: Node) -> Node:
        parts = tuple(moved(part) if isinstance(part, Node) else part for part in node.parts)
        return Node(node.kind, parts, placed(node.span))

    try:
        nodes = parse_model(Source(padding + piece.source.text[piece.start : piece.end]))
        return [Statement(node.span, node) for node in map(moved, nodes)]
    except ModelError as error:
        message = error.message.replace("the end of the text", "the end of the statement")
        return ModelError(message, placed(error.span) if error.span else piece)
    except RecursionError:
        return LimitError("this statement nests too deeply", piece)
