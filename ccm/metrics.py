"""Measures of predictions against gold values.

Each function takes `gold` and `predicted`, two iterables with one entry for each instance, in the
form of a result's `values`. A gold `None` or other missing value is unknown and is skipped; a
predicted one is no answer. With `labels`, an integer stands for the name at that position.
Measures lie between 0 and 1, and are 0 where there is nothing to count.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sized
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from ccm.data import schemes
from ccm.data.containers import describe, is_frame, is_missing, is_series, opened, series_items
from ccm.data.labels import IGNORED, named
from ccm.errors import DataError
from ccm.language.tags import are_plain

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

_Instances = Iterable[Any]
_Names = Iterable[Any] | None
_Entry = tuple[Hashable, Any, Any]
_PUNCTUATION = ("punct", "punc", "p")
"""As Universal Dependencies, Stanford and the CoNLL shared tasks name the relation."""


class Score(NamedTuple):
    """Precision, recall and F1."""

    precision: float
    recall: float
    f1: float


def accuracy(gold: _Instances, predicted: _Instances, *, labels: _Names = None) -> float:
    """The share of entries, such as tokens, that are right."""
    return _share(truth == guess for _, truth, guess in _all_entries(gold, predicted, labels))


def instance_accuracy(gold: _Instances, predicted: _Instances, *, labels: _Names = None) -> float:
    """The share of instances in which every known entry is right."""
    marks = ([t == g for _, t, g in own] for own in _by_instance(gold, predicted, labels))
    return _share(all(right) for right in marks if right)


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
    return _span_tally(gold, predicted, labels, strict, scheme).total()


def span_f1_by_type(
    gold: _Instances,
    predicted: _Instances,
    *,
    labels: _Names = None,
    strict: bool = False,
    scheme: str | None = None,
) -> dict[str, Score]:
    """`span_f1` for each type of span."""
    return _span_tally(gold, predicted, labels, strict, scheme).by_label()


def micro_f1(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> Score:
    """The score of all labels' pooled counts. `ignore` holds the negative classes.

    Booleans are multi-label decisions: the label is the key or position of a true entry.
    """
    return _label_tally(gold, predicted, ignore, labels).total()


def macro_f1(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> Score:
    """The means of the precisions, recalls and F1s in `f1_by_label`."""
    scores = f1_by_label(gold, predicted, ignore, labels=labels).values()
    return Score(*map(fmean, zip(*scores))) if scores else Score(0.0, 0.0, 0.0)


def f1_by_label(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any] = (), *, labels: _Names = None
) -> dict[Any, Score]:
    """The score of each label that is in the gold or the predictions; labels as in `micro_f1`."""
    return _label_tally(gold, predicted, ignore, labels).by_label()


def uas(
    gold: _Instances,
    predicted: _Instances,
    gold_labels: _Instances | None = None,
    *,
    punctuation: bool = True,
) -> float:
    """The unlabelled attachment score: the share of words with the right head.

    Without `punctuation`, the words whose gold label is `punct` are left out.
    """
    if punctuation:
        return accuracy(gold, predicted)
    if gold_labels is None:
        raise DataError("`uas` needs `gold_labels` to tell which words are punctuation")
    relations = _listed(gold_labels, "gold_labels")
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
    Without `punctuation`, the words whose gold label is `punct` are left out.
    """
    heads = _by_instance(gold, predicted)
    relations = _by_instance(gold_labels, predicted_labels, labels)
    _check_sizes(heads, relations, "instances of heads", "of labels")
    marks = []
    for own_heads, own_relations in zip(heads, relations):
        attached = {word: truth == guess for word, truth, guess in own_heads}
        for word, truth, guess in own_relations:
            if word in attached and (punctuation or _universal(truth).lower() not in _PUNCTUATION):
                is_right = truth == guess if subtypes else _universal(truth) == _universal(guess)
                marks.append(attached[word] and is_right and guess is not None)
    return _share(marks)


def _universal(relation: object) -> str:
    if type(relation) is int:
        raise DataError("the relations are integers; give their names as `labels`")
    return str(relation).partition(":")[0]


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


def _span_tally(
    gold: _Instances, predicted: _Instances, labels: _Names, strict: bool, scheme: str | None
) -> _Tally:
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
    tally = _Tally()
    for expected, found in zip(
        _spans(truths, are_plain(in_gold | outside), shown),
        _spans(guesses, are_plain(in_answers | outside), shown and (scheme or shown)),
    ):
        tally.gold.update(chunk.type for chunk in expected)
        tally.found.update(chunk.type for chunk in found)
        tally.correct.update(chunk.type for chunk in expected & found)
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


def _label_tally(
    gold: _Instances, predicted: _Instances, ignore: Collection[Any], labels: _Names
) -> _Tally:
    listed = [ignore] if isinstance(ignore, str | int) else ignore
    # False is left out: it is no label, and in a set it would equal the position 0.
    skipped = {None, *(label for label in listed if label is not False)}
    tally = _Tally()
    for key, truth, guess in _all_entries(gold, predicted, labels):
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
    for entries in _by_instance(_nested(gold, "cluster identifiers"), predicted):
        if any(isinstance(truth, bool) for _, truth, _ in entries):
            raise DataError("`muc` and `b_cubed` take each mention's cluster identifier, not links")
        # A mention with no answer is alone in its cluster.
        pairs = [(truth, object() if guess is None else guess) for _, truth, guess in entries]
        yield Counter(pairs), Counter(t for t, _ in pairs), Counter(g for _, g in pairs)


def _all_entries(gold: _Instances, predicted: _Instances, labels: _Names) -> list[_Entry]:
    """Refuses integers on one side and names on the other, which would never be equal."""
    entries = list(chain.from_iterable(_by_instance(gold, predicted, labels)))
    sides = [{type(entry[side]) for entry in entries} - {type(None)} for side in (1, 2)]
    if sides in ([{int}, {str}], [{str}, {int}]):
        raise DataError(
            "one side has integers and the other names; list those in order as `labels`"
        )
    return entries


def _by_instance(
    gold: _Instances, predicted: _Instances, labels: _Names = None, unknown: bool = False
) -> list[list[_Entry]]:
    """Each instance's entries; those with no gold only if `unknown` is set."""
    gold, predicted = _listed(gold, "gold"), _listed(predicted, "predicted")
    _check_sizes(gold, predicted, "gold instances", "predicted")
    names = None if labels is None else _listed(labels, "labels")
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


def _listed(instances: Any, name: str) -> list[Any]:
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
    elif isinstance(truth, list | tuple):
        for position, value in enumerate(truth):
            yield from _entries(position, value, None if guess is None else guess[position])
    else:
        yield key, truth, guess


def _plain(value: Any) -> Any:
    if type(value) in (str, int, bool):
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


def _nested(gold: _Instances, what: str) -> list[Any]:
    """Refuses a flat list, which would be scored as many instances of one entry each."""
    instances = list(map(_plain, _listed(gold, "gold")))
    for number, truth in enumerate(instances, 1):
        if not isinstance(truth, list | tuple | Mapping | None):
            raise DataError(f"instance {number}: the gold is one value, not a list of {what}")
    return instances


def _share(marks: Iterable[bool]) -> float:
    counts = Counter(marks)
    return _ratio(counts[True], counts.total())


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _score(precision: float, recall: float) -> Score:
    return Score(precision, recall, _ratio(2 * precision * recall, precision + recall))
