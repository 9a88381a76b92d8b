"""What may be typed at a place. The parser's state there says which words can follow."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lark import UnexpectedInput

from ccm.language.check.program import Input, Var, spelled_out
from ccm.language.check.scores import MESO_OPTIONS, SCORE_OPTIONS
from ccm.language.source import Span
from ccm.language.syntax.diagnosis import RESERVED, STATEMENTS
from ccm.language.syntax.highlight import CLAUSES, NAME, NAME_CHARACTER
from ccm.language.syntax.parser import lark_parser
from ccm.lsp import glossary
from ccm.lsp.analysis import Analysis
from ccm.lsp.names import bound_at

_KEYWORDS = (*STATEMENTS, *CLAUSES, *RESERVED)
_WORD = re.compile(rf"""#.*|"[^"\n]*"?|'[^'\n]*'?|{NAME_CHARACTER}+""")
_COMPARISON = re.compile(r"(?:==|!=|≠|(?:\bnot\s+)?(?:\bin|[∈∉])\s*\{[^{}]*)\s*\Z")
_LAST_NAME = re.compile(rf"({NAME})\s*\Z")


@dataclass(frozen=True)
class Proposal:
    """A word to insert. `kind` is a symbol's kind, `keyword`, `function`, `type` or `option`."""

    text: str
    kind: str
    detail: str = ""
    meaning: str = ""


def complete(analysis: Analysis, offset: int) -> tuple[Span, list[Proposal]]:
    """The word being typed at this place, and what may replace it, likeliest first."""
    word = _word_being_typed(analysis, offset)
    if word.source.text.startswith("#", word.start) and word.start < offset:
        return word, []
    unique: dict[str, Proposal] = {}
    for proposal in _proposals(analysis, word):
        unique.setdefault(proposal.text, proposal)
    return word, list(unique.values())


def _word_being_typed(analysis: Analysis, offset: int) -> Span:
    text = analysis.source.text
    for match in _WORD.finditer(text, text.rfind("\n", 0, offset) + 1):
        if match.start() >= offset:
            break
        if offset <= match.end():
            is_string = match[0][0] in "\"'" and match[0][-1] == match[0][0]
            return Span(analysis.source, match.start(), match.end() if is_string else offset)
    return Span(analysis.source, offset, offset)


def _proposals(analysis: Analysis, word: Span) -> Iterator[Proposal]:
    statement = analysis.statement_at(word.start - 1)
    before = word.source.text[statement.span.start if statement else 0 : word.start]
    if (quote := word.text[:1]) in ('"', "'"):
        labels = [*_comparable_values(analysis, before), *_labels(analysis, word.start)]
        yield from (
            Proposal(quote + label + quote, "label") for label in labels if quote not in label
        )
        return
    tokens, accepted = _parser_state(before)
    if "NUMBER" in accepted and tokens[-1:] != ["PRIORITY"]:
        yield from _operands(analysis, word.start, before, tokens)
    elif "NAME" in accepted:
        yield from _clause_names(analysis, word.start, tokens)
    yield from (
        Proposal(keyword, "keyword") for keyword in _KEYWORDS if keyword.upper() in accepted
    )
    if word.column == 1:
        yield from (Proposal(keyword, "keyword") for keyword in STATEMENTS)


def _parser_state(text: str) -> tuple[list[str], set[str]]:
    """The types of the text's tokens, and of those that can follow: any, after a syntax error."""
    parser = lark_parser().parse_interactive(text, start="model")
    try:
        return [token.type for token in parser.exhaust_lexer()], parser.accepts()
    except UnexpectedInput:
        return [], {"NUMBER", *map(str.upper, _KEYWORDS)}


def _operands(
    analysis: Analysis, offset: int, before: str, tokens: list[str]
) -> Iterator[Proposal]:
    for value in _comparable_values(analysis, before):
        is_bare = value in analysis.symbols and analysis.symbols[value].kind == "label"
        yield Proposal(value if is_bare else _quoted(value), "label")
    if tokens[:1] in (["INPUT"], ["VAR"]) and tokens[-1] == "COLON":
        yield from _own(glossary.TYPES, "type", ["bool"] if tokens[0] == "VAR" else glossary.TYPES)
    if tokens[-1:] == ["PENALTY"] or ("WITH" in tokens and re.search(r"\bweight\s*=\s*\Z", before)):
        yield from _own(glossary.SPECIAL_VALUES, "keyword", ["learned"])
    if tokens[:1] == ["MESO"] and re.search(r"\b(?:domains|constraints)\s*=\s*\Z", before):
        yield from _own(glossary.SPECIAL_VALUES, "keyword", ["all"])
    declared = [symbol for symbol in analysis.symbols.values() if symbol.visible_from < offset]
    for symbol in (*bound_at(analysis, offset).values(), *declared):
        if symbol.kind not in ("score", "meso"):
            yield Proposal(symbol.name, symbol.kind, symbol.context.text)
    yield from _own(glossary.FUNCTIONS, "function", glossary.FUNCTIONS)


def _clause_names(analysis: Analysis, offset: int, tokens: list[str]) -> Iterator[Proposal]:
    """Where the grammar wants a bare name: a learner, an option, or an index name after `per`."""
    clause = next((t for t in reversed(tokens) if t in ("LEARN", "WITH", "PER", "FOR")), None)
    if tokens[-1:] == ["LEARN"]:
        yield from _own(glossary.LEARNERS, "function", glossary.LEARNERS)
    elif clause == "WITH":
        options = MESO_OPTIONS if tokens[0] == "MESO" else SCORE_OPTIONS
        yield from _own(glossary.OPTIONS, "option", options)
    elif clause == "PER" and tokens[0] != "CONSTRAINT":
        yield from (Proposal(name, "bound name") for name in bound_at(analysis, offset))


def _own(entries: dict[str, glossary.Entry], kind: str, names: Iterable[str]) -> list[Proposal]:
    return [Proposal(name, kind, *entries.get(name, ())) for name in names]


def _labels(analysis: Analysis, offset: int) -> list[str]:
    symbols = (*analysis.quoted_labels.values(), *analysis.symbols.values())
    return [s.name for s in symbols if s.kind == "label" and s.visible_from < offset]


def _comparable_values(analysis: Analysis, before: str) -> list[str]:
    """After `tag[i] ==` or `tag[i] in {`, the labels that `tag` can take."""
    comparison = _COMPARISON.search(before)
    left = _without_subscript(before[: comparison.start()].rstrip()) if comparison else ""
    name = _LAST_NAME.search(left)
    declared = analysis.scope.declared.get(name[1]) if name else None
    if not isinstance(declared, Var | Input) or declared.values is None:
        return []
    outside = [declared.outside.value] if declared.outside else []
    return [v for v in (*(spelled_out(declared.values) or ()), *outside) if isinstance(v, str)]


def _without_subscript(text: str) -> str:
    depth = 0
    for position in reversed(range(len(text))):
        depth += (text[position] == "]") - (text[position] == "[")
        if depth == 0:
            return text[:position] if text.endswith("]") else text
    return ""


def _quoted(label: str) -> str:
    return f"'{label}'" if '"' in label else f'"{label}"'
