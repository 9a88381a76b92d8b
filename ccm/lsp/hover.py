"""The Markdown that describes a name."""

from __future__ import annotations

import os
import re
from itertools import takewhile

from ccm.errors import show
from ccm.language.check.program import Constraint, Named, Set, Var, spelled_out
from ccm.language.source import Span
from ccm.lsp.analysis import Analysis, Symbol
from ccm.lsp.glossary import Entry

_MOST_VALUES = 20
_MOST_LINES = 20
_KINDS = {
    "var": "Decision variable",
    "def": "Definition",
    "extern": "Python function that the caller supplies",
    "meso": "Meso-label",
    "score": "Score table",
}


def describe_entry(entry: Entry) -> str:
    """A name of the language's own: its usage and its meaning."""
    return f"{_code_block(entry.usage)}\n\n{entry.meaning}"


def describe_symbol(symbol: Symbol, analysis: Analysis) -> str:
    """A user's name: where it is introduced, what it is, and the comments written there."""
    span = symbol.context
    code = span.source.text[span.start : span.end].strip().split("\n")
    if len(code) > _MOST_LINES:
        code[_MOST_LINES:] = ["    …"]
    summary = _KINDS.get(symbol.kind, symbol.kind.capitalize()) + _details(symbol, analysis)
    if span.source is not analysis.source:
        summary += f", in {os.path.basename(span.source.path or '')}"
    comment = "" if symbol.kind in ("bound name", "parameter", "label") else _comment(span)
    paragraphs = [_code_block("\n".join(code)), _escaped(summary + "."), _escaped(comment)]
    return "\n\n".join(filter(None, paragraphs))


def _details(symbol: Symbol, analysis: Analysis) -> str:
    declared = analysis.scope.declared
    if symbol.kind == "label":
        owners = [
            name
            for name, found in declared.items()
            if isinstance(found, Set) and found.definition
            if symbol.name in (spelled_out(found.definition) or ())
        ]
        return f" of {', '.join(owners)}" if owners else ""
    if symbol.kind == "constraint":
        checked = [rule for rule in analysis.constraints if rule.span == symbol.context]
        return "".join(f", {_softness(rule)}" for rule in checked)
    match declared.get(symbol.name) if symbol.kind in ("var", "set") else None:
        case Var(values=Named() as values) if members := spelled_out(values):
            more = ", …" if len(members) > _MOST_VALUES else ""
            return f" over {', '.join(map(show, members[:_MOST_VALUES]))}{more}"
        case Set(definition=None):
            return " that comes with the data"
    return ""


def _softness(rule: Constraint) -> str:
    per_unit = ", per unit" * any(clause.distance for clause in rule.clauses)
    if rule.priority is not None:
        return f"with priority {rule.priority}{per_unit}"
    return f"soft{per_unit}" if rule.is_soft else "hard"


def _comment(statement: Span) -> str:
    """The comment lines right above a statement, and the comment at its end."""
    text = statement.source.text
    above = reversed(text[: statement.start].split("\n")[:-1])
    lines = list(takewhile(lambda line: line.startswith("#"), map(str.strip, above)))[::-1]
    beside = text[statement.end :].partition("\n")[0].strip()
    lines += [beside] if beside.startswith("#") else []
    return " ".join(line.lstrip("# ") for line in lines)


def _code_block(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}ccm\n{code}\n{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~]", r"\\\g<0>", text)
