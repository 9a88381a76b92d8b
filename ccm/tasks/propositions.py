"""Predicates as instances of `srl` and `extended_srl`, from Universal Propositions 1.0."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ccm import DataError
from ccm.data.text import Line, check_decoded, numbered_lines

__all__ = ["frames", "read", "read_with_prepositions"]

_CORE = tuple(f"ARG{number}" for number in range(6))
_SENSE_COLUMN = 10
_NO_ROLE = {"_", "", "V"}
_PHRASAL = {"amod", "case", "compound", "det", "fixed", "flat", "nmod", "nummod"}
_RELATIONS = {
    "temporal": ["ARGM-TMP"],
    "location": ["ARGM-LOC"],
    "direction": ["ARGM-DIR", "ARGM-GOL"],
    "manner": ["ARGM-MNR"],
    "reason": ["ARGM-CAU", "ARGM-PRP"],
    "participant": list(_CORE),
}
_RELATION_OF = {role: relation for relation, roles in _RELATIONS.items() for role in roles}


class _Word(NamedTuple):
    form: str
    lemma: str
    pos: str
    head: int  # counted from 0, with -1 for the root
    relation: str
    sense: str
    roles: list[str]


def read(
    path: str | os.PathLike[str],
    frames: Mapping[str, Sequence[str]] | None = None,
    encoding: str = "utf-8",
) -> Iterator[dict[str, Any]]:
    """An instance for each predicate, with its candidate arguments and their gold `role`.

    The candidates are the predicate's ancestors in the tree, its children and theirs. The corpus
    puts a role on a phrase's head word; `missed` lists the gold roles that are on no candidate.
    `frames` has the core roles that each sense allows, and a sense that it lacks allows all.
    """
    for _, words in _sentences(path, encoding):
        for column, verb in enumerate(_predicates(words)):
            frame = (frames or {}).get(words[verb].sense, _CORE)
            yield _instance(words, verb, column) | {"Frame": list(frame)}


def read_with_prepositions(
    path: str | os.PathLike[str], encoding: str = "utf-8"
) -> Iterator[dict[str, Any]]:
    """The instances of `read`, each with the prepositions that start its candidates.

    The corpus has no senses of prepositions. In their place, the gold `relation` is the class of
    the role that the phrase has for any predicate, and is unknown where it has none.
    """
    compatible = list(map(list, _RELATION_OF.items()))
    for _, words in _sentences(path, encoding):
        for column, verb in enumerate(_predicates(words)):
            own = _instance(words, verb, column)
            places = [
                i
                for i in sorted(set(own["first"]))
                if words[i].pos in ("IN", "TO") and words[i].relation in ("case", "mark")
            ]
            objects = [words[words[i].head] for i in places]
            yield own | {
                "position": places,
                "object": [word.lemma for word in objects],
                "object_pos": [word.pos for word in objects],
                "governor": [words[word.head].lemma if word.head >= 0 else "" for word in objects],
                "relation": list(map(_relation, objects)),
                "Relation": [*_RELATIONS, "other"],
                "Compatible": compatible,
            }


def _relation(word: _Word) -> str | None:
    roles = (role for role in word.roles if role not in _NO_ROLE)
    return next((_RELATION_OF.get(role, "other") for role in roles), None)


def _predicates(words: list[_Word]) -> list[int]:
    return [i for i, word in enumerate(words) if word.sense not in _NO_ROLE]


def _sentences(path: str | os.PathLike[str], encoding: str) -> Iterator[tuple[int, list[_Word]]]:
    """Each sentence, after the number of its document."""
    name, document = os.fspath(path), 0
    for blank, block in groupby(numbered_lines(name, encoding), lambda line: line[1].isspace()):
        lines = list(block)
        check_decoded(name, lines)
        rows = [line for line in lines if not re.match(r"#|\d+[-.]\d", line[1])]
        document += any(text.startswith("# newdoc") for _, text in lines)
        if rows and not blank:
            yield document, _sentence(name, rows)


def frames(examples: Iterable[Mapping[str, Any]], at_least: int = 10) -> dict[str, list[str]]:
    """The core roles that each sense has in the examples, if it occurs `at_least` so often."""
    counts: Counter[str] = Counter()
    seen: defaultdict[str, set[str]] = defaultdict(set)
    for example in examples:
        counts[example["sense"]] += 1
        seen[example["sense"]].update(example["role"], example.get("missed", ()))
    return {
        sense: [role for role in _CORE if role in roles]
        for sense, roles in seen.items()
        if counts[sense] >= at_least
    }


def _sentence(path: str, rows: list[Line]) -> list[_Word]:
    words = []
    for number, text in rows:
        cells = text.rstrip().split("\t")
        if len(cells) < _SENSE_COLUMN:
            message = f"expected 10 or more columns between tabs, and found {len(cells)}"
            raise DataError(message, path=path, line=number)
        _, form, lemma, _, pos, _, head, relation = cells[:8]
        if not head.isdecimal() or int(head) > len(rows):
            message = f"the head `{head}` is not a number from 0 to {len(rows)}"
            raise DataError(message, path=path, line=number)
        sense, *roles = cells[_SENSE_COLUMN:] or ["_"]
        words.append(_Word(form, lemma.lower(), pos, int(head) - 1, relation, sense, roles))
    verbs = len(_predicates(words))
    for i, ((number, _), word) in enumerate(zip(rows, words)):
        if len(word.roles) < verbs:
            message = f"there are {verbs} predicates and {len(word.roles)} columns of roles"
            raise DataError(message, path=path, line=number)
        if words[_lineage(words, i)[-1]].head >= 0:
            raise DataError("the heads form a cycle", path=path, line=number)
    return words


def _lineage(words: list[_Word], start: int) -> list[int]:
    """A word and its ancestors, up to the root or the end of a cycle."""
    line = [start]
    while (head := words[line[-1]].head) >= 0 and head not in line:
        line.append(head)
    return line


def _instance(words: list[_Word], verb: int, column: int) -> dict[str, Any]:
    children: defaultdict[int, list[int]] = defaultdict(list)
    for i, word in enumerate(words):
        children[word.head].append(i)
    found = _candidates(words, children, verb)
    heads = sorted(found)
    gold = {i: w.roles[column] for i, w in enumerate(words) if w.roles[column] not in _NO_ROLE}
    passive = any(words[child].relation.endswith(":pass") for child in children[verb])
    return {
        "word": [word.form for word in words],
        "verb": verb,
        "sense": words[verb].sense,
        "voice": "passive" if passive else words[verb].pos,
        "first": [found[i][1] for i in heads],
        "last": [found[i][2] for i in heads],
        "lemma": [words[i].lemma for i in heads],
        "pos": [words[i].pos for i in heads],
        "path": [found[i][0] for i in heads],
        "marker": [
            " ".join(words[k].lemma for k in children[i] if words[k].relation in ("case", "mark"))
            for i in heads
        ],
        "role": [gold.get(i, "O") for i in heads],
        "missed": [role for i, role in gold.items() if i not in found],
    }


def _candidates(
    words: list[_Word], children: Mapping[int, list[int]], verb: int
) -> dict[int, tuple[str, int, int]]:
    """By head word, its path from the verb and the ends of its phrase."""

    def phrase(head: int, parts: Iterable[int]) -> tuple[int, int]:
        covered, pending = {head}, list(parts)
        while pending:
            covered.add(part := pending.pop())
            pending += children[part]
        first = last = head
        while first - 1 in covered:
            first -= 1
        while last + 1 in covered:
            last += 1
        return first, last

    found, path, lineage = {}, "", _lineage(words, verb)
    for node in lineage:
        others = [child for child in children[node] if child not in lineage]
        for child in others:
            found[child] = (f"{path}>{words[child].relation}", *phrase(child, children[child]))
        if node != verb:
            # An ancestor's clause holds the verb, so its phrase has only the close modifiers.
            close = [k for k in others if words[k].relation.partition(":")[0] in _PHRASAL]
            found[node] = (path, *phrase(node, close))
        path += f"<{words[node].relation}"
    return found
