"""Titled groups of lines with remarks, as plain text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

_WIDTH = 96
_WIDEST_ALIGNED = 60
_MOST_IN_HTML = 50


@dataclass(frozen=True)
class Paragraph:
    """A heading and lines under it, each with a remark."""

    title: str
    remark: str
    lines: Iterable[tuple[str, str]]


def wrapped(words: Iterable[str], width: int = _WIDTH) -> Iterator[str]:
    """Lines that break only between the words."""
    line = ""
    for word in words:
        if line and len(line) + len(word) >= width:
            yield line
            line = ""
        line += " " * bool(line) + word
    yield line


def as_text(parts: Iterable[Paragraph]) -> str:
    """Paragraphs with indented lines, and remarks as comments."""
    return "\n\n".join(
        "\n".join([*_remarked([(p.title, p.remark)], ""), *_remarked(list(p.lines), "    ")])
        for p in parts
    )


def as_html(parts: Iterable[Paragraph]) -> str:
    """A section that folds for each paragraph, with its first lines."""
    return "".join(map(_details, parts))


def _remarked(lines: Sequence[tuple[str, str]], indent: str) -> Iterator[str]:
    width = max((len(line) for line, _ in lines if len(line) <= _WIDEST_ALIGNED), default=0)
    for line, remark in lines:
        yield _printable(indent + (f"{line:{width}}  # {remark}" if remark else line))


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)


def _details(paragraph: Paragraph) -> str:
    lines = list(islice(paragraph.lines, _MOST_IN_HTML + 1))
    if len(lines) > _MOST_IN_HTML:
        lines[-1] = "...", "print() shows the rest"
    cell = '<td style="text-align:left;padding:0 1em">{}</td>'
    body = "".join(f"<tr>{cell.format(_code(a))}{cell.format(_faint(b))}</tr>" for a, b in lines)
    # Jupyter would typeset a label such as `$x$` as mathematics.
    return (
        '<details open class="tex2jax_ignore mathjax_ignore">'
        f"<summary><b>{_code(paragraph.title)}</b> {_faint(paragraph.remark)}</summary>"
        f"<table>{body}</table></details>"
    )


def _code(line: str) -> str:
    return f"<code>{html.escape(_printable(line))}</code>"


def _faint(remark: str) -> str:
    return f'<span style="opacity:.65">{html.escape(_printable(remark))}</span>'
