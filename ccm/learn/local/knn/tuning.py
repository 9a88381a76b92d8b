"""Choosing options by progressive sampling: many settings on few rows, then few on many."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ccm.learn.local.knn.features import Features, Rows, read_examples
from ccm.learn.local.knn.memory import Memory
from ccm.learn.local.knn.options import KnnOptions, read_options
from ccm.learn.local.knn.voting import vote

FIRST_SAMPLE, GROWTH = 500, 4
FEWEST_HELD_OUT, MOST_HELD_OUT = 1000, 10_000  # rows scored in a round, where there are that many
LONGEST_RUN = 50
GRID: dict[str, tuple[Any, ...]] = {
    "metric": ("mvdm", "overlap"),
    "weighting": ("gain_ratio", "information_gain", "shared_variance", "none"),
    "threshold": (2, 1, 5),
    "k": (7, 1, 3, 5, 11, 15, 25, 35),
    "voting": ("inverse_distance", "inverse_linear", "majority"),
}


def search(features: Features, classes: ArrayLike, seed: int = 0, **fixed: Any) -> dict[str, Any]:
    """The options for `KNN` that classify a held-out fifth of the rows best.

    Options in `fixed` are kept. Each round fits on four times as many rows as the one before,
    and the better half of the ways to measure distance goes on. The best `k` depends on the
    number of rows and is cheap to try, so it is chosen in the last round, along with `voting`.
    """
    rows, codes = read_examples(features, classes)
    candidates = _candidates(rows, fixed)
    held_out, training = np.split(_shuffled(rows.size, seed), [rows.size // 5])
    if len(held_out) == 0:
        return asdict(candidates[0][0])
    for size in _sample_sizes(len(training)):
        sample, test = training[:size], held_out[: np.clip(size, FEWEST_HELD_OUT, MOST_HELD_OUT)]
        split = (rows.take(sample), codes[sample], rows.take(test), codes[test])
        scores = [_scores(settings, *split) for settings in candidates]
        ranking = np.argsort([-score.max() for score in scores], kind="stable")
        winner = candidates[ranking[0]][scores[ranking[0]].argmax()]
        candidates = [candidates[i] for i in sorted(ranking[: max(2, len(ranking) // 2)])]
    return asdict(winner)


def _candidates(rows: Rows, fixed: dict[str, Any]) -> list[list[KnnOptions]]:
    """The settings to try, in groups that measure distance alike, with the defaults first."""
    base = read_options(fixed)
    grid = {name: values for name, values in GRID.items() if name not in fixed}
    if not rows.categories.shape[1]:
        grid.pop("metric", None)
        grid.pop("threshold", None)
        if not rows.numbers.shape[1]:
            grid.pop("weighting", None)
    groups = defaultdict(list)
    for values in product(*grid.values()):
        options = replace(base, **dict(zip(grid, values)))
        if options.metric == "mvdm" or options.threshold == base.threshold:
            groups[options.metric, options.weighting, options.threshold].append(options)
    return list(groups.values())


def _shuffled(size: int, seed: int) -> np.ndarray:
    """Rows in shuffled runs: adjacent rows tend to be alike, and should fall on the same side."""
    runs = np.arange(size) // np.clip(size // FIRST_SAMPLE, 1, LONGEST_RUN)
    return np.argsort(np.random.default_rng(seed).permutation(runs[-1] + 1)[runs], kind="stable")


def _sample_sizes(size: int) -> list[int]:
    smaller = size // GROWTH
    return [*_sample_sizes(smaller), size] if smaller >= FIRST_SAMPLE else [size]


def _scores(
    settings: list[KnnOptions], training: Rows, classes: np.ndarray, test: Rows, gold: np.ndarray
) -> np.ndarray:
    """How many test rows each setting gets right, from one search for neighbours."""
    memory = Memory(training, classes, settings[0])
    queries, places = memory.queries(test)
    known = np.isin(gold, memory.labels)
    answers = sparse.csr_array(
        (np.ones(known.sum()), (places[known], np.searchsorted(memory.labels, gold[known]))),
        shape=(queries.size, len(memory.labels)),
    )
    scores, done = np.zeros(len(settings)), 0
    for chunk in memory.neighbours(queries, max(options.k for options in settings)):
        expected = answers[done : done + len(chunk.distances)]
        scores += [_winners(vote(chunk, options)).multiply(expected).sum() for options in settings]
        done += len(chunk.distances)
    return scores


def _winners(votes: sparse.csr_array) -> sparse.csr_array:
    """In each row, one point shared among the classes that tie for first place."""
    starts, lengths = votes.indptr[:-1], np.diff(votes.indptr)
    wins = votes.data == np.repeat(np.maximum.reduceat(votes.data, starts), lengths)
    shares = wins / np.repeat(np.add.reduceat(wins, starts), lengths)
    return sparse.csr_array((shares, votes.indices, votes.indptr), votes.shape)
