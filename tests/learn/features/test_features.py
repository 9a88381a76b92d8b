"""Features on arrays, against the same features worked out row by row."""

import numpy as np
import pytest

import ccm
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.learn.features import fingerprints
from ccm.learn.features.extraction import Extracted, extract
from ccm.learn.features.vocabulary import Vocabulary
from ccm.model import context_of

HEAD = """
set T
input word[T]: str
input size_[T]: int
input mass[T]: real
input padded[T]: str outside "<s>"
input vec[T]: vector
extern half
var y[T]: bool
score s[i in T] on y[i] learn from
"""
DATA = [
    {
        "word": ["The", "cat", None, "the"],
        "size_": [3, 3, 1, None],
        "mass": [0.5, None, 2, 4],
        "padded": list("abab"),
        "vec": [[1, 2], [3, 4], None, [5, 6]],
    },
    {"word": ["cat"], "size_": [3], "mass": [1], "padded": ["b"], "vec": np.array([[7.0, 8.0]])},
]


def features(text, data=DATA):
    context = context_of(ccm.parse(HEAD + text, {"half": lambda n: n / 2}))
    grounder, score = Grounder(context, data), context.program.scores[0]
    return extract(grounder, score.learn, ground_index(grounder, score).frame)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("word[i]", ["The", "cat", None, "the", "cat"]),
        ("lower(word[i-1])", [None, "the", "cat", None, None]),
        ("length(word[i+1]) + 1", [4, None, 4, None, None]),
        ("size_[i-1] < 2", [None, False, False, True, None]),
        ("not size_[i-1] < 2", [None, True, True, False, None]),
        ("word[i-1] == none", [True, False, False, True, True]),
        ("word[size_[i]]", ["the", "the", "cat", None, None]),
        ('if size_[i+1] > 2 then "big" else "small"', ["big", *["small"] * 4]),
        ("padded[i-1]", ["<s>", "a", "b", "a", "<s>"]),
        ("sum(size_[j] for j in i-1..i)", [3, 6, 4, 1, 3]),
        ('word[i] + "!"', ["The!", "cat!", None, "the!", "cat!"]),
    ],
)
def test_a_missing_entry_is_none_and_so_is_a_function_of_it(text, expected):
    assert features(text).categories["0"].tolist() == fingerprints.of_values(expected).tolist()


def test_a_tuple_is_a_conjunction_in_order():
    found = features("(size_[i], padded[i]), (padded[i], size_[i])").categories
    assert len(set(found["0"])) == 4
    assert found["0"][1] == found["0"][4]
    assert not set(found["0"]) & set(found["1"])


def test_a_list_has_one_feature_for_each_position():
    found = features("[padded[j] for j in T where j > i], [i, [mass[i]]]")
    assert sorted(found.categories) == ["0.0", "0.1", "0.2", "1.0"]
    expected = fingerprints.of_values(["a", "b", None, None, None])
    assert found.categories["0.1"].tolist() == expected.tolist()
    assert found.numbers["1.1.0"].ravel().tolist() == [0.5, 0, 2, 4, 1]


def test_a_bag_has_counts_but_no_positions():
    found = features("bag(padded[j] for j in T where j != i)")
    encoded = Vocabulary.of(found).encode(found)
    counts = [sorted(row) for row in encoded.bags.toarray().tolist()]
    assert counts == [[1, 2]] * 4 + [[0, 0]]
    assert encoded.matrix.toarray().sum(axis=1).tolist() == [2, 2, 2, 2, 0]


def test_vectors_and_externs_that_give_reals_are_numbers():
    found = features("vec[i+1], vec[i], half(size_[i])")
    encoded = Vocabulary.of(found).encode(found)
    assert encoded.codes.shape == (5, 0)
    assert encoded.numbers[[0, 3, 4]].tolist() == [
        [3, 4, 1, 2, 1.5],
        [0, 0, 5, 6, 0],
        [0, 0, 7, 8, 1.5],
    ]


def test_features_do_not_depend_on_the_chunk():
    text = "[word[j] for j in T], (size_[i], word[i-1]), vec[i], bag(word[j] for j in T), size_[i]"
    whole = features(text)
    apart = Extracted.stacked([features(text, [instance]) for instance in DATA])
    vocabulary = Vocabulary.of(whole)
    assert (vocabulary.encode(whole).matrix != vocabulary.encode(apart).matrix).nnz == 0


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        ("word[i]", {"word": None}, "no input `word`"),
        ("vec[i]", {"vec": [[1, 2, 3]]}, r"`vec\[0\]` is a list of 3"),
        ("vec[i]", {"vec": [["a", 1]]}, "lists of finite numbers"),
        ("log(mass[i])", {"mass": [0]}, "infinite"),
    ],
)
def test_faulty_features_are_named(text, change, message):
    with pytest.raises(ccm.DataError, match=message):
        features(text, [{**DATA[0], "mass": [1] * 4}, {**DATA[1], **change}])


def test_key_tables_find_just_their_keys():
    keys = fingerprints.of_values(range(3000))
    for size in (0, 1, 2, 1500):
        known = np.sort(keys[:size])
        places = {key: place for place, key in enumerate(known.tolist())}
        found = fingerprints.KeyTable(known).find(keys)
        assert found.tolist() == [places.get(key, -1) for key in keys.tolist()]


def test_loops_in_a_large_table_of_pairs_may_read_either_index_or_both():
    text = """set T input x[T]: int var y[T, T]: bool
        score s[i, j in T] on y[i, j] learn from
            1.0 * count(x[k] < x[i] for k in T), 1.0 * count(x[k] < x[j] for k in T where k < j),
            1.0 * count(x[k] < x[i] for k in T where k < j)"""
    data = [{"x": np.random.default_rng(n).permutation(n).tolist()} for n in (30, 20)]
    context = context_of(ccm.parse(text))
    grounder, score = Grounder(context, data), context.program.scores[0]
    found = extract(grounder, score.learn, ground_index(grounder, score).frame).numbers
    expected = [
        [x[i], sum(v < x[j] for v in x[:j]), sum(v < x[i] for v in x[:j])]
        for x in (each["x"] for each in data)
        for i in range(len(x))
        for j in range(len(x))
    ]
    assert np.hstack(list(found.values())).tolist() == expected
