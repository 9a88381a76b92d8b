"""Passages as instances of the ready model `aggregation`, from Universal Propositions 1.0."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ccm.tasks.propositions import _NO_ROLE, _predicates, _sentences, _Word

__all__ = ["read"]

_FIELDS = ("V", "ARG0", "ARG1", "ARG2", "ARGM-ADV", "ARGM-TMP", "ARGM-MOD")
_SENTENCES = 4


class _Fact(NamedTuple):
    text: str
    field: list[str]
    words: int


def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[dict[str, Any]]:
    """An instance for each run of up to four of a document's sentences that state facts.

    A fact is a verb with the head words of its arguments, and stands in for a database's record.
    Facts are in alphabetical order, so that their places do not tell which are `together`.
    """
    for _, document in groupby(_sentences(path, encoding), lambda each: each[0]):
        sentences = [own for _, words in document if (own := _facts(words))]
        for start in range(0, len(sentences) - 1, _SENTENCES):
            passage = sentences[start : start + _SENTENCES]
            facts, places = zip(*sorted((f, k) for k, own in enumerate(passage) for f in own))
            yield {
                "Fields": list(_FIELDS),
                **{key: [getattr(fact, key) for fact in facts] for key in _Fact._fields},
                "together": [
                    [a == b if i < j else None for j, b in enumerate(places)]
                    for i, a in enumerate(places)
                ],
            }


def _facts(words: list[_Word]) -> list[_Fact]:
    facts = []
    for column, verb in enumerate(_predicates(words)):
        roles = {i: w.roles[column] for i, w in enumerate(words) if w.roles[column] not in _NO_ROLE}
        if roles and words[verb].pos.startswith("VB"):
            said = [words[i].form.lower() for i in sorted({verb, *roles})]
            lemmas = {role: words[i].lemma for i, role in (roles | {verb: "V"}).items()}
            facts.append(_Fact(" ".join(said), [lemmas.get(f, "") for f in _FIELDS], len(said)))
    return facts
