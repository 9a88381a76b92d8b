"""What every ready model must have, and the answers of those that need no corpus."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ccm
from ccm import library
from ccm.language.source import Source
from ccm.language.syntax.formatter import format_source

DOCS = Path(__file__).parents[2] / "docs"


def example(name):
    return next(ccm.read(library.example_path(name)))


def solve(name, solver="auto", **changes):
    return ccm.load(name).solve(example(name) | changes, solver=solver)


def true_pairs(rows):
    return [(i, j) for i, row in enumerate(rows) for j, value in enumerate(row) if value]


@pytest.mark.parametrize("name", library.names())
def test_each_solves_is_formatted_and_is_in_the_gallery(name):
    text = library.model_path(name).read_text("utf-8")
    assert format_source(Source.of(text)) == text
    assert solve(name).status == "optimal"
    gallery = (DOCS / "reference/gallery.md").read_text("utf-8")
    assert f"## {name}\n\n{library.summary(name)}\n" in gallery, "run docs/make_gallery.py"
    assert ElementTree.parse(DOCS / f"figures/gallery/{name}.svg").getroot().tag.endswith("svg")


def test_aggregation_keeps_to_both_limits():
    assert true_pairs(solve("aggregation")["together"]) == [(0, 1), (3, 4)]
    roomy = solve("aggregation", most_facts=3)
    assert true_pairs(roomy["together"]) == [(0, 1), (0, 2), (1, 2), (3, 4)]
    terse = solve("aggregation", most_facts=3, most_words=8)
    assert true_pairs(terse["together"]) == [(0, 1), (2, 3)]


@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_the_brackets_overrule_the_dependency_parser(solver):
    assert np.argmax(example("parser_agreement")["arc"][3]) == 2
    best = solve("parser_agreement", solver)
    assert best["head"] == [2, 0, 2, 3, 4]
    assert true_pairs(best["phrase"]) == [(0, 4), (1, 4), (2, 4), (3, 4)]


def test_agreeing_parses_are_the_binary_trees_with_heads():
    data = {"n": 3, "arc": np.zeros((3, 4)), "bracket": np.zeros((3, 3))}
    shapes, choices_of_heads = 2, 2**2
    assert len(ccm.load("parser_agreement").top_k(data, 50)) == shapes * choices_of_heads


def test_entailment_aligns_by_structure_or_not_at_all():
    best = solve("entailment")
    assert best["entails"]
    assert true_pairs(best["link"]) == [(0, 0), (1, 1), (2, 2), (3, 3)]
    assert (3, 6) in true_pairs(solve("entailment", same_structure=0)["link"])
    doubted = solve("entailment", prior=-5)
    assert not doubted["entails"] and not true_pairs(doubted["link"])


def test_entailment_learns_with_no_gold_alignment():
    def pair(premise, hypothesis):
        words = {"premise": premise.split(), "hypothesis": hypothesis.split()}
        return words | {"PremiseArcs": [], "HypothesisArcs": []}

    nouns = ["cats", "dogs", "owls", "bees"]
    examples = [
        pair(f"old {a} sleep", f"{b} sleep") | {"entails": a == b} for a in nouns for b in nouns
    ]
    trained = ccm.load("entailment").fit(examples, method="perceptron")
    assert trained.solve(pair("old elks sleep", "elks sleep"))["entails"]
    assert not trained.solve(pair("old elks sleep", "rams sleep"))["entails"]


def test_entities_nest_but_do_not_cross():
    assert np.argmax(example("nested_ner")["span"][3]) == 2
    assert solve("nested_ner")["entity"] == ["LOC", "ORG", "LOC", "O"]


def test_a_sure_leaf_moves_its_parent():
    chosen = [label for label, has in solve("taxonomy")["has"].items() if has]
    assert chosen == ["animal", "mammal", "bat"]


def test_a_whale_is_no_fish_and_has_lungs():
    assert list(solve("consistent_answers")["yes"].values()) == [True, False, True, False, True]


def test_sudoku_corrects_two_clues():
    data, digit = example("sudoku"), np.array(solve("sudoku")["digit"])
    boxes = digit.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)
    assert (np.sort([digit, digit.T, boxes]) == np.arange(1, 10)).all()
    read = zip(data["Clues"], np.argmax(data["reading"], axis=1) + 1)
    assert [[r, c] for (r, c), seen in read if digit[r, c] != seen] == [[0, 7], [5, 4]]


def test_compression_keeps_the_negation():
    words = itertools.compress(example("compression")["form"], solve("compression")["keep"])
    assert " ".join(words) == "The ferry did not leave the harbour"
    no_negation = [word.replace("not", "then") for word in example("compression")["form"]]
    assert not solve("compression", form=no_negation)["keep"][4]


@pytest.mark.parametrize("seed", range(3))
def test_the_flow_scores_exactly_the_trigrams_of_the_kept_words(seed):
    rng, n = np.random.default_rng(seed), 7
    trigram, significance = rng.normal(size=(n + 2,) * 3), rng.normal(size=n)

    def worth(kept):
        path = [0, *kept, n + 1]
        return (
            trigram[path[:-2], path[1:-1], path[2:]].sum() + significance[np.array(kept) - 1].sum()
        )

    choices = [c for size in (2, 3, 4) for c in itertools.combinations(range(1, n + 1), size)]
    plain = {"n": n, "form": ["x"] * n, "upos": ["X"] * n, "head": [0] * n, "deprel": ["dep"] * n}
    best = solve(
        "compression", **plain, shortest=2, longest=4, trigram=trigram, significance=significance
    )
    assert best.objective == pytest.approx(max(map(worth, choices)))


def test_temporal_breaks_the_cycle():
    assert np.argmax(example("temporal")["order"][2]) == 1
    assert solve("temporal")["rel"] == ["before"] * 3


def test_temporal_allows_every_order_of_real_intervals():
    def relation(a, b):
        if a == b or a[1] < b[0] or b[1] < a[0]:
            return "simultaneous" if a == b else "before" if a < b else "after"
        if a[0] <= b[0] and b[1] <= a[1]:
            return "includes"
        return "is_included" if b[0] <= a[0] and a[1] <= b[1] else "vague"

    intervals = list(itertools.combinations(range(6), 2))
    real = {
        (relation(a, b), relation(b, c), relation(a, c))
        for a, b, c in itertools.product(intervals, repeat=3)
    }
    model, data = ccm.load("temporal"), example("temporal")
    assert all(model.evaluate(data, {"rel": list(each)}).feasible for each in real)
    for clash in (["before", "vague", "after"], ["vague", "after", "before"]):
        assert not model.evaluate(data, {"rel": clash}).feasible


def test_the_calendar_overrules_the_order_of_the_text():
    best = solve("timeline")
    assert best["rel"] == ["before", "after", "after"]
    ties = list(itertools.compress(example("timeline")["Anchors"], best["during"]))
    assert ties == [[0, "Friday"], [1, "Friday"], [2, "Monday"]]
