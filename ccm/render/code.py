"""A model's text as HTML."""

from __future__ import annotations

from collections.abc import Iterator

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Literal, Name, Operator

from ccm.render.markup import Html, tag

_CLASSES = {
    Keyword: "keyword",
    Operator.Word: "keyword",
    Literal: "literal",
    Comment: "comment",
    Name.Function: "function",
}


def highlighted(text: str, lexer: Lexer) -> Html:
    """The text with its tokens coloured and its lines numbered."""
    return tag("pre", _numbered(text.rstrip(), lexer))


def _numbered(text: str, lexer: Lexer) -> Iterator[object]:
    width = len(str(text.count("\n") + 1))
    numbers = (tag("span", f"{n:>{width}}  ", class_="number") for n in range(1, len(text) + 2))
    yield next(numbers)
    for _, token, piece in lexer.get_tokens_unprocessed(text):
        kind = next((name for family, name in _CLASSES.items() if token in family), None)
        first, *later = piece.split("\n")
        yield tag("span", first, class_=kind) if kind else first
        yield from (("\n", next(numbers), line) for line in later)
