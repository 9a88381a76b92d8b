"""The features that training saw, numbered, and rows in terms of those numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import DataError
from ccm.learn.features.extraction import Extracted
from ccm.learn.features.fingerprints import NONE, KeyTable


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows of features as classifiers take them."""

    codes: Array
    """Rows × categorical features; -1 is a value that training did not see."""
    sizes: Array
    """How many values each categorical feature has."""
    numbers: Array
    """Rows × the total width of the reals and vectors."""
    bags: sparse.csr_array
    """Counts, rows × terms."""

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        """The number of columns of `matrix`."""
        return int(self.sizes.sum()) + self.numbers.shape[1] + self.bags.shape[1]

    def take(self, rows: Array) -> Encoded:
        """These rows, in this order."""
        return Encoded(self.codes[rows], self.sizes, self.numbers[rows], self.bags[rows])

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """An indicator for each category, then the numbers, then an indicator for each term."""
        known = self.codes >= 0
        columns = (self.codes + ragged.starts(self.sizes).astype(np.int32))[known]
        starts = np.append(0, known.sum(axis=1).cumsum()).astype(np.int32)
        shape = len(self), int(self.sizes.sum())
        parts = [sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape)]
        if self.numbers.shape[1]:
            parts.append(sparse.csr_array(self.numbers.astype(np.float32)))
        if self.bags.shape[1]:
            parts.append(self.bags.sign().astype(np.float32))
        return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The values of each categorical feature, the width of each numeric one, and bags' terms."""

    categories: Mapping[str, KeyTable]
    numbers: Mapping[str, int]
    terms: KeyTable

    @staticmethod
    def of(rows: Extracted, least: int = 1) -> Vocabulary:
        """Everything that occurs in these rows, at least so many times."""
        tables = {n: _distinct(k, least) for n, k in rows.categories.items() if n not in rows.reals}
        return Vocabulary(
            {name: table for name, table in tables.items() if len(table)},
            {n: values.shape[1] for n, values in rows.numbers.items() if n in rows.reals},
            _distinct(rows.bag_keys, least),
        )

    @cached_property
    def sizes(self) -> Array:
        """How many values each categorical feature has."""
        return np.array(list(map(len, self.categories.values())), np.intp)

    @property
    def width(self) -> int:
        """The number of columns of an encoded matrix."""
        return int(self.sizes.sum()) + sum(self.numbers.values()) + len(self.terms)

    def encode(self, rows: Extracted) -> Encoded:
        """The rows, less the features and terms that are not in this vocabulary."""
        codes = np.empty((len(self.categories), rows.size), np.int32)
        for column, (name, table) in zip(codes, self.categories.items()):
            column[:] = table.find(rows.categories.get(name, np.full(1, NONE)))
        numbers = [_numbers(rows, name, width) for name, width in self.numbers.items()]
        terms = self.terms.find(rows.bag_keys)
        places = rows.bag_rows[terms >= 0].astype(np.int32), terms[terms >= 0]
        bags = sparse.csr_array((np.ones(len(places[0])), places), (rows.size, len(self.terms)))
        dense = np.hstack([np.empty((rows.size, 0)), *numbers])
        return Encoded(np.ascontiguousarray(codes.T), self.sizes, dense, bags)


def _distinct(keys: Array, least: int) -> KeyTable:
    distinct, counts = np.unique(keys, return_counts=True)
    return KeyTable(distinct[counts >= least])


def _numbers(rows: Extracted, name: str, width: int) -> Array:
    if name not in rows.numbers:
        return np.zeros((rows.size, width))
    if (found := rows.numbers[name].shape[1]) != width:
        raise DataError(f"a vector has {found} numbers, but had {width} in training")
    return rows.numbers[name]
