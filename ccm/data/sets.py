"""Sets that come with the data: given by name, or read off an array that they index."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from ccm.data.containers import describe, frozen, opened
from ccm.data.members import Listed, Ranges, Sets
from ccm.data.values import LARGEST_INTEGER, Symbols
from ccm.errors import DataError, escaped, show, suggestion
from ccm.language.check.program import Program, Set, arrays_indexed_by

_KEYS_SHOWN = 20

Instance = Mapping[str, Any]
Members = int | tuple[Any, ...]
"""A count, or the members themselves."""


@dataclass(frozen=True)
class GivenSet:
    """A set that the data gives, in each instance of a chunk."""

    members: tuple[Members, ...]
    read_off: tuple[str | None, ...]
    """The array from whose length or keys each was inferred, if it was not given by name."""

    def is_keyed(self, instance: int) -> bool:
        """Whether its members were inferred from a mapping's keys, and so have no fixed order."""
        return self.read_off[instance] is not None and not isinstance(self.members[instance], int)

    @cached_property
    def has_keys(self) -> bool:
        counted = set(map(type, self.members)) == {int}
        return (
            not counted and any(self.read_off) and any(map(self.is_keyed, range(len(self.members))))
        )

    def pack(self, symbols: Symbols) -> Sets:
        first = self.members[0]
        if self.members.count(first) == len(self.members):
            if isinstance(first, int):
                return Ranges(np.array(0), np.array(first))
            return Listed.shared(symbols.pack(first))
        if set(map(type, self.members)) == {int}:
            return Ranges(np.array(0), np.array(self.members))
        lists = [range(each) if isinstance(each, int) else each for each in self.members]
        return Listed.of(symbols.pack(list(chain(*lists))), np.array(list(map(len, lists))))


def read_set(declared: Set, program: Program, instances: Sequence[Instance]) -> GivenSet:
    sources = arrays_indexed_by(declared, program)
    if plain := _read_plainly(declared, sources, program, instances):
        return plain
    members: list[Members] = []
    read_off: list[str | None] = []
    last_given: Any = None
    last_members: Members = 0
    for instance in instances:
        given, source = instance.get(declared.name), None
        if given is None:
            found, source = members_read_off(declared, sources, instance)
        else:
            found = last_members if given is last_given else _given(declared, given, program)
            last_given, last_members = given, found
        members.append(found)
        read_off.append(source)
    return GivenSet(tuple(members), tuple(read_off))


def _read_plainly(
    declared: Set, sources: list[tuple[str, int]], program: Program, instances: Sequence[Instance]
) -> GivenSet | None:
    """The quick way, if all instances share one set, or each has it as a list's length."""
    first, size = instances[0].get(declared.name), len(instances)
    if not all(map(operator.is_, column(instances, declared.name), repeat(first))):
        return None
    if first is not None:
        return GivenSet((_given(declared, first, program),) * size, (None,) * size)
    if not sources or sources[0][1]:
        return None
    tables = column(instances, sources[0][0])
    if not set(map(type, tables)) <= {list, np.ndarray}:
        return None
    try:
        return GivenSet(tuple(map(len, tables)), (sources[0][0],) * size)
    except TypeError:  # An array with no dimensions.
        return None


def column(instances: Sequence[Instance], name: str) -> list[Any]:
    return [instance.get(name) for instance in instances]


def members_read_off(
    declared: Set, sources: list[tuple[str, int]], instance: Instance
) -> tuple[Members, str | None]:
    """The set as the first of those arrays shows it, and that array's name; or its default."""
    if declared.default is not None:
        return declared.default, None
    empty = None
    for name, depth in sources:
        table = instance.get(name)
        if table is None:
            continue
        if depth == 0 and (type(table) is list or (type(table) is np.ndarray and table.ndim)):
            return len(table), name
        level = _level(table, depth)
        if level and isinstance(level[0], list):
            return len(level[0]), name
        if level and isinstance(level[0], Mapping):
            keys = (key for item in level if isinstance(item, Mapping) for key in item)
            return tuple(dict.fromkeys(keys)), name
        if level:
            raise DataError(
                f"`{name}` needs a list or an object over `{declared.name}`, "
                f"not {describe(level[0])}"
            )
        empty = name
    if empty:
        return 0, empty
    names = list(dict.fromkeys([declared.name, *(name for name, _ in sources)]))
    others = f", nor {' or '.join(f'`{n}`' for n in names[1:])} to read it off" if sources else ""
    raise DataError(
        f"the data has no set `{declared.name}`{others}{misspelling(names[1:] or names, instance)}",
        declared.span,
    )


def misspelling(names: Sequence[str], instance: Instance) -> str:
    """Lists the instance's keys, and points out one that looks like one of the names."""
    hint = next(filter(None, (suggestion(name, instance) for name in names)), "")
    keys = [f"`{escaped(str(key))}`" for key, value in instance.items() if value is not None]
    listed = ", ".join(keys[:_KEYS_SHOWN] + ["…"] * (len(keys) > _KEYS_SHOWN))
    has = f"; the data has {listed}" if keys else ""
    return has + hint.replace("did you mean", "is it misspelt as")


def _level(table: Any, depth: int) -> list[Any]:
    level = [opened(table)]
    for _ in range(depth):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        items = chain.from_iterable(i if hasattr(i, "__iter__") else [i] for i in inner)
        level = [opened(item) for item in items if item is not None]
    return level


def _given(declared: Set, given: Any, program: Program) -> Members:
    name, given = declared.name, opened(given)
    if type(given) is int and not declared.components:
        if given < 0:
            raise DataError(f"the set `{name}` cannot have {given} members")
        program.limits.require("max_cells", min(given, 1e30), f"the set `{name}`")
        return given
    if not isinstance(given, list):
        wanted = "a list of tuples" if declared.components else "a count or a list"
        raise DataError(f"the set `{name}` needs {wanted}, not {describe(given)}")
    members = tuple(given)
    if _are_plain_tuples(given, len(declared.components)):
        members = tuple(map(tuple, given))
    elif set(map(type, members)) != {str} or declared.components:
        members = tuple(map(frozen, given))
        width = len(declared.components)
        for member in members:
            if not _is_member(member, width):
                raise DataError(_misfit(name, member, width))
    if len(set(members)) < len(members):
        repeated = Counter(members).most_common(1)[0][0]
        raise DataError(f"the set `{name}` lists {show(repeated)} more than once")
    return members


def _misfit(name: str, member: Any, width: int) -> str:
    if width and isinstance(member, tuple) and len(member) == width:
        part = next(part for part in member if not _is_component(part))
        return f"a tuple of `{name}` holds {describe(part)}, which cannot be a member of a set"
    wanted = f"tuples of {width}" if width else "strings or integers"
    return f"the members of `{name}` are {wanted}, not {describe(member)}"


def _are_plain_tuples(given: list[Any], width: int) -> bool:
    """The quick check, for lists or tuples of strings and of integers."""
    if not (width and set(map(type, given)) <= {list, tuple} and set(map(len, given)) == {width}):
        return False
    parts = list(chain.from_iterable(given))
    if not set(map(type, parts)) <= {int, str}:
        return False
    return all(abs(part) < LARGEST_INTEGER for part in set(parts) if type(part) is int)


def _is_member(value: Any, width: int) -> bool:
    if not width:
        return isinstance(value, str) or (type(value) is int and abs(value) < LARGEST_INTEGER)
    return isinstance(value, tuple) and len(value) == width and all(map(_is_component, value))


def _is_component(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_component, value))
    return isinstance(value, bool | float) or _is_member(value, 0)
