"""Entities from a Hugging Face token classifier, under a model's constraints."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import torch

from ccm.data import schemes
from ccm.data.containers import describe
from ccm.data.options import require_whole
from ccm.errors import DataError, ModelError
from ccm.model import Model, load

__all__ = ["Entity", "EntityTagger"]

Text = str | Sequence[str]
"""Running text, or its words, which stand for the text that has a space between them."""

_BILOU_PREFIXES = {"E-": "L-", "S-": "U-"}
_LONGEST_WINDOW = 512


class Entity(NamedTuple):
    """`text` is the input's characters from `start` up to, and not including, `stop`."""

    text: str
    type: str
    start: int
    stop: int


@dataclass
class _Piece:
    start: int
    stop: int
    word: int
    """As the tokenizer counts words."""
    scores: np.ndarray
    margin: int
    """Its distance from the nearer end of its window."""


class EntityTagger:
    """A token classifier and its fast tokenizer, decoded by `model`, the ready `ner` by default.

    The model is given `word`, `Tag` and `emit`, and answers with `tag`. A word's scores are the
    log-probabilities of its first piece. `batch_size` windows go through the network at once.
    """

    def __init__(
        self, classifier: Any, tokenizer: Any, model: Model | None = None, batch_size: int = 16
    ) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError("the tokenizer must be a fast one, which gives each piece's offsets")
        batch_size = require_whole("batch_size", batch_size)
        labels = [label for _, label in sorted(classifier.config.id2label.items())]
        self._tags = [_BILOU_PREFIXES.get(label[:2], label[:2]) + label[2:] for label in labels]
        if wrong := [tag for tag in self._tags if not schemes.is_tag(tag)]:
            raise ModelError(
                f"the classifier's label `{wrong[0]}` is no span tag such as O or B-PER; "
                "set its `config.id2label`"
            )
        self._classifier, self._tokenizer, self._batch_size = classifier, tokenizer, batch_size
        self._model = _well_formed(self._tags) if model is None else model

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], model: Model | None = None, batch_size: int = 16
    ) -> EntityTagger:
        """From a classifier's name on the Hugging Face Hub, or its folder."""
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        try:
            classifier = AutoModelForTokenClassification.from_pretrained(
                name, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the classifier `{name}`: {error}") from error
        return cls(classifier, tokenizer, model, batch_size)

    def entities(self, text: Text) -> list[Entity]:
        """The entities of the best answer. Rules that leave no answer are a `DataError`."""
        return next(self.entities_many([text]))

    def entities_many(self, texts: Iterable[Text]) -> Iterator[list[Entity]]:
        """The entities of each text, in order."""
        done = 0
        for chunk in self._chunks(texts):
            results = self._model.solve_many([instance for _, instance in chunk])
            for (text, instance), result in zip(chunk, results):
                done += 1
                if result.objective is None:
                    raise DataError(f"text {done}: {result.error or 'the rules leave no answer'}")
                spans, offsets = schemes.spans(result["tag"]), instance["offsets"]
                found = [(s.type, offsets[s.start][0], offsets[s.stop - 1][1]) for s in spans]
                yield [Entity(text[start:stop], kind, start, stop) for kind, start, stop in found]

    def instances(self, texts: Iterable[Text]) -> Iterator[dict[str, Any]]:
        """For each text, the model's data, with each word's start and stop under `offsets`."""
        return (instance for chunk in self._chunks(texts) for _, instance in chunk)

    def _chunks(self, texts: Iterable[Text]) -> Iterator[list[tuple[str, dict[str, Any]]]]:
        if isinstance(texts, str):
            raise DataError("this takes an iterable of texts; put a single one in a list")
        rest = iter(texts)
        while chunk := list(islice(rest, self._batch_size)):
            joined = list(map(_joined, chunk))
            yield [
                (text, self._instance(text, given, pieces))
                for text, given, pieces in zip(joined, chunk, self._pieces(joined))
            ]

    def _instance(self, text: str, given: Text, pieces: list[_Piece]) -> dict[str, Any]:
        offsets = _words(text, pieces) if isinstance(given, str) else _offsets(given)
        starts = np.array([piece.start for piece in pieces], int)
        # A word of which the tokenizer keeps nothing has no evidence for an entity.
        emit = np.tile([0.0 if tag == "O" else -1.0 for tag in self._tags], (len(offsets), 1))
        for row, (start, stop) in zip(emit, offsets):
            first = starts.searchsorted(start)
            if first < len(pieces) and starts[first] < stop:
                row[:] = pieces[first].scores
        words = [text[start:stop] for start, stop in offsets]
        return {"word": words, "Tag": list(self._tags), "emit": emit, "offsets": offsets}

    def _pieces(self, texts: list[str]) -> list[list[_Piece]]:
        """A long text goes in overlapping windows. A piece is scored where it is most central."""
        length = min(self._tokenizer.model_max_length, self._positions())
        overlap = (length - self._tokenizer.num_special_tokens_to_add()) // 4
        windows = self._tokenizer(
            texts,
            truncation=True,
            max_length=length,
            stride=overlap,
            padding=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        found: list[list[_Piece]] = [[] for _ in texts]
        for number, scores in enumerate(self._scores(windows)):
            words, offsets = windows.word_ids(number), windows["offset_mapping"][number]
            places = [place for place, word in enumerate(words) if word is not None]
            new = [
                _Piece(
                    offsets[k][0],
                    offsets[k][1],
                    words[k],
                    scores[k],
                    min(k - places[0], places[-1] - k),
                )
                for k in places
            ]
            own = found[windows["overflow_to_sample_mapping"][number]]
            shared = min(overlap, len(own))
            pairs = zip(own[len(own) - shared :], new)
            own[len(own) - shared :] = [max(pair, key=lambda piece: piece.margin) for pair in pairs]
            own += new[shared:]
        return [_trimmed(text, own) for text, own in zip(texts, found)]

    def _positions(self) -> int:
        """The limit for a tokenizer that states none."""
        return getattr(self._classifier.config, "max_position_embeddings", _LONGEST_WINDOW)

    def _scores(self, windows: Any) -> Iterator[np.ndarray]:
        classifier, size = self._classifier, self._batch_size
        names = [name for name in self._tokenizer.model_input_names if name in windows]
        for first in range(0, len(windows["input_ids"]), size):
            inputs = {n: torch.tensor(windows[n][first : first + size]) for n in names}
            was_training = classifier.training
            try:
                with torch.inference_mode():
                    logits = classifier.eval()(
                        **{name: each.to(classifier.device) for name, each in inputs.items()}
                    ).logits
            finally:
                classifier.train(was_training)
            yield from logits.float().log_softmax(-1).cpu().numpy()


def _well_formed(tags: Sequence[str]) -> Model:
    for tag in [t for t in tags if t.startswith("I") and "B" + t[1:] not in tags]:
        raise ModelError(
            f"the classifier has `{tag}` but no `B{tag[1:]}`, so the BIO rule would never allow "
            "it; give a `model` with the rules of its scheme"
        )
    if any(tag.startswith("L-") for tag in tags):
        return load("ner").extend("constraint bilou: bilou(tag, Tokens, Tag)")
    return load("ner")


def _joined(text: Text) -> str:
    if isinstance(text, str):
        return text
    if isinstance(text, Sequence) and all(isinstance(word, str) for word in text):
        return " ".join(text)
    raise DataError(f"a text is a string or a list of words, not {describe(text)}")


def _offsets(words: Sequence[str]) -> list[tuple[int, int]]:
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words)]


def _trimmed(text: str, pieces: list[_Piece]) -> list[_Piece]:
    """Some tokenizers count the space before a word as a piece, or as part of one."""
    for piece in pieces:
        piece.start = piece.stop - len(text[piece.start : piece.stop].lstrip())
    return [piece for piece in pieces if piece.start < piece.stop]


def _words(text: str, pieces: list[_Piece]) -> list[tuple[int, int]]:
    """The tokenizer's words, with punctuation apart, which SentencePiece would leave attached."""
    words: list[tuple[int, int]] = []
    for before, piece in zip([None, *pieces], pieces):
        if before and (piece.start < words[-1][1] or _continues(text, before, piece)):
            words[-1] = words[-1][0], max(piece.stop, words[-1][1])
        else:
            words.append((piece.start, piece.stop))
    return words


def _continues(text: str, before: _Piece, piece: _Piece) -> bool:
    joint = text[before.stop - 1 : piece.start + 1]
    return before.word == piece.word and all(unicodedata.category(c)[0] not in "PZ" for c in joint)
