"""What one entry is: a command, statements or a formula; and where it ends."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ccm.errors import CCMError
from ccm.language.source import Source
from ccm.language.syntax.diagnosis import STATEMENTS
from ccm.language.syntax.highlight import CLAUSES, one_of
from ccm.language.syntax.parser import parse_formula, parse_model

_COMMENTS = r"(?:\s|#.*\n?)*+"
_KEYWORD = re.compile(f"{_COMMENTS}({one_of(STATEMENTS)})")
_CLAUSE = re.compile(rf"\s*{one_of((*CLAUSES, 'for', 'where', 'and', 'or'))}")


def is_blank(text: str) -> bool:
    """Whether it has only spaces and comments."""
    return re.fullmatch(_COMMENTS, text) is not None


def is_command(text: str) -> bool:
    """Whether it starts with a colon."""
    return text.lstrip().startswith(":")


def is_statement(text: str) -> bool:
    """A keyword may also be a name, so `score -> gold` is a formula, and no statement."""
    if not (keyword := _KEYWORD.match(text)):
        return False
    if keyword[1] in ("maximize", "minimize") or is_blank(text[keyword.end() :]):
        return True
    return not is_formula(text)


def is_formula(text: str) -> bool:
    """Whether it parses as a formula."""
    try:
        parse_formula(Source(text))
    except (CCMError, RecursionError):
        return False
    return True


def is_unfinished(text: str) -> bool:
    """Whether all that is wrong with it is that it stops too soon."""
    if is_command(text) or is_blank(text):
        return False
    try:
        (parse_model if is_statement(text) else parse_formula)(Source(text))
    except CCMError as error:
        return error.span is not None and error.span.start == error.span.end
    except RecursionError:
        pass
    return False


def piped_entries(lines: Iterable[str]) -> Iterator[str]:
    """An entry takes the lines that are indented under it, and those that it needs to be whole."""
    entry = ""
    for line in (raw.rstrip() for raw in lines):
        if entry and _continues(entry, line):
            entry += "\n" + line
            continue
        if entry:
            yield entry
        entry = "" if is_blank(line) else line
        # A program at the other end may wait for the answer before it writes more.
        if entry and not (is_statement(entry) or is_unfinished(entry)):
            yield entry
            entry = ""
    if entry:
        yield entry


def _continues(entry: str, line: str) -> bool:
    if not line or is_command(line):
        return False
    if is_blank(line) or _indent(line) > _indent(entry):
        return True
    if _CLAUSE.match(line) and is_statement(entry) and not is_formula(line):
        return True
    return is_unfinished(entry) and not is_statement(line)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
