"""The parser: Lark's tree for `grammar/ccm.lark`, turned into `Node`s."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources

from lark import Lark, Token, Tree, UnexpectedInput
from lark.lark import PostLex

from ccm.errors import ModelError
from ccm.language.source import Source, Span
from ccm.language.syntax.cache import cached_lark
from ccm.language.syntax.diagnosis import RESERVED, diagnose, diagnose_name
from ccm.language.syntax.tree import Node

_CONSTANTS = {"true": True, "false": False, "none": None, "inf": math.inf}
_SPELLINGS = {"∨": "or", "≠": "!=", "≤": "<=", "≥": ">=", "∈": "in", "∉": "not in"}
_LARGEST_INTEGER = 2**62


class _WholeWords(PostLex):
    """Lexes names and reserved words in every state, so `order` is never `or` and `der`."""

    always_accept = ("NAME", *(word.upper() for word in RESERVED))

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream

    def __repr__(self) -> str:
        return f"_WholeWords{self.always_accept}"


@functools.cache
def lark_parser() -> Lark:
    """The one parser, for both models and formulas."""
    grammar = resources.files("ccm.grammar").joinpath("ccm.lark").read_text("utf-8")
    return cached_lark(
        grammar,
        parser="lalr",
        start=["model", "formula"],
        postlex=_WholeWords(),
        propagate_positions=True,
    )


def parse_model(source: Source) -> tuple[Node, ...]:
    """The statements of a model."""
    return _parse(source, "model")


def parse_formula(source: Source) -> Node:
    """One expression that stands alone."""
    return _parse(source, "formula")[0]


def _parse(source: Source, start: str) -> tuple[Node, ...]:
    try:
        tree = lark_parser().parse(source.text, start=start)
    except UnexpectedInput as error:
        fault = diagnose(error, source, _last_tokens(source, start))
    else:
        return tuple(_node(child, source) for child in tree.children)
    raise fault  # Out here, it holds no reference to Lark's error, which cannot be pickled.


def _last_tokens(source: Source, start: str) -> list[Token]:
    """The last tokens up to the place where parsing stops."""
    tokens: list[Token] = []
    with suppress(UnexpectedInput):
        tokens.extend(lark_parser().parse_interactive(source.text, start=start).iter_parse())
    return tokens[-3:]


def _node(item: Tree[Token] | Token, source: Source) -> Node:
    # Parentheses are in Lark's tree only so that the spans around them include them.
    while isinstance(item, Tree) and item.data == "parentheses":
        item = item.children[0]
    if isinstance(item, Token):
        return _leaf(item, Span(source, item.start_pos or 0, item.end_pos or 0))
    span = Span(source, item.meta.start_pos, item.meta.end_pos)
    if item.data == "constant":
        return Node("literal", (_CONSTANTS[str(item.children[0])],), span)
    if item.data == "operator":
        spelling = " ".join(map(str, item.children))
        return Node("operator", (_SPELLINGS.get(spelling, spelling),), span)
    parts = tuple(None if child is None else _node(child, source) for child in item.children)
    return Node(str(item.data), parts, span)


def _leaf(token: Token, span: Span) -> Node:
    text = str(token)
    if token.type == "STRING":
        return Node("literal", (text[1:-1],), span)
    if token.type == "NAME":
        if not text.isidentifier():
            raise diagnose_name(span)
        return Node("name", (text,), span)
    if not text.isdigit():
        return Node("literal", (float(text),), span)
    if float(text) > _LARGEST_INTEGER:
        raise ModelError("this integer is too large; write it as a real, such as 1e30", span)
    return Node("literal", (int(text.lstrip("0") or "0"),), span)
