"""What a picture of an answer shows of each variable array, as plain values."""

from __future__ import annotations

from typing import Any

from ccm.data.ragged import Array
from ccm.explain.case import Case
from ccm.explain.changes import local_choice
from ccm.ground.variables import VariableArray
from ccm.render.panels import Panel, Row

_MOST_ROWS = 200
_MOST_COLUMNS = 40


def panels_of(case: Case, choice: Array) -> list[Panel]:
    """One for each variable array."""
    local = local_choice(case, choice)
    constraints = case.problem.global_constraints
    graphs = {each.array.declared for each in constraints if each.signature.has_arcs}
    panels = []
    for variable, array in case.problem.variables.items():
        rows = _rows(case, array, local, choice)
        values = {value for row in rows for value in (row.final, *row.scores)}
        words = {v: word for v in values if (word := case.wording.word(variable.values, v))}
        panels.append(Panel(variable.name, len(array.ids), rows, variable in graphs, words))
    return panels


def _rows(case: Case, array: VariableArray, local: Array, choice: Array) -> list[Row]:
    is_same = local[array.ids] == choice[array.ids]
    shown = sorted(array.ids[is_same.argsort(kind="stable")[:_MOST_ROWS]].tolist())
    return [
        Row(
            case.locate(v)[1],
            case.wording.index_words(array.declared, case.locate(v)[1]),
            _scores(case, array, v, choice[v]),
            case.value(v, local[v]),
            case.value(v, choice[v]),
        )
        for v in shown
    ]


def _scores(case: Case, array: VariableArray, variable: int, final: int) -> dict[Any, float]:
    unary, domains = case.local[0], case.problem.domains
    scores = unary.values[unary.first[variable] :][: unary.counts[variable]]
    if not len(scores):
        return {}
    options = sorted({*(-scores).argsort(kind="stable")[:_MOST_COLUMNS].tolist(), int(final)})
    members = domains.pool.members[domains.first[variable] :][options].astype(array.dtype)
    return dict(zip(domains.symbols.unpack(members), scores[options].tolist()))
