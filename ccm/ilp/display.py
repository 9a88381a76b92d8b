"""A listing arranged in paragraphs, for plain text and for HTML."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ccm.errors import counted
from ccm.ilp.encode.wording import PLAIN
from ccm.ilp.listing import Listing, Section
from ccm.render.paragraphs import Paragraph, as_html, as_text, wrapped

_BOUNDARIES = "a comparison of reals is exact only up to the solver's tolerance"


def summary(listing: Listing) -> str:
    """Such as `3 variables, 1 constraint`."""
    columns, rows = len(listing.matrix.cost), len(listing.matrix.rows)
    return f"{counted(columns, 'variable')}, {counted(rows, 'constraint')}"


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


def text(listing: Listing) -> str:
    """The whole program, and its size."""
    notes = [summary(listing), *[_BOUNDARIES] * listing.encoder.admits_boundaries]
    return f"{as_text(paragraphs(listing))}\n\n{'; '.join(notes)}".lstrip()


def page(listing: Listing) -> str:
    """An HTML fragment, with the first lines of each paragraph."""
    parts = as_html(paragraphs(listing))
    return f'<div class="ccm-ilp"><p><b>ILP</b>: {summary(listing)}</p>{parts}</div>'
