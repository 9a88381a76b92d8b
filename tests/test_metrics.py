import random
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from ccm import metrics
from ccm.errors import DataError


def test_accuracy_skips_unknown_gold_and_counts_no_answer_as_wrong():
    gold = [["a", "b"], ["a", None], [None], None, ["a", "a"]]
    predicted = [["a", "a"], ["a", "b"], ["a"], ["a"], None]
    assert metrics.accuracy(gold, predicted) == 2 / 5
    assert metrics.instance_accuracy(gold, predicted) == 1 / 3


def test_values_of_every_shape():
    assert metrics.accuracy(["a", "b"], ["a", "c"]) == 0.5
    assert metrics.accuracy([{"x": 1, "y": 2}], [{"y": 2, "x": 1}]) == 1
    assert metrics.accuracy([[[None, 1], [0, None]]], [np.array([[5, 1], [1, 5]])]) == 0.5
    assert metrics.accuracy([], []) == 0


def test_shapes_must_agree():
    with pytest.raises(DataError, match="1 gold instances and 0 predicted"):
        metrics.accuracy([[1]], [])
    with pytest.raises(DataError, match=r"instance 2: .* list of 2, .* list of 1"):
        metrics.accuracy([[1], [1, 2]], [[1], [1]])


def test_span_f1_counts_as_conlleval():
    gold = [["B-A", "I-A", "O", "B-B"], ["B-B", "B-B", "I-B"]]
    predicted = [["I-A", "I-A", "O", "I-B"], ["I-B", "I-A", "I-B"]]
    assert metrics.span_f1(gold, predicted) == approx((3 / 5, 3 / 4, 2 / 3))
    by_type = metrics.span_f1_by_type(gold, predicted)
    assert by_type == {"A": approx((1 / 2, 1, 2 / 3)), "B": approx((2 / 3,) * 3)}


def test_span_f1_ignores_predictions_where_gold_is_unknown():
    assert metrics.span_f1([["B", None, "B"], None], [["B", "B", "B"], ["B"]]) == (1, 1, 1)


def test_span_f1_needs_span_tags():
    with pytest.raises(DataError, match="`NOUN` is not a span tag"):
        metrics.span_f1([["NOUN"]], [["NOUN"]])


def test_f1_with_a_negative_class():
    gold = [["a", "a", "b", "no", "no", None]]
    predicted = [["a", "b", "b", "b", "no", "a"]]
    assert metrics.micro_f1(gold, predicted, ignore="no") == approx((1 / 2, 2 / 3, 4 / 7))
    assert metrics.macro_f1(gold, predicted, ignore={"no"}) == approx((2 / 3, 3 / 4, 7 / 12))
    assert metrics.micro_f1(gold, predicted).f1 == approx(metrics.accuracy(gold, predicted))


def test_f1_of_multi_label_booleans():
    gold = [{"oil": True, "tea": False}, {"oil": True, "tea": True}]
    predicted = [{"oil": True, "tea": True}, {"oil": True, "tea": False}]
    assert metrics.f1_by_label(gold, predicted) == {"oil": (1, 1, 1), "tea": (0, 0, 0)}
    assert metrics.micro_f1(gold, predicted) == approx((2 / 3,) * 3)
    rows = [np.array([list(topics.values()) for topics in side]) for side in (gold, predicted)]
    assert metrics.macro_f1(*rows) == metrics.macro_f1(*rows, ignore=[False]) == (0.5, 0.5, 0.5)
    assert metrics.micro_f1([0, 1, 1], [0, 1, 0], ignore=0)[:2] == (1, 0.5)


@pytest.mark.parametrize("measure", [metrics.span_f1, metrics.muc, metrics.b_cubed])
def test_one_flat_list_is_no_corpus(measure):
    with pytest.raises(DataError, match="instance 1: the gold is one value, not a list of"):
        measure(["B", "I"], ["B", "O"])


def test_links_are_no_clusters():
    with pytest.raises(DataError, match="not links"):
        metrics.muc([[[None, True], [None, None]]], [[[None, False], [None, None]]])


def test_attachment_scores():
    heads = [[2, 0, 2, None]], [[2, 0, 1, 1]]
    labels = [["nsubj", "root", "obj", "punct"]], [["obj", "root", "obj", "punct"]]
    assert metrics.uas(*heads) == 2 / 3
    assert metrics.las(*heads, *labels) == 1 / 3


def test_coreference_scores_of_merged_clusters():
    gold, predicted = [list("aaaaabbccccc")], [list("xxxxxyyyyyyy")]
    assert metrics.muc(gold, predicted)[:2] == approx((9 / 10, 1))
    assert metrics.b_cubed(gold, predicted)[:2] == approx((16 / 21, 1))


def cluster_of(clusters, mention):
    return frozenset(m for m, cluster in enumerate(clusters) if cluster == clusters[mention])


def test_coreference_recall_follows_the_definitions():
    rng = random.Random(0)
    for _ in range(100):
        gold, predicted = ([rng.choices(range(4), k=n) for n in (5, 8)] for _ in range(2))
        recalls, kept, links = [], 0, 0
        for truth, guess in zip(gold, predicted):
            pairs = [(cluster_of(truth, m), cluster_of(guess, m)) for m in range(len(truth))]
            recalls += [len(key & response) / len(key) for key, response in pairs]
            for key in {key for key, _ in pairs}:
                kept += len(key) - len({guess[m] for m in key})
                links += len(key) - 1
        for measure, recall in [(metrics.b_cubed, fmean(recalls)), (metrics.muc, kept / links)]:
            assert measure(gold, predicted).recall == approx(recall)
            assert measure(predicted, gold).precision == approx(recall)


@pytest.mark.parametrize(
    ("gold", "predicted", "strict"),
    [
        ("B E S", "B I S", 2 / 3),
        ("X-B X-M X-E O", "X-M X-M X-E O", 0),
        ("B-X I-X O B-Y", "I-X I-X O B-Y", 2 / 3),
        ("I-X B-X O I-Y", "I-X B-X O B-Y", 4 / 5),
        ("i_x i_x o", "i_x i_x o", 1),
        ("O PER PER LOC", "O PER PER LOC", 1),
    ],
)
def test_strict_spans_are_well_formed(gold, predicted, strict):
    pair = [gold.split()], [predicted.split()]
    assert metrics.span_f1(*pair).f1 == 1
    assert metrics.span_f1(*pair, strict=True).f1 == approx(strict)


def test_predictions_may_be_in_another_scheme():
    pair = [["I-X", "I-X"]], [["B-X", "L-X"]]
    assert metrics.span_f1_by_type(*pair, strict=True, scheme="bilou") == {"X": (1, 1, 1)}


def test_integers_stand_for_the_given_names():
    names, gold = ["O", "B-X", "I-X"], np.array([[-100, 1, -100, 2, 0]])
    assert metrics.span_f1(gold, [[1, 1, 0, 2, 0]], labels=names) == (1, 1, 1)
    assert metrics.accuracy(gold, [["O", "B-X", "O", "O", "O"]], labels=names) == 2 / 3
    assert list(metrics.f1_by_label(gold, gold, ignore="O", labels=names)) == names[1:]
    for measure, predicted in [(metrics.span_f1, gold), (metrics.accuracy, [["O"] * 5])]:
        with pytest.raises(DataError, match="as `labels`"):
            measure(gold, predicted)
    with pytest.raises(DataError, match="instance 1: the label 3 is no position"):
        metrics.accuracy([3], [0], labels=names)


def test_attachment_without_subtypes_or_punctuation():
    heads = [[2, 0, 2, 2]], [[2, 0, 2, 1]]
    labels = [["nmod:poss", "root", "obj", "punct"]], [["nmod", "root", "iobj", "punct"]]
    assert metrics.las(*heads, *labels) == 1 / 4
    assert metrics.las(*heads, *labels, subtypes=False) == 2 / 4
    assert metrics.las(*heads, *labels, subtypes=False, punctuation=False) == 2 / 3
    assert metrics.uas(*heads, iter(labels[0]), punctuation=False) == 1
    with pytest.raises(DataError, match="needs `gold_labels`"):
        metrics.uas(*heads, punctuation=False)


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name != "Score"])
def test_iterators_serve_as_lists(name):
    measure, sides = getattr(metrics, name), [[["B", "I", "O"]], [["B", "O", "O"]]]
    sides *= 2 if name == "las" else 1
    assert measure(*(map(iter, side) for side in sides)) == measure(*sides)
    for wrong in (None, {"tag": []}):
        with pytest.raises(DataError, match="`gold` must be a list"):
            measure(wrong, *sides[1:])


@pytest.mark.parametrize("maker", ["pandas.Series", "polars.Series", "pyarrow.array"])
def test_missing_values_are_null(maker):
    library, name = maker.split(".")
    series = getattr(pytest.importorskip(library), name)
    assert metrics.accuracy(series(["a", None, "b"]), ["a", "a", "b"]) == 1
    assert metrics.accuracy([1, 2], series([1, None])) == 0.5
    assert metrics.span_f1(series([["B", None], None]), [series(["B", "B"]), ["B"]]).f1 == 1


def test_a_series_goes_by_order_and_nan_is_missing():
    pandas = pytest.importorskip("pandas")
    assert metrics.accuracy(pandas.Series(["a", "b"], index=[1, 0]), ["a", "b"]) == 1
    assert metrics.accuracy([[1, np.nan, pandas.NA]], [[1, 2, 3]]) == 1
