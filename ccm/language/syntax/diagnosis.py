"""Syntax errors in the user's terms."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

from lark import Token, UnexpectedInput, UnexpectedToken

from ccm.errors import RESERVED, ModelError, closest
from ccm.language.source import Source, Span

STATEMENTS = (
    *("set", "input", "var", "def", "extern", "import", "score", "meso"),
    *("constraint", "maximize", "minimize", "gold", "show"),
)

_CLOSERS = {"LPAR": ")", "LSQB": "]", "LBRACE": "}"}
_SEPARATORS = {"COLON": ":", "THEN": "then", "ELSE": "else", "ON": "on", "EQUAL": "="}
_SEPARATORS |= {"RPAR": ")", "RSQB": "]", "RBRACE": "}"}
_OTHER_LANGUAGES = {
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "~": "write `not`",
    "^": "write `xor`; there is no power operator",
    ";": "statements need no separator",
}
_WORDS_FOR_OPERATORS = {"implies": "->", "iff": "<->"}
_NEEDS_PARENTHESES = re.compile(r"\s*((?:not|forall|exists|if)\b|[¬∀∃])")
_TYPOGRAPHIC_QUOTES = "“”„‘’«»"


def diagnose(error: UnexpectedInput, source: Source, last_tokens: list[Token]) -> ModelError:
    """The most helpful reading of the place where the parser stopped, after `last_tokens`."""
    if not isinstance(error, UnexpectedToken):
        start = error.pos_in_stream or 0
        return _stray_character(Span(source, start, start + 1))
    token = error.token
    at_end = token.type == "$END"
    end = token.end_pos or 0
    span = Span(source, end if at_end else token.start_pos or 0, end)
    if token.type == "NAME" and not token.isidentifier():
        return diagnose_name(span)
    if dangling := _dangling([t for t in last_tokens if _end(t) <= span.start]):
        place = Span(source, dangling.start_pos or 0, _end(dangling))
        return ModelError(f"the statement is unfinished: nothing follows `{dangling}`", place)
    accepted = set(error.accepts or error.expected)
    found = "the end of the text" if at_end else f"`{token}`"
    if token == "=" and not accepted & {"COLON", "NAME"}:
        opener = _NEEDS_PARENTHESES.match(source.text, span.end)
        more = f", and put `{opener[1]} …` in parentheses" if opener else ""
        return ModelError(f"`=` only defines; compare with `==`{more}", span)
    if _NEEDS_PARENTHESES.fullmatch(token) and "NUMBER" in accepted:
        return ModelError(f"inside arithmetic or a comparison, `{token}` needs parentheses", span)
    if token in RESERVED and "NAME" in accepted:
        return ModelError(f'`{token}` is a reserved word; as a label, write "{token}"', span)
    if "NUMBER" in accepted:
        return ModelError(f"expected an expression, found {found}", span)
    if opener := _unclosed_bracket(error.state):
        closer = _CLOSERS[opener.type]
        if closer in (_SEPARATORS.get(name) for name in accepted):
            message = f"expected `{closer}` to close the `{opener}` on line {opener.line}"
            return ModelError(f"{message}, found {found}", span)
    if "CONSTRAINT" in accepted or "$END" in accepted:
        return ModelError(f"unexpected {found}; {_advice(token, accepted)}", span)
    wanted = [f"`{text}`" for name, text in _SEPARATORS.items() if name in accepted]
    wanted = wanted or [text for name, text in _LAST_RESORTS.items() if name in accepted]
    return ModelError(f"expected {' or '.join(wanted) or 'an operator'}, found {found}", span)


_KEYWORDS = {
    *STATEMENTS,
    *RESERVED,
    "penalty",
    "priority",
    "outside",
    "with",
    "learn",
    "from",
    "sample",
}
_LAST_RESORTS = {"NAME": "a name", "STRING": "a quoted path", "IN": "`in`"}


def _advice(token: Token, accepted: set[str]) -> str:
    """What to write for a token that follows a whole statement or formula, or starts the text."""
    words = [name.lower() for name in accepted if name.lower() in _KEYWORDS]
    if token.lower() in _WORDS_FOR_OPERATORS and "AND" in accepted:
        return f"write `{_WORDS_FOR_OPERATORS[token.lower()]}`"
    if token.isalpha() and (match := closest(token, words)):
        return f"did you mean `{match}`?"
    if "AND" in accepted:
        return f"expected {'a new statement or ' * ('CONSTRAINT' in accepted)}an operator"
    if token in ("/", "//"):
        return "a comment starts with `#`"
    if token in ("{", "[") and token.start_pos == 0:
        return "this looks like JSON data, not a model"
    return "expected a statement, which starts with a keyword such as `var` or `constraint`"


def _dangling(tokens: list[Token]) -> Token | None:
    """The token after which the next statement's keyword was taken for a name."""
    if len(tokens) < 2:
        return None
    before, word = tokens[-2:]
    is_keyword = word.type == "NAME" and word in STATEMENTS
    return before if is_keyword and before.end_line != word.line else None


def _end(token: Token) -> int:
    return token.end_pos or 0


def diagnose_name(span: Span) -> ModelError:
    """The error for a word that is no Unicode identifier."""
    text = span.text
    offset = next((i for i, c in enumerate(text) if not ("a" + c).isidentifier()), 0)
    return _stray_character(Span(span.source, span.start + offset, span.start + offset + 1))


def _stray_character(span: Span) -> ModelError:
    character = span.source.text[span.start]
    if character in "\"'":
        return ModelError(f"this string has no closing {character} on its line", span)
    if character in _TYPOGRAPHIC_QUOTES:
        return ModelError(f"`{character}` is a typographic quote; write a plain \" or '", span)
    if character in _OTHER_LANGUAGES:
        return ModelError(f"unexpected `{character}`; {_OTHER_LANGUAGES[character]}", span)
    if character.isascii() and character.isprintable():
        return ModelError(f"unexpected `{character}`", span)
    name = unicodedata.name(character, "a control character").lower()
    return ModelError(f"unexpected character U+{ord(character):04X} ({name})", span)


def _unclosed_bracket(state: Any) -> Any:
    openers = [item for item in state.value_stack if getattr(item, "type", None) in _CLOSERS]
    closed = sum(
        getattr(item, "type", "") in ("RPAR", "RSQB", "RBRACE") for item in state.value_stack
    )
    return openers[-1 - closed] if len(openers) > closed else None
