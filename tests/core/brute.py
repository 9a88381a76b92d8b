"""Brute force in NumPy, for models too large for the judge.

`Y` is (assignments, variables), and holds each variable's position in its set.
"""

import functools
import math
from collections import Counter

import numpy as np
import pytest
from core import routes


@functools.cache
def every(variables, values):
    """`Y`, in row-major order."""
    return np.indices((values,) * variables).reshape(variables, values**variables).T


def table(rng, *shape, forbidden=0.05):
    return np.where(rng.random(shape) < forbidden, -math.inf, rng.normal(size=shape))


def unary(scores, Y):
    return scores[np.arange(Y.shape[1]), Y].sum(axis=1)


def cost(violations, penalty):
    """Of a rule in each assignment. A penalty of None makes it hard."""
    violations = np.asarray(violations, float)
    return np.where(violations > 0, math.inf, 0) if penalty is None else penalty * violations


def constraint(formula, penalty):
    return f"\nconstraint: {formula}" + ("" if penalty is None else f" penalty {penalty}")


def is_tree(Y):
    """Words count from 1, and 0 is the root."""
    heads = np.pad(Y, ((0, 0), (1, 0)))
    reached = heads
    for _ in range(Y.shape[1]):
        reached = np.take_along_axis(heads, reached, axis=1)
    return (reached == 0).all(axis=1)


def is_projective(Y):
    words = np.arange(1, Y.shape[1] + 1)
    left, right = np.minimum(Y, words)[:, :, None], np.maximum(Y, words)[:, :, None]
    other_left, other_right = left.swapaxes(1, 2), right.swapaxes(1, 2)
    return ~((left < other_left) & (other_left < right) & (right < other_right)).any(axis=(1, 2))


def assert_best(result, objectives, labels, name="y"):
    """`objectives` has one for each row of `every`, and `labels` is the variables' set."""
    if objectives.max() == -math.inf:
        assert result.status == "infeasible"
        return
    assert result.status == "optimal"
    best = pytest.approx(objectives.max(), rel=1e-12, abs=1e-6)
    assert result.objective == best
    assert objectives[row_of(result[name], labels)] == best


def row_of(values, labels):
    return functools.reduce(lambda row, value: row * len(labels) + labels.index(value), values, 0)


def methods_of(model, cases, labels, name="y"):
    """Checks each (data, objectives) from both grounders, and counts the methods of each."""
    methods = Counter(), Counter()
    for data, objectives in cases:
        for route, counts in zip((routes.core, routes.arrays), methods):
            result = route(model, data)
            assert_best(result, objectives, labels, name)
            counts[result.method] += 1
    return methods
