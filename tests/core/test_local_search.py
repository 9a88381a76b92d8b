"""Local search claims nothing false, and its moves reach good answers under each constraint."""

import judge
import numpy as np
import pytest
from judge import generator

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

CHOICE = "set T  set V  var y[T]: V  score s[i in T] on y[i]\n"
HEADS = "set T = 1..9  var y[T]: 0..9  score s[i in T] on y[i]\n"
PAIRS = "set T  var y[i, j in T where i < j]: bool  score s[i, j in T where i < j] on y[i, j]\n"
TAGS = "set T  var y[T]: {O, B, I}  score s[i in T] on y[i]\n"
SQUARE = "set T  var y[T]: T  score s[i in T] on y[i]\n"
MODELS = {
    "tour": (SQUARE + "constraint: circuit(y)  constraint: forall i in T: y[i] != i", (9, 9)),
    "some stay": (SQUARE + "constraint: circuit(y) and count(y[i] != i for i in T) <= 5", (9, 9)),
    "tree": (HEADS + "constraint: tree(y) and count(y[i] == 0 for i in T) == 1", (9, 10)),
    "projective": (HEADS + "constraint: tree(y) and projective(y)", (9, 10)),
    "clusters": (PAIRS + "constraint: clusters(y)", (9, 9)),
    "patterns": (
        TAGS + 'constraint: pattern(y, "(O | B I+)*") and pattern(y, ".* B I I I .*")',
        (14, 3),
    ),
    "alldifferent": (SQUARE + "constraint: alldifferent(y[i] for i in T)", (12, 12)),
    "strict order": (CHOICE + "constraint: forall i in T where i > 0: y[i-1] < y[i]", (14, 16)),
    "real budget": (CHOICE + "constraint: sum(0.37 * y[i] * (i + 1) for i in T) <= 20.5", (12, 5)),
    "few overloads": (
        CHOICE + "constraint: count(count(y[i] == v for i in T) > 2 for v in V) <= 1",
        (16, 6),
    ),
    "per unit": (
        CHOICE + "constraint: forall v in V: sum(i for i in T where y[i] == v) <= 20 "
        "penalty 0.3 per unit",
        (14, 4),
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_annealing_comes_near_the_optimum(name, seed):
    text, shape = MODELS[name]
    model = ccm.parse(text)
    data = {"s": np.random.default_rng(seed).normal(size=shape)}
    data |= {"V": shape[1]} if text.startswith(CHOICE) else {}
    best = model.solve(data).objective
    climbed, annealed = (model.solve(data, solver=each) for each in ("hill_climb", "gibbs"))
    for result in (climbed, annealed):
        found = model.evaluate(data, result.values)
        assert found.feasible
        assert found.objective == pytest.approx(result.objective)
        assert result.objective - 1e-6 <= best <= result.bound + 1e-6
    assert annealed.objective >= best - 0.1 * abs(best) - 0.3


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_answers_and_bounds_agree_with_the_judge(seed):
    text, data = generator.case(seed)
    solutions, result = judge.solutions(text, data), ccm.parse(text).solve(data, solver="gibbs")
    if not solutions:
        assert result.status in ("infeasible", "unknown")
        return
    (same,) = [each for each in solutions if each.values == result.values]
    assert result.objective == pytest.approx(same.objective)
    low, high = sorted(
        (result.objective, solutions[0].objective if result.bound is None else result.bound)
    )
    assert low - 1e-6 <= solutions[0].objective <= high + 1e-6


def test_spans_that_may_not_cross_under_a_budget():
    model = ccm.parse("""
        set T = 0..39  set S = {(i, j) for i, j in T where i < j}  input w[S]: int
        var x[S]: bool  score s[p in S] on x[p]
        constraint: forall (i, j) in S, (k, l) in S where i < k <= j < l: not (x[i, j] and x[k, l])
        constraint: forall r in 0..29: sum((w[p] * (r + 3)) % 17 * x[p] for p in S) <= 120
    """)
    random = np.random.default_rng(0)
    data = {"s": random.normal(size=780), "w": random.integers(1, 100, 780)}
    result = model.solve(data, gap=0.99)
    assert result.objective > 10
    assert model.evaluate(data, result.values).feasible


def test_prices_prove_that_there_is_too_much_work():
    model = ccm.parse(
        CHOICE + "constraint: forall v in V: sum(i % 7 + 1 for i in T where y[i] == v) <= 30"
    )
    data = {"s": np.random.default_rng(0).normal(size=(100, 10)), "V": 10}
    assert model.solve(data, solver="hill_climb").status == "infeasible"


def test_a_rule_that_the_core_cannot_take_is_still_kept():
    text = "set T = 0..7  var y[T]: {a, b}  score s[i in T] on y[i]  extern ok\n"
    text += "constraint: ok(count(y[i] == a for i in T))"
    model = ccm.parse(text, {"ok": lambda count: count == 7})
    assert model.solve({"s": [[1, 0]] * 8}, solver="hill_climb").objective == 7
