"""The metrics that belong to one task, which a recipe or `--metric` names like any other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

from ccm import metrics
from ccm.data.schemes import spans
from ccm.data.sets import Instance
from ccm.result import Result
from ccm.tasks import hansards, topics

Examples = Sequence[Instance]
Results = Sequence[Result]


def _aer(examples: Examples, results: Results) -> float:
    gold = [each["link"] for each in examples]
    empty = ([[False] * len(row) for row in own] for own in gold)
    return hansards.error_rate(gold, [r.values.get("link", e) for r, e in zip(results, empty)])


def _argument_f1(examples: Examples, results: Results, variable: str = "role") -> float:
    """A gold argument that is no candidate counts as missed."""
    gold = [[*each[variable], *each["missed"]] for each in examples]
    found = [result.values.get(variable, []) for result in results]
    padded = [[*own, *["O"] * (len(truth) - len(own))] for truth, own in zip(gold, found)]
    return metrics.micro_f1(gold, padded, ["O"] * any("O" in own for own in padded + gold)).f1


def linked_spans(sentences: Sequence[Any]) -> set[Any]:
    """The linked holders and expressions. A link between anything else is dropped."""
    return {
        (k, holder, expression)
        for k, each in enumerate(sentences)
        for holder in spans(each.get("tag", []))
        for expression in spans(each["tag"])
        if (holder.type, expression.type) == ("holder", "expression")
        and each["link"][holder.start][expression.start]
    }


def _linked_span_f1(examples: Examples, results: Results) -> float:
    gold, found = linked_spans(examples), linked_spans([result.values for result in results])
    return 2 * len(gold & found) / (len(gold) + len(found) or 1)


def _truncated_f1(examples: Examples, results: Results) -> float:
    """Word F1 with each answer cut off at the gold's length, so that keeping more gains nothing."""
    right = total = 0
    for each, result in zip(examples, results):
        length = each["keep"].count(True)
        kept = list(compress(each["keep"], result.values.get("keep", [])))[:length]
        right, total = right + kept.count(True), total + len(kept) + length
    return 2 * right / (total or 1)


JUDGES: dict[str, tuple[Callable[[Examples, Results], float], tuple[str, ...]]] = {
    "aer": (_aer, ("link",)),
    "argument_f1": (_argument_f1, ("role", "missed")),
    "entity_f1": (partial(_argument_f1, variable="entity"), ("entity", "missed")),
    "label_f1": (topics.label_f1, ("has", "abstract")),
    "linked_span_f1": (_linked_span_f1, ("link", "tag")),
    "truncated_f1": (_truncated_f1, ("keep",)),
}
"""Each with the lists that it reads in an example. The first is the variable that it is about."""
