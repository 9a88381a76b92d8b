"""Evaluation, and the commands `train` and `eval`."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from saved.toy import BASE, BIO, sentences, tagger
from typer.testing import CliRunner

import ccm
from ccm.cli import learning
from ccm.cli.terminal import reporting_faults
from ccm.learn.evaluation import evaluator
from ccm.learn.evaluation.report import evaluate
from ccm.model import context_of

SCORED = BASE + "score emit[i in Tokens] on tag[i]\n" + BIO
EXAMPLES = [
    {"Tag": list("BIO"), "emit": [[1, 2, 0], [0, 0, 1]], "tag": ["B", "O"]},
    {"Tag": list("BIO"), "emit": [[0, 0, 1], [0, 3, 1]], "tag": ["O", "I"]},
]


def report_of(text, examples, **options):
    return evaluate(context_of(ccm.parse(text)), examples, **options)


def test_scores_from_the_data_are_compared_side_by_side():
    report = report_of(SCORED, EXAMPLES)
    assert list(report.metrics["tag"]) == ["span_f1", "accuracy", "instance_accuracy"]
    assert report.metrics["tag"]["accuracy"] == {"unconstrained": 0.75, "constrained": 0.75}
    assert report.metrics["tag"]["span_f1"] == {"unconstrained": 1, "constrained": 0.5}
    assert report.violations == {"bio": {"unconstrained": 2, "constrained": 0, "gold": 1}}


def test_an_example_with_no_answer_is_wrong():
    report = report_of(SCORED + "constraint: false", EXAMPLES, metrics=["accuracy"])
    assert report.metrics == {"tag": {"accuracy": {"unconstrained": 0.75, "constrained": 0}}}
    assert report.statuses == {"infeasible": 2}


def test_negative_labels_are_ignored_on_request():
    report = report_of(SCORED, EXAMPLES, metrics=["tag=micro_f1"], ignore=["O"])
    assert report.metrics["tag"]["micro_f1"] == {"unconstrained": 0.5, "constrained": 0.8}


def test_a_negative_label_hides_no_position_of_booleans():
    text = "var x[0..1]: bool var k: 0..1 maximize x[1] - x[0] + k"
    report = report_of(text, [{"x": [True, True], "k": 0}], ignore=0)
    assert report.metrics["x"]["micro_f1"]["constrained"] == pytest.approx(2 / 3)


def test_trees_get_attachment_scores():
    text = "set W = 1..2 var head[W]: 0..2 var rel[W]: {a, b} constraint: tree(head) "
    text += "maximize (head[1] == 0) + (head[2] == 1) + (rel[1] == a) + (rel[2] == a)"
    metrics = report_of(text, [{"head": [0, 1], "rel": ["a", "b"]}]).metrics
    assert (metrics["head"]["uas"]["constrained"], metrics["rel"]["las"]["constrained"]) == (1, 0.5)


def test_attachment_scores_without_subtypes_and_punctuation():
    text = "set W = 1..3 var head[W]: 0..3 var rel[W]: {root, obl, 'obl:arg', punct} "
    text += "constraint: tree(head) maximize count(head[m] == m - 1 for m in W) "
    text += "+ (rel[1] == root) + (rel[2] == obl) + (rel[3] == punct)"
    examples = [{"head": [0, 1, 1], "rel": ["root", "obl:arg", "punct"]}]
    found = {k: v["constrained"] for k, v in report_of(text, examples).metrics["rel"].items()}
    expected = {"las": 1 / 3, "ud_las": 2 / 3, "las_no_punct": 1 / 2, "uas_no_punct": 1}
    assert found == {**expected, "accuracy": 2 / 3}
    asked = report_of(text, examples, metrics=["ud_las_no_punct"]).metrics
    assert asked["head"] == asked["rel"]


def test_links_get_the_scores_of_their_clusters():
    # The gold is a-b-c and d; the answer is a-b and c-d.
    expected = {"muc": 0.5, "b_cubed": 12 / 17}
    pairs = [["a", "b"], ["b", "c"], ["c", "d"]]
    listed = {"Records": list("abcd"), "Pairs": pairs, "log_odds": [1, -1, 1]}
    scores = np.full((4, 4), -1)
    scores[0, 1] = scores[2, 3] = 1
    square = {"Mentions": 4, "pair": scores, "cluster": [7, 7, 7, 8]}
    for name, examples in [
        ("deduplication", [{**listed, "link": [True, True, False]}, listed]),
        ("coref_all_link", [square]),
        ("coref_best_link", [square]),
    ]:
        found = ccm.measure(name, examples).metrics["link"]
        assert {key: found[key]["constrained"] for key in expected} == pytest.approx(expected)


def test_what_is_no_model_is_named():
    with pytest.raises(ccm.ModelError, match="expected a model, or its name or path, not a list"):
        ccm.measure(EXAMPLES, EXAMPLES)
    with pytest.raises(ccm.ModelError, match="did you mean `ner`"):
        ccm.measure("nerr", EXAMPLES)


def test_gold_formulas_count_as_a_rule():
    text = "input n: int var x[0..2]: bool maximize x[0] + x[1] - x[2] "
    report = report_of(text + "gold: count(x[i] for i in 0..2) == n", [{"n": 1}, {"n": 2}])
    assert (report.metrics, report.violations["gold"]["constrained"]) == ({}, 1)


def test_a_label_that_training_never_saw_is_just_wrong():
    trained = ccm.parse(tagger()).fit(sentences(30))
    report = evaluate(context_of(trained), [{"word": ["ada", "saw"], "tag": ["B", "new"]}])
    assert report.metrics["tag"]["accuracy"]["constrained"] == 0.5


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (EXAMPLES, {"metrics": ["span"]}, "did you mean `span_f1`"),
        (EXAMPLES, {"metrics": ["tags=uas"]}, "did you mean `tag`"),
        (EXAMPLES, {"metrics": ["las"]}, "needs a `tree`"),
        (EXAMPLES, {"ignore": ["o"]}, "no gold label"),
        ([EXAMPLES[0] | {"tag": None}], {}, "no gold value of `tag`"),
        ([EXAMPLES[0] | {"tag": None}], {"metrics": ["tag=uas"]}, "so it has no `uas`"),
    ],
)
def test_faults_are_named(examples, options, message):
    with pytest.raises(ccm.DataError, match=message):
        report_of(SCORED, examples, **options)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(tagger())
    rows = ("".join(f"{w} {t}\n" for w, t in zip(e["word"], e["tag"])) for e in sentences(40))
    (tmp_path / "a.conll").write_text("\n".join(rows))
    app = typer.Typer()
    app.command("train")(reporting_faults(learning.train))
    app.command("eval")(reporting_faults(learning.evaluate))
    return lambda line: CliRunner().invoke(app, line)


def test_train_then_eval(run):
    options = "--method ssvm --epochs 4 --dev a.conll --option C=5 --no-constraints"
    trained = run(f"train m.ccm a.conll --columns word,tag -o m.ccmz {options}")
    assert trained.exit_code == 0
    assert "epoch 1: loss" in trained.stderr
    shown = run("eval m.ccmz a.conll --columns word,tag")
    assert shown.stdout.startswith("40 examples: 40 optimal")
    report = json.loads(run("eval m.ccmz a.conll --columns word,tag --json").stdout)
    assert report["metrics"]["tag"]["span_f1"]["constrained"] == 1


@pytest.mark.parametrize("text", ["ada\nsaw\n", "ada ?\nsaw ?\n"])
def test_unlabelled_sentences_need_no_column_of_tags(run, tmp_path, text):
    (tmp_path / "raw.txt").write_text(text)
    options = "--method codl --unlabeled raw.txt --option rounds=1"
    assert run(f"train m.ccm a.conll --columns word,tag:BIO -o m.ccmz {options}").exit_code == 0


def test_a_faulty_example_is_shown_at_its_line(run, tmp_path):
    (tmp_path / "b.jsonl").write_text(
        '{"word": ["a"], "tag": ["B"]}\n\n{"word": [1], "tag": ["O"]}'
    )
    failed = run("train m.ccm b.jsonl -o m.ccmz")
    assert failed.exit_code == 2
    assert "error: b.jsonl:3: " in failed.stderr
    assert not (tmp_path / "m.ccmz").exists()


@pytest.mark.parametrize("sense", ["maximize", "minimize"])
def test_dense_rules_are_solved_by_the_core_to_the_same_report(sense, monkeypatch):
    text = f"""
        set M  input gain[M, M]: real  input fits: bool  var link[u, v in M where u < v]: bool
        {sense} sum(gain[u, v] * link[u, v] for u, v in M where u < v)
        constraint: fits
        constraint: forall u, v, w in M where u < v < w:
            count(link[u, v], link[v, w], link[u, w]) != 2
    """
    gains = np.random.default_rng(0).normal(size=(12, 5, 5))
    gold = [[u % 2 == v % 2 if u < v else None for v in range(5)] for u in range(5)]
    examples = [{"gain": gain, "fits": k != 3, "link": gold} for k, gain in enumerate(gains)]
    usual = report_of(text, examples, calibration=False).to_dict()
    monkeypatch.setattr(evaluator, "costs", SimpleNamespace(suits_the_decoders=lambda _: False))
    monkeypatch.setattr(evaluator, "pipeline", None)
    assert report_of(text, examples, calibration=False).to_dict() == usual
    assert usual["statuses"] == {"optimal": 11, "infeasible": 1}


def test_values_that_only_the_rules_force_are_no_gold_for_a_decision():
    text = "var a: bool  var b: bool  score s on b  constraint: a"
    report = report_of(text, [{"s": 1, "positive": True}, {"s": -1, "positive": False}])
    assert list(report.metrics) == ["decision"]
    assert report.metrics["decision"]["accuracy"]["constrained"] == 1
