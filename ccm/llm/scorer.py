"""The log-probability that a local Hugging Face model gives each option of a question."""

from __future__ import annotations

import copy
import inspect
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import torch

from ccm.data.containers import describe
from ccm.data.options import require_whole
from ccm.errors import DataError, ModelError, show
from ccm.llm.options import Options, shared_length, spellings

Prompt = str | Sequence[Mapping[str, Any]]
"""Text, or the messages of a chat."""
_Tokens = tuple[int, ...]
_Continue = Callable[[list[int], list[_Tokens]], torch.Tensor]
"""From some prompts' places in a batch and a tail for each, the logits before each token of the
tail and after its last: rows × (longest tail + 1) × vocabulary."""


class _Question(NamedTuple):
    context: _Tokens
    options: list[_Tokens]


class OptionScorer:
    """A causal or encoder-decoder language model and its tokenizer.

    Each prompt goes through the network once, whatever the number of options, and `batch_size`
    sequences go at a time.
    """

    def __init__(self, network: Any, tokenizer: Any, batch_size: int = 16) -> None:
        if not (hasattr(network, "can_generate") and network.can_generate()):
            raise ModelError(
                f"the network must be a loaded language model, not {describe(network)}; "
                "for a name or a folder, call `OptionScorer.from_pretrained`"
            )
        if not hasattr(tokenizer, "convert_ids_to_tokens"):
            raise ModelError(f"the tokenizer must be a loaded one, not {describe(tokenizer)}")
        self._network, self._tokenizer = network, tokenizer
        self._batch_size = require_whole("batch_size", batch_size)
        self._accepted = inspect.signature(network.forward).parameters

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], batch_size: int = 16) -> OptionScorer:
        """From a model's name on the Hugging Face Hub, or its folder."""
        import transformers as hf

        try:
            config = hf.AutoConfig.from_pretrained(name, trust_remote_code=False)
            kind = (
                hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
            )
            network = kind.from_pretrained(name, trust_remote_code=False)
            tokenizer = hf.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the language model `{name}`: {error}") from error
        return cls(network, tokenizer, batch_size)

    def scores(self, prompt: Prompt, options: Options, *, end: str = "") -> dict[Any, float]:
        """For each option, the log-probability that the reply starts with it and then `end`.

        A reply counts for the longest option that it starts with, so `refund` does not collect the
        probability of `refund request`. A causal model's option is joined to the prompt as it is,
        so mind the space. `prompt` may be chat messages, and `end` such as `tokenizer.eos_token`.
        """
        return next(self.scores_many([prompt], options, end=end))

    def scores_many(
        self, prompts: Iterable[Prompt], options: Options, *, end: str = ""
    ) -> Iterator[dict[Any, float]]:
        """`scores` for each prompt, in order."""
        if isinstance(prompts, str | Mapping) or not isinstance(prompts, Iterable):
            raise DataError(f"the prompts must be a list, not {describe(prompts)}")
        if not isinstance(end, str):
            raise DataError(f"`end` must be text, not {describe(end)}")
        texts = {label: text + end for label, text in spellings(options).items()}
        return self._stream((self._question(prompt, texts) for prompt in prompts), list(texts))

    def _stream(self, questions: Iterator[_Question], labels: list[Any]) -> Iterator[Any]:
        while batch := list(islice(questions, self._batch_size)):
            training = [module for module in self._network.modules() if module.training]
            self._network.eval()
            try:
                with torch.no_grad():
                    steps = self._steps(batch)
            finally:
                for module in training:
                    module.training = True
            for question, own in zip(batch, steps):
                yield dict(zip(labels, _longest_match(question.options, own)))

    def _question(self, prompt: Prompt, texts: dict[Any, str]) -> _Question:
        text = self._text(prompt)
        if self._network.config.is_encoder_decoder:
            context = tuple(self._tokenizer(text)["input_ids"])
            options = [self._target(option) for option in texts.values()]
        else:
            # A token may span the prompt's end, as " yes" does after "Answer: ".
            alone, *joined = self._encoded([text, *(text + option for option in texts.values())])
            context = tuple(alone[: shared_length(alone, *(each[:-1] for each in joined))])
            options = [tuple(each[len(context) :]) for each in joined]
        if not context:
            raise DataError(f"the prompt {show(text)} is too short to put an option after")
        seen: dict[_Tokens, Any] = {}
        for label, tokens in zip(texts, options):
            if not tokens:
                raise DataError(f"the tokenizer has no tokens for the option {show(label)}")
            if tokens in seen:
                raise DataError(
                    f"the tokenizer cannot tell the option {show(label)} from {show(seen[tokens])}"
                )
            seen[tokens] = label
        self._check_length(len(context), max(map(len, options)))
        return _Question(context, options)

    def _text(self, prompt: Prompt) -> str:
        if isinstance(prompt, str):
            return prompt
        if not (prompt and isinstance(prompt, Sequence) and isinstance(prompt[0], Mapping)):
            raise DataError(f"a prompt must be text or a list of messages, not {describe(prompt)}")
        if not self._tokenizer.chat_template:
            raise DataError("the tokenizer has no chat template, so a prompt must be text")
        return self._tokenizer.apply_chat_template(
            list(prompt), tokenize=False, add_generation_prompt=True
        )

    def _encoded(self, texts: list[str]) -> list[list[int]]:
        """With one start token if the tokenizer adds any, and no end token."""
        start = [self._tokenizer.bos_token_id]
        rows = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        if self._tokenizer("a")["input_ids"][:1] != start:
            return rows
        return [row if row[:1] == start else start + row for row in rows]

    def _target(self, text: str) -> _Tokens:
        tokens = self._tokenizer(text_target=text)["input_ids"]
        bare = self._tokenizer(text_target=text, add_special_tokens=False)["input_ids"]
        is_ended = len(tokens) > len(bare) and tokens[-1] == self._tokenizer.eos_token_id
        return tuple(tokens[:-1] if is_ended else tokens)

    def _check_length(self, context: int, option: int) -> None:
        config = self._network.config
        most = getattr(config, "max_position_embeddings", None)
        length = max(context, option) if config.is_encoder_decoder else context + option - 1
        if most and 0 < most < length:
            raise DataError(
                f"a prompt and its option take {length:,} tokens, and the model reads {most:,}"
            )

    def _steps(self, batch: list[_Question]) -> list[dict[_Tokens, float]]:
        """For each start of each option, the log-probability of its last token after the rest."""
        contexts = [question.context for question in batch]
        is_causal = not self._network.config.is_encoder_decoder
        go_on = self._read_causal(contexts) if is_causal else self._read_encoder(contexts)
        rows = [(k, tail) for k, question in enumerate(batch) for tail in _tails(question.options)]
        steps: list[dict[_Tokens, float]] = [{} for _ in batch]
        for start in range(0, len(rows), self._batch_size):
            chunk = rows[start : start + self._batch_size]
            logits = go_on([k for k, _ in chunk], [tail for _, tail in chunk])
            for (k, tail), own in zip(chunk, logits):
                table = own[: len(tail) + 1].cpu().double().log_softmax(-1).numpy()
                for option in batch[k].options:
                    for i in range(shared_length(option[:-1], tail) + 1):
                        steps[k][option[: i + 1]] = float(table[i, option[i]])
        return steps

    def _read_encoder(self, contexts: list[_Tokens]) -> _Continue:
        tokens, mask = self._padded(contexts)
        states = self._network.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
        start = self._network.generation_config.decoder_start_token_id
        if start is None:
            start = getattr(self._network.config, "decoder_start_token_id", None)
        if start is None:
            raise ModelError("the network's configuration has no `decoder_start_token_id`")

        def go_on(places: list[int], tails: list[_Tokens]) -> torch.Tensor:
            return self._network(
                encoder_outputs=(states[places],),
                attention_mask=mask[places],
                decoder_input_ids=self._padded([(start, *tail) for tail in tails])[0],
                use_cache=False,
            ).logits

        return go_on

    def _read_causal(self, contexts: list[_Tokens]) -> _Continue:
        if not {"past_key_values", "position_ids"} <= self._accepted.keys():
            return lambda places, tails: self._reread([contexts[k] for k in places], tails)
        tokens, mask = self._padded(contexts, left=True)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        only_last = {"logits_to_keep": 1} if "logits_to_keep" in self._accepted else {}
        read = self._network(
            tokens, attention_mask=mask, position_ids=positions, use_cache=True, **only_last
        )

        def go_on(places: list[int], tails: list[_Tokens]) -> torch.Tensor:
            first = read.logits[places, -1:]
            if not any(tails):
                return first
            if not hasattr(read.past_key_values, "reorder_cache"):
                return self._reread([contexts[k] for k in places], tails)
            cache = copy.deepcopy(read.past_key_values)
            cache.reorder_cache(torch.tensor(places, device=tokens.device))
            more, real = self._padded(tails)
            rest = self._network(
                more,
                attention_mask=torch.cat([mask[places], torch.ones_like(real)], 1),
                position_ids=positions[places, -1:] + real.cumsum(1),
                past_key_values=cache,
                use_cache=True,
            )
            return torch.cat([first, rest.logits], 1)

        return go_on

    def _reread(self, contexts: list[_Tokens], tails: list[_Tokens]) -> torch.Tensor:
        """For a network with no cache to share, such as a recurrent one."""
        tokens, _ = self._padded([context + tail for context, tail in zip(contexts, tails)])
        logits = self._network(tokens).logits
        own = [row[len(context) - 1 :] for row, context in zip(logits, contexts)]
        return torch.nn.utils.rnn.pad_sequence(own, batch_first=True)

    def _padded(self, rows: list[_Tokens], left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        """Tokens and their mask. Any token serves as padding, since nothing attends to it."""
        width = max(map(len, rows))
        tokens, mask = torch.zeros((2, len(rows), width), dtype=torch.long)
        for k, row in enumerate(rows):
            span = slice(width - len(row), width) if left else slice(len(row))
            tokens[k, span], mask[k, span] = torch.tensor(row, dtype=torch.long), 1
        return tokens.to(self._network.device), mask.to(self._network.device)


def _tails(options: list[_Tokens]) -> list[_Tokens]:
    """The fewest sequences to feed the network so that it predicts every token of every option."""
    fed = sorted({option[:-1] for option in options})
    return [a for a, b in pairwise(fed) if b[: len(a)] != a] + fed[-1:]


def _longest_match(options: list[_Tokens], steps: dict[_Tokens, float]) -> list[float]:
    """Each option's log-probability, less the share of the longer options that start with it."""
    totals = {o: sum(steps[o[: i + 1]] for i in range(len(o))) for o in options}
    kept = dict.fromkeys(options, 1.0)
    for option in options:
        starts = (option[:i] for i in range(len(option) - 1, 0, -1))
        if (shorter := next((start for start in starts if start in totals), None)) is not None:
            rest = sum(steps[option[: i + 1]] for i in range(len(shorter), len(option)))
            kept[shorter] -= math.exp(rest)
    # Rounding must not give -inf, which would forbid the option.
    return [totals[o] + math.log(max(kept[o], sys.float_info.epsilon)) for o in options]
