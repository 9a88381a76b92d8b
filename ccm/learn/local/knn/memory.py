"""The training rows, arranged for the search in `ccm/core/knn`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ccm.core import native
from ccm.learn.local.knn.encoding import Encoder
from ccm.learn.local.knn.features import Rows
from ccm.learn.local.knn.options import KnnOptions
from ccm.learn.local.knn.relevance import binned, count_table, entropy, feature_weight

CACHE_CELLS = 2**24  # similarities between values that one search keeps: 128 MB at most
RARE_SHARE, RARE_ROWS = 0.02, 300  # a rare value has no more rows than either
ROWS_PER_LEAF = 8  # on average; deeper than that, a scan beats the trie
DISTANCES_PER_CHUNK = 2**13  # bounds the size of a result
RELATIVE_TOLERANCE = 1e-13


class Neighbours(NamedTuple):
    """What lies at the k nearest distances of some queries."""

    distances: np.ndarray  # queries × k, rising; inf where there are fewer than k
    counts: sparse.csr_array  # (queries · k) × classes


class Memory:
    """Finds neighbours among the training rows, under one metric, weighting and threshold.

    `labels` holds the class that each column of the neighbours' counts stands for, rising.
    """

    def __init__(self, training: Rows, classes: np.ndarray, options: KnnOptions) -> None:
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
        heaviest = max([*weights, *self._number_weights], default=0.0)
        bag_weight = float(heaviest or 1.0) if training.bags.shape[1] else 0.0
        total = weights.sum() + self._number_weights.sum() + bag_weight
        distinct, owners = _distinct(self._arranged(rows))
        self._size = distinct.size
        self._index = native.KnnIndex(
            (distinct.categories, distinct.numbers, _sparse(distinct.bags)),
            classes=_sparse(count_table(owners, classes)),
            weights=weights[self._columns],
            bag_weight=bag_weight,
            threshold=min(options.threshold, rows.size + 1) if options.metric == "mvdm" else np.inf,
            tolerance=RELATIVE_TOLERANCE * total,
            depth=depth,
            rare_rows=int(min(RARE_ROWS, RARE_SHARE * distinct.size)),
        )

    def queries(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """The distinct queries among the rows, and for each row which of them it is."""
        return _distinct(self._arranged(self._encoder.encode(rows)))

    def neighbours(self, queries: Rows, k: int) -> Iterator[Neighbours]:
        """The neighbours of the distinct queries, a chunk at a time."""
        k = min(k, self._size)
        step = max(1, DISTANCES_PER_CHUNK // k)
        search = native.KnnSearch(self._index, CACHE_CELLS)
        for start in range(0, queries.size, step):
            values, numbers, bags = queries.take(np.arange(start, min(start + step, queries.size)))
            distances, counts = search.nearest((values, numbers, _sparse(bags)), k)
            starts, labels, amounts = counts
            shape = (distances.size, len(self.labels))
            yield Neighbours(distances, sparse.csr_array((amounts, labels, starts), shape=shape))

    def _arranged(self, rows: Rows) -> Rows:
        numbers = (rows.numbers * self._number_weights)[:, np.argsort(-self._number_weights)]
        return Rows(rows.categories[:, self._columns], numbers, rows.bags)


def _plan(
    categories: np.ndarray, tables: list[sparse.csr_array], weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """The columns with any weight, in the order to compare them, and how many go in the trie.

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


def _sparse(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr, matrix.indices, matrix.data
