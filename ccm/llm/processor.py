"""A logits processor under which a language model writes JSON that keeps a schema's rules."""

from __future__ import annotations

import hashlib
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import llguidance.hf
import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from transformers import LogitsProcessor

from ccm.data.containers import describe
from ccm.errors import CCMWarning, DataError, ModelError
from ccm.llm.lookahead import Lookahead, Rules
from ccm.llm.stages import Script, Stage
from ccm.model import Model

Data = Mapping[str, Any]


class _Vocabulary:
    """A tokenizer as llguidance reads it. That takes up to a second, so processors share it."""

    def __init__(self, tokenizer: Any) -> None:
        try:
            self.tokens = llguidance.hf.from_tokenizer(tokenizer, slices=LLTokenizer.json_slices())
        except ValueError as error:
            raise ModelError(f"no grammar can follow this tokenizer: {error}") from None
        self.size, self.end = len(tokenizer), tokenizer.eos_token_id
        self.texts = [self.tokens.decode_bytes([k]) for k in range(self.tokens.vocab_size)]
        self.holding = lru_cache(self._holding)
        self.matcher = lru_cache(maxsize=512)(self._matcher)
        if missing := [c for c in '{}[]":, 0123456789' if c.encode() not in self.texts]:
            raise ModelError(f"the tokenizer cannot write JSON: it has no token `{missing[0]}`")

    def _holding(self, byte: bytes) -> np.ndarray:
        return np.array([byte in text for text in self.texts])

    def _matcher(self, rule: str) -> LLMatcher:
        matcher = LLMatcher(self.tokens, f"start: {rule}", log_level=0)
        _require_sound(matcher)
        return matcher


_VOCABULARIES: weakref.WeakKeyDictionary[Any, _Vocabulary] = weakref.WeakKeyDictionary()


@dataclass
class _Cursor:
    """A row's place. With no stage, the row has ended, or a beam took a forbidden token."""

    stage: Stage | None
    tokens: tuple[int, ...] = ()
    """Those written in this stage."""
    text: bytes = b""
    matcher: LLMatcher | None = None
    """Handed on to the next cursor, and made again should a second one branch off."""


class RulesProcessor(LogitsProcessor):
    """For `generate(logits_processor=[...])`, with a model from `ccm.from_schema`.

    It allows only tokens after which the text can still become a JSON object that fits the schema
    and keeps every hard rule. `data` holds the inputs that the caller knows: one mapping for all
    prompts, or a list with one for each. A processor serves one `generate` call at a time.

    - It serves greedy decoding, sampling, beams and batches. Soft rules play no part.
    - Every field is written, on one line and in the schema's order. One in `data` is written as is.
    - A number, or a text's length, may be compared linearly with constants, data and variables, as
      in `amount <= 100 * quantity`. The ranges that the rules tell apart may have 4,096
      combinations. Under any other rule, the text and numbers that it reads are written first.
    - A number that has bounds, or that a rule reads, has no exponent, is at most 10¹⁵, and has up
      to nine places.
    - `max_new_tokens` can cut an answer short, so give free text a `maxLength`.
    """

    def __init__(
        self, model: Model, tokenizer: Any, data: Data | Sequence[Data] | None = None
    ) -> None:
        if not isinstance(model, Model):
            raise ModelError(f"the model must come from `ccm.from_schema`, not {describe(model)}")
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError(f"the tokenizer must be a loaded, fast one, not {describe(tokenizer)}")
        if tokenizer.eos_token_id is None:
            raise ModelError("the tokenizer needs an `eos_token`, which ends the answer")
        each = [data or {}] if data is None or isinstance(data, Mapping) else data
        if not (isinstance(each, Sequence) and each and all(isinstance(d, Mapping) for d in each)):
            raise DataError(f"`data` must be a mapping or a list of them, not {describe(data)}")
        rules = Rules(model)
        self._starts = []
        for number, own in enumerate(each):
            lookahead = Lookahead(rules, own)
            if not lookahead.is_possible({}):
                which = f" for prompt {number}" if len(each) > 1 else ""
                raise DataError(f"no answer can keep the rules{which}")
            self._starts.append(Script(model.fields, lookahead).first())
        if tokenizer not in _VOCABULARIES or _VOCABULARIES[tokenizer].size != len(tokenizer):
            _VOCABULARIES[tokenizer] = _Vocabulary(tokenizer)
        self._vocabulary = _VOCABULARIES[tokenizer]
        self._cursors: dict[tuple[int, bytes], _Cursor] = {}
        self._prompt_length = 0

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        allowed = np.zeros(tuple(scores.shape), bool)
        width = min(allowed.shape[1], len(self._vocabulary.texts))
        for row, cursor in zip(allowed, self._follow(input_ids.cpu().numpy())):
            row[:width] = self._mask(cursor)[:width]
        mask = torch.from_numpy(allowed).to(scores.device)
        masked = torch.where(mask, scores, -torch.inf)
        # The rules win over an earlier processor, such as `no_repeat_ngram_size`, that left none.
        if (stuck := masked.amax(1) == -torch.inf).any():
            masked[stuck] = masked[stuck].masked_fill(mask[stuck], 0)
        return masked

    def _follow(self, rows: np.ndarray) -> list[_Cursor]:
        """Each row's cursor. Beams change places, so a row is known by its tokens."""
        copies, rest = divmod(len(rows), len(self._starts))
        if rest:
            raise DataError(
                f"`data` is for {len(self._starts)} prompts, and the batch has {len(rows)} rows"
            )
        keys = [(k // copies, _digest(row)) for k, row in enumerate(rows)]
        before = [self._cursors.get((k // copies, _digest(row[:-1]))) for k, row in enumerate(rows)]
        parents = [cursor for cursor in before if cursor]
        if len(parents) < len(rows) or rows.shape[1] <= self._prompt_length:
            self._prompt_length = rows.shape[1]
            self._cursors = {key: _Cursor(self._starts[key[0]]) for key in keys}
        else:
            for key, parent, row in zip(keys, parents, rows):
                if key not in self._cursors:
                    self._cursors[key] = self._advanced(parent, int(row[-1]))
        return [self._cursors[key] for key in keys]

    def _advanced(self, cursor: _Cursor, token: int) -> _Cursor:
        stage, texts = cursor.stage, self._vocabulary.texts
        if stage is None or token == self._vocabulary.end or token >= len(texts):
            return _Cursor(None)
        matcher, text = self._matcher(cursor), cursor.text + texts[token]
        if matcher is None or not matcher.try_consume_tokens([token]):
            return _Cursor(None)
        cursor.matcher = None
        if stage.closer and stage.refuses(text):
            return _Cursor(None)
        if following := stage.after(text):
            return _Cursor(following)
        return _Cursor(stage, (*cursor.tokens, token), text, matcher)

    def _matcher(self, cursor: _Cursor) -> LLMatcher | None:
        if cursor.matcher is None and cursor.stage and (rule := cursor.stage.rule()):
            cursor.matcher = self._vocabulary.matcher(rule).deep_copy()
            cursor.matcher.consume_tokens(list(cursor.tokens))
        return cursor.matcher

    def _mask(self, cursor: _Cursor) -> np.ndarray:
        stage, vocabulary = cursor.stage, self._vocabulary
        mask = np.zeros(len(vocabulary.texts), bool)
        if stage and (matcher := self._matcher(cursor)):
            bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)
            _require_sound(matcher)
            mask = np.unpackbits(bits, count=len(mask), bitorder="little").view(bool)
            if stage.closer:
                for token in np.flatnonzero(mask & vocabulary.holding(stage.closer)):
                    mask[token] = not stage.refuses(cursor.text + vocabulary.texts[token])
        if not mask.any():
            if stage:
                message = "an answer was cut short: no way to go on from it keeps the rules"
                warnings.warn(message, CCMWarning, stacklevel=2)
            mask[vocabulary.end] = True
        return mask


def _require_sound(matcher: LLMatcher) -> None:
    if matcher.is_error():
        raise ModelError(f"the schema's grammar failed: {matcher.get_error().splitlines()[0]}")


def _digest(tokens: np.ndarray) -> bytes:
    return hashlib.sha256(tokens.tobytes()).digest()
