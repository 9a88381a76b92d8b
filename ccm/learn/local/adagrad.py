"""Multinomial logistic regression by AdaGrad, for tables too large for L-BFGS.

A step touches only the features of its minibatch, and it holds two copies of the weights where
L-BFGS holds over twenty.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse, special

from ccm.data.ragged import Array

_RATE = 0.1
_FIRST_SQUARE = 0.01
_LARGEST_BATCH = 512
_FEWEST_BATCHES = 32


def descend(
    matrix: sparse.csr_array, targets: Array, mass: Array, penalty: float, epochs: int, seed: int
) -> tuple[Array, Array]:
    """The weights (features × classes) and biases, towards the least log loss + penalty |w|² / 2.

    Row r has the class `targets[r]`, and counts `mass[r]` times.
    """
    size, width = matrix.shape
    matrix = sparse.hstack([matrix, np.ones((size, 1))], format="csr", dtype=np.float32)
    # A feature's penalty is shared among its rows, so that it costs nothing in the others.
    shares = penalty / np.maximum(np.bincount(matrix.indices), 1).astype(np.float32)
    shares[width] = 0
    weights = np.zeros((width + 1, targets.max() + 1), np.float32)
    squares = np.full_like(weights, _FIRST_SQUARE)
    random = np.random.default_rng(seed)
    batches = min(size, max(_FEWEST_BATCHES, math.ceil(size / _LARGEST_BATCH)))
    for _ in range(epochs):
        for rows in np.array_split(random.permutation(size), batches):
            batch = matrix[rows]
            used, columns, counts = np.unique(
                batch.indices, return_inverse=True, return_counts=True
            )
            batch = sparse.csr_array((batch.data, columns, batch.indptr), (len(rows), len(used)))
            own, square = weights[used], squares[used]
            errors = special.softmax(batch @ own, axis=1)
            errors[np.arange(len(rows)), targets[rows]] -= 1
            errors *= mass[rows, None]
            gradient = batch.T @ errors
            gradient += own * (shares[used] * counts.astype(np.float32))[:, None]
            square += gradient * gradient
            squares[used] = square
            gradient /= np.sqrt(square, out=square)
            gradient *= _RATE
            own -= gradient
            weights[used] = own
    return weights[:width], weights[width]
