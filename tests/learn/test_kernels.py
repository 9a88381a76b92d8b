"""The native kernels of learning when they are called directly: wrong arrays, threads, Ctrl-C."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from ccm.core import native


def parts(matrix):
    matrix = sparse.csr_array(matrix, dtype=float)
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data


def knn_arrays():
    categories = np.array([[0, 0], [0, 1], [1, 0], [2, 0]], np.int32)
    numbers, bags = np.arange(4.0)[:, None], parts([[1, 0], [0, 1], [0.6, 0.8], [0, 0]])
    classes = parts([[2, 1], [1, 0], [0, 2], [1, 0]])
    training = [categories, numbers, *bags, *classes, np.array([1.0, 2.0])]
    return [array.copy() for array in [*training, categories, numbers, *bags]]


def nearest(arrays, k=2, depth=1):
    rows, queries = (*arrays[:2], tuple(arrays[2:5])), (*arrays[9:11], tuple(arrays[11:]))
    index = native.KnnIndex(rows, tuple(arrays[5:8]), arrays[8], 1.0, 2, 1e-13, depth, 1)
    return native.KnnSearch(index, 100).nearest(queries, k)


def dual_arrays():
    rows, groups = parts([[1, 0], [0, 2], [1, 1]]), np.array([0, 1, 1])
    problem = [*rows, np.ones(3), groups, np.ones(2), np.array([2.0, 5, 3])]
    return [*problem, np.arange(3), np.zeros(3), np.zeros(2), np.zeros(2)]


def ascend(arrays):
    return native.ascend_duals(tuple(arrays[:3]), *arrays[3:])


def replaced(arrays, number, array):
    return [*arrays[:number], array, *arrays[number + 1 :]]


def test_a_search_by_hand():
    distances, (starts, labels, counts) = nearest(knn_arrays())
    # Row 2 differs from row 0 by an MVDM of 0.75, a number of 2, and a cosine of 0.6.
    assert distances[0] == pytest.approx([0, 0.75 + 2 + 0.4])
    assert (starts[:3].tolist(), labels[:3].tolist()) == ([0, 2, 3], [0, 1, 1])
    assert counts[:3].tolist() == [2, 1, 2]


def test_an_ascent_by_hand():
    arrays = dual_arrays()
    assert ascend(arrays) == pytest.approx(1)
    assert arrays[-3] == pytest.approx([0.5, 0.2, 0])
    assert arrays[-1] == pytest.approx([0.5, 0.4])


@pytest.mark.parametrize("number", range(len(knn_arrays())))
def test_the_search_refuses_a_short_array_or_a_wild_entry(number):
    arrays = knn_arrays()
    own = arrays[number]
    wrong = [own[:-1], own[None], np.full_like(own, -2 if own.dtype.kind == "i" else np.nan)]
    wrong += [own + 2**30] if own.dtype == np.int64 or number == 0 else []
    for array in wrong:
        with pytest.raises((ValueError, TypeError)):
            nearest(replaced(arrays, number, array))


def test_the_search_refuses_wrong_settings_and_unsorted_rows():
    arrays = knn_arrays()
    for settings in {"k": 0}, {"k": 5}, {"depth": 3}:
        with pytest.raises(ValueError, match=r"k must be|deeper"):
            nearest(arrays, **settings)
    with pytest.raises(ValueError, match="not sorted"):
        nearest(replaced(arrays, 0, arrays[0][::-1]))


@pytest.mark.parametrize("number", range(len(dual_arrays())))
def test_the_ascent_refuses_a_short_array_or_a_wild_index(number):
    own = dual_arrays()[number]
    wrong = [own - 9, own + 9] if own.dtype.kind == "i" else []
    wrong += [] if number == 7 else [own[:-1]]  # An order may leave rows out.
    for array in wrong:
        with pytest.raises(ValueError, match=r"out of range|do not fit"):
            ascend(replaced(dual_arrays(), number, array))


def test_the_ascent_will_not_update_a_converted_copy():
    with pytest.raises(TypeError):
        ascend(replaced(dual_arrays(), 10, np.zeros(2, np.float32)))


@pytest.mark.parametrize(("make", "call"), [(knn_arrays, nearest), (dual_arrays, ascend)])
def test_damaged_arrays_are_refused_or_harmless(make, call):
    random, answered = np.random.default_rng(0), 0
    wild = {"i": [-2, -1, 0, 1, 2, 3, 5, 2**31 - 1], "f": [0, -1, 1e308, -1e308, np.inf, np.nan]}
    for _ in range(2000):
        arrays = make()
        for number in random.integers(len(arrays), size=2):
            own = arrays[number]
            own.flat[random.integers(own.size)] = random.choice(wild[own.dtype.kind])
        with contextlib.suppress(ValueError):
            call(arrays)
            answered += 1
    assert 0 < answered < 2000


def random_rows(size, values, numbers):
    random = np.random.default_rng(size)
    categories = random.integers(values, size=(size, 2), dtype=np.int32)
    return categories, random.random((size, numbers)), parts((size, 0))


def random_search(size, values, numbers):
    classes = parts(np.eye(3)[np.arange(size) % 3])
    index = native.KnnIndex(random_rows(size, values, numbers), classes, np.ones(2), 0, 1, 0, 0, 0)
    return native.KnnSearch(index, 1)


def test_threads_can_share_a_search():
    search, queries = random_search(2000, 50, 1), random_rows(500, 50, 1)
    expected, _ = search.nearest(queries, 3)
    with ThreadPoolExecutor(4) as pool:
        for distances, _ in pool.map(search.nearest, [queries] * 8, [3] * 8):
            np.testing.assert_array_equal(distances, expected)


def test_ctrl_c_stops_a_long_search():
    """The whole search would outlast the test's time limit. The timer needs the GIL to fire."""
    search, queries = random_search(500_000, 2, 8), random_rows(500_000, 2, 8)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        search.nearest(queries, 1)
    assert search.nearest(random_rows(1, 2, 8), 1)[0].shape == (1, 1)
