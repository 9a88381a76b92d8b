"""Inputs, and values given for variables, as typed arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ccm.data import labels, ragged
from ccm.data.containers import describe, frozen, is_missing
from ccm.data.layout import Layout
from ccm.data.members import Listed, Sets
from ccm.data.nesting import flatten
from ccm.data.ragged import Array
from ccm.data.values import CODE, LARGEST_INTEGER
from ccm.errors import DataError, show, suggestion
from ccm.language.check.types import ANY, Type


def _integer(entry: Any) -> int:
    number = int(entry)
    if (not isinstance(entry, str) and number != entry) or abs(number) > LARGEST_INTEGER:
        raise ValueError
    return number


def _real(entry: Any) -> float:
    if math.isnan(number := float(entry)):
        raise ValueError
    return number


def _boolean(entry: Any) -> bool:
    if entry not in (0, 1):
        raise ValueError
    return bool(entry)


def _string(entry: Any) -> str:
    if not isinstance(entry, str):
        raise ValueError
    return str(entry)


def _member(entry: Any) -> Any:
    hash(entry)
    return entry


_READERS: dict[str, tuple[Callable[[Any], Any], type | None, str]] = {
    "int": (_integer, int, "an integer"),
    "real": (_real, None, "a number"),
    "bool": (_boolean, bool, "true or false"),
    "str": (_string, str, "a string"),
}


def converter(kind: Type) -> Callable[[Any], Any]:
    """From an entry in any form to a plain value of that type. It raises if there is none."""
    convert = _READERS[kind.kind][0] if kind.kind in _READERS else _member
    return lambda entry: convert(frozen(entry))


def read_entries(
    layout: Layout,
    tables: Sequence[Any],
    kind: Type,
    needed: Array | None = None,
    sets: Sets | None = None,
) -> tuple[Array, Array]:
    """The slots that hold an entry, and those entries.

    Where their `sets` hold names, an integer stands for the name at that position.
    """
    entries = flatten(layout, tables)
    if isinstance(sets, Listed) and sets.pool.members.dtype == CODE and not kind.items:
        entries = _named(entries, layout, sets)
        kind = ANY if int in map(type, entries) else kind  # `positions_in` words that fault.
    _, ready, wanted = _READERS.get(kind.kind, (_member, None, "a label or a number"))
    types = set(map(type, entries))
    if kind.kind != "real" and not types <= {str, int, bool, type(None)}:
        entries = [None if is_missing(entry) else entry for entry in entries]
        types = set(map(type, entries))
    slots = np.arange(len(entries))
    if type(None) in types or needed is not None:
        is_given = np.array([entry is not None for entry in entries], bool)
        slots = np.flatnonzero(is_given if needed is None else is_given & needed)
        entries = [entries[slot] for slot in slots.tolist()]
    if not types - {type(None)} <= ({ready} if kind.kind in _READERS else {str, int}):
        converted: list[Any] = []
        try:
            converted.extend(map(converter(kind), entries))
        except (TypeError, ValueError, OverflowError):
            place, entry = layout.place(slots[len(converted)]), entries[len(converted)]
            raise DataError(f"`{place}` must be {wanted}, not {describe(entry)}") from None
        entries = converted
    if ready is int and max(map(abs, entries), default=0) > LARGEST_INTEGER:
        raise DataError(f"`{layout.name}` holds an integer that is too large; declare it `real`")
    return slots, layout.symbols.pack(entries)


def _named(entries: list[Any], layout: Layout, sets: Sets) -> list[Any]:
    are_strings = set(map(type, entries)) <= {str, type(None)}
    if are_strings and labels.are_names(set(entries) - {None}):
        return entries
    named = []
    for instance, (start, count) in enumerate(zip(ragged.starts(layout.counts), layout.counts)):
        if not (instance and sets.is_shared):
            names = sets.members(instance, layout.symbols)
            has_names = labels.are_names(names)
        own = entries[start : start + count]
        named += [labels.named(frozen(entry), names) for entry in own] if has_names else own
    return named


def positions_in(sets: Sets, title: str, layout: Layout, slots: Array, values: Array) -> Array:
    """Where each entry stands in its instance's set; one that is no member is an error."""
    symbols = layout.symbols
    instance = ragged.owners(layout.counts)[slots]
    positions = ragged.full(sets.take(instance).position(values, symbols), len(slots))
    if positions.min(initial=0) < 0:
        row = int(positions.argmin())
        value = symbols.item(values, row)
        members = sets.members(instance[row], symbols)
        hint = suggestion(value, members)
        if isinstance(value, str) and value in map(str, members):
            hint = "; it is a string, and the members are not"
        elif type(value) is int and members and labels.are_names(members):
            hint = f"; its positions run from 0 to {len(members) - 1}"
        raise DataError(
            f"`{layout.place(slots[row])}` is {show(value)}, which is not in `{title}`{hint}"
        )
    return positions
