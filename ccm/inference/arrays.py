"""`solve_arrays`: padded arrays in and out. The core takes the rows that it can, with no Python
object for any of them, and the rest are solved as instances.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ccm.core.engine import STATUSES
from ccm.data import ragged
from ccm.data.inputs import positions_in, read_entries
from ccm.data.padding import Padded, titles_of
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, DataError, counted
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.ground.sets import ground_set
from ccm.inference import batch, solving
from ccm.inference.padded import core_call, mask_defined_sets, set_sizes
from ccm.inference.request import Request
from ccm.language.check.program import Var, spelled_out
from ccm.language.check.types import BOOL
from ccm.result import ArrayResults, Result

SolveMany = Callable[[Iterable[Instance]], Iterator[Result]]

_CHUNK = 256


def solve_arrays(
    context: Context,
    padded: Padded,
    request: Request,
    threads: int,
    solve_many: SolveMany,
    is_strict: bool = False,
) -> ArrayResults:
    """`solve_many` takes the rows that the core leaves; all of them, if `threads` is 0.

    A faulty row draws a warning, or if `is_strict`, raises its error.
    """
    mask_defined_sets(context, padded, request.common)
    answers = _Answers(context, padded, request.common)
    if threads and padded.size and not solving.reason_for_arrays(context, request):
        _solve_in_the_core(context, answers, request, threads)
    rest = (answers.status < 0).nonzero()[0].tolist()
    results = solve_many(map(padded.instance, rest))
    for start in range(0, len(rest), _CHUNK):
        answers.add(list(zip(rest[start : start + _CHUNK], results)))
    if answers.errors:
        row, cause = next(iter(answers.errors.items()))
        if is_strict:
            raise DataError(f"example {row + 1}: {cause}")
        faulty = counted(len(answers.errors), "row")
        message = f"{faulty} of {padded.size:,} could not be solved; in row {row}, {cause}"
        warnings.warn(message, CCMWarning, stacklevel=3)
    statuses = np.array(STATUSES, object)[answers.status]
    return ArrayResults(answers.arrays, answers.objective, statuses, answers.errors)


class _Answers:
    """The arrays that are given back. They grow if an instance's sets do not fit."""

    def __init__(self, context: Context, padded: Padded, common: Instance | None) -> None:
        self.context, self.padded, self.common = context, padded, common
        self.objective = np.full(padded.size, np.nan)
        self.status = np.full(padded.size, -1, np.int8)
        self.errors: dict[int, str] = {}
        variables = context.program.variables
        self.axes = {v.name: titles_of([b.set for b in v.index.binders]) for v in variables}
        self.arrays = {v.name: _blank(v, (padded.size, *self._widths(v))) for v in variables}

    def _widths(self, variable: Var) -> Iterator[int]:
        """Where no array shows one, it is that of the row whose masks keep the most."""
        padded = self.padded
        for title, binder in zip(self.axes[variable.name], variable.index.binders):
            width = padded.widths.get(title)
            if width is None and padded.size:
                kept = sum(mask.sum(axis=1) for mask in padded.masks.values())
                sizes = set_sizes(
                    self.context, padded, self.common, binder.set, [int(np.argmax(kept))]
                )
                width = 0 if sizes is None else int(sizes.max())
            yield width or 0

    def add(self, solved: Sequence[tuple[int, Result]]) -> None:
        for row, result in solved:
            self.status[row] = STATUSES.index(result.status)
            if result.error is not None:
                self.errors[row] = result.error
        if answered := {row: each for row, each in solved if each.objective is not None}:
            rows = np.array(list(answered))
            self.objective[rows] = [result.objective for result in answered.values()]
            instances = list(map(self.padded.instance, answered))
            grounder = Grounder(self.context, batch.prepare(self.context, instances, self.common))
            for variable in self.context.program.variables:
                tables = [result.values[variable.name] for result in answered.values()]
                self._write(grounder, variable, rows, tables)

    def _write(self, grounder: Grounder, variable: Var, rows: Array, tables: list[Any]) -> None:
        index, name = ground_index(grounder, variable), variable.name
        slots, values = read_entries(index.layout, tables, variable.type, index.is_kept)
        sets = ground_set(grounder, variable.values, grounder.root)
        positions = positions_in(sets, name, index.layout, slots, values)
        instance, places = index.layout.positions(slots)
        for axis, title in enumerate(self.axes[name]):
            if (mask := self.padded.masks.get(title)) is not None:
                kept, counts = mask[rows].nonzero()[1], mask[rows].sum(axis=1)
                if (counts == index.layout.sizes[axis]).all():
                    places[axis] = kept[ragged.starts(counts)[instance] + places[axis]]
        array = self.arrays[name]
        needed = (len(array), *(int(size.max()) for size in index.layout.sizes))
        if (shape := tuple(map(max, array.shape, needed))) != array.shape:
            self.arrays[name] = _blank(variable, shape)
            self.arrays[name][tuple(map(slice, array.shape))] = array
        self.arrays[name][(rows[instance], *places)] = values if _is_bool(variable) else positions


def _is_bool(variable: Var) -> bool:
    return variable.type == BOOL


def _blank(variable: Var, shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, bool) if _is_bool(variable) else np.full(shape, -1, np.int64)


def _solve_in_the_core(context: Context, answers: _Answers, request: Request, threads: int) -> None:
    # The core writes a Boolean's position, and so needs false to come first.
    booleans = filter(_is_bool, context.program.variables)
    if any(spelled_out(variable.values) != (False, True) for variable in booleans):
        return
    if call := core_call(context, answers.padded, request.common or {}):
        call.batch.arrays.update(answers.arrays)
        call.batch.axes.update(answers.axes)
        asked = call.common, request.given, request.seconds, request.options()
        found = answers.objective, answers.status
        call.engine.solve_rows(call.batch, call.instances, *asked, *found, threads)
