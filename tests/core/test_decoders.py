"""Rung 2 against brute force, interpreted and compiled."""

import math
import random

import judge
import numpy as np
import pytest
from ccm.inference.dynamic import jit
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import ANY_EFFORT
from ccm.inference.dynamic.rung import solve_graph
from judge import generator

import ccm
from ccm.ground.build import ground
from ccm.inference.outcome import Outcome
from ccm.inference.sums import sum_out
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

CHAIN = """
set T
set Tag = {A, B, C}
var y[T]: Tag outside none
score emit[i in T] on y[i]
score move on y[i-1], y[i] for i in T where i > 0
"""
RULES = [
    "constraint: forall t in Tag: count(y[i] == t and y[i-1] != t for i in T) <= 1",
    "constraint: count(y[i] == A for i in T) == 2",
    "constraint: 1 <= count(y[i] != C for i in T) < 4",
    "constraint: exists i in T: y[i] == B and y[i+1] == B",
    "constraint: sum((i + 1) * (y[i] == C) for i in T) > 4",
    'constraint: pattern(y, "A* (B C+)+ .?")',
    "constraint: forall i in T where i > 1: y[i] != y[i-2] penalty 0.7",
]
TREE = """
input n: int
set Words = 1..n
var head[Words]: 0..n
score arc[m in Words] on head[m]
constraint: tree(head)
"""


@pytest.fixture(params=["interpreted", "compiled"])
def kernels(request, monkeypatch):
    budget = math.inf if request.param == "interpreted" else -1
    monkeypatch.setattr(jit, "STEPS_BEFORE_COMPILING", budget)


def table(rng, *shape):
    scores = rng.normal(size=shape).round(2)
    return np.where(rng.random(shape) < 0.08, -math.inf, scores).tolist()


def chains(seed):
    rng = np.random.default_rng(seed)
    text = CHAIN + "\n".join(random.Random(seed).sample(RULES, 2))
    return text, [{"emit": table(rng, n, 3), "move": table(rng, 3, 3)} for n in (5, 1, 0, 5, 3)]


def assert_exact(text, instances, must_be_whole):
    problem = ground(context_of(ccm.parse(text)), instances)
    outcome, sums = Outcome(problem), sum_out(problem)
    solve_graph(FactorGraph(problem), outcome, ANY_EFFORT)
    sign = -1 if problem.program.minimize else 1
    for k, data in enumerate(instances):
        worth = [sign * solution.objective for solution in judge.solutions(text, data)]
        best = max(worth, default=-math.inf)
        assert outcome.objective[k] <= best + 1e-9 and outcome.bound[k] >= best - 1e-9
        assert not must_be_whole or (sums.exact[k] and not outcome.is_open[k])
        if sums.exact[k]:
            assert sums.log_z[k] == pytest.approx(np.logaddexp.reduce([-math.inf, *worth]))


@pytest.mark.parametrize("seed", range(12))
def test_chains_with_counters_and_patterns(kernels, seed):
    assert_exact(*chains(seed), must_be_whole=True)


@pytest.mark.parametrize("seed", range(10))
def test_soft_counters_need_no_lp(seed):
    rules = [f"{RULES[seed % 2]} penalty 0.{seed}", f"{RULES[3 + seed // 5]} penalty 1.5"]
    text, instances = CHAIN + "\n".join(rules), chains(seed)[1][::3]
    for data, result in zip(instances, ccm.parse(text).solve_many(instances)):
        solutions = judge.solutions(text, data)
        assert result.objective == (pytest.approx(solutions[0].objective) if solutions else None)
        assert result.method == "dp"


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_bounds_hold_for_any_model(seed):
    assert_exact(*generator.batch(seed, 3), must_be_whole=False)


def test_marginals_of_options_and_table_entries(kernels):
    text, (data, *_) = chains(1)
    problem = ground(context_of(ccm.parse(text)), [data])
    sums, solutions = sum_out(problem, problem.materialised[1:2]), judge.solutions(text, data)
    weights = np.exp([solution.objective - sums.log_z[0] for solution in solutions])
    tags = np.array([["ABC".index(tag) for tag in each.values["y"]] for each in solutions])
    assert sums.options[:15] == pytest.approx(np.tensordot(weights, np.eye(3)[tags], 1).ravel())
    _, values, probabilities = sums.of_blocks[0]
    moves = np.array(data["move"])[tags[:, :-1], tags[:, 1:]].sum(axis=1)
    assert values[probabilities > 0] @ probabilities[probabilities > 0] == pytest.approx(
        weights @ moves
    )


@pytest.mark.parametrize(("rule", "method"), [("", "edmonds"), (" and projective(head)", "eisner")])
def test_trees(kernels, rule, method):
    rng, text = np.random.default_rng(0), TREE.rstrip() + rule
    instances = [{"n": n, "arc": table(rng, n, n + 1)} for n in [1, 2, 3, 4] * 4]
    results = list(ccm.parse(text).solve_many(instances))
    assert {result.method for result in results} == {"argmax", method}
    for data, result in zip(instances, results):
        solutions = judge.solutions(text, data)
        assert result.objective == (pytest.approx(solutions[0].objective) if solutions else None)


@pytest.mark.parametrize("rule", ["", " and projective(head)"])
def test_larger_trees_agree_with_the_ilp(rule):
    rng, model = np.random.default_rng(1), ccm.parse(TREE.rstrip() + rule)
    for n in (7, 8, 9):
        data = {"n": n, "arc": table(rng, n, n + 1)}
        expected = model.solve(data, solver="highs").objective
        assert model.solve(data).objective == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_budget_that_the_lp_leaves_fractional(seed):
    rng, model = (
        np.random.default_rng(seed),
        ccm.parse(
            "set S  input cost[S]: int  var pick[S]: bool  score gain[i in S] on pick[i] "
            "constraint: sum(cost[i] * pick[i] for i in S) <= 40"
        ),
    )
    instances = [{"cost": rng.integers(5, 20, 12), "gain": rng.random(12) + 1} for _ in range(20)]
    subsets = np.arange(2**12)[:, None] >> np.arange(12) & 1
    best = [(subsets[subsets @ each["cost"] <= 40] @ each["gain"]).max() for each in instances]
    results = list(model.solve_many(instances))
    assert [result.objective for result in results] == pytest.approx(best)
    assert "dp" in {result.method for result in results}
