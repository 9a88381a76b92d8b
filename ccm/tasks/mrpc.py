"""Sentence pairs as instances of `paraphrase` and `entailment`, from the MSR paraphrase corpus."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from ccm.data.files import ENCODING
from ccm.data.text import decoded_lines
from ccm.errors import DataError

__all__ = ["as_entailment", "instance", "read"]

_FUNCTION_WORDS = frozenset(
    "a an the of to in on at for with by from as and or but that which who it its he she his her "  # noqa: SIM905
    "they their is are was were be been has have had will would s said not no".split()
)


def read(path: str | os.PathLike[str], encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """An instance for each row of 1 or 0, two numbers and two sentences, with tabs between."""
    for number, text in decoded_lines(path, encoding):
        cells = text.rstrip("\n").split("\t")
        if not text.strip() or cells[0] == "Quality":
            continue
        if len(cells) != 5 or cells[0] not in ("0", "1"):
            message = "expected 1 or 0, two numbers and two sentences, with tabs between"
            raise DataError(message, path=os.fspath(path), line=number)
        yield instance(cells[3], cells[4]) | {"positive": cells[0] == "1"}


def instance(first: str, second: str) -> dict[str, Any]:
    """Edges join neighbouring words, and words that begin alike may be linked."""
    data: dict[str, Any] = {}
    for side, text in ("left", first), ("right", second):
        words = re.findall(r"\d[\d.,]*\d|\w+", text)
        data[side] = [word.lower() for word in words]
        data[f"{side}_kind"] = list(map(_kind, words))
        data[f"{side.title()}Edges"] = [[i, i + 1] for i in range(len(words) - 1)]
    pairs = {
        (i, j): _likeness(a, b)
        for i, a in enumerate(data["left"])
        for j, b in enumerate(data["right"])
        if a[:3] == b[:3]
    }
    return data | {"Pairs": list(map(list, pairs)), "similarity": list(pairs.values())}


def as_entailment(pair: Mapping[str, Any]) -> dict[str, Any]:
    """A paraphrase is an entailment both ways, of which this asks the one to the shorter side.

    Function words are left out, and arcs join neighbouring words.
    """
    sides = (
        [(word, kind) for word, kind in zip(pair[side], pair[f"{side}_kind"]) if kind != "function"]
        for side in ("left", "right")
    )
    hypothesis, premise = sorted(sides, key=len)
    return {
        "premise": [word for word, _ in premise],
        "hypothesis": [word for word, _ in hypothesis],
        "kind": [kind for _, kind in hypothesis],
        "PremiseArcs": [[i, i + 1] for i in range(len(premise) - 1)],
        "HypothesisArcs": [[i, i + 1] for i in range(len(hypothesis) - 1)],
        "likeness": [[_likeness(h, p) for p, _ in premise] for h, _ in hypothesis],
        "by_sign": True,
        "positive": pair["positive"],
    }


def _likeness(a: str, b: str) -> float:
    if a[:3] != b[:3]:
        return 0.0
    return 1.0 if a == b else SequenceMatcher(None, a, b).ratio()


def _kind(word: str) -> str:
    if word.lower() in _FUNCTION_WORDS:
        return "function"
    return "number" if word[0].isdigit() else "name" if word[0].isupper() else "word"
