"""The memory-based learner against a brute-force one that shares no code with it."""

import contextlib
import json
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency, entropy

from ccm.learn.local.knn import KNN, Features, memory, search

WEIGHTINGS = ["gain_ratio", "information_gain", "chi_square", "shared_variance", "none"]
VOTINGS = ["majority", "inverse_distance", "inverse_linear", "exponential"]
PARTS = ["categories", "numbers", "bags"]


def plain_weight(values, classes, weighting):
    pairs = Counter(zip(values, classes))
    table = np.array([[pairs[v, c] for c in set(classes)] for v in set(values)])
    if weighting == "none":
        return 1.0
    if min(table.shape) == 1:
        return 0.0
    remaining = np.average(entropy(table, base=2, axis=1), weights=table.sum(1))
    gain = entropy(table.sum(0), base=2) - remaining
    chi_square = chi2_contingency(table, correction=False).statistic
    return {
        "information_gain": gain,
        "gain_ratio": gain / entropy(table.sum(1), base=2),
        "chi_square": chi_square,
        "shared_variance": chi_square / len(values) / (min(table.shape) - 1),
    }[weighting]


def category_differences(known, asked, classes, options):
    counts = Counter(known)
    shares = {v: np.bincount(classes, known == v) / counts[v] for v in counts}

    def difference(a, b):
        if options["metric"] != "mvdm" or min(counts[a], counts[b]) < options["threshold"]:
            return float(a != b)
        return np.abs(shares[a] - shares[b]).sum() / 2

    table = {a: {b: difference(a, b) for b in counts} for a in set(asked)}
    return np.array([[table[a][b] for b in known] for a in asked])


def cosines(known, asked):
    documents = (known > 0).sum(0)
    idf = np.array([math.log((1 + len(known)) / n) if n else 0 for n in documents])
    a, b = np.log1p(asked) * idf, np.log1p(known) * idf
    lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    return a @ b.T / np.where(lengths > 0, lengths, 1)


def plain_distances(train, classes, test, options):
    weights, differences = [], []
    if train.categories is not None:
        for known, asked in zip(train.categories.T, test.categories.T):
            weights.append(plain_weight(known, classes, options["weighting"]))
            differences.append(category_differences(known, asked, classes, options))
    if train.numbers is not None:
        for known, asked in zip(train.numbers.T, test.numbers.T):
            bins = {x: i for i, xs in enumerate(np.array_split(np.unique(known), 20)) for x in xs}
            weights.append(plain_weight([bins[x] for x in known], classes, options["weighting"]))
            differences.append(np.abs(asked[:, None] - known) / (np.ptp(known) or np.inf))
    if train.bags is not None:
        weights.append(max(weights, default=0) or 1)
        differences.append(1 - cosines(train.bags.toarray(), test.bags.toarray()))
    return np.tensordot(weights, differences, 1), 1e-13 * sum(weights)


def brute_force(train, classes, test, options):
    all_distances, tolerance = plain_distances(train, classes, test, options)
    result = np.zeros((len(all_distances), classes.max() + 1))
    for votes, distances in zip(result, all_distances):
        levels = []
        for distance in np.unique(np.where(distances < tolerance, 0, distances)):
            if not levels or distance > levels[-1] + tolerance:
                levels.append(distance)
        levels = levels[: options["k"]]
        for level in levels:
            weight = {
                "majority": 1,
                "inverse_distance": 1 / (level + 2**-52),
                "inverse_linear": 1 - (level - levels[0]) / (levels[-1] - levels[0] or 1),
                "exponential": math.exp(options["decay"] * (levels[0] - level)),
            }[options["voting"]]
            np.add.at(votes, classes[np.abs(distances - level) <= tolerance], weight)
    return result / result.sum(axis=1, keepdims=True)


def random_problem(rng, parts, size, asked=25):
    total = size + asked
    classes = rng.integers(rng.choice([2, 5, 40]), size=total) * 2
    columns = [
        (rng.zipf(1.6, total) + classes * (rng.random(total) < 0.5)) % values * 3
        for values in rng.choice([1, 2, 3, 6, 60], rng.integers(1, 7))
    ]
    categories = np.stack(columns, axis=1).astype(np.int32)
    categories[size:][rng.random(categories[size:].shape) < 0.1] = -1
    numbers = rng.normal(classes[:, None] / 20, 1, (total, rng.integers(1, 7)))
    whole = {
        "categories": categories,
        "numbers": numbers.round(rng.integers(3)),
        "bags": sparse.csr_array(rng.poisson(0.2, (total, 12))),
    }
    train = Features(**{name: whole[name][:size] for name in parts})
    return train, classes[:size], Features(**{name: whole[name][size:] for name in parts})


@pytest.mark.parametrize("seed", range(120))
def test_matches_brute_force(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    mixtures = [PARTS[:1]] * 5 + [PARTS[:2], PARTS[1:2], PARTS[2:], PARTS[1:], PARTS]
    parts = mixtures[seed % len(mixtures)]
    monkeypatch.setattr(memory, "CACHE_CELLS", rng.choice([1, 200, 10**6]))
    monkeypatch.setattr(memory, "ROWS_PER_LEAF", rng.choice([1, 8]))
    monkeypatch.setattr(memory, "RARE_SHARE", rng.choice([0, 0.02, 0.3]))
    monkeypatch.setattr(memory, "DISTANCES_PER_CHUNK", rng.choice([30, 1000]))
    train, classes, test = random_problem(rng, parts, rng.choice([1, 7, 90, 400, 1300]))
    learner = KNN(
        k=rng.choice([1, 2, 7, 30]),
        metric=rng.choice(["overlap", "mvdm", "cosine" if "bags" in parts else "mvdm"]),
        weighting=rng.choice(WEIGHTINGS),
        voting=rng.choice(VOTINGS),
        threshold=rng.integers(1, 5),
        decay=rng.choice([0.5, 3]),
    )
    found = learner.fit(train, classes).predict(test)
    assert found.format == "csr" and found.has_canonical_format and (found.data > 0).all()
    expected = brute_force(train, classes, test, learner.options)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-9)


def test_k_counts_distances():
    train = Features(np.array([[0, 0], [0, 1], [1, 0], [0, 2], [1, 1]]))
    learner = KNN(k=2, metric="overlap", weighting="none", voting="majority")
    found = learner.fit(train, [0, 1, 1, 1, 2]).predict(Features(np.array([[0, 0]])))
    assert found.toarray().tolist() == [[0.25, 0.75, 0]]


@pytest.mark.parametrize("voting", VOTINGS)
def test_thousands_of_classes_stay_exactly_tied(voting):
    numbers = np.tile([[0.1], [0.35], [0.7]], (5000, 1))
    learner = KNN(voting=voting, weighting="none", k=10**30)
    learner.fit(Features(numbers=numbers), np.arange(15000) // 3)
    found = learner.predict(Features(numbers=np.array([[0.2]])))
    assert found.nnz == 5000 and len(set(found.data)) == 1


def test_extreme_codes_and_numbers():
    top = 2**31 - 1
    train = Features(np.array([[0], [top]]), np.array([[-1e308, 0], [1e308, 1e-300]]))
    test = Features(np.array([[top], [5]]), np.array([[1e308, 1e-300], [0, 1e308]]))
    found = KNN(k=1).fit(train, [0, top]).predict(test)
    assert found.indices[0] == top and found.sum(axis=1).tolist() == [1, 1]


def test_no_queries_and_no_columns():
    learner = KNN().fit(Features(np.empty((4, 0), int)), [0, 1, 1, 1])
    assert learner.predict(Features(np.empty((0, 0), int))).shape == (0, 2)
    assert learner.predict(Features(np.empty((1, 0), int))).toarray().tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrik": "mvdm"}, "no option `metrik`; did you mean `metric`"),
        ({"self": 1}, "its options are k, metric"),
        ({"k": 0}, "`k` must be a whole number from 1 up, not 0"),
        ({"k": 2.5}, "not 2.5"),
        ({"k": True}, "not True"),
        ({"threshold": "2"}, "not '2'"),
        ({"metric": "euclid"}, "one of overlap, mvdm, cosine, not 'euclid'"),
        ({"voting": ["majority"]}, "`voting` must be one of"),
        ({"decay": math.nan}, "finite number above 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        KNN(**options)


TWO_ROWS = np.array([[0], [1]])


@pytest.mark.parametrize(
    ("features", "classes", "message"),
    [
        (TWO_ROWS, [0, 1], "takes Features, not ndarray"),
        (Features(), [], "needs features"),
        (Features(TWO_ROWS[:0]), [], "at least one training row"),
        (Features(TWO_ROWS / 2), [0, 1], "`categories` must be a matrix of integers"),
        (Features(-TWO_ROWS), [0, 1], "-1 marks an unseen value"),
        (Features(TWO_ROWS * 2**32), [0, 1], "must lie between"),
        (Features(TWO_ROWS, np.ones((3, 1))), [0, 1], "categories has 2, numbers has 3"),
        (Features(numbers=np.array([[0], [np.nan]])), [0, 1], r"`numbers\[1, 0\]` is nan"),
        (Features(bags=TWO_ROWS), [0, 1], "must be a sparse matrix"),
        (Features(bags=sparse.csr_matrix(-TWO_ROWS)), [0, 1], "not negative"),
        (Features(TWO_ROWS), [0], "2 rows of features but 1 classes"),
        (Features(TWO_ROWS), [0, -1], "codes in `classes`"),
    ],
)
def test_bad_examples(features, classes, message):
    with pytest.raises(ValueError, match=message):
        KNN().fit(features, classes)


def test_misuse():
    with pytest.raises(ValueError, match="not been fitted"):
        KNN().predict(Features(TWO_ROWS))
    with pytest.raises(ValueError, match="needs a bag"):
        KNN(metric="cosine").fit(Features(TWO_ROWS), [0, 1])
    with pytest.raises(ValueError, match="`categories` has 2 columns, but had 1"):
        KNN().fit(Features(TWO_ROWS), [0, 1]).predict(Features(TWO_ROWS.T))


@pytest.mark.parametrize("parts", [PARTS, PARTS[:1], PARTS[2:]])
def test_saving(parts, tmp_path):
    train, classes, test = random_problem(np.random.default_rng(0), parts, 80)
    learner = KNN(k=np.int64(3), voting="exponential").fit(train, classes)
    np.savez(tmp_path / "knn.npz", **learner.to_arrays())
    with np.load(tmp_path / "knn.npz", allow_pickle=False) as arrays:
        loaded = KNN.from_arrays(arrays, json.loads(json.dumps(learner.options)))
    for copy in loaded, pickle.loads(pickle.dumps(learner)):
        assert (copy.predict(test) != learner.predict(test)).nnz == 0


def test_a_damaged_state_is_refused_or_harmless():
    train, classes, test = random_problem(np.random.default_rng(1), PARTS, 40)
    arrays = KNN().fit(train, classes).to_arrays()
    for name, array in arrays.items():
        without = {key: value for key, value in arrays.items() if key != name}
        for wrong in ({}, {name: array[:-1]}, {name: array[None]}, {name: array.astype(str)}):
            with pytest.raises(ValueError, match="saved knn is damaged"):
                KNN.from_arrays(without | wrong, {})
        for place, value in [(0, -5), (1, 2**31 - 1), (-1, 0), (-1, 10**6)]:
            changed = array.copy()
            changed.flat[place] = value
            with contextlib.suppress(ValueError):
                found = KNN.from_arrays(without | {name: changed}, {}).predict(test)
                np.testing.assert_allclose(found.sum(axis=1), 1)
    with pytest.raises(ValueError, match="damaged: its options"):
        KNN.from_arrays(arrays, [])


def test_search_outvotes_noisy_labels():
    rng = np.random.default_rng(0)
    numbers = rng.random((3000, 1))
    classes = (numbers[:, 0] > 0.5) ^ (rng.random(3000) < 0.25)
    options = search(Features(numbers=numbers), classes, 1, weighting="none")
    assert options["k"] >= 7 and options["weighting"] == "none"
    assert options == search(Features(numbers=numbers), classes, 1, weighting="none")
    assert KNN(**options).options == options


def test_search_leaves_the_defaults_when_they_fail():
    """In a sum modulo 3 neither term tells anything alone, so gain ratio prefers the noise."""
    categories = np.random.default_rng(0).integers([3, 3, 300], size=(1200, 3))
    features, classes = Features(categories), categories[:, :2].sum(axis=1) % 3
    options = search(features, classes, 0, k=1)
    learned, asked = Features(categories[:900]), Features(categories[900:])
    for chosen, works in [(options, True), ({"k": 1}, False)]:
        found = KNN(**chosen).fit(learned, classes[:900]).predict(asked)
        assert (np.mean(found.argmax(axis=1) == classes[900:]) > 0.7) == works


def test_search_on_too_few_rows_gives_the_defaults():
    assert search(Features(TWO_ROWS), [0, 1], 0) == KNN().options
