"""Cycles and connected components of graphs that are given as arrays of node numbers."""

from __future__ import annotations

import numpy as np

from ccm.data.ragged import Array


def cycles(successors: Array, longest: int) -> Array:
    """For each node on a cycle, the least node of that cycle; -1 for the other nodes.

    `successors[..., v]` is the node that v points to, or -1. Each row of the last axis is a graph
    of its own, in which no walk visits more than `longest` nodes. The result has the same shape.
    """
    sink, nodes = successors.size, successors.shape[-1]
    first = np.arange(0, sink, max(nodes, 1)).repeat(nodes).reshape(successors.shape)
    ahead = np.append(np.where(successors < 0, sink, first + successors), sink)
    least = np.arange(sink + 1)
    # Pointer doubling: after k rounds, `ahead` is 2^k steps on, and `least` covers those steps.
    for _ in range(longest.bit_length()):
        least, ahead = np.minimum(least, least[ahead]), ahead[ahead]
    labels = np.full(sink + 1, -1)
    labels[ahead] = least[ahead]
    labels = labels[:-1].reshape(successors.shape)
    return np.where(labels < 0, -1, labels - first)


def components(a: Array, b: Array, nodes: int) -> Array:
    """For each node, the least node that the undirected edges `(a[k], b[k])` connect it to.

    SciPy has this too, but importing it takes longer than most solves.
    """
    labels = np.arange(nodes)
    while (labels[a] != labels[b]).any():
        ends = labels[a], labels[b]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return labels
