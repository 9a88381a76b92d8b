"""Reading an entry of an input or of a variable array."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.inputs import positions_in, read_entries
from ccm.data.ragged import Array
from ccm.data.sets import misspelling
from ccm.data.values import Symbols
from ccm.errors import CCMError, DataError, Fault, place
from ccm.ground.evaluate import supports
from ccm.ground.evaluate.nodes import Const, Node, Pick, Read, call, merge
from ccm.ground.evaluate.operations import Operation
from ccm.ground.frame import Frame
from ccm.ground.indexes import Index, ground_index
from ccm.ground.sets import ground_set
from ccm.language.check.program import Entry, Input, Var

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

WORTH_HOISTING = 1_000


def ground_entry(grounder: Grounder, entry: Entry, frame: Frame) -> Node:
    outer = frame.parent
    if outer and frame.size > WORTH_HOISTING + 2 * outer.size and frame.binder not in entry.uses:
        # The entry ignores the innermost binder, so it is ground once for each outer row. If that
        # fails, the faulty row may be one that `where` removed, so the inner rows decide.
        with contextlib.suppress(CCMError):
            return grounder.node(entry, outer).take(frame.rows)
    indices = [grounder.node(index, frame) for index in entry.indices]
    if isinstance(entry.declaration, Input):
        lookup = input_array(grounder, entry.declaration).operation
        return grounder.apply(lookup, [Const(frame.instance, frame.size), *indices], entry.span)
    constants = [index.constant for index in indices if isinstance(index, Const)]
    if len(constants) == len(indices):
        return _read(grounder, entry.declaration, frame.instance, constants)
    return _read_at_variables(grounder, entry, indices, frame)


def _read(grounder: Grounder, variable: Var, instance: Array, indices: Sequence[Array]) -> Node:
    array, symbols = grounder.variables[variable], grounder.symbols
    entries = array.index.entries(instance, indices)
    ids = entries + array.first if array.first else entries
    if not ragged.any_negative(entries):
        return Read(ids, array.dtype)
    missing = entries < 0
    if variable.outside is None:
        raise _no_entry(variable, indices, missing, symbols)
    if array.outside_id is not None:
        return Read(np.where(missing, array.outside_id, ids), array.dtype, reaches_outside=True)
    inside, outside = np.flatnonzero(~missing), np.flatnonzero(missing)
    constant = Const(symbols.pack([variable.outside.value])[0], len(outside))
    return merge([Read(ids[inside], array.dtype), constant], [inside, outside], symbols)


def _read_at_variables(grounder: Grounder, entry: Entry, indices: list[Node], frame: Frame) -> Node:
    """An entry whose index reads variables: one alternative for each value of the index."""
    assert isinstance(entry.declaration, Var)
    possible = [supports.support(index, grounder.domains) for index in indices]
    counts, values = supports.combinations(possible, grounder.domains, indices[0])
    rows = ragged.owners(counts)
    tests = [
        call("same", index.take(rows), Const(value, len(rows)))
        for index, value in zip(indices, values)
        if not isinstance(index, Const)
    ]
    try:
        results = _read(grounder, entry.declaration, frame.instance[rows], values)
    except Fault as fault:
        raise Fault(fault.message, int(rows[fault.row])) from None
    return Pick(tests[0] if len(tests) == 1 else call("and", *tests), results, counts, entry.span)


def _no_entry(
    array: Input | Var, indices: Sequence[Array], missing: Array, symbols: Symbols
) -> Fault:
    row = int(missing.argmax())
    where = place(array.name, [symbols.item(index, row) for index in indices])
    return Fault(
        f"`{where}` does not exist; guard the index, or declare `{array.name}` with an "
        "`outside` value",
        row,
    )


@dataclass(frozen=True, eq=False)
class InputArray:
    """An input's value in each slot. A last, extra slot holds the `outside` value, for slot -1."""

    declared: Input
    index: Index
    values: Array
    is_missing: Array | None
    absence: dict[int, str]
    """For each instance that lacks the input altogether, a hint at a misspelt key."""

    @cached_property
    def operation(self) -> Operation:
        return Operation("entry", self.read, may_fail=True)

    def read(self, symbols: Symbols, instance: Array, *indices: Array) -> Array:
        slots = self.slots(instance, indices)
        if self.declared.outside is None and ragged.any_negative(slots):
            raise _no_entry(self.declared, indices, slots < 0, symbols)
        if self.is_missing is not None and (missing := self.is_missing[slots]).any():
            row = int(missing.argmax())
            if (hint := self.absence.get(int(instance[row]))) is not None:
                raise Fault(f"the data has no input `{self.declared.name}`{hint}", row)
            where = self.index.layout.place(slots[row])
            raise Fault(f"`{where}` is missing or null; give it, or declare a default", row)
        return self.values[slots]

    def slots(self, instance: Array, indices: Sequence[Array]) -> Array:
        slots = self.index.layout.slots(instance, indices)
        return (
            slots
            if self.index.kept is None
            else np.where(self.index.entry_at[slots] < 0, -1, slots)
        )


def input_array(grounder: Grounder, declared: Input) -> InputArray:
    if declared not in grounder.inputs:
        try:
            grounder.inputs[declared] = _input_array(grounder, declared)
        except DataError as error:
            raise error if error.span else DataError(error.message, declared.span) from None
    return grounder.inputs[declared]


def _input_array(grounder: Grounder, declared: Input) -> InputArray:
    index, symbols = ground_index(grounder, declared), grounder.symbols
    layout = index.layout
    tables = [instance.get(declared.name) for instance in grounder.instances]
    sets = ground_set(grounder, declared.values, grounder.root) if declared.values else None
    slots, values = read_entries(layout, tables, declared.type, index.is_kept, sets)
    if sets and declared.values:
        positions_in(sets, declared.values.span.text, layout, slots, values)
    if len(slots) == layout.total and declared.outside is None:
        return InputArray(declared, index, values, None, {})
    is_missing = np.ones(layout.total + 1, bool)
    is_missing[slots] = is_missing[-1] = False
    pieces = [(slots, values)] if len(slots) else []
    if declared.outside:
        pieces.append((np.array([-1]), symbols.pack([declared.outside.value])))
    if declared.default and len(gaps := np.flatnonzero(is_missing)):
        frame = grounder.root.take(ragged.owners(layout.counts)[gaps])
        pieces.append((gaps, grounder.constant(declared.default, frame)))
        is_missing[:] = False
    arrays = symbols.unify([piece for _, piece in pieces] or [values])
    filled = np.zeros(layout.total + 1, np.result_type(*arrays))
    for (places, _), piece in zip(pieces, arrays):
        filled[places] = piece
    absence = {
        number: misspelling([declared.name], grounder.instances[number])
        for number, table in enumerate(tables)
        if table is None and declared.default is None
    }
    return InputArray(declared, index, filled, is_missing if is_missing.any() else None, absence)
