"""Learning from yes/no labels and from feedback."""

import itertools

import numpy as np
import pytest
from scipy import optimize, sparse

import ccm
from ccm.learn.latent.structures import Structures
from ccm.learn.latent.svm import fit_svm
from ccm.model import context_of

PICKING = """
set Items
input kind[Items]: str
input allowed: bool = true
var pick[Items]: bool
constraint usable: allowed
constraint ends: size(Items) > 3 -> not (pick[0] and pick[2])
constraint apart: forall i in Items where i > 0: not (pick[i-1] and pick[i]) penalty learned
maximize 0.1 * pick[0]
score worth[i in Items] on pick[i] as {true} with weight = 0.5 learn from kind[i]
score bias on true as {true} learn
"""
TAGGING = """
set Tokens
set Tag = {A, B}
input word[Tokens]: str
var tag[Tokens]: Tag
score emit[i in Tokens] on tag[i] learn from word[i]
score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn
"""


def baskets(seed, count=24, noise=0.0):
    random = np.random.default_rng(seed)
    kinds = [random.choice(list("abcde"), random.integers(2, 5)).tolist() for _ in range(count)]
    return [{"kind": k, "positive": bool(("a" in k) ^ (random.random() < noise))} for k in kinds]


def fit(model, examples, method, **options):
    """The trained model, and the loss after each epoch."""
    steps = []
    trained = model.fit(examples, method=method, progress=steps.append, **options)
    return trained, [float(s.remark.split()[1].rstrip(",")) for s in steps if s.remark]


def squared_norm(trained):
    learned = context_of(trained).trained
    parts = [part for table in learned.tables.values() for part in table.parts.values()]
    arrays = [a for part in parts for c in part.classifiers for a in (c.weights, c.bias)]
    return sum((a**2).sum() for a in arrays) + sum(p**2 for p in learned.penalties.values())


def objectives(trained, example, name, values):
    """Of each allowed assignment, by enumeration."""
    size = len(example.get("kind") or example["word"])
    tables = example | trained.predict(example)
    found = {
        v: trained.evaluate(tables, {name: list(v)}) for v in itertools.product(values, repeat=size)
    }
    return {v: each.objective for v, each in found.items() if each.feasible}


@pytest.mark.parametrize("seed", range(3))
def test_the_convex_step_matches_a_general_solver(seed):
    random = np.random.default_rng(seed)
    rows, needs = random.normal(size=(9, 4)), random.normal(1, 1, 9)
    groups, costs = np.arange(9) % 4, random.uniform(0.1, 1, 4)

    def value(w):
        shortfalls = [max(0, *(needs - rows @ w)[groups == g]) for g in range(4)]
        return w @ w / 2 + costs @ np.square(shortfalls)

    direct = optimize.minimize(
        lambda x: x[:4] @ x[:4] / 2 + costs @ x[4:] ** 2,
        np.zeros(8),
        constraints={"type": "ineq", "fun": lambda x: x[4:][groups] - needs + rows @ x[:4]},
    )
    sides = Structures(sparse.csr_array(rows), np.zeros(9)), Structures.constant(needs, 4)
    weights, floor = fit_svm(*sides, groups, costs, np.zeros(9), random)
    assert floor <= direct.fun + 1e-5
    assert value(weights) == pytest.approx(direct.fun, rel=1e-2)


@pytest.mark.parametrize("seed", range(2))
def test_the_objective_of_lclr_never_rises(seed):
    examples = baskets(seed, noise=0.2)
    trained, losses = fit(ccm.parse(PICKING), examples, "lclr", C=2, epochs=6, batch_size=10)
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]
    signs = np.array([1 if example["positive"] else -1 for example in examples])
    best = np.array([result.objective for result in trained.solve_many(examples)])
    total = squared_norm(trained) / 4 + (np.maximum(0, 1 - signs * best) ** 2).sum()
    assert losses[-1] == pytest.approx(total / len(examples), abs=1e-3)


def test_lclr_finds_the_explanation_and_is_saved(tmp_path):
    ccm.parse(PICKING).fit(baskets(0, 40), method="lclr", C=10).save(tmp_path / "m.ccmz")
    held = baskets(1)
    for example, result in zip(held, ccm.load(tmp_path / "m.ccmz").solve_many(held)):
        assert (result.objective > 0) == example["positive"]
        assert ("a" in itertools.compress(example["kind"], result["pick"])) == example["positive"]


def test_lclr_takes_other_labels_and_a_dev_set():
    def renamed(seed):
        return [{"kind": e["kind"], "y": 1 if e["positive"] else -1} for e in baskets(seed, 40)]

    steps, options = [], {"label": "y", "dev": renamed(1), "C": 10}
    ccm.parse(PICKING).fit(renamed(0), method="lclr", progress=steps.append, **options)
    assert any(step.remark.endswith("dev 100.00") for step in steps)


def test_examples_with_no_structure_are_skipped():
    barred = [{"kind": ["a"], "allowed": False, "positive": label} for label in (True, False)]
    with pytest.warns(ccm.CCMWarning, match=r"1 of \d+ positive examples have no structure"):
        _, losses = fit(ccm.parse(PICKING), baskets(0) + barred, "lclr", epochs=2)
    assert np.isfinite(losses).all()
    with pytest.raises(ccm.DataError, match="the positive examples have no structure"):
        ccm.parse(PICKING).fit(barred, method="lclr")


def sentence(text, **more):
    return {"word": text.split(), **more}


LABELLED = [sentence("a a b b", tag=list("AABB")), sentence("a b", tag=["A", None])]
BINARY = [
    *(sentence(text, positive=True) for text in ("a x b", "x x b b", "a a y", "a y y", "x y")),
    *(sentence(text, positive=False) for text in ("b x a", "b b x x", "y a a", "y y a", "y x")),
]


def test_indirect_minimises_both_losses_with_one_weight_vector():
    trained, losses = fit(ccm.parse(TAGGING), LABELLED, "indirect", binary=BINARY, binary_weight=3)
    assert losses == sorted(losses, reverse=True)
    total = squared_norm(trained) / 2
    for example in LABELLED:
        scored = objectives(trained, example, "tag", "AB")
        wrong = {v: sum(g not in (None, t) for g, t in zip(example["tag"], v)) for v in scored}
        gold = max(scored[v] for v in scored if not wrong[v])
        total += (max(scored[v] + wrong[v] for v in scored) - gold) ** 2
    for example, result in zip(BINARY, trained.solve_many(BINARY)):
        sign = 1 if example["positive"] else -1
        total += 3 * max(0, 1 - sign * result.objective / len(example["word"])) ** 2
    assert losses[-1] == pytest.approx(total / 12, abs=1e-3)


def test_indirect_learns_words_that_no_structure_has():
    trained = ccm.parse(TAGGING).fit(LABELLED, method="indirect", binary=BINARY, binary_weight=10)
    x, y = trained.predict(sentence("x y"))["emit"]
    assert x[0] > x[1] and y[1] > y[0]


@pytest.mark.parametrize("protocol", ["binary", "structured", "combined"])
def test_response_learns_from_feedback_alone(protocol):
    asked = []

    def right(instance):
        return ["A" if word in "ax" else "B" for word in instance["word"]]

    def feedback(instance, result):
        asked.append((instance["id"], *result["tag"]))
        return result["tag"] == right(instance)

    texts = [" ".join(words) for n in (1, 2) for words in itertools.product("axby", repeat=n)]
    # The gold values are wrong, and must play no part.
    examples = [sentence(t, id=k, tag=["B"] * len(t.split())) for k, t in enumerate(texts)]
    options = {"feedback": feedback, "protocol": protocol, "epochs": 12}
    trained, losses = fit(ccm.parse(TAGGING), examples, "response", **options)
    assert losses[0] > 0.5 and losses[-1] == 0
    assert len(asked) == len(set(asked))
    assert trained.solve(sentence("y a b"))["tag"] == list("BAB")


def test_response_chooses_an_epoch_by_feedback_on_dev():
    def feedback(instance, result):
        return set(itertools.compress(instance["kind"], result["pick"])) == {"a"}

    examples, steps = [each for each in baskets(0, 40) if each["positive"]], []
    barred = {"kind": ["a"], "allowed": False}
    options = {"feedback": feedback, "dev": [*examples[:3], barred], "progress": steps.append}
    ccm.parse(PICKING).fit([*examples, barred], method="response", **options)
    assert any(step.remark.endswith("dev 75.00") for step in steps)


@pytest.mark.parametrize(
    ("method", "examples", "options", "message"),
    [
        ("lclr", LABELLED, {}, "example 1: there is no yes/no label `positive`"),
        ("lclr", [*BINARY, sentence("a", positive="no")], {}, "example 11: `positive` must be"),
        ("lclr", BINARY[:3], {}, "`positive` is true in all"),
        ("lclr", BINARY, {"C": 0}, "`C` must be"),
        ("indirect", LABELLED, {}, "needs `binary`"),
        ("indirect", LABELLED, {"binary": LABELLED}, "`binary` example 1: there is no yes/no"),
        ("indirect", LABELLED, {"binary": [BINARY[0], {"positive": 0}]}, "`binary` example 2"),
        ("response", BINARY, {}, "needs `feedback`"),
        ("response", BINARY, {"feedback": max, "protocol": "binry"}, "did you mean `binary`"),
        ("response", BINARY, {"feedback": lambda *_: None}, "must give true or false"),
        ("response", BINARY, {"feedback": lambda *_: False, "epochs": 1}, "accepted no answer"),
    ],
)
def test_faults_are_named(method, examples, options, message):
    with pytest.raises(ccm.DataError, match=message):
        ccm.parse(TAGGING).fit(examples, method=method, **options)
