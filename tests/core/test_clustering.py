"""The clustering decoder against all partitions, and the spellings that reach it."""

import functools
import itertools
import math

import judge
import numpy as np
import pytest
from core import routes
from test_differential import assert_best

import ccm
from ccm.core.transitivity.rewriting import with_clusters
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

SPARSE = """
set R  set P: (R, R)
var link[P]: bool outside false
score s[p in P] on link[p]
set Arcs = P + {(b, a) for (a, b) in P}
def same(a, b) = link[min(a, b), max(a, b)]
constraint: """
CLUSTERS = "clusters(link)"
CLIQUES = """forall (a, b) in Arcs, (c, d) in Arcs where b == c and a < d:
    same(a, b) and same(c, d) -> same(a, d)"""


@functools.cache
def partitions(size):
    """(partitions, size): each member's cluster."""
    rows = [[]]
    for _ in range(size):
        rows = [[*row, label] for row in rows for label in range(max(row, default=-1) + 2)]
    return np.array(rows, np.int8)


def best_partition(size, pairs, scores, needs_cliques):
    """`scores` is (pairs, 2): apart, and together."""
    labels = partitions(size)
    a, b = np.array(pairs).T
    together = labels[:, a] == labels[:, b]
    objectives = np.where(together, scores[:, 1], scores[:, 0]).sum(axis=1)
    for u, v in set(itertools.combinations(range(size), 2)) - set(pairs) if needs_cliques else ():
        objectives[labels[:, u] == labels[:, v]] = -math.inf
    return objectives.max()


def random_graph(rng, size, density):
    pairs = [pair for pair in itertools.combinations(range(size), 2) if rng.random() < density]
    weights = [
        rng.normal(0.3, 1, len(pairs)),
        rng.choice([-1.0, 1.0], len(pairs), p=[0.4, 0.6]),
        rng.integers(-3, 5, len(pairs)) / 10,
        rng.normal(0.3, 1, len(pairs)) * 10 ** rng.uniform(-3, 3, len(pairs)),
    ][rng.integers(4)]
    scores = np.stack([np.zeros(len(pairs)), weights], axis=1)
    if rng.random() < 0.3:
        scores[rng.random(scores.shape) < 0.06] = -math.inf
    return pairs, scores


@pytest.mark.parametrize("rule", [CLUSTERS, CLIQUES], ids=["clusters", "cliques"])
def test_against_all_partitions(rule):
    rng, model, decoded = np.random.default_rng(0), ccm.parse(SPARSE + rule), 0
    for number in range(200):
        pairs, scores = random_graph(rng, 8, rng.choice([0.5, 0.8, 1]))
        route = routes.arrays if number % 10 == 0 else routes.core
        result = route(model, {"R": 8, "P": pairs, "s": scores})
        best = best_partition(8, pairs, scores, rule == CLIQUES)
        assert result.status == ("optimal" if best > -math.inf else "infeasible")
        assert best == -math.inf or result.objective == pytest.approx(best, abs=1e-6)
        decoded += result.method == "clustering"
    assert decoded > 150


def best_by_subsets(weights):
    """The best cluster for the lowest member of each subset, and the best of the rest."""
    size = len(weights)
    has = np.arange(2**size)[:, None] >> np.arange(size) & 1
    inside = ((has @ np.triu(weights, 1)) * has).sum(axis=1)
    best = np.zeros(2**size)
    for subset in range(1, 2**size):
        lowest, *others = has[subset].nonzero()[0]
        clusters = has[: 2 ** len(others), : len(others)] @ 2 ** np.array(others, int) + 2**lowest
        best[subset] = (inside[clusters] + best[subset - clusters]).max()
    return best[-1]


TRIANGULAR = """
set M
var link[i, j in M where i < j]: bool outside false
score s[i, j in M where i < j] on link[i, j]
def same(i, j) = if i < j then link[i, j] else link[j, i]
"""
SQUARE = "set M  var link[M, M]: bool  score s[i, j in M] on link[i, j]\n"
TRIPLES = "constraint: forall i, j, k in M where i < j < k: "
COUNT = TRIPLES + "count(link[i, j], link[j, k], link[i, k]) != 2"
SYMMETRIC = "\nconstraint: forall i, j in M: link[i, j] == link[j, i]"
CHAINED = "link[i, j] and link[j, k] -> link[i, k]"
DENSE = {
    "count": TRIANGULAR + COUNT,
    "three rules": TRIANGULAR
    + "\n".join(
        f"{TRIPLES}link[{a}] + link[{b}] - link[{c}] <= 1"
        for a, b, c in [("i,j", "j,k", "i,k"), ("i,j", "i,k", "j,k"), ("i,k", "j,k", "i,j")]
    ),
    "def": TRIANGULAR
    + "constraint: forall i, j, k in M where i != k: same(i, j) and same(j, k) -> same(i, k)",
    "nested": TRIANGULAR
    + """constraint: forall i, j in M where i < j and link[i, j]:
        not exists k in M where k != i and k != j: same(i, k) != same(j, k)""",
    "ranges": """input M: int  var link[i, j in 0..M-1 where i > j]: bool
        score s[i, j in 0..M-1 where i > j] on link[i, j]
        def at(a, b) = link[max(a, b), min(a, b)]
        constraint: forall i, j, k in 0..M-1 where i != j and j != k and i != k:
            at(i, j) * at(j, k) <= at(i, k)""",
    "half of a square": SQUARE + COUNT,
    "both ways": SQUARE + f"constraint: forall i, j, k in M where i != k: {CHAINED}" + SYMMETRIC,
    "no reflexivity": SQUARE + f"constraint: forall i, j, k in M: {CHAINED}" + SYMMETRIC,
    "equivalence": SQUARE
    + "constraint: forall i in M: link[i, i]\n"
    + "constraint: forall i, j, k in M: link[i, j] and link[i, k] -> link[j, k]",
    "and more": TRIANGULAR + COUNT + "\n" + TRIPLES + "link[i, k] -> link[i, j]",
}
GROUND = {
    "arithmetic": TRIANGULAR + COUNT.replace("j < k", "j and j + 1 <= k"),
    "window": TRIANGULAR.replace("i < j]", "i < j and j - i <= 2]")
    + COUNT.replace("j < k", "j < k and k - i <= 2"),
    "integers": TRIANGULAR.replace("bool outside false", "0..1").partition("score")[0]
    + "input s[M, M]: real  maximize sum(s[i, j] * link[i, j] for i, j in M where i < j)\n"
    + TRIPLES
    + "link[i, j] + link[j, k] + link[i, k] != 2",
    "both ways": SQUARE
    + f"constraint: forall i, j, k in M where i - k != 0: {CHAINED}"
    + SYMMETRIC,
}
OTHERS = {
    "one way": TRIANGULAR + TRIPLES + CHAINED,
    "no symmetry": SQUARE + f"constraint: forall i, j, k in M: {CHAINED}",
    "soft": TRIANGULAR + COUNT + " penalty 0.4",
    "some triples": TRIANGULAR + COUNT.replace("j < k", "j < k and i + k != 3"),
    "exists": TRIANGULAR
    + """constraint: forall i, j in M where i < j:
        link[i, j] -> exists k in M: same(i, k) and same(j, k)""",
    "only pairs": TRIANGULAR + TRIPLES + "count(link[i, j], link[j, k], link[i, k]) <= 1",
    "soft too": TRIANGULAR + COUNT + "\n" + TRIPLES + "not (link[i, j] and link[j, k]) penalty 0.7",
    "a count": TRIANGULAR
    + COUNT
    + "\nconstraint: count(link[i, j] for i, j in M where i < j) == 2",
}


@pytest.mark.parametrize(
    "text", [*DENSE.values(), *GROUND.values(), *OTHERS.values()], ids=[*DENSE, *GROUND, *OTHERS]
)
def test_spellings_and_near_misses_agree_with_the_judge(text):
    rng, model = np.random.default_rng(0), ccm.parse(text)
    size = 3 if text.startswith(SQUARE) else 4
    for members in (1, 2, size, size):
        data = {"M": members, "s": rng.normal(0.3, 1, (members, members)).tolist()}
        assert_best(routes.core(model, data), judge.solutions(text, data))


@pytest.mark.parametrize("name", [name for name in DENSE if name != "and more"])
def test_dense_spellings_are_not_ground(name):
    """The core would refuse so many triples."""
    rng, model = np.random.default_rng(0), ccm.parse(DENSE[name])
    group = rng.integers(60, size=320)
    scores = np.where(group[:, None] == group, 1.0, -1.0) - np.eye(320)
    a, b = (group == 0).argmax(), (group == 1).argmax()
    scores[min(a, b), max(a, b)] = 0.5
    scores[max(a, b), min(a, b)] = 0.5 * (name != "half of a square")
    result = routes.core(model, {"M": 320, "s": scores})
    assert (result.status, result.method) == ("optimal", "clustering")
    assert result.objective in (scores[scores == 1].sum(), scores[scores == 1].sum() / 2)


@pytest.mark.parametrize("name", GROUND)
def test_ground_spellings_reach_the_decoder(name):
    model, scores = ccm.parse(GROUND[name]), np.random.default_rng(0).normal(size=(12, 12))
    assert with_clusters(context_of(model).program) is context_of(model).program
    result = routes.core(model, {"M": 12, "s": scores})
    assert result.method == "clustering"
    assert result.objective == pytest.approx(
        routes.lp_stages(model, {"M": 12, "s": scores}).objective
    )


@pytest.mark.parametrize("name", ["count", "def"])
@pytest.mark.parametrize("members", [["b", "d", "a", "c"], [7, -2, 5, 0], [1, "a", 2, "b"]])
def test_members_count_by_their_values(name, members):
    text = DENSE[name]
    data = {"M": members, "s": np.random.default_rng(1).normal(0.5, 1, (4, 4)).tolist()}
    found, expected = (
        routes.error_or_result(route, ccm.parse(text), data)
        for route in (ccm.Model.solve, routes.lp_stages)
    )
    assert found == expected if isinstance(found, tuple) else found.values == expected.values


@pytest.mark.parametrize("odd", [(2, 0), (1, 1), (1, 0)])
def test_pairs_of_an_unforeseen_kind_get_the_rules_as_written(odd):
    data = {"R": 4, "P": [(0, 1), (1, 2), odd, (2, 3), (1, 3)], "s": [2, 1, 0.5, 1.5, -1]}
    assert_best(
        routes.core(ccm.parse(SPARSE + CLIQUES), data), judge.solutions(SPARSE + CLIQUES, data)
    )


def test_a_faulty_rule_stays_faulty():
    text = DENSE["count"].replace(" outside false", "") + " or link[k, i]"
    with pytest.raises(ccm.ModelError, match=r"`link\[2, 0\]` does not exist"):
        ccm.parse(text).solve({"M": 4, "s": -np.ones((4, 4))})


NAMED = "set M  var c[M]: M  input s[M, M]: real\n"
AGREE = "maximize sum(s[i, j] * (c[i] == c[j]) for i, j in M where i < j)\n"
EARLY = "constraint: forall i in M: c[i] <= i\n"


@pytest.mark.parametrize(
    ("text", "allows", "is_partition"),
    [
        (NAMED + AGREE, None, True),
        (
            "set M  var c[M]: M  score s[i, j in M where i < j] on c[i] == c[j]\n" + EARLY,
            None,
            True,
        ),
        (
            NAMED + AGREE + EARLY + "constraint: c[1] == c[6] and c[2] != c[3] and c[3] != c[7]",
            lambda c: (c[1] == c[6]) & (c[2] != c[3]) & (c[3] != c[7]),
            True,
        ),
        (
            NAMED + AGREE + "constraint: forall i in M: c[i] < 2",
            lambda c: c.max(axis=0) < 2,
            False,
        ),
        (NAMED + AGREE + "constraint: c[0] == 0 and c[5] == 1", lambda c: c[0] != c[5], False),
    ],
)
def test_variables_that_name_their_clusters(text, allows, is_partition):
    rng, model, labels = np.random.default_rng(0), ccm.parse(text), partitions(8)
    labels = labels[allows(labels.T)] if allows else labels
    for _ in range(20 if is_partition else 2):
        weights = np.triu(rng.normal(0, 1, (8, 8)), 1)
        if not is_partition:  # A narrow graph, for the other decoders.
            weights = np.tril(weights, 2)
        best = ((labels[:, :, None] == labels[:, None]) * weights).sum(axis=(1, 2)).max()
        result = routes.core(model, {"M": 8, "s": weights})
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))
        assert model.evaluate({"M": 8, "s": weights}, result.values).feasible
        assert (result.method == "clustering") == is_partition


def test_graphs_that_need_branching():
    rng, model = np.random.default_rng(0), ccm.parse(DENSE["count"])
    for _ in range(6):
        weights = rng.choice([-1.0, 1.0], (12, 12)) + rng.normal(0, 0.01, (12, 12))
        result = model.solve({"M": 12, "s": weights})
        assert result.objective == pytest.approx(best_by_subsets(weights), abs=1e-6)


@pytest.mark.parametrize("huge", [1e9, 1e17, 1e100])
def test_huge_scores(huge):
    rng, model = np.random.default_rng(0), ccm.parse(SPARSE + CLUSTERS)
    for side in (0, 1, 1):
        pairs, scores = random_graph(rng, 7, 0.9)
        scores[rng.choice(len(pairs), 2, replace=False), side] = -huge
        result = model.solve({"R": 7, "P": pairs, "s": scores})
        assert result.objective == pytest.approx(best_partition(7, pairs, scores, False), abs=1e-6)


def test_a_time_limit_gives_a_clustering_and_a_bound():
    weights = np.random.default_rng(0).normal(size=(120, 120))
    model, all_gains = ccm.parse(DENSE["count"]), np.triu(weights, 1).clip(0).sum()

    def is_enough(result):
        return 0 < (result.objective or 0) < (result.bound or math.inf) < all_gains

    result = routes.in_enough_time(model, {"M": 120, "s": weights}, 0.5, is_enough)
    assert result.status == "feasible" and result.method in ("clustering", "local_search")
    assert is_enough(result)
