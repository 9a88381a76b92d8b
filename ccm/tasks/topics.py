"""Documents as instances of the ready model `taxonomy`, from Reuters-21578 with all its topics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import permutations
from typing import Any

from ccm.result import Result

__all__ = ["examples", "hierarchy", "label_f1"]

_Documents = Sequence[tuple[list[str], list[str]]]
_ROOT, _FEWEST, _SHARE = "any topic", 3, 0.9


def hierarchy(topics: Sequence[Collection[str]]) -> list[tuple[str, str]]:
    """A topic's parents are the commoner ones that nine in ten of its documents have too.

    The corpus states no hierarchy, but its annotators gave `grain` with `wheat`, and so on.
    """
    alone = Counter(topic for own in topics for topic in set(own))
    both = Counter(pair for own in topics for pair in permutations(set(own), 2))
    return sorted(
        (child, parent)
        for (child, parent), count in both.items()
        if count >= max(_FEWEST, _SHARE * alone[child]) and alone[parent] > alone[child]
    )


def examples(train: _Documents, *others: _Documents) -> list[list[dict[str, Any]]]:
    """The instances of each part, with training's topics and their hierarchy under one root."""
    topics = sorted({topic for _, own in train for topic in own})
    below = hierarchy([own for _, own in train])
    tops = sorted(set(topics) - {child for child, _ in below})
    shared = {
        "Labels": [_ROOT, *topics],
        "IsA": [[topic, _ROOT] for topic in tops] + list(map(list, below)),
        "abstract": [True] + [False] * len(topics),
    }
    return [
        [
            shared | {"word": sorted(set(words)), "has": [True, *(t in own for t in topics)]}
            for words, own in part
        ]
        for part in (train, *others)
    ]


def label_f1(examples: Sequence[Mapping[str, Any]], results: Sequence[Result]) -> float:
    """Micro-averaged F1 without the abstract labels, such as a root that always applies."""
    counts: Counter[tuple[bool, bool]] = Counter()
    for each, result in zip(examples, results):
        found = result.values.get("has", [False] * len(each["has"]))
        rows = zip(
            each["has"], found.values() if isinstance(found, dict) else found, each["abstract"]
        )
        counts.update((gold, own) for gold, own, is_abstract in rows if not is_abstract)
    right = 2 * counts[True, True]
    return right / (right + counts[True, False] + counts[False, True] or 1)
