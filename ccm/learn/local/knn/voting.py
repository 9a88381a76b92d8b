"""From neighbours to class distributions."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ccm.learn.local.knn.memory import Neighbours
from ccm.learn.local.knn.options import KnnOptions


def vote(neighbours: Neighbours, options: KnnOptions) -> sparse.csr_array:
    """Queries × classes, each row summing to 1, from the `options.k` nearest distances.

    The neighbours at one distance are counted before they are weighted, so that classes with
    equal counts get exactly equal confidences.
    """
    size, found = neighbours.distances.shape
    distances = neighbours.distances[:, : min(options.k, found)]
    queries, ranks = np.nonzero(np.isfinite(distances))
    weights = _weights(distances, options)[queries, ranks]
    ballots = (weights, (queries, queries * found + ranks))
    votes = sparse.csr_array(ballots, shape=(size, size * found)) @ neighbours.counts
    votes.data /= np.repeat(votes.sum(axis=1), np.diff(votes.indptr))
    votes.eliminate_zeros()
    votes.sort_indices()
    return votes


def _weights(distances: np.ndarray, options: KnnOptions) -> np.ndarray:
    if options.voting == "majority":
        return np.ones_like(distances)
    if options.voting == "inverse_distance":
        return 1 / (distances + np.finfo(float).eps)
    beyond = distances - distances[:, :1]
    if options.voting == "exponential":
        with np.errstate(over="ignore"):
            return np.exp(-options.decay * beyond)
    spread = beyond.max(axis=1, keepdims=True, where=np.isfinite(beyond), initial=0)
    return 1 - beyond / np.where(spread > 0, spread, 1)
