"""Inference-based training: its gradients against brute force, and what it learns."""

import itertools

import numpy as np
import pytest
from saved.toy import BASE, BIO, SOFT, sentences, tagger

import ccm
from ccm.learn.structured import losses
from ccm.learn.structured.core_batches import CoreBatch, engine_for
from ccm.learn.structured.minibatches import Parameters, cut_batches
from ccm.learn.task import Task, gather_statistics
from ccm.model import context_of, remake

TRAIN, TEST = sentences(80), sentences(20, seed=1)
METHODS = ["perceptron", "ssvm", "crf"]
VARIED = f"""{BASE}
score emit[i in Tokens where i != 1] on tag[i] with weight = 1 + i learn from word[i], i / 2
score move on tag[i-1], tag[i] for i in Tokens learn
score twins on count(tag[0] == "B", tag[1] == "B") as 1..2 learn
maximize 0.3 * (tag[0] == "O")
{BIO}{SOFT}"""
SHORT = [
    {"word": ["a", "b", "c"], "tag": ["B", "I", "I"]},
    {"word": ["b", "a", "a"], "tag": ["O", None, "B"]},
    {"word": ["c", "c"], "tag": ["B", "B"]},
]


def right(model):
    return sum(r["tag"] == e["tag"] for r, e in zip(model.solve_many(TEST), TEST))


@pytest.mark.parametrize("constraints", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_a_tagger(method, constraints):
    model = ccm.parse(tagger("knn") + SOFT)
    assert right(model.fit(TRAIN, method=method, constraints=constraints)) >= 0.9 * len(TEST)


def brute_force(model, example, loss):
    objectives, distances = [], []
    for tags in itertools.product("BIO", repeat=len(example["word"])):
        found = model.evaluate(example, {"tag": list(tags)})
        if found.feasible:
            objectives.append(found.objective)
            distances.append(sum(g not in (None, t) for g, t in zip(example["tag"], tags)))
    objectives, distances = np.array(objectives), np.array(distances)
    gold = objectives[distances == 0]
    if loss is losses.hinge:
        return (objectives + distances).max() - gold.max()
    margin = loss.margin if isinstance(loss, losses.SoftmaxMargin) else 0
    return np.logaddexp.reduce(objectives + margin * distances) - np.logaddexp.reduce(gold)


@pytest.mark.parametrize("examples", [SHORT, SHORT[::2]])
@pytest.mark.parametrize("loss", [losses.hinge, losses.likelihood, losses.SoftmaxMargin(2.5)])
@pytest.mark.parametrize("is_in_the_core", [False, True])
def test_losses_and_gradients_match_brute_force(loss, examples, is_in_the_core):
    model, random = ccm.parse(VARIED), np.random.default_rng(0)
    task = Task.of(context_of(model), examples, {"Tag": list("BIO")}, 0)
    found = gather_statistics(task, latent_scores=True)
    parameters = Parameters(task, found)
    [own] = cut_batches(task, parameters, found, np.arange(len(examples)), 8, lambda own: own)
    batch = own.ground(task.context, parameters)
    if is_in_the_core:
        batch = CoreBatch(engine_for(task, parameters, found), task, parameters, own)
        batch._on_arrays = None
    for weights in parameters.weights.values():
        weights.values += random.normal(size=weights.values.shape)
    values, gradients = batch.differentiate(loss, np.inf)
    trained = remake(model, trained=parameters.trained())
    assert values == pytest.approx([brute_force(trained, e, loss) for e in examples], abs=1e-4)
    for name, weights in parameters.weights.items():
        design, direction = batch.designs[name], random.normal(size=weights.values.shape)
        slope = (design.matrix(len(direction)).T @ gradients[name] * direction).sum()
        weights.values += 1e-6 * direction
        moved = batch.differentiate(loss, np.inf)[0]
        assert (moved - values).sum() / 1e-6 == pytest.approx(slope, abs=1e-3)
        weights.values -= 1e-6 * direction


@pytest.mark.parametrize("method", METHODS)
def test_gold_formulas_alone_can_train(method):
    text = """
    set Items
    input colour[Items]: str
    input good[Items]: bool
    var pick[Items]: bool
    score s[i in Items] on pick[i] learn from colour[i]
    constraint: count(pick[i] for i in Items) == 1
    gold: forall i in Items: pick[i] -> good[i]
    """
    examples = [
        {"colour": ["grey", "red", "blue"], "good": [False, True, True]},
        {"colour": ["blue", "red", "grey"], "good": [False, True, True]},
    ]
    trained = ccm.parse(text).fit(examples * 10, method=method, batch_size=2)
    assert trained.solve({"colour": ["grey", "blue", "red"]})["pick"] == [False, False, True]


@pytest.mark.parametrize("first", [0, None])
def test_a_crf_refuses_a_model_without_exact_marginals(first):
    model = ccm.parse("""
    set Items = 0..39
    var x[Items]: 0..3
    score s[i in Items] on x[i] learn
    maximize sum(x[i] == x[j] for i in Items, j in Items where i < j)
    """)
    with pytest.raises(ccm.ModelError, match="needs exact marginals"):
        model.fit([{"x": [1] + [first] * 39}], method="crf")


def test_a_margin_widens_the_lead_of_the_gold():
    model = ccm.parse("var y: bool  score s on y learn")
    for margin in (None, 2):
        options = {"margin": margin, "epochs": 300, "rate": 1, "C": 1e6, "batch_size": 4}
        trained = model.fit([{"y": True}] * 3 + [{"y": False}], method="crf", **options)
        no, yes = trained.predict({})["s"]
        # Where the slope of 3 log(1 + exp(m - lead)) + log(1 + exp(m + lead)) is 0.
        scale = np.exp(margin or 0)
        assert yes - no == pytest.approx(np.log(scale + np.sqrt(scale**2 + 3)), abs=0.05)


def test_penalties_are_learned_jointly():
    text = BASE + 'constraint plain: forall i in Tokens: tag[i] == "O" penalty learned\n'
    text += 'maximize count(tag[i] == "B" for i in Tokens) / 2'
    examples = [{"word": ["a"], "tag": ["O"]}] * 8
    trained = ccm.parse(text).fit(examples, {"Tag": ["B", "O"]}, "perceptron", batch_size=1)
    assert trained.predict({"word": ["a"], "Tag": ["B", "O"]})["plain"] == 1


def test_gold_that_breaks_a_rule_is_skipped():
    model, wrong = ccm.parse(tagger()), [{"word": ["saw"], "tag": ["I"]}] * 50
    with pytest.warns(ccm.CCMWarning, match=r"`bio` in 50\).*skipped"):
        assert right(model.fit(TRAIN + wrong, method="perceptron")) >= 0.9 * len(TEST)
    with pytest.raises(ccm.DataError, match="every example breaks"):
        model.fit(wrong, {"Tag": list("BIO")}, "perceptron")


def test_development_data_stops_training_early():
    steps, dev = [], [*TEST, {"word": ["x"], "tag": ["B-NEW"]}]
    options = {"dev": dev, "epochs": 50, "patience": 2, "progress": steps.append}
    assert right(ccm.parse(tagger()).fit(TRAIN, method="perceptron", **options)) >= 0.9 * len(TEST)
    remarks = [step.remark for step in steps if step.remark]
    assert 3 <= len(remarks) < 10
    assert all("dev" in remark for remark in remarks)


def test_the_seed_decides_the_result():
    model = ccm.parse(tagger())
    fitted = (model.fit(TRAIN, method="perceptron", seed=seed, epochs=1) for seed in (1, 1, 2))
    first, again, other = (each.predict(TEST[0])["emit"].tolist() for each in fitted)
    assert first == again != other
