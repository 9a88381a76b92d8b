"""Scores from the `logprobs` of an OpenAI-compatible response."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from ccm.data.containers import describe
from ccm.data.options import require_whole
from ccm.errors import DataError
from ccm.llm.answers import inputs_of, object_in, places
from ccm.llm.options import Options, Reader, spellings
from ccm.model import Model

FLOOR = -20.0


class _Token(NamedTuple):
    text: bytes
    probability: float
    others: list[tuple[bytes, float]]
    """The listed tokens that were not chosen, with their probabilities."""


def from_logprobs(
    response: Any, options: Options | Model, *, floor: float = FLOOR, choice: int = 0
) -> dict[Any, Any]:
    """Each option's log-probability, from a response as a dictionary or as the SDK's object.

    With a model from `ccm.from_schema` in place of options, the reply is a JSON object, and the
    result is the data for `solve`. No score is below `floor`, which an unlisted option gets.

    The response is a chat completion, a legacy completion or a Responses object, and `choice` picks
    among its replies. It lists rivals only for the tokens that were chosen, so the scores are
    estimates. A rival counts for the options that it begins, in equal parts. In JSON, a field's
    scores are conditional on the text before it, and a list's item takes its best place.
    """
    if isinstance(floor, bool) or not isinstance(floor, Real) or not float(floor) < 0:
        raise DataError(f"`floor` must be a log-probability below 0, not {describe(floor)}")
    tokens = _tokens(response, require_whole("choice", choice, least=0))
    if isinstance(options, Model):
        return _instance(options, tokens, float(floor))
    texts = spellings(options)
    found = _probabilities(tokens, 0, Reader(texts.items()))
    if not found:
        reply = b"".join(token.text for token in tokens).decode(errors="replace")
        raise DataError(f"the response lists none of the options; its reply is {describe(reply)}")
    return {label: _floored(found.get(label, 0), float(floor)) for label in texts}


def _instance(model: Model, tokens: list[_Token], floor: float) -> dict[str, Any]:
    reply = b"".join(token.text for token in tokens).decode(errors="surrogateescape")
    answer, start = object_in(reply)
    starts = {
        path: len(reply[:at].encode(errors="surrogateescape")) for path, at in places(reply, start)
    }
    if not any(field.path in starts for field in model.fields):
        raise DataError(f"the reply has none of the schema's fields: {describe(reply)}")
    data = inputs_of(model, answer)
    for field in model.fields:
        if not field.score or field.path not in starts:
            continue
        spelt = [
            (k, json.dumps(option, ensure_ascii=escapes))
            for k, option in enumerate(field.options)
            for escapes in (False, True)
        ]
        if field.kind == "object":
            spelt = [(k, "{" if option else "null") for k, option in enumerate(field.options)]
        reader, numbers = Reader(spelt, is_prose=False), range(len(field.options))
        if field.kind == "list":
            items = [at for path, at in starts.items() if path and path[:-1] == field.path]
            listed = [_probabilities(tokens, at, reader) for at in items]
            shares = [max((each.get(k, 0) for each in listed), default=0) for k in numbers]
            data[field.score] = [[_floored(1 - p, floor), _floored(p, floor)] for p in shares]
        else:
            found = _probabilities(tokens, starts[field.path], reader)
            data[field.score] = [_floored(found.get(k, 0), floor) for k in numbers]
    return data


def _floored(probability: float, floor: float) -> float:
    return min(max(math.log(probability), floor), 0.0) if probability > 0 else floor


def _probabilities(tokens: list[_Token], start: int, reader: Reader) -> dict[Any, float]:
    """How likely each option is to stand at this byte of the reply, given the text before it.

    The response shows a tree: the chosen tokens, and one step off that path at each. A branch's
    probability goes to the options that it can lead to, in equal parts.
    """
    whole = b"".join(token.text for token in tokens)
    given = reader.given(whole[start:])
    found: dict[Any, float] = defaultdict(float)
    reached, at = 1.0, 0
    for token in tokens:
        first, at = at, at + len(token.text)
        if at <= start:
            continue
        # A token may hold the end of the key too, as `":"` does. Then so must its rivals.
        lead = whole[first:start].strip()
        for text, probability in token.others:
            if lead and not text.lstrip().startswith(lead):
                continue
            branch = whole[start:first] + (text.lstrip()[len(lead) :] if lead else text)
            labels = [] if reader.is_blank(branch) else reader.possible(branch, is_token=True)
            for label in labels:
                found[label] += reached * probability / len(labels)
        reached *= token.probability
        if reader.possible(whole[start:at]) == given and not reader.is_blank(whole[start:at]):
            break
    for label in given:
        found[label] += reached
    return found


def _tokens(response: Any, choice: int) -> list[_Token]:
    """From a chat completion, a legacy completion, one choice of either, or a Responses object."""
    if not (isinstance(response, Mapping) or hasattr(response, "__dict__")):
        raise DataError(f"the response must be a dictionary or an object, not {describe(response)}")
    if error := _part(response, "error"):
        raise DataError(f"the response is an error: {_part(error, 'message') or error}")
    try:
        if (choices := _part(response, "choices")) is not None:
            if choice >= len(choices):
                raise DataError(f"the response has no choice {choice}: it has {len(choices)}")
            response = choices[choice]
        if refusal := _part(_part(response, "message"), "refusal"):
            raise DataError(f"the reply is a refusal: {describe(refusal)}")
        tokens = [_token(entry) for entry in _entries(response)]
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError) as error:
        raise DataError(f"the response's `logprobs` are not in OpenAI's form: {error}") from None
    if not tokens:
        raise DataError(
            "the response has no `logprobs`; ask for them with `logprobs=True, top_logprobs=20`"
        )
    return tokens


def _entries(response: Any) -> list[Any]:
    if output := _part(response, "output"):
        parts = [part for item in output for part in _part(item, "content") or ()]
        return [entry for part in parts for entry in _part(part, "logprobs") or ()]
    logprobs = _part(response, "logprobs")
    if content := _part(logprobs, "content"):
        return list(content)
    texts, chosen = _part(logprobs, "tokens") or (), _part(logprobs, "token_logprobs") or ()
    tables = _part(logprobs, "top_logprobs") or [None] * len(texts)
    return [
        {
            "token": text,
            "logprob": logprob,
            "top_logprobs": [{"token": t, "logprob": p} for t, p in (table or {}).items()],
        }
        for text, logprob, table in zip(texts, chosen, tables, strict=True)
    ]


def _token(entry: Any) -> _Token:
    text, probability = _listed(entry)
    others = [_listed(each) for each in _part(entry, "top_logprobs") or ()]
    twins = [other for other in others if other[0] == text]
    if twins:
        others.remove(min(twins, key=lambda twin: abs(twin[1] - probability)))
    return _Token(text, probability, others)


def _listed(entry: Any) -> tuple[bytes, float]:
    text, codes, logprob = (_part(entry, key) for key in ("token", "bytes", "logprob"))
    if not isinstance(text, str) or not isinstance(logprob, Real) or not float(logprob) < 1e-3:
        raise ValueError(f"the token {describe(text)} has the logprob {describe(logprob)}")
    # Only `bytes` can spell a part of a character.
    return bytes(list(codes)) if codes else text.encode(), math.exp(logprob)


def _part(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None)
