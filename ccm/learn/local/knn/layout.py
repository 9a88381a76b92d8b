"""The arrays that the search kernels work on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Lists(NamedTuple):
    """A sparse matrix: list `i` is `items[starts[i]:starts[i + 1]]`, with an amount for each."""

    starts: np.ndarray
    items: np.ndarray
    amounts: np.ndarray


class Trie(NamedTuple):
    """Node 0 is the root. `first[n]:last[n]` are a node's children by value, or a leaf's rows."""

    depth: int
    value: np.ndarray
    first: np.ndarray
    last: np.ndarray


class RareValues(NamedTuple):
    """A list of rows for each value of each column. It is empty if the value has many rows."""

    offset: np.ndarray  # for each column, where its values start in `starts`
    starts: np.ndarray
    rows: np.ndarray


class Index(NamedTuple):
    """The distinct training rows, sorted for the trie."""

    trie: Trie
    categories: np.ndarray  # columns × rows; the more frequent a value, the lower its code
    category_weights: np.ndarray
    rare: RareValues
    numbers: np.ndarray  # columns × rows, scaled and weighted
    postings: Lists  # for each term, its rows and tf-idf weights
    bag_weight: float
    classes: Lists  # for each row, its classes and their counts
    num_classes: int
    tolerance: float  # distances this close are one distance


class Profiles(NamedTuple):
    """P(class | value) for the values that MVDM applies to, with the columns laid end to end."""

    frequent: np.ndarray  # for each column, how many values those are
    offset: np.ndarray  # for each column, where its values start in `by_value`
    by_value: Lists
    by_class: Lists


class Cache(NamedTuple):
    """Rows of similarities, 1 - MVDM, from one value to the frequent values of its column.

    A row ends in a zero, for all rare values. The most frequent values have a slot each, and the
    rest share the column's last one. `cells[0]` is the zero that serves for plain overlap.
    """

    cells: np.ndarray
    start: np.ndarray  # for each column, its first cell
    holder: np.ndarray  # columns × slots: the value whose row is in the slot, or -1
