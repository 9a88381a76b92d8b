"""The decoders for intervals, spans, flows, cuts and knapsacks, against brute force."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from core import brute, routes
from core.brute import cost, every, table, unary

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

DRAWS = 30

# Any linear rows, so that only the numbers show the structure.
ROWS = ccm.parse("""
set V  set K  set R
input w[R, V, K]: int  input low[R]: int  input high[R]: int
var y[V]: K
score s[v in V] on y[v]
constraint:
    forall r in R:
        low[r] <= sum(w[r, v, y[v]] for v in V where exists k in K: w[r, v, k] != 0) <= high[r]
""")


def methods_of(model, cases, values):
    """Checks each (data, objectives) with its rules ground anew, kept, and ground on arrays."""
    methods = Counter()
    for data, objectives in cases:
        rules = model.bind({key: data[key] for key in data.keys() - {"s"}})
        routes.core(rules, {"s": -np.nan_to_num(data["s"], neginf=0)})
        for result in (
            routes.core(model, data),
            routes.arrays(model, data),
            routes.core(rules, {"s": data["s"]}),
        ):
            brute.assert_best(result, objectives, list(range(values)))
        methods[result.method] += 1
    return methods


def scores(rng, *shape):
    """Some have ties, some forbid options, and some hold a number that swamps the others."""
    drawn = table(rng, *shape, forbidden=rng.choice([0, 0, 0.06]))
    if rng.random() < 0.3:
        drawn = drawn.round()
    if rng.random() < 0.15:
        drawn[tuple(map(rng.integers, shape))] = -1e30
    return drawn


def of_booleans(weights):
    return np.stack([0 * weights, weights], -1)


def intervals(rng):
    start = rng.integers(0, 7, 12)
    end = start + rng.integers(0, 4, 12)
    points = rng.permutation(9)[:, None]
    w = of_booleans((start <= points) & (points <= end))
    return w, (rng.random(9) < 0.1) * 1, np.ones(9, int)


def typed_intervals(rng):
    start = rng.integers(0, 5, 8)
    points = np.arange(7)[:, None]
    covers = (start <= points) & (points <= start + rng.integers(1, 4, 8))
    return covers[:, :, None] * rng.permutation([0, 1, 1]), np.zeros(7, int), np.ones(7, int)


def matching(rng):
    ends = rng.integers(0, 4, (2, 1, 12))
    w = (ends == np.arange(4)[:, None]).reshape(8, 12)
    low = (rng.random(8) < 0.3) * 1
    return of_booleans(w * 1), low, np.maximum(low, rng.integers(1, 3, 8))


def capacities(rng):
    """Of each value, and of two values together."""
    uses = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])
    low = rng.integers(0, 3, 4)
    return np.repeat(uses[:, None], 8, 1), low, low + rng.integers(0, 4, 4) + [0, 0, 0, 3]


def paths(rng):
    """Arcs leave one node and enter another."""
    nodes = np.arange(5)[:, None]
    w = (rng.integers(0, 6, 12) == nodes) * 1 - (rng.integers(0, 6, 12) == nodes)
    low = rng.integers(-1, 2, 5) * (rng.random(5) < 0.4)
    return of_booleans(w), low, low + (rng.random(5) < 0.2)


def one_count(rng):
    low = rng.integers(0, 6, 1)
    return (rng.random((1, 8, 3)) < 0.5) * 1, low, low + rng.integers(0, 3)


def budget(rng):
    w = rng.integers(-2, 30, (1, 12)) * rng.choice([1, 10**8]) + rng.integers(0, 3, (1, 12))
    reached = w @ rng.integers(0, 2, 12)
    low, high = [(reached, reached), ([0], reached), (reached, abs(w).sum(1))][rng.integers(3)]
    return of_booleans(w), np.array(low), high


def budget_of_choices(rng):
    high = rng.integers(20, 90, 1)
    return rng.integers(0, 20, (1, 8, 3)), high - rng.choice([0, 5, 100]), high


def row_cases(draw, extra):
    rng = np.random.default_rng(extra)
    for _ in range(DRAWS):
        w, low, high = draw(rng)
        _, variables, values = w.shape
        w = np.concatenate([w, rng.integers(0, 4, (extra, variables, values))])
        low, high = np.r_[low, [0] * extra], np.r_[high, [int(1.3 * variables)] * extra]
        s, Y = scores(rng, variables, values), every(variables, values)
        sums = w[:, np.arange(variables), Y].sum(-1).T
        data = {"w": w, "low": low.astype(int), "high": high.astype(int), "s": s}
        yield data, unary(s, Y) - cost(((sums < low) | (sums > high)).any(1), None)


STRUCTURES = [
    (intervals, "intervals"),
    (typed_intervals, "intervals"),
    (matching, "flow"),
    (capacities, "flow"),
    (paths, "flow"),
    (one_count, "sorting"),
    (budget, "knapsack"),
    (budget_of_choices, "knapsack"),
]


@pytest.mark.parametrize(("draw", "method"), STRUCTURES)
def test_rows(draw, method):
    values = draw(np.random.default_rng(0))[0].shape[2]
    assert methods_of(ROWS, row_cases(draw, 0), values)[method] >= DRAWS / 5


@pytest.mark.parametrize("draw", [draw for draw, _ in STRUCTURES])
def test_rows_with_one_that_spoils_the_structure(draw):
    values = draw(np.random.default_rng(0))[0].shape[2]
    assert methods_of(ROWS, row_cases(draw, 1), values).total() == DRAWS


PAIRS = ccm.parse("""
set V  set K = 0..1  set E
input a[E]: int  input b[E]: int
var y[V]: K
score s[v in V] on y[v]
score t[e in E] on y[a[e]], y[b[e]]
""")


@pytest.mark.parametrize("repelling", [0, 2])
def test_minimum_cut(repelling):
    def cases(rng):
        Y = every(12, 2)
        for _ in range(DRAWS):
            a, b = np.array([rng.permutation(12)[:2] for _ in range(20)]).T
            t = table(rng, 20, 2, 2, forbidden=0)
            t[:, 0, 1] = t[:, 0, 0] + t[:, 1, 1] - t[:, 1, 0] - rng.exponential(size=20)
            t[rng.random(20) < 0.3] = [[0, -math.inf], [0, 0]]
            t[:repelling] = t[:repelling, ::-1]
            # Swapping a variable's two options hides the attraction.
            swapped = rng.random(12) < 0.4
            t[swapped[a]] = t[swapped[a], ::-1]
            t[swapped[b]] = t[swapped[b], :, ::-1]
            s = scores(rng, 12, 2)
            objectives = unary(s, Y) + t[np.arange(20), Y[:, a], Y[:, b]].sum(1)
            yield {"a": a, "b": b, "t": t, "s": s}, objectives

    methods = methods_of(PAIRS, cases(np.random.default_rng(0)), 2)
    assert repelling or methods["cut"] >= DRAWS / 2


SPANS = """
set V  set K = 0..1
input i[V]: int  input j[V]: int
var y[V]: K
score s[v in V] on y[v]
constraint: forall u, v in V where i[u] < i[v] <= j[u] < j[v]: y[u] == 0 or y[v] == 0
"""


@pytest.mark.parametrize("extra", ["", "constraint: count(y[v] == 1 for v in V) <= 4"])
def test_nested_spans(extra):
    def cases(rng):
        Y = every(13, 2)
        spans = np.array([(i, j) for i in range(7) for j in range(i + 1, min(i + 5, 7))])
        for _ in range(DRAWS):
            i, j = spans[rng.integers(0, len(spans), 13)].T
            u, v = np.nonzero((i[:, None] < i) & (i <= j[:, None]) & (j[:, None] < j))
            is_broken = (Y[:, u] & Y[:, v]).any(1) | (bool(extra) & (Y.sum(1) > 4))
            s = scores(rng, 13, 2) + np.array([0, 0.5])
            yield {"i": i, "j": j, "s": s}, unary(s, Y) - cost(is_broken, None)

    methods = methods_of(ccm.parse(SPANS + extra), cases(np.random.default_rng(0)), 2)
    assert extra or methods["nested"] >= DRAWS / 3


ASSIGNMENTS = [
    "alldifferent(y[v] for v in V)",
    "forall u, v in V where u < v: y[u] != y[v]",
    "forall k in K: count(y[v] == k for v in V) <= 1",
    "not exists u, v in V, k in K where u != v: y[u] == k and y[v] == k",
    "forall u in V: not exists v in V where v > u: y[u] == y[v]",
    "forall u in V, k in K: y[u] == k -> forall v in V where v != u: y[v] != k",
    "forall u in V: count(y[v] == y[u] for v in V) == 1",
]


@pytest.mark.parametrize("rule", ASSIGNMENTS)
def test_each_spelling_of_an_assignment_is_a_flow(rule):
    model = ccm.parse(
        f"set V  set K = 0..7  var y[V]: K  score s[v in V] on y[v]  constraint: {rule}"
    )
    orders = np.array(list(itertools.permutations(range(8))))
    for seed in range(10):
        s = table(np.random.default_rng(seed), 8, 8)
        result = routes.core(model, {"s": s})
        assert result.objective == pytest.approx(unary(s, orders).max())
        assert result.method == "flow"


@pytest.mark.parametrize("relation", ["==", "<=", ">="])
def test_loads_that_are_variables(relation):
    """Concave scores on the loads make a flow, and other scores must not be taken for one."""
    model = ccm.parse(f"""
        set V  set K = 0..2  var y[V]: K  var load[K]: 0..4
        score s[v in V] on y[v]  score t[k in K] on load[k]
        constraint: forall k in K: count(y[v] == k for v in V) - 1 {relation} load[k]""")
    rng, Y, methods = np.random.default_rng(0), every(8, 3), Counter()
    counts = (Y[:, :, None] == np.arange(3)).sum(1)
    compare = {"==": np.equal, "<=": np.less_equal, ">=": np.greater_equal}[relation]
    fits = compare(counts[:, :, None] - 1, np.arange(5))
    for _ in range(DRAWS):
        slopes = rng.normal(size=(3, 5)).round(rng.integers(2))
        t = (-np.sort(-slopes) if rng.random() < 0.7 else slopes).cumsum(1)
        t[rng.integers(3), rng.integers(5)] = -math.inf if rng.random() < 0.5 else 0
        s = scores(rng, 8, 3)
        best = (unary(s, Y) + np.where(fits, t, -math.inf).max(2).sum(1)).max()
        result = routes.core(model, {"s": s, "t": t})
        assert result.objective == (pytest.approx(best) if best > -math.inf else None)
        methods[result.method] += 1
    assert methods["flow"] >= DRAWS / 5
