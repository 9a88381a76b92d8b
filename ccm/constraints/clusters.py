"""`clusters`: no false entry has its ends joined by a path of true entries.

With x[u, v] for "u and v are linked":

    rows  x[u, v] + x[v, w] − x[u, w] ≤ 1     for each triangle of a chordal completion, each way
    cuts  Σ x along a path P from u to w  −  x[u, w]  ≤  |P| − 1

The completion's new edges get helper columns. Triangles are enough, since a chord splits a longer
cycle with one false edge into two cycles, one of which has just one false edge too.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from ccm.constraints.base import GlobalConstraint, Signature
from ccm.data import graphs, ragged
from ccm.data.ragged import Array
from ccm.errors import show

if TYPE_CHECKING:
    from ccm.ground.evaluate.domains import Assignment
    from ccm.ilp.encode.encoder import Encoder

Neighbours = dict[int, set[int]]

_PATHS_FOR_AN_ENTRY = 4
_STEPS_FOR_AN_ENTRY, _MOST_STEPS = 300, 300_000


class Clusters(GlobalConstraint):
    """A node is an entry of the array, and its value means 0 or 1."""

    signature = Signature(
        usage="clusters(link)",
        meaning="The true pairs form clusters: no path of them joins the ends of a false pair.",
        takes_pairs=True,
    )

    @cached_property
    def ends(self) -> Array:
        """The two members of each node, (nodes, 2). Each instance numbers its own from 0."""
        return self._ends - ragged.starts(self._members_in)[self.instance, None]

    @cached_property
    def _members(self) -> Array:
        """The value at each end of each node, (nodes, 2)."""
        index = self.array.index
        layout, instance = index.layout, self.instance
        positions = layout.positions(index.slots[self.ids - self.array.first])[1]
        sets = layout.dimensions[0].sets
        members = sets.flatten(layout.instances)
        first = ragged.starts(layout.sizes[0])[instance]
        if len(layout.dimensions) == 2:
            return members[first[:, None] + np.stack(positions, axis=1)]
        pairs = layout.symbols.unpack(members[first + positions[0]])
        return layout.symbols.pack([end for pair in pairs for end in pair]).reshape(-1, 2)

    @cached_property
    def _ends(self) -> Array:
        """As `ends`, but numbered through the chunk.

        Members count in order of first mention, since symbols' codes differ between chunks.
        """
        firsts, groups = ragged.group(self.instance.repeat(2), self._members.ravel())
        return firsts.argsort().argsort()[groups].reshape(-1, 2)

    @cached_property
    def _owner(self) -> Array:
        """The instance of each member."""
        owner = np.empty(self._ends.max(initial=-1) + 1, np.intp)
        owner[self._ends] = self.instance[:, None]
        return owner

    @cached_property
    def _members_in(self) -> Array:
        return np.bincount(self._owner, minlength=len(self.lengths))

    def meanings_of(self, nodes: Array, values: Array) -> Array:
        return values.astype(np.int64)

    def parameters(self) -> tuple[Array, Array]:
        return self.instance.repeat(2), self.ends.ravel()

    def broken(self, assignment: Assignment) -> Array:
        return self.instances_with(self._contradicted(self.values(assignment)))

    def _contradicted(self, is_true: Array) -> Array:
        """A mask of the false nodes whose ends are in one cluster."""
        u, v = self._ends.T
        cluster = graphs.components(u[is_true], v[is_true], len(self._owner))
        return ~is_true & (cluster[u] == cluster[v])

    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        """The false entries whose ends are in one cluster."""
        ends, is_true = self.ends[nodes[known]], chosen[:, known] > 0
        members = ends.max(initial=-1) + 1
        u, v = (end + members * np.arange(len(chosen))[:, None] for end in ends.T)
        cluster = graphs.components(u[is_true], v[is_true], members * len(chosen))
        return (~is_true & (cluster[u] == cluster[v])).sum(axis=1)

    @cached_property
    def as_cycles(self) -> tuple[Array, Array, Clusters]:
        """The same, as the rule that no chordless cycle has exactly one false entry.

        Gives the variables of all cycles, each one's length, and the constraint that is left on
        the connected components which have too many. A loop, or a pair's two directions, is one.
        """
        component = graphs.components(self._ends[:, 0], self._ends[:, 1], len(self._owner))
        nodes_in: dict[int, list[int]] = defaultdict(list)
        for node, label in enumerate(component[self._ends[:, 0]].tolist()):
            nodes_in[label].append(node)
        cycles, is_left = [], np.zeros(len(self.ids), bool)
        for nodes in nodes_in.values():
            found = _chordless_cycles(dict(zip(nodes, self._ends[nodes].tolist())))
            is_left[nodes] = found is None
            cycles += found or []
        ids = self.ids[[node for cycle in cycles for node in cycle]]
        return ids, np.array(list(map(len, cycles)), np.intp), replace(self, ids=self.ids[is_left])

    def add_rows(self, encoder: Encoder) -> None:
        builder, site = encoder.builder, encoder.site(self.origin, self.instance)
        link, members = encoder.columns.values(self.ids), len(self._owner)
        u, v = self._ends.T
        loops, others = (u == v).nonzero()[0], (u != v).nonzero()[0]
        builder.at_most_zero(1 - link.take(loops), site.take(loops))
        keys = _keys(u[others], v[others], members)
        given, firsts, edge = np.unique(keys, return_index=True, return_inverse=True)
        nodes, original = others[firsts], others[firsts[edge]]
        twins, original = others[others != original], original[others != original]
        builder.zero(link.take(twins) - link.take(original), site.take(twins))

        corners = self._triangles(_neighbours(self._ends[nodes]))
        sides = _keys(corners, np.roll(corners, 1, axis=1), members)
        added = np.setdiff1d(sides, given)
        chords = np.stack(np.divmod(added, max(members, 1)), axis=1)
        helpers = builder.add_columns(
            encoder.site(self.origin, self._owner[chords[:, 0]]),
            lambda k: " and ".join(map(self._name, chords[k])) + " share a cluster",
        )
        edges, keys = link.stack([link.take(nodes), helpers]), np.concatenate([given, added])
        order = keys.argsort()
        a, b, c = map(edges.take, order[keys.searchsorted(sides.T, sorter=order)])
        site = encoder.site(self.origin, self._owner[corners[:, 0]])
        for excess in (a + b - c, b + c - a, c + a - b):
            builder.at_most_zero(excess - 1, site)

    def _triangles(self, neighbours: Neighbours) -> Array:
        """The corners of each triangle of a chordal completion, (triangles, 3)."""
        triangles, count = [np.empty((0, 3), np.intp)], 0
        for member, later in _eliminate(neighbours):
            if len(later) < 2:
                continue
            count += len(later) * (len(later) - 1) // 2
            what = "the number of terms in the rows of `clusters`"
            self.domains.limits.require("max_cells", 9 * count, what, self.origin.span)
            pairs = np.array(sorted(later))[np.stack(np.triu_indices(len(later), 1), axis=1)]
            triangles.append(np.insert(pairs, 0, member, axis=1))
        return np.concatenate(triangles)

    def _name(self, member: int) -> str:
        mention = int((self._ends == member).argmax())
        return show(self.domains.symbols.item(self._members.ravel(), mention))

    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        is_true = self.values(assignment)
        neighbours, node_at = _neighbours(self._ends[is_true]), {}
        for node, (u, v) in zip(is_true.nonzero()[0].tolist(), self._ends[is_true].tolist()):
            node_at[u, v] = node_at[v, u] = node
        false: list[int] = []
        steps: list[int] = []
        rows: list[int] = []
        contradicted = self._contradicted(is_true).nonzero()[0]
        for node, (u, v) in zip(contradicted.tolist(), self._ends[contradicted].tolist()):
            for path in islice(_shortest_paths(neighbours, u, v), _PATHS_FOR_AN_ENTRY):
                steps += map(node_at.__getitem__, pairwise(path))
                rows += [len(false)] * (len(path) - 1)
                false.append(node)
        gaps = 1 - encoder.columns.values(self.ids[steps])
        excess = 1 - encoder.columns.values(self.ids[false])
        excess -= gaps.sum_into(np.array(rows, np.intp), len(false))
        encoder.builder.at_most_zero(excess, encoder.site(self.origin, self.instance[false]))


def _keys(u: Array, v: Array, members: int) -> Array:
    """One integer for each unordered pair."""
    return np.minimum(u, v) * members + np.maximum(u, v)


def _neighbours(edges: Array) -> Neighbours:
    neighbours: Neighbours = defaultdict(set)
    for u, v in edges.tolist():
        neighbours[u].add(v)
        neighbours[v].add(u)
    return neighbours


def _chordless_cycles(ends: dict[int, list[int]]) -> list[list[int]] | None:
    """The nodes of each, or None if listing them takes too long."""
    cycles: list[list[int]] = []
    between: dict[int, dict[int, int]] = defaultdict(dict)
    for node, (u, v) in ends.items():
        if u == v or v in between[u]:
            cycles.append([node] if u == v else [node, between[u][v]])
        else:
            between[u][v] = between[v][u] = node
    steps = min(_STEPS_FOR_AN_ENTRY * len(ends), _MOST_STEPS)
    # A path starts at its least member, and has no chord.
    paths = [[u, v] for u in between for v in between[u] if u < v]
    while paths:
        first, *inner, last = path = paths.pop()
        if (steps := steps - len(between[last]) * len(path)) < 0:
            return None
        for member, node in between[last].items():
            if member <= first or member in inner or not between[member].keys().isdisjoint(inner):
                continue
            if first not in between[member]:
                paths.append([*path, member])
            elif path[1] < member:
                sides = (between[u][v] for u, v in pairwise([member, *path]))
                cycles.append([*sides, node])
    return cycles


def _eliminate(neighbours: Neighbours) -> Iterator[tuple[int, set[int]]]:
    """Remove the member of least degree and join its neighbours, again and again. Gives both."""
    heap = sorted((len(others), member) for member, others in neighbours.items())
    while heap:
        degree, member = heapq.heappop(heap)
        if member not in neighbours or len(neighbours[member]) != degree:
            continue
        later = neighbours.pop(member)
        yield member, later
        for other in later:
            neighbours[other] |= later
            neighbours[other] -= {member, other}
            heapq.heappush(heap, (len(neighbours[other]), other))


def _shortest_paths(neighbours: Neighbours, start: int, end: int) -> Iterator[list[int]]:
    """One for each last step that a shortest path can take, backwards. There must be a path."""
    if start == end:
        yield [start]
        return
    levels, seen = [{start}], {start}
    while neighbours[end].isdisjoint(levels[-1]):
        levels.append(set().union(*map(neighbours.__getitem__, levels[-1])) - seen)
        seen |= levels[-1]
    for last in sorted(neighbours[end] & levels[-1]):
        path = [end, last]
        for level in levels[-2::-1]:
            path.append(min(neighbours[path[-1]] & level))
        yield path
