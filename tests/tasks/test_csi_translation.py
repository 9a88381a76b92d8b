"""Translation: the model, hill climbing, and that the two have one objective."""

import itertools
import math

import pytest

import ccm
from ccm import library
from ccm.tasks import _translation_search as search
from ccm.tasks._language_model import EDGE, LanguageModel
from ccm.tasks._translation_space import START, Slot
from ccm.tasks.translation import Translator, align, sentence

CORPUS = [
    ("hij slaapt", "he is sleeping", [0, 2]),
    ("zij eet", "she is eating", [0, 2]),
    ("nu eet hij", "now he is eating", [0, 3, 1]),
    ("zij slaapt toch", "she is sleeping", [0, 2, None]),
    ("hij belt op", "he calls", [0, 1, 1]),
    ("zij belt op", "she calls", [0, 1, 1]),
]
PAIRS = [(source, target) for source, target, _ in CORPUS]
LINKS = [links for _, _, links in CORPUS]


@pytest.fixture(scope="module")
def translator():
    return Translator(PAIRS, LINKS)


def test_the_example_is_reordered_and_gains_a_word():
    data = next(ccm.read(library.example_path("translation")))
    assert sentence(ccm.load("translation").solve(data, solver="highs")) == "he is sleeping now"


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("hij eet", "he is eating"),
        ("nu eet hij", "now he is eating"),
        ("zij belt op", "she calls"),
        ("hij slaapt toch", "he is sleeping"),
        ("  ", ""),
    ],
)
def test_hill_climbing_inserts_reorders_joins_and_drops(translator, source, target):
    assert translator.translate(source) == target


def test_the_gloss_is_word_for_word_and_unknown_words_are_copied(translator):
    assert translator.gloss("nu eet Bo toch") == "now eating Bo"
    assert "Bo" in translator.translate("Bo slaapt").split()


@pytest.mark.parametrize("source", ["hij eet", "zij belt op"])
def test_the_integer_program_finds_the_best_of_all_candidates(translator, source):
    space, model = translator._space(source), ccm.load("translation")
    data = space.instance(translator.weights)
    reached, fresh = set(), {(START, Slot((1,), next(iter(space.options[1]))))}
    while fresh:
        reached |= fresh
        fresh = {n for each in fresh for n in search.neighbours(space, each)} - reached
    scores = {c: sum(w * f for w, f in zip(translator._vector(), space.totals(c))) for c in reached}
    for candidate in sorted(reached)[:: len(reached) // 4]:
        judged = model.evaluate(data, space.values(candidate))
        assert judged.feasible
        assert judged.objective == pytest.approx(scores[candidate])
    best = model.solve(translator.instance(source), solver="highs")
    assert (best.status, best.objective) == ("optimal", pytest.approx(max(scores.values())))


def test_tuning_mends_weights_that_drop_words():
    pytest.importorskip("sacrebleu")
    translator = Translator(PAIRS, LINKS)
    translator.weights["length"] = -3.0
    assert translator.translate("nu eet hij") != "now he is eating"
    translator.tune(PAIRS)
    assert translator.translate("nu eet hij") == "now he is eating"


def test_the_language_model_sums_to_one():
    model = LanguageModel(target.split() for _, target in PAIRS)
    words = {EDGE, "unseen", *(word for _, target in PAIRS for word in target.split())}
    for context in itertools.product([EDGE, "he", "is", "unseen"], repeat=2):
        assert sum(math.exp(model.score(*context, word)) for word in words) == pytest.approx(1)


def test_alignment_gives_each_source_word_a_target_position():
    pytest.importorskip("eflomal")
    pairs = [(f"a{i} b{j}", f"x y{j} z{i}") for i in range(5) for j in range(5)]
    for links in align(pairs):
        assert len(links) == 2
        assert set(links) <= {None, 0, 1, 2}


@pytest.mark.parametrize(
    ("pairs", "links", "message"),
    [
        ([], [], "no sentence pairs"),
        ([("hij", " ")], [[0]], "pair 1 must be two strings"),
        (PAIRS, LINKS[1:], "6 pairs, but links for 5"),
        ([("hij", "he")], [[1]], "links of pair 1"),
    ],
)
def test_faulty_corpora_are_refused(pairs, links, message):
    with pytest.raises(ccm.DataError, match=message):
        Translator(pairs, links)
