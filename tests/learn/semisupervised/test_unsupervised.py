"""Learning with no labelled example."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

import ccm
from ccm import library
from ccm.cli import app
from ccm.learn.semisupervised import supervision

TAGS = ["det", "noun", "verb"]
HMM = """
set T
set Tag = {det, noun, verb}
input word[T]: str
var y[T]: Tag
score move on y[i-1], y[i] for i in T where i > 0 learn
score emit[i in T] on y[i] learn naive_bayes from word[i]
"""
RULES = """
constraint dictionary: forall i in T:
    (word[i] == "the" <-> y[i] == det) and (word[i] == "dog" -> y[i] == noun)
    and (word[i] == "sat" -> y[i] == verb)
"""
MESO = """
meso tags[i in T] on y[i] with domains = all, constraints = 0
    learn knn(k = 1, metric = "overlap") from word[i]
"""
TEXTS = "the dog sat", "the dog sat", "the dog runs", "the cat sat", "the cat runs", "the runs sat"
RAW = [{"word": text.split()} for text in TEXTS]
GOLD = [each | {"y": TAGS} for each in RAW]
NEW = {"word": ["the", "cat", "runs"]}


def emit(trained):
    return trained.predict(NEW)["emit"]


def enumerated_em(temperature, rounds):
    """The last round's expected counts of each word with each tag, from all allowed sequences."""
    allowed = {"the": [0], "dog": [1], "sat": [2]}
    move, words = np.zeros((3, 3)), sorted({w for each in RAW for w in each["word"]})
    scores = dict.fromkeys(words, np.zeros(3))
    for _ in range(rounds):
        moves, counts = np.zeros((3, 3)), {word: np.zeros(3) for word in words}
        for sentence in (each["word"] for each in RAW):
            paths = list(itertools.product(*(allowed.get(word, [1, 2]) for word in sentence)))
            logs = [
                sum(scores[w][t] for w, t in zip(sentence, y)) + move[y[:-1], y[1:]].sum()
                for y in paths
            ]
            weights = np.exp(np.array(logs) / temperature)
            for y, share in zip(paths, weights / weights.sum()):
                np.add.at(moves, (y[:-1], y[1:]), share)
                for word, tag in zip(sentence, y):
                    counts[word][tag] += share
        move = np.log((moves + 0.1) / (moves + 0.1).sum(axis=1, keepdims=True))
        totals = sum(counts.values()) + 0.1 * (len(words) + 1)
        scores = {word: np.log((own + 0.1) / totals) for word, own in counts.items()}
    return move, np.array([scores[word] for word in NEW["word"]])


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_it_is_tempered_em_from_a_uniform_start(temperature, monkeypatch):
    monkeypatch.setattr(supervision, "_NOISE", 0.0)
    move, expected = enumerated_em(temperature, 3)
    options = {"method": "uem", "temperature": temperature, "rounds": 3}
    by_rules = ccm.parse(HMM + RULES).fit(RAW, **options)
    assert by_rules.predict(NEW)["move"] == pytest.approx(move, abs=0.01)
    assert emit(by_rules) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("method", "options"),
    [("uem", {}), ("pr", {}), ("codl", {"top_k": 2})],
)
def test_rules_alone_teach_words_that_they_do_not_name(method, options, tmp_path):
    model = ccm.parse(f"{HMM}{RULES} constraint: forall i in T where i > 0: y[i] != y[i-1]")
    model.fit(RAW, method=method, rounds=2, **options).save(tmp_path / "m.ccmz")
    bare = ccm.load(tmp_path / "m.ccmz").without("dictionary")
    assert bare.solve(NEW)["y"] == TAGS


def test_the_ways_to_say_that_nothing_is_labelled():
    model, blank = ccm.parse(HMM + RULES), [each | {"y": [None] * 3} for each in RAW]
    wrong = [each | {"y": ["verb"] * 3} for each in RAW]
    expected = emit(model.fit(RAW, method="pr", rounds=1))
    for examples, options in [
        (blank, {"gamma": 1}),
        (wrong, {"labeled": 0}),
        ([], {"unlabeled": iter(wrong)}),
    ]:
        assert emit(model.fit(examples, method="pr", rounds=1, **options)) == pytest.approx(
            expected
        )


def test_the_first_examples_keep_their_labels():
    model = ccm.parse(HMM + RULES)
    found = model.fit(GOLD, method="pr", labeled=2, rounds=1)
    expected = model.fit(GOLD[:2], method="pr", unlabeled=RAW[2:], rounds=1)
    assert emit(found) == pytest.approx(emit(expected))


def test_the_start_breaks_the_symmetry_of_the_labels():
    raw = [{"word": ["a", "b"] * 4}] * 2
    trained = ccm.parse(HMM).fit(raw, method="uem", temperature=0.2, rounds=8)
    tags = trained.solve(raw[0])["y"]
    assert not set(tags[::2]) & set(tags[1::2])


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_dictionary_passes_on_which_tags_a_word_has_and_no_more(temperature):
    model, options = ccm.parse(HMM + MESO), {"dictionary": "tags", "labeled": 0, "rounds": 2}
    entries = {pair for each in GOLD for pair in zip(each["word"], each["y"])}
    listed = [{"word": [word], "y": [tag]} for word, tag in sorted(entries)]
    options |= {"method": "uem", "temperature": temperature, "dev": GOLD}
    trained, same = model.fit(GOLD, **options), model.fit(listed, unlabeled=RAW, **options)
    assert emit(trained) == pytest.approx(emit(same))
    assert Counter(map(len, trained.predict(NEW)["tags"])) == {1: 2, 2: 1}
    assert trained.solve(NEW)["y"] == TAGS


@pytest.mark.parametrize(
    ("more", "examples", "options", "message"),
    [
        ("", GOLD, {}, "by the option `labeled`"),
        ("", GOLD, {"labeled": 6}, "needs instances to label"),
        ("", GOLD, {"labeled": -1}, "`labeled` must be a whole number from 0"),
        ("", [], {}, "`examples` is empty"),
        ("", [*GOLD[:2], {"word": [1.5]}], {"labeled": 1}, "example 3"),
        (MESO, GOLD, {"labeled": 0, "dictionary": "tag"}, "did you mean `tags`"),
        (MESO, GOLD, {"labeled": 0, "dictionary": {"the": "det"}}, "the name of a meso"),
        (MESO, RAW, {"dictionary": "tags"}, "`tags` has no training row"),
        (MESO, RAW, {}, "`tags` cannot be learned with no labelled example"),
        ("constraint c: y[0] == det penalty learned", RAW, {}, "`c` cannot be learned"),
    ],
)
def test_what_cannot_be_learned(more, examples, options, message):
    with pytest.raises(ccm.CCMError, match=message):
        ccm.parse(HMM + more).fit(examples, method="uem", **options)


@pytest.mark.parametrize(
    ("unlabeled", "message"),
    [([], "`unlabeled` is empty"), ([{"T": 0}], "`s` has no training row in any unlabelled")],
)
def test_unlabelled_instances_with_nothing_in_them(unlabeled, message):
    model = ccm.parse("set T  var y[T]: bool  score s[i in T] on y[i] learn from i")
    with pytest.raises(ccm.DataError, match=message):
        model.fit([], method="uem", unlabeled=unlabeled)


def test_the_command_takes_raw_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(HMM + RULES)
    (tmp_path / "raw.jsonl").write_text("\n".join(map(json.dumps, RAW)))
    done = CliRunner().invoke(app, "train m.ccm raw.jsonl -o m.ccmz --method uem")
    assert done.exit_code == 0
    assert ccm.load("m.ccmz").solve(NEW)["y"] == TAGS


def test_the_ready_models_dictionary_overrules_its_scores():
    model, data = ccm.load("unsupervised_tagging"), library.example_path("unsupervised_tagging")
    [data] = ccm.read(data)
    assert model.solve(data)["upos"] == ["DET", "NOUN", "VERB"]
    assert model.without("tags").solve(data)["upos"] == ["DET", "NOUN", "NOUN"]
