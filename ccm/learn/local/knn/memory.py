"""The training rows, arranged for the search."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ccm.learn.local.knn.encoding import Encoder
from ccm.learn.local.knn.features import Rows
from ccm.learn.local.knn.kernels import nearest
from ccm.learn.local.knn.layout import Cache, Index, Lists, Profiles, RareValues, Trie
from ccm.learn.local.knn.options import Options
from ccm.learn.local.knn.relevance import binned, count_table, entropy, feature_weight

CACHE_CELLS = 2**24  # 128 MB at most, during one call
RARE_SHARE, RARE_ROWS = 0.02, 300  # a rare value has no more rows than either
ROWS_PER_LEAF = 8  # on average; deeper than that, a scan beats the trie
DISTANCES_PER_CHUNK = 2**13  # bounds the size of a result, and lets Ctrl-C through
RELATIVE_TOLERANCE = 1e-13


class Neighbours(NamedTuple):
    """What lies at the k nearest distances of some queries."""

    distances: np.ndarray  # queries × k, rising; inf where there are fewer than k
    counts: sparse.csr_array  # (queries · k) × classes


class Memory:
    """Finds neighbours among the training rows, under one metric, weighting and threshold.

    `labels` holds the class that each column of the neighbours' counts stands for, rising.
    """

    def __init__(self, training: Rows, classes: np.ndarray, options: Options) -> None:
        if options.metric == "cosine" and not training.bags.shape[1]:
            raise ValueError('the metric "cosine" needs a bag; use "overlap" or "mvdm"')
        self._encoder = Encoder(training)
        self.labels, classes = np.unique(classes, return_inverse=True)
        rows = self._encoder.encode(training)
        tables = [count_table(column, classes) for column in rows.categories.T]
        weights = np.array([feature_weight(table, options.weighting) for table in tables])
        bins = (count_table(binned(column), classes) for column in rows.numbers.T)
        self._number_weights = np.array([feature_weight(t, options.weighting) for t in bins])
        self._columns, depth = _plan(rows.categories, tables, weights)
        self._profiles = _profiles([tables[column] for column in self._columns], options)
        heaviest = max([*weights, *self._number_weights], default=0.0)
        bag_weight = float(heaviest or 1.0) if training.bags.shape[1] else 0.0
        total = weights.sum() + self._number_weights.sum() + bag_weight
        distinct, owners = _distinct(self._arranged(rows))
        self._index = Index(
            trie=_trie(distinct.categories[:, :depth]),
            categories=np.ascontiguousarray(distinct.categories.T, np.uint32),
            category_weights=weights[self._columns],
            rare=_rare_values(distinct.categories),
            numbers=np.ascontiguousarray(distinct.numbers.T),
            postings=_lists(distinct.bags.T.tocsr()),
            bag_weight=bag_weight,
            classes=_lists(count_table(owners, classes)),
            num_classes=len(self.labels),
            tolerance=float(RELATIVE_TOLERANCE * total),
        )

    def queries(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """The distinct queries among the rows, and for each row which of them it is."""
        return _distinct(self._arranged(self._encoder.encode(rows)))

    def neighbours(self, queries: Rows, k: int) -> Iterator[Neighbours]:
        """The neighbours of what `queries` gave, a chunk at a time."""
        k = min(k, self._index.categories.shape[1])
        step = max(1, DISTANCES_PER_CHUNK // k)
        cache = _empty_cache(self._profiles.frequent)
        for start in range(0, queries.size, step):
            values, numbers, bags = queries.take(np.arange(start, min(start + step, queries.size)))
            values, numbers = np.ascontiguousarray(values), np.ascontiguousarray(numbers)
            distances, counts = nearest(
                self._index, self._profiles, cache, values, numbers, _lists(bags), k
            )
            entries = (counts.amounts, counts.items, counts.starts)
            shape = (distances.size, len(self.labels))
            yield Neighbours(distances, sparse.csr_array(entries, shape=shape))

    def _arranged(self, rows: Rows) -> Rows:
        numbers = (rows.numbers * self._number_weights)[:, np.argsort(-self._number_weights)]
        return Rows(rows.categories[:, self._columns], numbers, rows.bags)


def _plan(
    categories: np.ndarray, tables: list[sparse.csr_array], weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """The columns that count, in the order to compare them, and how many go in the trie.

    The trie takes those with the most weight for the least branching; the rest go heaviest first.
    """
    bits = np.array([1 + entropy(table.sum(axis=1)) for table in tables])
    order = [column for column in np.argsort(-weights / bits, kind="stable") if weights[column]]
    leaves, depth = np.zeros(len(categories), np.int64), 0
    for column in order:
        paths = leaves * tables[column].shape[0] + categories[:, column]
        distinct, leaves = np.unique(paths, return_inverse=True)
        if len(distinct) * ROWS_PER_LEAF > len(categories):
            break
        depth += 1
    rest = sorted(order[depth:], key=lambda column: -weights[column])
    return np.array(order[:depth] + rest, np.int64), depth


def _distinct(rows: Rows) -> tuple[Rows, np.ndarray]:
    """The rows sorted and without repeats, and the new place of each. Bags are never merged."""
    keys = [*rows.categories.T, *rows.numbers.T]
    if rows.bags.nnz:
        keys.append(np.arange(rows.size))
    order = np.lexsort(keys[::-1]) if keys else np.arange(rows.size)
    is_new = np.arange(rows.size) == 0
    for key in keys:
        is_new[1:] |= np.diff(key[order]) != 0
    places = np.empty(rows.size, np.int64)
    places[order] = np.cumsum(is_new) - 1
    return rows.take(order[is_new]), places


def _trie(paths: np.ndarray) -> Trie:
    """The trie of sorted paths, with its nodes numbered level by level."""
    size, depth = paths.shape
    is_new = np.arange(size) == 0
    rows, numbered = np.zeros(1, np.int64), 1
    values, bounds = [np.zeros(1, np.int32)], []
    for column in paths.T:
        is_new[1:] |= np.diff(column) != 0
        children = np.flatnonzero(is_new)
        bounds.append(numbered + np.searchsorted(children, np.append(rows, size)))
        values.append(column[children])
        rows, numbered = children, numbered + len(children)
    bounds.append(np.append(rows, size))
    parts = (values, [level[:-1] for level in bounds], [level[1:] for level in bounds])
    return Trie(depth, *(np.concatenate(part).astype(np.uint32) for part in parts))


def _rare_values(categories: np.ndarray) -> RareValues:
    lengths, listed = [np.zeros(1, np.int64)], [np.empty(0, np.int64)]
    for values in categories.T:
        counts = np.bincount(values)
        is_rare = counts <= min(RARE_ROWS, RARE_SHARE * len(values))
        rows = np.flatnonzero(is_rare[values])
        lengths.append(counts * is_rare)
        listed.append(rows[np.argsort(values[rows], kind="stable")])
    offset = np.cumsum([len(part) for part in lengths]) - 1
    starts = np.concatenate(lengths).cumsum()
    return RareValues(offset, starts, np.concatenate(listed).astype(np.uint32))


def _profiles(tables: list[sparse.csr_array], options: Options) -> Profiles:
    threshold = options.threshold if options.metric == "mvdm" else np.inf
    blocks = []
    for table in tables:
        totals = table.sum(axis=1)
        block = table[: np.count_nonzero(totals >= threshold)]
        block.data = block.data / np.repeat(totals[: block.shape[0]], np.diff(block.indptr))
        blocks.append(block)
    frequent = np.array([block.shape[0] for block in blocks], np.int64)
    offset = np.cumsum(frequent) - frequent
    if not frequent.any():
        return Profiles(frequent, offset, *[_lists(sparse.csr_array((0, 0)))] * 2)
    by_value = sparse.block_diag(blocks, format="csr")
    by_class = sparse.block_diag([block.T for block in blocks], format="csr")
    by_class.indices -= np.repeat(offset, [block.nnz for block in blocks])
    return Profiles(frequent, offset, _lists(by_value), _lists(by_class))


def _empty_cache(frequent: np.ndarray) -> Cache:
    widths = frequent + 1
    slots = max(1, min(frequent.max(initial=0), CACHE_CELLS // max(1, widths.sum())))
    sizes = np.minimum(frequent, slots) * widths
    cells = np.empty(1 + sizes.sum())
    cells[0] = 0.0
    return Cache(cells, 1 + np.cumsum(sizes) - sizes, np.full((len(frequent), slots), -1, np.int32))


def _lists(matrix: sparse.csr_array) -> Lists:
    return Lists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)
