"""The bounds, base accuracy and search space that an evaluation gives for mesos."""

import json
import math
import random
from itertools import product

import pytest
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.learn.evaluation.plots import plot
from ccm.learn.evaluation.report import evaluate
from ccm.model import context_of

MODEL = """
set Tokens
set Tag = {a, b, c}
var tag[Tokens]: Tag
meso trigram[i in Tokens] on tag[i-1], tag[i], tag[i+1]
"""
EXAMPLE = {
    "tag": ["a", "b"],
    "trigram": [[[[None, "a", "b"], 0.4]], [[["a", "c", None], 0.9]]],
}


def report_of(text, examples):
    return evaluate(context_of(ccm.parse(text)), examples)


def windows(tags):
    return list(map(list, zip([None, *tags], tags, [*tags[1:], None])))


def noisy(rng):
    gold = rng.choices("abc", k=rng.randint(1, 4))
    guesses = [
        [tag and (tag if rng.random() < 0.7 else rng.choice("abc")) for tag in window]
        for window in windows(gold)
    ]
    return {"tag": gold, "trigram": [[[guess, rng.random()]] for guess in guesses]}


def domains(example):
    first = [listed[0][0] for listed in example["trigram"]]
    places = range(len(first))
    return [{first[j][i - j + 1] for j in places if abs(i - j) <= 1} for i in places]


def test_the_figures_are_those_of_brute_force():
    rng = random.Random(0)
    examples = [noisy(rng) for _ in range(300)]
    report, tokens = report_of(MODEL, examples), sum(len(e["tag"]) for e in examples)
    scores = [
        [sum(map(str.__eq__, tags, e["tag"])) for tags in product(*domains(e))] for e in examples
    ]
    accuracy = report.metrics["tag"]["accuracy"]
    assert accuracy["oracle"] == pytest.approx(sum(map(max, scores)) / tokens)
    assert accuracy["saboteur"] == pytest.approx(sum(map(min, scores)) / tokens)
    assert accuracy["saboteur"] < accuracy["constrained"] < accuracy["oracle"]
    pairs = [pair for e in examples for pair in zip(e["trigram"], windows(e["tag"]))]
    right = sum(listed[0][0] == window for listed, window in pairs)
    assert report.base_accuracy == {"trigram": pytest.approx(right / tokens)}
    shrunk = sum(math.log10(len(own)) for own in scores) / 300
    declared = tokens * math.log10(3) / 300
    assert report.search_space == pytest.approx({"declared": declared, "shrunk": shrunk})


def test_an_unseen_label_may_add_members_to_a_meso():
    text = "set Tag input x: str var tag: Tag meso m on (tag == t for t in Tag) learn from x"
    examples = [{"x": "p", "tag": "a"}, {"x": "q", "tag": "b"}]
    report = ccm.measure(ccm.parse(text).fit(examples), [{"x": "p", "tag": "new"}, *examples])
    assert report.metrics["tag"]["accuracy"]["constrained"] == 2 / 3
    assert report.base_accuracy == {"m": 1}


def test_unknown_gold_is_not_counted_and_no_prediction_is_wrong():
    trigrams = [[[[None, "a", "b"], 1]], [], [[["b", "a", "a"], 1]], [[["a", "a", None], 1]]]
    report = report_of(MODEL, [{"tag": ["a", "b", "c", None], "trigram": trigrams}])
    assert report.base_accuracy == {"trigram": 0.5}
    assert report.metrics["tag"]["accuracy"]["oracle"] == pytest.approx(2 / 3)


def test_the_bounds_disregard_rules():
    report = report_of(MODEL + "constraint: tag[0] == c", [EXAMPLE])
    expected = {"unconstrained": 0.5, "constrained": 0, "oracle": 1, "saboteur": 0.5}
    assert report.metrics["tag"]["accuracy"] == expected


def test_a_gold_label_that_training_never_saw_is_out_of_reach():
    text = "set T set Tag input x[T]: str var y[T]: Tag meso m[i in T] on y[i] learn knn from x[i]"
    trained = ccm.parse(text).fit([{"x": ["p", "q"], "y": ["P", "Q"]}])
    report = evaluate(context_of(trained), [{"x": ["p", "q"], "y": ["P", "R"]}])
    assert report.metrics["y"]["accuracy"]["oracle"] == report.base_accuracy["m"] == 0.5


def test_mesos_that_shrink_nothing_have_no_bounds():
    report = report_of(MODEL + "with domains = 0", [EXAMPLE]).to_dict()
    assert list(report["metrics"]["tag"]["accuracy"]) == ["unconstrained", "constrained"]
    assert report["base_accuracy"] == {"trigram": 0.5}
    assert "search_space" not in report


def test_a_plot_says_what_it_lacks(tmp_path):
    pytest.importorskip("matplotlib")
    report = report_of(MODEL + "with domains = 0", [EXAMPLE])
    with pytest.raises(ccm.DataError, match="mesos shrink domains"):
        plot([report], tmp_path / "a.svg")
    with pytest.raises(ccm.DataError, match=r"must end in one of \.svg"):
        plot([report], tmp_path / "a.txt")


def test_eval_shows_and_draws_the_analysis(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(MODEL)
    (tmp_path / "d.json").write_text(json.dumps(EXAMPLE))
    shown = CliRunner().invoke(app, "eval m.ccm d.json --plot p.svg --beside m.ccm")
    rows = [line.split() for line in shown.stdout.splitlines()]
    assert ["tag", "accuracy", "50.00", "50.00", "100.00", "50.00"] in rows
    assert ["trigram", "50.00"] in rows
    assert ["shrunk", "0.30"] in rows
    assert "saboteur" in (tmp_path / "p.svg").read_text()
