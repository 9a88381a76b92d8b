"""The readers that derive a model's gold from a corpus that was annotated for something else."""

import itertools

import numpy as np
import pytest

import ccm
from ccm import library
from ccm.tasks import brackets, facts, mentions, mrpc, propositions, topics


def conllu(*rows):
    lines = (
        "\t".join([str(k), form, form, "_", tag, "_", head, relation, "_", "_", *more])
        for k, (form, tag, head, relation, *more) in enumerate(map(str.split, rows), 1)
    )
    return "\n".join(lines) + "\n\n"


def test_phrases_exist_for_just_the_trees_that_the_rules_allow():
    model, words = ccm.load("parser_agreement"), range(1, 5)
    data = {"n": 4, "arc": np.zeros((4, 5)), "bracket": np.zeros((4, 4))}
    allowed = {}
    for each in model.top_k(data, 100):
        own = {(i, j) for i in words for j in words if each["phrase"][i - 1][j - 1]}
        allowed.setdefault(tuple(each["head"]), []).append(own)
    assert len(allowed) == 30  # The projective trees of four words with one root.
    for head in itertools.product(range(5), repeat=4):
        assert brackets.phrases(head) in allowed.get(head, [set()])
    assert brackets.phrases([2, 0, 2]) == {(2, 3), (1, 3)}
    assert brackets.phrases([None, 0]) == set()


def test_a_mention_that_is_no_candidate_counts_as_missed(tmp_path):
    rows = ["her (1|(2)", "aunt 1)", "", "the (3", "; _", "end 3)"]
    (path := tmp_path / "a.conll").write_text("".join(f"{r and 'a 0 0 ' + r}\n" for r in rows))
    first, second = mentions.read(path)
    assert first["Spans"] == [[0, 0], [0, 1], [1, 1]]
    assert (first["entity"], first["missed"]) == (["mention", "mention", "O"], [])
    assert (second["Spans"], second["missed"]) == ([[2, 2]], ["mention"])
    scored = [
        first | {"span": [[0, 1], [0, 1], [1, 0]], "Type": ["O", "mention"]},
        second | {"span": [[1, 0]], "Type": ["O", "mention"]},
    ]
    report = ccm.corpora.evaluate("nested_ner", scored)
    assert report.metrics["entity"]["entity_f1"]["constrained"] == pytest.approx(4 / 5)


def test_the_hierarchy_is_trainings_and_its_root_earns_nothing():
    train = [(["a"], own) for own in [["wheat", "grain"]] * 3 + [["grain"], ["ship", "grain"]]]
    _, [test] = topics.examples(train, [(["b"], ["ship"])])
    assert test["IsA"] == [["grain", "any topic"], ["ship", "any topic"], ["wheat", "grain"]]
    report = ccm.corpora.evaluate("taxonomy", [test | {"log_odds": [9, -2, -1, -3]}])
    assert report.metrics["has"]["label_f1"] == {"unconstrained": 0, "constrained": 1}


def test_a_prepositions_relation_is_its_role_for_any_predicate(tmp_path):
    rows = ["ate VBD 0 root eat.01 V _", "at IN 3 case _ _ _", "noon NN 1 obl _ ARGM-TMP _"]
    (path := tmp_path / "a.conllu").write_text(conllu(*rows, "sang VBD 1 conj sing.01 _ V"))
    ate, sang = propositions.read_with_prepositions(path)
    assert (ate["position"], ate["governor"], ate["object"]) == ([1], ["ate"], ["noon"])
    assert ate["relation"] == sang["relation"] == ["temporal"]
    assert ["ARGM-TMP", "temporal"] in ate["Compatible"]


def test_facts_are_sorted_and_stay_in_their_document(tmp_path):
    one = conllu("Bo NNP 2 nsubj _ ARG0", "left VBD 0 root leave.01 V")
    two = conllu(
        "Bo NNP 2 nsubj _ ARG0 ARG0", "sang VBD 0 root a.01 V _", "ate VBD 2 conj b.01 _ V"
    )
    (path := tmp_path / "a.conllu").write_text(f"{two}{one}# newdoc\n{one}")
    [passage] = facts.read(path)
    assert passage["text"] == ["bo ate", "bo left", "bo sang"]
    assert passage["together"][0] == [None, False, True]


def test_the_shorter_sentence_is_the_hypothesis_and_is_always_aligned():
    pair = mrpc.instance("Bo sold the old boat", "The boat is Bo's") | {"positive": False}
    data = mrpc.as_entailment(pair)
    assert (data["hypothesis"], data["premise"]) == (["boat", "bo"], ["bo", "sold", "old", "boat"])
    scores = {"prior": -1, "same_structure": 0, "word_match": np.zeros((2, 4))}
    best = ccm.load("entailment").solve(data | scores)
    assert [row.index(True) for row in best["link"]] == [3, 0]
    assert best.objective == pytest.approx(-0.9)


@pytest.mark.parametrize("name", ["aggregation", "extended_srl", "parser_agreement", "taxonomy"])
def test_given_scores_are_measured_with_no_training(name):
    data = next(ccm.read(library.example_path(name)))
    report = ccm.corpora.evaluate(name, [data | ccm.load(name).solve(data).values])
    assert all(
        s["constrained"] == 1
        for own in report.metrics.values()
        for m, s in own.items()
        if m != "macro_f1"
    )
