"""How much a feature says about the class, from its table of counts, values × classes."""

from __future__ import annotations

import numpy as np
from scipy import sparse

NUMBER_BINS = 20
_ROUNDING_NOISE = 1e-12


def count_table(values: np.ndarray, classes: np.ndarray) -> sparse.csr_array:
    """How often each value goes with each class."""
    return sparse.csr_array((np.ones(len(values)), (values, classes)))


def binned(numbers: np.ndarray) -> np.ndarray:
    """Each number's bin, with equally many distinct numbers in a bin, as in TiMBL."""
    distinct, ranks = np.unique(numbers, return_inverse=True)
    size, larger = divmod(len(distinct), NUMBER_BINS)
    sizes = size + (np.arange(NUMBER_BINS) < larger)
    return np.repeat(np.arange(NUMBER_BINS), sizes)[ranks]


def entropy(counts: np.ndarray) -> float:
    """The entropy in bits of positive counts."""
    shares = counts / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def feature_weight(table: sparse.csr_array, weighting: str) -> float:
    """The weight of a feature whose table has no empty row or column."""
    if weighting == "none":
        return 1.0
    by_value, by_class, cells = table.sum(axis=1), table.sum(axis=0), table.tocoo()
    gain = entropy(by_value) + entropy(by_class) - entropy(cells.data)
    if gain < _ROUNDING_NOISE:
        return 0.0
    if weighting == "information_gain":
        return gain
    if weighting == "gain_ratio":
        return gain / entropy(by_value)
    phi_square = float((cells.data**2 / (by_value[cells.row] * by_class[cells.col])).sum()) - 1
    scale = by_value.sum() if weighting == "chi_square" else 1 / (min(table.shape) - 1)
    return max(0.0, float(phi_square * scale))
