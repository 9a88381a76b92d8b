"""Taking constraints, scores and mesos out of a model's text."""

from __future__ import annotations

from collections.abc import Collection

from ccm.errors import ModelError, suggestion
from ccm.language.check.program import Constraint, Meso, Program, Score
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_model

Removable = Constraint | Score | Meso


def named(program: Program, name: str) -> list[Removable]:
    """The statements with this name. An unnamed constraint goes by its line or its formula."""
    if not isinstance(name, str):
        raise ModelError(f"`without` takes names, one by one, not {type(name).__name__}")
    tables: list[Removable] = [*program.scores, *program.mesos]
    found = [each for each in (*program.constraints, *tables) if each.name == name]
    unnamed = [rule for rule in program.constraints if rule.name is None]
    on_line = [rule for rule in unnamed if rule.title == name]
    if len(on_line) > 1:
        formulas = " or ".join(f"`{_formula(rule)}`" for rule in on_line)
        raise ModelError(f"`{name}` could mean {formulas}; give the formula instead")
    spelt = [rule for rule in unnamed if _formula(rule).split() == name.split()]
    if found := found or [*on_line, *spelt]:
        return found
    titles = [*(rule.title for rule in program.constraints), *(str(each.name) for each in tables)]
    listed = f"; it has {', '.join(f'`{title}`' for title in titles)}" if titles else ""
    hint = "" if name in program.declarations else suggestion(name, titles)
    raise ModelError(f"the model has no constraint, score or meso `{name}`{hint or listed}")


def _formula(rule: Constraint) -> str:
    return rule.span.text.partition(":")[2].strip()


def less(source: Source, removed: Collection[Removable]) -> Source:
    """The text with these statements as comments. The others keep their lines and columns."""
    starts = [each.span.start for each in removed if each.span.source is source]
    text = source.text
    for statement in reversed(parse_model(source)) if starts else ():
        start, end = statement.span.start, statement.span.end
        if any(start <= each < end for each in starts):
            lines = text[start:end].split("\n")
            comments = [f"# {line}" for line in lines]
            if text[end:].partition("\n")[0].partition("#")[0].strip():
                comments[-1] = " " * len(lines[-1])  # A comment would hide the next statement.
            text = text[:start] + "\n".join(comments) + text[end:]
    return Source(text, source.path)
