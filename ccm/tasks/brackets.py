"""Instances of the ready model `parser_agreement`, with phrases that follow from dependencies."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ccm.data.files import ENCODING, Reading, instances, records

__all__ = ["phrases", "read"]

_KEYS = ("id", "n", "form", "upos", "head")


def read(path: str | os.PathLike[str], encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """Each sentence of a CoNLL-U file, with its gold `phrase`s if it has a projective tree."""
    for each in instances(records(os.fspath(path), Reading(encoding=encoding, reader="conllu"))):
        own = {key: value for key, value in each.items() if key in _KEYS}
        if found := phrases(own.get("head", [None])):
            words = range(1, own["n"] + 1)
            own["phrase"] = [[(i, j) in found if i < j else None for j in words] for i in words]
        yield own


def phrases(head: Sequence[int | None]) -> set[tuple[int, int]]:
    """The binary tree in which a word takes its right dependents, and then its left ones.

    Words count from 1. There are no phrases unless the heads make one projective tree.
    """
    words = range(1, len(head) + 1)
    order = [m for m in words if head[m - 1] == 0][:1]
    for h in order:
        order += [m for m in words if head[m - 1] == h]
    span, found = {m: (m, m) for m in words}, set()
    for h in reversed(order):
        for m in [m for m in (*words[h:], *reversed(words[: h - 1])) if head[m - 1] == h]:
            left, right = sorted([span[h], span[m]])
            if left[1] + 1 != right[0]:
                return set()
            span[h] = left[0], right[1]
            found.add(span[h])
    return found if len(order) == len(head) else set()
