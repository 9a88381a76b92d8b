"""Mesos that are trained with the rest."""

import numpy as np
import pytest
from saved.toy import BASE, BIO, sentences

import ccm
from ccm.learn.structured import losses
from ccm.learn.structured.minibatches import SCALARS, Parameters, make_batches
from ccm.learn.task import Task, gather_statistics
from ccm.model import context_of, remake

EXAMPLES = [
    {"word": ["a", "b", "c"], "tag": ["B", "I", "O"]},
    {"word": ["b", "a", "a"], "tag": ["O", "O", "B"]},
    {"word": ["c", "c"], "tag": ["B", "B"]},
]


@pytest.mark.parametrize("loss", [losses.hinge, losses.likelihood])
@pytest.mark.parametrize(
    "options",
    [
        "constraints = 2, parts = true, weight = learned learn",
        'constraints = all, ignore = {"O"}, weight = 1 + i learn svm per i',
    ],
)
def test_gradients_match_finite_differences(options, loss):
    model = ccm.parse(
        f"{BASE}{BIO}score move on tag[i-1], tag[i] for i in Tokens learn\n"
        f"meso pair[i in Tokens] on tag[i-1], tag[i] with domains = 0, {options} from word[i]"
    )
    task, random = Task.of(context_of(model), EXAMPLES, None, 0), np.random.default_rng(0)
    parameters = Parameters(task, statistics := gather_statistics(task), joint_mesos=True)
    [batch] = make_batches(task, parameters, statistics, np.arange(3), 3)
    for weights in parameters.weights.values():
        weights.values += 0.5 * random.normal(size=weights.values.shape)
    gradients = batch.differentiate(loss, np.inf)[1]

    trained = remake(model, trained=parameters.trained())
    objectives = [trained.evaluate(each, {"tag": each["tag"]}).objective for each in EXAMPLES]
    assert batch.best_gold(batch.problem())[1] == pytest.approx(objectives, abs=1e-5)

    assert parameters.weights.keys() - {SCALARS} == {"move", "pair"}
    for name, weights in parameters.weights.items():
        step, totals = 1e-6 * random.normal(size=weights.values.shape), []
        for change in (step, -2 * step):
            weights.values += change
            totals.append(batch.differentiate(loss, np.inf)[0].sum())
        weights.values += step
        gradient = batch.designs[name].matrix(len(step)).T @ gradients[name]
        assert totals[0] - totals[1] == pytest.approx(2 * (gradient * step).sum(), rel=1e-4)
        assert gradient.any()


@pytest.mark.parametrize("method", ["perceptron", "ssvm", "crf"])
def test_an_undertrained_meso_goes_on_learning(method, tmp_path):
    model = ccm.parse(
        f"{BASE}{BIO}meso pair[i in Tokens] on tag[i-1], tag[i]\n"
        "with domains = 0, constraints = all, parts = true\n"
        "learn logistic(C = 0.001) from word[i], word[i-1]"
    )
    examples, right = sentences(12), {}
    for mesos in ("local", "joint"):
        model.fit(examples, method=method, mesos=mesos, epochs=5).save(tmp_path / "m.ccmz")
        results = ccm.load(tmp_path / "m.ccmz").solve_many(examples)
        right[mesos] = sum(r["tag"] == e["tag"] for r, e in zip(results, examples))
    assert right["joint"] >= right["local"] + 4


def test_a_memory_based_meso_leaves_the_scores_something_to_learn():
    model = ccm.parse(
        "input name: str  input sign: int  var y: bool\n"
        "meso rote on y with domains = 0, weight = 5 learn knn(k = 1) from name\n"
        "score rule on y learn from sign"
    )
    examples = [{"name": f"n{k}", "sign": k % 2, "y": k % 2 == 1} for k in range(41)]
    unseen = [{"name": "new", "sign": sign} for sign in (0, 1)]
    answers = {
        mesos: [
            r["y"] for r in model.fit(examples, method="perceptron", mesos=mesos).solve_many(unseen)
        ]
        for mesos in ("local", "joint")
    }
    assert answers == {"local": [False, False], "joint": [False, True]}


@pytest.mark.parametrize("method", ["perceptron", "crf"])
def test_apart_gives_what_two_models_would_learn(method, tmp_path):
    score = "score emit[i in Tokens] on tag[i] learn from word[i]\n"
    meso = "meso pair[i in Tokens] on tag[i-1], tag[i] with weight = {} learn knn from word[i]"
    examples, options = sentences(12), {"method": method, "epochs": 2}
    both = ccm.parse(BASE + BIO + score + meso.format("learned"))
    both.fit(examples, mesos="apart", **options).save(tmp_path / "m.ccmz")
    tables = ccm.load(tmp_path / "m.ccmz").predict(examples[0])
    linear = ccm.parse(BASE + BIO + score).fit(examples, **options)
    local = ccm.parse(BASE + BIO + meso.format(1)).fit(examples)
    assert tables["emit"].any()
    assert tables["emit"] == pytest.approx(linear.predict(examples[0])["emit"])
    assert (tables["pair"], tables["pair_weight"]) == (local.predict(examples[0])["pair"], 1)
