"""From a padded batch to the arguments of a call of the core."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from ccm.core import native
from ccm.core.engine import Engine, PaddedBatch
from ccm.core.transitivity.rewriting import with_clusters
from ccm.data import ragged
from ccm.data.containers import copied
from ccm.data.padding import Padded
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMError, DataError, Fault
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.recall import data_read
from ccm.ground.sets import ground_set
from ccm.inference import batch
from ccm.language.check.program import Expr, Input, Literal, Meso, Set

_ENGINES_KEPT = 8


class CoreCall(NamedTuple):
    engine: native.Engine
    batch: PaddedBatch
    instances: tuple[Instance, ...]
    common: Instance


def core_call(
    context: Context, padded: Padded, common: Instance, arrays: Collection[str] = ()
) -> CoreCall | None:
    """None if the batch needs Python. `arrays` names shared data that the caller adds to it."""
    program = context.program
    are_numbers = (
        not isinstance(program.declarations.get(name), Set | Meso)
        and isinstance(column, np.ndarray)
        and column.ndim <= len(padded.axes[name]) + 1
        for name, column in padded.columns.items()
    )
    if context.trained or not all(are_numbers) or padded.keys & padded.masks.keys():
        return None
    shared = {**context.bound, **common}
    batch.warn_of_misspellings(context, [shared | dict.fromkeys([*padded.columns, *padded.keys])])
    # Scores often change from call to call, and no rule reads them.
    loose = {*padded.keys, *(score.name for score in program.scores)}
    varying = {*loose, *arrays, *padded.columns, *padded.masks}
    if (engine := _engine(context, _fixed(context, padded, shared, varying)).native) is None:
        return None
    floats = {name: as_floats(column) for name, column in padded.columns.items()}
    rows = PaddedBatch(padded.size, padded.masks, floats, dict(padded.axes), {})
    instances = tuple(padded.data) or ({},) * padded.size
    return CoreCall(engine, rows, instances, {name: shared[name] for name in loose & shared.keys()})


def set_sizes(
    context: Context, padded: Padded, common: Instance | None, members: Expr, rows: Iterable[int]
) -> Array | None:
    """How many members a set has in those rows. None if one is faulty, which it will report."""
    shared = {**context.bound, **(common or {})}
    grounder = Grounder(context, [shared | padded.instance(row) for row in rows])
    with contextlib.suppress(CCMError, Fault):
        return ground_set(grounder, members, grounder.root).count
    return None


def mask_defined_sets(context: Context, padded: Padded, common: Instance | None) -> None:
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
        if (sizes := set_sizes(context, padded, common, members, rows.tolist())) is None:
            continue
        sizes = ragged.full(sizes, len(rows))[kinds.ravel()]
        mask = np.arange(padded.widths[name]) < sizes[:, None]
        if not mask.all() and any(
            (own[:, 1:] > own[:, :-1]).any() for own in padded.masks.values()
        ):
            raise DataError(f"`{name}` needs a mask too, since the padding is not all at the end")
        padded.masks[name] = mask


def as_floats(column: Any) -> Array:
    return np.ascontiguousarray(column, np.float32 if column.dtype == np.float32 else float)


def _fixed(
    context: Context, padded: Padded, shared: Instance, varying: Collection[str]
) -> dict[str, Any]:
    """All that is the same in every row, so that the rules which read only that are ground once."""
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
