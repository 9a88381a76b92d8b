"""Documents as instances of `coref_best_link` and `coref_all_link`, from LitBank's CoNLL files."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ccm import DataError
from ccm.data.text import Line, check_decoded, numbered_lines

__all__ = ["clusters", "read"]

_BRACKET = re.compile(r"(\(?)(\d+)(\)?)")
_PRONOUNS = {
    form: forms.split()[0]
    for forms in (
        "i me my mine myself",
        "we us our ours ourselves",
        "you your yours yourself yourselves thou thee thy thine ye",
        "he him his himself",
        "she her hers herself",
        "it its itself",
        "they them their theirs themselves",
    )
    for form in forms.split()
}
_GENDERS = {
    word: gender
    for gender, words in {
        "male": "he mr. mr sir lord king man gentleman boy father son brother husband uncle",
        "female": "she mrs. mrs miss lady queen woman girl mother daughter sister wife aunt",
        "plural": "we they people men women children",
    }.items()
    for word in words.split()
}
_AFTER_HEAD = re.compile(r",|--|of|in|on|at|to|with|from|for|who|whom|whose|which|that|where")


class _Token(NamedTuple):
    form: str
    sentence: int
    quoted: bool


class _Mention(NamedTuple):
    start: int
    stop: int
    cluster: int


def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[dict[str, Any]]:
    """An instance for each document of a CoNLL-2012 file, with its gold mentions and `cluster`s.

    Words are in the fourth column, and brackets such as `(3|(4)` in the last. A mention's head,
    kind and gender are guessed from its English words.
    """
    name, title = os.fspath(path), None
    lines: list[Line] = []
    for number, text in numbered_lines(name, encoding):
        check_decoded(name, [(number, text)])
        if text.startswith("#begin document"):
            yield from _document(name, title, lines)
            title, lines = text.removeprefix("#begin document").strip(), []
        elif not text.startswith("#"):
            lines.append((number, text))
    yield from _document(name, title, lines)


def clusters(link: Sequence[Sequence[bool | None]]) -> list[int]:
    """For each mention, the first one that a result's links join it to, directly or not."""
    import numpy as np
    from scipy.sparse.csgraph import connected_components

    if not len(link):
        return []
    _, labels = connected_components(np.array(link, bool), directed=False)
    firsts: dict[int, int] = {}
    return [firsts.setdefault(label, mention) for mention, label in enumerate(labels.tolist())]


def _document(path: str, title: str | None, lines: list[Line]) -> Iterator[dict[str, Any]]:
    tokens, mentions = _parse(path, lines)
    if not tokens:
        return
    mentions.sort(key=lambda mention: (mention.start, -mention.stop))
    phrases = [[token.form for token in tokens[m.start : m.stop]] for m in mentions]
    traits = [_traits(phrase) for phrase in phrases]
    yield ({"id": title} if title else {}) | {
        "text": [" ".join(phrase) for phrase in phrases],
        **{key: [each[k] for each in traits] for k, key in enumerate(("head", "kind", "gender"))},
        "sentence": [tokens[m.start].sentence for m in mentions],
        "quoted": [tokens[m.start].quoted for m in mentions],
        "inside": [
            next((u for u in reversed(range(v)) if mentions[u].stop >= m.stop), -1)
            for v, m in enumerate(mentions)
        ],
        "cluster": [m.cluster for m in mentions],
    }


def _parse(path: str, lines: list[Line]) -> tuple[list[_Token], list[_Mention]]:
    tokens: list[_Token] = []
    mentions = []
    opened: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    sentence, quoted = 0, False
    for number, text in lines:
        if not (cells := text.split()):
            sentence += bool(tokens) and tokens[-1].sentence == sentence
            continue
        if len(cells) < 4:
            message = f"expected 4 or more columns, and found {len(cells)}"
            raise DataError(message, path=path, line=number)
        quoted = {"“": True, "”": False, '"': not quoted}.get(cells[3], quoted)
        tokens.append(_Token(cells[3], sentence, quoted))
        for opens, digits, closes in _BRACKET.findall(cells[-1] if len(cells) > 4 else ""):
            cluster = int(digits)
            if opens:
                opened[cluster].append((len(tokens) - 1, number))
            if closes and not opened[cluster]:
                raise DataError(f"`{cluster})` closes no mention", path=path, line=number)
            if closes:
                mentions.append(_Mention(opened[cluster].pop()[0], len(tokens), cluster))
    for cluster, starts in opened.items():
        if starts:
            raise DataError(f"`({cluster}` is never closed", path=path, line=starts[0][1])
    return tokens, mentions


def _traits(phrase: list[str]) -> tuple[str, str, str]:
    """A mention's head, kind and gender."""
    end = next((k for k in range(1, len(phrase)) if _AFTER_HEAD.fullmatch(phrase[k])), len(phrase))
    head = phrase[end - 1].lower()
    if len(phrase) == 1 and head in _PRONOUNS:
        return head, _PRONOUNS[head], _GENDERS.get(_PRONOUNS[head], "unknown")
    gender = _GENDERS.get(head)
    if not phrase[end - 1][0].isupper():
        return head, "noun", gender or ("plural" if re.search("[^s]s$", head) else "unknown")
    return head, "name", gender or _GENDERS.get(phrase[0].lower(), "unknown")
