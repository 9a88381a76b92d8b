"""Cliques, marginal rows and flows: each keeps the solutions, and tightens the relaxation."""

import itertools

import judge
import numpy as np
import pytest
from core import brute
from scipy.optimize import milp

import ccm
from ccm.data import ragged
from ccm.inference import batch, pipeline
from ccm.inference.outcome import Outcome
from ccm.model import context_of


def relaxed_optimum(ilp):
    found = milp(**ilp.to_scipy() | {"integrality": 0})
    return ilp._listing.matrix.offset - found.fun


def rows_of(ilp):
    return sorted(ilp._listing.matrix.rows)


def solutions_without_helpers(ilp):
    """Every assignment that the rows allow, by plain arithmetic."""
    matrix, columns = ilp._listing.matrix, ilp._listing.encoder.columns
    rows, owners = matrix.rows, ragged.owners(np.diff(matrix.rows.starts))
    for choice in itertools.product(*map(range, columns.domains.size)):
        point = columns.point(np.array(choice))
        assert not np.isnan(point).any()
        sums = ragged.total(owners, rows.coefficients * point[rows.columns], len(rows))
        if ((rows.lower <= sums) & (sums <= rows.upper)).all():
            yield repr(ilp.values(point))


CHOICE = "set A = 0..4  set B = {p, q, r, s, t, u}  var m[A]: B\n"


@pytest.mark.parametrize(
    "rule",
    [
        "forall i, j in A where i < j: m[i] != m[j]",
        "forall i, j in A where i != j: not m[i] == m[j]",
        "not exists i, j in A where i < j: m[i] == m[j]",
        "forall i, j in A, b in B where i < j: m[i] == b -> m[j] != b",
        "forall i in A, b in B: m[i] == b -> forall j in A where j > i: m[j] != b",
        "forall i, j in A, b in B where i < j: count(m[i] == b, m[j] == b) <= 1",
    ],
)
def test_differences_between_all_pairs_are_alldifferent(rule):
    expected = ccm.parse(CHOICE + "constraint: alldifferent(m[i] for i in A)").compile()
    found = ccm.parse(f"{CHOICE}constraint: {rule}").compile()
    assert rows_of(found) == rows_of(expected)
    assert f"cliques from constraint: {rule[:20]}" in str(found)


def test_overlapping_spans_are_maximal_cliques():
    head = (
        "set T = 0..11  set S = {(i, j) for i, j in T where i <= j and j - i < 3}  var x[S]: bool"
    )
    counts = "forall t in T: count(x[i, j] for (i, j) in S where i <= t <= j) <= 1"
    pairs = """forall (i, j) in S, (k, l) in S where (i < k or i == k and j < l) and k <= j:
        not (x[i, j] and x[k, l])"""
    found, expected = (ccm.parse(f"{head} constraint: {r}").compile() for r in (pairs, counts))
    assert rows_of(found) == rows_of(expected)


@pytest.mark.parametrize("seed", range(24))
def test_cliques_keep_the_set_of_solutions(seed):
    rng = np.random.default_rng(seed)
    size, kind, rules = [
        (6, "bool", ["not (y[a] and y[b])", "y[a] or y[b]", "y[a] -> y[b]", "y[a] + y[b] <= 1"]),
        (4, "{p, q, r}", ["y[a] != y[b]", "y[a] == p -> y[b] != q and y[b] != p", "y[a] != y[b]"]),
    ][seed % 2]
    lines, data = [f"set V = 0..{size - 1}  var y[V]: {kind}"], {}
    for number, rule in enumerate([rules[0], *rng.choice(rules, 2)]):
        lines.append(f"set E{number}: (V, V)  constraint: forall (a, b) in E{number}: {rule}")
        is_edge = rng.random((size, size)) < (0.1 if number else 0.5)
        data[f"E{number}"] = np.argwhere(is_edge & ~np.eye(size, dtype=bool)).tolist()
    text = "\n".join(lines)
    expected = {repr(each.values) for each in judge.solutions(text, data)}
    assert set(solutions_without_helpers(ccm.parse(text).compile(data))) == expected


def test_cliques_span_statements_and_close_the_gap_of_the_lp():
    model = ccm.parse("""var a: bool  var b: bool  var c: bool  maximize a + 1.1 * b + 1.2 * c
        constraint: not (a and b)  constraint: a -> not c  constraint: b + c <= 1""")
    assert "a + b + c <= 1" in str(model.compile())
    result = model.solve(solver="lp")
    assert (result.status, result.objective) == ("optimal", 1.2)


GRID = "set V = 0..3  set E: (V, V)  var y[V]: 0..2  score u[v in V] on y[v]\n"
SQUARE = [(0, 1), (1, 2), (3, 2), (0, 3)]


@pytest.mark.parametrize(
    ("rule", "holds"),
    [("y[a] == y[b]", np.equal), ("y[a] <= y[b]", np.less_equal)],
)
def test_a_soft_rule_over_two_variables_is_their_table(rule, holds):
    data = {"E": SQUARE, "u": np.random.default_rng(0).normal(size=(4, 3))}
    soft = ccm.parse(f"{GRID}constraint: forall (a, b) in E: {rule} penalty 0.7").compile(data)
    data["same"] = 0.7 * (holds(*np.indices((3, 3))) - 1.0)
    table = ccm.parse(f"{GRID}score same on y[a], y[b] for (a, b) in E").compile(data)
    assert rows_of(soft) == rows_of(table)
    assert soft._listing.matrix.cost.tolist() == table._listing.matrix.cost.tolist()
    assert soft._listing.matrix.offset == table._listing.matrix.offset


TRIGRAMS = """
input n: int
set Words = 1..n
set Places = 0..n+1
var keep[Words]: bool outside true
score word[m in Words] on keep[m]
score trigram[i, j, k in Places where i < j < k] on keep[i] and keep[j] and keep[k] and {}
"""
DROPPED = [
    "(forall m in i+1..k-1 where m != j: not keep[m])",
    "not (exists m in Words where i < m < k: m != j and keep[m])",
    "count(keep[m] for m in i+1..k-1) == 1",
]


def trigrams(seed, n):
    """The data, and the objective of each set of kept words."""
    rng = np.random.default_rng(seed)
    data = {"n": n, "word": rng.normal(size=n), "trigram": rng.normal(size=(n + 2,) * 3)}
    objectives = {}
    for keep in itertools.product([False, True], repeat=n):
        kept = np.flatnonzero([True, *keep, True])
        objectives[keep] = (
            data["word"] @ keep + data["trigram"][kept[:-2], kept[1:-1], kept[2:]].sum()
        )
    return data, objectives


@pytest.mark.parametrize("dropped", DROPPED)
def test_trigrams_with_gaps_become_a_flow(dropped):
    data, objectives = trigrams(0, 7)
    ilp = ccm.parse(TRIGRAMS.format(dropped)).compile(data)
    assert relaxed_optimum(ilp) == pytest.approx(max(objectives.values()))
    assert "which leads from state" in str(ilp)


def test_the_flow_scores_every_assignment_in_one_way():
    data, objectives = trigrams(1, 7)
    ilp = ccm.parse(TRIGRAMS.format(DROPPED[2])).compile(data)
    program = ilp.to_scipy() | {"integrality": 0}
    for keep, objective in objectives.items():
        program["bounds"].lb[:7] = program["bounds"].ub[:7] = keep
        # Half of them are minimised: a flow that had any choice would show it.
        found = milp(**program | {"c": program["c"] * (-1) ** sum(keep)})
        assert ilp.objective(found.x) == pytest.approx(objective)


def test_the_lp_keeps_the_flows_of_a_chunk_apart():
    model = ccm.parse(
        TRIGRAMS.format(DROPPED[0]) + "constraint: count(keep[m] for m in Words) <= 3"
    )
    instances, objectives = zip(*(trigrams(seed, n) for seed, n in enumerate([8, 2, 7, 9])))
    problem = batch.ground_safely(context_of(model), instances)
    outcome = Outcome(problem)
    pipeline.relax(problem, outcome, np.inf)
    assert not outcome.is_open.any()
    best = [max(v for keep, v in each.items() if sum(keep) <= 3) for each in objectives]
    assert outcome.objective == pytest.approx(best)


RUN = "y[i] == a and y[k] == b and (forall m in i+1..k-1: y[m] == o)"


@pytest.mark.parametrize(
    ("term", "weight"),
    [
        (f"maximize sum(0.8 * ({RUN}) for i, k in T where i < k)", 0.8),
        (f"constraint: forall i, k in T where i < k: not ({RUN}) penalty 0.8", -0.8),
    ],
)
def test_flows_over_labels(term, weight):
    model = ccm.parse(f"set T  var y[T]: {{a, b, o}}  score u[i in T] on y[i]  {term}")
    Y = brute.every(10, 3)
    runs = sum(
        (Y[:, i] == 0) & (Y[:, k] == 1) & (Y[:, i + 1 : k] == 2).all(axis=1)
        for i, k in itertools.combinations(range(10), 2)
    )
    for seed in range(3):
        scores = brute.table(np.random.default_rng(seed), 10, 3)
        ilp = model.compile({"u": scores})
        assert "which leads from state" in str(ilp)
        assert relaxed_optimum(ilp) == pytest.approx((brute.unary(scores, Y) + weight * runs).max())
