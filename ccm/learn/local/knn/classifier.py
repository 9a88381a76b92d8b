"""`KNN`, the memory-based classifier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ccm.learn.local.knn.features import (
    Features,
    Rows,
    from_arrays,
    read_examples,
    read_features,
    to_arrays,
)
from ccm.learn.local.knn.memory import Memory
from ccm.learn.local.knn.options import read_options
from ccm.learn.local.knn.voting import vote


class _Fitted(NamedTuple):
    rows: Rows
    classes: np.ndarray
    memory: Memory


class KNN:
    """Classifies a row by the votes of all training rows at its `k` nearest distances.

    A distance is a weighted sum over the features. Numbers differ by a share of their range in
    training. Bags differ by 1 - the cosine of their tf-idf vectors, log(1 + count) · idf, and
    weigh as much as the heaviest other feature. Faulty options or data raise ValueError.

    Options, with the default first:

    - `k`: 7.
    - `metric`: how categories differ. "mvdm" is half the L1 distance between two values' class
      distributions; "overlap" is 0 or 1; "cosine" demands bags, and is overlap on categories.
    - `threshold`: 2. MVDM falls back on overlap for values seen less often than this.
    - `weighting` of features: "gain_ratio", "information_gain", "chi_square", "shared_variance"
      or "none".
    - `voting`: "inverse_distance", under which an exact match takes nearly all the vote;
      "inverse_linear", from 1 at the nearest distance to 0 at the farthest; "majority"; or
      "exponential", exp(-decay · distance).
    - `decay`: 1.0.

    TiMBL spells these `-k`, `-m`, `-L`, `-w` and `-d`. With fewer than `k` distances, its
    "inverse_linear" weighs all alike.
    """

    def __init__(self, /, **options: Any) -> None:
        self._options = read_options(options)
        self._state: _Fitted | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Every option's value, fit for JSON."""
        return asdict(self._options)

    def fit(self, features: Features, classes: ArrayLike) -> KNN:
        """Remember the rows and their classes, which are codes from 0. Returns this learner."""
        rows, codes = read_examples(features, classes)
        self._state = _Fitted(rows, codes, Memory(rows, codes, self._options))
        return self

    def predict(self, features: Features) -> sparse.csr_array:
        """Confidences, rows × (highest class + 1). Each row sums to 1, and ties stay tied."""
        training, _, memory = self._fitted()
        rows = read_features(features)
        for name, part, known in zip(Rows._fields, rows, training):
            if part.shape[1] != known.shape[1]:
                raise ValueError(
                    f"`{name}` has {part.shape[1]} columns, but had {known.shape[1]} in training"
                )
        shape = (rows.size, int(memory.labels[-1]) + 1)
        if rows.size == 0:
            return sparse.csr_array(shape)
        queries, places = memory.queries(rows)
        chunks = memory.neighbours(queries, self._options.k)
        votes = sparse.vstack([vote(chunk, self._options) for chunk in chunks], "csr")[places]
        return sparse.csr_array((votes.data, memory.labels[votes.indices], votes.indptr), shape)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The fitted state, to save beside `options`: just the examples, and no index."""
        rows, classes, _ = self._fitted()
        return to_arrays(rows, classes)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], options: Mapping[str, Any]) -> KNN:
        """The learner that was saved. The arrays are checked and indexed afresh."""
        try:
            if not isinstance(options, Mapping):
                raise ValueError("its options are not a mapping")
            return cls(**options).fit(*from_arrays(arrays))
        except ValueError as error:
            raise ValueError(f"the saved knn is damaged: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        # The native index cannot be pickled, so the copy builds its own.
        if self._state is None:
            return partial(KNN, **self.options), ()
        return KNN.from_arrays, (self.to_arrays(), self.options)

    def _fitted(self) -> _Fitted:
        if self._state is None:
            raise ValueError("this knn has not been fitted; call `fit` first")
        return self._state
