"""Sentence compression corpora, as instances of the ready model `compression`."""

from __future__ import annotations

import os
import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import ccm
from ccm.data.files import records
from ccm.errors import DataError

__all__ = ["analysed", "documents", "read", "topical"]

_NOUNS = ("NOUN", "PROPN")
_SPELLINGS = {"``": '"', "''": '"', "`": "'", "---": "--"}
"""The corpus's punctuation as a treebank of web text has it."""
_CHAIN = 3
"""A noun in so many sentences of a document makes a lexical chain."""


def read(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """The sentences of a JSON Lines file with tokenised `text` and `summaries`.

    Each has `n`, `form`, any `id`, and the gold `keep` and `gram` of its first summary, if any.
    A tagger and a parser have to add `upos`, `head` and `deprel`.
    """
    for record in records(path):
        if record.error is not None:
            raise record.error
        try:
            yield _sentence(record.data or {})
        except DataError as error:
            raise DataError(error.message, path=record.path, line=record.line) from None


def _sentence(data: Mapping[str, Any]) -> dict[str, Any]:
    text, summaries = data.get("text"), data.get("summaries") or []
    if not isinstance(text, str) or not text.split():
        raise DataError("`text` must be a sentence, with spaces between its tokens")
    if not isinstance(summaries, list) or not all(isinstance(each, str) for each in summaries):
        raise DataError("`summaries` must be a list of strings")
    form = text.split()
    sentence = {"id": data["id"]} if "id" in data else {}
    sentence |= {"n": len(form), "form": form}
    if summaries:
        sentence["keep"] = _kept(form, summaries[0].split())
        sentence["gram"] = _trigrams(sentence["keep"])
    return sentence


def _trigrams(keep: Sequence[bool]) -> np.ndarray:
    """The gold `gram`. The `gold` formula implies it, but training would have to solve for it."""
    path = np.flatnonzero([True, *keep, True])
    gram = np.zeros((len(keep) + 2,) * 3, bool)
    gram[path[:-2], path[1:-1], path[2:]] = True
    return gram


def _kept(form: Sequence[str], summary: Sequence[str]) -> list[bool]:
    """The words that the summary keeps. Of several readings, the one with the fewest gaps."""
    paths: list[tuple[int, tuple[int, ...]]] = [(0, (-1,))]
    for word in summary:
        places = [k for k, own in enumerate(form) if own.lower() == word.lower()]
        paths = [
            min((gaps + (k > path[-1] + 1), (*path, k)) for gaps, path in paths if path[-1] < k)
            for k in places
            if k > paths[0][1][-1]
        ]
        if not paths:
            raise DataError(f"the summary is not the text less some words: `{word}` has no place")
    best = min(paths)[1]
    return [k in best for k in range(len(form))]


def documents(sentences: Iterable[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """An `id` such as `A1G.11.4` is a document and a place in it. Others stand alone."""
    found: dict[Any, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
    for k, sentence in enumerate(sentences):
        name, _, number = str(sentence.get("id", "")).rpartition(".")
        is_placed = name and number.isdecimal()
        found[name if is_placed else k].append((int(number) if is_placed else 0, sentence))
    return [[each for _, each in sorted(own, key=lambda x: x[0])] for own in found.values()]


def analysed(
    documents: Sequence[Sequence[dict[str, Any]]], treebank: str | os.PathLike[str], trees: int
) -> list[dict[str, Any]]:
    """The documents' sentences, to which `upos`, `head`, `deprel` and `topical` are added.

    The ready tagger learns from the treebank, and the ready parser from so many of its short trees.
    """
    fields = ("n", "form", "upos", "head", "deprel")
    train = [{name: tree[name] for name in fields} for tree in ccm.read(treebank, reader="conllu")]
    random.Random(0).shuffle(train)
    sentences = [sentence for document in documents for sentence in document]
    for sentence in train + sentences:
        sentence["xpos"] = sentence["feats"] = ["_"] * sentence["n"]
    short = [tree for tree in train if 5 <= tree["n"] <= 25] or train
    respelt = [s | {"form": [_SPELLINGS.get(w, w) for w in s["form"]]} for s in sentences]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ccm.CCMWarning)  # They would be about the treebank.
        tagger = ccm.load("pos_tagging").without("verb").fit(train, method="perceptron", epochs=4)
        parser = ccm.load("dependency_parsing").fit(short[:trees])
    for model in tagger, parser:
        for sentence, own, result in zip(sentences, respelt, list(model.solve_many(respelt))):
            sentence.update(result.values)
            own.update(result.values)
    for document in documents:
        for sentence, marks in zip(document, topical(document)):
            sentence["topical"] = marks
    return sentences


def topical(document: Sequence[Mapping[str, Any]]) -> list[list[bool]]:
    """The input `topical` for each of a document's sentences, from their `form` and `upos`.

    It marks a sentence's centre, taken as its first noun that the sentence before also has, and
    the nouns that recur in three sentences or more.
    """
    nouns = [
        [word.lower() if tag in _NOUNS else None for word, tag in zip(each["form"], each["upos"])]
        for each in document
    ]
    spread = Counter(noun for own in nouns for noun in set(own) if noun)
    marks = []
    for previous, own in zip([[], *nouns], nouns):
        centre = next((k for k, noun in enumerate(own) if noun and noun in previous), None)
        marks.append([k == centre or spread[noun or ""] >= _CHAIN for k, noun in enumerate(own)])
    return marks
