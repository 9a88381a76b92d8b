"""The weighted mean of two trained models."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.learn.features.fingerprints import KeyTable
from ccm.learn.features.vocabulary import Vocabulary
from ccm.learn.learned import LearnedScore, LearnedTable, Part
from ccm.learn.local.classifiers import LEAST_PROBABILITY, Linear


def mixed_penalties(
    first: Mapping[str, float], second: Mapping[str, float], gamma: float
) -> dict[str, float]:
    """γ × first + (1 − γ) × second."""
    return {name: gamma * value + (1 - gamma) * second[name] for name, value in first.items()}


def mixed_score(first: LearnedTable, second: LearnedTable, gamma: float) -> LearnedScore:
    """γ × first + (1 − γ) × second, on the weights. A feature that one never saw weighs 0 there."""
    assert isinstance(first, LearnedScore)
    parts = {
        values: _mixed_part(part, second.parts[values], gamma) if values in second.parts else part
        for values, part in first.parts.items()
    }
    return LearnedScore(parts, first.axes)


def _mixed_part(first: Part, second: Part, gamma: float) -> Part:
    vocabulary = _union(first.vocabulary, second.vocabulary)
    (one,), (other,) = first.classifiers, second.classifiers
    assert isinstance(one, Linear) and isinstance(other, Linear)
    weights, bias = np.zeros((vocabulary.width, len(one.bias))), np.zeros(len(one.bias))
    for part, linear, share in (first, one, gamma), (second, other, 1 - gamma):
        weights[_columns(part.vocabulary, vocabulary)] += share * linear.weights
        bias += share * _finite(linear)
    bias[np.isinf(one.bias) & np.isinf(other.bias)] = -math.inf
    return Part(vocabulary, [Linear.of(weights, bias, one.run)])


def _finite(linear: Linear) -> Array:
    """The bias with a low finite number for -inf, which would rule the class out of the mean."""
    is_seen = np.isfinite(linear.bias)
    return np.where(is_seen, linear.bias, linear.bias[is_seen].min() + math.log(LEAST_PROBABILITY))


def _union(first: Vocabulary, second: Vocabulary) -> Vocabulary:
    categories = dict(first.categories)
    for name, table in second.categories.items():
        categories[name] = _joined(categories.get(name, table), table)
    numbers = {**first.numbers, **second.numbers}
    return Vocabulary(categories, numbers, _joined(first.terms, second.terms))


def _joined(first: KeyTable, second: KeyTable) -> KeyTable:
    return KeyTable(np.union1d(first.keys, second.keys))


def _columns(part: Vocabulary, whole: Vocabulary) -> Array:
    """Where each column of a vocabulary stands in a larger one."""
    starts = ragged.starts(np.array([*whole.sizes, *whole.numbers.values(), 0], np.intp))
    categories = dict(zip(whole.categories, starts))
    numbers = dict(zip(whole.numbers, starts[len(categories) :]))
    return np.concatenate(
        [
            *(categories[n] + whole.categories[n].find(t.keys) for n, t in part.categories.items()),
            *(numbers[name] + np.arange(width) for name, width in part.numbers.items()),
            starts[-1] + whole.terms.find(part.terms.keys),
        ]
    )
