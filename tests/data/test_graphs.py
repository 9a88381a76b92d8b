"""Cycles and components, against plain walks and SciPy."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ccm.data import graphs


def cycle_of(successors, node):
    walk = [node]
    while successors[walk[-1]] not in (-1, *walk):
        walk.append(successors[walk[-1]])
    return min(walk) if successors[walk[-1]] == node else -1


@pytest.mark.parametrize("nodes", range(10))
def test_cycles(nodes):
    successors = np.random.default_rng(nodes).integers(-1, nodes, (40, nodes))
    expected = [[cycle_of(row, node) for node in range(nodes)] for row in successors.tolist()]
    assert graphs.cycles(successors, nodes).tolist() == expected
    assert graphs.cycles(successors[0], nodes).tolist() == expected[0]


@pytest.mark.parametrize("edges", range(0, 40, 4))
def test_components(edges):
    a, b = np.random.default_rng(edges).integers(0, 30, (2, edges))
    labels = connected_components(coo_array((np.ones(edges), (a, b)), (30, 30)), False)[1].tolist()
    assert graphs.components(a, b, 30).tolist() == [labels.index(label) for label in labels]
