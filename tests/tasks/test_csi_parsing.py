"""The ready dependency parsers."""

import itertools

import numpy as np
import pytest

import ccm
from ccm import library

ONE_SUBJECT = """constraint one_subject: forall h in Words where upos[h] == "VERB":
    count(head[m] == h and starts_with(deprel[m], "nsubj") for m in Words) <= 1"""


def example(name):
    return next(ccm.read(library.example_path(name)))


def clause(subject, verb, thing):
    return {
        "n": 4,
        "form": [subject, verb, "the", thing],
        "upos": ["NOUN", "VERB", "DET", "NOUN"],
        "xpos": [None] * 4,
        "feats": [None] * 4,
        "head": [2, 0, 4, 2],
        "deprel": ["nsubj", "root", "det", "obj"],
    }


NOUNS = ["dogs", "cats", "owls"]
TREEBANK = [clause(*words) for words in itertools.product(NOUNS, ["see", "hear"], NOUNS)]


def test_one_line_forbids_a_second_subject():
    model, data = ccm.load("dependency_parsing"), example("dependency_parsing")
    assert model.solve(data)["deprel"] == ["nsubj", "root", "nsubj"]
    assert model.extend(ONE_SUBJECT).solve(data)["deprel"] == ["nsubj", "root", "obj"]


def test_the_verbs_frame_overrules_the_likeliest_arc():
    model, data = ccm.load("csi_parsing"), example("csi_parsing")
    assert model.solve(data | {"modifiers": [[]] * 3})["deprel"] == ["compound", "root", "obj"]
    best = model.solve(data)
    assert (best["head"], best["deprel"]) == ([2, 0, 2], ["nsubj", "root", "obj"])


def test_an_arc_that_nothing_predicts_has_the_unknown_relation():
    data = example("csi_parsing")
    data["dependency"][2][2] = [["norel", 1.0]]
    assert ccm.load("csi_parsing").solve(data)["deprel"] == ["nsubj", "root", "dep"]


@pytest.mark.parametrize("rule", ["", "constraint uncrossed: projective(head)"])
def test_labelled_trees_match_the_integer_program(rule):
    model, random = ccm.load("dependency_parsing").extend(rule), np.random.default_rng(0)
    for _ in range(4):
        data = {"n": 4, "upos": ["NOUN", "VERB", "DET", "NOUN"], "Relation": ["root", "a", "b"]}
        data |= {"attach": random.normal(size=(4, 5)), "label": random.normal(size=(4, 9, 3))}
        data["label"][:, :, 0] = -20
        data["label"][:, 4, 0] = 20
        best = model.solve(data)
        assert best.objective == pytest.approx(model.solve(data, solver="highs").objective)
        assert best["head"].count(0) == 1


@pytest.mark.filterwarnings("ignore::ccm.CCMWarning")
@pytest.mark.parametrize("name", ["dependency_parsing", "csi_parsing"])
def test_each_learns_to_parse_new_words(name):
    trained = ccm.load(name).fit(TREEBANK, {"negatives": 1.0})
    new = clause("mice", "fear", "foxes")
    best = trained.solve(new)
    assert (best["head"], best["deprel"]) == (new["head"], new["deprel"])
    assert trained.extend('constraint: deprel[1] == "norel"').solve(new).status == "infeasible"
