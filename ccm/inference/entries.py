"""One instance's variables as flat lists of entries, each with its declared values."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ccm.data.inputs import positions_in, read_entries
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.variables import VariableArray, as_json, declare_variables
from ccm.inference import batch
from ccm.language.check.program import needs_data


class Entries:
    """Of one declared variable."""

    def __init__(self, array: VariableArray) -> None:
        self.array, self.name, self.size = array, array.declared.name, len(array.ids)
        self.is_scalar = not array.declared.index.binders
        self.width = int(array.values.count.max())

    @cached_property
    def members(self) -> list[Any]:
        """In the form of a result's values."""
        return list(map(as_json, self.array.values.members(0, self.array.index.layout.symbols)))

    def nested(self, entries: list[Any]) -> Any:
        return entries[0] if self.is_scalar else self.array.nested(entries)[0]

    def positions(self, table: Any) -> Array:
        """For each entry of a whole table of values, the place of its value in `members`."""
        array, layout = self.array, self.array.index.layout
        kind, is_kept = array.declared.type, array.index.is_kept
        slots, values = read_entries(layout, [table], kind, is_kept, array.values)
        return positions_in(array.values, self.name, layout, slots, values)

    def place(self, entry: int) -> str:
        return self.array.place(self.array.first + entry)


def entries_of(context: Context, instance: Instance) -> tuple[list[Entries], Instance]:
    """Also the instance, with the sets that were read off keys written out, to fix their order."""
    if (known := context.caches.get("entries")) is not None:
        return known, instance
    grounder, variables = Grounder(context, [instance]), context.program.variables
    with batch.as_errors():
        found = list(map(Entries, declare_variables(grounder)[0].values()))
    if not any(needs_data(e) for each in variables for e in (each.values, *each.index.expressions)):
        context.caches["entries"] = found
    keyed = {s.name: given.members[0] for s, given in grounder.given_sets.items() if given.has_keys}
    return found, {**instance, **keyed}
