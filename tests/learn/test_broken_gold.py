"""Training on gold that mostly breaks a hard rule."""

import json

import pytest
from typer.testing import CliRunner

import ccm
from ccm.cli import app

TAGGER = """
set T
set Tag
input word[T]: str
var tag[T]: Tag outside "O"
score emit[i in T] on tag[i] learn from word[i]
"""
BIO = TAGGER + "constraint bio: forall i in T: tag[i] == 'I-X' -> tag[i-1] != 'O'"
PARSER = """
set W = 1..3
var head[W]: 0..3
score arc[m in W] on head[m] learn from m
constraint: tree(head)
"""


def tagged(*sentences):
    return [{"word": tags.lower().split(), "tag": tags.split()} for tags in sentences]


IOB1 = tagged(*["O I-X B-X"] * 4, "O O")


@pytest.mark.parametrize(
    ("model", "examples", "cause"),
    [
        (BIO, IOB1, "the gold is in IOB1"),
        (BIO, tagged("O I-X O B-X O B-X"), "no well-formed BIO"),
        (BIO + " constraint end: tag[0] != 'O'", tagged("O B-X I-X"), "than `end`"),
        (None, [e | {"tag_scheme": "BIO"} for e in IOB1], "IOB1, but `tag_scheme` is BIO"),
        (TAGGER + "constraint a: tag[0] == 'N'", tagged("V N"), "soften it"),
        (PARSER, [{"head": [1, 1, 1]}], "numbers the words otherwise"),
        (PARSER + "constraint: projective(head)", [{"head": [3, 0, 2]}], "arcs that cross"),
    ],
)
def test_the_likely_cause_is_named(model, examples, cause):
    with pytest.warns(ccm.CCMWarning, match=f"likely cause: .*{cause}"):
        (ccm.parse(model) if model else ccm.load("ner")).fit(examples)


def test_gold_that_always_breaks_it_is_refused_with_the_cause():
    with pytest.raises(ccm.DataError, match=r"every example .* in IOB1"):
        ccm.parse(BIO).fit(IOB1[:4], method="crf")


@pytest.mark.parametrize(
    ("method", "examples", "status"),
    [("local", IOB1, 0), ("perceptron", IOB1, 1), ("crf", IOB1, 1), ("crf", IOB1[3:], 0)],
)
def test_it_is_the_last_line(tmp_path, monkeypatch, method, examples, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(BIO)
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, examples)))
    done = CliRunner().invoke(app, f"train m.ccm d.jsonl -o m.ccmz --method {method}")
    last = done.stderr.splitlines()[-1]
    assert done.exit_code == status and (tmp_path / "m.ccmz").exists()
    if len(examples) == 2:
        assert last.startswith("trained on") and "warning: the gold of 1 of 2" in done.stderr
    else:
        assert (
            last.startswith("WARNING: DO NOT TRUST m.ccmz: the gold of 4 of 5") and "IOB1" in last
        )
