"""`weight = learned`: its meaning, its gradients, and the ways to fit it."""

import itertools
import json

import numpy as np
import pytest
from saved.toy import BASE, BIO, sentences, trigrams
from scipy import special
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.learn.structured import losses
from ccm.learn.structured.core_batches import CoreBatch, engine_for
from ccm.learn.structured.minibatches import SCALARS, Parameters, cut_batches
from ccm.learn.task import Task, gather_statistics
from ccm.model import context_of

TWO = """
var y: {"a", "b", "c"}
score sharp on y with weight = learned
score noise on y with weight = learned
constraint not_c: y != "c" penalty learned
"""
CHAIN = """
set Tokens
var tag[Tokens]: {"B", "I", "O"}
score emit[i in Tokens] on tag[i] with weight = learned
score move on tag[i-1], tag[i] for i in Tokens where i > 0 with weight = learned
score same[i in Tokens where i > 0] on tag[i] == tag[0] with weight = learned
constraint bio: forall i in Tokens where i > 0: tag[i] == "I" -> tag[i-1] != "O"
constraint few: count(tag[i] == "B" for i in Tokens) <= 1 penalty learned
"""
PAIRS = """
meso pair[i in Tokens where i > 0] on tag[i-1], tag[i]
    with weight = learned, domains = 0, constraints = 2, parts = true
"""


def drawn(count):
    """The gold follows 0.25 × `sharp`, and a penalty of 1."""
    random = np.random.default_rng(0)
    sharp, noise = 6 * random.normal(size=(2, count, 3))
    chances = special.softmax(sharp / 4 - [0, 0, 1], axis=1)
    return [
        {"sharp": s.tolist(), "noise": n.tolist(), "y": "abc"[random.choice(3, p=p)]}
        for s, n, p in zip(sharp, noise, chances)
    ]


def chains():
    random, made = np.random.default_rng(0), []
    for tags in ("BIO", "OBB", "BO"):
        emit = random.normal(size=(len(tags), 3))
        emit[-1, 1] = -np.inf
        pairs = [[list(p), random.random()] for p in ("BI", "BO", "OB")]
        tables = {"emit": emit, "move": random.normal(size=(3, 3)), "pair": [pairs] * len(tags)}
        made.append(tables | {"same": random.normal(size=len(tags)), "tag": list(tags)})
    return made


def brute_force(model, example, loss):
    tags = list(itertools.product("BIO", repeat=len(example["tag"])))
    found = [model.evaluate(example, {"tag": list(each)}) for each in tags]
    objectives = np.array([each.objective if each.feasible else -np.inf for each in found])
    wrong = (np.array(tags) != example["tag"]).sum(axis=1)
    rival = (objectives + wrong).max() if loss == "hinge" else special.logsumexp(objectives)
    return rival - objectives[wrong == 0][0]


@pytest.mark.parametrize("loss", ["hinge", "likelihood"])
@pytest.mark.parametrize("route", ["core", "arrays", "mesos"])
def test_gradients_match_finite_differences(route, loss):
    model, examples = ccm.parse(CHAIN + PAIRS * (route == "mesos")), chains()
    task = Task.of(context_of(model), examples, None, 0)
    parameters = Parameters(task, statistics := gather_statistics(task))
    [own] = cut_batches(task, parameters, statistics, np.arange(3), 3, lambda each: each)
    if route == "core":
        batch = CoreBatch(engine_for(task, parameters, statistics), task, parameters, own)
        batch._on_arrays = None
    else:
        batch = own.ground(task.context, parameters)

    def at(changes):
        parameters.weights[SCALARS].values[:, 0] = changes
        return batch.differentiate(getattr(losses, loss), np.inf)

    changes = np.array([0.4, -1, -1.6, 0.7, 0.3])[: len(parameters.scalars)]  # `emit` weighs 0.
    values, gradients = at(changes)
    scalars = parameters.present_scalars()
    assert values == pytest.approx([brute_force(model, e | scalars, loss) for e in examples])
    steps = 1e-6 * np.eye(len(changes))
    slopes = [(at(changes + step)[0] - at(changes - step)[0]).sum() / 2e-6 for step in steps]
    assert gradients[SCALARS][:, 0] == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize("loss", ["hinge", "likelihood"])
@pytest.mark.parametrize("text", [CHAIN, CHAIN + PAIRS], ids=["core", "arrays"])
def test_a_layer_owns_the_weights(text, loss):
    torch = pytest.importorskip("torch")
    from ccm.torch import Layer

    layer, examples = Layer(ccm.parse(text)).double(), chains()[:2]
    names = ["few", "emit_weight", "move_weight", "same_weight", "pair_weight"]
    names = names[: 4 + (PAIRS in text)]
    assert {n: v.item() for n, v in layer.state_dict().items()} == {n: n != "few" for n in names}
    for name, value in zip(names, [0.4, 0.8, -0.6, 0, 1.3]):
        getattr(layer, name).data.fill_(value)
    scores = {n: torch.tensor(np.array([e[n] for e in examples])) for n in ("emit", "move", "same")}
    scores["move"].requires_grad_()
    gold = {"tag": torch.tensor([[0, 1, 2], [2, 0, 0]])}
    data = [{"pair": each["pair"]} for each in examples] if PAIRS in text else None

    def value(*_):
        return getattr(layer, f"{loss}_loss")(scores, gold, data=data, reduction="sum")

    scalars = {name: each.item() for name, each in layer.state_dict().items()}
    expected = sum(brute_force(layer.model, each | scalars, loss) for each in examples)
    assert value().item() == pytest.approx(expected)
    assert torch.autograd.gradcheck(value, (*layer.parameters(), scores["move"]))
    best = [layer.model.solve(each | scalars)["tag"] for each in examples]
    assert [["BIO"[k] for k in row] for row in layer.decode(scores, data=data)["tag"]] == best


def test_plain_fit_finds_the_temperature_and_the_penalty(tmp_path):
    examples = drawn(1500)
    ccm.parse(TWO).fit(examples).save(tmp_path / "m.ccmz")
    loaded = ccm.load(tmp_path / "m.ccmz")
    found = loaded.predict({})
    assert found["sharp_weight"] == pytest.approx(0.25, abs=0.03)
    assert found["noise_weight"] == pytest.approx(0, abs=0.02)
    assert found["not_c"] == pytest.approx(1, abs=0.2)
    data = {"sharp": [4, 0, 0], "noise": [0, 0, 0]}
    assert loaded.solve(data).objective == pytest.approx(4 * found["sharp_weight"])
    assert loaded.solve(data | {"sharp_weight": 2}).objective == 8
    loaded.without("noise").save(tmp_path / "less.ccmz")
    assert ccm.load(tmp_path / "less.ccmz").predict({}).keys() == {"sharp_weight", "not_c"}


@pytest.mark.parametrize("method", ["perceptron", "ssvm", "crf"])
@pytest.mark.parametrize("constraints", [True, False])
def test_each_structured_method_tells_signal_from_noise(method, constraints):
    found = ccm.parse(TWO).fit(drawn(200), method=method, constraints=constraints).predict({})
    assert found["sharp_weight"] > 3 * abs(found["noise_weight"])


def test_without_exact_marginals_the_hinge_loss_is_used():
    model = ccm.parse(
        "set N  var x[N]: bool  score pull[i, j in N where i < j] on x[i] == x[j]\n"
        "score reversed[i in N] on x[i] with weight = learned"
    )
    random = np.random.default_rng(0)
    examples = [
        {"x": x, "reversed": 1 - 2 * x + random.normal(size=30), "pull": np.full((30, 30), 0.01)}
        for x in random.random((6, 30)) < 0.5
    ]
    with pytest.raises(ccm.ModelError, match="exact marginals"):
        model.fit(examples, method="crf")
    assert model.fit(examples).predict(examples[0])["reversed_weight"] < -0.5


def test_a_learned_table_is_weighed_on_examples_that_it_has_not_seen():
    random = np.random.default_rng(0)
    examples = [{"word": f"w{k}", "y": bool(random.random() < 0.5)} for k in range(200)]
    model = ccm.parse(
        "input word: str  var y: bool\n"
        "score rote on y with weight = learned learn logistic(C = 100) from word\n"
        "score given on y with weight = learned"
    )
    examples = [e | {"given": (1 if e["y"] else -1) + random.normal()} for e in examples]
    # On the training examples, `rote` is always right, and would leave nothing to `given`.
    assert 1.2 < model.fit(examples).predict(examples[0])["given_weight"] < 4


@pytest.mark.parametrize("method", ["local", "perceptron", "crf"])
def test_a_misleading_meso_is_weighed_down_beside_a_learned_score(method):
    model = ccm.parse(
        f"{BASE}{BIO}score emit[i in Tokens] on tag[i] learn from word[i], word[i-1]\n"
        "meso wrong[i in Tokens] on tag[i] with weight = learned, domains = 0"
    )
    examples = [
        e | {"wrong": [[["B" if tag == "O" else "O", 1.0]] for tag in e["tag"]]}
        for e in sentences(24)
    ]
    trained = model.fit(examples, method=method)
    assert trained.predict(examples[0])["wrong_weight"] < 0.5
    assert sum(r["tag"] == e["tag"] for r, e in zip(trained.solve_many(examples), examples)) >= 20


def test_self_training_keeps_the_supervised_weights():
    model = ccm.parse(trigrams("knn(k = 1)").replace("with parts", "with weight = learned, parts"))
    first, second = (
        model.fit(sentences(8), **options).predict({"word": ["ada"]})["gram_weight"]
        for options in ({}, {"method": "codl", "unlabeled": sentences(5, 1), "rounds": 1})
    )
    assert first == second != 1


def test_the_command_and_the_estimator_fit_weights(tmp_path):
    from ccm.sklearn import Estimator

    examples = drawn(60)
    (tmp_path / "m.ccm").write_text(TWO)
    (tmp_path / "dev.jsonl").write_text("\n".join(map(json.dumps, examples)))
    paths = [str(tmp_path / name) for name in ("m.ccm", "dev.jsonl", "m.ccmz")]
    assert CliRunner().invoke(app, ["train", *paths[:2], "-o", paths[2]]).exit_code == 0
    estimator = Estimator(paths[0]).fit(examples)
    assert ccm.load(paths[2]).predict({}) == estimator.model_.predict({})
    assert estimator.score(examples) > 0.6


def test_learned_is_still_free_as_a_name():
    model = ccm.parse("input learned: real  var y: bool  score s on y with weight = learned")
    assert model.solve({"learned": 3, "s": 2}).objective == 6
    with pytest.raises(ccm.ModelError, match="nothing to train"):
        model.fit([{"learned": 3, "s": 2, "y": True}])


@pytest.mark.parametrize("other", ["input sharp_weight: real", "constraint sharp_weight: true"])
def test_the_key_of_a_weight_is_taken(other):
    for text in (TWO + other, other + TWO):
        with pytest.raises(ccm.ModelError, match="key for the learned weight of `sharp`"):
            ccm.parse(text)


@pytest.mark.parametrize(
    ("weight", "message"), [(None, "not trained"), (np.inf, "finite"), ("high", "sharp_weight")]
)
def test_a_missing_or_faulty_weight_is_an_error(weight, message):
    with pytest.raises(ccm.DataError, match=message):
        ccm.parse(TWO).solve(drawn(1)[0] | {"sharp_weight": weight, "noise_weight": 1, "not_c": 0})
