"""The members of an instance's sets, for a result that is asked after the solve."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from ccm.data.sets import Instance, members_read_off
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.language.check.program import Expr, Input, Named, Set, arrays_indexed_by


class Recall:
    """Keeps just the data that some sets depend on, whatever the caller then does to its own."""

    def __init__(self, context: Context, sets: Iterable[Expr]) -> None:
        self._bound = context.bound
        self._sources = {
            used: arrays_indexed_by(used, context.program) if isinstance(used, Set) else []
            for expr in sets
            for used in data_read(expr)
        }

    def keep(self, data: Instance, common: Instance | None) -> dict[str, Any]:
        kept = {}
        for used, arrays in self._sources.items():
            source = data if used.name in data or not common else common
            value = source.get(used.name, self._bound.get(used.name))
            if value is None and arrays and isinstance(used, Set):
                whole = {**self._bound, **(common or {}), **data}
                if any(whole.get(name) is not None for name, _ in arrays):
                    kept[used.name] = members_read_off(used, arrays, whole)[0]
            elif value is not self._bound.get(used.name):
                kept[used.name] = copy.copy(value)
        return kept


def grounder_of(context: Context, kept: Instance) -> Grounder:
    return Grounder(context, [{**context.bound, **kept}])


def members_of(expr: Expr, grounder: Grounder) -> list[Any]:
    match expr:
        case Named(declaration=Set(definition=None) as declared):  # It needs no grounding.
            [members] = grounder.given_set(declared).members
            return list(range(members) if isinstance(members, int) else members)
    return ground_set(grounder, expr, grounder.root).members(0, grounder.symbols)


def data_read(expr: Expr) -> Iterator[Set | Input]:
    """The sets and inputs of the data that it depends on."""
    for used in expr.uses:
        if isinstance(used, Input):
            parts = [*used.index.expressions, used.values, used.default]
        elif isinstance(used, Set):
            parts = [used.definition, *used.components]
        else:
            continue
        if isinstance(used, Input) or used.definition is None:
            yield used
        for part in filter(None, parts):
            yield from data_read(part)
