"""The exact search for the k nearest distances, in Numba.

A query first tries the rows that share one of its rare values. Then it walks a trie over the first
few categories, nearest branch first, and leaves a branch once it is farther than the k-th distance
so far. The rows under the leaves that it reaches gather in a batch, which the other features thin
out one at a time, in loops without branches.

Arrays of indices are unsigned, which spares Numba a test for negative ones.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np
from numba import njit

from ccm.learn.local.knn.layout import Cache, Index, Lists, Profiles, Trie

# Batches start small, to find a bound soon, and double.
_FIRST_BATCH, _FULL_BATCH = 16, 512
_RARE_BATCH = 128
_NUMBERS_PER_THINNING = 4
# Numba would compile a function once more for a literal argument.
_ZERO = cast(int, np.int64(0))

_kernel = njit(cache=True, nogil=True)
_inlined = njit(cache=True, nogil=True, inline="always")


class _Query(NamedTuple):
    values: np.ndarray
    weights: np.ndarray  # zero for a column that is equally far from all rows still to be tried
    row_start: np.ndarray  # for each column, its row of similarities in `cells`
    row_last: np.ndarray
    cells: np.ndarray
    numbers: np.ndarray
    cosines: np.ndarray


class _Pile(NamedTuple):
    items: np.ndarray
    distances: np.ndarray


class _Found(NamedTuple):
    """The rows that were within the bound when they were tried."""

    items: np.ndarray
    distances: np.ndarray
    size: np.ndarray  # of one element
    holds: np.ndarray  # for each training row


@_kernel
def nearest(
    index: Index,
    profiles: Profiles,
    cache: Cache,
    values: np.ndarray,
    numbers: np.ndarray,
    bags: Lists,
    k: int,
) -> tuple[np.ndarray, Lists]:
    """Each query's k nearest distances (inf if there are fewer), and the class counts at each."""
    size, columns = values.shape
    rows, nodes = index.categories.shape[1], len(index.trie.value)
    distances = np.full((size, k), np.inf)
    counts = Lists(np.zeros(size * k + 1, np.int64), np.empty(0, np.uint32), np.empty(0))
    stack, batch = _pile(nodes + 1), _pile(_FULL_BATCH)
    found = _Found(
        np.empty(rows, np.uint32), np.empty(rows), np.zeros(1, np.int64), np.zeros(rows, np.bool_)
    )
    depths, totals = np.empty(nodes + 1, np.int64), np.zeros(index.num_classes)
    weights, cosines = np.empty(columns), np.empty(rows)
    row_start, row_last = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    for i in range(size):
        query = _Query(values[i], weights, row_start, row_last, cache.cells, numbers[i], cosines)
        unseen = _prepare(index, profiles, cache, query)
        if index.bag_weight > 0:
            _fill_cosines(index.postings, bags, i, cosines)
        least = _try_rare_values(index, query, unseen, distances[i], batch, found)
        _walk(index, query, least, distances[i], stack, depths, batch, found)
        counts = _tally(index, distances[i], found, totals, counts, i * k)
    end = counts.starts[-1]
    return distances, Lists(counts.starts, counts.items[:end], counts.amounts[:end])


@_kernel
def _pile(size: int) -> _Pile:
    return _Pile(np.empty(size, np.uint32), np.empty(size))


@_kernel
def _prepare(index: Index, profiles: Profiles, cache: Cache, query: _Query) -> float:
    """Point each column at its similarities, and return the distance due to unseen values."""
    unseen = 0.0
    for column, value in enumerate(query.values):
        weight, frequent = index.category_weights[column], profiles.frequent[column]
        query.weights[column] = weight if value >= 0 else 0.0
        query.row_start[column] = query.row_last[column] = 0
        if value < 0:
            unseen += weight
        elif value < frequent:
            slot = min(value, cache.holder.shape[1] - 1)
            start = cache.start[column] + slot * (frequent + 1)
            query.row_start[column], query.row_last[column] = start, frequent
            if cache.holder[column, slot] != value:
                cache.holder[column, slot] = value
                row = cache.cells[start : start + frequent + 1]
                _fill_similarities(profiles, profiles.offset[column] + value, row)
    return unseen


@_kernel
def _fill_similarities(profiles: Profiles, value: int, row: np.ndarray) -> None:
    """1 - ½ Σ |p - q| = Σ min(p, q), so only the classes that two values share count."""
    own, (starts, others, shares) = profiles.by_value, profiles.by_class
    row[:] = 0.0
    for entry in range(own.starts[value], own.starts[value + 1]):
        label, share = own.items[entry], own.amounts[entry]
        for other in range(np.uint64(starts[label]), np.uint64(starts[label + 1])):
            row[others[other]] += min(share, shares[other])


@_kernel
def _fill_cosines(postings: Lists, bags: Lists, bag: int, cosines: np.ndarray) -> None:
    starts, rows, weights = postings
    cosines[:] = 0.0
    for entry in range(bags.starts[bag], bags.starts[bag + 1]):
        term, weight = bags.items[entry], bags.amounts[entry]
        for other in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
            cosines[rows[other]] += weight * weights[other]


@_kernel
def _try_rare_values(
    index: Index, query: _Query, least: float, best: np.ndarray, batch: _Pile, found: _Found
) -> float:
    """Try the rows that share a rare value, and return the least distance of any other row.

    Under overlap all other rows differ fully in that column, so it need not be compared again.
    """
    for column, value in enumerate(query.values):
        if value < 0:
            continue
        place = index.rare.offset[column] + value
        first, last = index.rare.starts[place], index.rare.starts[place + 1]
        for start in range(first, last, _RARE_BATCH):
            size = min(_RARE_BATCH, last - start)
            for i in range(size):
                batch.items[i], batch.distances[i] = index.rare.rows[start + i], least
            _sift(index, query, _ZERO, batch, size, best, found)
        if first < last and query.row_last[column] == 0:
            least += query.weights[column]
            query.weights[column] = 0.0
    return least


@_kernel
def _walk(
    index: Index,
    query: _Query,
    least: float,
    best: np.ndarray,
    stack: _Pile,
    depths: np.ndarray,
    batch: _Pile,
    found: _Found,
) -> None:
    """Complete `best`, and see that `found` includes all rows that near."""
    trie = index.trie
    stack.items[0], stack.distances[0], depths[0] = 0, least, 0
    top, waiting, limit, bound = 1, _ZERO, _FIRST_BATCH, best[-1] + index.tolerance
    while top:
        top -= 1
        node, distance, depth = stack.items[top], stack.distances[top], depths[top]
        if distance > bound:
            continue
        if depth < trie.depth:
            below, top = top, _push_children(trie, query, depth, bound, stack, top)
            depths[below:top] = depth + 1
            continue
        for row in range(trie.first[node], trie.last[node]):
            batch.items[waiting], batch.distances[waiting] = row, distance
            waiting += 1
            if waiting == limit:
                _sift(index, query, trie.depth, batch, waiting, best, found)
                waiting, limit = 0, min(2 * limit, _FULL_BATCH)
                bound = best[-1] + index.tolerance
    _sift(index, query, trie.depth, batch, waiting, best, found)


@_inlined
def _push_children(
    trie: Trie, query: _Query, column: int, bound: float, stack: _Pile, top: int
) -> int:
    """Replace the node at `top` by its children within the bound, the nearest on top."""
    node, distance = stack.items[top], stack.distances[top]
    first, last = np.int64(trie.first[node]), np.int64(trie.last[node])
    value, weight = query.values[column], query.weights[column]
    start, end = query.row_start[column], query.row_last[column]
    if end == 0 and distance + weight > bound:  # no mismatch is affordable
        first += np.searchsorted(trie.value[first:last], value)
        last = min(last, first + 1)
    closest, least = top, np.inf
    for child in range(np.uint64(first), np.uint64(last)):
        other = trie.value[child]
        total = distance + weight * (other != value) * (1 - query.cells[start + min(other, end)])
        stack.items[top], stack.distances[top] = child, total
        if total < least:
            closest, least = top, total
        top += total <= bound
    if closest < top:
        items, distances = stack
        items[closest], items[top - 1] = items[top - 1], items[closest]
        distances[closest], distances[top - 1] = distances[top - 1], distances[closest]
    return top


@_kernel
def _sift(
    index: Index,
    query: _Query,
    depth: int,
    batch: _Pile,
    size: int,
    best: np.ndarray,
    found: _Found,
) -> None:
    """Add all but the first `depth` categories to the distances; near rows go to `found`."""
    (rows, distances), bound = batch, best[-1] + index.tolerance
    if index.bag_weight > 0:
        for i in range(size):
            distances[i] += index.bag_weight * (1 - query.cosines[rows[i]])
        size = _thin(batch, size, bound)
    for column in range(depth, len(query.values)):
        if size and query.weights[column] > 0:
            _add_category(index.categories[column], query, column, batch, size)
            size = _thin(batch, size, bound)
    for column, number in enumerate(query.numbers):
        for i in range(size):
            distances[i] += abs(index.numbers[column, rows[i]] - number)
        if column % _NUMBERS_PER_THINNING == 0:
            size = _thin(batch, size, bound)
    for i in range(size):
        row, distance = rows[i], distances[i]
        if distance <= best[-1] + index.tolerance and not found.holds[row]:
            _admit(best, distance, index.tolerance)
            found.items[found.size[0]], found.distances[found.size[0]] = row, distance
            found.holds[row] = True
            found.size[0] += 1


@_inlined
def _add_category(values: np.ndarray, query: _Query, column: int, batch: _Pile, size: int) -> None:
    value, weight = np.uint32(query.values[column]), query.weights[column]
    start, end = query.row_start[column], query.row_last[column]
    (rows, distances), cells = batch, query.cells
    for i in range(size):
        other = values[rows[i]]
        distances[i] += weight * (other != value) * (1 - cells[start + min(other, end)])


@_inlined
def _thin(batch: _Pile, size: int, bound: float) -> int:
    """Keep the rows within the bound, and return how many they are."""
    (rows, distances), left = batch, np.uint64(0)
    for i in range(size):
        distance = distances[i]
        rows[left], distances[left] = rows[i], distance
        left += np.uint64(distance <= bound)
    return np.int64(left)  # type: ignore[return-value]


@_inlined
def _admit(best: np.ndarray, distance: float, tolerance: float) -> None:
    """Insert a distance into the sorted `best`, unless it is there already."""
    if distance <= tolerance:
        distance = 0.0
    place = np.searchsorted(best, distance - tolerance)
    if place < len(best) and best[place] > distance + tolerance:
        for i in range(len(best) - 1, place, -1):
            best[i] = best[i - 1]
        best[place] = distance


@_kernel
def _tally(
    index: Index, best: np.ndarray, found: _Found, totals: np.ndarray, counts: Lists, first: int
) -> Lists:
    """Append a list of class counts for each distance in `best`, and empty `found`."""
    kept, found.size[0] = found.size[0], 0
    heads, following = np.full(len(best) + 1, -1), np.empty(kept, np.int64)
    for i in range(kept):
        rank = np.searchsorted(best, found.distances[i] - index.tolerance)
        following[i], heads[rank] = heads[rank], i
        found.holds[found.items[i]] = False
    classes, (starts, labels, amounts) = index.classes, counts
    for rank in range(len(best)):
        start = end = starts[first + rank]
        if start + len(totals) > len(labels):
            labels = _grown(labels, start + len(totals))
            amounts = _grown(amounts, start + len(totals))
        i = heads[rank]
        while i >= 0:
            row, i = found.items[i], following[i]
            for entry in range(classes.starts[row], classes.starts[row + 1]):
                label = classes.items[entry]
                if totals[label] == 0:
                    labels[end] = label
                    end += 1
                totals[label] += classes.amounts[entry]
        for entry in range(start, end):
            amounts[entry], totals[labels[entry]] = totals[labels[entry]], 0.0
        starts[first + rank + 1] = end
    return Lists(starts, labels, amounts)


@_kernel
def _grown(array: np.ndarray, needed: int) -> np.ndarray:
    larger = np.empty(2 * needed, array.dtype)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger
