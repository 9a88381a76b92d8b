"""The runners-up of rung 1, against enumeration."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import ccm

MODEL = """
set T
input wanted: int
var y[T]: {a, b, c}
score s[i in T] on y[i]
constraint: forall i, j in T where j == i + 1: y[i] == c -> y[j] != c
constraint: count(y[i] == a for i in T) >= wanted
"""
SCORES = {
    "distinct": lambda rng, n: rng.normal(size=(n, 3)),
    "tied": lambda rng, n: rng.integers(0, 3, (n, 3)).astype(float),
    "forbidden": lambda rng, n: np.where(rng.random((n, 3)) < 0.3, -math.inf, rng.random((n, 3))),
    "huge": lambda rng, n: rng.random((n, 3)) + 3e6 * (rng.random((n, 3)) < 0.2),
}


def best(data):
    allowed = (
        ys
        for ys in itertools.product(range(3), repeat=len(data["s"]))
        if (2, 2) not in itertools.pairwise(ys) and ys.count(0) >= data["wanted"]
    )
    objective = max((sum(s[y] for s, y in zip(data["s"], ys)) for ys in allowed), default=-math.inf)
    return objective if objective > -math.inf else None


@pytest.mark.parametrize("kind", SCORES)
def test_the_first_allowed_runner_up_is_optimal(kind):
    rng, model = np.random.default_rng(0), ccm.parse(MODEL)
    sizes, wanted = rng.integers(0, 7, 150), rng.integers(0, 4, 150)
    instances = [{"s": SCORES[kind](rng, n), "wanted": int(k)} for n, k in zip(sizes, wanted)]
    expected = pytest.approx(list(map(best, instances)), abs=1e-6)
    for results in (list(model.solve_many(instances)), list(map(model.solve, instances))):
        assert [result.objective for result in results] == expected
        assert Counter(result.method for result in results)["next_best"] > 20
