"""Marginals by each method, against the cases and the judge."""

import json
import math

import judge
import numpy as np
import pytest
from judge import generator
from test_cases import EXAMPLES, RANDOM

import ccm
from ccm.ground.build import ground
from ccm.ground.evaluate.domains import Assignment
from ccm.inference import marginals as module
from ccm.inference import queries, sampling
from ccm.inference.marginals import expectations
from ccm.inference.ranking import best_k
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

TREE = """
input n: int
set Words = 1..n
var head[Words]: 0..n
score arc[m in Words] on head[m]
constraint: tree(head)
"""
ONE_ROOT = "constraint: count(head[m] == 0 for m in Words) == 1\n"
ORDER = """
set T
var place[T]: T
score s[i in T] on place[i]
constraint: alldifferent(place[i] for i in T)
"""


def marginals(text, data, **options):
    return queries.marginals(context_of(ccm.parse(text)), data, **options)


def by_judge(text, data, name, width):
    solutions = judge.solutions(text, data)
    worth = np.array([each.objective for each in solutions])
    log_z = np.logaddexp.reduce(worth)
    chosen = np.eye(width)[[each.values[name] for each in solutions]]
    return log_z, np.tensordot(np.exp(worth - log_z), chosen, 1)


@pytest.fixture
def no_enumeration(monkeypatch):
    monkeypatch.setattr(module, "_ALWAYS_ENUMERATED", 0)
    monkeypatch.setattr(module, "_CELLS_TO_ENUMERATE", 0)


@pytest.mark.parametrize("case", EXAMPLES[1::2] + RANDOM[1::20])
def test_cases(case):
    context = context_of(ccm.parse(case["model"]))
    found = queries.marginals(context, case["data"])
    assert found.exact and found.feasible == (case["status"] == "optimal")
    json.dumps(found.to_dict(), allow_nan=False)
    if found.feasible and case["solutions"] <= 60:
        outcomes = best_k(ground(context, [case["data"]]), 1000)
        assert len(outcomes) == case["solutions"]
        assert found.log_z == pytest.approx(np.logaddexp.reduce([o.objective[0] for o in outcomes]))


@pytest.mark.parametrize("seed", range(20))
def test_chunks_with_blocks(seed):
    text, instances = generator.batch(seed, 3)
    problem = ground(context_of(ccm.parse(text)), instances)
    domains, blocks = (
        problem.domains,
        [block for block in problem.materialised if not block.is_hard],
    )
    found, sign = expectations(problem, blocks, sample=False), 1 - 2 * problem.program.minimize
    worth = [[sign * s.objective for s in judge.solutions(text, data)] for data in instances]
    assert found.exact.all()
    assert found.log_z == pytest.approx([np.logaddexp.reduce([-math.inf, *w]) for w in worth])
    first, options = domains.size.cumsum() - domains.size, np.zeros(domains.size.sum())
    means = [np.zeros(block.size) for block in blocks]
    for outcome in best_k(problem, 1000):
        weight = np.exp(outcome.objective - np.nan_to_num(found.log_z))
        options[first + outcome.choice] += weight[domains.instance]
        for block, mean in zip(blocks, means):
            values = block.node.values(Assignment(domains, outcome.choice))
            mean += weight[block.instance] * np.tanh(values * 1.0)
    is_feasible = np.isfinite(found.log_z)
    kept = (is_feasible[domains.instance] & ~domains.is_outside).repeat(domains.size)
    assert found.options[kept] == pytest.approx(options[kept], abs=1e-9)
    for block, mean, (rows, values, chances) in zip(blocks, means, found.of_blocks):
        own = np.bincount(rows, np.tanh(values * 1.0) * chances, block.size)
        assert own * is_feasible[block.instance] == pytest.approx(mean, abs=1e-9)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("rule", ["", ONE_ROOT])
@pytest.mark.parametrize("seed", range(4))
def test_matrix_tree(no_enumeration, seed, rule, scale):
    rng = np.random.default_rng(seed)
    arcs = rng.normal(size=(4, 5)) * scale
    arcs[seed, 1:] = -math.inf if seed % 2 else arcs[seed, 1:]
    data = {"n": 4, "arc": arcs.tolist()}
    found, (log_z, table) = marginals(TREE + rule, data), by_judge(TREE + rule, data, "head", 5)
    assert found.exact and found.log_z == pytest.approx(log_z)
    assert found["head"] == pytest.approx(table, abs=1e-9)


@pytest.mark.parametrize(("rule", "trees"), [("", 31**29), (ONE_ROOT, 30**29)])
def test_cayleys_formula(rule, trees):
    found = marginals(TREE + rule, {"n": 30, "arc": np.zeros((30, 31))})
    assert found.exact and found.log_z == pytest.approx(math.log(trees))


def test_each_part_gets_its_own_method():
    text = TREE + "var x[1..40]: bool\nconstraint: forall i in 2..40: not (x[i-1] and x[i])"
    found = marginals(text, {"n": 9, "arc": np.zeros((9, 10))})
    assert found.exact and found.log_z == pytest.approx(math.log(10**8 * 267_914_296))


def test_a_hundred_thousand_assignments_are_enumerated():
    text = "var x[1..17]: bool\nconstraint: count(x[i] for i in 1..17) % 2 == 0"
    found = marginals(text, {})
    assert found.exact and found.log_z == pytest.approx(16 * math.log(2))


@pytest.mark.parametrize("by_importance", [True, False])
def test_sampling_crosses_between_permutations(no_enumeration, monkeypatch, by_importance):
    # The core would take so small a rule as one table.
    monkeypatch.setattr("ccm.core.graphs._Terms.of", lambda _, node: np.full(node.size, -1))
    monkeypatch.setattr(queries._Query, "_summed", lambda *_: None)
    if not by_importance:
        monkeypatch.setattr(sampling, "_weighed_draws", lambda *_: None)
    data = {"s": np.random.default_rng(0).normal(size=(5, 5)).tolist()}
    found, (log_z, table) = marginals(ORDER, data), by_judge(ORDER, data, "place", 5)
    assert not found.exact and found.log_z == pytest.approx(log_z, abs=0.2)
    assert found["place"] == pytest.approx(table, abs=0.04)
    assert by_importance or (marginals(ORDER, data)["place"] == found["place"]).all()
    refused = expectations(ground(context_of(ccm.parse(ORDER)), [data]), sample=False)
    assert not refused.exact[0] and math.isnan(refused.log_z[0]) and not refused.options.any()


def test_infeasible(no_enumeration):
    found = marginals(ORDER + "constraint: place[0] == place[1]", {"s": np.zeros((5, 5))})
    assert found.exact and found.to_dict() == {"status": "infeasible"}
    with pytest.raises(KeyError, match="infeasible"):
        found["place"]


def test_axes_follow_the_declarations():
    text = """
    set T
    set Tag = {A, B, C}
    var y[i, j in T where i < j]: Tag
    meso m on y[0, 1] with domains = 2, constraints = 0
    """
    found = marginals(text, {"T": 2, "m": [["C", 0.6], ["A", 0.4]], "id": 7})
    assert found["y"].shape == (2, 2, 3) and np.isnan(found["y"][1]).all()
    assert found.labels == {"y": ["A", "B", "C"]}
    assert found.to_dict()["marginals"] == {"y": [[None, [0.5, 0, 0.5]], [None, None]]}


def test_given_values_condition():
    found = marginals(TREE, {"n": 3, "arc": np.zeros((3, 4))}, given={"head": [2, None, 1]})
    assert found["head"] == pytest.approx(np.eye(4)[[2, 0, 1]])
