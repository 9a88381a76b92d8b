"""Measures of predictions against gold values.

Each function takes `gold` and `predicted`, two lists with one entry for each instance, in the form
of a result's `values`. A gold `None` is unknown and is skipped; a predicted `None` is no answer.
Measures lie between 0 and 1, and are 0 where there is nothing to count.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ccm.data.schemes import spans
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

_Instances = Sequence[Any]
_Entry = tuple[Hashable, Any, Any]


class Score(NamedTuple):
    """Precision, recall and F1."""

    precision: float
    recall: float
    f1: float


def accuracy(gold: _Instances, predicted: _Instances) -> float:
    """The share of entries, such as tokens, that are right."""
    return _share(truth == guess for _, truth, guess in _all_entries(gold, predicted))


def instance_accuracy(gold: _Instances, predicted: _Instances) -> float:
    """The share of instances in which every known entry is right."""
    marks = ([t == g for _, t, g in entries] for entries in _by_instance(gold, predicted))
    return _share(all(right) for right in marks if right)


def span_f1(gold: _Instances, predicted: _Instances) -> Score:
    """Spans with the right ends and type, counted as conlleval does, from tags of any scheme."""
    return _span_tally(gold, predicted).total()


def span_f1_by_type(gold: _Instances, predicted: _Instances) -> dict[str, Score]:
    """`span_f1` for each type of span."""
    return _span_tally(gold, predicted).by_label()


def micro_f1(gold: _Instances, predicted: _Instances, ignore: Collection[Any] = ()) -> Score:
    """The score of all labels' pooled counts. `ignore` holds the negative classes.

    Booleans are multi-label decisions: the label is the key or position of a true entry.
    """
    return _label_tally(gold, predicted, ignore).total()


def macro_f1(gold: _Instances, predicted: _Instances, ignore: Collection[Any] = ()) -> Score:
    """The means of the precisions, recalls and F1s in `f1_by_label`."""
    scores = f1_by_label(gold, predicted, ignore).values()
    return Score(*map(fmean, zip(*scores))) if scores else Score(0.0, 0.0, 0.0)


def f1_by_label(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = ()
) -> dict[Any, Score]:
    """The score of each label that is in the gold or the predictions; labels as in `micro_f1`."""
    return _label_tally(gold, predicted, ignore).by_label()


def uas(gold: _Instances, predicted: _Instances) -> float:
    """The unlabelled attachment score: the share of words, punctuation too, with the right head."""
    return accuracy(gold, predicted)


def las(
    gold: _Instances, predicted: _Instances, gold_labels: _Instances, predicted_labels: _Instances
) -> float:
    """The labelled attachment score: the share of words with the right head and the right label.

    Labels are compared whole, so `nmod:poss` is not `nmod`.
    """
    _check_sizes(gold, gold_labels, "instances of heads", "of labels")
    marks = []
    for heads, labels in zip(
        _by_instance(gold, predicted), _by_instance(gold_labels, predicted_labels)
    ):
        attached = {word: truth == guess for word, truth, guess in heads}
        marks += [attached[word] and t == g for word, t, g in labels if word in attached]
    return _share(marks)


def muc(gold: _Instances, predicted: _Instances) -> Score:
    """The link-based coreference score, from a cluster identifier for each mention."""
    shared = in_gold = found = 0
    for overlaps, gold_sizes, found_sizes in _clusterings(gold, predicted):
        mentions = overlaps.total()
        shared += mentions - len(overlaps)
        in_gold += mentions - len(gold_sizes)
        found += mentions - len(found_sizes)
    return _score(_ratio(shared, found), _ratio(shared, in_gold))


def b_cubed(gold: _Instances, predicted: _Instances) -> Score:
    """The mention-based coreference score, from a cluster identifier for each mention."""
    precision = recall = mentions = 0.0
    for overlaps, gold_sizes, found_sizes in _clusterings(gold, predicted):
        mentions += overlaps.total()
        for (truth, guess), size in overlaps.items():
            precision += size * size / found_sizes[guess]
            recall += size * size / gold_sizes[truth]
    return _score(_ratio(precision, mentions), _ratio(recall, mentions))


class _Tally:
    """For each label, how often it is in the gold, is predicted, and is both."""

    def __init__(self) -> None:
        self.gold: Counter[Any] = Counter()
        self.found: Counter[Any] = Counter()
        self.correct: Counter[Any] = Counter()

    def total(self) -> Score:
        correct = self.correct.total()
        return _score(_ratio(correct, self.found.total()), _ratio(correct, self.gold.total()))

    def by_label(self) -> dict[Any, Score]:
        return {
            label: _score(
                _ratio(self.correct[label], self.found[label]),
                _ratio(self.correct[label], self.gold[label]),
            )
            for label in sorted(self.gold | self.found, key=str)
        }


def _span_tally(gold: _Instances, predicted: _Instances) -> _Tally:
    _check_nested(gold, "tags")
    tally = _Tally()
    for entries in _by_instance(gold, predicted, unknown=True):
        expected = set(spans([truth for _, truth, _ in entries]))
        found = set(spans([None if truth is None else guess for _, truth, guess in entries]))
        tally.gold.update(chunk.type for chunk in expected)
        tally.found.update(chunk.type for chunk in found)
        tally.correct.update(chunk.type for chunk in expected & found)
    return tally


def _label_tally(gold: _Instances, predicted: _Instances, ignore: Collection[Any]) -> _Tally:
    listed = [ignore] if isinstance(ignore, str | int) else ignore
    # False is left out: it is no label, and in a set it would equal the position 0.
    skipped = {None, *(label for label in listed if label is not False)}
    tally = _Tally()
    for key, truth, guess in _all_entries(gold, predicted):
        if isinstance(truth, bool) or isinstance(guess, bool):
            truth, guess = (key if truth else None), (key if guess else None)
        if truth not in skipped:
            tally.gold[truth] += 1
            tally.correct[truth] += truth == guess
        if guess not in skipped:
            tally.found[guess] += 1
    return tally


def _clusterings(
    gold: _Instances, predicted: _Instances
) -> Iterator[tuple[Counter[Any], Counter[Any], Counter[Any]]]:
    """For each instance, the sizes of the overlaps, the gold clusters and the predicted ones."""
    _check_nested(gold, "cluster identifiers")
    for entries in _by_instance(gold, predicted):
        if any(isinstance(truth, bool) for _, truth, _ in entries):
            raise DataError("`muc` and `b_cubed` take each mention's cluster identifier, not links")
        # A mention with no answer is alone in its cluster.
        pairs = [(truth, object() if guess is None else guess) for _, truth, guess in entries]
        yield Counter(pairs), Counter(t for t, _ in pairs), Counter(g for _, g in pairs)


def _all_entries(gold: _Instances, predicted: _Instances) -> Iterator[_Entry]:
    return (entry for entries in _by_instance(gold, predicted) for entry in entries)


def _by_instance(
    gold: _Instances, predicted: _Instances, unknown: bool = False
) -> Iterator[list[_Entry]]:
    """Each instance's entries; those with no gold only if `unknown` is set."""
    _check_sizes(gold, predicted, "gold instances", "predicted")
    for number, (truth, guess) in enumerate(zip(gold, predicted), 1):
        try:
            yield [e for e in _entries(True, truth, guess) if unknown or e[1] is not None]
        except DataError as error:
            raise DataError(f"instance {number}: {error.message}") from None


def _entries(key: Hashable, truth: Any, guess: Any) -> Iterator[_Entry]:
    """The innermost (key, gold, predicted) of two arrays of one shape."""
    truth, guess = _plain(truth), _plain(guess)
    shape = _shape(truth)
    if truth is not None and guess is not None and shape != _shape(guess):
        raise DataError(f"the gold is {shape}, and the prediction is {_shape(guess)}")
    if isinstance(truth, Mapping):
        for member, value in truth.items():
            yield from _entries(member, value, None if guess is None else guess.get(member))
    elif isinstance(truth, list | tuple):
        for position, value in enumerate(truth):
            yield from _entries(position, value, None if guess is None else guess[position])
    else:
        yield key, truth, guess


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _shape(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "an object" if isinstance(value, Mapping) else "one value"


def _check_sizes(first: _Instances, second: _Instances, these: str, those: str) -> None:
    if len(first) != len(second):
        raise DataError(f"there are {len(first)} {these} and {len(second)} {those}")


def _check_nested(gold: _Instances, what: str) -> None:
    """Refuse a flat list, which would be scored as many instances of one entry each."""
    for number, truth in enumerate(map(_plain, gold), 1):
        if not isinstance(truth, list | tuple | Mapping | None):
            raise DataError(f"instance {number}: the gold is one value, not a list of {what}")


def _share(marks: Iterable[bool]) -> float:
    counts = Counter(marks)
    return _ratio(counts[True], counts.total())


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _score(precision: float, recall: float) -> Score:
    return Score(precision, recall, _ratio(2 * precision * recall, precision + recall))
