"""Scores from the votes of several sampled answers."""

from __future__ import annotations

import contextlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ccm.data.containers import describe
from ccm.data.options import require_non_negative
from ccm.errors import DataError
from ccm.llm.answers import ABSENT, inputs_of, object_in, value_at
from ccm.llm.options import Options, Reader, plain, spellings
from ccm.model import Model


def from_votes(
    answers: Iterable[Any], options: Options | Model, *, smoothing: float = 0.5
) -> dict[Any, Any]:
    """The log of each option's share of the votes, once `smoothing` is added to every count.

    An answer is a label or a reply's text, and one that gives no option abstains. With a model from
    `ccm.from_schema` in place of options, it is a JSON object, as text, a dictionary or a Pydantic
    object. The result is then the data for `solve`, with each input's most common value.
    """
    smoothing = require_non_negative("smoothing", smoothing)
    if isinstance(answers, str | bytes | Mapping) or not isinstance(answers, Iterable):
        raise DataError(f"the answers must be a list, not {describe(answers)}")
    answers = [plain(answer) for answer in answers]
    if not answers:
        raise DataError("there are no answers to count")
    if isinstance(options, Model):
        return _instance(options, answers, smoothing)
    texts = spellings(options)
    reader, labels = Reader(texts.items()), list(texts)
    votes = []
    for answer in answers:
        read = reader.given(answer.encode(errors="replace")) if isinstance(answer, str) else []
        votes.append(read[0] if read else answer)
    counts = _counts(votes, labels)
    if not any(counts):
        raise DataError(f"no answer gives one of the options; the first is {describe(answers[0])}")
    return dict(zip(labels, _log_shares(counts, smoothing)))


def _instance(model: Model, answers: list[Any], smoothing: float) -> dict[str, Any]:
    fields = model.fields
    objects = [each for each in map(_object, answers) if each is not None]
    if not any(value_at(each, field.path) is not ABSENT for each in objects for field in fields):
        raise DataError(
            "no answer is a JSON object with a field of the schema; "
            f"the first is {describe(answers[0])}"
        )
    data = _most_common_inputs(model, objects)
    for field in fields:
        votes = [vote for each in objects if (vote := value_at(each, field.path)) is not ABSENT]
        if not field.score or not votes:
            continue
        if field.kind == "list":
            lists = [vote or [] for vote in votes if isinstance(vote, list | tuple | None)]
            held = [_counts(own, field.options) for own in lists]
            counts = [sum(own[k] > 0 for own in held) for k in range(len(field.options))]
            data[field.score] = [_log_shares([len(lists) - n, n], smoothing) for n in counts]
            continue
        if field.kind == "object":
            votes = [vote is not None for vote in votes]
        data[field.score] = _log_shares(_counts(votes, field.options), smoothing)
    return data


def _object(answer: Any) -> Mapping[str, Any] | None:
    if hasattr(answer, "model_dump"):
        return answer.model_dump(mode="json", by_alias=True)
    if isinstance(answer, str):
        with contextlib.suppress(DataError):
            return object_in(answer)[0]
    return answer if isinstance(answer, Mapping) else None


def _most_common_inputs(model: Model, objects: list[Mapping[str, Any]]) -> dict[str, Any]:
    votes: dict[str, list[Any]] = {}
    for each in objects:
        with contextlib.suppress(DataError):
            for name, value in inputs_of(model, each).items():
                votes.setdefault(name, []).append(value)
    return {name: max(own, key=own.count) for name, own in votes.items()}


def _counts(votes: Iterable[Any], options: Iterable[Any]) -> list[int]:
    counts = Counter(map(_key, votes))
    return [counts[_key(option)] for option in options]


def _key(value: Any) -> str:
    """As in JSON, 1.0 is 1, and `true` is not."""
    value = plain(value)
    is_whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if is_whole else value, default=repr)


def _log_shares(counts: list[int], smoothing: float) -> list[float]:
    if not any(counts):
        return [-math.log(len(counts))] * len(counts)
    total = sum(counts) + smoothing * len(counts)
    return [math.log((n + smoothing) / total) if n + smoothing else -math.inf for n in counts]
