"""`solve_arrays`: padded arrays in and out. The core takes the rows that it can, with no Python
object for any of them, and the rest are solved as instances.
"""

from __future__ import annotations

import contextlib
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ccm.core.engine import STATUSES, Engine, PaddedBatch
from ccm.core.transitivity.rewriting import with_clusters
from ccm.data import ragged
from ccm.data.containers import copied
from ccm.data.inputs import positions_in, read_entries
from ccm.data.padding import Padded, titles_of
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMError, CCMWarning, DataError, Fault, counted
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.ground.recall import data_read
from ccm.ground.sets import ground_set
from ccm.inference import batch, solving
from ccm.inference.request import Request
from ccm.language.check.program import Expr, Input, Literal, Score, Set, Var, spelled_out
from ccm.language.check.types import BOOL
from ccm.result import ArrayResults, Result

SolveMany = Callable[[Iterable[Instance]], Iterator[Result]]

_ENGINES_KEPT = 8
_PARTS_FOR_A_THREAD = 16
_CHUNK = 256


def solve_arrays(
    context: Context, padded: Padded, request: Request, threads: int, solve_many: SolveMany
) -> ArrayResults:
    """`solve_many` takes the rows that the core leaves; all of them, if `threads` is 0."""
    _mask_defined_sets(context, padded, request.common)
    answers = _Answers(context, padded, request.common)
    if threads and padded.size and _suits_the_core(context, padded, request):
        _solve_in_the_core(context, answers, request, threads)
    rest = (answers.status < 0).nonzero()[0].tolist()
    results = solve_many(map(padded.instance, rest))
    for start in range(0, len(rest), _CHUNK):
        answers.add(list(zip(rest[start : start + _CHUNK], results)))
    if answers.errors:
        row, cause = next(iter(answers.errors.items()))
        faulty = counted(len(answers.errors), "row")
        message = f"{faulty} of {padded.size:,} could not be solved; in row {row}, {cause}"
        warnings.warn(message, CCMWarning, stacklevel=3)
    statuses = np.array(STATUSES, object)[answers.status]
    return ArrayResults(answers.arrays, answers.objective, statuses, answers.errors)


def _sizes(
    context: Context, padded: Padded, common: Instance | None, members: Expr, rows: Iterable[int]
) -> Array | None:
    """How many members a set has in those rows. None if one is faulty, which it will report."""
    shared = {**context.bound, **(common or {})}
    grounder = Grounder(context, [shared | padded.instance(row) for row in rows])
    with contextlib.suppress(CCMError, Fault):
        return ground_set(grounder, members, grounder.root).count
    return None


def _mask_defined_sets(context: Context, padded: Padded, common: Instance | None) -> None:
    """An axis over a set such as `0..n` is padded at its end, if `n` differs from row to row."""
    for name in [name for name in padded.widths if name not in padded.masks]:
        members = getattr(context.program.declarations[name], "definition", None)
        if members is None or not padded.size:
            continue
        read = [used.name for used in data_read(members)]
        keys = [padded.masks[each].sum(axis=1) for each in read if each in padded.masks]
        keys += [padded.columns[each] for each in read if each in padded.columns]
        if not keys or not all(isinstance(key, np.ndarray) and key.ndim == 1 for key in keys):
            continue
        _, rows, kinds = np.unique(np.stack(keys, axis=1), True, True, axis=0)
        if (sizes := _sizes(context, padded, common, members, rows.tolist())) is None:
            continue
        sizes = ragged.full(sizes, len(rows))[kinds.ravel()]
        mask = np.arange(padded.widths[name]) < sizes[:, None]
        if not mask.all() and any(
            (own[:, 1:] > own[:, :-1]).any() for own in padded.masks.values()
        ):
            raise DataError(f"`{name}` needs a mask too, since the padding is not all at the end")
        padded.masks[name] = mask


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
                sizes = _sizes(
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


def _suits_the_core(context: Context, padded: Padded, request: Request) -> bool:
    program = context.program
    are_numbers = (
        isinstance(program.declarations.get(name), Input | Score)
        and isinstance(column, np.ndarray)
        and column.ndim <= len(padded.axes[name]) + 1
        for name, column in padded.columns.items()
    )
    # The core writes a Boolean's position, and so needs false to come first.
    are_in_order = (
        spelled_out(v.values) == (False, True) for v in filter(_is_bool, program.variables)
    )
    needs_arrays = context.trained or solving.reason_for_arrays(context, request)
    return not needs_arrays and all(are_numbers) and all(are_in_order)


def _solve_in_the_core(context: Context, answers: _Answers, request: Request, threads: int) -> None:
    padded = answers.padded
    shared = {**context.bound, **(request.common or {})}
    batch.warn_of_misspellings(context, [shared | dict.fromkeys(padded.columns)])
    scores = {s.name: shared[s.name] for s in context.program.scores if s.name in shared}
    engine = _engine(context, _fixed(context, padded, shared, scores)).native
    if engine is None:
        return
    arrays = {name: _floats(column) for name, column in padded.columns.items()} | answers.arrays
    axes = padded.axes | answers.axes
    rows = PaddedBatch(padded.size, padded.masks, arrays, axes, answers.objective, answers.status)
    asked = scores, request.given, request.seconds, request.options()
    if threads == 1:
        engine.solve_rows(rows, 0, padded.size, *asked)
        return
    ends = np.linspace(0, padded.size, threads * _PARTS_FOR_A_THREAD + 1, dtype=int).tolist()
    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(lambda a, b: engine.solve_rows(rows, a, b, *asked), ends, ends[1:]))
    finally:
        pool.shutdown(cancel_futures=True)


def _floats(column: Any) -> Array:
    return np.ascontiguousarray(column, np.float32 if column.dtype == np.float32 else float)


def _fixed(context: Context, padded: Padded, shared: Instance, scores: Instance) -> dict[str, Any]:
    """All that is the same in every row, so that the rules which read only that are ground once.

    Scores are left out, since they often change from call to call.
    """
    varying = {*padded.columns, *padded.masks, *scores}
    fixed = {name: value for name, value in shared.items() if name not in varying}
    fixed |= {name: padded.widths[name] for name in padded.counted if name not in varying}
    for name, declared in context.program.declarations.items():
        if not isinstance(declared, Input) or name in varying or fixed.get(name) is not None:
            continue
        sets = {
            used
            for binder in declared.index.binders
            for used in binder.set.uses
            if isinstance(used, Set) and not used.definition
        }
        if isinstance(declared.default, Literal) and all(each.name in fixed for each in sets):
            fixed[name] = {} if declared.index.binders else declared.default.value
    return fixed


def _engine(context: Context, fixed: dict[str, Any]) -> Engine:
    """A service sends the same shared data again and again, so the last engines are kept."""
    engines = context.caches.setdefault("engines for arrays", {})
    try:
        own = pickle.dumps({k: v for k, v in fixed.items() if v is not context.bound.get(k)})
    except (pickle.PicklingError, AttributeError, TypeError):
        return Engine(with_clusters(context.program), fixed)
    key = own, *fixed
    engine = engines.pop(key, None) or Engine(with_clusters(context.program), copied(fixed))
    engines[key] = engine
    for old in list(engines)[:-_ENGINES_KEPT]:
        engines.pop(old, None)
    return engine
