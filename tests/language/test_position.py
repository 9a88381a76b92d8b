"""`position`, and the warning that points to it. The judge's generator covers its values."""

import warnings

import pytest
from core import routes

import ccm

HEAD = """
set Level = {low, mid, high}
set Items
input least[Items]: Level
var level[Items]: Level
"""


@pytest.mark.parametrize("route", routes.ROUTES.values())
def test_labels_take_the_order_of_their_set(route):
    model = ccm.parse(
        HEAD
        + "constraint: forall i in Items: position(level[i], Level) >= position(least[i], Level) "
        "minimize sum(position(level[i], Level) for i in Items)"
    )
    result = route(model, {"least": ["high", "low", "mid"]})
    assert (result["level"], result.objective) == (["high", "low", "mid"], 3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("least[i]", "at i = 1: high is not in `{low, mid}`"),
        ("level[i]", r"at i = 0: `level\[i\]` can be high, which is not in `{low, mid}`"),
        ('"mdi"', "did you mean `mid`"),
    ],
)
def test_a_stranger_is_an_error_whatever_the_answer(value, message):
    model = ccm.parse(HEAD + f"constraint: forall i in Items: position({value}, {{low, mid}}) < 2")
    with pytest.raises(ccm.CCMError, match=message) as caught:
        model.solve({"least": ["low", "high"]})
    assert caught.value.line == 6


def test_as_a_feature_it_passes_on_what_is_missing():
    model = ccm.parse(
        HEAD + "score s[i in Items] on level[i] learn from position(least[i - 1], Level)"
    )
    example = {"least": ["high", "mid", "low"], "level": ["low", "high", "mid"]}
    assert model.fit([example] * 3).solve(example)["level"] == example["level"]


def test_the_word_stays_free():
    model = ccm.parse("input position[0..1]: int maximize position(position[1], 3..9)")
    assert model.solve({"position": [0, 5]}).objective == 2
    assert ccm.parse("def position(a, b) = a * b maximize position(2, 3)").solve().objective == 6


def test_ordering_a_bare_label_warns_once():
    with pytest.warns(ccm.CCMWarning, match=r"line 6: .*`position\(high, S\)`"):
        model = ccm.parse(HEAD + "constraint: least[0] < high")
    with warnings.catch_warnings(action="error"):
        model.bind({}).extend('constraint: least[0] < "high" and least[0] != high')
    with pytest.raises(ccm.ModelError, match="position"):
        model.extend("constraint: level[0] < high")
