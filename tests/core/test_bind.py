"""`Model.bind`, which must act as `common` does, wherever the model goes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from core import routes
from judge import generator

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

TEXT = """
set T
set Tag
input most: int
var tag[T]: Tag
score emit[i in T] on tag[i]
score move on tag[i-1], tag[i] for i in T where i > 0
constraint few: count(tag[i] == "B" for i in T) <= most
"""
MODEL = ccm.parse(TEXT)
SHARED = {"Tag": ["A", "B"], "most": 1, "move": [[0.0, -0.5], [0.25, 0.0]]}
DATA = {"emit": [[0.0, 2.0], [0.0, 3.5], [1.0, 2.0]]}
BOUND = MODEL.bind(SHARED)


def test_it_gives_a_new_model_that_solves_as_common_does():
    result = routes.core(BOUND, DATA)
    assert (result.objective, result["tag"]) == (4.25, ["A", "B", "A"])
    assert result == MODEL.solve(DATA, SHARED)
    with pytest.raises(ccm.DataError):
        MODEL.solve(DATA)


@pytest.mark.parametrize("form", [lambda rows: [*map(list, rows)], np.array, pd.DataFrame])
@pytest.mark.parametrize("solves_first", [False, True])
def test_it_copies(form, solves_first):
    shared = {"Tag": ["A", "B"], "most": 1, "move": form(SHARED["move"])}
    model = MODEL.bind(shared)
    if solves_first:
        model.solve(DATA)
    shared["Tag"].reverse()
    shared["most"] = 3
    getattr(shared["move"], "iloc", shared["move"])[0] = [50.0, 50.0]
    assert model.solve(DATA) == BOUND.solve(DATA)
    assert model.solve(DATA, solver="highs").objective == 4.25


@pytest.mark.parametrize(
    "override",
    [
        {"most": 3},
        {"move": [[9, 0], [0, 0]]},
        {"Tag": ["B", "A"]},
        {"Tag": ["A", "B", "C"], "move": np.eye(3), "emit": [[0, 1, 2]] * 2},
    ],
)
def test_an_instance_and_common_win(override):
    model, usual = MODEL.bind(SHARED), BOUND.solve(DATA)
    expected, rest = MODEL.solve(SHARED | DATA | override), {} if "emit" in override else DATA
    assert expected.values != usual.values
    for _ in range(2):
        assert routes.core(model, rest | override) == expected
        assert routes.core(model, rest, common=override) == expected
        assert routes.core(model, rest | override, common=SHARED) == expected
        assert routes.core(model, DATA) == usual
    instances = [DATA, rest | override] * 20
    for jobs in (1, 2):
        assert list(model.solve_many(instances, jobs=jobs)) == [usual, expected] * 20
        assert list(model.solve_many([rest] * 3, override, jobs=jobs)) == [expected] * 3


def test_a_null_hides_a_bound_key_as_it_does_one_of_common():
    model = ccm.parse("input k: int = 1  var x: 0..9  maximize x  constraint: x <= k")
    bound = model.bind({"k": 5})
    assert [bound.solve(data)["x"] for data in ({}, {"k": None}, {})] == [5, 1, 5]
    assert [model.bind({"k": None}).solve(data)["x"] for data in ({}, {"k": 3})] == [1, 3]


def test_a_set_that_is_read_off_a_bound_array_follows_the_instance():
    model = ccm.parse("""
        set T  input first[T]: int = 0  input w[T]: int = 1  var x[T]: bool
        maximize sum((w[i] + first[i]) * x[i] for i in T)
    """)
    shared = {"w": [1, -1]}
    bound = model.bind(shared)
    instances = [{}, {"w": [2, 2, -1]}, {"T": ["a", "b"]}, {"first": [1, 5]}, {"T": 3}]
    instances += [{"first": {"a": 1, "b": 5}}, {"first": [1]}, {"w": None, "first": [1]}, {}]
    for data in instances * 2:
        expected = routes.error_or_result(ccm.Model.solve, model, shared | data)
        assert routes.error_or_result(ccm.Model.solve, bound, data) == expected


@pytest.mark.parametrize("seed", range(4000, 4016))
def test_any_instance_over_any_bound_one(seed):
    text, (shared, *instances) = generator.batch(seed, 4)
    model = ccm.parse(text)
    bound = model.bind(shared)
    for data in [*instances, *({key: value} for key, value in instances[0].items()), {}]:
        expected = routes.error_or_result(ccm.Model.solve, model, shared | data)
        found = routes.error_or_result(ccm.Model.solve, bound, data)
        if isinstance(expected, tuple):
            assert found == expected
        else:
            assert found.objective == pytest.approx(expected.objective, abs=1e-6)


def test_it_chains_and_the_later_binding_wins():
    first = MODEL.bind({"Tag": SHARED["Tag"], "most": 0})
    assert first.bind({"move": SHARED["move"], "most": 1}).solve(DATA) == BOUND.solve(DATA)
    assert first.solve(DATA | {"move": SHARED["move"]})["tag"] == ["A", "A", "A"]
    assert BOUND.bind(DATA).solve() == BOUND.bind({}).solve(DATA) == BOUND.solve(DATA)


def test_it_survives_pickling_and_extending():
    expected = BOUND.solve(DATA)
    assert pickle.loads(pickle.dumps(BOUND)).solve(DATA) == expected
    assert BOUND.extend('constraint: tag[1] == "A"').solve(DATA)["tag"] == ["B", "A", "A"]


@pytest.mark.parametrize("method", ["local", "perceptron"])
def test_it_survives_training_and_is_not_saved(method, tmp_path):
    model = ccm.parse(
        TEXT.replace("on tag[i]\n", "on tag[i] learn from word[i]\n").replace(
            "input most", "input word[T]: str  input most"
        )
    )
    examples = [{"word": list(w), "tag": list(w.upper())} for w in ("aab", "baa", "aba")] * 3
    data, unbound = {"word": ["a", "b", "b"]}, model.fit(examples, SHARED, method=method)
    expected = unbound.solve(data, SHARED)
    assert expected["tag"].count("B") == 1
    trained = model.bind(SHARED).fit(examples, method=method)
    assert routes.core(trained, data) == routes.core(unbound.bind(SHARED), data) == expected
    assert trained.solve(data | {"most": 2})["tag"] == ["A", "B", "B"]
    assert repr(trained.predict(data)) == repr(unbound.predict(data, SHARED))
    trained.save(tmp_path / "model.ccmz")
    with pytest.raises(ccm.DataError):
        ccm.load(tmp_path / "model.ccmz").solve(data)


GOLD = {"tag": ["A", "B", "A"]}
CALLS = {
    "solve_many": lambda model, common: list(model.solve_many([DATA] * 3, common)),
    "threads": lambda model, common: list(model.solve_many([DATA] * 50, common, jobs=2)),
    "highs": lambda model, common: model.solve(DATA, common, solver="highs"),
    "amortize": lambda model, common: model.solve(DATA, common, amortize=True).values,
    "top_k": lambda model, common: model.top_k(DATA, 3, common),
    "marginals": lambda model, common: model.marginals(DATA, common).to_dict(),
    "evaluate": lambda model, common: model.evaluate(DATA, {"tag": ["B", "B", "A"]}, common),
    "explain": lambda model, common: str(model.explain(DATA, common)),
    "why_not": lambda model, common: str(model.why_not(DATA, 'tag[0] == "B"', common)),
    "compile": lambda model, common: str(model.compile(DATA, common)),
    "measure": lambda model, common: ccm.measure(model, [DATA | GOLD], common).to_dict(),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_sees_it(call):
    assert CALLS[call](BOUND, None) == CALLS[call](MODEL, SHARED)
    assert CALLS[call](BOUND, {"most": 2}) == CALLS[call](MODEL, SHARED | {"most": 2})


def test_worker_processes_see_it():
    results = BOUND.solve_many([DATA, DATA | {"most": 3}], solver="highs", jobs=2)
    assert [result.objective for result in results] == [4.25, 7.5]


def test_torch_sees_it():
    torch = pytest.importorskip("torch")
    from ccm.torch import decode, hinge_loss, likelihood_loss

    scores, gold = {"emit": torch.tensor([DATA["emit"]])}, {"tag": torch.tensor([[1, 0, 0]])}
    move = torch.tensor(SHARED["move"], requires_grad=True)
    model = MODEL.bind(SHARED | {"move": move})
    move.data += 5
    assert [result.objective for result in decode(model, scores)] == [4.25]
    for loss in (hinge_loss, likelihood_loss):
        assert loss(model, scores, gold) == loss(MODEL, scores, gold, common=SHARED) > 0


@pytest.mark.parametrize("argument", [None, [SHARED], "shared.json", 3])
def test_it_takes_only_a_mapping(argument):
    with pytest.raises(ccm.DataError, match="`bind` takes a mapping"):
        MODEL.bind(argument)


@pytest.mark.parametrize(
    "damage", [{"most": "one"}, {"Tag": ["A", "A"]}, {"move": [[1, 2, 3]]}, {"move": object()}]
)
def test_faulty_bound_data_gives_the_usual_error_unless_it_is_overridden(damage):
    expected = routes.error_or_result(routes.arrays, MODEL, SHARED | DATA | damage)
    model = MODEL.bind(SHARED | damage)
    assert expected[0] is ccm.DataError
    assert routes.error_or_result(ccm.Model.solve, model, DATA) == expected
    assert model.solve(DATA | SHARED).objective == 4.25
