"""Sentences as instances of the ready model `nested_ner`, from LitBank's coreference files."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from ccm.data.text import decoded_lines
from ccm.tasks.litbank import _parse

__all__ = ["candidates", "read"]

_WIDEST = 10
_BREAKS = frozenset('; : ! ? ( ) " “ ” -- —'.split())  # noqa: SIM905
_NEVER_AT_AN_END = frozenset(
    "of to in on at for with by from into upon as and or but if not than which when so then "  # noqa: SIM905
    "is are was were be been has have had do did would could should".split()
)
_NEVER_LAST = frozenset({"a", "an", "the", "that"})


def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[dict[str, Any]]:
    """An instance for each sentence. The files give no types, so an `entity` is `mention` or `O`.

    `missed` has the gold mentions that are no candidates.
    """
    lines = [line for line in decoded_lines(path, encoding) if not line[1].startswith("#")]
    tokens, mentions = _parse(os.fspath(path), lines)
    start = 0
    for _, sentence in groupby(tokens, lambda token: token.sentence):
        words = [token.form for token in sentence]
        stop = start + len(words)
        gold = {(m.start - start, m.stop - 1 - start) for m in mentions if start <= m.start < stop}
        yield _instance(words, gold)
        start = stop


def candidates(words: Sequence[str]) -> list[tuple[int, int]]:
    """The first and last token of each span of up to ten that could be an English noun phrase."""
    lower = [word.lower() for word in words]
    is_end = [word not in _NEVER_AT_AN_END and any(map(str.isalnum, word)) for word in lower]
    return [
        (i, j)
        for i in range(len(words))
        for j in range(i, min(i + _WIDEST, len(words)))
        if is_end[i]
        and is_end[j]
        and lower[j] not in _NEVER_LAST
        and _BREAKS.isdisjoint(lower[i:j])
    ]


def _instance(words: list[str], gold: Collection[tuple[int, int]]) -> dict[str, Any]:
    spans = candidates(words)
    entity = ["mention" if span in gold else "O" for span in spans]
    missed = ["mention"] * (len(gold) - entity.count("mention"))
    return {"word": words, "Spans": list(map(list, spans)), "entity": entity, "missed": missed}
