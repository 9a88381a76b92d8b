"""What `Result.clusters` needs besides the values: which members each entry pairs.

A result keeps only the data that the sets depend on. They are ground when it is asked or pickled.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ccm.data import graphs
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.recall import Recall, grounder_of, members_of
from ccm.language.check.pairs import end_sets, why_not_pairs
from ccm.result import Result


class Square(NamedTuple):
    """An array with two indices."""

    members: list[Any] | None
    """Needed if its values are objects, which may have only the entries that exist."""

    def clusters(self, values: Any) -> Any:
        if self.members is None:
            linked = np.array(values, bool).reshape(len(values), len(values))
            return _numbered(np.argwhere(linked), len(values))
        # JSON spells every key as a string.
        position = {
            key: k for k, member in enumerate(self.members) for key in (member, str(member))
        }
        ends = [(position[u], position[v]) for u, row in values.items() for v in row if row[v]]
        numbers = _numbered(np.array(ends, np.intp).reshape(-1, 2), len(self.members))
        return dict(zip(self.members, numbers)) if isinstance(self.members[0], str) else numbers


class Edges(NamedTuple):
    """An array over a set of pairs."""

    members: list[Any]
    is_keyed: bool
    ends: Array
    """(pairs, 2): positions in `members`."""

    def clusters(self, values: Any) -> Any:
        numbers = _numbered(self.ends[np.array(values, bool)], len(self.members))
        return dict(zip(self.members, numbers)) if self.is_keyed else numbers


def entries(table: Any) -> list[Any]:
    """Those of a list, or of a dict over a set of strings."""
    return list(table.values()) if isinstance(table, dict) else table


def _numbered(edges: Array, members: int) -> list[int]:
    least = graphs.components(edges[:, 0], edges[:, 1], members)
    return np.unique(least, return_inverse=True)[1].tolist()


class PairArrays:
    """A model's Boolean arrays over pairs of one set."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.sets = {
            variable.name: [binder.set for binder in variable.index.binders]
            for variable in context.program.variables
            if not why_not_pairs(variable)
        }
        self._recalls = {name: Recall(context, sets[:1]) for name, sets in self.sets.items()}
        self._of_lists = _Pairings(self, {}, ())

    def attach(self, result: Result, data: Instance, common: Instance | None = None) -> None:
        """Let the result answer `clusters`, even if the caller goes on to change the data."""
        kept, values = {}, result.values
        named = [
            n for n, sets in self.sets.items() if len(sets) == 1 or type(values.get(n)) is dict
        ]
        for name in named:
            kept.update(self._recalls[name].keep(data, common))
        pairings = _Pairings(self, kept, named) if named else self._of_lists
        result._pairings = pairings  # type: ignore[misc]  # noqa: SLF001

    def members(self, name: str, data: Instance) -> list[Any]:
        """Those whose clusters `Result.clusters` gives, in its order."""
        first, *second = self.sets[name]
        return members_of(first, self._grounder(data)) if second else self.edges(name, data).members

    def edges(self, name: str, data: Instance) -> Edges:
        """If no set of the model holds all ends of the pairs, the ends are the members."""
        [pairs], grounder = self.sets[name], self._grounder(data)
        ends = [end for pair in members_of(pairs, grounder) for end in pair]
        mentioned = dict.fromkeys(ends)
        for candidate in end_sets(pairs):
            members = members_of(candidate, grounder)
            if mentioned.keys() <= set(members):
                is_keyed = bool(members) and all(isinstance(member, str) for member in members)
                break
        else:
            members, is_keyed = list(mentioned), True
        position = {member: k for k, member in enumerate(members)}
        numbers = np.fromiter(map(position.__getitem__, ends), np.intp, len(ends))
        return Edges(members, is_keyed, numbers.reshape(-1, 2))

    def _grounder(self, data: Instance) -> Grounder:
        return grounder_of(self.context, data)


def pair_arrays(context: Context) -> PairArrays:
    if "pairs" not in context.caches:
        context.caches["pairs"] = PairArrays(context)
    return context.caches["pairs"]


class _Pairings(Mapping[str, Square | Edges]):
    """For one instance, by the variable's name. It is pickled as a dict, without the model."""

    def __init__(self, arrays: PairArrays, data: Instance, named: Collection[str]) -> None:
        """`data` has what the members of the `named` arrays depend on."""
        self._arrays, self._data, self._named = arrays, data, named
        self._known: dict[str, Edges] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays.sets)

    def __len__(self) -> int:
        return len(self._arrays.sets)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __getitem__(self, name: str) -> Square | Edges:
        if len(self._arrays.sets[name]) == 2:
            return Square(self._arrays.members(name, self._data) if name in self._named else None)
        if name not in self._known:
            self._known[name] = self._arrays.edges(name, self._data)
        return self._known[name]
