"""Set expressions, evaluated for each row of a frame."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.members import Listed, Ranges, Sets
from ccm.data.ragged import Array
from ccm.errors import CCMError, DataError, show
from ccm.ground.evaluate.operations import OPERATIONS
from ccm.ground.frame import Frame
from ccm.language.check.loops import is_closed
from ccm.language.check.program import Aggregate, Call, Expr, Literal, Named, Set

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder


def ground_set(grounder: Grounder, expr: Expr, frame: Frame) -> Sets:
    symbols, root = grounder.symbols, grounder.root
    is_built = isinstance(expr, Aggregate) or (isinstance(expr, Call) and expr.operator == "union")
    if is_built and frame.size > root.size and is_closed(expr):
        with contextlib.suppress(CCMError):  # The fault may be in an instance with no row here.
            return ground_set(grounder, expr, root).take(frame.instance)
    match expr:
        case Named(declaration=Set() as declared):
            sets = _declared(grounder, declared)
            return sets if sets.is_shared else sets.take(frame.instance)
        case Call(operator="range", arguments=ends):
            low, high = (_integer(grounder, end, frame) for end in ends)
            count = np.asarray(np.maximum(high - low + 1, 0))
            grounder.limits.require("max_cells", count.max(initial=0), "this range", expr.span)
            return Ranges(low, count)
        case Call(operator="members", arguments=members):
            literals = [member.value for member in members if isinstance(member, Literal)]
            if len(literals) == len(members):
                return Listed.shared(symbols.pack(list(dict.fromkeys(literals))))
            values = [ragged.full(grounder.constant(m, frame), frame.size) for m in members]
            return _distinct(grounder, values, [np.arange(frame.size)] * len(values), frame.size)
        case Call(operator="union", arguments=operands):
            parts = [ground_set(grounder, operand, frame) for operand in operands]
            size = 1 if all(part.is_shared for part in parts) else frame.size
            rows = [ragged.owners(ragged.full(part.count, size)) for part in parts]
            return _distinct(grounder, [part.flatten(size) for part in parts], rows, size)
    assert isinstance(expr, Aggregate)
    inner = grounder.expand(expr.loop, frame)
    members_ = ragged.full(grounder.constant(expr.body, inner), inner.size)
    return Listed.distinct(members_, inner.rows_in(frame), frame.size)


def _distinct(grounder: Grounder, values: list[Array], rows: list[Array], size: int) -> Sets:
    members = np.concatenate(grounder.symbols.unify([v for v in values if len(v)] or values))
    return Listed.distinct(members, np.concatenate(rows), size)


def _integer(grounder: Grounder, expr: Expr, frame: Frame) -> Array:
    values = np.asarray(grounder.number(expr, frame).value(grounder.no_variables))
    if values.dtype.kind == "f":
        raise grounder.error("the end of a range must be an integer", expr, frame, 0)
    return values.astype(np.int64, copy=False)


def _declared(grounder: Grounder, declared: Set) -> Sets:
    if declared not in grounder.sets:
        if declared.definition:
            own = grounder.for_statement(f"the set `{declared.name}`", declared.span)
            sets = ground_set(own, declared.definition, grounder.root)
        else:
            sets = grounder.given_set(declared).pack(grounder.symbols)
            _check_components(grounder, declared, sets)
        grounder.sets[declared] = sets
    return grounder.sets[declared]


def _check_components(grounder: Grounder, declared: Set, sets: Sets) -> None:
    if not declared.components:
        return
    symbols, root = grounder.symbols, grounder.root
    tuples, instance = sets.flatten(root.size), ragged.owners(ragged.full(sets.count, root.size))
    width = np.array(len(declared.components))
    for position, component in enumerate(declared.components):
        values = OPERATIONS["item"].compute(symbols, tuples, np.array(position), width)
        found = ground_set(grounder, component, root).take(instance).position(values, symbols)
        if found.min(initial=0) < 0:
            row = int(found.argmin())
            raise DataError(
                f"`{declared.name}` holds {show(symbols.item(tuples, row))}, but "
                f"{show(symbols.item(values, row))} is not in `{component.span.text}`"
            )
