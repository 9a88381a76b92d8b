"""A listing as plain text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ccm.ilp.encode.wording import PLAIN
from ccm.ilp.listing import Listing, Section

_WIDTH = 96
_WIDEST_ALIGNED = 60
_MOST_IN_HTML = 50
_BOUNDARIES = "a comparison of reals is exact only up to the solver's tolerance"


@dataclass(frozen=True)
class Paragraph:
    """A heading and lines under it, each with a remark."""

    title: str
    remark: str
    lines: Iterable[tuple[str, str]]


def summary(listing: Listing) -> str:
    """Such as `3 variables, 1 constraint`."""
    sizes = {"variable": len(listing.matrix.cost), "constraint": len(listing.matrix.rows)}
    return ", ".join(f"{size:,} {noun}{'s' * (size != 1)}" for noun, size in sizes.items())


def paragraphs(listing: Listing) -> Iterator[Paragraph]:
    """The objective, the rules, the helpers and the ranges, where there are any."""
    if listing.has_objective:
        summands = PLAIN.summands(*listing.objective(listing.names))
        yield Paragraph(listing.sense, "", ((line, "") for line in wrapped(summands)))
    yield from rule_paragraphs(listing, listing.sections)
    if ranges := list(listing.ranges()):
        remark = "all others are 0 or 1" if len(ranges) < len(listing.names) else ""
        lines = (
            (listing.names[column] + (f" == {low}" if low == high else f" in {low}..{high}"), "")
            for column, low, high in ranges
        )
        yield Paragraph("ranges", remark, lines)


def rule_paragraphs(listing: Listing, sections: Iterable[Section]) -> Iterator[Paragraph]:
    """The rows of these sections, and what the helpers mean."""
    for section in sections:
        rows = ((listing.row(row), listing.bindings(row)) for row in section.rows)
        yield Paragraph(section.title, section.place, rows)
    if any(group.is_helper for group in listing.encoder.builder.column_groups):
        lines = ((f"{listing.names[c]}: {means}", bound) for c, means, bound in listing.helpers())
        yield Paragraph("helpers", "", lines)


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


def text(listing: Listing) -> str:
    """The whole program, and its size."""
    notes = [summary(listing), *[_BOUNDARIES] * listing.encoder.admits_boundaries]
    return f"{as_text(paragraphs(listing))}\n\n{'; '.join(notes)}".lstrip()


def page(listing: Listing) -> str:
    """An HTML fragment, with the first lines of each paragraph."""
    parts = "".join(map(_details, paragraphs(listing)))
    return f'<div class="ccm-ilp"><p><b>ILP</b>: {summary(listing)}</p>{parts}</div>'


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
