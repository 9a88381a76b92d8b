"""The ready models for tagging, roles, coreference, opinions and alignment."""

import numpy as np
import pytest

import ccm
from ccm import library


def example(name):
    return next(ccm.read(library.example_path(name)))


def solve(name, **changes):
    best = ccm.load(name).solve(example(name) | changes)
    assert best.status == "optimal"
    return best


def links(rows):
    return [(a, b) for a, row in enumerate(rows) for b, linked in enumerate(row) if linked]


def broken(name, **values):
    return ccm.load(name).evaluate(example(name), values).violations


def favourites(name, table, labels):
    data = example(name)
    return [data[labels][k] for k in np.argmax(data[table], axis=1)]


def test_pos_tagging_finds_a_verb():
    best = solve("pos_tagging")
    assert best["upos"] == ["DET", "NOUN", "VERB"]
    verbless = ccm.load("pos_tagging").evaluate(
        example("pos_tagging"), {"upos": ["DET", "NOUN", "NOUN"]}
    )
    assert verbless.violations == {"verb": 1}
    assert (best.objective, verbless.objective) == pytest.approx((-16.5, -15.6))


def test_pos_tagging_learns_how_far_to_trust_its_rule():
    sentence = {"form": ["dogs", "do", "bark"], "upos": ["NOUN", "AUX", "VERB"]}
    trained = ccm.load("pos_tagging").fit([sentence] * 3 + [{"form": ["hi"], "upos": ["INTJ"]}])
    assert trained.predict(sentence)["verb"] == pytest.approx(np.log(4 / 2))
    assert trained.solve({"form": ["hi"]})["upos"] == ["INTJ"]
    assert trained.solve({"form": ["hi"], "verb": np.inf})["upos"] in (["AUX"], ["VERB"])


def test_srl_repairs_the_classifiers_roles():
    assert broken("srl", role=favourites("srl", "argument", "Role")) == {
        "no_overlap": 2,
        "no_duplicates": 1,
        "reference": 1,
        "frame": 1,
    }
    assert solve("srl")["role"] == ["ARG0", "R-ARG0", "ARG1", "O", "ARGM-TMP"]


def test_srl_continuation_comes_after_its_argument():
    assert broken("srl", role=["ARG1", "O", "C-ARG1", "O", "O"]) == {}
    assert broken("srl", role=["C-ARG1", "O", "ARG1", "O", "O"]) == {"continuation": 1}


def test_extended_srl_corrects_a_role_and_a_relation():
    assert favourites("extended_srl", "argument", "Role") == ["ARG0", "ARGM-LOC", "ARGM-LOC"]
    assert favourites("extended_srl", "meaning", "Relation") == ["temporal", "manner"]
    assert solve("extended_srl").values == {
        "role": ["ARG0", "ARGM-TMP", "ARGM-LOC"],
        "relation": ["temporal", "location"],
    }


def test_best_link_keeps_one_antecedent_above_the_threshold():
    assert links(solve("coref_best_link")["link"]) == [(0, 2), (0, 3), (1, 4)]
    assert links(solve("coref_best_link", threshold=1.5)["link"]) == [(0, 3), (1, 4)]


def test_best_link_pays_for_a_second_antecedent():
    assert links(solve("coref_best_link", extra_link=1)["link"]) == [(0, 2), (0, 3), (1, 4), (2, 4)]


def test_a_names_gold_antecedent_is_no_pronoun():
    gold = {"head": ["nora", "she", "nora", "she"], "cluster": [0] * 4}
    gold |= {"kind": ["name", "she", "name", "she"], "pair": np.full((4, 4), -1)}
    gold["pair"][[0, 0, 2], [1, 2, 3]] = 1
    assert ccm.measure("coref_best_link", [gold]).metrics["link"]["micro_f1"]["constrained"] == 1


def test_decay_lets_a_near_link_outvote_distant_ones():
    pair = np.array([[0, 3, -1.5, -1.5], [0, 0, 3, -1], [0, 0, 0, 9], [0] * 4])
    data, model = {"Mentions": 4, "pair": pair}, ccm.load("coref_all_link")
    assert links(model.solve(data)["link"]) == [(0, 1), (2, 3)]
    assert len(links(model.solve(data, {"decay": 1})["link"])) == 6


def test_all_link_moves_a_mention_to_the_cluster_that_suits_it():
    assert links(solve("coref_all_link")["link"]) == [(0, 3), (1, 2), (1, 4), (2, 4)]


def test_opinion_finds_a_holder_through_its_link():
    assert np.argmax(example("opinion")["emit"][4]) == 0
    best = solve("opinion")
    assert best["tag"] == ["B-holder", "B-expression", "O", "O", "B-holder", "B-expression"]
    assert links(best["link"]) == [(0, 1), (4, 5)]


def test_word_alignment_respects_each_words_fertility():
    expected = [(0, 0), (1, 1), (2, 2), (2, 4), (3, 3), (4, 5), (5, 6)]
    assert links(solve("word_alignment")["link"]) == expected
    expected.remove((2, 2))
    assert links(solve("word_alignment", source_fertility=None)["link"]) == expected
