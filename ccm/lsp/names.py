"""Which names are bound at a place, and what the word at a place refers to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pygments.token import Name, String

from ccm.language.check.expressions import BUILT_INS
from ccm.language.check.scope import target_names
from ccm.language.source import Span
from ccm.language.syntax.diagnosis import RESERVED
from ccm.language.syntax.highlight import CCMLexer
from ccm.language.syntax.tree import Node
from ccm.lsp import glossary
from ccm.lsp.analysis import Analysis, Symbol


@dataclass(frozen=True)
class Reference:
    """A word, and what it means: a symbol, an imported file, or an entry of the glossary."""

    span: Span
    symbol: Symbol | None = None
    file: str | None = None
    entry: glossary.Entry | None = None


def reference_at(analysis: Analysis, offset: int) -> Reference | None:
    """What the name or string that touches this place stands for."""
    statement = analysis.statement_at(offset)
    if statement is None or (span := _word_at(statement.span, offset)) is None:
        return None
    word = span.text
    path = list(_path(statement.node, span.start)) if statement.node else []
    kinds = [node.kind for node in path]
    if word[0] in "\"'":
        text = word[1:-1]
        if kinds[:1] == ["import"]:
            return Reference(span, file=text)
        bare = analysis.symbols.get(text)
        is_label = bare and bare.kind == "label"
        return Reference(span, bare if is_label else analysis.quoted_labels.get(text))
    # The first part of these rules is a name from a namespace of its own.
    role = kinds[-2] if len(path) > 1 and path[-2].parts[0] is path[-1] else None
    if role == "constraint":
        return Reference(span, Symbol(word, "constraint", span, statement.span))
    if role == "show":
        return None
    if role == "learner":
        return Reference(span, entry=glossary.LEARNERS.get(word))
    if role == "setting":
        return Reference(span, entry=None if "learner" in kinds else glossary.OPTIONS.get(word))
    symbol = bound_at(analysis, span.start).get(word) or analysis.symbols.get(word)
    if role == "call" and word in BUILT_INS and not (symbol and _is_called(analysis, symbol)):
        symbol = None
    return Reference(span, symbol, entry=None if symbol else glossary.WORDS.get(word))


def bound_at(analysis: Analysis, offset: int) -> dict[str, Symbol]:
    """The bound names in scope; in a statement that does not parse, all that it seems to bind."""
    statement = analysis.statement_at(offset)
    if statement is None:
        return {}
    if statement.node is None:
        visible = {n for n, symbol in analysis.symbols.items() if symbol.visible_from < offset}
        guesses = reversed(list(_guessed(statement.span)))
        return {symbol.name: symbol for symbol in guesses if symbol.name not in visible}
    path = _path(statement.node, offset)
    return {s.name: s for node in path for s in _bound_by(node, offset, analysis)}


def _is_called(analysis: Analysis, symbol: Symbol) -> bool:
    """Whether a call of this name means the user's declaration rather than a built-in."""
    has_parameters = getattr(analysis.scope.declared.get(symbol.name), "parameters", True)
    return symbol.kind == "extern" or (symbol.kind == "def" and bool(has_parameters))


def _word_at(statement: Span, offset: int) -> Span | None:
    text = statement.source.text[statement.start : statement.end]
    for position, kind, word in CCMLexer().get_tokens_unprocessed(text):
        start = statement.start + position
        is_word = kind in Name or kind in String or word in glossary.TYPES
        if is_word and start <= offset <= start + len(word):
            return Span(statement.source, start, start + len(word))
    return None


def _path(node: Node, offset: int) -> Iterator[Node]:
    """The node and its descendants that hold this place, outermost first."""
    inner: Node | None = node
    while inner:
        yield inner
        inner = next((c for c in inner.children() if c.span.start <= offset <= c.span.end), None)


def _bound_by(node: Node, offset: int, analysis: Analysis) -> Iterator[Symbol]:
    if node.kind == "constraint" and node.parts[2] and offset >= node.parts[2].span.start:
        body = node.parts[1]
        while body.kind == "forall":
            yield from _loop_names(body.parts[0], offset)
            body = body.parts[1]
    if node.kind == "show_members":
        name, values = node.parts[:2]
        yield Symbol(name.value, "bound name", name.span, name.span.to(values.span))
    for child in node.children():
        if child.kind == "loop":
            yield from _loop_names(child, offset)
        elif child.kind == "index" and offset > child.span.start:
            yield from _index_names(child, analysis)
        elif child.kind == "parameters" and offset > child.span.start:
            head = node.value.span.to(child.span)
            yield from (Symbol(name.value, "parameter", name.span, head) for name in child.parts)


def _loop_names(loop: Node, offset: int) -> Iterator[Symbol]:
    for binder in loop.parts[0].parts:
        targets, values = binder.parts
        if loop.span.start <= offset <= values.span.end and offset > targets.span.end:
            return
        for name in target_names(targets):
            yield Symbol(name.value, "bound name", name.span, binder.span)


def _index_names(index: Node, analysis: Analysis) -> Iterator[Symbol]:
    waiting: list[Node] = []
    for item in index.parts[0].parts:
        if item.kind == "comparison" and item.parts[1].value == "in":
            targets, waiting = [*waiting, item.parts[0]], []
            binder = targets[0].span.to(item.span)
            for name in (name for target in targets for name in _plain_names(target)):
                yield Symbol(name.value, "bound name", name.span, binder)
        elif not (item.kind == "name" and _is_set(item.value, analysis)):
            waiting.append(item)


def _is_set(name: str, analysis: Analysis) -> bool:
    return name in analysis.symbols and analysis.symbols[name].kind == "set"


def _plain_names(target: Node) -> Iterator[Node]:
    if target.kind == "name":
        yield target
    for part in target.parts if target.kind == "tuple" else ():
        yield from _plain_names(part)


def _guessed(statement: Span) -> Iterator[Symbol]:
    """The names that stand before `in`, or among a `def`'s parameters."""
    source = statement.source
    lexed = CCMLexer().get_tokens_unprocessed(source.text[statement.start : statement.end])
    spans = [
        Span(source, statement.start + position, statement.start + position + len(word))
        for position, _, word in lexed
        if word.strip() and not word.startswith("#")
    ]
    words = [span.text for span in spans]
    if words[:1] == ["def"] and words[2:3] == ["("]:
        for name in _names_among(spans[3:], (",",)):
            yield Symbol(name.text, "parameter", name, spans[1])
    for position, word in enumerate(words):
        if word in ("in", "∈"):
            names = list(_names_among(spans[:position][::-1], (",", "(", ")")))
            binder = spans[min(position + 1, len(spans) - 1)]
            yield from (Symbol(n.text, "bound name", n, names[-1].to(binder)) for n in names)


def _names_among(spans: list[Span], punctuation: tuple[str, ...]) -> Iterator[Span]:
    """The names in the leading run of names and such punctuation."""
    for span in spans:
        if span.text.isidentifier() and span.text not in RESERVED:
            yield span
        elif span.text not in punctuation:
            return
