"""A listing as an `align*` environment of amsmath."""

from __future__ import annotations

import re

from ccm.ilp.encode.wording import Notation
from ccm.ilp.listing import Listing
from ccm.render.paragraphs import wrapped

_LATEX = Notation(r"\,", r" &\le ", r" &\ge ", " &= ", r" \cdot 10^{{{}}}")
_ESCAPES = {ord(sign): "\\" + sign for sign in "#$%&_{}"} | {
    ord(sign): rf"\text{name}{{}}"
    for sign, name in zip(
        "\\^~<>|", ("backslash", "asciicircum", "asciitilde", "less", "greater", "bar")
    )
}


def latex(listing: Listing) -> str:
    """The objective, the rows and the ranges. Rules' titles and helpers' meanings are comments."""
    names, lines = _names(listing), []
    if listing.has_objective:
        first, *rest = wrapped(_LATEX.summands(*listing.objective(names)), 160)
        lines += [rf"\{listing.sense[:3]}\quad & {first} \\", *(rf"& {line} \\" for line in rest)]
    for section in listing.sections:
        lines.append(_comment(section.title))
        for row in section.rows:
            bound = listing.bindings(row)
            remark = rf" && \text{{{bound.translate(_ESCAPES)}}}" if bound else ""
            # After `\\`, a leading `[` would be read as a length.
            lines.append(re.sub(r"^\[", "{}[", listing.row(row, _LATEX, names)) + remark + r" \\")
    for column, low, high in listing.ranges():
        values = f"= {low}" if low == high else rf"\in \{{{low}, \dots, {high}\}}"
        lines.append(rf"{{{names[column]}}} &{values} \\")
    if lines:
        lines[-1] = lines[-1].removesuffix(r" \\")
    lines += [_comment(f"{listing.names[c]}: {meaning}") for c, meaning, _ in listing.helpers()]
    return "\n".join([r"\begin{align*}", *lines, r"\end{align*}"])


def _comment(text: str) -> str:
    return "% " + "".join(c if c.isprintable() and c != "^" else " " for c in text)


def _names(listing: Listing) -> list[str]:
    """`tag[2]` gets a subscript, and an indicator is an Iverson bracket."""
    columns, names = listing.encoder.columns, list(map(_variable, listing.names))
    for variable in (columns.first_indicator >= 0).nonzero()[0].tolist():
        name, first = _variable(columns.name(variable)), columns.first_indicator[variable]
        for option in range(columns.domains.size[variable]):
            names[first + option] = f"[{name} = {_word(columns.label(variable, option))}]"
    return names


def _variable(place: str) -> str:
    name, _, index = place.partition("[")
    if numbered := re.fullmatch(r"([A-Za-z])_?([0-9]+)", place):
        return f"{numbered[1]}_{{{numbered[2]}}}"
    if not re.fullmatch("[A-Za-z]", name):
        name = rf"\textit{{{name.translate(_ESCAPES)}}}"
    return f"{name}_{{{_word(index[:-1])}}}" if index else name


def _word(text: str) -> str:
    return text if re.fullmatch("[-0-9, ]+", text) else rf"\text{{{text.translate(_ESCAPES)}}}"
