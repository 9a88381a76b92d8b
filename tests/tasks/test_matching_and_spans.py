"""The ready models for records, assignments and spans, against brute force."""

from collections import Counter
from itertools import combinations, compress, product

import numpy as np
import pytest

import ccm

SEEDS = range(8)


def best_subset(items, scores, is_allowed):
    masks = product([False, True], repeat=len(items))
    return max(sum(compress(scores, m)) for m in masks if is_allowed(list(compress(items, m))))


def test_deduplication():
    model, records = ccm.load("deduplication"), list("abcde")
    for rng in map(np.random.default_rng, SEEDS):
        pairs = rng.permuted(rng.permutation(list(combinations(records, 2)))[:7], axis=1).tolist()
        odds = rng.normal(0.5, 1, 7)

        def worth(cluster, pairs=pairs, odds=odds):
            return sum(compress(odds, (cluster[a] == cluster[b] for a, b in pairs)))

        best = max(worth(dict(zip(records, c))) for c in product(*map(range, range(1, 6))))
        result = model.solve({"Records": records, "Pairs": pairs, "log_odds": odds})
        assert [result.objective, worth(result.clusters("link"))] == pytest.approx([best] * 2)


@pytest.mark.parametrize("limits", [{}, {"right_limit": 2}])
def test_record_linkage(limits):
    def is_allowed(pairs):
        left, right = (max(Counter(p[k] for p in pairs).values(), default=0) for k in (0, 1))
        return left <= 1 and right <= limits.get("right_limit", 1)

    model, sides = ccm.load("record_linkage"), {"Left": list("abcd"), "Right": list("abc")}
    for rng in map(np.random.default_rng, SEEDS):
        pairs, odds = rng.permutation(list(product(*sides.values())))[:7], rng.normal(1, 1, 7)
        result = model.solve(sides | limits | {"Pairs": pairs.tolist(), "log_odds": odds})
        assert result.objective == pytest.approx(best_subset(pairs, odds, is_allowed))


def test_assignment():
    model = ccm.load("assignment")
    for rng in map(np.random.default_rng, SEEDS):
        fit, effort, capacity = rng.normal(size=(4, 3)), rng.integers(1, 3, 4), [2, 3, 4]
        best = max(
            fit[range(4), workers].sum()
            for workers in product(range(3), repeat=4)
            if (np.bincount(workers, effort, 3) <= capacity).all()
        )
        result = model.solve({"fit": fit, "effort": effort, "capacity": capacity})
        assert result.objective == pytest.approx(best)


@pytest.mark.parametrize("nested", [False, True])
def test_spans(nested):
    def is_allowed(spans):
        return all(not a & b or (nested and (a < b or b < a)) for a, b in combinations(spans, 2))

    model = ccm.load("spans")
    for rng in map(np.random.default_rng, SEEDS):
        start, odds = rng.integers(0, 4, 8), rng.normal(1, 1, 8)
        end = start + rng.integers(1, 4, 8)
        result = model.solve({"start": start, "end": end, "log_odds": odds, "nested": nested})
        spans = [set(range(*ends)) for ends in zip(start, end)]
        assert result.objective == pytest.approx(best_subset(spans, odds, is_allowed))
    assert model.solve({"start": [2], "end": [2], "log_odds": [1]}).status == "infeasible"


def test_a_pair_in_the_wrong_order_is_pointed_out():
    data = {"Records": list("abc"), "Pairs": [("a", "b"), ("b", "c")]}
    with pytest.raises(ccm.DataError, match=r"did you mean `\(b, c\)`\? The order matters"):
        ccm.load("deduplication").solve(data | {"log_odds": {("a", "b"): 1, ("c", "b"): 1}})
