"""`allowed` and `check` against the judge's enumeration."""

import math
import random

import judge
import numpy as np
import pytest
from judge import generator

import ccm
from ccm.inference import allowed

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

CHAIN = """
set Tokens
set Tag = {O, B, I}
var tag[Tokens]: Tag outside O
score emit[i in Tokens] on tag[i]
constraint starts: forall i in Tokens: tag[i] == I -> tag[i-1] != O
constraint short: count(tag[i] != O for i in Tokens) <= 2 penalty 1
"""


def leaves(table, depth):
    if depth == 0:
        return [] if table is None else [table]
    parts = table.values() if isinstance(table, dict) else table
    return [leaf for part in parts for leaf in leaves(part, depth - 1)]


def entries(model, values):
    variables = model._context.program.variables
    return [leaf for v in variables for leaf in leaves(values[v.name], len(v.index.binders))]


def assert_taken(model, found, solutions):
    answers = [entries(model, each.values) for each in solutions]
    for number, listed in enumerate(entries(model, found)):
        assert len(listed) == len(set(map(repr, listed)))
        assert set(map(repr, listed)) == {repr(answer[number]) for answer in answers}


def compare_allowed(seed, monkeypatch):
    text, data = (generator.overconstrained if seed % 7 == 6 else generator.case)(seed)
    model, solutions = ccm.parse(text), judge.solutions(text, data)
    name = next(iter(solutions[0].values)) if solutions else None
    for counts in (True, False):
        monkeypatch.setattr(allowed, "_is_worth_counting", lambda arrays, counts=counts: counts)
        assert_taken(model, model.allowed(data), solutions)
        if solutions:
            given = {name: random.Random(seed).choice(solutions).values[name]}
            agreeing = [each for each in solutions if each.values[name] == given[name]]
            assert_taken(model, model.allowed(data, given), agreeing)


@pytest.mark.parametrize("seed", range(32))
def test_allowed_on_generated_models(seed, monkeypatch):
    compare_allowed(seed, monkeypatch)


@pytest.mark.parametrize("seed", range(100, 116))
def test_check_agrees_with_evaluate(seed):
    text, data = generator.case(seed)
    model = ccm.parse(text)
    hard = {rule.title for rule in model._context.program.constraints if not rule.is_soft}
    for each in judge.assignments(text, data, step=41):
        found, expected = model.check(each.values, data), model.evaluate(data, each.values)
        assert found.violations == expected.violations
        assert found.feasible or not each.feasible
        assert hard.isdisjoint(found.violations) or not found.feasible


def test_neither_needs_scores():
    model = ccm.parse(CHAIN)
    assert model.check({"tag": ["O", "B", "I"]}) == ccm.Check(True, {})
    assert model.check({"tag": ["B", "B", "I"]}) == ccm.Check(True, {"short": 1})
    assert model.check({"tag": np.array(["I", "O", "I"])}) == ccm.Check(False, {"starts": 2})
    assert not model.check({"tag": ["I"]})
    assert model.allowed({"Tokens": 2}) == {"tag": [["O", "B"], ["O", "B", "I"]]}
    assert model.allowed(given={"tag": [None, "I"]}) == {"tag": [["B"], ["I"]]}
    assert model.allowed(given={"tag": ["I", None]}) == {"tag": [[], []]}


def test_only_an_infinite_score_or_penalty_forbids():
    model = ccm.parse(CHAIN)
    for low in (-math.inf, "-inf"):
        assert model.allowed({"emit": [[0, low, 0], [0, -1e30, 0]]}) == {"tag": [["O"], ["O", "B"]]}
    for penalty in ("cost", "learned"):
        model = ccm.parse(f"input cost: real var a: bool constraint w: a penalty {penalty}")
        for cost, values in ((1e30, [False, True]), (math.inf, [True])):
            assert model.allowed({"cost": cost, "w": cost}) == {"a": values}
            found = model.check({"a": False}, {"cost": cost, "w": cost})
            assert found == ccm.Check(cost < math.inf, {"w": 1})
    model = ccm.parse("var n: 0..2 maximize log(n)")
    assert model.allowed() == {"n": [1, 2]}


def test_a_value_that_one_answer_in_very_many_takes():
    text = "var a: bool var b[1..35]: bool constraint: a -> forall i in 1..35: b[i]"
    assert ccm.parse(text).allowed()["a"] == [False, True]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"tag": ["O", None]}, r"no value for `tag\[1\]`"),
        ({"tag": ["O", "X"]}, "not in `Tag`"),
        ({"tags": ["O", "O"]}, "`values` has `tags`.*did you mean `tag`"),
        (["O"], "must map names"),
    ],
)
def test_check_refuses_faulty_values(values, message):
    with pytest.raises(ccm.DataError, match=message):
        ccm.parse(CHAIN).check(values, {"Tokens": 2})
