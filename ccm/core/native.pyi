"""The compiled core. Its source is the C++ beside this file."""

from typing import TypeAlias

import numpy as np

# Kernels of learning. Arrays that do not fit each other raise ValueError.

_Sparse: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices, data
_KnnRows: TypeAlias = tuple[np.ndarray, np.ndarray, _Sparse]  # categories, numbers, bags

class KnnIndex:
    """Training rows, arranged for the search. `knn/index.hpp` describes the arguments."""

    def __init__(
        self,
        rows: _KnnRows,
        classes: _Sparse,
        weights: np.ndarray,
        bag_weight: float,
        threshold: float,
        tolerance: float,
        depth: int,
        rare_rows: int,
    ) -> None: ...

class KnnSearch:
    """Searches an index, and caches up to about `cache_cells` similarities between its calls."""

    def __init__(self, index: KnnIndex, cache_cells: int) -> None: ...
    def nearest(self, queries: _KnnRows, k: int) -> tuple[np.ndarray, _Sparse]:
        """The nearest distances, queries × k, and their class counts, (queries · k) × classes."""

def ascend_duals(
    rows: _Sparse,
    margins: np.ndarray,
    groups: np.ndarray,
    softness: np.ndarray,
    curvature: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
) -> float:
    """One pass of `learning/dual_ascent.hpp`. It updates the last three arrays in place."""
