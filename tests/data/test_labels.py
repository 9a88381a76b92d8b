"""Integer labels, where the names are given."""

import numpy as np
import pytest

import ccm

NAMES = ["O", "B-PER", "I-PER"]
EXAMPLES = [
    {"word": ["Mira", "Lind", "sang"], "tag": [1, 2, 0]},
    {"word": ["ask", "Otto", "so"], "tag": np.array([0, 1, -100])},
    {"word": ["ask", "Mira"], "tag": ["0", 1.0]},
] * 2


def test_gold_for_training_and_evaluation():
    model = ccm.load("ner").fit(EXAMPLES, {"Tag": NAMES})
    assert model.solve(EXAMPLES[0])["tag"] == ["B-PER", "I-PER", "O"]
    assert ccm.measure(model, EXAMPLES).metrics["tag"]["span_f1"]["constrained"] == 1
    iob1 = [{"word": ["Mira", "sang"], "tag": [2, 0]}]
    assert ccm.load("ner").fit(iob1, {"Tag": NAMES}).solve(iob1[0])["tag"] == ["I-PER", "O"]


def test_a_dataset_names_its_own_tags():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list(EXAMPLES[:1])
    data = data.cast_column("tag", datasets.List(datasets.ClassLabel(names=NAMES)))
    assert ccm.load("ner").fit(data).solve(data[0])["tag"] == ["B-PER", "I-PER", "O"]


@pytest.mark.parametrize("declared", ["set Tag", "set Tag = {a, b, c}"])
def test_given_values_hints_and_inputs(declared):
    model = ccm.parse(
        f"{declared} input old[0..1]: Tag = 'a' var tag[0..1]: Tag "
        "maximize count(tag[i] == old[i] for i in 0..1)"
    )
    data = {"Tag": list("abc"), "old": [2, -1]}
    assert model.solve(data)["tag"] == model.solve(data, hint={"tag": [0, 1]})["tag"] == ["c", "a"]
    assert model.solve(data, given={"tag": [-100, 1]})["tag"] == ["c", "b"]
    assert model.evaluate(data, {"tag": [2, 1]}).objective == 1
    with pytest.raises(ccm.DataError, match=r"`tag\[1\]` is 3, .* positions run from 0 to 2"):
        model.solve(data, given={"tag": [0, 3]})


def test_each_instance_has_its_own_names_and_numerals_are_no_positions():
    model = ccm.parse("set Tag input old: Tag var tag: Tag constraint: tag == old")
    sets = [["a", "b"], ["b", "a"], [1, 0], ["1", "0"]]
    *solved, last = model.solve_many([{"Tag": each, "old": 1} for each in sets], solver="highs")
    assert [result["tag"] for result in solved] == ["b", "a", 1]
    assert last.status == "error"


def test_integers_without_names_are_refused():
    with pytest.raises(ccm.DataError, match=r"tags of `tag` are integers.*\"Tag\""):
        ccm.load("ner").fit(EXAMPLES[:1])
    with pytest.raises(ccm.DataError, match="for integer tags, list the names"):
        ccm.load("ner").solve({"Tag": 2, "emit": [[0, 1]]})
