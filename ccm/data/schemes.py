"""Spans, and the sequences of tags that spell them in each scheme."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from ccm.errors import DataError, show
from ccm.language import tags as language
from ccm.language.tags import SCHEMES, Tag, Verdict, continues, is_special, may_follow, read

Tags = Sequence[str | None]

_MOST_STRAYS = 0.1
"""Up to this share of spans that start in the other way counts as slips of annotation."""


class Chunk(NamedTuple):
    """The tokens from `start` up to, and not including, `stop`. Bare `B` and `I` have type ""."""

    start: int
    stop: int
    type: str


def is_tag(label: object) -> bool:
    """Whether a label belongs to one of the schemes, in any spelling."""
    return isinstance(label, str) and bool(read(label).role)


def named(scheme: object) -> str:
    """The scheme's name as `SCHEMES` spells it."""
    if not isinstance(scheme, str) or scheme.upper() not in SCHEMES:
        raise DataError(language.not_a_scheme(scheme))
    return scheme.upper()


def spans(tags: Tags, plain: bool = False) -> list[Chunk]:
    """The spans that tags of any scheme spell. `None` and `[PAD]` are outside every span.

    As in conlleval, a tag that cannot continue a span starts one, so no sequence is ill-formed.
    With `plain`, each label but O names a type, and a run of it is a span.
    """
    found: list[Chunk] = []
    before = Tag("O")
    for position, label in enumerate(tags):
        tag = Tag("O") if label is None or is_special(label) else read(label)
        if plain and tag.role != "O":
            tag = Tag("I", str(label))
        if not tag.role:
            raise DataError(f"`{show(label)}` is not a span tag such as O, B-PER or I-PER")
        if tag.role != "O":
            goes_on = tag.role in ("I", "E") and continues(before, tag)
            found.append(Chunk(found.pop().start if goes_on else position, position + 1, tag.type))
        before = tag
    return found


def strict_spans(tags: Tags, scheme: str) -> list[Chunk]:
    """Those of the `spans` that start and end as the scheme requires."""

    def is_well_formed(start: int, stop: int) -> bool:
        before = tags[start - 1] if start and scheme == "IOB1" else "O"
        return may_follow(before, tags[start], scheme) and may_follow(tags[stop - 1], "O", scheme)

    return [chunk for chunk in spans(tags) if is_well_formed(chunk.start, chunk.stop)]


def convert(tags: Tags, scheme: str) -> list[str | None]:
    """The same spans in one of `SCHEMES`, spelt like `B-PER`. `None` stays `None`.

    IO cannot keep apart two spans of one type that touch.
    """
    scheme = named(scheme)
    first, inner, last, only = list(SCHEMES[scheme])
    converted = [None if tag is None else "O" for tag in tags]
    end = None
    for start, stop, kind in spans(tags):
        letters = only if stop - start == 1 else first + inner * (stop - start - 2) + last
        if scheme == "IOB1" and end == (start, kind):
            letters = "B" + letters[1:]
        converted[start:stop] = [f"{letter}-{kind}" if kind else letter for letter in letters]
        end = stop, kind
    return converted


def openings(sequences: Iterable[Tags]) -> Counter[str]:
    """How many spans start as only BIO allows, and how many as only IOB1 does."""
    found: Counter[str] = Counter()
    pairs = Counter(chain.from_iterable(pairwise(["O", *tags]) for tags in sequences))
    for (before, label), count in pairs.items():
        tag = read(label)
        if before is not None and tag.role in ("B", "I") and not continues(read(before), tag):
            found["BIO" if tag.role == "B" else "IOB1"] += count
    return found


def scheme_of(labels: Collection[object], gold: Iterable[Tags]) -> Verdict:
    """The scheme that the labels show. The gold tells BIO from IOB1, which have the same labels."""
    verdict = language.scheme_of(labels)
    if verdict.scheme not in ("BIO", "IOB1") or not (found := openings(gold)):
        return verdict
    scheme = "BIO" if found["BIO"] >= found["IOB1"] else "IOB1"
    if found.total() - found[scheme] > _MOST_STRAYS * found.total():
        return Verdict(
            scheme,
            f"the tag scheme is unclear, since {found['BIO']:,} gold spans start with B as in BIO, "
            f"and {found['IOB1']:,} with I as in IOB1; {scheme} is assumed",
        )
    return language.scheme_of(labels, scheme)
