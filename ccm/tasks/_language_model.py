"""A trigram language model with interpolated Kneser-Ney smoothing."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

EDGE = "<the edge>"
"""Stands before and after each sentence. It has a space, so no token is the same."""
_DISCOUNT = 0.75

_Gram = tuple[str, ...]


class LanguageModel:
    """Scores trigrams. All unseen words together have the probability of one more word."""

    def __init__(
        self, sentences: Iterable[Sequence[str]], counts: Mapping[_Gram, int] | None = None
    ) -> None:
        trigrams: Counter[_Gram] = Counter()
        for sentence in sentences:
            padded = [EDGE, EDGE, *sentence, EDGE]
            trigrams.update(zip(padded, padded[1:], padded[2:]))
        trigrams.update(counts or {})
        self.trigrams = trigrams
        # A shorter n-gram counts the distinct words that it follows.
        bigrams = Counter(gram[1:] for gram in trigrams)
        unigrams = Counter(gram[1:] for gram in bigrams)
        self._uniform = 1 / (len(unigrams) + 1)
        self._counts = {**trigrams, **bigrams, **unigrams}
        self._kinds = Counter(gram[:-1] for gram in self._counts)
        self._totals: Counter[_Gram] = Counter()
        for gram, count in self._counts.items():
            self._totals[gram[:-1]] += count

    def score(self, first: str, second: str, third: str) -> float:
        """log P(third | first, second). Nothing before an edge matters."""
        probability = self._uniform
        for context in ((), (second,), (EDGE if second == EDGE else first, second)):
            if total := self._totals.get(context):
                kept = max(self._counts.get((*context, third), 0) - _DISCOUNT, 0)
                probability = (kept + _DISCOUNT * self._kinds[context] * probability) / total
        return math.log(probability)
