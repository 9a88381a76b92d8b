"""From the caller's features to the codes and vectors that the search compares."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ccm.learn.local.knn.features import Rows

# Scaled numbers are clipped to this, so that a sum of their differences stays finite.
_FARTHEST = 1e100


class Encoder:
    """Ranks values by frequency, scales numbers by their range, and gives bags tf-idf weights."""

    def __init__(self, training: Rows) -> None:
        self._ranks = [_frequency_ranks(column) for column in training.categories.T]
        # Halves, because the range of finite numbers can overflow.
        self._half_low = training.numbers.min(axis=0) / 2
        half_range = training.numbers.max(axis=0) / 2 - self._half_low
        self._half_range = np.where(half_range > 0, half_range, np.inf)
        self._terms, documents = np.unique(training.bags.indices, return_counts=True)
        self._idf = np.log((1 + training.size) / documents)

    def encode(self, rows: Rows) -> Rows:
        """The encoded rows. Unseen values become -1, and unseen terms are dropped."""
        categories = np.empty_like(rows.categories)
        for column, (values, ranks) in enumerate(self._ranks):
            places = _places(values, rows.categories[:, column])
            categories[:, column] = np.where(places >= 0, ranks[places], -1)
        with np.errstate(over="ignore"):
            numbers = (rows.numbers / 2 - self._half_low) / self._half_range
        return Rows(categories, numbers.clip(-_FARTHEST, _FARTHEST), self._unit_vectors(rows.bags))

    def _unit_vectors(self, bags: sparse.csr_array) -> sparse.csr_array:
        entries = bags.tocoo()
        terms = _places(self._terms, entries.col)
        rows, counts, terms = (array[terms >= 0] for array in (entries.row, entries.data, terms))
        weights = np.log1p(counts) * self._idf[terms]
        lengths = np.sqrt(np.bincount(rows, weights**2))
        weights /= np.where(lengths > 0, lengths, 1)[rows]
        return sparse.csr_array((weights, (rows, terms)), shape=(bags.shape[0], len(self._terms)))


def _frequency_ranks(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, counts = np.unique(column, return_counts=True)
    return values, np.argsort(np.argsort(-counts, kind="stable"))


def _places(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted code is among the sorted known ones, or -1."""
    return np.where(np.isin(wanted, known), np.searchsorted(known, wanted), -1)
