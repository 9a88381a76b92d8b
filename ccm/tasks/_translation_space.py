"""The translations of one sentence, and their scores as `translation.ccm` defines them."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ccm.data.predictions import Prediction, top
from ccm.tasks._language_model import EDGE, LanguageModel

NULL = "<no word>"
FEATURES = ("trigram", "fluency", "lexicon", "null", "length", "jump")
CONSTRAINTS = 3  # as in rules/trigrams.ccm


class Slot(NamedTuple):
    """A target word, the source words that it translates, and the gap word after it."""

    sources: tuple[int, ...]
    word: str
    gap: str = NULL


Candidate = tuple[Slot, ...]
"""It begins with `START`, or with that and a gap word."""
START = Slot((0,), EDGE)


def words_of(candidate: Candidate) -> list[str]:
    """The target sentence."""
    return [word for slot in candidate for word in (slot.word, slot.gap) if word != NULL][1:]


def contexts(candidate: Candidate) -> Iterator[tuple[str, Slot, Slot]]:
    """Each slot, between the target word before it and the slot after it."""
    lefts = [word if gap == NULL else gap for _, word, gap in candidate]
    return zip([lefts[-1], *lefts], candidate, (*candidate[1:], START))


class Space:
    """One sentence's search space. Lists are by source position, with its edge at 0."""

    def __init__(
        self,
        source: Sequence[str],
        trigrams: Sequence[list[Prediction]],
        lexicon: Sequence[Mapping[str, float]],
        language: LanguageModel,
    ) -> None:
        self.source, self.trigrams = source, trigrams
        self.fluency = functools.cache(language.score)
        chosen = [[p.values for p in top(listed, CONSTRAINTS, True)] for listed in trigrams]
        self.null = [0.0, *(scores[NULL] for scores in lexicon)]
        self.options = [{EDGE: 0.0}] + [
            {word: score for word, score in scores.items() if word != NULL} for scores in lexicon
        ]
        self.rewards = [{}, *map(_rewards, trigrams, chosen)]
        self.bridges = _bridges(chosen)

    def features(self, left: str, slot: Slot, following: Slot) -> tuple[float, ...]:
        """A slot's share of each of the `FEATURES`. Its source words do not pay the null score."""
        sources, word, gap = slot
        right = following.word if gap == NULL else gap
        runs = (left, word, right), (left, word, None), (None, word, right)
        bridge = 0.0 if gap == NULL else self.fluency(word, gap, following.word)
        return (
            sum(self.rewards[i].get(run, 0.0) for i in sources for run in runs),
            self.fluency(left, word, right) + bridge,
            sum(self.options[i][word] for i in sources),
            -sum(self.null[i] for i in sources),
            (word != EDGE) + (gap != NULL),
            0 < following.sources[0] < sources[0],
        )

    def totals(self, candidate: Candidate) -> list[float]:
        """The value of each of the `FEATURES`."""
        shares = itertools.starmap(self.features, contexts(candidate))
        totals = [float(sum(column)) for column in zip(*shares)]
        totals[FEATURES.index("null")] += sum(self.null)
        return totals

    def instance(self, weights: Mapping[str, float]) -> dict[str, Any]:
        """The data for `translation.ccm`."""
        nodes = range(len(self.options))
        bridges = [(i, j, word) for (i, j), words in self.bridges.items() for word in words]
        fillers = [sorted({NULL, *(word for i, _, word in bridges if i == k)}) for k in nodes]
        target = sorted({word for words in (*self.options, *fillers) for word in words})
        return {
            "n": len(self.source),
            "source": list(self.source),
            "Target": target,
            "Bridges": list(map(list, bridges)),
            "trigram": [[[list(p.values), p.confidence] for p in each] for each in self.trigrams],
            "lexicon": [
                [*map(list, self.options[i].items()), *([[NULL, 0.0]] if i else [])] for i in nodes
            ],
            "fillers": [[[word, 0.0] for word in words] for words in fillers],
            "fluency": [[[self.fluency(a, b, c) for c in target] for b in target] for a in target],
            "null_score": self.null[1:],
            **{f"{name}_weight": weight for name, weight in weights.items()},
        }

    def values(self, candidate: Candidate) -> dict[str, list[Any]]:
        """A candidate as values of the model's variables."""
        size = len(self.options)
        values: dict[str, list[Any]] = {k: [NULL] * size for k in ("left", "word", "right", "gap")}
        values["next"] = list(range(size))
        for left, (sources, word, gap), following in contexts(candidate):
            values["next"][sources[0]], values["gap"][sources[0]] = following.sources[0], gap
            for i in sources:
                values["left"][i], values["word"][i] = left, word
                values["right"][i] = following.word if gap == NULL else gap
        return values


def _rewards(listed: list[Prediction], chosen: list[tuple[str, ...]]) -> dict[Any, float]:
    """For the chosen trigrams and their bigrams, the confidence of all that agree."""
    sums: dict[Any, float] = defaultdict(float)
    for (left, word, right), confidence in listed:
        for run in (left, word, right), (left, word, None), (None, word, right):
            sums[run] += confidence
    return {run: sums[run] for a, b, c in chosen for run in ((a, b, c), (a, b, None), (None, b, c))}


def _bridges(chosen: list[list[tuple[str, ...]]]) -> dict[tuple[int, int], list[str]]:
    """The words predicted both after i and before j. At an edge, one prediction is enough."""
    lefts, rights = ([{g[k] for g in grams} - {EDGE, NULL} for grams in chosen] for k in (0, 2))
    lefts, rights = [set().union(*rights), *lefts], [set().union(*lefts), *rights]
    pairs = itertools.permutations(range(len(lefts)), 2)
    return {(i, j): sorted(words) for i, j in pairs if (words := rights[i] & lefts[j])}
