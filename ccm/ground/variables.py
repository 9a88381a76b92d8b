"""Variable arrays: their ground variables' numbers and domains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ccm.data import ragged
from ccm.data.inputs import positions_in, read_entries
from ccm.data.members import Listed, Pool, Ranges, Sets
from ccm.data.nesting import nest
from ccm.data.ragged import Array
from ccm.data.values import CODE, Kind
from ccm.ground.evaluate.domains import Assignment, Domains
from ccm.ground.evaluate.nodes import Read
from ccm.ground.indexes import Index, ground_index
from ccm.ground.sets import ground_set
from ccm.language.check.program import Var

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder


@dataclass(frozen=True, eq=False)
class VariableArray:
    """The ground variables `first, first + 1, …` of one declaration, one for each entry."""

    declared: Var
    index: Index
    first: int
    values: Sets
    """The declared set, in each instance."""
    dtype: np.dtype
    outside_id: int | None
    """The stand-in variable whose one option is the `outside` value, if that has this dtype."""

    @cached_property
    def ids(self) -> Array:
        return np.arange(self.first, self.first + self.index.size)

    @cached_property
    def instance(self) -> Array:
        instance = ragged.owners(self.index.layout.counts)
        return instance if self.index.kept is None else instance[self.index.kept]

    @property
    def is_range(self) -> bool:
        return isinstance(self.values, Ranges) and self.declared.type.kind == "int"

    def read(self) -> Read:
        return Read(self.ids, self.dtype)

    def place(self, variable: int) -> str:
        """Such as `tag[3]`."""
        return self.index.layout.place(self.index.slots[variable - self.first])

    def decode(self, assignment: Assignment) -> list[Any]:
        """Each instance's values, in the form of the data."""
        values = assignment.read(self.ids, self.dtype)
        if self.index.kept is not None and self.dtype != CODE:
            slots = np.empty(self.index.layout.total, object)
            slots[self.index.kept] = values
            return nest(self.index.layout, slots.tolist())
        entries = assignment.symbols.unpack(values)
        return self.nested(list(map(as_json, entries)) if self.declared.type.items else entries)

    def nested(self, entries: list[Any]) -> list[Any]:
        """Each instance's table, from one entry for each variable."""
        if self.index.kept is not None:
            entries = list(map([*entries, None].__getitem__, self.index.entry_at[:-1].tolist()))
        return nest(self.index.layout, entries)

    def encode(self, tables: Sequence[Any]) -> tuple[Array, Array]:
        """The variables to which each instance's table gives a value, and those values."""
        layout = self.index.layout
        slots, values = read_entries(
            layout, tables, self.declared.type, self.index.is_kept, self.values
        )
        positions_in(self.values, self.declared.values.span.text, layout, slots, values)
        if self.dtype == CODE:
            values = layout.symbols.widen(values, Kind.SYMBOL)
        return self.first + self.index.entry_at[slots], values.astype(self.dtype)


def as_json(value: Any) -> Any:
    return list(map(as_json, value)) if isinstance(value, tuple) else value


def declare_variables(grounder: Grounder) -> tuple[dict[Var, VariableArray], Domains]:
    """Number the ground variables: by declaration, then by instance, then in index order."""
    symbols, instances = grounder.symbols, grounder.root.size
    arrays: dict[Var, VariableArray] = {}
    nothing = np.empty(0, np.int64)
    members, lists, owner, instance = [nothing], [nothing], [nothing], [nothing]
    outside_ids = []
    variables = list_count = 0
    for declared in grounder.program.variables:
        own = grounder.for_statement(f"the variable `{declared.name}`", declared.span)
        index, values = ground_index(own, declared), ground_set(own, declared.values, own.root)
        options = _options(own, values)
        dtype = options.pool.members.dtype
        outside = symbols.pack([declared.outside.value]) if declared.outside else None
        if outside is not None and dtype == CODE:
            outside = symbols.widen(outside, Kind.SYMBOL)
        has_outside = outside is not None and outside.dtype == dtype
        outside_id = variables + index.size if has_outside else None
        array = arrays[declared] = VariableArray(
            declared, index, variables, values, dtype, outside_id
        )
        members.append(options.pool.members)
        lists.append(options.pool.counts)
        instance.append(array.instance)
        owner.append(list_count + array.instance * (len(options.pool.counts) == instances))
        variables += index.size
        list_count += len(options.pool.counts)
        if outside is not None and has_outside:
            members.append(outside)
            lists.append(np.array([1]))
            instance.append(np.array([0]))
            owner.append(np.array([list_count]))
            outside_ids.append(variables)
            variables, list_count = variables + 1, list_count + 1
    pool = Pool(np.concatenate(members, dtype=np.int64), np.concatenate(lists))
    list_of = np.concatenate(owner)
    is_outside = np.zeros(variables, bool)
    is_outside[outside_ids] = True
    first, size = ragged.starts(pool.counts)[list_of], pool.counts[list_of]
    return arrays, Domains(
        pool, first, size, np.concatenate(instance), is_outside, symbols, grounder.limits
    )


def _options(grounder: Grounder, values: Sets) -> Listed:
    """The set's members as lists of options.

    A variable needs at least one, so an empty set gets a dummy, which a rule then forbids.
    """
    size = 1 if values.is_shared else grounder.root.size
    counts = ragged.full(values.count, size)
    grounder.budget.hold(counts.sum())
    members = values.flatten(size)
    if members.dtype.kind == "f":
        members = grounder.symbols.widen(members, Kind.SYMBOL)
    if not counts.all():
        if not len(members) and not isinstance(values, Ranges):
            members = members.astype(CODE)
        stand_in = grounder.symbols.intern([""])[0] if members.dtype == CODE else 0
        members = np.insert(members, ragged.starts(counts)[counts == 0], stand_in)
    return Listed.of(members, np.maximum(counts, 1))


def restricted(domains: Domains, ids: Array, options: Array) -> Domains:
    """New domains, in which the variable `ids[k]` keeps just the `options[k]` listed for it."""
    kept = ragged.group(ids, options)[0]
    ids, options = ids[kept], options[kept]
    variables, counts = np.unique(ids, return_counts=True)
    old = domains.pool
    first, size = domains.first.copy(), domains.size.copy()
    first[variables], size[variables] = len(old.members) + ragged.starts(counts), counts
    members = np.concatenate([old.members, old.members[domains.first[ids] + options]])
    pool = Pool(members, np.concatenate([old.counts, counts]))
    return replace(domains, pool=pool, first=first, size=size)
