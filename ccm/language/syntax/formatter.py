"""The formatter. It changes nothing but the white space between tokens and around comments.

The style has no options. A statement past 100 characters breaks at its loosest joints first. The
author's own line break stays after an opening bracket, a comma, `=` or `:`, and before a clause or
a connective. To undo one, join the lines and format again.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from itertools import pairwise
from typing import cast

from lark import Lark, Token, Tree

from ccm.errors import LimitError
from ccm.language.source import Source
from ccm.language.syntax.cache import cached_lark
from ccm.language.syntax.layout import INDENT, OPENERS, Gap, Group, Wrap, lay_out
from ccm.language.syntax.parser import lark_parser, parse_model

Item = Tree[Token] | Token

_CLOSERS = (")", "]", "}")
_CONNECTIVES = ("iff", "implies", "disjunction", "conjunction")
_CHAINS = (*_CONNECTIVES, "comparison", "sum", "product")
_LISTS = ("items", "axes", "settings", "names", "binders", "targets")
_CLAUSES = {
    **dict.fromkeys(("penalty", "priority", "learn", "SAMPLE", "ELSE"), Wrap.TOGETHER),
    **dict.fromkeys(("FOR", "WHERE", "THEN", "PER", "options", "outside"), Wrap.AS_NEEDED),
    **dict.fromkeys(("ON", "FROM"), Wrap.RELUCTANTLY),
}
"""The tokens and rules before which a line may end."""


def format_source(source: Source) -> str:
    """The model's text in the standard layout. Raises `ModelError` if it does not parse."""
    try:
        parse_model(source)  # For its error messages.
        return _format(source.text)
    except RecursionError:
        raise LimitError("this model nests too deeply", path=source.path) from None


@functools.cache
def _concrete_parser() -> Lark:
    """The parser, but with keywords and punctuation left in its trees."""
    parser = lark_parser()
    return cached_lark(
        parser.source_grammar,
        parser="lalr",
        start="model",
        postlex=parser.options.postlex,
        keep_all_tokens=True,
        maybe_placeholders=False,
    )


def _format(text: str) -> str:
    lines: list[str] = []
    end = column = 0
    for statement in cast(list[Tree[Token]], _concrete_parser().parse(text).children):
        _add_comments(lines, text[end : _start(statement)], column)
        lines.append(lay_out(_group(statement, None, text)))
        end, column = _end(statement), (_first(statement).column or 1) - 1
    _add_comments(lines, text[end:] + "\n", column)
    formatted = "\n".join(lines).rstrip("\n")
    return formatted and formatted + "\n"


def _add_comments(lines: list[str], between: str, column: int) -> None:
    """Add the comments and blank lines that follow a statement, which began at `column`."""
    found = between.split("\n")[:-1]
    if lines and found and (trailing := found.pop(0).strip()):
        lines[-1] += "  " + trailing
    # An indented comment right under a statement, such as `# penalty 3`, belongs to it.
    attached = bool(lines)
    for line in found:
        attached = attached and line.find("#") > column
        if line.strip() or (lines and lines[-1]):
            lines.append(" " * INDENT * attached + line.strip())


def _group(tree: Tree[Token], parent: str | None, text: str, tight: bool = False) -> Group:
    """The tree with its gaps. `tight` holds where an offset is written `i-1`."""
    kind, children = str(tree.data), _flattened(tree)
    betweens = [text[_end(left) : _start(right)] for left, right in pairwise(children)]
    gaps = []
    hanging = False
    for position, (left, right) in enumerate(pairwise(children)):
        gap, keeps_break = _gap(tree, position, left, right)
        if tight and _is_offset(tree):
            gap = Gap("")
        elif keeps_break:
            # A break after an operator moves in front of it.
            nearby = betweens[position : position + (2 if kind in _CHAINS else 1)]
            gap = replace(gap, forced="\n" in "".join(nearby))
        hanging = hanging or (left in OPENERS and gap.forced)
        if hanging and right in _CLOSERS:
            gap = Gap("", indent=-INDENT, forced=True)
        gaps.append(_with_comments(gap, betweens[position]))
    tight = kind in ("entry", "range") or (tight and kind == "items")
    items = [_group(c, kind, text, tight) if isinstance(c, Tree) else str(c) for c in children]
    flush = kind in (*_CHAINS, "if") and parent not in _CHAINS
    return Group(tuple(items), tuple(gaps), aligned=kind in (*_LISTS, "loop"), flush=flush)


def _flattened(tree: Tree[Token]) -> list[Item]:
    """The children, with `else if` and runs of `->` or `<->` opened into one level."""
    children = list(tree.children)
    while tree.data in ("if", "implies") and _kind(children[-1]) == tree.data:
        children[-1:] = _children(children[-1])
    while tree.data == "iff" and _kind(children[0]) == "iff":
        children[:1] = _children(children[0])
    return children


def _gap(tree: Tree[Token], position: int, left: Item, right: Item) -> tuple[Gap, bool]:
    """The gap between two children, and whether a line break that the author put there stays."""
    kind = str(tree.data)
    if left in OPENERS or right in (*_CLOSERS, ","):
        return Gap("", indent=0), left in OPENERS and right not in _CLOSERS
    if _is_prefix(tree):
        return Gap(""), False
    if right == ":" or right in OPENERS or _kind(right) in ("index", "parameters"):
        return Gap(""), False
    if left == ",":
        return Gap(wrap=Wrap.AS_NEEDED, indent=0), True
    if kind in _CHAINS:
        return _chain_gap(kind) if position % 2 == 0 else (Gap(), False)
    if kind == "range":
        spaced = any(_kind(end) in _CHAINS and not _is_offset(end) for end in tree.children)
        return Gap(" " * spaced), False
    if wrap := _CLAUSES.get(_kind(right)):
        indent = 0 if kind in ("loop", "index", "generator", "comprehension") else INDENT
        return Gap(wrap=wrap, indent=indent + INDENT * (_kind(right) == "THEN")), True
    if kind in ("maximize", "minimize") or (kind, left) == ("def", "="):
        return Gap(wrap=Wrap.TOGETHER), True
    if left == ":" and kind in ("constraint", "gold", "show", "show_members", "forall", "exists"):
        return Gap(wrap=Wrap.TOGETHER), True
    return Gap(), left == "=" and kind != "setting"


def _chain_gap(kind: str) -> tuple[Gap, bool]:
    if kind in (*_CONNECTIVES, "sum"):
        return Gap(wrap=Wrap.TOGETHER), True
    return Gap(wrap=Wrap.RELUCTANTLY), False


def _with_comments(gap: Gap, between: str) -> Gap:
    if "#" not in between:
        return gap
    trailing, *others = (line.strip() for line in between.split("\n"))
    comments = tuple(filter(None, others))
    return replace(gap, forced=True, trailing_comment=trailing, own_line_comments=comments)


def _is_prefix(tree: Tree[Token]) -> bool:
    return tree.data == "negative" or (tree.data == "not" and tree.children[0] == "¬")


def _is_offset(item: Item) -> bool:
    """Whether this is a name plus or minus a number."""
    return _kind(item) == "sum" and [*map(_kind, _children(item))] == ["NAME", "operator", "NUMBER"]


def _kind(item: Item) -> str:
    return str(item.data) if isinstance(item, Tree) else item.type


def _children(item: Item) -> list[Item]:
    return item.children if isinstance(item, Tree) else []


def _first(item: Item) -> Token:
    while isinstance(item, Tree):
        item = item.children[0]
    return item


def _start(item: Item) -> int:
    return _first(item).start_pos or 0


def _end(item: Item) -> int:
    while isinstance(item, Tree):
        item = item.children[-1]
    return item.end_pos or 0
