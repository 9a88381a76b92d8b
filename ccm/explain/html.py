"""Models and explanations laid out with `ccm.render`: fragments for notebooks, and whole pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from os.path import basename

from ccm.explain import findings
from ccm.explain.answers import Alternative, Explanation
from ccm.explain.findings import GroundRule
from ccm.explain.shows import Shown
from ccm.language.check.program import Program
from ccm.language.syntax.highlight import CCMLexer
from ccm.render import code, figures, markup
from ccm.render.figures import label
from ccm.render.markup import Html, cells, join, table, tag
from ccm.render.panels import draw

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
            title = source.path and tag("h4", basename(source.path))
            yield join(title, code.highlighted(source.text, CCMLexer()))


def _explanation(explanation: Explanation) -> Iterator[Html]:
    result, changes = explanation.result, explanation.changes
    yield figures.summary(result.to_dict())
    if result.status == "infeasible":
        yield _conflict(explanation.conflict, explanation.is_minimal)
    if result.objective is None:
        return
    yield _shown(explanation.shown)
    yield tag("h3", findings.changes_heading(changes))
    rows = [
        cells(
            tag("code", change.worded.entry),
            change.worded.other,
            change.worded.chosen,
            f"{change.cost:.6g}",
            _lines(findings.reasons(change)),
        )
        for change in changes
    ]
    if rows:
        yield table(["decision", "local", "final", "cost", "why"], rows)
    yield from _answer(explanation)


def _alternative(alternative: Alternative) -> Iterator[Html]:
    yield tag("h3", "Why not ", tag("code", alternative.formula), "?")
    result = alternative.result
    yield figures.summary(result.to_dict() if result else {"status": alternative.status})
    if alternative.status == "infeasible":
        yield _conflict(alternative.conflict, alternative.is_minimal)
    if result is None:
        return
    yield tag("p", alternative._verdict("It"))
    yield _shown(alternative.shown)
    rows = [
        cells(tag("code", each.worded.entry), each.worded.other, each.worded.chosen)
        for each in alternative.differences
    ]
    if rows:
        yield table(["decision", "best", "instead"], rows)
    yield from _answer(alternative)


def _shown(shown: Shown) -> Html:
    rows = [join(tag("th", name), cells(_lines(lines))) for name, lines in shown.items()]
    return table([], rows) if rows else join()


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


def _answer(answer: Explanation | Alternative) -> Iterator[Html]:
    for heading, rules in findings.violations(answer.broken, answer.penalties):
        yield join(tag("h3", heading), _rules(rules))
    yield from draw(answer._panels)
