"""A result as tables for people to read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import numpy as np

from ccm.cli.terminal import aligned
from ccm.data.nesting import flatten
from ccm.data.sets import Instance
from ccm.errors import CCMError, counted, show
from ccm.explain import shows
from ccm.explain.wording import Wording, glossed
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.inference import batch
from ccm.language.check.program import Expr, Input, Var
from ccm.model import Model, context_of
from ccm.result import Result

if TYPE_CHECKING:
    from ccm.inference.queries import Marginals

_WIDEST_GRID = 100
_UNSOLVED = {
    "infeasible": "infeasible: no answer keeps all the hard constraints",
    "unknown": "unknown: no answer was found, and none is ruled out",
}


@dataclass(frozen=True)
class _Array:
    name: str
    titles: tuple[str, ...]
    members: list[list[Any]]
    entries: list[Any]
    sets: list[Expr]
    values: Expr | None
    places: list[list[Any]] | None = None
    """The indices of each entry, if there is not one for every combination of `members`."""


def headline(result: Result) -> str:
    """The status, with the objective and what else qualifies it."""
    if result.objective is None:
        return _UNSOLVED.get(result.status, result.status)
    is_open = result.status != "optimal" and result.bound not in (None, result.objective)
    bound = f", bound {result.bound:.10g}" if is_open else ""
    return f"{result.status}, objective {result.objective:.10g}{bound}"


def tables(model: Model, data: Instance, common: Instance | None, result: Result) -> list[str]:
    """The result's values as tables, with rows and columns named by the index sets' members."""
    if not result.values:
        return []
    [instance] = batch.prepare(context_of(model), [data], common)
    grounder = Grounder(context_of(model), [instance])
    arrays = [_array(grounder, each, result.values) for each in grounder.program.variables]
    words = list(_words(grounder, instance))
    wording = Wording(grounder)
    shown = ["\n".join(shows.as_lines(shows.shown(context_of(model), instance, result)))]
    scalars = (array for array in arrays if not array.titles)
    shown.append(aligned([a.name, _cell(a.entries[0], wording, a.values)] for a in scalars))
    for titles in dict.fromkeys(array.titles for array in arrays if len(array.titles) == 1):
        own = [array for array in arrays if array.titles == titles]
        named = {each.members.name for each in grounder.program.shows if each.members}
        columns = [a for a in words if a.titles == titles and titles[0] not in named]
        shown.append(_side_by_side(columns, own, wording))
    wide = (array for array in arrays if len(array.titles) > 1)
    shown += [_grid(array, wording) or _listing(array, wording) for array in wide]
    broken = [f"{name} ({counted(n, 'time')})" for name, n in result.violations.items()]
    shown.append(f"violated: {', '.join(broken)}" if broken else "")
    return list(filter(None, shown))


def marginal_tables(
    model: Model, data: Instance, common: Instance | None, found: Marginals
) -> list[str]:
    """A headline that says how far the marginals can be trusted, and then their tables."""
    if not found.feasible:
        return [_UNSOLVED["infeasible"]]
    title = f"{'exact' if found.exact else 'sampled'} marginals, log Z {found.log_z:.10g}"
    if found.collapsed:
        title += ", collapsed"
    elif not found.exact:
        title += f" ± {found.log_z_error:.2g}, probabilities ± {found.max_error:.2g}"
    return [title + ", relaxed" * found.relaxed, *probability_tables(model, data, common, found)]


def probability_tables(
    model: Model, data: Instance, common: Instance | None, marginals: Marginals
) -> Iterator[str]:
    """A table for each variable, with a row for each entry and a column for each value."""
    grounder = Grounder(context_of(model), batch.prepare(context_of(model), [data], common))
    wording = Wording(grounder)
    for declared in grounder.program.variables:
        layout, labels = ground_index(grounder, declared).layout, marginals.labels[declared.name]
        rows = flatten(layout, [marginals.to_dict()["marginals"][declared.name]])
        yield aligned(
            [
                ["", *(_cell(label, wording, declared.values) for label in labels)],
                *(
                    [wording.entry(declared, layout.locate(slot)[1]), *(f"{p:.3f}" for p in row)]
                    for slot, row in enumerate(rows)
                    if row is not None
                ),
            ]
        )


def _array(grounder: Grounder, declared: Var | Input, values: Mapping[str, Any]) -> _Array:
    layout = ground_index(grounder, declared).layout
    titles = tuple(dimension.title for dimension in layout.dimensions)
    members = [dimension.sets.members(0, layout.symbols) for dimension in layout.dimensions]
    sets, own = [binder.set for binder in declared.index.binders], [values[declared.name]]
    if layout.cells and not layout.cells.fits.all():
        positions = zip(*(each.tolist() for each in layout.positions(np.arange(layout.total))[1]))
        places = [[each[k] for each, k in zip(members, at)] for at in positions]
        entries = flatten(layout, own)
        return _Array(declared.name, titles, members, entries, sets, declared.values, places)
    return _Array(declared.name, titles, members, flatten(layout.full, own), sets, declared.values)


def _words(grounder: Grounder, instance: Instance) -> Iterator[_Array]:
    """For each index set its first input of strings, which tells a reader what a row is about."""
    seen = set()
    for declared in grounder.program.declarations.values():
        if (
            isinstance(declared, Input)
            and declared.type.kind == "str"
            and declared.name in instance
        ):
            try:
                array = _array(grounder, declared, instance)
            except CCMError:  # Solving did not need this input, so it may be in any shape.
                continue
            if array.titles not in seen:
                seen.add(array.titles)
                yield array


def _side_by_side(words: list[_Array], arrays: list[_Array], wording: Wording) -> str:
    first, columns = arrays[0], [*words, *arrays]
    members = [_cell(each, wording, None if words else first.sets[0]) for each in first.members[0]]
    cells = ([_cell(entry, wording, array.values) for entry in array.entries] for array in columns)
    return aligned([[*first.titles, *(array.name for array in columns)], *zip(members, *cells)])


def _grid(array: _Array, wording: Wording) -> str | None:
    """Rows by columns, for two axes whose columns fit a screen."""
    if len(array.members) != 2 or array.places is not None:
        return None
    axes = list(zip(array.sets, array.members))
    has_words = any(wording.word(axis, each) for axis, members in axes for each in members)
    if has_words and any(entry is False for entry in array.entries):
        return None  # Links between words read better as a list.
    rows, columns = ([_cell(each, wording, axis) for each in members] for axis, members in axes)
    entries = (_cell(entry, wording, array.values) for entry in array.entries)
    text = aligned(
        [[array.name, *columns], *([row, *islice(entries, len(columns))] for row in rows)]
    )
    return text if max(map(len, text.split("\n"))) <= _WIDEST_GRID else None


def _listing(array: _Array, wording: Wording) -> str:
    """One entry on each line; of Booleans, only those that are true."""
    pairs = zip(product(*array.members) if array.places is None else array.places, array.entries)
    rows = [
        [_cell(each, wording, axis) for each, axis in zip((*at, v), (*array.sets, array.values))]
        for at, v in pairs
        if v is not None and v is not False
    ]
    rest = "\n(the others are false)" if any(entry is False for entry in array.entries) else ""
    return aligned([[*array.titles, array.name], *rows]) + rest


def _cell(value: object, wording: Wording, members: Expr | None) -> str:
    if value is None:
        return "-"
    text = value if isinstance(value, str) and value.strip() else show(value)
    member = tuple(value) if isinstance(value, list) else value
    return glossed(text, None if members is None else wording.word(members, member))
