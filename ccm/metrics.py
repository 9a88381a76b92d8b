"""Measures of predictions against gold values.

Each function takes `gold` and `predicted`, two iterables with one entry for each instance, in the
form of a result's `values`. A gold `None` or other missing value is unknown and is skipped; a
predicted one is no answer. With `labels`, an integer stands for the name at that position, and a
gold -100 is unknown. Measures lie between 0 and 1, and are 0 where there is nothing to count.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from ccm.data import tallies
from ccm.data.tallies import Instances as _Instances
from ccm.data.tallies import Names as _Names
from ccm.errors import DataError

__all__ = [
    "Score",
    "accuracy",
    "b_cubed",
    "f1_by_label",
    "instance_accuracy",
    "las",
    "macro_f1",
    "micro_f1",
    "muc",
    "span_f1",
    "span_f1_by_type",
    "uas",
]


class Score(NamedTuple):
    """Precision, recall and F1."""

    precision: float
    recall: float
    f1: float


def accuracy(gold: _Instances, predicted: _Instances, *, labels: _Names = None) -> float:
    """The share of entries, such as tokens, that are right."""
    return tallies.entries(gold, predicted, labels).f1


def instance_accuracy(gold: _Instances, predicted: _Instances, *, labels: _Names = None) -> float:
    """The share of instances in which every known entry is right."""
    return tallies.instances(gold, predicted, labels).f1


def span_f1(
    gold: _Instances,
    predicted: _Instances,
    *,
    labels: _Names = None,
    strict: bool = False,
    scheme: str | None = None,
) -> Score:
    """Spans with the right ends and type, counted as conlleval does, from tags of any scheme.

    With `strict`, ill-formed tags spell no span. The scheme is the one that the gold shows, unless
    `scheme` names another for the predictions.
    """
    return Score(*tallies.spans(gold, predicted, labels, strict, scheme).total())


def span_f1_by_type(
    gold: _Instances,
    predicted: _Instances,
    *,
    labels: _Names = None,
    strict: bool = False,
    scheme: str | None = None,
) -> dict[str, Score]:
    """`span_f1` for each type of span."""
    return _by_label(tallies.spans(gold, predicted, labels, strict, scheme))


def micro_f1(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> Score:
    """The score of all labels' pooled counts. `ignore` holds the negative classes.

    Booleans are multi-label decisions: the label is the key or position of a true entry.
    """
    return Score(*tallies.classes(gold, predicted, ignore, labels).total())


def macro_f1(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> Score:
    """The means of the precisions, recalls and F1s in `f1_by_label`."""
    return Score(*tallies.classes(gold, predicted, ignore, labels, is_macro=True).total())


def f1_by_label(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> dict[Any, Score]:
    """The score of each label that is in the gold or the predictions; labels as in `micro_f1`."""
    return _by_label(tallies.classes(gold, predicted, ignore, labels))


def uas(
    gold: _Instances,
    predicted: _Instances,
    gold_labels: _Instances | None = None,
    *,
    punctuation: bool = True,
) -> float:
    """The unlabelled attachment score: the share of words with the right head.

    Without `punctuation`, the words whose gold label is `punct`, `punc` or `P` are left out.
    """
    if punctuation:
        return accuracy(gold, predicted)
    if gold_labels is None:
        raise DataError("`uas` needs `gold_labels` to tell which words are punctuation")
    relations = tallies.listed(gold_labels, "gold_labels")
    return las(gold, predicted, relations, relations, punctuation=False)


def las(
    gold: _Instances,
    predicted: _Instances,
    gold_labels: _Instances,
    predicted_labels: _Instances,
    *,
    labels: _Names = None,
    subtypes: bool = True,
    punctuation: bool = True,
) -> float:
    """The labelled attachment score: the share of words with the right head and the right label.

    Without `subtypes`, `nmod:poss` is `nmod`, as in the official script of Universal Dependencies.
    Without `punctuation`, the words whose gold label is `punct`, `punc` or `P` are left out.
    """
    sides = gold, predicted, gold_labels, predicted_labels
    return tallies.attachments(*sides, labels, subtypes, punctuation).f1


def muc(gold: _Instances, predicted: _Instances) -> Score:
    """The link-based coreference score, from a cluster identifier for each mention."""
    return Score(*tallies.links(gold, predicted).total())


def b_cubed(gold: _Instances, predicted: _Instances) -> Score:
    """The mention-based coreference score, from a cluster identifier for each mention."""
    return Score(*tallies.mentions(gold, predicted).total())


def _by_label(tally: tallies.Tally) -> dict[Any, Score]:
    return {label: Score(*score) for label, score in tally.by_label().items()}
