"""`clusters` on every back end, and `Result.clusters`."""

import copy
import json
import pickle

import judge
import numpy as np
import pytest
from core import routes
from judge import generator
from test_differential import assert_best
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.inference import batch, pipeline
from ccm.inference.request import Request
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

LINKS = """
set Records
set Pairs: (Records, Records)
var link[Pairs]: bool
score odds[p in Pairs] on link[p]
"""
MODEL = LINKS + "constraint same: clusters(link)"
# A cycle of five with no chord, whose weakest link has to go, and a record with no pair.
DATA = {
    "Records": ["z", "a", "b", "c", "d", "e"],
    "Pairs": [["a", "b"], ["c", "b"], ["c", "d"], ["d", "e"], ["a", "e"]],
    "odds": [3, 4, 1, 2, -5],
}
BEST = {"z": 0, "a": 1, "b": 1, "c": 1, "d": 2, "e": 2}


@pytest.mark.parametrize("seed", range(6))
def test_generated_models_in_chunks(seed):
    text, instances = generator.batch(seed, 4, generator.graphs.clusters)
    model, expected = ccm.parse(text), [judge.solutions(text, data) for data in instances]
    for solver in ("auto", "highs", "cutting_plane", "astar"):
        results, _ = batch.solve_chunk(context_of(model), instances, Request(solver=solver))
        for result, solutions in zip(results, expected, strict=True):
            assert_best(result, solutions)
    for data, solutions in zip(instances, expected):
        assert_best(model.solve(data), solutions)
        assert_best(routes.lp_stages(model, data), solutions)


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", *pipeline.METHODS])
def test_every_solver(solver):
    if solver == "cpsat":
        pytest.importorskip("ortools")
    result = ccm.parse(MODEL).solve(DATA, solver=solver)
    allowed = {tuple(each.values["link"]): each.objective for each in judge.solutions(MODEL, DATA)}
    assert result.objective == allowed[tuple(result["link"])]
    assert result.objective == 9 if result.status == "optimal" else result.status == "feasible"


def test_rankings():
    model, solutions = ccm.parse(MODEL), judge.solutions(MODEL, DATA)
    ranking = model.top_k(DATA, 6)
    assert [each.objective for each in ranking] == [each.objective for each in solutions[:6]]
    assert ranking[0].clusters("link") == BEST


@pytest.mark.parametrize("steps", [0, 300])
def test_marginals_with_cycles_listed_or_not(steps, monkeypatch):
    monkeypatch.setattr("ccm.constraints.clusters._STEPS_FOR_AN_ENTRY", steps)
    model = ccm.parse(MODEL)
    for rng in map(np.random.default_rng, range(10)):
        pairs = [divmod(int(k), 5) for k in rng.choice(25, 8, replace=False)]
        data = {"Records": 5, "Pairs": pairs, "odds": rng.normal(size=8).tolist()}
        solutions = judge.solutions(MODEL, data)
        weights = np.exp([each.objective for each in solutions])
        expected = weights @ np.array([each.values["link"] for each in solutions]) / weights.sum()
        assert model.marginals(data)["link"][:, 1] == pytest.approx(expected)


def test_marginals_of_many_small_groups_are_exact():
    pairs = [(a + k, b + k) for k in range(0, 90, 3) for a, b in [(0, 1), (1, 2), (0, 2)]]
    found = ccm.parse(MODEL).marginals({"Records": 90, "Pairs": pairs, "odds": [0] * 90})
    assert found.exact and found.log_z == pytest.approx(30 * np.log(5))


def test_evaluating_and_explaining():
    model, contradiction = ccm.parse(MODEL), {"link": [True, True, True, True, False]}
    assert model.evaluate(DATA, contradiction).violations == {"same": 1}
    assert "same" in str(model.explain(DATA))
    assert model.solve(DATA, given=contradiction).status == "infeasible"
    assert "clusters(link)" in str(model.explain(DATA, given=contradiction))
    assert "share a cluster" in str(model.compile(DATA))


def test_amortising_tells_graphs_apart():
    model, path = ccm.parse(MODEL), DATA | {"Pairs": [*DATA["Pairs"][:4], ["a", "z"]]}
    assert [model.solve(data, amortize=True).objective for data in (DATA, path)] == [9, 10]


def test_training_with_gold_clusters():
    model = ccm.parse(
        """
        set Words
        input word[Words]: str
        input group[Words]: int
        var link[i, j in Words where i < j]: bool
        score pair[i, j in Words where i < j] on link[i, j]
            learn from prefix(word[i], 1) == prefix(word[j], 1)
        constraint: clusters(link)
        gold: forall i, j in Words where i < j: link[i, j] <-> group[i] == group[j]
        """
    )
    examples = [{"word": ["ax", "by", "az", "bw"], "group": [0, 1, 0, 1]}] * 3
    for method in ("local", "perceptron"):
        result = model.fit(examples, method=method).solve({"word": ["c", "ca", "d", "cb"]})
        assert result.clusters("link") == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ("var x[A]: bool", "neither two indices"),
        ("var x[A, A, A]: bool", "neither two indices"),
        ("var x[A, A]: 0..1", "not Boolean"),
        ("var x[A, B]: bool", "pairs `A` with `B`"),
        ("var x[0..2, 0..3]: bool", "pairs `0..2` with `0..3`"),
        ("set P: (A, B) var x[P]: bool", "pairs `A` with `B`"),
        ("input x[A, A]: bool", "takes a Boolean variable array"),
    ],
)
def test_other_arrays_are_refused(declaration, reason):
    with pytest.raises(ccm.ModelError, match=reason):
        ccm.parse(f"set A set B {declaration} constraint: clusters(x)")


def test_the_word_stays_free():
    model = ccm.parse("var x: 0..3 def clusters(n) = n < 3 constraint: clusters(x) maximize x")
    assert model.solve()["x"] == 2


@pytest.mark.parametrize("route", routes.ROUTES.values())
def test_clusters_of_a_result_without_the_constraint(route):
    data = copy.deepcopy(DATA)
    result = route(ccm.parse(LINKS), data)
    data["Pairs"].reverse()
    data["Records"] = []
    for each in (pickle.loads(pickle.dumps(result)), result):
        assert each.clusters("link") == dict.fromkeys(BEST, 1) | {"z": 0}
    assert result == ccm.Result(**result.to_dict(), bound=10, method=result.method)


@pytest.mark.parametrize(
    ("index", "data", "expected"),
    [
        ("i, j in T where i < j", {"w": [1, 2, 1, 3, 2]}, [0, 1, 0, 2, 1]),
        ("i, j in T", {"w": {"b": 1, "c": 2, "a": 1}}, {"b": 0, "c": 1, "a": 0}),
        ("i, j in T", {"w": []}, []),
        ("(i, j) in {(a, b) for a, b in T where w[a] < 3}", {"w": [3, 2, 3, 2]}, [0, 1, 2, 1]),
        ("(i, j) in {(a, b) for a in T, b in 0..a}", {"w": [1, 2, 1]}, [0, 1, 0]),
        ("(i, j) in {(3, 1), (1, 0)}", {"w": [1, 2, 1, 2]}, {3: 0, 1: 0, 0: 1}),
    ],
)
def test_the_form_of_the_clusters(index, data, expected):
    model = ccm.parse(
        f"set T input w[T]: int var x[{index}]: bool "
        f"constraint: forall {index}: x[i, j] <-> w[i] == w[j]"
    )
    results = model.solve(data), model.solve({}, data), *model.solve_many([data], solver="highs")
    assert [result.clusters("x") for result in results] == [expected] * 3


def test_clusters_of_what_has_none():
    model = ccm.parse("set A set B var x[A, B]: bool input n: int constraint: n > 0")
    with pytest.raises(ccm.ModelError, match="no Boolean array over pairs of one set"):
        model.solve({"A": 2, "B": 2, "n": 1}).clusters("x")
    with pytest.raises(KeyError, match="infeasible"):
        model.solve({"A": 2, "B": 2, "n": 0}).clusters("x")


def test_the_command_gives_clusters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(MODEL)
    (tmp_path / "d.json").write_text(json.dumps(DATA))

    def solve(*options):
        return CliRunner().invoke(app, ["solve", "m.ccm", "d.json", "--clusters", *options])

    assert "a, b, c" in solve("link").stdout
    assert json.loads(solve("link", "--top", "1", "--json").stdout)["clusters"] == {"link": BEST}
    saved = ccm.parse(MODEL).solve(DATA).to_dict()
    (tmp_path / "out.jsonl.partial").write_text(json.dumps(saved) + "\n")
    solve("link", "-o", "out.jsonl", "--resume")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == saved | {"clusters": {"link": BEST}}
    assert "did you mean `link`" in solve("lnik").stderr
