"""The convex step that the methods share: a support vector machine over known structures.

It minimises |w|² / 2 + Σ cost[g] × shortfall[g]², where a group's shortfall is the most by which
one of its rivals beats the structure that should win, by coordinate ascent on the dual.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from ccm.data.ragged import Array
from ccm.learn.latent.structures import Structures

_PASSES = 100
_TOLERANCE = 2e-3


def separate(
    winners: Structures,
    rivals: Structures,
    groups: Array,
    costs: Array,
    duals: Array,
    random: np.random.Generator,
) -> tuple[Array, float]:
    """The weights, and a lower bound on the minimum.

    `winners`, `rivals`, `groups` and `duals` have a row for each comparison, and `costs` one for
    each group. The search starts from `duals`, and updates them.
    """
    rows, needs = winners.vectors - rivals.vectors, rivals.offsets - winners.offsets
    weights, softness = rows.T @ duals, 0.5 / costs
    totals = np.bincount(groups, duals, len(costs)).astype(float)
    curvature = rows.multiply(rows).sum(axis=1) + softness[groups]
    matrix = rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data
    for _ in range(_PASSES):
        order = random.permutation(len(needs))
        worst = _ascend(*matrix, needs, groups, softness, curvature, order, duals, totals, weights)
        if worst < _TOLERANCE:
            break
    return weights, float(duals @ needs - (weights @ weights + softness @ totals**2) / 2)


@njit(cache=True)
def _ascend(
    starts: Array,
    columns: Array,
    values: Array,
    needs: Array,
    groups: Array,
    softness: Array,
    curvature: Array,
    order: Array,
    duals: Array,
    totals: Array,
    weights: Array,
) -> float:
    """One pass over the duals; gives the steepest slope that it could follow."""
    worst = 0.0
    for row in order:
        group = groups[row]
        slope = needs[row] - softness[group] * totals[group]
        for cell in range(starts[row], starts[row + 1]):
            slope -= values[cell] * weights[columns[cell]]
        change = max(slope / curvature[row], -duals[row])
        if change:
            worst = max(worst, abs(change) * curvature[row])
            duals[row] += change
            totals[group] += change
            for cell in range(starts[row], starts[row + 1]):
                weights[columns[cell]] += change * values[cell]
    return worst
