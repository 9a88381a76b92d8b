"""Branch and bound on tables: dense graphs against brute force, sparse ones against elimination."""

import itertools
import math

import numpy as np
import pytest
from core import routes

import ccm

MODEL = ccm.parse("""
set N
set Pairs: (N, N)
set Triples: (N, N, N)
input k: int
var y[N]: 0..k-1
score own[i in N] on y[i]
score pair[(i, j) in Pairs] on y[i], y[j]
score triple[(h, i, j) in Triples] on y[h], y[i], y[j]
""")


def sometimes(score, share):
    return lambda rng, shape: np.where(rng.random(shape) < share, score, rng.normal(size=shape))


SCORES = {
    "real": lambda rng, shape: rng.normal(size=shape),
    "whole": lambda rng, shape: rng.integers(-1, 2, shape).astype(float),
    "near ties": lambda rng, shape: rng.integers(0, 3, shape) + 1e-5 * rng.random(shape),
    "forbidden": sometimes(-math.inf, 0.04),
    "mostly infeasible": sometimes(-math.inf, 0.3),
    "huge": sometimes(-1e30, 0.04),
}


def instance(rng, scores, n, k, pairs, triples):
    draw = SCORES[scores]
    return {
        "N": n,
        "k": k,
        "Pairs": pairs,
        "Triples": triples,
        "own": draw(rng, (n, k)),
        "pair": draw(rng, (len(pairs), k, k)),
        "triple": draw(rng, (len(triples), k, k, k)),
    }


def dense(rng, scores, n, k):
    def scopes(arity, count):
        every = list(itertools.combinations(range(n), arity))
        return rng.permuted(rng.permutation(every)[:count], axis=1).tolist()

    return instance(
        rng, scores, n, k, scopes(2, rng.integers(4, 9) * n), scopes(3, rng.integers(4))
    )


def strip(rng, scores, width=7, length=14, k=4):
    n = width * length
    pairs = [(i, i + step) for i in range(n) for step in (1, width) if i + step < n]
    triples = [(i + 1, i, i + width) for i in rng.choice(n - width, 5, replace=False).tolist()]
    data = instance(rng, scores, n, k, pairs, triples)
    data["own"] *= rng.integers(1, 4)
    return data


def brute_force(data):
    """The objectives have an axis for each variable, and grow by one axis at a time."""
    n, k, objectives = data["N"], data["k"], np.zeros(())
    scopes = [*([i] for i in range(n)), *data["Pairs"], *data["Triples"]]
    for last in range(n):
        objectives = objectives[..., None]
        for scope, table in zip(scopes, [*data["own"], *data["pair"], *data["triple"]]):
            if max(scope) == last:
                shape = [k if variable in scope else 1 for variable in range(last + 1)]
                objectives = objectives + table.transpose(np.argsort(scope)).reshape(shape)
    return objectives.max()


def method_of(data, best):
    result = routes.core(MODEL, data)
    if best in (None, -math.inf):
        assert result.status == "infeasible"
    else:
        assert result.status == "optimal"
        assert result.objective == pytest.approx(best, rel=1e-12, abs=1e-6)
    return result.method


@pytest.mark.parametrize("scores", SCORES)
def test_dense_graphs(scores):
    rng = np.random.default_rng(0)
    cases = [dense(rng, scores, n, k) for n, k in [(20, 2), (13, 3), (9, 5), (6, 11)] * 2]
    assert [method_of(data, brute_force(data)) for data in cases].count("dual") >= 4


@pytest.mark.parametrize("scores", SCORES)
def test_sparse_graphs(scores):
    rng = np.random.default_rng(1)
    cases = [strip(rng, scores) for _ in range(5)]
    methods = [method_of(data, MODEL.solve(data, solver="dp").objective) for data in cases]
    assert methods.count("dual") >= 2


def test_an_unfinished_search_hands_its_answer_on():
    rng, n = np.random.default_rng(2), 60
    data = instance(rng, "real", n, 4, list(itertools.combinations(range(n), 2)), [])
    data["pair"][:, 0, 0] = -math.inf
    data["own"][:, 0] += 5
    result = routes.in_enough_time(MODEL, data, 0.5)
    assert result.status in ("feasible", "optimal")
    assert MODEL.evaluate(data, result.values).objective == pytest.approx(result.objective)
