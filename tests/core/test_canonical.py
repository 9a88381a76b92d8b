"""Rules that are taken apart, merged indicators and presolve, against brute force."""

from collections import Counter

import judge
import numpy as np
import pytest
from core import brute, routes
from core.brute import cost, every, table, unary

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

SUM = "sum(y[v] for v in V where v > 0)"
WIDE_RULES = [
    ("y[0] == 0 -> not exists v in V where v > 0: y[v] == 1", lambda a, B: a | (B != 1).all(1)),
    ("(exists v in V where v > 0: y[v] == 1) -> y[0] > 0", lambda a, B: a | (B != 1).all(1)),
    (
        "y[0] > 0 or (y[1] == 0 or forall v in V: y[v] < 2)",
        lambda a, B: a | ~B[:, 0].astype(bool) | (B < 2).all(1),
    ),
    (
        "(forall v in V: y[v] > 0) or forall v in 0..2: y[v] == 0",
        lambda a, B: np.where(a, (B > 0).all(1), (B[:, :2] == 0).all(1)),
    ),
    ("not (y[0] > 0 and forall v in V: y[v] > 0)", lambda a, B: ~(a & (B > 0).all(1))),
    (f"{SUM} <= 14 * (y[0] > 0)", lambda a, B: a | (B.sum(1) == 0)),
    (f"{SUM} <= 13 * (y[0] > 0)", lambda a, B: B.sum(1) <= 13 * a),
    (f"{SUM} <= 20 * (y[0] > 0) + 1", lambda a, B: a | (B.sum(1) <= 1)),
    (f"{SUM} >= 14 * (y[0] > 0)", lambda a, B: ~a | (B.sum(1) == 14)),
    (f"not {SUM} > 14 * (y[0] == 0)", lambda a, B: ~a | (B.sum(1) == 0)),
    (f"y[0] > 0 -> {SUM} == 0", lambda a, B: ~a | (B.sum(1) == 0)),
    (f"y[0] > 0 -> -{SUM} <= -14", lambda a, B: ~a | (B.sum(1) == 14)),
    (f"y[0] > 0 -> {SUM} < 0", lambda a, B: ~a),
    ("count(y[v] == y[v-1] for v in V where v > 1) == 0", lambda a, B: np.diff(B).all(1)),
]


@pytest.mark.parametrize(("rule", "holds"), WIDE_RULES, ids=[rule for rule, _ in WIDE_RULES])
def test_wide_rules(rule, holds):
    model = ccm.parse(f"set V  var y[V]: 0..2  score s[v in V] on y[v]  constraint: {rule}")
    rng, Y = np.random.default_rng(0), every(8, 3)
    broken = cost(~holds(Y[:, 0] > 0, Y[:, 1:]), None)
    for _ in range(25):
        s = table(rng, 8, 3) + rng.normal(size=3)
        s[0] *= 5
        brute.assert_best(routes.core(model, {"s": s}), unary(s, Y) - broken, [0, 1, 2])


INDICATORS = "set V = 0..2  set K = 0..2  var x[V, K]: bool  score s[v in V, k in K] on x[v, k]\n"
EXACTLY_ONE = [
    "forall v in V: sum(x[v, k] for k in K) == 1",
    """forall v in 0..1:
        (exists k in K: x[v, k]) and forall j, k in K where j < k: not x[v, j] or not x[v, k]""",
    "forall i in V: count(x[i, k] for k in K) == 1 and count(x[v, i] for v in V) == 1",
]
BESIDE_THEM = [
    "constraint: forall k in K: x[0, k] -> not x[1, k]",
    "constraint: count(x[v, 0] for v in V) + 2 * x[1, 1] >= 2 penalty 0.7",
    "constraint: forall v in V where t[v, 0] > 0: x[v, 1] or x[0, 2]",
    "maximize sum(t[j, k] * (x[0, j] and x[2, k]) + t[j, x[j, k] + 1] for j, k in K)",
    "score u on x[0, 1], x[2, 2]",
    "score w[j, k in K] on x[0, j] and x[1, k]",
]


@pytest.mark.parametrize("extra", BESIDE_THEM)
@pytest.mark.parametrize("rule", EXACTLY_ONE)
def test_indicators(rule, extra):
    text = f"{INDICATORS}input t[K, K]: real\nconstraint: {rule}\n{extra}"
    model, rng = ccm.parse(text), np.random.default_rng(len(text))
    for _ in range(2):
        shapes = {"s": (3, 3), "t": (3, 3), "u": (2, 2), "w": (3, 3)}
        data = {
            name: rng.normal(size=shapes[name]).tolist() for name in "stuw" if f" {name}" in text
        }
        data["s"][1][rng.integers(3)] = -np.inf
        solutions = judge.solutions(text, data)
        allowed = [each for each in solutions if each.values["x"][0][1]]
        shared = model.bind({key: data[key] for key in data.keys() - {"s"}})
        for result, best in (
            (routes.core(model, data), solutions),
            (routes.core(shared, {"s": data["s"]}), solutions),
            (routes.core(shared, {"s": data["s"]}, given={"x": {0: {1: True}}}), allowed),
        ):
            assert result.status == ("optimal" if best else "infeasible")
            if not best:
                continue
            assert result.values == best[0].values
            assert result.objective == pytest.approx(best[0].objective)
            assert result.violations == best[0].violations


def test_a_chain_of_indicators_is_solved_as_a_chain():
    head = "set V  set K  input move[K, K]: real\n"
    choices = ccm.parse(f"""{head} var y[V]: K  score s[v in V] on y[v]
        maximize sum(move[y[v-1], y[v]] for v in V where v > 0)""")
    indicators = ccm.parse(f"""{head} var x[V, K]: bool  score s[v in V, k in K] on x[v, k]
        maximize sum(move[j, k] * x[v-1, j] * x[v, k] for v in V, j, k in K where v > 0)
        constraint: forall v in V: sum(x[v, k] for k in K) == 1""")
    rng = np.random.default_rng(0)
    data = {"s": rng.normal(size=(30, 12)), "move": rng.normal(size=(12, 12))}
    result = routes.core(indicators, data)
    assert result.method == "dp"
    assert np.argmax(result["x"], 1).tolist() == choices.solve(data)["y"]


DENSE = ccm.parse("""
set V  set K = 0..2  set R
input w[R, V, K]: int  input low[R]: int  input high[R]: int  input price[R]: real
var y[V]: K
score s[v in V] on y[v]
score t[u, v in V where u < v] on y[u], y[v]
constraint: forall r in R: low[r] <= sum(w[r, v, y[v]] for v in V) penalty price[r]
constraint: forall r in R: sum(w[r, v, y[v]] for v in V) <= high[r]
""")


def test_presolve():
    """The graph is too dense to be quick, and most variables are all but decided."""
    rng, Y, methods = np.random.default_rng(0), every(10, 3), Counter()
    u, v = np.triu_indices(10, 1)
    cells = np.ravel_multi_index(np.broadcast_arrays(u, v, Y[:, u], Y[:, v]), (10, 10, 3, 3))
    for _ in range(60):
        s = table(rng, 10, 3, forbidden=0.03) * rng.choice([3, 30, 30], (10, 1))
        t = table(rng, 10, 10, 3, 3, forbidden=rng.choice([0, 0.01, 0.1]))
        s, t = (s.round(), t.round()) if rng.random() < 0.5 else (s, t)
        w, price = rng.integers(0, 3, (2, 10, 3)), rng.exponential(5, 2)
        low, high = rng.integers(4, 14, 2), rng.integers(5, 20, 2)
        sums = w[:, np.arange(10), Y].sum(-1).T
        objectives = unary(s, Y) + t.ravel()[cells].sum(1) - (sums < low) @ price
        objectives -= cost((sums > high).any(1), None)
        data = {"s": s, "t": t, "w": w, "low": low, "high": high, "price": price}
        result = routes.core(DENSE, data)
        brute.assert_best(result, objectives, [0, 1, 2])
        methods[result.method] += 1
    assert methods["presolve"] >= 3, methods
