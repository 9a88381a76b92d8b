"""The counts behind `ccm.metrics`, kept for each instance so that a corpus can be resampled."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sized
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np

from ccm.data import schemes
from ccm.data.containers import describe, is_frame, is_missing, is_series, opened, series_items
from ccm.data.labels import IGNORED, named
from ccm.data.ragged import Array
from ccm.errors import DataError
from ccm.language.tags import are_plain

Instances = Iterable[Any]
Names = Iterable[Any] | None
_Entry = tuple[Hashable, Any, Any]
_PLAIN = {str, int, bool, type(None)}
_Counts = defaultdict[tuple[int, Any], float]
_PUNCTUATION = ("punct", "punc", "p")
"""As Universal Dependencies, Stanford and the CoNLL shared tasks name the relation."""


class Tally:
    """Counts by instance and label. Precision is `correct / found`, and recall `recalled / gold`.

    For a plain share, `found` equals `gold`. The labels' counts are pooled, unless `is_macro`.
    """

    def __init__(self, is_macro: bool = False) -> None:
        self.is_macro = is_macro
        self.gold: _Counts = defaultdict(float)
        self.found: _Counts = defaultdict(float)
        self.correct: _Counts = defaultdict(float)
        self.recalled = self.correct

    @cached_property
    def _labels(self) -> list[Any]:
        return sorted({label for _, label in chain(self.gold, self.found)}, key=str)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """Each count, its instance, and its place in a table of the four kinds by the labels."""
        columns = {label: column for column, label in enumerate(self._labels)}
        kinds = self.correct, self.found, self.recalled, self.gold
        cells = [
            (value, number, row * len(columns) + columns[label])
            for row, counts in enumerate(kinds)
            for (number, label), value in counts.items()
        ]
        values, numbers, places = np.array(cells, float).reshape(-1, 3).T
        return values, numbers.astype(np.intp), places.astype(np.intp)

    def _sums(self, weights: Array | None = None) -> Array:
        values, numbers, places = self._cells
        values = values if weights is None else values * weights[numbers]
        return np.bincount(places, values, 4 * len(self._labels)).reshape(4, -1)

    def total(self, weights: Array | None = None) -> list[float]:
        """Precision, recall and F1, where each instance counts as often as `weights` says."""
        sums = self._sums(weights)
        if self.is_macro and (is_present := sums[1] + sums[3] > 0).any():
            return _scores(sums[:, is_present]).mean(axis=1).tolist()
        return _scores(sums.sum(axis=1)).tolist()

    @property
    def f1(self) -> float:
        return self.total()[2]

    def by_label(self) -> dict[Any, list[float]]:
        """Precision, recall and F1 of each label."""
        return dict(zip(self._labels, _scores(self._sums()).T.tolist()))


def _scores(sums: Array) -> Array:
    precision, recall = sums[::2] / np.maximum(sums[1::2], 1)
    harmonic = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    return np.array([precision, recall, np.where(precision == recall, recall, harmonic)])


def _shares(marks: Iterable[list[bool]]) -> Tally:
    tally = Tally()
    for number, own in enumerate(marks):
        tally.gold[number, None] = tally.found[number, None] = len(own)
        tally.correct[number, None] = sum(own)
    return tally


def entries(gold: Instances, predicted: Instances, labels: Names = None) -> Tally:
    """The entries, and those that are right."""
    return _shares([t == g for _, t, g in own] for own in _comparable(gold, predicted, labels))


def instances(gold: Instances, predicted: Instances, labels: Names = None) -> Tally:
    """The instances with any gold, and those that are wholly right."""
    paired = _by_instance(gold, predicted, labels)
    return _shares([all(t == g for _, t, g in own)] if own else [] for own in paired)


def attachments(
    gold: Instances,
    predicted: Instances,
    gold_labels: Instances,
    predicted_labels: Instances,
    labels: Names = None,
    subtypes: bool = True,
    punctuation: bool = True,
) -> Tally:
    """The words, and those with the right head and label."""
    heads = _by_instance(gold, predicted)
    relations = _by_instance(gold_labels, predicted_labels, labels)
    _check_sizes(heads, relations, "instances of heads", "of labels")

    def marks(own_heads: list[_Entry], own_relations: list[_Entry]) -> Iterator[bool]:
        attached = {word: truth == guess for word, truth, guess in own_heads}
        for word, truth, guess in own_relations:
            if word in attached and (punctuation or _universal(truth).lower() not in _PUNCTUATION):
                is_right = truth == guess if subtypes else _universal(truth) == _universal(guess)
                yield attached[word] and is_right and guess is not None

    return _shares(map(list, map(marks, heads, relations)))


def _universal(relation: object) -> str:
    if type(relation) is int:
        raise DataError("the relations are integers; give their names as `labels`")
    return str(relation).partition(":")[0]


def spans(
    gold: Instances, predicted: Instances, labels: Names, strict: bool, scheme: str | None
) -> Tally:
    """By type, the spans that the tags spell."""
    scheme = None if scheme is None else schemes.named(scheme)
    sentences = _by_instance(_nested(gold, "tags"), predicted, labels, unknown=True)
    truths = [[truth for _, truth, _ in own] for own in sentences]
    guesses = [[None if truth is None else guess for _, truth, guess in own] for own in sentences]
    in_gold, in_answers = (set(chain(*side)) - {None} for side in (truths, guesses))
    if any(type(label) is int for label in in_gold | in_answers):
        raise DataError("these tags are integers; give their names in order, as `labels`")
    shown = None
    if strict:
        # A few sentences may lack some of their scheme's tags, which the answers then show.
        known = in_gold if scheme else in_gold | in_answers
        shown = schemes.scheme_of(sorted(known, key=str), truths).scheme
    outside = {"O", "o"} & (in_gold | in_answers)
    tally = Tally()
    for number, expected, found in zip(
        count(),
        _spans(truths, are_plain(in_gold | outside), shown),
        _spans(guesses, are_plain(in_answers | outside), shown and (scheme or shown)),
    ):
        sides = (tally.gold, expected), (tally.found, found), (tally.correct, expected & found)
        for counts, chunks in sides:
            for chunk in chunks:
                counts[number, chunk.type] += 1
    return tally


def _spans(
    sentences: list[list[Any]], plain: bool, scheme: str | None
) -> Iterator[set[schemes.Chunk]]:
    """Each sentence's spans; with a scheme, only those that are well formed in it."""
    for tags in sentences:
        if scheme and not plain:
            yield set(schemes.strict_spans(tags, scheme))
        else:
            yield set(schemes.spans(tags, plain))


def classes(
    gold: Instances,
    predicted: Instances,
    ignore: Collection[Any] = (),
    labels: Names = None,
    is_macro: bool = False,
) -> Tally:
    """By label, the entries. That of a true Boolean is its key or position."""
    negatives = [ignore] if isinstance(ignore, str | int) else ignore
    # False is left out: it is no label, and in a set it would equal the position 0.
    skipped = {None, *(label for label in negatives if label is not False)}
    tally = Tally(is_macro)
    for number, own in enumerate(_comparable(gold, predicted, labels)):
        for key, truth, guess in own:
            if isinstance(truth, bool) or isinstance(guess, bool):
                truth, guess = (key if truth else None), (key if guess else None)
            if truth not in skipped:
                tally.gold[number, truth] += 1
                tally.correct[number, truth] += truth == guess
            if guess not in skipped:
                tally.found[number, guess] += 1
    return tally


def links(gold: Instances, predicted: Instances) -> Tally:
    """The links that MUC counts."""
    tally = Tally()
    for number, (overlaps, gold_sizes, found_sizes) in enumerate(_clusterings(gold, predicted)):
        size = overlaps.total()
        tally.correct[number, None] = size - len(overlaps)
        tally.gold[number, None] = size - len(gold_sizes)
        tally.found[number, None] = size - len(found_sizes)
    return tally


def mentions(gold: Instances, predicted: Instances) -> Tally:
    """The mentions, each with the credit that B³ gives it."""
    tally = Tally()
    tally.recalled = defaultdict(float)
    for number, (overlaps, gold_sizes, found_sizes) in enumerate(_clusterings(gold, predicted)):
        key = number, None
        tally.gold[key] = tally.found[key] = overlaps.total()
        for (truth, guess), size in overlaps.items():
            tally.correct[key] += size * size / found_sizes[guess]
            tally.recalled[key] += size * size / gold_sizes[truth]
    return tally


def _clusterings(
    gold: Instances, predicted: Instances
) -> Iterator[tuple[Counter[Any], Counter[Any], Counter[Any]]]:
    """For each instance, the sizes of the overlaps, the gold clusters and the predicted ones."""
    for entries in _by_instance(_nested(gold, "cluster identifiers"), predicted):
        if any(isinstance(truth, bool) for _, truth, _ in entries):
            raise DataError("`muc` and `b_cubed` take each mention's cluster identifier, not links")
        # A mention with no answer is alone in its cluster.
        pairs = [(truth, object() if guess is None else guess) for _, truth, guess in entries]
        yield Counter(pairs), Counter(t for t, _ in pairs), Counter(g for _, g in pairs)


def _comparable(gold: Instances, predicted: Instances, labels: Names) -> list[list[_Entry]]:
    """Refuses integers on one side and names on the other, which would never be equal."""
    paired = _by_instance(gold, predicted, labels)
    sides = [
        {type(entry[side]) for own in paired for entry in own} - {type(None)} for side in (1, 2)
    ]
    if sides in ([{int}, {str}], [{str}, {int}]):
        raise DataError(
            "one side has integers and the other names; list those in order as `labels`"
        )
    return paired


def _by_instance(
    gold: Instances, predicted: Instances, labels: Names = None, unknown: bool = False
) -> list[list[_Entry]]:
    """Each instance's entries; those with no gold only if `unknown` is set."""
    gold, predicted = listed(gold, "gold"), listed(predicted, "predicted")
    _check_sizes(gold, predicted, "gold instances", "predicted")
    names = None if labels is None else listed(labels, "labels")
    instances = []
    for number, (truth, guess) in enumerate(zip(gold, predicted), 1):
        try:
            entries = _entries(True, truth, guess)
            named = entries if names is None else _named(entries, names)
            instances.append([entry for entry in named if unknown or entry[1] is not None])
        except DataError as error:
            raise DataError(f"instance {number}: {error.message}") from None
    return instances


def _named(entries: Iterable[_Entry], names: list[Any]) -> Iterator[_Entry]:
    """An entry whose gold is -100 is dropped, so that a span goes on over a word's later pieces."""

    def name(label: Any) -> Any:
        found = label if isinstance(label, str) and label in names else named(label, names)
        if type(found) is int and found not in names:
            raise DataError(f"the label {found} is no position among the {len(names)} `labels`")
        return found

    return ((key, name(truth), name(guess)) for key, truth, guess in entries if truth != IGNORED)


def listed(instances: Any, name: str) -> list[Any]:
    """The argument called `name`, as a list."""
    if isinstance(instances, Mapping) or is_frame(instances) or not isinstance(instances, Iterable):
        raise DataError(f"`{name}` must be a list or another iterable, not {describe(instances)}")
    return list(_plain(instances))


def _entries(key: Hashable, truth: Any, guess: Any) -> Iterator[_Entry]:
    """The innermost (key, gold, predicted) of two arrays of one shape."""
    truth, guess = _plain(truth), _plain(guess)
    shape = _shape(truth)
    if truth is not None and guess is not None and shape != _shape(guess):
        raise DataError(f"the gold is {shape}, and the prediction is {_shape(guess)}")
    if isinstance(truth, Mapping):
        for member, value in truth.items():
            yield from _entries(member, value, None if guess is None else guess.get(member))
    elif isinstance(truth, list) and guess and {*map(type, truth), *map(type, guess)} <= _PLAIN:
        yield from zip(range(len(truth)), truth, guess)
    elif isinstance(truth, list | tuple):
        for position, value in enumerate(truth):
            yield from _entries(position, value, None if guess is None else guess[position])
    else:
        yield key, truth, guess


def _plain(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if is_series(value):  # Its entries go by their order, whatever its index.
        return series_items(value)
    value = list(value) if isinstance(value, Iterator) else opened(value)
    return None if is_missing(value) else value


def _shape(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "an object" if isinstance(value, Mapping) else "one value"


def _check_sizes(first: Sized, second: Sized, these: str, those: str) -> None:
    if len(first) != len(second):
        raise DataError(f"there are {len(first)} {these} and {len(second)} {those}")


def _nested(gold: Instances, what: str) -> list[Any]:
    """Refuses a flat list, which would be scored as many instances of one entry each."""
    instances = list(map(_plain, listed(gold, "gold")))
    for number, truth in enumerate(instances, 1):
        if not isinstance(truth, list | tuple | Mapping | None):
            raise DataError(f"instance {number}: the gold is one value, not a list of {what}")
    return instances
