"""Each decoder's marginals and gradients against brute force, and at sizes that only it takes."""

import itertools
import math
import pickle

import judge
import numpy as np
import pytest
from judge import generator
from scipy.special import comb, logsumexp

import ccm
from ccm.inference import queries

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

TREE = """
input n: int  set W = 1..n  var head[W]: 0..n  score arc[m in W] on head[m]
constraint: tree(head)
"""
ONE_ROOT = "constraint: count(head[m] == 0 for m in W) == 1\n"
PROJECTIVE = "constraint: projective(head)\n"
LABELS = """
var rel[W]: {root, other}  score label[m in W] on head[m], rel[m]
constraint: forall m in W: rel[m] == root <-> head[m] == 0
"""
SPANS = """
input n: int  input kinds: int  set S = {(i, j) for i, j in 0..n-1 where i <= j}
var y[S]: 0..kinds  score s[p in S] on y[p]
"""
FLAT = "constraint: forall k in 0..n-1: count(y[i, j] > 0 for (i, j) in S where i <= k <= j) "
NESTED = """constraint:
    forall (i, j) in S, (k, l) in S where i < k <= j < l: y[i, j] == 0 or y[k, l] == 0"""
ITEMS = "set I  var x[I]: bool  score s[i in I] on x[i]\n"


@pytest.fixture
def in_the_core(monkeypatch):
    monkeypatch.setattr(queries._Query, "on_arrays", lambda _: queries._Found(-math.inf, []))


def scores(rng, *shape):
    """Some are forbidden, and some sets of them are large."""
    table = rng.normal(size=shape) * rng.choice([1, 1, 30, 1000])
    table[rng.random(shape) < rng.choice([0, 0.15])] = -np.inf
    return table


def assert_sums(found, name, chosen, worth):
    """`chosen` has a row of positions for each assignment."""
    log_z = logsumexp(worth) if len(worth) and np.max(worth) > -np.inf else -np.inf
    assert found.exact and found.log_z == pytest.approx(log_z, abs=1e-8)
    if found.feasible:
        chances = np.exp(np.array(worth) - log_z)
        options = range(found[name].shape[-1])
        expected = np.stack([chances @ (np.array(chosen) == k) for k in options], axis=-1)
        np.testing.assert_allclose(found[name], expected, atol=1e-9)


def assert_as_judged(text, data, name):
    found, solutions = ccm.parse(text).marginals(data), judge.solutions(text, data)
    labels = found.labels.get(name)
    chosen = [[labels.index(value) for value in each.values[name]] for each in solutions if labels]
    assert_sums(found, name, chosen, [each.objective for each in solutions])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", ["", PROJECTIVE])
@pytest.mark.parametrize("more", ["", ONE_ROOT, ONE_ROOT + LABELS])
def test_trees(seed, shape, more, in_the_core):
    rng, n = np.random.default_rng(seed), 3 if LABELS in more else 4
    data = {"n": n, "arc": scores(rng, n, n + 1), "label": rng.normal(size=(n, n + 1, 2))}
    text = TREE + shape + more
    assert_as_judged(text, data, "rel" if LABELS in more else "head")


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        ("", lambda n: (n + 1) ** (n - 1)),
        (ONE_ROOT, lambda n: n ** (n - 1)),
        (PROJECTIVE, lambda n: math.comb(3 * n, n) // (2 * n + 1)),
        (PROJECTIVE + ONE_ROOT, lambda n: math.comb(3 * n - 2, n - 1) // n),
    ],
)
@pytest.mark.parametrize("labels", ["", LABELS])
def test_long_trees_are_counted(rules, count, labels, in_the_core):
    n, model = 45, ccm.parse(TREE + rules + labels)
    data = {"n": n, "arc": np.zeros((n, n + 1)), "label": np.zeros((n, n + 1, 2))}
    assert model.marginals(data).log_z == pytest.approx(math.log(count(n)))
    for scale in (1, 300):
        arc, step = np.random.default_rng(0).normal(size=(2, n, n + 1)) * scale
        found, *moved = (model.marginals(data | {"arc": arc + k * step}) for k in (0, 1e-8, -1e-8))
        slope = (moved[0].log_z - moved[1].log_z) / 2e-8
        assert (found["head"] * step).sum() == pytest.approx(slope, rel=1e-3, abs=1e-3)


def every(options, count):
    return np.indices([options] * count, np.int8).reshape(count, -1).T


def worth_of(table, chosen):
    return sum(row[chosen[:, k]] for k, row in enumerate(table))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rule", [FLAT + "<= 1", FLAT + "== 1", NESTED])
def test_spans(seed, rule, in_the_core):
    (n, kinds), rng = [(5, 1), (4, 2)][seed % 2], np.random.default_rng(seed)
    spans = [(i, j) for i in range(n) for j in range(i, n)]
    chosen, table = every(kinds + 1, len(spans)), scores(rng, len(spans), kinds + 1)
    there = (chosen > 0).astype(np.int8)
    if rule == NESTED:
        crosses = np.array([[i < k <= j < m for k, m in spans] for i, j in spans], np.int8)
        is_allowed = ~(there @ crosses * there).any(axis=1)
    else:
        covers = there @ np.array([[i <= k <= j for k in range(n)] for i, j in spans], np.int8)
        is_allowed = ((covers == 1) | (covers < ("<= 1" in rule[-4:]))).all(axis=1)
    found = ccm.parse(SPANS + rule).marginals({"n": n, "kinds": kinds, "s": table})
    assert_sums(found, "y", chosen[is_allowed], worth_of(table, chosen[is_allowed]))


def test_long_spans_are_counted(in_the_core):
    n = 24
    data = {"n": n, "kinds": 1, "s": np.zeros((n * (n + 1) // 2, 2))}
    assert ccm.parse(SPANS + FLAT + "== 1").marginals(data).log_z == pytest.approx(23 * math.log(2))
    # Bracketings with or without each single token and the whole: little Schröder numbers.
    schroeder = sum(math.comb(n - 2, k) * math.comb(n + k, k) // (k + 1) for k in range(n - 1))
    found = ccm.parse(SPANS + NESTED).marginals(data)
    assert found.log_z == pytest.approx(math.log(schroeder * 2 ** (n + 1)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("nested", [False, True])
def test_candidate_spans_with_repeats(seed, nested, in_the_core):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 7, 15)
    end, chosen, table = start + rng.integers(2, 6, 15), every(2, 15), scores(rng, 15, 2)
    a, b, c, d = start[:, None], end[:, None], start, end
    clash = (a < c) & (c < b) & (b < d) | (a == c) & (b == d) if nested else (a < d) & (c < b)
    clash = (clash & ~np.eye(15, dtype=bool)).astype(np.int8)
    chosen = chosen[~(chosen @ clash * chosen).any(axis=1)]
    data = {"start": start, "end": end, "nested": nested, "log_odds": table}
    assert_sums(ccm.load("spans").marginals(data), "keep", chosen, worth_of(table, chosen))


TOTAL = "sum((i % 3 + 1) * x[i] for i in I)"
COUNTS = {
    f"constraint: {TOTAL} <= 9": lambda t: np.where(t <= 9, 0, -np.inf),
    f"constraint: {TOTAL} == 11": lambda t: np.where(t == 11, 0, -np.inf),
    f"constraint: {TOTAL} >= 15 penalty 2": lambda t: np.where(t >= 15, 0, -2),
    f"constraint: {TOTAL} == 8 penalty 0.5 per unit": lambda t: -0.5 * abs(t - 8),
    f"maximize 0.3 * min({TOTAL}, 7)": lambda t: 0.3 * np.minimum(t, 7),
    f"score by on {TOTAL} as 4..6": lambda t: np.select([t == 4, t == 5, t == 6], [1, -2, 3]),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("chain", ["", "\nmaximize sum(x[i] and x[i-1] for i in I where i > 0)"])
@pytest.mark.parametrize("statement", COUNTS)
def test_counts(seed, chain, statement, in_the_core):
    chosen, table = every(2, 13), scores(np.random.default_rng(seed), 13, 2)
    worth = worth_of(table, chosen) + COUNTS[statement](chosen @ (np.arange(13) % 3 + 1))
    worth += bool(chain) * (chosen[:, 1:] & chosen[:, :-1]).sum(axis=1)
    found = ccm.parse(ITEMS + statement + chain).marginals({"s": table, "by": [1, -2, 3]})
    assert_sums(found, "x", chosen, worth)


def test_a_long_count(in_the_core):
    model = ccm.parse(ITEMS + "constraint: count(x[i] for i in I) == 150")
    found = model.marginals({"s": np.zeros(600)})
    assert found.log_z == pytest.approx(math.log(comb(600, 150, exact=True)))
    np.testing.assert_allclose(found["x"][:, 1], 0.25)


def formula(rng, chosen, depth):
    """Its text, and where it holds."""
    if depth == 0:
        k, is_negated = rng.integers(chosen.shape[1]), rng.random() < 0.5
        return f"({'not ' * is_negated}x[{k}])", chosen[:, k] != is_negated
    texts, parts = zip(
        *(formula(rng, chosen, depth - 1) for _ in range(rng.integers(3, 8 // depth + 1)))
    )
    return [
        (f"({' or '.join(texts)})", np.any(parts, axis=0)),
        (f"(not ({' and '.join(texts)}))", ~np.all(parts, axis=0)),
        (f"(count({', '.join(texts)}) >= 2)", np.sum(parts, axis=0) >= 2),
        (f"(({' or '.join(texts[1:])}) <-> {texts[0]})", np.any(parts[1:], axis=0) == parts[0]),
    ][rng.choice([0, 0, 0, 1, 1, 2, 3] if depth == 1 else [0, 0, 1, 3])]


@pytest.mark.parametrize("seed", range(12))
def test_tangled_formulas(seed, in_the_core):
    rng, chosen = np.random.default_rng(seed), every(2, 18)
    table, text = rng.normal(size=(18, 2)), ITEMS + "maximize 0.7 * (x[0] xor x[9])\n"
    worth = worth_of(table, chosen) + 0.7 * (chosen[:, 0] != chosen[:, 9])
    for _ in range(24):
        rule, holds = formula(rng, chosen, rng.choice([1, 1, 1, 2]))
        penalty = rng.choice([np.inf, np.inf, np.inf, 1.5, -0.5])
        text += f"constraint: {rule} penalty {penalty}\n"
        worth = worth - np.where(holds, 0, penalty)
    assert_sums(ccm.parse(text).marginals({"s": table}), "x", chosen, worth)


def test_many_clauses_are_counted(in_the_core):
    """Each of 30 kinds is in one of 3 groups; a kind needs its group, and a group some kind."""
    model = ccm.parse("""
        set K = 0..29  set G = 0..2  var kind[K]: bool  var group[G]: bool
        constraint: forall k in K: kind[k] -> group[k % 3]
        constraint: forall g in G: group[g] -> exists k in K where k % 3 == g: kind[k]
        constraint: forall a, b in K where a % 3 != b % 3: not (kind[a] and kind[b])
    """)
    assert model.marginals().log_z == pytest.approx(math.log(1 + 3 * (2**10 - 1)))


@pytest.mark.parametrize("seed", range(12))
def test_wide_graphs(seed, in_the_core):
    rng, n, k = np.random.default_rng(seed), *[(14, 2), (9, 3)][seed % 2]
    edges = [pair for pair in itertools.combinations(range(n), 2) if rng.random() < 0.9]
    own, pair = scores(rng, n, k), rng.normal(size=(len(edges), k, k)) * [1, 30, 300][seed % 3]
    pair[rng.random(pair.shape) < 0.01] = -np.inf
    model = ccm.parse(f"""
        set N  set Edges: (N, N)  var y[N]: 0..{k - 1}
        score own[i in N] on y[i]  score pair[(i, j) in Edges] on y[i], y[j]""")
    chosen = np.array(list(itertools.product(range(k), repeat=n)))
    worth = own[np.arange(n), chosen].sum(1)
    worth += sum(table[chosen[:, i], chosen[:, j]] for table, (i, j) in zip(pair, edges))
    found = model.marginals({"Edges": edges, "own": own, "pair": pair})
    assert_sums(found, "y", chosen, worth)


def test_different_values_with_scores_on_pairs(in_the_core):
    rng, n = np.random.default_rng(0), 8
    table, pair = rng.normal(size=(2, n, n))
    chosen = np.array(list(itertools.permutations(range(n))))
    worth = worth_of(table, chosen) + pair[chosen[:, :-1], chosen[:, 1:]].sum(axis=1)
    model = ccm.parse("""
        set T  var y[T]: T  score s[i in T] on y[i]
        score pair on y[i-1], y[i] for i in T where i > 0
        constraint: alldifferent(y[i] for i in T)
    """)
    assert_sums(model.marginals({"s": table, "pair": pair}), "y", chosen, worth)


@pytest.mark.parametrize("seed", range(8))
def test_chains_with_scores_of_any_size(seed, in_the_core):
    rng, chosen = np.random.default_rng(seed), every(9, 4)
    table, move = scores(rng, 4, 9), scores(rng, 9, 9)
    model = ccm.parse("""
        set T  var y[T]: 0..8  score s[i in T] on y[i]
        score move on y[i-1], y[i] for i in T where i > 0
    """)
    worth = worth_of(table, chosen) + move[chosen[:, :-1], chosen[:, 1:]].sum(axis=1)
    assert_sums(model.marginals({"s": table, "move": move}), "y", chosen, worth)


@pytest.mark.parametrize("seed", range(60))
def test_the_probability_of_each_answer_of_a_generated_model(seed):
    text, data = generator.case(seed)
    solutions = judge.solutions(text, data)
    found, sign = ccm.parse(text).marginals(data), -1 if "minimize" in text else 1
    assert found.feasible == bool(solutions)
    log_z = logsumexp([sign * each.objective for each in solutions] or [0])
    for each in solutions[:: len(solutions) // 2 + 1]:
        expected = math.exp(sign * each.objective - log_z)
        assert found.probability(each.values) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("rule", "options", "allowed"),
    [
        ("count(x[i] for i in I) <= 1", {}, [0, 1, 2, 4]),
        ("count(x[i] for i in I) <= 1", {"given": {"x": [None, None, False]}}, [0, 2, 4]),
        ("forall i in I: x[i] != x[(i + 1) % 3] priority 1", {}, [1, 2, 3, 4, 5, 6]),
        ("forall i in I: x[i] != x[(i + 1) % 3]", {"relax": True}, [1, 2, 3, 4, 5, 6]),
    ],
)
def test_the_probability_of_a_part(rule, options, allowed):
    data, chosen = {"s": np.array([0.5, -1.0, 2.0])}, every(2, 3)[allowed]
    weights = np.exp(chosen @ data["s"])
    found = ccm.parse(f"{ITEMS} constraint: {rule}").marginals(data, **options)
    data["s"][:] = 0
    for part in ([True, None, None], [True, True, None], [True, True, True], [None] * 3):
        agrees = np.all([chosen[:, k] == v for k, v in enumerate(part) if v] or True, axis=0)
        expected = (weights * agrees).sum() / weights.sum()
        assert found.probability({"x": part}) == pytest.approx(expected)
    with pytest.raises(ccm.DataError, match="`values` has `y`"):
        found.probability({"y": []})
    assert pickle.loads(pickle.dumps(found)).log_z == found.log_z
