"""Nested lists and objects to a flat list in a layout's order, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.containers import describe, opened
from ccm.data.layout import Cells, Dimension, Layout
from ccm.data.members import Ranges
from ccm.errors import DataError, counted, show, suggestion

_JSON_WORDS: dict[Any, Any] = {"null": None, "true": True, "false": False}


def flatten(layout: Layout, tables: Sequence[Any], depth: int | None = None) -> list[Any]:
    """The parts of each instance's table at that depth, by default the last; None if missing."""
    depth = len(layout.dimensions) if depth is None else depth
    cells = layout.cells
    level = _kept_parts(layout, cells, tables) if cells else list(tables)
    for reached in range(cells.depth if cells else 0, depth):
        level = list(chain.from_iterable(as_lists(layout, level, reached)))
    return level


def _kept_parts(layout: Layout, cells: Cells, tables: Sequence[Any]) -> list[Any]:
    """What the tables hold in each cell. Objects cost as much as their keys."""
    among = cells.among
    found: list[Any] = []
    readers = [_LevelReader(layout.full, depth) for depth in range(cells.depth)]
    is_keyed = any(d.given and d.given.has_keys for d in among.dimensions)
    ends = pairwise([0, *cells.counts.cumsum().tolist()])
    for instance, (table, (start, end)) in enumerate(zip(tables, ends)):
        shape = tuple(int(size[instance]) for size in among.sizes)
        wanted = cells.kept[start:end] - among.offsets[instance]
        if isinstance(table, np.ndarray) and table.shape[: cells.depth] == shape and not is_keyed:
            found += table[np.unravel_index(wanted, shape)].tolist() if len(wanted) else []
            continue
        parts, listed = {} if table is None else {0: table}, {}
        for depth, (reader, length) in enumerate(zip(readers, shape)):
            outer, parts, first = parts, {}, int(among.count_to(depth)[:instance].sum())
            for number, part in outer.items():
                row = reader.read(opened(part), first + number, instance, length)
                if isinstance(row, list) and depth + 1 == cells.depth:
                    listed[number] = row
                    continue
                items = enumerate(row) if isinstance(row, list) else row.items()
                parts.update((number * length + k, item) for k, item in items if item is not None)
        rows, places = (each.tolist() for each in np.divmod(wanted, max(shape[-1], 1)))
        found += (
            listed[row][k] if row in listed else parts.get(slot)
            for slot, row, k in zip(wanted.tolist(), rows, places)
        )
    return found


def as_lists(layout: Layout, level: list[Any], depth: int) -> list[list[Any]]:
    """Each part at that depth as a list in the order of its set."""
    dimension, counts = layout.dimensions[depth], layout.count_to(depth)
    lengths = layout.lengths[depth]
    keyed = dimension.given is not None and dimension.given.has_keys
    if not keyed and set(map(type, level)) <= {list} and list(map(len, level)) == lengths:
        return level
    if not keyed:
        # An entry that `where` leaves out is usually null.
        level = [[None] * length if item is None else item for item, length in zip(level, lengths)]
        if set(map(type, level)) <= {list} and list(map(len, level)) == lengths:
            return level
    reader, instances = _LevelReader(layout, depth), ragged.owners(counts).tolist()
    return [
        _listed({} if item is None else reader.read(opened(item), number, instance, length), length)
        for number, (item, instance, length) in enumerate(zip(level, instances, lengths))
    ]


def _listed(row: list[Any] | dict[int, Any], length: int) -> list[Any]:
    return row if isinstance(row, list) else list(map(row.get, range(length)))


class _LevelReader:
    def __init__(self, layout: Layout, depth: int) -> None:
        self.layout = layout
        self.depth = depth
        self.dimension = layout.dimensions[depth]
        self.positions: dict[int, dict[Any, int]] = {}

    def read(
        self, item: Any, number: int, instance: int, length: int
    ) -> list[Any] | dict[int, Any]:
        """A list as it is, and an object by the positions of its keys."""
        title, given = self.dimension.title, self.dimension.given
        source = given.read_off[instance] if given else None
        advice = (
            f"; its members were read off the keys of `{source}`, so give `{title}` in the data"
        )
        keyed = given is not None and given.is_keyed(instance)
        if isinstance(item, Mapping):
            return self.by_keys(item, number, instance, advice if keyed else "")
        if not isinstance(item, list):
            problem = f"needs a list or an object over `{title}`, not {describe(item)}"
        elif keyed and length:
            problem = f"is a list over `{title}`, which has no order{advice}"
        elif len(item) != length:
            origin = f" (read off `{source}`)" if source else ""
            entries = "1 entry" if len(item) == 1 else f"{len(item)} entries"
            problem = f"has {entries}, but `{title}`{origin} has {counted(length, 'member')}"
            others = [size[instance] for size in self.layout.sizes]
            problem += "; is the table transposed?" if len(item) in others else ""
        else:
            return item
        raise DataError(f"`{self.layout.place(number, self.depth)}` {problem}")

    def by_keys(
        self, item: Mapping[Any, Any], number: int, instance: int, advice: str
    ) -> dict[int, Any]:
        positions = self.positions_in(0 if self.dimension.sets.is_shared else instance)
        row = {}
        for key, value in item.items():
            if key not in positions:
                if isinstance(key, tuple) and key[::-1] in positions:
                    hint = f"; did you mean `{show(key[::-1])}`? The order matters"
                else:
                    hint = suggestion(key, positions) or advice
                raise DataError(
                    f"`{self.layout.place(number, self.depth)}` has the key {show(key)}, which is "
                    f"not in `{self.dimension.title}`{hint}"
                )
            row[positions[key]] = value
        return row

    def positions_in(self, instance: int) -> dict[Any, int]:
        if instance not in self.positions:
            members = self.dimension.sets.members(instance, self.layout.symbols)
            # JSON spells every key as a string.
            spelt = {show(m): k for k, m in enumerate(members) if not isinstance(m, str | tuple)}
            # A model from a schema has these labels for what Python spells otherwise.
            spelt |= {_JSON_WORDS[m]: k for k, m in enumerate(members) if m in _JSON_WORDS}
            self.positions[instance] = spelt | {member: k for k, member in enumerate(members)}
        return self.positions[instance]


def nest(layout: Layout, entries: list[Any]) -> list[Any]:
    """Each instance's table: objects over sets of strings, otherwise lists."""
    if layout.cells:
        return _nest_cells(layout, layout.cells, entries)
    level = entries
    for depth in reversed(range(len(layout.dimensions))):
        counts, ends = layout.count_to(depth), list(accumulate(layout.lengths[depth]))
        level = [level[start:end] for start, end in zip([0, *ends], ends)]
        keys = _keys(layout.dimensions[depth], layout)
        if any(keys):
            owners = np.arange(layout.instances).repeat(counts).tolist()
            level = [dict(zip(keys[k], row)) if keys[k] else row for k, row in zip(owners, level)]
    return level


def objects(layout: Layout, entries: list[Any]) -> list[Any]:
    """Each instance's table as nested objects, with only the entries that have slots."""
    tables: list[dict[Any, Any]] = [{} for _ in range(layout.instances)]
    instance, positions = layout.positions(np.arange(layout.total))
    keys = []
    for dimension, sizes, position in zip(layout.dimensions, layout.sizes, positions):
        is_shared = dimension.sets.is_shared
        members = dimension.sets.flatten(1 if is_shared else layout.instances)
        places = position if is_shared else ragged.starts(sizes)[instance] + position
        keys.append(layout.symbols.unpack(members[places]))
    for number, entry, *path, last in zip(instance.tolist(), entries, *keys):
        table = tables[number]
        for key in path:
            table = table.setdefault(key, {})
        table[last] = entry
    return tables


def _nest_cells(layout: Layout, cells: Cells, entries: list[Any]) -> list[Any]:
    """The full form for each instance that it fits, and objects for the others."""
    tables = [None] * layout.instances if cells.fits.all() else objects(layout, entries)
    for instance in cells.fits.nonzero()[0].tolist():
        own = [replace(d, sets=d.sets.take(np.array([instance]))) for d in layout.dimensions]
        single, first = Layout(layout.name, own, 1, layout.symbols), layout.offsets[instance]
        mine = slice(first, first + layout.counts[instance])
        flat = [None] * single.total
        slots = layout.full_slots[mine] - layout.full.offsets[instance]
        for slot, entry in zip(slots.tolist(), entries[mine]):
            flat[slot] = entry
        [tables[instance]] = nest(single, flat)
    return tables


def _keys(dimension: Dimension, layout: Layout) -> list[list[str]]:
    if isinstance(dimension.sets, Ranges):
        return []
    distinct = 1 if dimension.sets.is_shared else layout.instances
    lists = [dimension.sets.members(instance, layout.symbols) for instance in range(distinct)]
    keys = [members if all(isinstance(m, str) for m in members) else [] for members in lists]
    return keys * (layout.instances // distinct)
