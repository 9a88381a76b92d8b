"""Exact marginals of a `tree` by the matrix-tree theorem.

The Laplacian's determinant is the product of its pivots. Each pivot is taken as the sum of the
arcs that still leave its node, so nothing is subtracted and all can be done in logarithms: scores
of any size are safe. Marginals are the derivatives, taken backwards through the same steps.
"""

from __future__ import annotations

import math

import numpy as np

from ccm.constraints import Tree
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.inference.dynamic.counters import block_counters
from ccm.inference.parts.part import Part


def sum_trees(part: Part) -> tuple[float, Array] | None:
    """log Z and each option's probability, if the part is a tree, perhaps with a single root."""
    if len(part.outlines) != 1 or not isinstance(part.outlines[0].constraint, Tree):
        return None
    tree = part.outlines[0]
    if not np.isin(part.free, tree.nodes).all():
        return None
    sizes = part.sizes[tree.nodes]
    places = ragged.spans(part.first[tree.nodes], sizes)
    is_root = np.zeros(len(part.unary))
    is_root[places] = tree.meanings < 0
    if not all(_asks_for_one_root(part, block, is_root) for block in part.sources):
        return None
    best = part.unary[part.first + part.best_state]
    unary = (part.unary - best.repeat(part.sizes))[places]
    arcs = ragged.owners(sizes) + 1, tree.meanings + 1
    weights = np.full((len(sizes) + 1,) * 2, -math.inf)
    np.logaddexp.at(weights, arcs, unary)
    log_z, marginals = arc_marginals(weights, single_root=bool(part.sources))
    probabilities = np.ones(len(part.unary))
    probabilities[places] = marginals[arcs] * _share(unary, weights[arcs])
    return log_z + best.sum(), probabilities


def _asks_for_one_root(part: Part, block: Block, is_root: Array) -> bool:
    if not block.is_hard or block.size != 1:
        return False
    found, captured = block_counters(block, np.arange(1), part.domains)
    if len(found) != 1 or not len(captured):
        return False
    counted = np.zeros(len(is_root))
    for step in found[0].steps:
        if step.scope.shape[1] != 1:
            return False
        variables = part.ids.searchsorted(step.scope[:, 0])
        sizes = part.sizes[variables]
        places = ragged.spans(part.first[variables], sizes)
        np.add.at(counted, places, step.tables[step.offset.repeat(sizes) + part.options[places]])
    # Fixed variables may be counted in the limits instead.
    excess = (counted - is_root)[part.first]
    if (counted - is_root != excess.repeat(part.sizes)).any():
        return False
    return bool(found[0].low[0] - excess.sum() <= 1 == found[0].high[0] - excess.sum())


def arc_marginals(scores: Array, single_root: bool) -> tuple[float, Array]:
    """log Z and the probability of each arc, from `scores[word, head]`, where 0 is the root.

    One root is the limit of very light root arcs, which then count in the last pivot only.
    """
    size = len(scores)
    weights, order, pivots = scores.copy(), np.arange(size), np.zeros(size)
    lows = [int(single_root and k > 1) for k in range(size)]
    for k in range(size - 1, 0, -1):
        if weights[k, lows[k] : k].max() == -math.inf:
            np.fill_diagonal(weights, -math.inf)
            other = 1 + int(weights[1 : k + 1, lows[k] : k + 1].max(axis=1).argmax())
            for array in (weights, weights.T, order):
                array[[k, other]] = array[[other, k]]
        pivots[k] = np.logaddexp.reduce(weights[k, lows[k] : k])
        if pivots[k] == -math.inf:
            return -math.inf, np.zeros_like(scores)
        detours = weights[1:k, k, None] + (weights[k, :k] - pivots[k])
        np.logaddexp(weights[1:k, :k], detours, out=weights[1:k, :k])
    slopes = np.zeros_like(weights)
    for k in range(1, size):
        detours = weights[1:k, k, None] + (weights[k, :k] - pivots[k])
        flow = slopes[1:k, :k] * _share(detours, weights[1:k, :k])
        slopes[1:k, k], slopes[k, :k] = flow.sum(axis=1), flow.sum(axis=0)
        slopes[k, lows[k] : k] += (1 - flow.sum()) * np.exp(weights[k, lows[k] : k] - pivots[k])
    np.fill_diagonal(weights, math.inf)
    back = np.ix_(order.argsort(), order.argsort())
    return float(pivots.sum()), (slopes[back] * _share(scores, weights[back])).clip(0, 1)


def _share(some: Array, whole: Array) -> Array:
    return np.exp(np.minimum(some - np.maximum(whole, np.finfo(float).min), 0))
