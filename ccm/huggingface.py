"""Entities from a Hugging Face token classifier, under a model's constraints."""

from __future__ import annotations

import math
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, product
from typing import Any, NamedTuple

import numpy as np
import torch

from ccm.data import schemes
from ccm.data.containers import describe, opened
from ccm.data.options import require_flag, require_whole
from ccm.errors import DataError, ModelError
from ccm.language import tags
from ccm.model import Model, as_model, context_of

__all__ = ["Entity", "EntityTagger"]

Text = str | Sequence[str]
"""Running text, or its words, which stand for the text that has a space between them."""
_Offsets = list[tuple[int, int]]
_ModelOrName = Model | str | os.PathLike[str] | None

_LONGEST_WINDOW = 512
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO"),
    *("YI ", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)
"""How the Unicode names start of the letters of scripts that put no space between words."""


class _Fields(NamedTuple):
    text: str
    type: str
    start: int
    stop: int


class Entity(_Fields):
    """`text` is the input's characters from `start` up to, and not including, `stop`."""

    probability: float | None = None
    """That just these words are an entity of this type, if asked for. It is no fifth field."""


class _Piece(NamedTuple):
    start: int
    stop: int
    word: int
    """As the tokenizer counts words."""
    scores: np.ndarray


class EntityTagger:
    """A token classifier and its fast tokenizer, decoded by `model`, the ready `ner` by default.

    The model is given `word`, `Tag` and `emit`, and answers with `tag`. A word's scores are the
    log-probabilities of its first piece. `batch_size` windows go through the network at once.
    `scheme` is needed for IOB1, whose labels are those of BIO.

    The labels may be in any tag scheme, or plain, as in `O`, `PER`, `LOC`. A text is a string, or a
    list of words that stands for them with spaces between. In scripts without spaces, such as
    Chinese, each piece is a word. A text past the network's limit goes in overlapping windows.
    """

    def __init__(
        self,
        classifier: Any,
        tokenizer: Any,
        model: _ModelOrName = None,
        batch_size: int = 16,
        *,
        scheme: str | None = None,
    ) -> None:
        if not hasattr(getattr(classifier, "config", None), "id2label"):
            raise ModelError(
                f"the classifier must be a loaded network, not {describe(classifier)}; "
                "for a name or a folder, call `EntityTagger.from_pretrained`"
            )
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError("the tokenizer must be a fast one, which gives each piece's offsets")
        self._classifier, self._tokenizer = classifier, tokenizer
        self._batch_size = require_whole("batch_size", batch_size)
        self._model = as_model("ner" if model is None else model)
        numbered = sorted((int(k), label) for k, label in classifier.config.id2label.items())
        labels = {k: label for k, label in numbered if not tags.is_special(label)}
        self._columns, self._tags = list(labels), list(labels.values())
        if not tags.spell_spans(self._tags):
            wrong = next(tag for tag in self._tags if not schemes.is_tag(tag))
            raise ModelError(
                f"the classifier's label `{wrong}` is no span tag such as O or B-PER; "
                "set its `config.id2label`"
            )
        self._is_plain = tags.are_plain(self._tags)
        self._stated = {"tag_scheme": schemes.named(scheme)} if scheme else {}
        if self._is_plain:
            self._stated = {"tag_scheme": "IO"}

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        model: _ModelOrName = None,
        batch_size: int = 16,
        *,
        scheme: str | None = None,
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
        return cls(classifier, tokenizer, model, batch_size, scheme=scheme)

    def entities(self, text: Text, *, probabilities: bool = False) -> list[Entity]:
        """The entities of the best answer. Rules that leave no answer are a `DataError`.

        With `probabilities`, each has its `probability` among the answers that the rules allow.
        That costs a few calls of `marginals` for each entity, and is exact where those are.
        """
        return next(self.entities_many([text], probabilities=probabilities))

    def entities_many(
        self, texts: Iterable[Text], *, probabilities: bool = False
    ) -> Iterator[list[Entity]]:
        """The entities of each text, in order."""
        return self._decoded(self._chunks(texts), require_flag("probabilities", probabilities))

    def instances(self, texts: Iterable[Text]) -> Iterator[dict[str, Any]]:
        """For each text, the model's data, with each word's start and stop under `offsets`.

        It serves for `top_k`, `explain` or `ccm.measure`.
        """
        return (instance for chunk in self._chunks(texts) for _, instance in chunk)

    def annotate(self, doc: Any) -> Any:
        """A spaCy component, which sets `doc.ents` over the document's own tokens.

        Register it by `spacy.Language.component("ccm_ner", func=tagger.annotate)`.
        """
        offsets = [(token.idx, token.idx + len(token)) for token in doc if not token.is_space]
        instance = self._instance(doc.text, offsets, self._pieces([doc.text])[0])
        [found] = self._decoded([[(doc.text, instance)]], False)
        doc.ents = [doc.char_span(start, stop, kind or "ENTITY") for _, kind, start, stop in found]
        return doc

    def _decoded(
        self, chunks: Iterable[list[tuple[str, dict[str, Any]]]], probabilities: bool
    ) -> Iterator[list[Entity]]:
        done = 0
        for chunk in chunks:
            instances = [instance for _, instance in chunk]
            self._look_for_iob1(instances)
            for (text, instance), result in zip(chunk, self._model.solve_many(instances)):
                done += 1
                if result.objective is None:
                    raise DataError(f"text {done}: {result.error or 'the rules leave no answer'}")
                spans, offsets = self._spans(result["tag"]), instance["offsets"]
                ends = [(s.type, offsets[s.start][0], offsets[s.stop - 1][1]) for s in spans]
                found = [Entity(text[start:stop], kind, start, stop) for kind, start, stop in ends]
                if probabilities and found:
                    log_z = self._model.marginals(instance).log_z
                    for entity, span in zip(found, spans):
                        entity.probability = self._probability(instance, span, log_z)
                yield found

    def _look_for_iob1(self, instances: list[dict[str, Any]]) -> None:
        """The BIO rule would cost most entities of a classifier that starts them with I."""
        context = context_of(self._model)
        if self._stated or "tag_scheme" in context.bound:
            return
        found = schemes.openings([self._tags[k] for k in i["emit"].argmax(1)] for i in instances)
        if found["IOB1"] > 2 and not found["BIO"] and tags.scheme_of(self._tags).scheme == "BIO":
            message = 'the classifier starts entities with I-; for IOB1, give `scheme="IOB1"`'
            context.warn_once(message, message)

    def _spans(self, answer: list[str]) -> list[schemes.Chunk]:
        known = [tag if self._is_plain or schemes.is_tag(tag) else None for tag in answer]
        return schemes.spans(known, self._is_plain)

    def _probability(self, instance: dict[str, Any], span: schemes.Chunk, log_z: float) -> float:
        """Each way to spell the span forbids the other tags, and leaves a share of the weight."""
        read = [
            tags.Tag("I", tag) if self._is_plain and tag.upper() != "O" else tags.read(tag)
            for tag in self._tags
        ]
        roles = np.array([tag.role if tag.type == span.type else "" for tag in read])
        is_open, goes_on = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        anything = np.ones(len(roles), bool)
        # The tags that may stand on each side of the span's start, and of its end.
        starts = (anything, np.isin(roles, ["B", "S"])), (~is_open, goes_on)
        ends = (np.isin(roles, ["E", "S"]), anything), (is_open, ~goes_on)
        total, (start, stop, _) = 0.0, span
        for (before, first), (last, after) in product(starts, ends):
            allowed = np.ones(instance["emit"].shape, bool)
            allowed[start + 1 : stop] &= goes_on
            allowed[start : stop - 1] &= is_open
            allowed[start] &= first
            allowed[stop - 1] &= last
            allowed[max(start - 1, 0) : start] &= before
            allowed[stop : stop + 1] &= after
            if allowed.any(axis=1).all():
                emit = np.where(allowed, instance["emit"], -np.inf)
                total += math.exp(self._model.marginals({**instance, "emit": emit}).log_z - log_z)
        return min(total, 1.0)

    def _chunks(self, texts: Iterable[Text]) -> Iterator[list[tuple[str, dict[str, Any]]]]:
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise DataError("this takes an iterable of texts; put a single one in a list")
        rest = map(opened, texts)
        while chunk := list(islice(rest, self._batch_size)):
            joined, instances = list(map(_joined, chunk)), []
            for text, given, pieces in zip(joined, chunk, self._pieces(joined)):
                offsets = _words(text, pieces) if isinstance(given, str) else _offsets(given)
                instances.append((text, self._instance(text, offsets, pieces)))
            yield instances

    def _instance(self, text: str, offsets: _Offsets, pieces: list[_Piece]) -> dict[str, Any]:
        stops = np.array([piece.stop for piece in pieces], int)
        # A word of which the tokenizer keeps nothing has no evidence for an entity.
        emit = np.tile([0.0 if t.upper() == "O" else -1.0 for t in self._tags], (len(offsets), 1))
        for row, (start, stop) in zip(emit, offsets):
            first = stops.searchsorted(start, "right")
            if first < len(pieces) and max(pieces[first].start, start) < stop:
                row[:] = pieces[first].scores
        words = [text[start:stop] for start, stop in offsets]
        data = {"word": words, "Tag": list(self._tags), "emit": emit, "offsets": offsets}
        return data | self._stated

    def _pieces(self, texts: list[str]) -> list[list[_Piece]]:
        """A long text goes in overlapping windows. A piece is scored where it is most central.

        The windows are cut and padded here, since tokenizers differ in how they would do both.
        """
        encoded = self._tokenizer(
            texts, return_offsets_mapping=True, return_attention_mask=True, verbose=False
        )
        names = [name for name in self._tokenizer.model_input_names if name in encoded]
        length, windows, owners = self._length(), [], []
        for number in range(len(texts)):
            for places, kept in _windows(encoded.word_ids(number), length):
                windows.append({n: [encoded[n][number][k] for k in places] for n in names})
                owners.append((number, places, kept))
        found: list[list[_Piece]] = [[] for _ in texts]
        for (number, places, kept), scores in zip(owners, self._scores(windows)):
            offsets, encoding = encoded["offset_mapping"][number], encoded.encodings[number]
            for place, row in zip(places, scores):
                if place in kept:
                    start, stop = offsets[place]
                    # Some tokenizers count the space before a word as a piece, or as part of one.
                    start = stop - len(texts[number][start:stop].lstrip())
                    if start < stop and encoded["input_ids"][number][place] not in self._spaces:
                        found[number].append(
                            _Piece(start, stop, encoding.token_to_word(place), row)
                        )
        return found

    @cached_property
    def _spaces(self) -> set[int]:
        """A space that the tokenizer adds before the text has the offsets of the first letter."""
        return set(map(self._tokenizer.backend_tokenizer.token_to_id, "\u2581\u0120"))

    def _length(self) -> int:
        """The most pieces that both the tokenizer and the network take. XLNet's limit is -1."""
        positions = getattr(self._classifier.config, "max_position_embeddings", None) or 0
        for name, table in self._classifier.named_modules():
            # RoBERTa and its kin count positions from just after the padding's.
            if name.endswith("position_embeddings") and getattr(table, "padding_idx", None):
                positions = len(table.weight) - table.padding_idx - 1
        return int(min(self._tokenizer.model_max_length, max(positions, 0) or _LONGEST_WINDOW))

    def _scores(self, windows: list[dict[str, list[int]]]) -> Iterator[np.ndarray]:
        classifier, size = self._classifier, self._batch_size
        padding = {"input_ids": self._tokenizer.pad_token_id or 0}
        for first in range(0, len(windows), size):
            inputs = {
                name: torch.nn.utils.rnn.pad_sequence(
                    [torch.tensor(window[name]) for window in windows[first : first + size]],
                    batch_first=True,
                    padding_value=padding.get(name, 0),
                ).to(classifier.device)
                for name in windows[first]
            }
            was_training = classifier.training
            try:
                with torch.inference_mode():
                    logits = classifier.eval()(**inputs).logits
            finally:
                classifier.train(was_training)
            yield from logits[..., self._columns].float().log_softmax(-1).cpu().numpy()


def _windows(words: list[int | None], length: int) -> Iterator[tuple[list[int], range]]:
    """The places in each window, special tokens included, and those that it scores."""
    own = [place for place, word in enumerate(words) if word is not None]
    if not own:
        return
    first, end = own[0], own[-1] + 1
    room = length - (len(words) - (end - first))
    if room < 1:
        raise ModelError(f"a window of {length} pieces has room only for the special tokens")
    overlap = room // 4
    for start in range(first, max(end - overlap, first + 1), room - overlap):
        stop = min(start + room, end)
        places = [*range(first), *range(start, stop), *range(end, len(words))]
        low = start if start == first else start + overlap // 2
        yield places, range(low, stop if stop == end else stop - overlap + overlap // 2)


def _joined(text: Text) -> str:
    if isinstance(text, str):
        return text
    if isinstance(text, Sequence) and all(isinstance(word, str) for word in text):
        return " ".join(text)
    raise DataError(f"a text is a string or a list of words, not {describe(text)}")


def _offsets(words: Sequence[str]) -> list[tuple[int, int]]:
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words)]


def _words(text: str, pieces: list[_Piece]) -> _Offsets:
    """The tokenizer's words, with punctuation apart, which SentencePiece would leave attached.

    In a script without spaces, each piece is a word.
    """
    words: _Offsets = []
    for before, piece in zip([None, *pieces], pieces):
        if before and (piece.start < words[-1][1] or _continues(text, before, piece)):
            words[-1] = words[-1][0], max(piece.stop, words[-1][1])
        else:
            words.append((piece.start, piece.stop))
    return words


def _continues(text: str, before: _Piece, piece: _Piece) -> bool:
    if before.stop == piece.start and unicodedata.category(text[piece.start])[0] == "M":
        return True  # An accent or a vowel sign stays with its letter.
    joint = text[before.stop - 1 : piece.start + 1]
    return before.word == piece.word and not any(map(_parts_words, joint))


def _parts_words(character: str) -> bool:
    is_mark = character.isspace() or unicodedata.category(character).startswith(("P", "So"))
    return is_mark or unicodedata.name(character, "").startswith(_UNSPACED)
