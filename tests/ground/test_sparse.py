"""Arrays over sparse pairs: the same answers as the dense layout, in memory for their entries."""

import json
import tracemalloc

import numpy as np
import pytest

import ccm
from ccm.cli.result_tables import probability_tables, tables
from ccm.ground import indexes

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

INDEX = "[a in L, b in R where (a, b) in Pairs]"
HEAD = f"set L  set R  set Pairs: (L, R)  input size{INDEX}: real = 1  var x{INDEX}: bool\n"
RULES = """
constraint left: forall a in L: count(x[a, b] for b in R where (a, b) in Pairs) <= 1
constraint right: forall b in R: sum(size[a, b] * x[a, b] for a in L where (a, b) in Pairs) <= 1
"""
MODEL = f"{HEAD} score s{INDEX} on x[a, b] {RULES}"
LEARNED = f"{HEAD} score s{INDEX} on x[a, b] learn from size[a, b] {RULES}"


def instance(n, seed=0, name=int):
    """Each member of L has two candidates, of which the first is its partner."""
    random = np.random.default_rng(seed)
    rows = {name(a): [name(a), name((a + 1) % n)] for a in range(n)}
    return {
        "L": list(rows),
        "R": n if name is int else list(rows),
        "Pairs": [(a, b) for a, row in rows.items() for b in row],
        "s": {a: dict(zip(row, random.normal(size=2).round(3))) for a, row in rows.items()},
        "size": {a: {row[1]: 0.5} for a, row in rows.items()},
        "x": {a: dict(zip(row, [True, False])) for a, row in rows.items()},
    }


@pytest.fixture
def both(monkeypatch):
    """Runs a function with dense layouts and with sparse ones."""

    def run(function):
        dense = function()
        with monkeypatch.context() as patch:
            patch.setattr(indexes, "SPARSITY", 0)
            patch.setattr(indexes, "SPARSE_FROM", -1)
            return dense, function()

    return run


def as_array(data):
    table = np.full((len(data["L"]),) * 2, np.nan)
    for a, b in data["Pairs"]:
        table[a, b] = data["s"][a][b]
    return table


@pytest.mark.parametrize(
    "form",
    [
        lambda data: data["s"],
        lambda data: json.loads(json.dumps(data["s"])),
        as_array,
        lambda data: as_array(data).tolist(),
        lambda data: np.stack([0 * as_array(data), as_array(data)], axis=-1),
    ],
)
def test_every_form_of_a_table_is_read_alike(form, both):
    batch = [data | {"s": form(data)} for data in (instance(4), instance(3, 1), instance(5, 2))]

    def answers():
        model = ccm.parse(MODEL)
        marginals = model.marginals(batch[0])
        results = list(model.solve_many(batch, solver="dp", given={"x": {0: {1: True}}}))
        assert {result.status for result in results} == {"optimal"}
        shown = tables(model, batch[0], None, results[0])
        shown += probability_tables(model, batch[0], None, marginals)
        return results, shown, np.nan_to_num(marginals["x"]).tolist(), str(model.compile(batch[1]))

    dense, sparse = both(answers)
    assert sparse == dense


@pytest.mark.parametrize(
    "change",
    [
        {"s": {0: {0: 1.0}}},
        {"s": {0: {7: 1.0}}},
        {"s": [[1.0] * 3] * 2},
        {"s": [[1.0] * 3, [1.0] * 3, [1.0] * 2]},
        {"s": {1: 4}},
        {"s": [[[0, 1, 2]] * 3] * 3},
        {"size": {2: {0: "large"}}},
    ],
)
def test_faulty_tables_get_the_same_message(change, both):
    def message():
        with pytest.raises(ccm.DataError) as caught:
            ccm.parse(MODEL).compile(instance(3) | change)
        return str(caught.value)

    dense, sparse = both(message)
    assert sparse == dense


@pytest.mark.parametrize("method", ["local", "perceptron"])
def test_training_and_prediction_agree(method, both):
    examples = [{k: v for k, v in instance(n).items() if k != "s"} for n in (3, 4, 5)]

    def learned():
        model = ccm.parse(LEARNED).fit(examples, method=method)
        found = [result.values for result in model.solve_many(examples)]
        return found, model.predict(examples[0])["s"].round(6).tolist()

    dense, sparse = both(learned)
    assert sparse == dense


def test_gradients_reach_a_dense_tensor(both):
    torch = pytest.importorskip("torch")
    from ccm.torch import hinge_loss

    data = [{k: v for k, v in instance(3).items() if k != "s"}] * 2

    def gradient():
        scores = torch.linspace(-1, 2, 18).reshape(2, 3, 3).requires_grad_()
        hinge_loss(ccm.parse(MODEL), {"s": scores}, None, data=data).backward()
        return scores.grad.tolist()

    dense, sparse = both(gradient)
    assert sparse == dense
    assert np.any(dense)


@pytest.mark.parametrize("name", [int, "r{}".format])
def test_past_the_limit_values_are_objects_that_read_back(name):
    data = instance(12, name=name)
    full, small = ccm.parse(MODEL), ccm.parse(MODEL, limits=ccm.Limits(max_cells=120))
    expected, result = (model.solve(data, solver="highs") for model in (full, small))
    assert result["x"] == {a: {b: expected["x"][a][b] for b in data["x"][a]} for a in data["x"]}
    assert small.solve(data).values == result.values
    values = json.loads(json.dumps(result.values))
    assert small.evaluate(data, values).objective == pytest.approx(expected.objective)
    assert small.solve(data, given=values).values == result.values
    assert "(the others are false)" in tables(small, data, None, result)[0]


def test_members_that_cannot_be_keys_are_refused_with_advice():
    text = "set S = {(i, i) for i in 1..20}  var x[p, q in S where p == q]: bool"
    with pytest.raises(ccm.LimitError, match=r"`x` would have 400 places.*set Pairs"):
        ccm.parse(text, limits=ccm.Limits(max_cells=100)).solve()


def test_clusters_of_objects_include_the_members_with_no_entry():
    text = """var link[i, j in 0..29 where j == i + 1 and i < 2]: bool
        maximize link[0, 1] - link[1, 2]  constraint: clusters(link)"""
    text = "set T = 0..29 " + text.replace("0..29", "T")
    result = ccm.parse(text, limits=ccm.Limits(max_cells=100)).solve(solver="highs")
    assert result["link"] == {0: {1: True}, 1: {2: False}}
    assert result.clusters("link") == [0, *range(29)]


def test_memory_goes_by_the_entries():
    data, model = instance(1500), ccm.parse(MODEL)
    tracemalloc.start()
    try:
        found = model.evaluate(data, {"x": data["x"]})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.objective == pytest.approx(sum(row[a] for a, row in data["s"].items()))
    assert peak < 1500 * 1500 * 2  # One dense array of numbers takes 8 bytes for each pair.
