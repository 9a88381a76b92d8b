"""What a picture of an answer shows of each variable array, as plain values."""

from __future__ import annotations

from typing import Any

from ccm.data.ragged import Array
from ccm.errors import CCMError
from ccm.explain.case import Case
from ccm.explain.changes import local_choice
from ccm.ground.entries import input_array
from ccm.ground.variables import VariableArray
from ccm.language.check import types
from ccm.language.check.program import Input, Var
from ccm.render.panels import Panel, Row

_MOST_ROWS = 200
_MOST_COLUMNS = 40


def panels_of(case: Case, choice: Array) -> list[Panel]:
    """One for each variable array."""
    local = local_choice(case, choice)
    constraints = case.problem.global_constraints
    graphs = {each.array.declared for each in constraints if each.signature.has_arcs}
    return [
        Panel(variable.name, len(array.ids), _rows(case, array, local, choice), variable in graphs)
        for variable, array in case.problem.variables.items()
    ]


def _rows(case: Case, array: VariableArray, local: Array, choice: Array) -> list[Row]:
    is_same = local[array.ids] == choice[array.ids]
    shown = sorted(array.ids[is_same.argsort(kind="stable")[:_MOST_ROWS]].tolist())
    words = _words(case, array.declared)
    return [
        Row(
            case.locate(v)[1],
            words[array.index.slots[v - array.first]] if words else None,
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


def _words(case: Case, variable: Var) -> list[str] | None:
    """The first input of strings that runs over the same one set, if the data has it."""
    grounder = case.template.grounder
    for declared in grounder.program.declarations.values():
        is_text = isinstance(declared, Input) and declared.type == types.STR
        if not (is_text and isinstance(declared, Input) and len(declared.index.binders) == 1):
            continue
        if _sets(declared) != _sets(variable) or grounder.instances[0].get(declared.name) is None:
            continue
        try:
            array = input_array(grounder, declared)
        except CCMError:
            # Solving never read this input, so a fault in it is no fault of the answer.
            continue
        if array.is_missing is None or not array.is_missing[:-1].any():
            return list(map(str, grounder.symbols.unpack(array.values)))
    return None


def _sets(declared: Input | Var) -> list[str]:
    return [binder.set.span.text for binder in declared.index.binders]
