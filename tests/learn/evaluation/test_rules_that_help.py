"""Ablation and calibration, against models with the rule removed and against enumeration."""

import json
import math

import judge
import numpy as np
import pytest
from typer.testing import CliRunner

import ccm
from ccm import metrics
from ccm.cli import app
from ccm.data import tallies
from ccm.learn.evaluation import ablation, evaluator, reliability

TEXT = """
set T
set Tag = {O, B, I}
var tag[T]: Tag outside "O"
score emit[i in T] on tag[i]
constraint bio: forall i in T: tag[i] == I -> tag[i-1] != O
constraint rare: count(tag[i] == B for i in T) <= 1 penalty 0.7
constraint first: tag[0] == O penalty 1 priority 1
constraint shape: pattern(tag, "(O | B | I)* (O | I)")
"""
TAGS = ["O", "B", "I"]


def corpus(size, seed=0):
    rng = np.random.default_rng(seed)
    gold = [rng.integers(3, size=rng.integers(2, 5)) for _ in range(size)]
    return [
        {
            "emit": (np.eye(3)[g] + rng.normal(size=(len(g), 3))).tolist(),
            "tag": [TAGS[k] for k in g],
        }
        for g in gold
    ]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(evaluator, "CHUNK", 16)
    monkeypatch.setattr(ablation, "_RESAMPLES", 200)


def test_ablation_agrees_with_the_model_without_the_rule():
    model, examples = ccm.parse(TEXT), corpus(40)
    found = ccm.measure(model, examples, metrics=["span_f1", "macro_f1"], ablate=True)
    gold, usual = [e["tag"] for e in examples], [r["tag"] for r in model.solve_many(examples)]
    assert list(found.ablation) == ["bio", "rare", "first", "shape"]
    for rule, own in found.ablation.items():
        other = [result["tag"] for result in model.without(rule).solve_many(examples)]
        marks = [(a == g, b == g) for each in zip(gold, usual, other) for g, a, b in zip(*each)]
        assert (own["mended"], own["spoiled"]) == (marks.count((1, 0)), marks.count((0, 1)))
        assert own["changed_examples"] == sum(a != b for a, b in zip(usual, other)) > 0
        broken = [model.evaluate(e, {"tag": e["tag"]}).violations.get(rule, 0) for e in examples]
        assert own["gold_violations"] == found.violations[rule]["gold"] == sum(broken)
        assert own["gold_examples"] == np.count_nonzero(broken)
        for name, each in own["metrics"]["tag"].items():
            score = getattr(metrics, name)
            assert each["without"] == pytest.approx(score(gold, other).f1)
            assert each["gain"] == pytest.approx(score(gold, usual).f1 - each["without"])
            assert each["interval"][0] <= each["gain"] <= each["interval"][1]
    assert "soften it with `penalty learned`" in found.ablation["bio"]["advice"]
    assert "`pattern` can only be hard" in found.ablation["shape"]["advice"]
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "count",
    [
        tallies.entries,
        tallies.instances,
        tallies.links,
        tallies.mentions,
        lambda *sides: tallies.spans(*sides, None, False, None),
        lambda *sides: tallies.classes(*sides, ["O"], is_macro=True),
    ],
)
def test_weights_repeat_instances(count):
    rng = np.random.default_rng(0)
    gold, predicted = rng.choice([*TAGS, "B-X", "I-X"], (2, 5, 4)).tolist()
    for picks in rng.integers(5, size=(20, 5)):
        expected = count([gold[k] for k in picks], [predicted[k] for k in picks]).total()
        assert count(gold, predicted).total(np.bincount(picks, minlength=5)) == pytest.approx(
            expected
        )


def test_the_interval_is_paired():
    # The rule spoils 40 of 400 examples. Half of the others are wrong either way.
    model = ccm.parse("var x: bool score s on x constraint no: not x penalty 2")
    examples = [{"s": 1, "x": True}] * 40 + [{"s": -1, "x": True}, {"s": -1, "x": False}] * 180
    found = ccm.measure(model, examples, ablate=True, calibration=False).ablation["no"]
    margin = 1.96 * math.sqrt(0.1 * 0.9 / 400)
    interval = found["metrics"]["x"]["accuracy"]["interval"]
    assert interval == pytest.approx([-0.1 - margin, -0.1 + margin], abs=0.008)
    assert found["advice"] == "it makes the answers worse; lower its penalty or remove it"


def test_a_tie_is_no_change_and_no_answer_is_wrong():
    model = ccm.parse("input n: int var x: 0..1 constraint high: x >= n")
    found = ccm.measure(model, [{"n": 1, "x": 1}, {"n": 2, "x": 0}], ablate=True).ablation["high"]
    assert (found["changed_examples"], found["mended"], found["spoiled"]) == (1, 0, 1)


def test_tuples_are_decisions_and_one_example_is_no_evidence():
    text = "var x[0..1]: {(1, 2), (3, 4)} score s[i in 0..1] on x[i] constraint c: x[0] != x[1]"
    examples = [{"s": [[1, 0], [2, 0]], "x": [[1, 2], [3, 4]]}]
    found = ccm.measure(ccm.parse(text), examples, ablate=True).ablation["c"]
    assert (found["mended"], found["spoiled"], found["advice"]) == (0, 1, None)


def test_a_rule_that_most_gold_breaks_gets_its_likely_cause():
    examples = [
        {"emit": np.eye(3)[[0, 2]], "tag": ["O", "I"]},
        {"emit": np.eye(3), "tag": list("OIB")},
    ]
    assert (
        "in IOB1" in ccm.measure(ccm.parse(TEXT), examples, ablate=True).ablation["bio"]["advice"]
    )


@pytest.mark.parametrize("calibration", [None, True])
def test_calibration_agrees_with_enumeration(calibration):
    examples, decisions, whole = corpus(20), [], []
    examples[3]["tag"] = None
    for example in examples[:3] + examples[4:]:
        solutions = judge.solutions(TEXT, {"emit": example["emit"]})
        weights = np.exp([each.objective for each in solutions])
        answers, weights = np.array([s.values["tag"] for s in solutions]), weights / weights.sum()
        best = answers[weights.argmax()]
        decisions += zip(weights @ (answers == best), best == example["tag"])
        whole.append((weights.max(), (best == example["tag"]).all()))
    found = ccm.measure(ccm.parse(TEXT), examples, calibration=calibration).calibration
    assert (found["examples"], found["sampled"], found["left_out"]) == (20, 0, 0)
    for own, marks in [(found["variables"]["tag"], decisions), (found["answers"], whole)]:
        p, right = np.array(marks, float).T
        bins = np.minimum(p * 10 + 1e-9, 9).astype(int)
        gaps = [abs((p - right)[bins == k].sum()) for k in range(10)]
        figures = [own[key] for key in ("count", "probability", "accuracy", "ece", "brier")]
        expected = [len(p), p.mean(), right.mean(), sum(gaps) / len(p), ((p - right) ** 2).mean()]
        assert figures == pytest.approx(expected)


def test_coverage_leaves_out_the_least_sure_and_splits_ties():
    model = ccm.parse("set T var x[T]: bool score s[i in T] on x[i]")
    scores = dict(zip("abcdefghij", [-3] * 4 + [1] * 4 + [0.1] * 2))
    gold = dict(zip("abcdefghij", [False] * 4 + [True, False] * 2 + [False] * 2))
    found = ccm.measure(model, [{"s": scores, "x": gold}]).calibration["variables"]["x"]["coverage"]
    accuracy = {each["coverage"]: each["accuracy"] for each in found}
    assert [accuracy[k] for k in (1, 0.8, 0.5)] == pytest.approx([6 / 10, 6 / 8, 4.5 / 5])
    assert found[3]["threshold"] == pytest.approx(1 / (1 + math.exp(-1)))


def test_costly_marginals_are_left_out_unless_asked_for(monkeypatch):
    monkeypatch.setattr(reliability, "_WORK_FOR_ALL", 0)
    model = ccm.parse(
        "set T var p[T]: T score s[i in T] on p[i] constraint: alldifferent(p[i] for i in T)"
    )
    examples = [{"s": np.eye(n), "p": list(range(n))} for n in (3, 17)]
    cheap, whole = (ccm.measure(model, examples, calibration=c).calibration for c in (None, True))
    assert (cheap["left_out"], cheap["variables"]["p"]["count"]) == (1, 3)
    assert (whole["left_out"], whole["variables"]["p"]["count"]) == (0, 20)
    assert "calibration" not in ccm.measure(model, examples, calibration=False).to_dict()


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(TEXT)
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, corpus(10))))
    shown = CliRunner().invoke(app, "eval m.ccm d.jsonl --ablate").stdout
    assert all(part in shown for part in ("ECE", "at coverage", "95% interval", "shape: the gold"))
    found = json.loads(CliRunner().invoke(app, "eval m.ccm d.jsonl --ablate --json").stdout)
    assert found == ccm.measure("m.ccm", corpus(10), ablate=True).to_dict()
    assert "ECE" not in CliRunner().invoke(app, "eval m.ccm d.jsonl --no-calibration").stdout


def test_faults_are_named():
    with pytest.raises(ccm.ModelError, match="no constraint to ablate"):
        ccm.measure(ccm.parse("var x: bool"), [{"x": True}], ablate=True)
    with pytest.raises(ccm.DataError, match="`calibration`"):
        ccm.measure(ccm.parse(TEXT), corpus(1), calibration="all")
    with pytest.raises(ccm.DataError, match=r"no `emit`.*train it first"):
        ccm.measure("ner", [{"word": ["a"], "tag": ["O"]}])
