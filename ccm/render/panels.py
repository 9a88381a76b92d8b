"""An answer's variable arrays as pictures, and as heat maps of their scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ccm.errors import place, show
from ccm.render import figures
from ccm.render.figures import label
from ccm.render.markup import Html, cells, join, table, tag

_MOST_COLUMNS = 80


@dataclass(frozen=True)
class Row:
    """One variable. `scores` has its own score for each value that is shown."""

    index: tuple[Any, ...]
    word: str | None
    scores: dict[Any, float]
    local: Any
    final: Any


@dataclass(frozen=True)
class Panel:
    """`rows` are some of the array's `size` variables, the changed ones by preference."""

    name: str
    size: int
    rows: list[Row]
    is_graph: bool
    """Whether a global constraint says that its values point to its indices."""
    words: dict[Any, str]
    """For the values that are numbers of words."""


def draw(panels: Sequence[Panel]) -> Iterator[Html]:
    """Each panel under its name, and then the key to the colours."""
    for panel in panels:
        if panel.rows:
            yield join(tag("h4", panel.name), _picture(panel), _heat_map(panel))
        if len(panel.rows) < panel.size:
            yield tag("p", f"{len(panel.rows):,} of {panel.size:,} shown", class_="quiet")
    if any(row.scores for panel in panels for row in panel.rows):
        final = tag("span", "final choice", class_="key final")
        local = tag("span", "local choice, where it differs", class_="key local")
        yield tag("p", final, " ", local, " Bluer is better within a row.", class_="quiet")


def _picture(panel: Panel) -> Html | None:
    """Arcs or spans, for a whole array over one set."""
    rows = panel.rows
    if len(rows) < panel.size or len(rows[0].index) != 1:
        return None
    index = [row.index[0] for row in rows]
    words = [label(row.index[0]) if row.word is None else row.word for row in rows]
    final, local = [row.final for row in rows], [row.local for row in rows]
    if panel.is_graph or (figures.is_named_as_heads(panel.name) and type(final[0]) is int):
        chosen = figures.pointers(index, final)
        rejected = [arc for arc in figures.pointers(index, local) if arc not in chosen]
        return figures.arcs(words, chosen, rejected)
    is_text = rows[0].word is not None and isinstance(index[0], int)
    if not (figures.are_chunk_tags(final) or (is_text and all(isinstance(v, str) for v in final))):
        return None
    lines = {"final": final} if local == final else {"local": local, "final": final}
    pictures = figures.spans(words, *(list(map(label, tags)) for tags in lines.values()))
    return table([], [join(tag("th", n), cells(line)) for n, line in zip(lines, pictures)], "tags")


def _heat_map(panel: Panel) -> Html:
    columns = list(dict.fromkeys(value for row in panel.rows for value in row.scores))
    if len(columns) > _MOST_COLUMNS:
        columns = list(dict.fromkeys(v for row in panel.rows for v in (row.local, row.final)))
    if all(type(value) is int for value in columns):
        columns.sort()
    rows = [join(_row_title(panel.name, row), _heat_cells(row, columns)) for row in panel.rows]
    titles = [join(label(value), _quietly(panel.words.get(value))) for value in columns]
    return table(["", *titles] if columns else [], rows, "heat")


def _row_title(name: str, row: Row) -> Html:
    kind = None if row.local == row.final else "changed"
    return tag("th", place(name, row.index), _quietly(row.word), class_=kind)


def _quietly(word: str | None) -> Html | None:
    return None if word is None else tag("span", " ", word, class_="quiet")


def _heat_cells(row: Row, columns: Sequence[Any]) -> Iterator[Html]:
    if not row.scores:
        yield tag("td", label(row.final), colspan=max(len(columns), 1))
        return
    # A score such as -1e30 stands for "never", and would leave the others one colour.
    usual = [score for score in row.scores.values() if score > -1e9] or [0.0]
    low, high = min(usual), max(usual)
    for value in columns:
        if (score := row.scores.get(value)) is None:
            yield tag("td")
            continue
        heat = 0 if score < low else (score - low) / (high - low) if high > low else 0.5
        yield tag(
            "td",
            "−∞" if score == -math.inf else f"{score:.3g}",
            class_="final" if value == row.final else "local" if value == row.local else None,
            style=f"background:rgba(51,154,240,{0.6 * heat:.2f})",
            title=f"{show(value)}: {score:.10g}",
        )
