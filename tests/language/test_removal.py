"""`Model.without`."""

import pickle

import pytest
from saved.toy import BASE, sentences

import ccm

TEXT = """
var x[0..2]: bool
score gain[i in 0..2] on x[i]
score cost[i in 0..2] on x[i] with weight = -1, default = 0
constraint one:
    count(x[i] for i in 0..2) <= 1  # A comment.
constraint: not x[0]  constraint: not x[1]
constraint: x[0] or not x[2]
"""
DATA = {"gain": [3, 2, -1], "cost": [0, 5, 0]}
LEARNED = f"""{BASE}
score emit[i in Tokens] on tag[i] learn from word[i]
score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn
constraint rare: forall i in Tokens: tag[i] != "I" penalty learned
"""


@pytest.mark.parametrize(
    ("names", "objective"),
    [
        ([], 0),
        (["not x[0]"], 3),
        (["not x[0]", "not  x[1]", "one"], 3),
        (["not x[0]", "not x[1]", "one", "cost", "one"], 5),
    ],
)
def test_statements_are_left_out(names, objective):
    model = ccm.parse(TEXT).bind(DATA)
    assert pickle.loads(pickle.dumps(model.without(*names))).solve().objective == objective
    assert model.solve().objective == 0


def test_the_other_rules_keep_their_lines():
    model = ccm.parse(TEXT).without("not x[0]", "one")
    assert model.evaluate(DATA, {"x": [False, True, True]}).violations == {"line 7": 1, "line 8": 1}
    assert model.without("line 7", "line 8").evaluate(DATA, {"x": [False, True, True]}).feasible


def test_a_name_is_free_again():
    model = ccm.parse(TEXT).without("one", "not x[0]").extend("constraint one: x[0] and x[2]")
    assert model.solve(DATA)["x"] == [True, False, True]
    assert model.without("one").solve(DATA)["x"] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gains", "did you mean `gain`"),
        ("x", "no constraint, score or meso `x`; it has `one`, "),
        ("line 7", r"could mean `not x\[0\]` or `not x\[1\]`"),
        (["one"], "one by one"),
    ],
)
def test_faults_are_named(name, message):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.parse(TEXT).without(name)


def test_an_imported_rule_and_a_meso(tmp_path):
    (tmp_path / "rules.ccm").write_text("constraint small: n < 2")
    text = 'var n: 0..5 import "rules.ccm" meso m on n maximize n'
    (tmp_path / "m.ccm").write_text(text)
    ccm.load(tmp_path / "m.ccm").without("small", "m").save(tmp_path / "m.ccmz")
    assert ccm.load(tmp_path / "m.ccmz").solve()["n"] == 5
    assert (tmp_path / "rules.ccm").read_text() == "constraint small: n < 2"


def test_what_was_learned_stays(tmp_path):
    examples, data = sentences(20), {"word": ["ada", "saw"]}
    trained = ccm.parse(LEARNED).fit(examples)
    trained.without("move", "rare").save(tmp_path / "m.ccmz")
    loaded = ccm.load(tmp_path / "m.ccmz")
    assert loaded.predict(data).keys() == {"Tag", "emit"}
    assert loaded.solve(data) == loaded.fit(examples).solve(data)
    assert loaded.solve(data).objective != trained.solve(data).objective
