"""The convex step that the methods share: a support vector machine over known structures.

It minimises |w|² / 2 + Σ cost[g] × shortfall[g]², where a group's shortfall is the most by which
one of its rivals beats the structure that should win, by coordinate ascent on the dual.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ccm.core import native
from ccm.data.ragged import Array
from ccm.learn.latent.structures import Structures

_PASSES = 100
_TOLERANCE = 2e-3
_ENTRIES_PER_CALL = 2**24
"""A longer pass takes several native calls, so that Ctrl-C gets through."""


def fit_svm(
    winners: Structures,
    rivals: Structures,
    groups: Array,
    costs: Array,
    duals: Array,
    random: np.random.Generator,
) -> tuple[Array, float]:
    """The best weights, and a lower bound on the minimum.

    `winners`, `rivals`, `groups` and `duals` have a row for each comparison, and `costs` one for
    each group. The search starts from `duals`, and updates them.
    """
    rows, margins = winners.vectors - rivals.vectors, rivals.offsets - winners.offsets
    weights, softness = rows.T @ duals, 0.5 / costs
    totals = np.bincount(groups, duals, len(costs)).astype(float)
    curvature = rows.multiply(rows).sum(axis=1) + softness[groups]
    matrix = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data
    ascend = partial(native.ascend_duals, matrix, margins, groups, softness, curvature)
    step = 1 + len(margins) // (1 + rows.nnz // _ENTRIES_PER_CALL)
    for _ in range(_PASSES):
        order = random.permutation(len(margins))
        parts = (order[start : start + step] for start in range(0, len(order), step))
        slopes = [ascend(part, duals, totals, weights) for part in parts]
        if max(slopes, default=0) < _TOLERANCE:
            break
    return weights, float(duals @ margins - (weights @ weights + softness @ totals**2) / 2)
