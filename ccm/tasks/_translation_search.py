"""Greedy decoding with the operators of Germann (2003), and the tuning of its weights."""

from __future__ import annotations

import functools
import heapq
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from ccm.tasks._translation_space import NULL, START, Candidate, Slot, Space, contexts, words_of

_WIDEST_SWAP = 5
_NEGLIGIBLE = 1e-9
_RUNNERS_UP = 6
_STEPS = (-0.03, 0.03, -0.1, 0.1, -0.2, 0.2, -0.5, 0.5, -1, 1, -2, 2)
_SWEEPS = 3


def climb(space: Space, weights: Sequence[float], seen: set[Candidate] | None = None) -> Candidate:
    """From the word-for-word gloss, take the best step until none helps.

    `seen` gathers the best few neighbours at each step.
    """

    @functools.cache
    def share(left: str, slot: Slot, following: Slot) -> float:
        return sum(map(operator.mul, weights, space.features(left, slot, following)))

    def score(candidate: Candidate) -> float:
        return sum(itertools.starmap(share, contexts(candidate)))

    gloss = (Slot((i,), next(iter(words))) for i, words in enumerate(space.options) if i)
    current: Candidate = (START, *gloss)
    while True:
        best = heapq.nlargest(_RUNNERS_UP, neighbours(space, current), key=score)
        if seen is not None:
            seen.update([current, *best])
        if not best or score(best[0]) <= score(current) + _NEGLIGIBLE:
            return current
        current = best[0]


def neighbours(space: Space, candidate: Candidate) -> Iterator[Candidate]:
    """The candidates that one operator reaches."""
    yield from _gaps(space, candidate)
    for moved in itertools.chain(_changes(space, candidate), _swaps(candidate)):
        if len(moved) > 1:
            yield _without_stray_gaps(space, moved)


def _put(candidate: Candidate, place: int, *slots: Slot) -> Candidate:
    return (*candidate[:place], *slots, *candidate[place + 1 :])


def _gaps(space: Space, candidate: Candidate) -> Iterator[Candidate]:
    """Insert, replace or erase a zero-fertility word."""
    for place, (_, (sources, word, gap), following) in enumerate(contexts(candidate)):
        for other in (NULL, *space.bridges.get((sources[0], following.sources[0]), ())):
            if other != gap:
                yield _put(candidate, place, Slot(sources, word, other))


def _changes(space: Space, candidate: Candidate) -> Iterator[Candidate]:
    """Translate one source word otherwise: as NULL, as another word, or joined to a slot."""
    places = {i: place for place, slot in enumerate(candidate) for i in slot.sources}
    for i, options in enumerate(space.options[1:], 1):
        rest, place = candidate, places.get(i)
        if place is not None:
            sources, word, gap = candidate[place]
            others = tuple(k for k in sources if k != i)
            rest = _put(candidate, place, *([Slot(others, word, gap)] if others else []))
            yield rest
        if place is not None and len(rest) < len(candidate):
            yield from (_put(candidate, place, Slot((i,), other, gap)) for other in options)
        else:
            for at, other in itertools.product(range(len(rest)), options):
                yield _put(rest, at, rest[at], Slot((i,), other))
        for at, host in enumerate(rest):
            if host.word in options:
                yield _put(rest, at, host._replace(sources=(*host.sources, i)))


def _swaps(c: Candidate) -> Iterator[Candidate]:
    """Exchange two segments, [a, b) and [x, y)."""
    for a in range(1, len(c)):
        ends = range(a + 1, min(a + _WIDEST_SWAP, len(c)) + 1)
        for b, y in itertools.combinations(ends, 2):
            for x in range(b, y):
                yield c[:a] + c[x:y] + c[b:x] + c[a:b] + c[y:]


def _without_stray_gaps(space: Space, candidate: Candidate) -> Candidate:
    for place, (sources, word, gap) in enumerate(candidate):
        if gap != NULL:
            following = candidate[(place + 1) % len(candidate)].sources[0]
            if gap not in space.bridges.get((sources[0], following), ()):
                candidate = _put(candidate, place, Slot(sources, word))
    return candidate


def tune(
    spaces: Sequence[Space], references: Sequence[str], weights: Sequence[float], rounds: int
) -> list[float]:
    """Minimum error rate training: decode, then fit the weights to all candidates seen so far.

    Gives the weights whose own decoding had the best BLEU.
    """
    from sacrebleu import BLEU

    bleu = BLEU(tokenize="none", effective_order=True)

    @functools.cache
    def counts(text: str, reference: str) -> list[int]:
        found = bleu.sentence_score(text, [reference])
        return [found.sys_len, found.ref_len, *found.counts, *found.totals]

    def rows(candidate: Candidate, k: int) -> list[float]:
        return [*counts(" ".join(words_of(candidate)), references[k]), *spaces[k].totals(candidate)]

    pools: list[dict[Candidate, list[float]]] = [{} for _ in spaces]
    tried = []
    for _ in range(rounds + 1):
        answers = []
        for k, (space, pool) in enumerate(zip(spaces, pools)):
            seen: set[Candidate] = set()
            answer = climb(space, weights, seen)
            pool.update({each: rows(each, k) for each in sorted(seen - pool.keys())})
            answers.append(pool[answer])
        tried.append((_bleu(np.array(answers)), list(weights)))
        weights = _fitted([np.array(list(pool.values())) for pool in pools], np.array(weights))
    return max(tried)[1]


def _bleu(rows: np.ndarray) -> float:
    """BLEU, from rows that start with two lengths, four counts of matches and four totals."""
    from sacrebleu import BLEU

    length, reference, *grams = rows[:, :10].sum(axis=0).astype(int).tolist()
    return BLEU.compute_bleu(grams[:4], grams[4:], length, reference, "exp", None, True).score


def _fitted(pools: list[np.ndarray], weights: np.ndarray) -> list[float]:
    """Coordinate ascent on the BLEU of each pool's best candidate. The first weight stays."""
    width = max(map(len, pools))
    table = np.array([np.pad(pool, ((0, width - len(pool)), (0, 0)), "edge") for pool in pools])

    def quality(trial: np.ndarray) -> float:
        return _bleu(table[np.arange(len(table)), (table[:, :, 10:] @ trial).argmax(axis=1)])

    for axis in list(np.eye(len(weights))[1:]) * _SWEEPS:
        weights = max([weights, *(weights + step * axis for step in _STEPS)], key=quality)
    return weights.round(6).tolist()
