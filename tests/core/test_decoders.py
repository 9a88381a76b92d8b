"""Each decoder against brute force, at sizes that reach it."""

import functools
import itertools
import math
import re

import judge
import numpy as np
import pytest
from core import brute, routes
from core.brute import constraint, cost, every, table, unary
from judge import generator

import ccm
from ccm.core import graphs
from ccm.ground.build import ground
from ccm.inference.pipeline import narrowed
from ccm.inference.sums import sum_out
from ccm.model import context_of, ground_instance

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

TAGS, (A, B, C) = ["A", "B", "C"], range(3)
CHAIN = """
set T
set Tag = {A, B, C}
var y[T]: Tag outside none
score emit[i in T] on y[i]
score move on y[i-1], y[i] for i in T where i > 0
"""


def runs_of(tag, Y):
    return np.count_nonzero(np.diff((tag == Y).astype(int), prepend=0) == 1, axis=1)


@functools.cache
def mismatches(pattern, n):
    return np.array(
        [not re.fullmatch(pattern, "".join(y)) for y in itertools.product(TAGS, repeat=n)]
    )


# Each formula, with its violations in each assignment.
COUNTS = {
    "count(y[i] == A for i in T) == 2": lambda Y: (Y == A).sum(1) != 2,
    "count(y[i] == A for i in T) >= 5": lambda Y: (Y == A).sum(1) < 5,
    "1 <= count(y[i] != C for i in T) < 4": lambda Y: ~np.isin((Y != C).sum(1), [1, 2, 3]),
    "sum((i + 1) * (y[i] == C) for i in T) > 17": lambda Y: (
        (Y == C) @ np.arange(1, Y.shape[1] + 1) <= 17
    ),
    "count(y[i] == A for i in T) == count(y[i] == B for i in T) + 1": lambda Y: (
        (Y == A).sum(1) != (Y == B).sum(1) + 1
    ),
    "forall t in Tag: count(y[i] == t and y[i-1] != t for i in T) <= 1": lambda Y: sum(
        runs_of(tag, Y) > 1 for tag in (A, B, C)
    ),
    "exists i in T: y[i] == B and y[i+1] == B": lambda Y: (
        ~((Y[:, 1:] == B) & (Y[:, :-1] == B)).any(1)
    ),
}
SKIP = "forall i in T where i > 1: y[i] != y[i-2]"
PATTERN = 'pattern(y, "A* (B C+)+ .?")'
OTHER_PATTERN = 'pattern(y, "([^A] [A B] | C)*")'
RULES = {
    **COUNTS,
    SKIP: lambda Y: (Y[:, 2:] == Y[:, :-2]).sum(1),
    PATTERN: lambda Y: mismatches("A*(BC+)+.?", Y.shape[1]),
    OTHER_PATTERN: lambda Y: mismatches("([^A][AB]|C)*", Y.shape[1]),
}
TWO, _, FEW, WEIGHTED, _, ONE_RUN, DOUBLE = COUNTS
MIXTURES = [
    {},
    {PATTERN: None},
    {OTHER_PATTERN: None},
    {PATTERN: None, OTHER_PATTERN: None},
    {SKIP: 0.7},
    {PATTERN: None, TWO: None},
    {OTHER_PATTERN: None, SKIP: 0.7, WEIGHTED: 1.5},
    {ONE_RUN: 0.6, DOUBLE: 1.5},
    {ONE_RUN: None, FEW: -0.5, TWO: None},
]


def chain(rules, sizes, seed=0):
    """A model with these rules and penalties, and an instance and its objectives for each size."""
    rng, cases = np.random.default_rng(seed), []
    for n in sizes:
        emit, move, Y = table(rng, n, 3), table(rng, 3, 3), every(n, 3)
        objectives = unary(emit, Y) + move[Y[:, :-1], Y[:, 1:]].sum(1)
        objectives -= sum(cost(RULES[rule](Y), penalty) for rule, penalty in rules.items())
        cases.append(({"emit": emit, "move": move}, objectives))
    return ccm.parse(CHAIN + "".join(itertools.starmap(constraint, rules.items()))), cases


def assert_reached(method, counts, least):
    for methods in counts:
        assert methods[method] >= least, methods


@pytest.mark.parametrize("penalty", [None, 0.8, -0.8])
@pytest.mark.parametrize("rule", COUNTS)
def test_chains_with_a_count(rule, penalty):
    model, cases = chain({rule: penalty}, [8, 1, 0, 8, 3, 7, 8, 8])
    counts = brute.methods_of(model, cases, TAGS)
    assert all(methods.keys() <= {"argmax", "dp"} for methods in counts), counts
    assert_reached("dp", counts, 5)


@pytest.mark.parametrize("rules", MIXTURES)
def test_chains_with_patterns_and_several_rules(rules):
    model, cases = chain(rules, [8, 1, 0, 8, 3, 7, 8, 8])
    assert_reached("dp", brute.methods_of(model, cases, TAGS), 5)


@pytest.mark.parametrize("values", [2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70])
def test_viterbi_at_every_width_of_the_vector_kernels(values):
    rng = np.random.default_rng(values)
    model = ccm.parse(CHAIN.replace("{A, B, C}", f"1..{values}"))
    emit, move = table(rng, 30, values), table(rng, values, values)
    best = total = emit[0]
    for row in emit[1:]:
        best = (best[:, None] + move).max(0) + row
        total = np.logaddexp.reduce(total[:, None] + move) + row
    data = {"emit": emit, "move": move}
    result = routes.core(model, data)
    assert (result.method, result.objective) == ("dp", pytest.approx(best.max()))
    assert model.marginals(data).log_z == pytest.approx(np.logaddexp.reduce(total))


@pytest.mark.parametrize("spread", [0, 0.1, 1, 10])
@pytest.mark.parametrize("values", [9, 37])
def test_viterbi_passes_over_options_that_cannot_catch_up(values, spread):
    rng = np.random.default_rng(values)
    model = ccm.parse(CHAIN.replace("{A, B, C}", f"1..{values}"))
    emit, move = table(rng, 30, values).round(1), spread * rng.normal(size=(values, values))
    best = emit[0]
    for row in emit[1:]:
        best = (best[:, None] + move).max(0) + row
    result = routes.core(model, {"emit": emit, "move": move})
    assert (result.status, result.objective) == ("optimal", pytest.approx(best.max()))


GRAPH = """
set N
set Edges: (N, N)
input k: int
var y[N]: 0..k-1
score own[i in N] on y[i]
score pair[(i, j) in Edges] on y[i], y[j]
"""


def graph(rng, n, k, edges, strength=1.0):
    own, pair, Y = table(rng, n, k), strength * table(rng, len(edges), k, k), every(n, k)
    objectives = unary(own, Y) + sum(p[Y[:, i], Y[:, j]] for p, (i, j) in zip(pair, edges))
    return {"N": n, "Edges": edges, "k": k, "own": own, "pair": pair}, objectives


@pytest.mark.parametrize(("n", "k", "edges"), [(12, 2, 11), (12, 2, 40), (8, 3, 20), (5, 6, 10)])
def test_elimination_with_wide_buckets(n, k, edges):
    rng, model, pairs = (
        np.random.default_rng(n),
        ccm.parse(GRAPH),
        itertools.combinations(range(n), 2),
    )
    pairs = np.array(list(pairs))
    for _ in range(6):
        chosen = rng.permuted(rng.permutation(pairs)[:edges], axis=1).tolist()
        data, objectives = graph(rng, n, k, chosen)
        brute.methods_of(model, [(data, objectives)], range(k))
        problem = ground_instance(model, data, None)
        found = graphs.decode_directly(graphs.FactorGraphs(problem).chunk(), np.ones(1, bool))
        assert found.method[0] == "dp"
        assert found.objective[0] == found.bound[0] == pytest.approx(objectives.max())
        assert sum_out(problem).log_z[0] == pytest.approx(np.logaddexp.reduce(objectives))


@pytest.mark.parametrize(("n", "k"), [(16, 2), (10, 3), (7, 5)])
def test_message_passing_on_complete_graphs(n, k):
    rng, edges = np.random.default_rng(n), list(itertools.combinations(range(n), 2))
    cases = [graph(rng, n, k, edges, strength) for strength in [0.05, 0.1, 0.2, 1.0] * 2]
    assert_reached("dual", brute.methods_of(ccm.parse(GRAPH), cases, range(k)), 1)


TREE = """
input n: int
set Words = 1..n
var y[Words]: 0..n
score arc[m in Words] on y[m]
constraint: tree(y)
"""
PROJECTIVE = "\nconstraint: projective(y)"
ONE_ROOT = "\nconstraint: count(y[m] == 0 for m in Words) == 1"
LABELS = """
var label[Words]: {root, left, right}
score kind[m in Words] on y[m], label[m]
constraint: forall m in Words: label[m] == root <-> y[m] == 0
"""
each_tree = pytest.mark.parametrize(
    ("rules", "method"),
    [
        ("", "edmonds"),
        (ONE_ROOT, "edmonds"),
        (PROJECTIVE, "eisner"),
        (PROJECTIVE + ONE_ROOT, "eisner"),
    ],
    ids=["edmonds", "edmonds-one-root", "eisner", "eisner-one-root"],
)
ARCS = {
    "distinct": lambda rng, n: rng.normal(size=(n, n + 1)),
    "tied": lambda rng, n: rng.integers(0, 3, (n, n + 1)).astype(float),
    "forbidden": lambda rng, n: table(rng, n, n + 1, forbidden=0.35),
    "masked": lambda rng, n: np.maximum(table(rng, n, n + 1, forbidden=0.35), -1e30),
}


@functools.cache
def tree_costs(rules, n):
    Y = every(n, n + 1)
    is_allowed = brute.is_tree(Y)
    if PROJECTIVE in rules:
        is_allowed[is_allowed] = brute.is_projective(Y[is_allowed])
    if ONE_ROOT in rules:
        is_allowed &= (Y == 0).sum(1) == 1
    return cost(~is_allowed, None)


def tree_objectives(rules, arc):
    sums = functools.reduce(np.add.outer, arc)
    return sums.ravel() - tree_costs(rules, len(arc))


@each_tree
@pytest.mark.parametrize("kind", ARCS)
def test_trees(rules, method, kind):
    rng, model = np.random.default_rng(0), ccm.parse(TREE + rules)
    for n, count, least in [(1, 3, 0), (2, 5, 0), (4, 5, 0), (6, 20, 8)]:
        arcs = [ARCS[kind](rng, n) for _ in range(count)]
        cases = [({"n": n, "arc": arc}, tree_objectives(rules, arc)) for arc in arcs]
        assert_reached(method, brute.methods_of(model, cases, range(n + 1)), least)


@each_tree
def test_trees_with_labels_on_their_arcs(rules, method):
    rng, n, cases = np.random.default_rng(0), 6, []
    for _ in range(10):
        arc, kind = table(rng, n, n + 1), table(rng, n, n + 1, 3)
        labelled = arc + np.column_stack([kind[:, 0, 0], kind[:, 1:, 1:].max(2)])
        cases.append(({"n": n, "arc": arc, "kind": kind}, tree_objectives(rules, labelled)))
    model = ccm.parse(TREE + rules + LABELS)
    assert_reached(method, brute.methods_of(model, cases, range(n + 1)), 5)


@each_tree
def test_trees_with_given_heads(rules, method):
    rng, n, model, methods = np.random.default_rng(0), 6, ccm.parse(TREE + rules), []
    for _ in range(30):
        arc = table(rng, n, n + 1)
        heads = [int(rng.integers(n + 1)) if rng.random() < 0.25 else None for _ in range(n)]
        is_open = [[given in (None, head) for head in range(n + 1)] for given in heads]
        objectives = tree_objectives(rules, np.where(is_open, arc, -math.inf))
        for route in (routes.core, routes.arrays):
            result = route(model, {"n": n, "arc": arc}, given={"y": heads})
            brute.assert_best(result, objectives, range(n + 1))
            methods.append(result.method)
    assert methods.count(method) >= 20


@each_tree
def test_larger_trees_agree_with_the_ilp(rules, method):
    rng, model = np.random.default_rng(1), ccm.parse(TREE + rules)
    for n in (7, 9):
        data = {"n": n, "arc": table(rng, n, n + 1)}
        data["arc"][[0, 1], [2, 1]] = 4  # The best heads make a cycle.
        result, expected = routes.core(model, data), model.solve(data, solver="highs")
        assert (result.method, result.objective) == (method, pytest.approx(expected.objective))


def chunk_of(model, data):
    """The core's graph, and the mask of the variables that are no `outside` constant."""
    problem = ground_instance(model, data, None)
    return graphs.FactorGraphs(problem).chunk(), ~problem.domains.is_outside


def rows_of(options, is_own, values):
    own = options.reshape(-1, len(is_own))[:, is_own]
    return np.ravel_multi_index(own.T, (values,) * is_own.sum())


@pytest.mark.parametrize("rules", MIXTURES + [{rule: None} for rule in COUNTS])
def test_k_best(rules):
    model, cases = chain(rules, [8, 7, 2], seed=1)
    for data, objectives in cases:
        expected = np.sort(objectives[objectives > -math.inf])[::-1][:25]
        chunk, is_own = chunk_of(model, data)
        options, found = chunk.best_k(0, 25, math.inf)
        rows = rows_of(options, is_own, 3)
        assert len(set(rows)) == len(expected)
        assert found == pytest.approx(expected) and objectives[rows] == pytest.approx(expected)
        assert [each.objective for each in model.top_k(data, 25)] == pytest.approx(expected)


@pytest.mark.parametrize("rules", MIXTURES + [{rule: 0.8} for rule in COUNTS])
def test_marginals_of_options_and_of_joint_cells(rules):
    model, cases = chain(rules, [8, 7, 2], seed=1)
    for data, objectives in cases:
        (chunk, is_own), Y = chunk_of(model, data), every(len(data["emit"]), 3)
        ids, pairs = is_own.nonzero()[0], np.array([[0, 1], [Y.shape[1] - 1, 0]])
        [log_z], _, [joint] = chunk.marginals(np.array([0]), [ids[pairs]])
        assert log_z == pytest.approx(np.logaddexp.reduce(objectives))
        if log_z > -math.inf:
            weights = np.exp(objectives - log_z)
            cells = [np.bincount(3 * Y[:, i] + Y[:, j], weights, 9) for i, j in pairs]
            assert joint == pytest.approx(np.concatenate(cells))
            found = model.marginals(data)
            assert found.exact
            assert found["y"] == pytest.approx(np.tensordot(weights, np.eye(3)[Y], 1))


@each_tree
@pytest.mark.parametrize("kind", ["distinct", "forbidden"])
def test_marginals_and_k_best_of_trees(rules, method, kind):
    rng, n, model = np.random.default_rng(2), 6, ccm.parse(TREE + rules)
    for _ in range(2):
        data = {"n": n, "arc": ARCS[kind](rng, n)}
        objectives, found = tree_objectives(rules, data["arc"]), model.marginals(data)
        assert found.exact and found.log_z == pytest.approx(np.logaddexp.reduce(objectives))
        weights = np.exp(objectives - found.log_z)
        expected = [np.bincount(heads, weights) for heads in every(n, n + 1).T]
        assert found["y"] == pytest.approx(np.array(expected), abs=1e-9)
        best = np.sort(objectives[objectives > -math.inf])[::-1][:5]
        assert [each.objective for each in model.top_k(data, 5)] == pytest.approx(best)


@pytest.mark.parametrize("rules", [{}, {PATTERN: None}, {SKIP: 0.7}, {TWO: None}, {ONE_RUN: 0.6}])
def test_samples_come_with_their_log_probabilities(rules):
    model, [(data, objectives)] = chain(rules, [8], seed=1)
    (chunk, is_own), count = chunk_of(model, data), 4000
    options, logs = chunk.draw(0, count, 7)
    rows, expected = rows_of(options, is_own, 3), objectives - np.logaddexp.reduce(objectives)
    assert logs == pytest.approx(expected[rows])
    assert np.bincount(rows, minlength=3**8) / count == pytest.approx(np.exp(expected), abs=0.03)
    assert (chunk.draw(0, count, 7)[0] == options).all()
    assert (chunk.draw(0, count, 8)[0] != options).any()


@pytest.mark.parametrize("seed", range(2000, 2020))
def test_log_z_of_any_model_is_exact_or_not_given(seed):
    text, instances = generator.batch(seed, 3)
    problem = ground(context_of(ccm.parse(text)), instances)
    sums, sign = sum_out(narrowed(problem)[0]), -1 if problem.program.minimize else 1
    for data, log_z, is_exact in zip(instances, sums.log_z, sums.exact):
        worth = [sign * solution.objective for solution in judge.solutions(text, data)]
        expected = np.logaddexp.reduce([-math.inf, *worth]) if is_exact else math.nan
        assert log_z == pytest.approx(expected, nan_ok=True)
