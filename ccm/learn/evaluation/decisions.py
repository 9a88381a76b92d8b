"""The metrics of a yes/no decision, which is yes where the best objective is above 0."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from ccm.data.containers import opened
from ccm.data.sets import Instance
from ccm.language.check.program import Program
from ccm.result import Result

LABEL = "positive"


def judges(
    program: Program, examples: Sequence[Instance]
) -> dict[tuple[str, str], Callable[[Sequence[Instance], Sequence[Result]], float]]:
    """Accuracy and the F1 of yes, if each example says yes or no under a key of its own."""
    labels = (opened(example.get(LABEL)) for example in examples)
    are_labels = all(isinstance(each, int | float) and each in (1, 0, -1) for each in labels)
    if not are_labels or LABEL in program.declarations:
        return {}
    return {("decision", "accuracy"): _accuracy, ("decision", "f1"): _f1}


def _counts(examples: Sequence[Instance], results: Sequence[Result]) -> Counter[tuple[bool, bool]]:
    said = ((result.objective or 0) > 0 for result in results)
    return Counter(zip((opened(example[LABEL]) == 1 for example in examples), said))


def _accuracy(examples: Sequence[Instance], results: Sequence[Result]) -> float:
    counts = _counts(examples, results)
    return (counts[True, True] + counts[False, False]) / counts.total()


def _f1(examples: Sequence[Instance], results: Sequence[Result]) -> float:
    counts = _counts(examples, results)
    both = 2 * counts[True, True]
    return both / (both + counts[True, False] + counts[False, True] or 1)
