"""Sequential training: each stage learns beside the earlier stages' predictions."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import ccm
from ccm.cli import app

FIRST = """
input word: str
input cue: str
var kind: bool
score kind_score on kind {learn}
"""
SECOND = """
var link: bool
score link_score on link learn from cue
constraint typed: link -> kind
"""
LEARN = "learn from word"
MODEL = FIRST.format(learn=LEARN) + SECOND


def examples(words):
    """Only the word tells the kind. The cue `of` stands for a link, wherever the kind allows it."""
    return [
        {"word": word, "cue": cue, "kind": k % 4 == 0, "link": k % 4 == 0 and cue == "of"}
        for k, word in enumerate(words)
        for cue in ("of", "and")
    ]


TRAIN = examples("abcd") * 8


@pytest.mark.parametrize("method", ["perceptron", "ssvm", "crf"])
def test_the_first_stage_is_trained_alone_and_stays(method):
    trained = ccm.parse(MODEL).fit(TRAIN, method=method, stages="kind,link", epochs=3)
    alone = ccm.parse(FIRST.format(learn=LEARN)).fit(TRAIN, method=method, epochs=3)
    for each in TRAIN[:8]:
        assert trained.predict(each)["kind_score"] == pytest.approx(
            alone.predict(each)["kind_score"]
        )


def test_a_later_stage_learns_only_what_the_earlier_ones_leave_open():
    """Most examples with `of` have no link, but the first stage accounts for those."""
    model, data = ccm.parse(MODEL), {"word": "a", "cue": "of"}
    apart = model.fit(TRAIN, method="crf", constraints=False)
    staged = model.fit(TRAIN, method="crf", stages=["kind"])
    assert (apart.solve(data)["link"], staged.solve(data)["link"]) == (False, True)


def test_a_later_stage_sees_held_out_predictions():
    """Each word occurs once, so a first stage that knew its examples would be worth a lot."""
    model = ccm.parse(FIRST.format(learn=f"with weight = learned {LEARN}") + SECOND)
    unique = [{"word": str(k), "cue": "", "kind": k % 2 == 0, "link": False} for k in range(40)]
    trained = model.fit(unique, method="crf", stages="kind", C=100, rate=0.5)
    assert trained.predict(unique[0])["kind_score_weight"] < 1


def test_a_stage_with_given_scores_is_not_trained():
    model = ccm.parse(FIRST.format(learn="") + SECOND)
    given = [each | {"kind_score": 4.0 if each["kind"] else -4.0} for each in TRAIN]
    staged, joint = (model.fit(given, method="ssvm", stages=s) for s in ("kind", None))
    assert np.array_equal(*(each.predict(given[0])["link_score"] for each in (staged, joint)))


def test_local_training_has_no_stages():
    with pytest.raises(ccm.DataError, match="`stages` needs one of the methods perceptron"):
        ccm.parse(MODEL).fit(TRAIN, stages="kind")


def test_the_command_with_development_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(MODEL)
    (tmp_path / "e.jsonl").write_text("\n".join(map(json.dumps, TRAIN)))
    line = "train m.ccm e.jsonl -o m.ccmz --method perceptron --stages kind,link --dev e.jsonl"
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert "stage 2, epoch 1: loss" in done.stderr and "warning" not in done.stderr
    found = ccm.measure("m.ccmz", TRAIN).metrics
    assert [own["accuracy"]["constrained"] for own in found.values()] == [1, 1]
