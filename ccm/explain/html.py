"""Models and explanations as HTML: fragments for notebooks, and whole pages."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from os.path import basename
from typing import Any

from pygments.token import Comment, Keyword, Literal, Name, Operator

from ccm.errors import place, show
from ccm.explain import findings
from ccm.explain.answers import Alternative, Explanation
from ccm.explain.findings import GroundRule
from ccm.explain.panels import Panel, Row
from ccm.language.check.program import Program
from ccm.language.source import Source
from ccm.language.syntax.highlight import CCMLexer
from ccm.render import figures, markup
from ccm.render.figures import label
from ccm.render.markup import Html, cells, join, table, tag

_CLASSES = {
    Keyword: "keyword",
    Operator.Word: "keyword",
    Literal: "literal",
    Comment: "comment",
    Name.Function: "function",
}
_MOST_COLUMNS = 80
_MOST_LINES = 12


def model_html(program: Program) -> str:
    """The model's text, highlighted and numbered."""
    return markup.fragment(_model(program))


def explanation_html(explanation: Explanation) -> str:
    """An explanation, for a notebook."""
    return markup.fragment(_explanation(explanation))


def alternative_html(alternative: Alternative) -> str:
    """An answer to `why_not`, for a notebook."""
    return markup.fragment(_alternative(alternative))


def page(program: Program, answers: Sequence[Explanation | Alternative]) -> str:
    """One self-contained document, with a section for each instance."""
    sections = []
    for number, answer in enumerate(answers, 1):
        if isinstance(answer, Explanation):
            name, body = answer.result.id, _explanation(answer)
        else:
            name, body = answer.best.id, _alternative(answer)
        title = f"Instance {number}" + ("" if name is None else f", id {label(name)}")
        sections.append(tag("section", tag("h2", title), body))
    model = tag("details", tag("summary", "The model"), _model(program))
    return markup.page(basename(program.sources[0].path or "ccm"), model, sections)


def _model(program: Program) -> Iterator[Html]:
    for source in program.sources:
        if source.text.strip():
            yield join(
                source.path and tag("h4", basename(source.path)), tag("pre", _numbered(source))
            )


def _numbered(source: Source) -> Iterator[object]:
    text = source.text.rstrip()
    width = len(str(text.count("\n") + 1))
    numbers = (tag("span", f"{n:>{width}}  ", class_="number") for n in range(1, len(text) + 2))
    yield next(numbers)
    for _, token, piece in CCMLexer().get_tokens_unprocessed(text):
        kind = next((name for family, name in _CLASSES.items() if token in family), None)
        first, *later = piece.split("\n")
        yield tag("span", first, class_=kind) if kind else first
        yield from (("\n", next(numbers), line) for line in later)


def _explanation(explanation: Explanation) -> Iterator[Html]:
    result, changes = explanation.result, explanation.changes
    yield figures.summary(result.to_dict())
    if result.status == "infeasible":
        yield _conflict(explanation.conflict, explanation.is_minimal)
    if result.objective is None:
        return
    yield tag("h3", findings.changes_heading(changes))
    rows = [
        cells(
            tag("code", place(change.variable, change.index)),
            label(change.local),
            label(change.final),
            f"{change.cost:.6g}",
            _lines(findings.reasons(change)),
        )
        for change in changes
    ]
    if rows:
        yield table(["decision", "local", "final", "cost", "why"], rows)
    yield from _answer(explanation.penalties, explanation._panels)


def _alternative(alternative: Alternative) -> Iterator[Html]:
    yield tag("h3", "Why not ", tag("code", alternative.formula), "?")
    result = alternative.result
    yield figures.summary(result.to_dict() if result else {"status": alternative.status})
    if alternative.status == "infeasible":
        yield _conflict(alternative.conflict, alternative.is_minimal)
    if result is None:
        return
    yield tag("p", alternative._verdict("It"))
    rows = [
        cells(tag("code", place(each.variable, each.index)), label(each.best), label(each.instead))
        for each in alternative.differences
    ]
    if rows:
        yield table(["decision", "best", "instead"], rows)
    yield from _answer(alternative.penalties, alternative._panels)


def _conflict(conflict: Sequence[GroundRule], is_minimal: bool) -> Html:
    heading = tag("h3", findings.conflict_heading(conflict, is_minimal))
    return join(heading, _rules(conflict) if conflict else None)


def _rules(rules: Sequence[GroundRule]) -> Html:
    rows = []
    for (title, text), run in groupby(rules, lambda rule: (rule.title, rule.text)):
        groundings = findings.abridged(list(map(findings.grounding, run)), _MOST_LINES)
        rows.append(cells(title, tag("code", text), _lines(groundings)))
    return table([], rows)


def _lines(lines: Sequence[str]) -> Html:
    return join(tag("div", line) for line in lines)


def _answer(penalties: Sequence[GroundRule], panels: Sequence[Panel]) -> Iterator[Html]:
    if penalties:
        yield join(tag("h3", findings.penalties_heading(penalties)), _rules(penalties))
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
    return table(["", *map(label, columns)] if columns else [], rows, "heat")


def _row_title(name: str, row: Row) -> Html:
    word = None if row.word is None else tag("span", " ", row.word, class_="quiet")
    kind = None if row.local == row.final else "changed"
    return tag("th", place(name, row.index), word, class_=kind)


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
