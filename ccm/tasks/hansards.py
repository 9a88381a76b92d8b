"""Sentence pairs as instances of the ready model `word_alignment`, and alignment error rate."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np

from ccm import DataError
from ccm.data.text import Line, check_decoded, numbered_lines

__all__ = ["error_rate", "read", "with_associations"]

_Path = str | os.PathLike[str]
_Links = Sequence[Sequence[bool | None]]
_ROUNDS = 5
_STEM = 5


def read(
    source: _Path, target: _Path, links: _Path | None = None, *, encoding: str = "utf-8"
) -> Iterator[dict[str, Any]]:
    """An instance for each line of two tokenised files, with any `<s snum=1> … </s>` removed.

    A line of `links` has `0-2` for a sure link and `0-2-P` for a possible one, counting words
    from 0. In the gold `link` these are true and `None`, and all other pairs are false.
    """
    paths = [os.fspath(path) for path in (source, target, links) if path is not None]
    files = [list(numbered_lines(path, encoding)) for path in paths]
    size = max((number for lines in files for number, text in lines if text.strip()), default=0)
    for path, lines in zip(paths, files):
        check_decoded(path, lines)
        if len(lines) < size:
            raise DataError(f"the file has {len(lines)} lines, and another has {size}", path=path)
    for row in zip(*files):
        if not any(text.strip() for _, text in row):
            continue
        left, right = (re.sub(r"^\s*<s\b[^>]*>|</s>\s*$", "", t).split() for _, t in row[:2])
        gold = {"link": _gold(paths[2], row[2], len(left), len(right))} if links else {}
        yield {"source": left, "target": right, **gold}


def with_associations(pairs: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The pairs with the inputs `association` and `likeness`, which no gold link informs.

    Association is the geometric mean of a link's probabilities under IBM Model 1 in the two
    directions, fitted to these pairs on the first five letters of each word.
    """
    pairs = list(pairs)
    sources, targets = ([pair[side] for pair in pairs] for side in ("source", "target"))
    forward, backward = posteriors(sources, targets), posteriors(targets, sources)
    return [
        {
            **pair,
            "association": np.sqrt(there * back.T).tolist(),
            "likeness": [[_likeness(s, t) for t in pair["target"]] for s in pair["source"]],
        }
        for pair, there, back in zip(pairs, forward, backward)
    ]


def error_rate(gold: Sequence[_Links], predicted: Sequence[_Links]) -> float:
    """Och and Ney's alignment error rate, from each pair's `link`. A gold `None` is possible."""
    if len(gold) != len(predicted):
        raise DataError(f"there are {len(gold)} gold instances and {len(predicted)} predicted")
    credit = total = 0
    for number, (truth, guess) in enumerate(zip(gold, predicted), 1):
        if list(map(len, truth)) != list(map(len, guess)):
            raise DataError(f"instance {number}: the gold and the prediction differ in shape")
        for wanted, found in (cell for rows in zip(truth, guess) for cell in zip(*rows)):
            total += bool(wanted) + bool(found)
            credit += bool(found) * (1 if wanted is None else 2 * bool(wanted))
    return 1 - credit / total if total else 0.0


def _gold(path: str, line: Line, height: int, width: int) -> _Links:
    link: list[list[bool | None]] = [[False] * width for _ in range(height)]
    for item in line[1].split():
        found = re.fullmatch(r"(\d+)-(\d+)(-P)?", item, re.IGNORECASE)
        if not found or int(found[1]) >= height or int(found[2]) >= width:
            message = f"`{item}` is not a link such as `0-2` between {height} and {width} words"
            raise DataError(message, path=path, line=line[0])
        i, j = int(found[1]), int(found[2])
        link[i][j] = (link[i][j] or None) if found[3] else True
    return link


def posteriors(givens: list[list[str]], outputs: list[list[str]]) -> list[Any]:
    """For each pair, given words × output words of P(the former produced the latter)."""
    stems: dict[str, int] = {}

    def numbers(words: list[str]) -> Any:
        return np.array([stems.setdefault(w.lower()[:_STEM], len(stems)) for w in words], np.int64)

    # The empty word, in row 0, produces what no other does.
    grids = [numbers(["", *g])[:, None] << 32 | numbers(o) for g, o in zip(givens, outputs)]
    if not grids:
        return []
    keys, entries = np.unique(np.concatenate([g.ravel() for g in grids]), return_inverse=True)
    starts = np.cumsum([0, *map(len, outputs)])
    columns = np.concatenate(
        [np.tile(start + np.arange(g.shape[1]), len(g)) for start, g in zip(starts, grids)]
    )
    shares = 1 / np.bincount(columns)[columns]
    for _ in range(_ROUNDS):
        counts = np.bincount(entries, shares)
        chances = (counts / np.bincount(keys >> 32, counts)[keys >> 32])[entries]
        shares = chances / np.bincount(columns, chances)[columns]
    parts = np.split(shares, np.cumsum([grid.size for grid in grids])[:-1])
    return [part.reshape(grid.shape)[1:] for part, grid in zip(parts, grids)]


@lru_cache(maxsize=1 << 16)
def _likeness(first: str, second: str) -> float:
    # Squared, since most unrelated words share a letter or two.
    return SequenceMatcher(None, first.lower(), second.lower()).ratio() ** 2
