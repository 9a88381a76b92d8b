"""The named methods against the judge: honest statuses and bounds, and exactness where promised."""

import functools

import judge
import numpy as np
import pytest
from judge import generator

import ccm
from ccm.ground.build import ground
from ccm.inference import pipeline
from ccm.inference.pipeline import METHODS
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

EXACT = ("cutting_plane", "dp", "astar", "exhaustive")
TREE = """
input n: int
set Words = 1..n
var head[Words]: 0..n
score arc[m in Words] on head[m]
constraint: tree(head)
"""
COUNTS = """
constraint one_root: count(head[m] == 0 for m in Words) == 1
constraint: forall h in Words: count(head[m] == h for m in Words where m % 2 == 0) <= 1
"""
CLUSTERS = """
set M
var link[i, j in M where i < j]: bool
score pair[i, j in M where i < j] on link[i, j]
constraint: forall i, j, k in M where i < j < k: count(link[i, j], link[j, k], link[i, k]) != 2
"""


def scores(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).tolist()


@functools.cache
def judged(seed):
    text, instances = generator.batch(seed, 3)
    return ccm.parse(text), instances, [judge.solutions(text, data) for data in instances]


def assert_honest(result, solutions, sign, is_exact):
    if result.status == "infeasible" or not solutions:
        assert not solutions and result.status in (
            "infeasible",
            "infeasible" * is_exact or "unknown",
        )
        return
    best = solutions[0].objective
    assert result.status == "optimal" or not is_exact
    assert result.bound is None or sign * result.bound >= sign * best - 1e-6
    if result.status != "unknown":
        (same,) = [each for each in solutions if each.values == result.values]
        assert result.objective == pytest.approx(same.objective, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(16))
def test_generated_models(seed, method):
    model, instances, solutions = judged(seed)
    sign = -1 if context_of(model).program.minimize else 1
    for result, expected in zip(model.solve_many(instances, solver=method), solutions):
        if result.status == "error":
            assert method == "dp" and "`dp`" in result.error
        else:
            assert result.method == method
            assert_honest(result, expected, sign, method in EXACT)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"dp", "exhaustive"}))
def test_larger_problems_get_the_same_allowed_answer_twice(method):
    model, data = ccm.parse(TREE + COUNTS), {"n": 8, "arc": scores(0, 8, 9)}
    result, best = model.solve(data, solver=method), model.solve(data).objective
    assert model.evaluate(data, result.values).feasible
    assert best - 2 <= result.objective <= best + 1e-9 <= result.bound + 1e-6
    assert model.solve(data, solver=method) == result


@pytest.mark.parametrize("method", METHODS)
def test_no_time_proves_nothing(method):
    data = {"M": 3, "pair": [[0, 2, 2], [0, 0, -1], [0, 0, 0]]}
    outcome = pipeline.solve(ground(context_of(ccm.parse(CLUSTERS)), [data]), method, 0)
    assert outcome.statuses() == ["unknown"] and outcome.bound[0] >= 3


def test_refusals_say_why():
    data = {"M": 14, "pair": scores(0, 14, 14)}
    with pytest.raises(ccm.LimitError, match="too wide for `dp`"):
        ccm.parse(CLUSTERS).solve(data, solver="dp")
    with pytest.raises(ccm.LimitError, match="91 connected variables"):
        ccm.parse(CLUSTERS).solve(data, solver="exhaustive")
    two_roots = "constraint two_roots: count(head[m] == 0 for m in Words) == 2"
    with pytest.raises(ccm.SolverError, match="cannot take `two_roots`"):
        ccm.parse(TREE + two_roots).solve({"n": 6, "arc": scores(0, 6, 7)}, solver="dp")


@pytest.mark.parametrize("seed", range(4))
def test_dual_brings_two_parsers_to_agree(seed):
    model = ccm.parse(
        TREE
        + """
        var other[Words]: 0..n
        score second[m in Words] on other[m]
        constraint: tree(other) and projective(other)
        constraint: forall m in Words: head[m] == other[m]
        """
    )
    data = {"n": 6, "arc": scores(seed, 6, 7), "second": scores(seed + 9, 6, 7)}
    result = model.solve(data, solver="dual")
    summed = {"n": 6, "arc": np.add(data["arc"], data["second"])}
    best = ccm.parse(TREE + "constraint: projective(head)").solve(summed)
    assert result.status == "optimal" and result.objective == pytest.approx(best.objective)


@pytest.mark.parametrize("rule", ["", "constraint: projective(head)"])
def test_dual_prices_the_counts_on_a_tree(rule):
    text = TREE + COUNTS + rule
    instances = [{"n": n, "arc": scores(k, n, n + 1)} for k, n in enumerate([2, 3, 4] * 4)]
    outcome = pipeline.solve(ground(context_of(ccm.parse(text)), instances), "dual")
    best = np.array([judge.solutions(text, data)[0].objective for data in instances])
    assert (outcome.objective <= best + 1e-9).all() and (outcome.bound >= best - 1e-9).all()
    assert outcome.is_open.sum() <= 2


@pytest.mark.parametrize("solver", ["astar", "beam", "exhaustive", "hill_climb", "gibbs"])
@pytest.mark.parametrize("size", range(2, 9))
def test_a_chain_of_implications_that_fixes_every_variable(solver, size):
    model = ccm.parse(
        "set T  var x[T]: bool  minimize count(x[i] for i in T)  constraint: x[0] "
        "constraint: forall i in T where i > 0: x[i-1] -> x[i] "
        "constraint: count(x[i] for i in T) >= 2"
    )
    best = model.solve({"T": size}, solver=solver)
    assert (best.status, best.objective) == ("optimal", size)
