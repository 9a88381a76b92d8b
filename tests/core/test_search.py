"""The best-first search over each kind of factor that a decoder leaves out, against brute force."""

import functools
import itertools
import math

import numpy as np
import pytest
from core import brute, routes
from core.brute import constraint, cost, every, table, unary

import ccm

N, VALUES = 8, 4
MODEL = f"""
set T
input w[T]: real
var y[T]: 0..{VALUES - 1}
score s[i in T] on y[i]
"""
W = np.random.default_rng(0).uniform(0.5, 1.5, N)
SCORES = {
    "distinct": lambda rng, *shape: rng.normal(size=shape),
    "tied": lambda rng, *shape: rng.integers(0, 3, shape).astype(float),
    "forbidden": lambda rng, *shape: table(rng, *shape, forbidden=0.3),
    "huge": lambda rng, *shape: rng.random(shape) + 3e6 * (rng.random(shape) < 0.2),
}


def have_repeats(columns):
    return (np.diff(np.sort(columns, axis=1)) == 0).any(1)


# Each formula, with its violations in each assignment.
RULES = {
    "tables": (
        "forall i, j in T where i < j: y[i] + y[j] != 5",
        lambda Y: sum(Y[:, i] + Y[:, j] == 5 for i, j in itertools.combinations(range(N), 2)),
    ),
    "counts": (
        "forall v in 0..3: count(y[i] == v for i in T) == 2",
        lambda Y: sum((v == Y).sum(1) != 2 for v in range(VALUES)),
    ),
    "real sum": ("sum(w[i] * y[i] for i in T) <= 8.5", lambda Y: Y @ W > 8.5),
    "real sum from below": ("sum(w[i] * y[i] for i in T) > 15.5", lambda Y: Y @ W <= 15.5),
    "max": ("max(w[i] * y[i] for i in T) < 2.5", lambda Y: (Y * W).max(1) >= 2.5),
    "min and max": (
        "max(y[i] for i in T) - min(y[i] for i in T) <= 2",
        lambda Y: np.ptp(Y, axis=1) > 2,
    ),
    "alldifferent": (
        "alldifferent(y[i] + i for i in T)",
        lambda Y: have_repeats(Y + np.arange(N)),
    ),
    "variable index": (
        "y[y[0] + y[1] + 1] == y[y[7]] + 1",
        lambda Y: np.choose(Y[:, 0] + Y[:, 1] + 1, Y.T) != np.choose(Y[:, 7], Y.T) + 1,
    ),
    "product": (
        "count(y[i] == 0 for i in T) * count(y[i] == 1 for i in T) == 6",
        lambda Y: (Y == 0).sum(1) * (Y == 1).sum(1) != 6,
    ),
    "implication": (
        "(exists i in T: y[i] == 3) -> count(y[i] == 0 for i in T) >= 3",
        lambda Y: (Y == 3).any(1) & ((Y == 0).sum(1) < 3),
    ),
}
# Beside a tree or another rule, later tests leave these to the search too.
TAKEN_WHOLE = {
    ("tables", None): "dp",
    ("tables", 0.9): "dp",
    ("tables", -0.9): "dual",
    ("counts", None): "flow",
    ("counts", 0.9): "dp",
    ("alldifferent", None): "flow",
}


@functools.cache
def violations(rule):
    return RULES[rule][1](every(N, VALUES))


@functools.cache
def tree_rows():
    return brute.is_tree(every(6, 7)).nonzero()[0]


def sums(scores):
    """`unary` for all of `every`, but quicker."""
    return functools.reduce(np.add.outer, scores).ravel()


@pytest.mark.parametrize("penalty", [None, 0.9, -0.9])
@pytest.mark.parametrize("rule", RULES)
def test_each_kind_of_rule(rule, penalty):
    rng, model = np.random.default_rng(0), ccm.parse(MODEL + constraint(RULES[rule][0], penalty))
    costs, tables = cost(violations(rule), penalty), [f(rng, N, VALUES) for f in SCORES.values()]
    # In the last, 0 is every variable's best value, by a little.
    tables += [*rng.normal(size=(5, N, VALUES)), (rng.random((N, VALUES)) + np.eye(VALUES)[0]) / 2]
    cases = [({"s": s, "w": W}, sums(s) - costs) for s in tables]
    method = TAKEN_WHOLE.get((rule, penalty), "search")
    for methods in brute.methods_of(model, cases, range(VALUES)):
        assert methods[method] > 0, methods


@pytest.mark.parametrize("penalty", [None, 0.9, -0.3])
@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        (
            "forall i, j in T where i < j: y[i] != y[j]",
            lambda Y: sum(a == b for a, b in itertools.combinations(Y.T, 2)),
        ),
        (
            "forall h in T: count(y[m] == h for m in T) in {0, 2}",
            lambda Y: sum(~np.isin((h == Y).sum(1), [0, 2]) for h in range(1, 7)),
        ),
    ],
    ids=["tables", "counts"],
)
def test_rules_beside_a_tree(rule, broken, penalty):
    text = "set T = 1..6  var y[T]: 0..6  score s[i in T] on y[i]  constraint: tree(y)"
    rng, model = np.random.default_rng(0), ccm.parse(text + constraint(rule, penalty))
    costs, trees = np.full(7**6, math.inf), tree_rows()
    costs[trees] = cost(broken(every(6, 7)[trees]), penalty)
    cases = [({"s": s}, sums(s) - costs) for s in 2 * table(rng, 8, 6, 7)]
    for methods in brute.methods_of(model, cases, range(7)):
        assert methods["search"] > 0, methods


@pytest.mark.parametrize(
    "rules",
    [
        {"real sum": None, "max": 0.9},
        {"counts": None, "real sum from below": 0.9, "min and max": -0.4},
        {"variable index": None, "implication": 0.9},
        {"alldifferent": 0.9, "real sum": -0.4},
        {"alldifferent": None, "max": 0.9},
        {"product": None, "max": -0.4},
        {"tables": None, "real sum from below": None},
    ],
    ids=", ".join,
)
def test_several_rules_over_a_chain(rules):
    rng, Y = np.random.default_rng(0), every(N, VALUES)
    text = MODEL + "score move on y[i-1], y[i] for i in T where i > 0"
    text += "".join(constraint(RULES[rule][0], penalty) for rule, penalty in rules.items())
    move = table(rng, VALUES, VALUES) / 2
    shared = move[Y[:, :-1], Y[:, 1:]].sum(1)
    shared -= sum(cost(violations(rule), penalty) for rule, penalty in rules.items())
    tables = [table(rng, N, VALUES) for _ in range(3)]
    cases = [({"s": s, "w": W, "move": move}, sums(s) + shared) for s in tables]
    brute.methods_of(ccm.parse(text), cases, range(VALUES))


@pytest.mark.parametrize(
    ("term", "worth"),
    [
        ("min(w[i] * y[i] for i in T)", lambda Y: (Y * W).min(1)),
        ("-max(w[i] * y[i] for i in T)", lambda Y: -(Y * W).max(1)),
        ("-abs(sum(w[i] * y[i] for i in T) - 9) / 4", lambda Y: -abs(Y @ W - 9) / 4),
    ],
)
def test_terms_over_all_variables(term, worth):
    rng, shared = np.random.default_rng(0), worth(every(N, VALUES))
    tables = [3 * table(rng, N, VALUES) for _ in range(8)]
    cases = [({"s": s, "w": W}, sums(s) + shared) for s in tables]
    for methods in brute.methods_of(ccm.parse(f"{MODEL}maximize {term}"), cases, range(VALUES)):
        assert methods["search"] > 0, methods


def is_circuit(Y):
    """The walk from the first node that moves visits all that move, and comes back."""
    moves, rows = np.arange(Y.shape[1]) != Y, np.arange(len(Y))
    node, seen = moves.argmax(1), np.zeros_like(moves)
    for _ in range(Y.shape[1]):
        node = Y[rows, node]
        seen[rows, node] = True
    return (seen == moves).all(1) | ~moves.any(1)


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize(
    ("members", "labels", "rule", "holds"),
    [
        ("0..5", range(6), "circuit(y)", is_circuit),
        ("0..5", range(6), "alldifferent(y[i] for i in T)", lambda Y: ~have_repeats(Y)),
        ("1..5", range(6), "projective(y)", brute.is_projective),
        (
            "1..5",
            range(6),
            "tree(y) and forall h in 0..5: count(y[m] == h for m in T) <= 1",
            lambda Y: brute.is_tree(Y) & ~have_repeats(Y),
        ),
    ],
    ids=["circuit", "alldifferent", "projective", "path"],
)
def test_rules_over_successors(members, labels, rule, holds, kind):
    rng, Y = np.random.default_rng(0), every(6 - int(members[0]), len(labels))
    model = ccm.parse(
        f"set T = {members}  var y[T]: 0..5  score s[i in T] on y[i]  constraint: {rule}"
    )
    costs = cost(~holds(Y), None)
    tables = [SCORES[kind](rng, Y.shape[1], len(labels)) for _ in range(12)]
    for methods in brute.methods_of(model, [({"s": s}, sums(s) - costs) for s in tables], labels):
        flows = methods["flow"] if rule.startswith("alldifferent") else 0
        assert methods["search"] + flows > 0, methods


@pytest.mark.parametrize("kind", SCORES)
def test_a_count_whose_bound_comes_with_the_data(kind):
    model = ccm.parse("""
        set T
        input wanted: int
        var y[T]: {a, b, c}
        score s[i in T] on y[i]
        constraint: forall i, j in T where j == i + 1: y[i] == c -> y[j] != c
        constraint: count(y[i] == a for i in T) >= wanted
    """)
    rng, cases = np.random.default_rng(0), []
    for n, wanted in zip(rng.integers(0, 9, 80).tolist(), rng.integers(0, 5, 80).tolist()):
        s, Y = SCORES[kind](rng, n, 3), every(n, 3)
        is_broken = ((Y[:, 1:] == 2) & (Y[:, :-1] == 2)).any(1) | ((Y == 0).sum(1) < wanted)
        cases.append(({"s": s, "wanted": wanted}, unary(s, Y) - cost(is_broken, None)))
    results = model.solve_many(data for data, _ in cases)
    for result, (data, objectives) in zip(results, cases, strict=True):
        brute.assert_best(result, objectives, ["a", "b", "c"])
        assert result.method in ("argmax", "dp", "search", "sorting", "flow")
        assert result == routes.core(model, data)


def test_a_budget_that_the_lp_leaves_fractional():
    model = ccm.parse(
        "set S  input cost[S]: int  var y[S]: bool  score gain[i in S] on y[i] "
        "constraint: sum(cost[i] * y[i] for i in S) <= 40"
    )
    rng, Y, cases = np.random.default_rng(0), every(12, 2), []
    for _ in range(30):
        costs, gain = rng.integers(5, 20, 12), rng.random(12) + 1
        cases.append(
            ({"cost": costs, "gain": gain}, np.where(Y @ costs <= 40, Y @ gain, -math.inf))
        )
    for methods in brute.methods_of(model, cases, [False, True]):
        assert methods.keys() == {"knapsack"}


def test_the_lp_takes_over_a_long_search_and_a_time_limit_keeps_the_bound_true():
    model, rng = ccm.parse(routes.QUEENS), np.random.default_rng(0)
    data = {"s": rng.random((14, 14)) + 3 * rng.random(14)}
    best, result = model.solve(data, solver="highs").objective, routes.core(model, data)
    assert (result.method, result.objective) == ("lp", pytest.approx(best))
    for seconds in (0, 1e-5, 1e-3):
        result = model.solve(data, time_limit=seconds)
        assert result.objective is None or result.objective <= best + 1e-9
        assert result.bound is None or result.bound >= best - 1e-6
        assert result.status != "infeasible"
