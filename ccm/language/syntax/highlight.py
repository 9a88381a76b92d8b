"""A Pygments lexer for models."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, default, include
from pygments.token import (
    Comment,
    Error,
    Keyword,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Whitespace,
)

from ccm.language.syntax.diagnosis import RESERVED, STATEMENTS

NAME_CHARACTER = r"(?:\w|[^\s\x00-\x7f∀∃¬∧∨→↔∈∉≠≤≥])"
NAME = rf"(?![0-9]){NAME_CHARACTER}+"
CLAUSES = (
    "outside",
    "on",
    "as",
    "with",
    "learn",
    "per",
    "from",
    "sample",
    "penalty",
    "unit",
    "priority",
)
_CONSTANTS = ("true", "false", "none", "inf")
_OPERATORS = ("and", "or", "xor", "not", "in")
_TYPES = ("bool", "int", "real", "str", "vector")


def one_of(words: Iterable[str]) -> str:
    """A regular expression for any of these as a whole word."""
    return f"(?:{'|'.join(words)})(?!{NAME_CHARACTER})"


class CCMLexer(RegexLexer):
    """Highlights the ccm language.

    Words such as `score` are free for users' names. Since two operands never stand side by side,
    such a word is a keyword after an operand, and a name where an operand is due.
    """

    name = "ccm"
    aliases: ClassVar[list[str]] = ["ccm"]
    filenames: ClassVar[list[str]] = ["*.ccm"]
    mimetypes: ClassVar[list[str]] = ["text/x-ccm"]

    tokens: ClassVar[dict[str, list[Any]]] = {
        "space": [(r"\s+", Whitespace), (r"#.*", Comment.Single)],
        "root": [
            include("space"),
            (one_of(("def", "extern")), Keyword.Declaration, ("operand", "function")),
            (one_of(STATEMENTS), Keyword.Declaration, "operand"),
            (rf"(per)(\s+)({one_of(['unit'])})", bygroups(Keyword, Whitespace, Keyword)),
            (one_of(["learn"]), Keyword),
            (one_of(CLAUSES), Keyword, "operand"),
            (r"[)\]}]", Punctuation),
            default("operand"),
        ],
        "function": [include("space"), (NAME, Name.Function, "#pop:2"), default("#pop")],
        "operand": [
            include("space"),
            (one_of(_CONSTANTS), Keyword.Constant, "#pop"),
            (one_of(_OPERATORS), Operator.Word),
            (one_of(RESERVED) + "|[∀∃]", Keyword),
            (
                rf"(:)(\s*)({one_of(_TYPES)})",
                bygroups(Punctuation, Whitespace, Keyword.Type),
                "#pop",
            ),
            (NAME + r"(?=\()", Name.Function, "#pop"),
            (NAME, Name, "#pop"),
            (r"[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+", Number.Float, "#pop"),
            (r"[0-9]+", Number.Integer, "#pop"),
            (r'"[^"\n]*"?', String.Double, "#pop"),
            (r"'[^'\n]*'?", String.Single, "#pop"),
            (r"<[-=]>|[-=]>|[=!<>]=|\.\.|//|[-+*/%<>=¬∧∨→↔∈∉≠≤≥]", Operator),
            (r"[(\[{,:]", Punctuation),
            (r"[)\]}]", Punctuation, "#pop"),
            (r".", Error),
        ],
    }
